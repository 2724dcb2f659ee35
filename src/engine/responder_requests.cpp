// What each arriving request does.
#include "engine/queue_pair.h"
#include "engine/responder.h"

namespace anyverbs::engine {
namespace {

using wire::Operation;
using wire::Syndrome;

// The ACK of a longer message is not worth holding: the copy costs more than the extra send.
constexpr std::uint32_t kSmallMessageBytes = 1024;

}  // namespace

Responder::Responder(QueuePair& qp)
    : qp_{qp},
      own_queue_{qp.engine_.environment(), qp.setup_.domain},
      queue_{qp.setup_.shared_queue != nullptr ? qp.setup_.shared_queue : &own_queue_},
      cq_{qp.setup_.receive_cq},
      domain_{qp.setup_.domain},
      holding_ack_{&qp},
      responses_{qp.engine_.environment().allocator},
      atomic_results_{qp.engine_.environment().allocator} {}

Status Responder::allocate(QpSetup& setup) {
  if (qp_.reliable() && !(responses_.allocate(kMaxReads) && atomic_results_.allocate(kMaxReads))) {
    return kOutOfMemory;
  }
  const Status allocated = setup.shared_queue != nullptr || setup.role != Role::kBoth
                               ? Status{}
                               : own_queue_.allocate(setup.receive_depth, setup.receive_segments);
  setup.receive_depth = own_queue_.depth();
  setup.receive_segments = own_queue_.max_segments();
  return allocated;
}

void Responder::start() {
  expected_psn_ = qp_.attributes_.receive_psn;
  operation_ = Operation::kUnknown;
  message_count_ = 0;
  atomic_count_ = 0;
  rejected_ = false;
}

void Responder::stop() {
  // The requests before a refused one have succeeded, and their answers go ahead of its NAK.
  if (!wire::is_fatal(syndrome_) || responses_head_ == responses_tail_) settle_debts();
  flush();
}

void Responder::reset() {
  settle_debts();
  ack_due_ = false;
  syndrome_ = Syndrome::kAck;
  forget_receive_of_lost_queue();
  if (std::exchange(has_receive_, false)) --*queue_->held_places();
  own_queue_.clear();
}

// An XRC queue can be destroyed in the middle of a message.
void Responder::forget_receive_of_lost_queue() {
  if (has_receive_ && qp_.transport() == wire::Transport::kXrc) {
    has_receive_ = choose_xrc_queue(xrc_queue_);
  }
}

// Receives in a shared queue stay there for the other queue pairs.
void Responder::flush() {
  forget_receive_of_lost_queue();
  while (std::exchange(has_receive_, false) || own_queue_.take(receive_)) {
    qp_.complete(*cq_, {.id = receive_.id,
                        .qp_number = qp_.number(),
                        .outcome = Outcome::kFlushed,
                        .what = Completed::kReceive,
                        .held_places = queue_->held_places()});
  }
}

void Responder::on_request(const wire::Packet& packet) {
  const wire::Header& header = packet.header;
  const wire::OpcodeTraits& traits = header.opcode.traits();
  Activity& activity = qp_.engine_.activity_;
  // Immediate data comes as a completion, which the program polls for. Only a last packet tells.
  if (traits.operation != Operation::kSend && traits.last && !header.opcode.has(wire::kImmediate)) {
    ++activity.one_sided_requests;
  }
  if (!traits.last || !traits.carries_payload || operation_ != Operation::kUnknown ||
      packet.payload.size() == qp_.mtu_) {
    ++activity.streaming_requests;
  }

  if (!accept_sequence(header)) return;
  if (header.lent && qp_.attributes_.link->traits().local) [[unlikely]] {
    on_loan(packet);
    return;
  }
  if (const Reason wrong = check_shape(packet); failed(wrong)) {
    refuse(Syndrome::kInvalidRequest, wrong);
    return;
  }
  if (header.opcode.has(wire::kXrcEth) &&
      ((!traits.first && header.srq != xrc_queue_) || !choose_xrc_queue(header.srq))) {
    refuse(Syndrome::kInvalidRequest,
           {"this process has no SRQ 0x%llx in the queue pair's XRC domain", header.srq});
    return;
  }
  start_request(traits);
  if (!traits.carries_payload) {
    if (!execute_fetch(header)) return;
  } else {
    if (!(traits.operation == Operation::kSend ? execute_send(packet) : execute_write(packet)))
      return;
    expected_psn_ = expected_psn_ + 1;
    if (traits.last) ++message_count_;
  }
  finish_request(header);
}

void Responder::start_request(const wire::OpcodeTraits& traits) {
  if (traits.first) offset_ = 0;
  // A NAK that has yet to leave is out of date now.
  rejected_ = false;
  syndrome_ = Syndrome::kAck;
}

void Responder::finish_request(const wire::Header& header) {
  const wire::OpcodeTraits& traits = header.opcode.traits();
  operation_ = traits.last ? Operation::kUnknown : traits.operation;
  if (traits.last) {
    ++qp_.counters_.messages_received;
    qp_.counters_.bytes_received += offset_;
  }
  if (header.ack_request && traits.carries_payload && qp_.reliable()) {
    acknowledge(traits.last && offset_ <= kSmallMessageBytes);
  }
}

ReceiveQueue* Responder::find_xrc_queue(std::uint32_t number) const {
  ReceiveQueue* const queue = qp_.engine_.xrc_queues_.find(number);
  return queue != nullptr && queue->xrc.domain == qp_.setup_.domain ? queue : nullptr;
}

bool Responder::choose_xrc_queue(std::uint32_t number) {
  queue_ = find_xrc_queue(number);
  if (queue_ == nullptr) return false;
  xrc_queue_ = number;
  cq_ = queue_->xrc.cq;
  domain_ = queue_->domain();
  return true;
}

bool Responder::accept_sequence(const wire::Header& header) {
  if (!qp_.reliable()) {
    // UC gives up a message that has a gap, and starts again at any first packet.
    if (header.opcode.traits().first) {
      operation_ = Operation::kUnknown;
      expected_psn_ = header.psn;
    } else if (header.psn != expected_psn_ || operation_ == Operation::kUnknown) {
      operation_ = Operation::kUnknown;
      qp_.drop({"PSN %llu belongs to a message that lost a packet", header.psn.bits()});
      return false;
    }
    return true;
  }

  const std::int32_t lead = header.psn.ahead_of(expected_psn_);
  if (lead < 0) on_duplicate(header);
  if (lead > 0) {
    qp_.drop({"PSN %llu came while %llu was expected", header.psn.bits(), expected_psn_.bits()});
    if (!rejected_) reject(Syndrome::kSequenceError);
  }
  return lead == 0;
}

Reason Responder::check_path_mtu(const wire::Packet& packet) const {
  constexpr const char* kMismatch = "the peer's path MTU is %llu, but ours is %llu";
  const std::size_t bytes = packet.payload.size();
  if (!packet.header.opcode.traits().last && bytes != qp_.mtu_) return {kMismatch, bytes, qp_.mtu_};
  if (bytes > qp_.mtu_) {
    return {"the peer's path MTU is at least %llu, but ours is %llu", bytes, qp_.mtu_};
  }
  // A local link has its own packet size, and yet must fail where the wire would.
  const std::uint32_t ours = qp_.attributes_.path_mtu;
  const std::uint32_t theirs = packet.header.path_mtu * 256U;
  if (theirs != ours && theirs != 0 && bytes > std::min(ours, theirs) &&
      qp_.attributes_.link->traits().local) {
    return {kMismatch, theirs, ours};
  }
  return {};
}

Reason Responder::check_shape(const wire::Packet& packet) const {
  const wire::Opcode opcode = packet.header.opcode;
  const wire::OpcodeTraits& traits = opcode.traits();
  const std::size_t bytes = packet.payload.size();
  if (operation_ != (traits.first ? Operation::kUnknown : traits.operation)) {
    return {"opcode 0x%llx cannot follow the packet before it", opcode.bits()};
  }
  if (const Reason wrong = check_path_mtu(packet); failed(wrong)) return wrong;
  if (!traits.first && bytes == 0) return {"a message ended with an empty packet"};
  if (traits.operation != Operation::kSend &&
      (qp_.attributes_.access & access_for(traits.operation)) == 0) {
    return {"qp_access_flags 0x%llx do not allow the peer's opcode 0x%llx", qp_.attributes_.access,
            opcode.bits()};
  }
  return {};
}

bool Responder::execute_send(const wire::Packet& packet) {
  if (!take_receive() || !store(packet.payload)) return false;
  const wire::Header& header = packet.header;
  if (header.opcode.has(wire::kInvalidate)) [[unlikely]] {
    const Reason refused = qp_.engine_.regions().invalidate(header.rkey, domain_, qp_.serial_);
    if (failed(refused)) {
      fail_receive(Outcome::kLocalAccessError, Syndrome::kAccessError, refused);
      return false;
    }
  }
  if (header.opcode.traits().last) deliver(header, Completed::kReceive);
  return true;
}

bool Responder::execute_write(const wire::Packet& packet) {
  const wire::Header& header = packet.header;
  const wire::OpcodeTraits& traits = header.opcode.traits();
  if (traits.first) write_target_ = {header.address, header.length, header.rkey};

  const std::size_t left = write_target_.length - offset_;
  if (write_target_.length > kMaxMessageBytes ||
      (traits.last ? packet.payload.size() != left : packet.payload.size() >= left)) {
    return refuse(
        Syndrome::kInvalidRequest,
        {"the packets of a WRITE do not add up to its length, %llu", write_target_.length});
  }
  const bool notifies = header.opcode.has(wire::kImmediate);
  if (notifies && !take_receive()) return false;

  const Transfer target{{&write_target_, 1}, offset_, domain_, kRemoteWrite, qp_.serial_};
  const Reason refused = qp_.engine_.regions().scatter(packet.payload, target, traits.last);
  if (failed(refused)) return refuse(Syndrome::kAccessError, refused);
  offset_ += static_cast<std::uint32_t>(packet.payload.size());
  if (notifies) deliver(header, Completed::kReceivedWrite);
  return true;
}

std::uint32_t Responder::packets_for(std::uint32_t bytes) const {
  return bytes <= qp_.mtu_ ? 1 : (bytes - 1) / qp_.mtu_ + 1;
}

bool Responder::execute_fetch(const wire::Header& header) {
  if (qp_.attributes_.max_reads_in == 0) {
    return refuse(Syndrome::kInvalidRequest,
                  {"max_dest_rd_atomic is 0, so no READ or atomic is served"});
  }
  // Repeats of requests that the peer has since seen answered must not crowd out a new one.
  if (responses_tail_ - responses_head_ == kMaxReads) {
    if (!responses_[responses_head_ % kMaxReads].repeat) {
      return refuse(Syndrome::kInvalidRequest,
                    {"the peer has more than %llu READs and atomics unanswered", kMaxReads});
    }
    ++responses_head_;
  }

  const Regions& regions = qp_.engine_.regions();
  Response response{.domain = domain_,
                    .psn = header.psn,
                    .atomic = header.opcode.operation() != Operation::kRead};
  Reason refused;
  if (response.atomic) {
    offset_ = sizeof response.original;
    if (header.address % sizeof response.original != 0) {
      return refuse(Syndrome::kInvalidRequest,
                    {"an atomic's address, 0x%llx, is not a multiple of 8", header.address}, true);
    }
    const Atomic atomic{header.opcode.operation() == Operation::kCompareSwap, header.operand,
                        header.compare};
    refused = regions.apply(atomic, {header.address, offset_, header.rkey}, domain_,
                            response.original, qp_.serial_);
    atomic_results_[atomic_count_++ % kMaxReads] = {response.original, header.psn};
  } else {
    offset_ = header.length;
    if (header.length > kMaxMessageBytes) {
      return refuse(Syndrome::kInvalidRequest,
                    {"a READ of %llu bytes is over the limit", header.length});
    }
    response.source = {header.address, header.length, header.rkey};
    if (header.length != 0)
      refused = regions.check(response.source, domain_, kRemoteRead, qp_.serial_);
  }
  if (failed(refused)) return refuse(Syndrome::kAccessError, refused);

  expected_psn_ = expected_psn_ + packets_for(offset_);
  ++message_count_;
  respond(response);
  return true;
}

// A repeat may be stale, so one that cannot be answered is dropped and breaks nothing.
void Responder::on_duplicate(const wire::Header& header) {
  ++qp_.counters_.packets_duplicate;
  if (holds_ack()) note_held_in_vain();  // The requester has tired of waiting for it.
  const Operation operation = header.opcode.operation();
  if (header.opcode.traits().carries_payload) {
    acknowledge(false);
    return;
  }

  Response response{.psn = header.psn, .atomic = operation != Operation::kRead, .repeat = true};
  if (response.atomic) {
    const std::uint64_t oldest = atomic_count_ - std::min<std::uint64_t>(atomic_count_, kMaxReads);
    std::uint64_t after = atomic_count_;
    while (after != oldest && atomic_results_[(after - 1) % kMaxReads].psn != header.psn) --after;
    if (after == oldest) return;
    response.original = atomic_results_[(after - 1) % kMaxReads].original;
  } else {
    if ((qp_.attributes_.access & kRemoteRead) == 0 || qp_.attributes_.max_reads_in == 0) return;
    if (packets_for(header.length) > expected_psn_.since(header.psn)) return;
    response.source = {header.address, header.length, header.rkey};
    response.domain = domain_;
    if (header.opcode.has(wire::kXrcEth)) {
      const ReceiveQueue* const queue = find_xrc_queue(header.srq);
      if (queue == nullptr) return;
      response.domain = queue->domain();
    }
  }

  // The requester has gone back, and will ask again for all that follows.
  while (responses_tail_ != responses_head_) {
    const Response& newest = responses_[(responses_tail_ - 1) % kMaxReads];
    if ((newest.psn + packets_for(newest.source.length)).ahead_of(header.psn) <= 0) break;
    --responses_tail_;
  }
  if (responses_tail_ - responses_head_ != kMaxReads) respond(response);
}

void Responder::on_datagram(const wire::Packet& packet, const wire::Route& route) {
  const wire::Header& header = packet.header;
  if (header.qkey != qp_.attributes_.qkey) {
    qp_.drop({"its Q_Key is 0x%llx, but ours is 0x%llx", header.qkey, qp_.attributes_.qkey});
    return;
  }
  if (!take_receive()) return;

  const auto bytes = static_cast<std::uint32_t>(packet.payload.size());
  const wire::Grh grh = wire::make_grh(route, wire::packet_bytes(header.opcode, bytes));
  offset_ = 0;
  if (!store(grh) || !store(packet.payload)) return;
  deliver(header, Completed::kReceive,
          route.source.is_v4() ? Completion::Network::kIpv4 : Completion::Network::kIpv6);
  ++qp_.counters_.messages_received;
  qp_.counters_.bytes_received += bytes;
}

// A receive that an abandoned UC message took serves the next one.
bool Responder::take_receive() {
  has_receive_ = has_receive_ || queue_->take(receive_);
  if (has_receive_) return true;
  if (qp_.reliable()) {
    reject(wire::not_ready(qp_.attributes_.rnr_timer));
  } else {
    operation_ = Operation::kUnknown;
    qp_.drop({"no receive is posted"});
  }
  return false;
}

Transfer Responder::rest_of_receive() const {
  return {
      {receive_.segments.data(), receive_.segment_count}, offset_, queue_->domain(), kLocalWrite};
}

bool Responder::store(wire::Bytes bytes) {
  if (bytes.size() > receive_.room - offset_) {
    fail_receive(Outcome::kLocalLengthError, Syndrome::kInvalidRequest,
                 {"a message needs at least %llu bytes, but its receive has %llu",
                  offset_ + bytes.size(), receive_.room});
    return false;
  }
  if (const Reason refused = qp_.engine_.regions().scatter(bytes, rest_of_receive());
      failed(refused)) {
    fail_receive(Outcome::kLocalProtectionError, Syndrome::kOperationError, refused);
    return false;
  }
  offset_ += static_cast<std::uint32_t>(bytes.size());
  return true;
}

void Responder::deliver(const wire::Header& header, Completed what, Completion::Network network) {
  has_receive_ = false;
  const bool datagram = header.opcode.has(wire::kDeth);
  const bool invalidated = header.opcode.has(wire::kInvalidate);
  const auto flags = static_cast<std::uint8_t>(
      (datagram ? Completion::kHasGrh : 0) | (invalidated ? Completion::kInvalidated : 0) |
      (header.opcode.has(wire::kImmediate) ? Completion::kHasImmediate : 0));
  qp_.complete(*cq_,
               {.id = receive_.id,
                .qp_number = qp_.number(),
                .length = offset_,
                .immediate = invalidated ? header.rkey : header.immediate,
                .source_qp = datagram ? header.source_qp : qp_.attributes_.remote_qp,
                .what = what,
                .flags = flags,
                .network = network,
                .held_places = queue_->held_places()},
               header.solicited);
}

[[gnu::cold, gnu::noinline]] void Responder::fail_receive(Outcome outcome, Syndrome nak,
                                                          const Reason& reason) {
  has_receive_ = false;
  qp_.observer().on_failure(qp_, outcome, reason);
  qp_.complete(*cq_, {.id = receive_.id,
                      .qp_number = qp_.number(),
                      .outcome = outcome,
                      .what = Completed::kReceive,
                      .held_places = queue_->held_places()});
  if (qp_.reliable()) reject(nak);
  qp_.fail(QpState::kError);
}

// Ends an RC connection. UC only loses the message.
[[gnu::cold, gnu::noinline]] bool Responder::refuse(Syndrome nak, const Reason& reason,
                                                    bool as_violation) {
  operation_ = Operation::kUnknown;
  if (!qp_.reliable()) {
    qp_.drop(reason);
    return false;
  }
  const bool access = nak == Syndrome::kAccessError;
  qp_.observer().on_failure(
      qp_, access ? Outcome::kRemoteAccessError : Outcome::kRemoteInvalidRequest, reason);
  qp_.observer().on_event(
      qp_, access || as_violation ? QpEvent::kAccessViolation : QpEvent::kInvalidRequest);
  reject(nak);
  qp_.fail(QpState::kError);
  return false;
}

}  // namespace anyverbs::engine
