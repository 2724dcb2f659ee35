// A responder reports a gap once, and only if a packet follows it. So the loss of a last packet, of
// a NAK, of an ACK or of a repeat is met with silence. Long before the queue pair's timeout, and
// without spending its retries, we probe: first when an answer is overdue by the measured round
// trip, and then at doubling intervals.
#include "engine/queue_pair.h"

namespace anyverbs::engine {

void Requester::time_answer_to(wire::Psn psn, Link& link) {
  if (timed_at_ != 0 || !link.window_.round_trip().wants_sample()) return;
  timed_psn_ = psn;
  timed_at_ = link.now();
}

[[gnu::noinline]] void Requester::learn_from_answer() {
  Link& link = *qp_.attributes_.link;
  probe_due_ = false;
  if (probed_at_ != 0) {
    link.window_.round_trip().note_late_answer(link.now() - std::exchange(probed_at_, 0));
    timed_at_ = 0;
    // Alone, this may be no more than a peer that had to wait for a processor.
    if (link.window_.reduced()) link.window_.note_loss(packet_cost(qp_.mtu_));
  } else if (unanswered_psn_.ahead_of(timed_psn_) > 0) {
    link.window_.round_trip().add_sample(link.now() - std::exchange(timed_at_, 0));
  }
}

void Requester::on_overdue() {
  ++qp_.counters_.loss_probes;
  probed_at_ = qp_.attributes_.link->now();
  // A responder that is asked again for a response drops those that it has queued behind it.
  if (fetches_out_ != 0) {
    start_again_with_one();
  } else {
    probe_due_ = true;
    qp_.engine_.make_ready(qp_);
  }
}

// The oldest packet is always answered. If it was the missing one, the newest then draws a NAK for
// the rest. If nothing was missing, these two are all that the mistake costs.
[[gnu::noinline]] void Requester::send_probe() {
  probe_due_ = false;
  repeat(unanswered_psn_);
  if (next_psn_ - 1 != unanswered_psn_) repeat(next_psn_ - 1);
}

// A failure here is met again, and reported, when the packet is sent in its turn.
void Requester::repeat(wire::Psn psn) {
  const std::uint32_t position = position_of(psn);
  const Send& send = queue_[position];
  const std::uint32_t index = psn.since(send.first_psn);
  const std::uint32_t offset = index * qp_.mtu_;
  const std::uint32_t bytes = std::min(qp_.mtu_, send.length - offset);
  wire::Header header = data_header(send, index, bytes);
  header.ack_request = true;
  std::byte* const payload = qp_.start_packet(header, bytes);
  if (payload != nullptr &&
      !failed(fill_and_finish(*qp_.attributes_.link, position, offset, {payload, bytes}))) {
    ++qp_.counters_.packets_resent;
  }
}

}  // namespace anyverbs::engine
