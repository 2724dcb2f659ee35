// What an RC responder sends back, and when.
#include "engine/queue_pair.h"
#include "engine/responder.h"

namespace anyverbs::engine {
namespace {

using wire::Opcode;
using wire::Syndrome;

constexpr std::uint32_t kMaxExchangesToHold = 4096;

}  // namespace

// The ACK leaves in the queue pair's next turn, so one serves all the packets that arrive together.
void Responder::acknowledge(bool may_hold) {
  if (std::exchange(awaiting_reply_, true)) exchanges_ = 0;
  const bool hold = may_hold && !owes_reply() && exchanges_ >= exchanges_to_hold_;
  ack_due_ = true;
  if (hold) {
    qp_.engine_.holding_acks_.push(holding_ack_);
  } else {
    holding_ack_.unlink();
    qp_.engine_.make_ready(qp_);
  }
}

// Each wrong guess cost the peer a millisecond, so the next needs more evidence.
void Responder::note_held_in_vain() {
  exchanges_ = 0;
  exchanges_to_hold_ = std::min(exchanges_to_hold_ * 4, kMaxExchangesToHold);
}

void Responder::reject(Syndrome nak) {
  if (nak == Syndrome::kSequenceError) ++qp_.counters_.sequence_naks_sent;
  if (wire::is_not_ready(nak)) ++qp_.counters_.rnr_naks_sent;
  rejected_ = true;
  syndrome_ = nak;
  acknowledge(false);
}

// Sent at once if it can be, so that a READ sees memory as it was before the requests behind it.
void Responder::respond(const Response& response) {
  responses_[responses_tail_++ % kMaxReads] = response;
  const bool ack_due = std::exchange(ack_due_, false);
  qp_.turn_left_ = QueuePair::kTurnPackets;
  transmit();
  // A response acknowledges all before it; a repeated one is too old for that.
  if (ack_due && response.repeat && qp_.receives()) {
    ack_due_ = true;
    qp_.engine_.make_ready(qp_);
  }
}

void Responder::transmit() {
  holding_ack_.unlink();
  while (responses_head_ != responses_tail_) {
    if (!qp_.turn_continues() || !send_response(responses_[responses_head_ % kMaxReads])) return;
  }
  if (ack_due_) send_ack();
}

// Sends one packet of it. False if no more can be sent now.
[[gnu::noinline]] bool Responder::send_response(Response& response) {
  Segment& source = response.source;
  const std::uint32_t bytes = std::min(source.length, qp_.mtu_);
  const bool last = bytes == source.length;
  wire::Header header{.opcode = response.atomic ? Opcode::atomic_ack()
                                                : Opcode::read_response(!response.begun, last),
                      .psn = response.psn,
                      .msn = message_count_,
                      .operand = response.original};
  std::byte* const payload = qp_.start_packet(header, bytes);
  if (payload == nullptr) return false;

  const Reason refused = qp_.finish_packet_from(
      *qp_.attributes_.link, {{&source, 1}, 0, response.domain, kRemoteRead, qp_.serial_},
      {payload, bytes});
  if (failed(refused)) {
    if (response.repeat) {
      ++responses_head_;
      return true;
    }
    expected_psn_ = response.psn;
    responses_head_ = responses_tail_;
    return refuse(Syndrome::kAccessError, refused);
  }
  source.address += bytes;
  source.length -= bytes;
  response.psn = response.psn + 1;
  response.begun = true;
  if (last) ++responses_head_;
  return true;
}

void Responder::send_ack() {
  wire::Header header{.opcode = Opcode::ack(),
                      .syndrome = syndrome_,
                      .psn = wire::is_ack(syndrome_) ? expected_psn_ - 1 : expected_psn_,
                      .msn = message_count_};
  if (qp_.start_packet(header, 0) == nullptr) return;
  qp_.finish_packet(*qp_.attributes_.link);
  ack_due_ = false;
  syndrome_ = Syndrome::kAck;
}

// The peer must hear of what has run, and of why we stop, though unsent READ data is given up.
// If the link is full, the ACK stays due.
void Responder::settle_debts() {
  holding_ack_.unlink();
  responses_head_ = responses_tail_;
  if (ack_due_) send_ack();
}

}  // namespace anyverbs::engine
