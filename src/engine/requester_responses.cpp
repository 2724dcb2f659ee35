// From responses and timeouts to completions, or to sending again.
#include "engine/queue_pair.h"
#include "engine/requester.h"

namespace anyverbs::engine {
namespace {

using wire::Operation;
using wire::Psn;
using wire::Syndrome;

constexpr std::uint8_t kRetryForEver = 7;

Completed completed_as(const SendRequest& send) {
  if (send.stays_local()) {
    if (send.keying == Keying::kFastRegister) return Completed::kFastRegister;
    return send.keying == Keying::kInvalidate ? Completed::kInvalidate : Completed::kBind;
  }
  static_assert(static_cast<int>(Operation::kFetchAdd) - static_cast<int>(Operation::kSend) ==
                static_cast<int>(Completed::kFetchAdd));
  return static_cast<Completed>(static_cast<int>(send.operation) -
                                static_cast<int>(Operation::kSend));
}

}  // namespace

void Requester::on_response(const wire::Packet& packet) {
  const wire::Header& header = packet.header;
  if (header.psn.since(unanswered_psn_) >= sent_psn_.since(unanswered_psn_)) {
    ++qp_.counters_.packets_duplicate;
    return;
  }
  if (header.opcode.operation() == Operation::kAck) {
    on_ack(header);
  } else {
    on_fetched(packet);
  }
  if (next_ != queue_.tail()) qp_.engine_.make_ready(qp_);
}

void Requester::on_ack(const wire::Header& header) {
  if (wire::is_ack(header.syndrome)) {
    if (!acknowledge_before(header.psn + 1)) recover_lost_response();
  } else if (wire::is_not_ready(header.syndrome)) {
    on_not_ready(header);
  } else if (header.syndrome == Syndrome::kSequenceError) {
    // This spends no retry: the timer runs on unless the NAK also brought progress.
    ++qp_.counters_.sequence_naks_received;
    acknowledge_before(header.psn);
    note_loss();
    rewind();
    pause_lending();
  } else {
    on_refusal(header);
  }
}

void Requester::on_not_ready(const wire::Header& header) {
  ++qp_.counters_.rnr_naks_received;
  if (!acknowledge_before(header.psn)) {
    recover_lost_response();
    return;
  }
  if (waiting_for_receiver_) return;
  if (rnr_retries_left_ == 0) {
    fail(queue_.head(), Outcome::kRnrRetriesExceeded,
         {"the peer had no receive posted, and rnr_retry is %llu", qp_.attributes_.rnr_retries});
    return;
  }
  if (rnr_retries_left_ != kRetryForEver) --rnr_retries_left_;
  retries_left_ = qp_.attributes_.retries;
  rewind();
  one_at_a_time_ = waiting_for_receiver_ = true;
  qp_.engine_.timers_.start(timer_, wire::not_ready_nanoseconds(header.syndrome));
}

// `psn` is unanswered.
std::uint32_t Requester::position_of(Psn psn) const {
  std::uint32_t position = queue_.head();
  while (psn.since(queue_[position].first_psn) >= queue_[position].packets) ++position;
  return position;
}

void Requester::on_refusal(const wire::Header& header) {
  acknowledge_before(header.psn);
  const std::uint32_t position = position_of(header.psn);
  const Send& send = queue_[position];

  switch (header.syndrome) {
    case Syndrome::kInvalidRequest:
      fail(position, Outcome::kRemoteInvalidRequest,
           {"the peer refused a request of %llu bytes: its receive is too small, its queue pair "
            "does not allow the operation, an atomic is misaligned, there is no such XRC SRQ, or "
            "its path MTU is not our %llu",
            send.length, qp_.attributes_.path_mtu});
      break;
    case Syndrome::kAccessError:
      fail(position, Outcome::kRemoteAccessError,
           {"the peer refused rkey 0x%llx at address 0x%llx: the key, its protection domain, the "
            "range or a permission is wrong",
            send.remote_key, send.remote_address});
      break;
    case Syndrome::kOperationError:
      fail(position, Outcome::kRemoteOperationError,
           {"the peer could not write to its receive buffer"});
      break;
    default:
      fail(position, Outcome::kBadResponse,
           {"the peer sent the unknown NAK 0x%llx", static_cast<unsigned>(header.syndrome)});
  }
}

// Takes any of the four READ response opcodes anywhere: peers differ in how they resume.
void Requester::on_fetched(const wire::Packet& packet) {
  const wire::Header& header = packet.header;
  if (!acknowledge_before(header.psn)) {
    qp_.drop({"the response with PSN %llu came after a gap", header.psn.bits()});
    recover_lost_response();
    return;
  }

  const std::uint32_t position = queue_.head();
  const Send& send = queue_[position];
  const bool atomic = header.opcode.operation() == Operation::kAtomicAck;
  if (atomic ? !wire::is_atomic(send.operation) : send.operation != Operation::kRead) {
    fail(position, Outcome::kBadResponse,
         {"the peer answered with the wrong opcode, 0x%llx", header.opcode.bits()});
    return;
  }
  const std::uint32_t index = header.psn.since(send.first_psn);
  const std::uint32_t offset = index * qp_.mtu_;
  const wire::Bytes data = atomic ? std::as_bytes(std::span{&header.operand, 1}) : packet.payload;
  if (data.size() != std::min(qp_.mtu_, send.length - offset)) {
    fail(position, Outcome::kBadResponse,
         {"the peer answers a READ in packets of %llu bytes, but our path MTU is %llu", data.size(),
          qp_.mtu_});
    return;
  }
  const Reason refused =
      qp_.engine_.regions().scatter(data, local_memory(position, offset, kLocalWrite));
  if (failed(refused)) {
    fail(position, Outcome::kLocalProtectionError, refused);
    return;
  }
  // A rewind stopped counting the requests that have not been sent again.
  if (rest_of_burst(send, index) == 1 && next_psn_ != header.psn) --fetches_out_;
  advance(1);
}

// False if that stops at a READ or atomic, whose response must then have been lost.
bool Requester::acknowledge_before(Psn psn) {
  while (unanswered_psn_ != psn) {
    const Send& send = queue_[queue_.head()];
    if (send.fetches()) return false;
    advance(
        std::min(psn.since(unanswered_psn_), send.packets - unanswered_psn_.since(send.first_psn)));
  }
  return true;
}

// Takes `packets` more of the oldest send as answered.
void Requester::advance(std::uint32_t packets) {
  Send& send = queue_[queue_.head()];
  // After a rewind, answers to the first attempt can pass what has been sent again.
  const bool overtakes = packets > next_psn_.since(unanswered_psn_);
  unanswered_psn_ = unanswered_psn_ + packets;
  const bool finished = unanswered_psn_ == send.first_psn + send.packets;
  if (send.charge != 0) {
    const std::uint32_t cost = finished || overtakes
                                   ? send.charge
                                   : std::min(send.charge, packets * cost_per_packet(send));
    send.charge -= cost;
    qp_.attributes_.link->window_.release_answered(share_, cost, packet_cost(qp_.mtu_));
  }
  if (overtakes) {
    next_psn_ = unanswered_psn_;
    next_ = queue_.head() + (finished ? 1 : 0);
    burst_left_ = 0;
  }

  note_progress();
  if (!finished) return;
  if (send.operation == Operation::kWrite && send.length != 0) note_written(send);
  succeed();
}

void Requester::note_progress() {
  retries_left_ = qp_.attributes_.retries;
  rnr_retries_left_ = qp_.attributes_.rnr_retries;
  waiting_for_receiver_ = one_at_a_time_ = recovering_ = false;
  if (timed_at_ != 0 || probed_at_ != 0) learn_from_answer();
  if (awaits_answer()) restart_timer();
}

// A report that finds nothing in flight is of a loss that has been dealt with.
void Requester::note_loss() {
  if (next_psn_ != unanswered_psn_) qp_.attributes_.link->window_.note_loss(packet_cost(qp_.mtu_));
}

void Requester::note_congestion() {
  qp_.attributes_.link->window_.note_congestion(packet_cost(qp_.mtu_));
}

// Every response behind the lost one reports the same loss, so only the first counts.
void Requester::recover_lost_response() {
  if (std::exchange(recovering_, true)) return;
  note_loss();
  rewind();
}

void Requester::rewind() {
  for (std::uint32_t position = queue_.head(); position != queue_.tail(); ++position) {
    Send& send = queue_[position];
    if (send.charge != 0)
      qp_.attributes_.link->window_.release(share_, std::exchange(send.charge, 0));
    if (position == next_) break;
  }
  next_ = queue_.head();
  next_psn_ = unanswered_psn_;
  burst_left_ = fetches_out_ = 0;
  timed_at_ = 0;
  probe_due_ = false;
}

void Requester::start_again_with_one() {
  rewind();
  one_at_a_time_ = true;
  recovering_ = false;
  qp_.engine_.make_ready(qp_);
}

void Requester::restart_timer() {
  if (ack_timeout_ == 0) return;
  timeout_left_ = ack_timeout_;
  qp_.engine_.timers_.start(
      timer_, std::min(ack_timeout_, qp_.attributes_.link->window_.round_trip().overdue_after()));
}

void Requester::on_timer() {
  if (!awaits_answer()) return;
  if (std::exchange(waiting_for_receiver_, false)) {
    restart_timer();
    qp_.engine_.make_ready(qp_);
    return;
  }
  if (ack_timeout_ == 0) return;
  timeout_left_ -= std::min(timer_.delay(), timeout_left_);
  const bool timed_out = timeout_left_ == 0;
  if (timed_out) timeout_left_ = ack_timeout_;
  qp_.engine_.timers_.start(timer_,
                            timed_out ? ack_timeout_ : std::min(2 * timer_.delay(), timeout_left_));
  // Neither a repeat that still waits for its turn nor an unread packet has been lost.
  if (next_psn_ == unanswered_psn_ || qp_.attributes_.link->peer_is_behind()) return;
  if (!timed_out) {
    on_overdue();
    return;
  }

  ++qp_.counters_.ack_timeouts;
  if (retries_left_ == 0) {
    fail(queue_.head(), Outcome::kRetriesExceeded,
         {"queue pair 0x%llx did not answer in %llu tries: it is gone, in error, not connected "
          "back to this one, on the other link (ANYVERBS_LINK), or out of reach",
          qp_.attributes_.remote_qp, qp_.attributes_.retries + 1U});
    return;
  }
  --retries_left_;
  probed_at_ = qp_.attributes_.link->now();
  start_again_with_one();
}

void Requester::succeed() {
  const Send& send = queue_[queue_.head()];
  count_success(send, send.length);
  queue_.pop();
  qp_.check_drained();
}

void Requester::count_success(const SendRequest& request, std::uint32_t length) {
  if (!request.stays_local()) ++qp_.counters_.messages_sent;
  qp_.counters_.bytes_sent += length;
  if (request.signalled || qp_.setup_.signal_all) report(request, length, Outcome::kSuccess);
}

void Requester::report(const SendRequest& request, std::uint32_t length, Outcome outcome) {
  ++qp_.engine_.activity_.send_completions;
  qp_.complete(*qp_.setup_.send_cq, {.id = request.id,
                                     .qp_number = qp_.number(),
                                     .length = length,
                                     .outcome = outcome,
                                     .what = completed_as(request),
                                     .held_places = queue_.hold_place()});
}

[[gnu::cold, gnu::noinline]] void Requester::fail(std::uint32_t position, Outcome outcome,
                                                  const Reason& reason) {
  queue_[position].failure = outcome;
  qp_.observer().on_failure(qp_, outcome, reason);
  // An unreliable queue pair goes on receiving.
  qp_.fail(qp_.reliable() ? QpState::kError : QpState::kSendError);
}

[[gnu::cold, gnu::noinline]] void Requester::flush() {
  for (std::uint32_t position = queue_.head(); position != queue_.tail(); ++position) {
    report(queue_[position], queue_[position].length, queue_[position].failure);
  }
  reset();
}

void Requester::reset() {
  unanswered_psn_ = sent_psn_;
  rewind();
  while (!queue_.empty()) queue_.pop();
  next_ = queue_.head();
  shortcut_offset_ = 0;
  waiting_for_receiver_ = one_at_a_time_ = recovering_ = false;
  probed_at_ = 0;
  qp_.engine_.timers_.stop(timer_);
}

}  // namespace anyverbs::engine
