// From the send queue to packets.
#include <bit>

#include "engine/limits.h"
#include "engine/queue_pair.h"
#include "engine/requester.h"

namespace anyverbs::engine {
namespace {

using wire::Opcode;
using wire::Operation;
using wire::Transport;

constexpr std::uint32_t kBurstBytes = 64 * 1024;
constexpr std::uint32_t kMaxBurstPackets = 64;

// The peer is a process that has to be scheduled, and may hold an ACK for a millisecond.
constexpr Nanoseconds kMinAckTimeout = 16 * kMillisecond;

// A Q_Key with this bit set stands for the sending queue pair's own.
constexpr std::uint32_t kControlledQkey = 1U << 31;

}  // namespace

Requester::Requester(QueuePair& qp)
    : qp_{qp}, queue_{qp.engine_.environment().allocator}, timer_{qp} {}

Status Requester::allocate(QpSetup& setup) {
  const Status allocated = queue_.allocate(setup.sends, setup.transport == Transport::kUd);
  setup.sends = queue_.shape();
  return allocated;
}

void Requester::start() {
  const QpAttributes& attributes = qp_.attributes_;
  unanswered_psn_ = next_psn_ = sent_psn_ = attributes.send_psn;
  burst_packets_ = std::min(kBurstBytes / qp_.mtu_, kMaxBurstPackets);
  start_batches();
  retune();
}

void Requester::retune() {
  const QpAttributes& attributes = qp_.attributes_;
  ack_timeout_ = attributes.timeout == 0
                     ? 0
                     : std::max(Nanoseconds{4096} << attributes.timeout, kMinAckTimeout);
  retries_left_ = attributes.retries;
  rnr_retries_left_ = attributes.rnr_retries;
}

void Requester::transmit() {
  if (probe_due_) [[unlikely]]
    send_probe();
  if (burst_left_ == 0) batch_left_ = 0;
  // A turn that ended within a batch would split it into two sends.
  const auto within_batch = [this] {
    return batch_packets_ != 0 && burst_left_ + batch_left_ != 0;
  };
  while (next_ != queue_.tail() && !waiting_for_receiver_ &&
         (within_batch() || qp_.turn_continues())) {
    Send& send = queue_[next_];
    if (send.packets == 0) {
      if (qp_.attributes_.state == QpState::kDraining && shortcut_offset_ == 0) return;
      if (send.stays_local()) [[unlikely]] {
        if (!change_key(send)) return;
        continue;
      }
      if (send.fenced && fetches_out_ != 0) return;
      const Attempt attempt = try_shortcut(send);
      if (attempt == Attempt::kProgressed) continue;
      if (attempt == Attempt::kWait || !begin(send)) return;
    }

    const std::uint32_t index = next_psn_.since(send.first_psn);
    if (qp_.transport() == Transport::kUd) {
      if (!send_datagram(send)) return;
    } else if (send.length >= qp_.attributes_.link->traits().shortest_loan && burst_left_ == 0 &&
               may_lend(send, index)) {
      if (!lend(send, index)) return;
    } else {
      if (burst_left_ == 0 && !admit_burst(send, index)) return;
      if (!(send.fetches() ? send_fetch(send, index) : send_data(send, index))) return;
    }
  }
}

// It waits for the sends before it, any of which may yet fail, or be repeated.
[[gnu::noinline]] bool Requester::change_key(const Send& send) {
  if (next_ != queue_.head()) return false;
  Regions& regions = qp_.engine_.regions();
  const Reason refused = send.keying == Keying::kInvalidate
                             ? regions.invalidate(send.remote_key, qp_.setup_.domain, 0)
                             : regions.bind(send.binding(), qp_.setup_.domain, qp_.serial_);
  if (failed(refused)) return fail_in_turn(Outcome::kBindError, refused);
  qp_.count_step();
  ++next_;
  succeed();
  return true;
}

// PSNs are given out only now, because a send that takes a shortcut uses none.
bool Requester::begin(Send& send) {
  const std::uint32_t limit = qp_.transport() == Transport::kUd ? qp_.mtu_ : kMaxMessageBytes;
  if (send.length > limit) {
    return fail_in_turn(Outcome::kLocalLengthError,
                        {"the message has %llu bytes and the limit is %llu", send.length, limit});
  }
  if (wire::is_atomic(send.operation) && send.length != sizeof send.operand) {
    return fail_in_turn(Outcome::kLocalLengthError,
                        {"an atomic needs 8 bytes, not %llu", send.length});
  }
  // A bad key in a later packet must not leave the peer with half a message.
  if (send.length > qp_.mtu_ && !send.is_inline && !send.fetches()) {
    for (const Segment& segment : queue_.segments(next_)) {
      if (segment.length == 0) continue;
      const Reason refused = qp_.engine_.regions().check(segment, qp_.setup_.domain, kLocalRead);
      if (failed(refused)) return fail_in_turn(Outcome::kLocalProtectionError, refused);
    }
  }
  give_psns(send);
  send.in_pieces = may_go_in_pieces(send);
  if (send.in_pieces) send.burst = 1;
  return true;
}

void Requester::give_psns(Send& send) const {
  send.first_psn = next_psn_;
  send.burst = static_cast<std::uint8_t>(burst_packets_);
  send.packets = send.length <= qp_.mtu_ ? 1 : (send.length - 1) / qp_.mtu_ + 1;
}

std::uint32_t Requester::rest_of_burst(const Send& send, std::uint32_t index) {
  return std::min(send.burst - (index & (send.burst - 1U)), send.packets - index);
}

std::uint32_t Requester::cost_per_packet(const Send& send) const {
  return packet_cost(std::min(send.length, qp_.mtu_));
}

bool Requester::admit_burst(Send& send, std::uint32_t index) {
  if (one_at_a_time_ && next_psn_ != unanswered_psn_) return false;
  if (send.fetches() && fetches_out_ >= std::max<std::uint32_t>(qp_.attributes_.max_reads_out, 1))
    return false;

  if (!one_at_a_time_ && goes_in_batches(send, index)) return admit_to_batch(send, index);

  Link& link = *qp_.attributes_.link;
  const bool windowed = link.traits().window_bytes != 0 && qp_.reliable();
  if (windowed && send.fetches() && !fit_read_to_window(send, index)) return false;
  std::uint32_t packets = one_at_a_time_ && !send.fetches() ? 1 : rest_of_burst(send, index);
  if (windowed) {
    const std::uint32_t each = cost_per_packet(send);
    if (!send.fetches()) packets = std::min(packets, link.window_.longest_burst(each));
    if (!enter_window(send, packets * each, packets * each)) return false;
  } else if (!qp_.engine_.has_turn(link, link.room_waiters_)) {
    qp_.engine_.wait_for_room(link, qp_);
    return false;
  }
  burst_left_ = packets;
  return true;
}

// A repeat must ask for the rest of just what was asked for before, so a READ's bursts change their
// length only while none is unanswered. False if it is worth waiting for that.
bool Requester::fit_read_to_window(Send& send, std::uint32_t index) {
  if (send.in_pieces || send.packets == 1 || next_psn_ != sent_psn_) return true;
  const std::uint32_t fitting = std::bit_floor(
      std::min(qp_.attributes_.link->window_.longest_burst(cost_per_packet(send)), burst_packets_));
  if (index != 0 && awaits_answer()) return fitting < 4U * send.burst;
  send.burst = static_cast<std::uint8_t>(fitting);
  return true;
}

bool Requester::enter_window(Send& send, std::uint32_t cost, std::uint32_t room_wanted) {
  Link& link = *qp_.attributes_.link;
  // Our own packets are in the way, and their ACK will bring another turn.
  if (!link.window_.fits_share(share_, room_wanted)) return false;
  if (!qp_.engine_.has_turn(link, link.window_waiters_) || !link.window_.fits_all(room_wanted)) {
    qp_.engine_.wait_for_window(link, qp_);
    return false;
  }
  link.window_.charge(share_, cost);
  send.charge += cost;
  qp_.entered_window_ = true;
  return true;
}

Transfer Requester::local_memory(std::uint32_t position, std::uint32_t offset,
                                 Access access) const {
  return {queue_.segments(position), offset, qp_.setup_.domain, access};
}

Reason Requester::fill_and_finish(Link& link, std::uint32_t position, std::uint32_t offset,
                                  std::span<std::byte> payload) {
  if (!queue_[position].is_inline) {
    return qp_.finish_packet_from(link, local_memory(position, offset, kLocalRead), payload);
  }
  std::memcpy(payload.data(), queue_.inline_data(position) + offset, payload.size());
  qp_.finish_packet(link);
  return {};
}

bool Requester::finish_next(Link& link, std::uint32_t offset, std::span<std::byte> payload) {
  const Reason refused = fill_and_finish(link, next_, offset, payload);
  return !failed(refused) || fail_in_turn(Outcome::kLocalProtectionError, refused);
}

wire::Header Requester::data_header(const Send& send, std::uint32_t index,
                                    std::uint32_t bytes) const {
  const bool last = index + 1 == send.packets;
  const bool consumes_receive = send.operation == Operation::kSend || send.has_immediate;
  const bool local = qp_.attributes_.link->traits().local;
  wire::Header header{
      .opcode =
          last && send.keying == Keying::kInvalidateAtPeer
              ? Opcode::send_with_invalidate(index == 0)
              : Opcode::data(qp_.transport(), send.operation, index == 0, last, send.has_immediate),
      .solicited = send.solicited && last && consumes_receive,
      .psn = send.first_psn + index,
      .rkey = send.remote_key,
      .length = send.length,
      .address = send.remote_address,
      .immediate = send.immediate,
      .srq = send.remote_qp,
      .path_mtu = static_cast<std::uint8_t>(local ? qp_.attributes_.path_mtu / 256 : 0)};
  if (send.in_pieces) {
    header.opcode = Opcode::data(qp_.transport(), Operation::kWrite, true, true, false);
    header.address += std::uint64_t{index} * qp_.mtu_;
    header.length = bytes;
  }
  return header;
}

// All but the last packet of a burst differ only in their place, once the message has begun.
[[gnu::noinline]] bool Requester::send_run(Send& send, std::uint32_t index) {
  wire::Header header = data_header(send, index, qp_.mtu_);
  header.opcode = header.opcode.on(qp_.transport());
  header.destination_qp = qp_.attributes_.remote_qp;
  std::uint32_t sent = 0;
  const auto send_first_piece = [&](std::span<std::byte> piece) {
    sent = qp_.attributes_.link->send_run(qp_.route_, header, qp_.mtu_, piece.size() / qp_.mtu_,
                                          piece.data());
    return false;
  };
  qp_.engine_.regions().for_each_piece(local_memory(next_, index * qp_.mtu_, kLocalRead),
                                       std::size_t{burst_left_ - 1} * qp_.mtu_, send_first_piece);
  if (sent == 0) return false;
  qp_.counters_.packets_sent += sent;
  qp_.count_step(sent);
  burst_left_ -= sent;
  note_sent(send, sent);
  return true;
}

bool Requester::send_data(Send& send, std::uint32_t index) {
  if (burst_left_ > 2 && batch_packets_ != 0 && (index != 0 || send.in_pieces) && !send.is_inline &&
      next_psn_ == sent_psn_ && send_run(send, index)) {
    return true;
  }
  const std::uint32_t offset = index * qp_.mtu_;
  const std::uint32_t bytes = std::min(qp_.mtu_, send.length - offset);
  Link& link = *qp_.attributes_.link;
  wire::Header header = data_header(send, index, bytes);
  // A link without a window can fill up and stop a burst anywhere.
  header.ack_request = (burst_left_ == 1 || link.traits().window_bytes == 0) && qp_.reliable();
  std::byte* const payload = qp_.start_packet(header, bytes);
  if (payload == nullptr || !finish_next(link, offset, {payload, bytes})) return false;
  --burst_left_;
  note_sent(send, 1);
  return true;
}

bool Requester::send_fetch(Send& send, std::uint32_t index) {
  const std::uint32_t offset = index * qp_.mtu_;
  wire::Header header{.opcode = send.operation == Operation::kRead ? Opcode::read()
                                                                   : Opcode::atomic(send.operation),
                      .ack_request = true,
                      .psn = next_psn_,
                      .rkey = send.remote_key,
                      .length = std::min(burst_left_ * qp_.mtu_, send.length - offset),
                      .address = send.remote_address + offset,
                      .operand = send.operand,
                      .compare = send.compare,
                      .srq = send.remote_qp};
  if (qp_.start_packet(header, 0) == nullptr) return false;
  qp_.finish_packet(*qp_.attributes_.link);
  ++fetches_out_;
  note_sent(send, std::exchange(burst_left_, 0));
  return true;
}

// A datagram that has nowhere to go still succeeds, as it would on a network.
bool Requester::send_datagram(Send& send) {
  const Destination& destination = queue_.destination(next_);
  const wire::Header header{
      .opcode = Opcode::data(Transport::kUd, Operation::kSend, true, true, send.has_immediate),
      .solicited = send.solicited,
      .destination_qp = send.remote_qp & wire::kQpNumberMask,
      .psn = next_psn_,
      .qkey = (send.remote_key & kControlledQkey) != 0 ? qp_.attributes_.qkey : send.remote_key,
      .source_qp = qp_.number(),
      .immediate = send.immediate};

  Link* const link = qp_.engine_.environment().network.link_to(destination, header.destination_qp);
  std::byte* const payload =
      link == nullptr ? nullptr : link->start_packet(destination.route, header, send.length);
  if (payload != nullptr) {
    if (!finish_next(*link, 0, {payload, send.length})) return false;
    link->stalled_ = false;
  } else if (link != nullptr && !link->stalled_) {
    qp_.engine_.wait_for_room(*link, qp_);
    return false;
  } else {
    qp_.count_step();
  }
  note_sent(send, 1);
  return true;
}

void Requester::note_sent(const Send& send, std::uint32_t packets) {
  if (qp_.reliable() && !awaits_answer()) restart_timer();
  const bool again = next_psn_ != sent_psn_;
  if (send.charge != 0 && burst_left_ == 0 && !again)
    time_answer_to(next_psn_, *qp_.attributes_.link);
  next_psn_ = next_psn_ + packets;
  if (again) ++qp_.counters_.packets_resent;
  if (!again || next_psn_.ahead_of(sent_psn_) > 0) sent_psn_ = next_psn_;

  const bool last = next_psn_ == send.first_psn + send.packets;
  if (last) ++next_;
  if (qp_.reliable()) return;
  unanswered_psn_ = sent_psn_;
  if (last) succeed();
}

// Earlier sends must complete first. When they have, this one is tried again, and fails then.
bool Requester::fail_in_turn(Outcome outcome, const Reason& reason) {
  if (next_ == queue_.head()) fail(next_, outcome, reason);
  return false;
}

}  // namespace anyverbs::engine
