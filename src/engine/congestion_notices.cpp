// ECN and CNPs. A switch whose queue grows marks a packet instead of dropping it, and the queue
// pair that gets it tells the sender with a congestion notification packet.
#include "engine/queue_pair.h"

namespace anyverbs::engine {
namespace {

constexpr Nanoseconds kBetweenNotices = 50'000;  // As DCQCN has it, which cards follow.
constexpr std::uint32_t kNoticeBytes = 16;       // All zero.

}  // namespace

[[gnu::noinline]] void QueuePair::on_congestion_mark(wire::Opcode opcode) {
  ++counters_.congestion_marks;
  // ACKs cannot be slowed, and a notice for a datagram would go wherever that told it to.
  if (opcode.operation() == wire::Operation::kAck || transport() == wire::Transport::kUd) return;
  // It is our window that lets responses come.
  if (opcode.is_response()) requester_.note_congestion();

  Link& link = *attributes_.link;
  const Nanoseconds now = link.now();
  if (now < next_notice_at_) return;
  std::byte* const payload = link.start_packet(
      route_,
      {.opcode = wire::Opcode::congestion_notice(), .destination_qp = attributes_.remote_qp},
      kNoticeBytes);
  if (payload == nullptr) return;
  std::memset(payload, 0, kNoticeBytes);
  finish_packet(link);
  ++counters_.cnps_sent;
  next_notice_at_ = now + kBetweenNotices;
}

void QueuePair::on_congestion_notice() {
  ++counters_.cnps_received;
  if (reliable()) requester_.note_congestion();
}

}  // namespace anyverbs::engine
