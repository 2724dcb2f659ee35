#include "sockets/waiting.h"

#include "os/clock.h"
#include "os/thread.h"
#include "sockets/table.h"
#include "support/settings.h"

namespace anyverbs::sockets {
namespace {

// Asking the kernel takes longer than a message does.
constexpr Nanoseconds kBetweenKernelPolls = 5000;
// By now the peer may well be waiting for our core.
constexpr Nanoseconds kSpinBeforeYielding = 10'000;

struct ThreadState {
  bool active = false;
  Nanoseconds spin_until = 0;
  std::atomic<bool> interrupted{false};
  std::atomic<Waiting::Sleeper*> sleeper{nullptr};
};
constinit thread_local ThreadState this_thread_state;

}  // namespace

// One sleep of a thread's. It ends in order even if the thread is cancelled.
class Waiting::Sleep {
 public:
  Sleep(Waiting& waiting, Reactor::Guard& guard, std::span<const Interest> interests)
      : waiting_{waiting}, guard_{guard} {
    if (waiting.idle_sleepers_.empty()) {
      require(static_cast<bool>(own_.emplace_back().signal.open()), EMFILE);
    } else {
      own_.splice(own_.end(), waiting.idle_sleepers_, waiting.idle_sleepers_.begin());
    }
    alarms_.reserve(interests.size());
    for (const Interest& interest : interests) {
      interest.socket->watch(alarms_.emplace_back(sleeper(), interest));
    }
    outer_ = this_thread_state.sleeper.exchange(&sleeper());
  }
  Sleep(const Sleep&) = delete;
  Sleep& operator=(const Sleep&) = delete;

  ~Sleep() {
    if (!guard_.owns_lock()) guard_.lock();
    this_thread_state.sleeper = outer_;
    for (Alarm& alarm : alarms_) alarm.interest.socket->forget(alarm);
    if (sleeper().woken.exchange(false)) sleeper().signal.clear();
    waiting_.idle_sleepers_.splice(waiting_.idle_sleepers_.begin(), own_);
  }

  Sleeper& sleeper() { return own_.front(); }

 private:
  // It has all that it needs, in case a signal handler jumps out of the sleep and leaves it behind.
  struct Alarm final : Observer {
    Alarm(Sleeper& whom, Interest when) : sleeper{whom}, interest{std::move(when)} {}
    void on_change(short events) override {
      if ((events & (interest.events | POLLERR | POLLHUP)) != 0) sleeper.wake();
    }
    Sleeper& sleeper;
    Interest interest;
  };

  Waiting& waiting_;
  Reactor::Guard& guard_;
  std::list<Sleeper> own_;
  std::vector<Alarm> alarms_;
  Sleeper* outer_ = nullptr;
};

void Waiting::note_activity() { this_thread_state.active = true; }

void Waiting::interrupt(bool on) {
  this_thread_state.interrupted = on;
  Sleeper* const sleeper = this_thread_state.sleeper;
  if (on && sleeper != nullptr) sleeper->wake();
}

bool Waiting::is_done(const Wish& wish) {
  return wish.done ? wish.done() : std::ranges::any_of(wish.sockets, &Interest::ready);
}

Count Waiting::wait(Reactor::Guard& guard, const Wish& wish) {
  ThreadState& self = this_thread_state;
  const Nanoseconds start = os::now();
  if (std::exchange(self.active, false)) {
    self.spin_until = start + Nanoseconds{settings().socket_spin} * 1000;
  }
  Nanoseconds ask_kernel_at = 0;
  for (Nanoseconds now = start;; now = os::now()) {
    Count ordinary = 0;
    if (!wish.ordinary.empty() && now >= ask_kernel_at) {
      guard.unlock();
      ordinary = kernel_poll(wish.ordinary, 0);
      guard.lock();
      if (ordinary < 0) return ordinary;
      ask_kernel_at = now + kBetweenKernelPolls;
    }
    reactor_.poll();
    reactor_.flush();
    if (is_done(wish)) {
      self.active = true;
      return 0;
    }
    if (ordinary > 0) return 0;
    if (now >= wish.deadline) return -EAGAIN;
    if (self.interrupted) return -EINTR;

    if (now < self.spin_until) {
      guard.unlock();
      now - start > kSpinBeforeYielding ? os::yield() : os::relax();
      reactor_.lock().give_way();
      guard.lock();
    } else {
      if (const Count slept = sleep(guard, wish); slept < 0) return slept;
      ask_kernel_at = 0;
    }
  }
}

Count Waiting::sleep(Reactor::Guard& guard, const Wish& wish) {
  reactor_.hand_over();
  if (is_done(wish)) return 0;
  Sleep sleep{*this, guard, wish.sockets};
  if (this_thread_state.interrupted) return 0;
  os::EventSignal& signal = sleep.sleeper().signal;
  guard.unlock();
  if (wish.restarts && wish.deadline == kNever) {
    return signal.wait().error().code == Errc::kInterrupted ? -EINTR : 0;
  }
  std::vector<Polled> descriptors{wish.ordinary.begin(), wish.ordinary.end()};
  descriptors.push_back({signal.descriptor(), kReadable, 0});
  const Nanoseconds left = wish.deadline - std::min(wish.deadline, os::now());
  return kernel_poll(descriptors, wish.deadline == kNever ? kNever : left);
}

Nanoseconds deadline_after(Nanoseconds limit) {
  const Nanoseconds now = limit == 0 ? 0 : os::now();
  return limit >= kNever - now ? kNever : now + limit;
}

Count poll_sockets(std::span<Polled> entries, Nanoseconds limit) {
  Table& table = Table::get();
  Reactor::Guard guard{table.reactor().lock()};
  std::vector<Interest> interests;
  std::vector<Polled> ordinary;
  std::vector<Polled*> of_interests;
  for (Polled& entry : entries) {
    if (std::shared_ptr<Socket> socket = table.find(entry.fd)) {
      interests.push_back({std::move(socket), entry.events});
      of_interests.push_back(&entry);
    } else if (entry.fd >= 0) {
      ordinary.push_back({entry.fd, entry.events, 0});
    }
  }
  const Count waited = table.waiting().wait(guard, {interests, ordinary, deadline_after(limit)});
  if (waited < 0 && waited != -EAGAIN) return waited;

  std::size_t next_interest = 0;
  std::size_t next_ordinary = 0;
  for (Polled& entry : entries) {
    if (next_interest != interests.size() && of_interests[next_interest] == &entry) {
      entry.revents = interests[next_interest++].ready();
    } else {
      entry.revents = entry.fd >= 0 ? ordinary[next_ordinary++].revents : short{0};
    }
  }
  return std::ranges::count_if(entries, [](const Polled& entry) { return entry.revents != 0; });
}

}  // namespace anyverbs::sockets
