// The background thread.
#include <algorithm>
#include <mutex>

#include "os/clock.h"
#include "os/thread.h"
#include "soft/progress.h"

namespace anyverbs::soft {
namespace {

using engine::kNever;
using engine::Nanoseconds;

constexpr Nanoseconds kTick = engine::kMillisecond;
constexpr Nanoseconds kAttendance = 4 * kTick;
constexpr Nanoseconds kLongestAttendance = 1024 * kTick;
// How long the program gets to make use of something that is held back for it.
constexpr Nanoseconds kGrace = 200'000;
// Between the packets of a stream, spinning is cheaper than being woken.
constexpr Nanoseconds kSpin = 50'000;
constexpr std::uint64_t kMaxBatchPenalty = 1U << 20;

static_assert(kNever == os::Poller::kForEver);

}  // namespace

Status Progress::start(os::Lifeline& lifeline) {
  if (thread_.joinable()) return {};
  Result<std::thread> thread = os::start_background_thread([this, &lifeline] {
    lifeline.hold();
    run();
    lifeline.let_go();
  });
  if (!thread) return thread.error();
  thread_ = std::move(*thread);
  return {};
}

void Progress::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard guard{lock_};
    stopping_ = true;
  }
  links_.poller.wake();
  thread_.join();
}

void Progress::run() {
  std::unique_lock guard{lock_};
  bool sockets_ready = true;
  while (!stopping_) {
    const Sleep sleep = take_turn(std::exchange(sockets_ready, false));
    const bool standing_by = !attending_;
    guard.unlock();
    if (sleep.length == 0) {
      lock_.give_way();
      guard.lock();
      continue;
    }

    os::Poller::Wakeup wakeup = links_.poller.wait(sleep.socket, sleep.length);
    // If the program is in a call, it can do this tick's work for less than we can take over.
    while (standing_by && !wakeup.watched && !wakeup.woken && !guard.try_lock()) {
      needs_attention_.store(true, std::memory_order_relaxed);
      wakeup = links_.poller.wait(-1, kTick);
    }
    if (!guard.owns_lock()) guard.lock();
    sockets_ready = wakeup.watched;
  }
}

Progress::Sleep Progress::take_turn(bool sockets_ready) {
  const Nanoseconds now = os::now();
  const bool tick_due = now >= next_tick_at_;
  // While it spins, the thread does not hear of its sockets.
  if (sockets_ready || (tick_due && now < spin_until_ + kSpin)) links_.serve_sockets();

  const engine::Activity before = engine_.activity();
  release_overdue(now);
  const bool worked = work(now);
  if (tick_due) tick(now);
  if (tick_due || now >= links_.next_deadline()) links_.tidy(now);

  const engine::Activity& after = engine_.activity();
  note_misses(before, now);
  if (links_.port.take_flooded()) attend_until_ = std::max(attend_until_, now + kAttendance);
  attending_ = !program_polls_ || event_driven_ || now < attend_until_;
  if (worked && !program_polls_) {
    const bool streaming = after.streaming_requests != before.streaming_requests;
    spin_until_ = std::max(spin_until_, os::now() + (streaming ? kSpin : 0));
  }
  if (attending_ && (now < spin_until_ || !prepare_to_attend())) return {};

  // Timers that this turn started count from now.
  engine_.advance(now);
  if (attending_ && engine_.has_ready_work()) return {};
  if (engine_.holds_acks() && release_acks_at_ == kNever) {
    release_acks_at_ = now + kGrace;
    calls_when_acks_seen_ = calls_;
  }
  Nanoseconds wake_at = std::min(release_acks_at_, links_.next_deadline());
  if (attending_) wake_at = std::min(wake_at, engine_.next_deadline());
  ticking_ = ticking_ || !attending_;
  if (ticking_) wake_at = std::min(wake_at, next_tick_at_);
  wakes_at_ = wake_at;
  needs_attention_.store(!ticking_, std::memory_order_relaxed);
  return {attending_ ? links_.port.socket() : -1,
          wake_at == kNever ? kNever : wake_at - std::min(wake_at, now)};
}

// A one-sided request that the thread finds may be one that the program is spinning on. But if it
// came with a send's completion, the program is more likely about to poll, and a thread that kept
// taking such packets would only be in its way.
void Progress::note_misses(const engine::Activity& before, Nanoseconds now) {
  const engine::Activity& after = engine_.activity();
  const bool caller_took_some =
      std::exchange(requests_at_turn_, after.one_sided_requests) != before.one_sided_requests;
  if (after.one_sided_requests == before.one_sided_requests || caller_is_polling_) return;

  if (after.send_completions == before.send_completions) {
    attend_until_ = std::max(attend_until_, now + kAttendance);
  } else if (!attending_ && !caller_took_some) {
    // It was stuck until this tick. If that keeps happening, leave it alone less and less often.
    const bool again = now < attend_until_ + kAttendance;
    attendance_ =
        again ? std::clamp(2 * attendance_, kAttendance, kLongestAttendance) : kAttendance;
    attend_until_ = now + attendance_;
  }
}

void Progress::tick(Nanoseconds now) {
  next_tick_at_ = now + kTick;
  ticking_ = std::exchange(calls_at_tick_, calls_) != calls_;
  program_polls_ = std::exchange(polled_, false);
  if (std::exchange(armed_, false)) events_until_ = now + kAttendance;
  event_driven_ = now < events_until_;
  wire_is_quiet_ = std::exchange(local_traffic_, false) && !wire_traffic_;
  wire_traffic_ = false;
}

// Holding back in vain delays a message by a tick, so each time it is tried again only later.
void Progress::release_overdue(Nanoseconds now) {
  if (batch_held_at_ != kNever && now > batch_held_at_ + kGrace) {
    batch_penalty_ = std::min(4 * batch_penalty_, kMaxBatchPenalty);
    batch_from_call_ = calls_ + batch_penalty_;
  }
  if (now >= release_acks_at_) engine_.release_acks(calls_ == calls_when_acks_seen_);
  if (!engine_.holds_acks()) release_acks_at_ = kNever;
}

// False if there is work to do first.
bool Progress::prepare_to_attend() {
  const bool quiet = links_.hub.announce_sleep();
  const std::uint64_t steps = engine_.activity().steps;
  engine_.transmit();
  flush();
  return quiet && engine_.activity().steps == steps;
}

}  // namespace anyverbs::soft
