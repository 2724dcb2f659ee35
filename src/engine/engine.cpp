#include "engine/engine.h"

#include "engine/queue_pair.h"

namespace anyverbs::engine {
namespace {

// A link that takes nothing for this long has a stopped or dead peer at some of its other ends.
constexpr Nanoseconds kStallTime = 100 * kMillisecond;

}  // namespace

Engine::Engine(const Environment& environment)
    : environment_{environment},
      regions_{environment},
      queue_pairs_{environment.allocator},
      xrc_queues_{environment.allocator},
      timers_{environment.allocator} {}

Status Engine::add(QueuePair& qp) {
  if (!timers_.reserve(queue_pairs_.size() + 1) || !queue_pairs_.insert(qp.number(), qp))
    return kOutOfMemory;
  qp.serial_ = ++last_serial_ != 0 ? last_serial_ : ++last_serial_;
  return {};
}

Status Engine::add_xrc_queue(ReceiveQueue& queue) {
  if (xrc_queues_.size() == kMaxSharedQueues) {
    return Error{Errc::kNoMemory, "there are max_srq XRC queues already"};
  }
  std::uint32_t& number = queue.xrc.number;
  do {
    number = environment_.randomness.next_random() & wire::kQpNumberMask;
  } while (number == 0 || xrc_queues_.find(number) != nullptr);
  if (!xrc_queues_.insert(number, queue)) return kOutOfMemory;
  return {};
}

void Engine::remove_xrc_queue(ReceiveQueue& queue) {
  xrc_queues_.erase(queue.xrc.number);
  queue.xrc.cq->disown(
      [&](const Completion& completion) { return completion.held_places == queue.held_places(); });
}

void Engine::remove(QueuePair& qp) {
  if (queue_pairs_.find(qp.number()) == &qp) queue_pairs_.erase(qp.number());
}

bool Engine::receive(const wire::Packet& packet, const wire::Route* route) {
  QueuePair* const qp = queue_pairs_.find(packet.header.destination_qp);
  if (qp == nullptr) return false;
  ++activity_.steps;
  qp->receive(packet, route);
  return true;
}

void Engine::make_ready(QueuePair& qp) { ready_.push(qp.ready_); }

void Engine::wait_for_room(Link& link, QueuePair& qp) {
  join(link, link.room_waiters_, qp.waiting_for_room_, qp.sent_this_turn());
}

void Engine::wait_for_window(Link& link, QueuePair& qp) {
  if (link.window_waiters_.empty() && served_ != &link.window_waiters_)
    link.window_.start_waiting();
  join(link, link.window_waiters_, qp.waiting_for_window_, qp.entered_window_);
}

void Engine::join(Link& link, List<QueuePair>& line, Hook<QueuePair>& hook, bool got_somewhere) {
  if (!link.congested_.linked()) link.moved_ = true;
  congested_.push(link.congested_);
  // One that was served and got nowhere keeps its place, or small messages would starve it.
  if (&line == served_ && !got_somewhere) {
    line.push_front(hook);
  } else {
    line.push(hook);
  }
}

[[gnu::noinline]] void Engine::give_turns() {
  congested_.for_each([this](Link& link) { serve_waiters(link); });

  List<QueuePair> turns;
  turns.take_all(ready_);
  while (QueuePair* const qp = turns.pop()) qp->transmit();
}

void Engine::serve_waiters(Link& link) {
  while (QueuePair* const qp = serve_first(link.room_waiters_)) {
    if (qp->sent_this_turn()) {
      link.moved_ = true;
      link.stalled_ = false;
    }
    if (qp->waiting_for_room_.linked()) break;
  }
  while (QueuePair* const qp = serve_first(link.window_waiters_)) {
    if (qp->waiting_for_window_.linked()) break;
  }
  if (!link.has_waiters()) link.congested_.unlink();
}

QueuePair* Engine::serve_first(List<QueuePair>& line) {
  QueuePair* const qp = line.pop();
  if (qp == nullptr) return nullptr;
  served_ = &line;
  qp->transmit();
  served_ = nullptr;
  return qp;
}

[[gnu::noinline]] void Engine::advance(Nanoseconds now) {
  while (Timer* const timer = timers_.take_due(now)) timer->owner().on_timer();

  congested_.for_each([&](Link& link) {
    if (!link.window_waiters_.empty()) link.window_.advance(now);
    if (std::exchange(link.moved_, false) || link.room_waiters_.empty()) link.moved_at_ = now;
    if (now - link.moved_at_ < kStallTime) return;
    link.moved_at_ = now;
    link.stalled_ = true;
    while (QueuePair* const qp = link.room_waiters_.pop()) make_ready(*qp);
  });
}

Nanoseconds Engine::next_deadline() const {
  Nanoseconds deadline = timers_.next_deadline();
  congested_.for_each([&](const Link& link) {
    deadline = std::min(deadline, link.moved_ ? 0 : link.moved_at_ + kStallTime);
    if (!link.window_waiters_.empty()) deadline = std::min(deadline, link.window_.next_deadline());
  });
  return deadline;
}

void Engine::release_acks(bool in_vain) {
  while (QueuePair* const qp = holding_acks_.pop()) {
    if (in_vain) qp->responder_.note_held_in_vain();
    make_ready(*qp);
  }
}

}  // namespace anyverbs::engine
