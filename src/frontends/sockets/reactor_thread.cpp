// The reactor's own thread.
#include <algorithm>
#include <array>

#include "os/clock.h"
#include "os/thread.h"
#include "sockets/reactor.h"
#include "support/log.h"

namespace anyverbs::sockets {
namespace {

// Being woken for completions that another thread takes only slows that one down.
constexpr int kRoundsBeforeStandingBy = 4;
constexpr Nanoseconds kStandBy = kMillisecond;

}  // namespace

void Reactor::start() {
  if (events_) return;
  Owned<rdma_event_channel> events{made(rdma_create_event_channel())};
  make_nonblocking(events->fd);
  require(static_cast<bool>(wake_.open()), EMFILE);
  Result<std::thread> thread = os::start_background_thread([this] { run(); });
  require(static_cast<bool>(thread), ENOMEM);
  thread->detach();
  events_ = std::move(events);
}

void Reactor::wake_thread() {
  if (!std::exchange(woken_, true)) wake_.raise();
}

Owned<rdma_cm_id> Reactor::create_id(EventTarget& target, rdma_port_space space) {
  start();
  rdma_cm_id* id = nullptr;
  must(rdma_create_id(events_.get(), &id, &target, space));
  return Owned<rdma_cm_id>{id};
}

void Reactor::watch(int descriptor, std::function<void()> on_readable) {
  start();
  watched_[descriptor] = std::move(on_readable);
  wake_thread();
}

// A socket that is being polled would keep its port, though it is closed.
void Reactor::forget(int descriptor) {
  if (watched_.erase(descriptor) == 0) return;
  wake_thread();
  while (asleep_) os::yield();
}

bool Reactor::any_orphan(const std::function<bool(const Orphan&)>& test) const {
  return std::ranges::any_of(orphans_, [&](const auto& kept) { return test(*kept.first); });
}

void Reactor::keep(std::unique_ptr<Orphan> orphan) {
  const Orphan* const key = orphan.get();
  orphans_.emplace(key, std::move(orphan));
}

void Reactor::release(const Orphan* orphan) {
  released_.push_back(orphan);
  wake_thread();
}

void Reactor::Timer::start(Nanoseconds delay) {
  stop();
  due_ = os::now() + delay;
  reactor_.timers_.emplace(due_, this);
  if (due_ < reactor_.wakes_at_) reactor_.wake_thread();
}

void Reactor::Timer::stop() {
  if (runs()) reactor_.timers_.erase({std::exchange(due_, kNever), this});
}

void Reactor::run() {
  std::vector<Polled> descriptors;
  for (Guard guard{lock_};;) {
    try {
      for (const Polled& descriptor : descriptors) {
        if (descriptor.revents != 0) serve(descriptor);
      }
      stand_in();
      wakes_at_ = run_timers();
      if (posted_) drain();
      for (const Orphan* const orphan : std::exchange(released_, {})) orphans_.erase(orphan);

      descriptors = {{wake_.descriptor(), kReadable, 0}, {events_->fd, kReadable, 0}};
      for (const Pool& pool : pools_) descriptors.push_back({pool.channel->fd, kReadable, 0});
      for (const auto& [descriptor, action] : watched_) {
        descriptors.push_back({descriptor, kReadable, 0});
      }
    } catch (const std::bad_alloc&) {
      log(LogLevel::kWarn, "rsockets ran out of memory");
      wakes_at_ = os::now() + kStandBy;
    }
    asleep_ = true;
    guard.unlock();
    sleep(descriptors);
    asleep_ = false;
    guard.lock();
    wakes_at_ = 0;
  }
}

// Standing by takes no lock, which a busy thread holds nearly all of the time.
void Reactor::sleep(std::span<Polled> descriptors) {
  for (Nanoseconds now = os::now(); now < wakes_at_; now = os::now()) {
    const Nanoseconds left = wakes_at_ == kNever ? kNever : wakes_at_ - now;
    if (kernel_poll(descriptors, stands_by_ ? std::min(left, kStandBy) : left) != 0) return;
    if (!stands_by_ || !polled_.exchange(false, std::memory_order_relaxed)) return;
    busy_until_ = os::now() + kStandBy;
  }
}

void Reactor::stand_in() {
  const Nanoseconds now = os::now();
  if (polled_.exchange(false, std::memory_order_relaxed)) {
    busy_until_ = now + kStandBy;
    busy_rounds_ = std::min(busy_rounds_ + 1, kRoundsBeforeStandingBy);
  } else if (now >= busy_until_) {
    busy_rounds_ = 0;
  }
  stands_by_ = busy_rounds_ == kRoundsBeforeStandingBy;
  if (stands_by_) return;
  // Sleepers are woken first, since arming takes time.
  poll_pools();
  if (arm()) drain();
}

void Reactor::serve(const Polled& ready) {
  if (ready.fd == wake_.descriptor()) {
    if (std::exchange(woken_, false)) wake_.clear();
  } else if (ready.fd == events_->fd) {
    take_connection_events();
  } else if (const auto watched = watched_.find(ready.fd); watched != watched_.end()) {
    std::function{watched->second}();  // A copy, since it may forget itself.
  }
  for (Pool& pool : pools_) {
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    if (pool.channel->fd != ready.fd || ibv_get_cq_event(pool.channel.get(), &cq, &context) != 0) {
      continue;
    }
    ibv_ack_cq_events(cq, 1);
    pool.armed = false;
  }
}

void Reactor::take_connection_events() {
  constexpr int kEventsPerTurn = 16;
  rdma_cm_event* taken = nullptr;
  for (int events = 0; events < kEventsPerTurn && rdma_get_cm_event(events_.get(), &taken) == 0;
       ++events) {
    rdma_cm_event event = *taken;
    std::array<std::byte, 256> data{};
    rdma_conn_param& parameters = event.param.conn;
    if (parameters.private_data != nullptr) {
      std::copy_n(static_cast<const std::byte*>(parameters.private_data),
                  parameters.private_data_len, data.begin());
    }
    parameters.private_data = data.data();
    rdma_ack_cm_event(taken);
    const rdma_cm_id* const id = event.listen_id != nullptr ? event.listen_id : event.id;
    static_cast<EventTarget*>(id->context)->on_event(event);
  }
}

// Returns when the next is due.
Nanoseconds Reactor::run_timers() {
  while (!timers_.empty()) {
    const auto [due, timer] = *timers_.begin();
    if (due > os::now()) return due;
    timer->stop();
    timer->action_();
  }
  return kNever;
}

}  // namespace anyverbs::sockets
