// The short way in for an RC SEND of one packet, and for ACKs. As in plain_sends.h, a function that
// returns false has left the general code to do the rest.
#include "engine/plain_sends.h"

namespace anyverbs::engine {

// With the opcode a constant, the compiler drops all that the other opcodes need.
[[gnu::flatten]] bool Engine::receive_plain(wire::Bytes bytes, const wire::Route* route) {
  const auto receive_as = [&](wire::Opcode opcode, auto take) {
    wire::Packet packet;
    if (!wire::parse_as(opcode, bytes, packet)) return false;
    QueuePair* const qp = queue_pairs_.find(packet.header.destination_qp);
    if (qp == nullptr || !qp->established_ || failed(qp->check_origin(packet.header, route)) ||
        !take(*qp, packet)) {
      return false;
    }
    ++qp->counters_.packets_received;
    ++activity_.steps;
    return true;
  };
  if (bytes.empty() || (route != nullptr && route->met_congestion())) return false;
  if (bytes[0] == std::byte{kPlainSend.bits()}) {
    return receive_as(kPlainSend, [](QueuePair& qp, const wire::Packet& packet) {
      return qp.responder_.on_plain_send(packet);
    });
  }
  return receive_as(wire::Opcode::ack(), [](QueuePair& qp, const wire::Packet& packet) {
    return wire::is_ack(packet.header.syndrome) && qp.requester_.on_plain_ack(packet.header.psn);
  });
}

bool Responder::on_plain_send(const wire::Packet& packet) {
  const wire::Header& header = packet.header;
  if (header.psn != expected_psn_ || operation_ != wire::Operation::kUnknown || has_receive_ ||
      header.lent || failed(check_path_mtu(packet))) {
    return false;
  }
  const auto bytes = static_cast<std::uint32_t>(packet.payload.size());
  const Segment* const room = queue_->first_segment();
  if (room == nullptr || bytes - 1 >= room->length) return false;
  std::byte* const target = qp_.engine_.regions().locate(*room, queue_->domain(), kLocalWrite);
  if (target == nullptr ||
      !qp_.engine_.environment().memory.copy(target, packet.payload.data(), bytes)) {
    return false;
  }

  start_request(kPlainSend.traits());
  receive_.id = queue_->take_id();
  offset_ = bytes;
  deliver(header, Completed::kReceive);
  expected_psn_ = expected_psn_ + 1;
  ++message_count_;
  finish_request(header);
  return true;
}

// It takes sends of one packet, and stops at any other.
bool Requester::on_plain_ack(wire::Psn psn) {
  std::uint32_t left = psn.since(unanswered_psn_) + 1;
  if (next_psn_ != sent_psn_ || left > sent_psn_.since(unanswered_psn_)) return false;

  const std::uint32_t oldest = queue_.head();
  std::uint32_t cost = 0;
  for (; left != 0; --left) {
    const Send& send = queue_[queue_.head()];
    if (send.packets != 1 || send.fetches()) break;
    cost += send.charge;
    unanswered_psn_ = unanswered_psn_ + 1;
    succeed();
  }
  if (cost != 0)
    qp_.attributes_.link->window_.release_answered(share_, cost, packet_cost(qp_.mtu_));
  if (queue_.head() != oldest) note_progress();
  if (left != 0) return false;
  if (next_ != queue_.tail()) qp_.engine_.make_ready(qp_);
  return true;
}

}  // namespace anyverbs::engine
