// The part of progress that is made on the program's threads.
#include "soft/progress.h"

#include "os/clock.h"

namespace anyverbs::soft {
namespace {

// Asking an empty socket costs more than a message on the local link takes, and on some systems a
// hundred times more. So it gets a fixed share of the time.
constexpr engine::Nanoseconds kPausePerQuietWireCost = 32;
constexpr std::uint32_t kPollsPerClockRead = 64;
constexpr int kReadsPerTurn = 8;

}  // namespace

void Progress::poll(const engine::CompletionQueue& cq) {
  note_call();  // It may do the thread's round, and so fill the queue.
  polled_ = true;
  posts_since_poll_ = 0;
  if (batch_held_at_ != engine::kNever) flush();

  bool received = !cq.empty() || receive(!wire_is_quiet_);
  if (!received && ++idle_polls_ % kPollsPerClockRead == 0) {
    if (wire_is_quiet_ && links_.port.socket() >= 0) received = ask_quiet_wire();
    if (engine_.next_deadline() != engine::kNever) engine_.advance(os::now());
  }
  // A program that looks again instead of replying is not about to carry the ACK.
  if (engine_.holds_acks() && (!received || event_driven_)) {
    engine_.release_acks(false);
    release_acks_at_ = engine::kNever;
  }
  engine_.transmit();
  links_.flush();
  caller_is_polling_ = cq.empty();
}

bool Progress::receive(bool from_wire) {
  const bool local = links_.hub.receive();
  const bool wire = from_wire && links_.port.socket() >= 0 && receive_from_wire();
  local_traffic_ |= local;
  if (wire) {
    wire_traffic_ = true;
    wire_is_quiet_ = false;
  }
  return local || wire;
}

// The last packet of a long READ response cannot join those before it, but the next response's
// first can join it. That saves one send in three.
bool Progress::receive_from_wire() {
  std::uint32_t batches = links_.sender.batches_sent();
  if (!links_.port.receive()) return false;
  for (int round = 1; round < kReadsPerTurn; ++round) {
    const std::uint32_t sent = links_.sender.batches_sent();
    if (std::exchange(batches, sent) == sent || !links_.port.receive()) break;
  }
  return true;
}

[[gnu::noinline]] bool Progress::ask_quiet_wire() {
  const engine::Nanoseconds start = os::now();
  if (start < ask_wire_at_) return false;
  if (receive(true)) return true;
  // The limit is for a call that was preempted.
  ask_wire_at_ =
      start + std::min((os::now() - start) * kPausePerQuietWireCost, engine::kMillisecond);
  return false;
}

bool Progress::work(engine::Nanoseconds now) {
  const std::uint64_t steps = engine_.activity().steps;
  const bool received = receive(true);
  engine_.advance(now);
  if (event_driven_) engine_.release_acks(false);
  engine_.transmit();
  flush();
  return received || engine_.activity().steps != steps;
}

void Progress::hold_batch(const engine::QueuePair& qp) {
  if (batch_held_at_ == engine::kNever) batch_held_at_ = os::now();
  // These complete as they are posted, and the program must not see that before they have left.
  if (qp.transport() != wire::Transport::kRc) batch_has_completed_ = true;
}

[[gnu::noinline]] void Progress::help_thread() {
  needs_attention_.store(false, std::memory_order_relaxed);
  if (!std::exchange(ticking_, true)) {
    links_.poller.wake();
    return;
  }
  const engine::Nanoseconds now = os::now();
  release_overdue(now);
  work(now);
  links_.tidy(now);
}

void Progress::after_change() {
  note_call();
  engine_.transmit();
  flush();
  if (links_.next_deadline() < wakes_at_ || (engine_.has_ready_work() && attending_)) wake_thread();
}

[[gnu::noinline]] void Progress::wake_thread() {
  if (std::exchange(wakes_at_, 0) != 0) links_.poller.wake();
}

void Progress::expect_events() {
  note_call();
  armed_ = event_driven_ = true;
  release_all();
  if (!std::exchange(attending_, true) && thread_.joinable()) links_.poller.wake();
}

void Progress::step() {
  links_.serve_sockets();
  const engine::Nanoseconds now = os::now();
  work(now);
  links_.tidy(now);
}

void Progress::release_all() {
  engine_.release_acks(false);
  engine_.transmit();
  flush();
}

}  // namespace anyverbs::soft
