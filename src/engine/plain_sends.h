// The short way out for the commonest request, an RC SEND of one packet; plain_sends.cpp has the
// way in. Each function does what the general code would, or else nothing, and returns false.
//
// These are templates so that a host which knows the type of its link calls nothing virtual.
#pragma once

#include <cstring>

#include "engine/queue_pair.h"

namespace anyverbs::engine {

inline constexpr wire::Opcode kPlainSend =
    wire::Opcode::data(wire::Transport::kRc, wire::Operation::kSend, true, true, false);

// A call of memcpy costs more than copying a word or two.
inline void copy_inline_data(std::byte* to, const std::byte* from, std::uint32_t bytes) {
  if (bytes - 8 > 8) {
    std::memcpy(to, from, bytes);
    return;
  }
  std::memcpy(to, from, 8);
  std::memcpy(to + bytes - 8, from + bytes - 8, 8);
}

template <class ItsLink>
bool Requester::send_at_once(const SendRequest& request, const Segment& data, ItsLink& link) {
  const QpAttributes& attributes = qp_.attributes_;
  if (next_ != queue_.tail() || one_at_a_time_ || queue_.full() || data.length - 1 >= qp_.mtu_ ||
      qp_.ready_.linked() || link.congested_.linked()) {
    return false;
  }
  const std::uint32_t cost = link.traits().window_bytes != 0 ? packet_cost(data.length) : 0;
  if (cost != 0 && !(link.window_.fits_share(share_, cost) && link.window_.fits_all(cost))) {
    return false;
  }
  const std::byte* const source =
      request.is_inline ? reinterpret_cast<const std::byte*>(data.address)
                        : qp_.engine_.regions().locate(data, qp_.setup_.domain, kLocalRead);
  if (request.is_inline ? data.length > queue_.shape().max_inline_bytes : source == nullptr) {
    return false;
  }

  const wire::Psn psn = next_psn_;
  std::byte* const payload = link.start_packet(
      qp_.route_,
      {.opcode = kPlainSend,
       .solicited = request.solicited,
       .ack_request = true,
       .destination_qp = attributes.remote_qp,
       .psn = psn,
       .path_mtu = static_cast<std::uint8_t>(link.traits().local ? attributes.path_mtu / 256 : 0)},
      data.length);
  if (payload == nullptr) return false;
  if (request.is_inline) {
    copy_inline_data(payload, source, data.length);
    copy_inline_data(queue_.inline_data(next_), source, data.length);
  } else if (!qp_.engine_.environment().memory.copy(payload, source, data.length)) {
    return false;
  }
  link.finish_packet();

  Send& send = queue_.add(request, data);
  send.first_psn = psn;
  send.packets = 1;
  send.charge = cost;
  if (cost != 0) {
    link.window_.charge(share_, cost);
    time_answer_to(psn, link);
  }
  if (!awaits_answer()) restart_timer();
  next_psn_ = sent_psn_ = psn + 1;
  ++next_;
  ++qp_.counters_.packets_sent;
  ++qp_.engine_.activity_.steps;
  return true;
}

template <class ItsLink>
void Responder::send_held_ack(ItsLink& link) {
  holding_ack_.unlink();
  const wire::Header header{.opcode = wire::Opcode::ack(),
                            .destination_qp = qp_.attributes_.remote_qp,
                            .psn = expected_psn_ - 1,
                            .msn = message_count_};
  if (link.start_packet(qp_.route_, header, 0) == nullptr) {
    qp_.engine_.make_ready(qp_);
    return;
  }
  link.finish_packet();
  ack_due_ = false;
  ++qp_.counters_.packets_sent;
}

}  // namespace anyverbs::engine
