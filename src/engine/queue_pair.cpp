#include "engine/queue_pair.h"

namespace anyverbs::engine {
namespace {

using wire::Operation;
using wire::Transport;

struct IsFrom {
  std::uint32_t qp_number;
  bool operator()(const Completion& completion) const { return completion.qp_number == qp_number; }
};

}  // namespace

QueuePair::QueuePair(Engine& engine, const QpSetup& setup)
    : engine_{engine},
      setup_{setup},
      reliable_{setup.transport == Transport::kRc || setup.transport == Transport::kXrc},
      requester_{*this},
      responder_{*this} {}

QueuePair::~QueuePair() {
  reset();
  engine_.remove(*this);
}

Status QueuePair::allocate() {
  if (const Status sends = requester_.allocate(setup_); !sends) return sends;
  if (const Status receives = responder_.allocate(setup_); !receives) return receives;
  return engine_.add(*this);
}

Status QueuePair::modify(const QpChange& change) {
  const Result<QpAttributes> next = changed(attributes_, transport(), change, setup_.role);
  if (!next) return next.error();
  if (draining_ && next->state == QpState::kDraining) {
    return invalid("the send queue has not drained yet");
  }
  observer().before_change(*this);
  if (next->state == QpState::kError) {
    fail(QpState::kError);
    return {};
  }
  if (next->state == QpState::kReset) {
    reset();
    // As on cards, so that a program that starts again polls nothing from before.
    for (CompletionQueue* const cq : {setup_.send_cq, setup_.receive_cq}) {
      if (cq != nullptr) cq->purge(IsFrom{number()});
    }
  }

  const QpState previous = attributes_.state;
  attributes_ = *next;
  if (previous == QpState::kInit && next->state == QpState::kReadyToReceive) {
    const std::uint32_t link_mtu =
        next->link == nullptr ? setup_.datagram_mtu : next->link->traits().packet_payload;
    mtu_ = link_mtu != 0 ? link_mtu : next->path_mtu;
    route_ = next->route;
    // Only what has a window can slow down when it is marked.
    route_.set_ecn_capable(congestion_window() != 0);
    responder_.start();
  }
  if (previous == QpState::kReadyToReceive && next->state == QpState::kReadyToSend) {
    established_ = true;
    requester_.start();
  }
  if (previous == QpState::kDraining && sends()) {
    requester_.retune();
    engine_.make_ready(*this);
  }
  observer().on_change(*this);
  draining_ = previous == QpState::kReadyToSend && next->state == QpState::kDraining;
  check_drained();
  return {};
}

std::uint32_t QueuePair::congestion_window() const {
  if (!reliable() || attributes_.link == nullptr || attributes_.link->window().size() == 0)
    return 0;
  return std::max(attributes_.link->window().size() / packet_cost(mtu_), 1U) * mtu_;
}

Nanoseconds QueuePair::round_trip() const {
  return congestion_window() == 0 ? 0 : attributes_.link->window().round_trip().smoothed();
}

void QueuePair::check_drained() {
  if (!draining_ || requester_.has_started_any()) return;
  draining_ = false;
  if (attributes_.drain_notice) observer().on_event(*this, QpEvent::kDrained);
}

void QueuePair::reset() {
  responder_.reset();
  requester_.reset();
  ready_.unlink();
  waiting_for_room_.unlink();
  waiting_for_window_.unlink();
  established_ = false;
  lost_completion_ = false;
}

void QueuePair::close() {
  observer().before_change(*this);
  reset();
  for (CompletionQueue* const cq : {setup_.send_cq, setup_.receive_cq}) {
    if (cq != nullptr) cq->disown(IsFrom{number()});
  }
  attributes_ = {};
  observer().on_change(*this);
}

[[gnu::cold, gnu::noinline]] void QueuePair::fail(QpState state) {
  observer().before_change(*this);
  const QpState previous = std::exchange(attributes_.state, state);
  if (previous == state) return;
  draining_ = false;
  // Peers must have lost their shortcuts before the program can learn of the error.
  observer().on_change(*this);
  // Programs stop at the first bad completion, so a failed send goes ahead of flushed receives.
  requester_.flush();
  if (state == QpState::kError) responder_.stop();
  if (state == QpState::kError &&
      (setup_.shared_queue != nullptr || setup_.role == Role::kResponder)) {
    observer().on_event(*this, QpEvent::kLastReceiveTaken);
  }
}

Status QueuePair::post_receive(std::uint64_t id, SegmentList segments) {
  if (setup_.shared_queue != nullptr || setup_.role != Role::kBoth) {
    return invalid("the queue pair has no receive queue of its own");
  }
  if (attributes_.state == QpState::kReset) return invalid("the queue pair is in the RESET state");
  const Status posted = responder_.queue().post(id, segments);
  if (attributes_.state == QpState::kError) responder_.flush();
  return posted;
}

Status QueuePair::check_unreliable(const SendRequest& request,
                                   const Destination* destination) const {
  if (request.fetches()) return invalid("READs and atomics need an RC queue pair");
  if (request.keying == Keying::kInvalidateAtPeer) {
    return invalid("SEND with invalidate needs an RC queue pair");
  }
  if (transport() != Transport::kUd) return {};
  if (request.operation != Operation::kSend) return invalid("a UD queue pair can only SEND");
  if (destination == nullptr) return invalid("a UD send needs an address handle");
  return {};
}

Status QueuePair::post_send(const SendRequest& request, SegmentList segments,
                            const Destination* destination) {
  if (attributes_.state < QpState::kReadyToSend)
    return invalid("the queue pair has not reached the RTS state");
  if (!reliable()) {
    if (const Status allowed = check_unreliable(request, destination); !allowed) return allowed;
  }
  if (request.is_inline && request.fetches()) return invalid("READs and atomics cannot be inline");
  return requester_.queue().post(request, segments,
                                 transport() == Transport::kUd ? destination : nullptr);
}

void QueuePair::start_sending() {
  if (!sends()) {
    requester_.flush();
    return;
  }
  responder_.note_reply();
  if (requester_.unfinished() != 0) transmit();
}

void QueuePair::count_for_host(Shortcut route, std::uint64_t operations, std::uint64_t bytes) {
  (route == Shortcut::kMapped ? counters_.mapped_operations : counters_.kernel_copies) +=
      operations;
  counters_.messages_sent += operations;
  counters_.bytes_sent += bytes;
}

void QueuePair::complete_for_host(std::uint64_t id, Completed what, std::uint32_t length) {
  complete(*setup_.send_cq, {.id = id,
                             .qp_number = number(),
                             .length = length,
                             .what = what,
                             .held_places = requester_.queue().hold_place()});
}

Reason QueuePair::check_origin(const wire::Header& header, const wire::Route* route) const {
  if (!receives()) return {"it is not ready to receive"};
  if (header.opcode.transport() != transport() &&
      header.opcode != wire::Opcode::congestion_notice()) {
    return {"opcode 0x%llx is for another type of queue pair", header.opcode.bits()};
  }
  // We are a full member of the default partition, so either kind of member matches.
  if ((header.pkey | 0x8000) != wire::kDefaultPkey)
    return {"P_Key 0x%llx is not the default", header.pkey};
  if (setup_.role == Role::kRequester && !header.opcode.is_response()) {
    return {"an XRC send queue pair takes no requests"};
  }
  if (transport() == Transport::kUd)
    return {route == nullptr ? "a datagram came with no address" : nullptr};

  if (attributes_.link->traits().local != (route == nullptr)) {
    return {"it came over the other link; ANYVERBS_LINK must be the same for both programs"};
  }
  if (route != nullptr && (route->source != attributes_.route.destination ||
                           route->destination != attributes_.route.source)) {
    return {"its addresses are not the GIDs of this connection"};
  }
  return {};
}

[[gnu::noinline]] void QueuePair::receive(const wire::Packet& packet, const wire::Route* route) {
  ++counters_.packets_received;
  if (const Reason refused = check_origin(packet.header, route); failed(refused)) {
    drop(refused);
    return;
  }
  if (packet.header.opcode == wire::Opcode::congestion_notice()) [[unlikely]] {
    on_congestion_notice();
    return;
  }
  if (route != nullptr && route->met_congestion()) [[unlikely]]
    on_congestion_mark(packet.header.opcode);

  if (packet.header.opcode.is_response()) {
    requester_.on_response(packet);
  } else if (transport() == Transport::kUd) {
    responder_.on_datagram(packet, *route);
  } else {
    if (!std::exchange(established_, true)) observer().on_event(*this, QpEvent::kEstablished);
    responder_.on_request(packet);
  }
}

[[gnu::noinline]] void QueuePair::transmit() {
  turn_left_ = kTurnPackets;
  entered_window_ = false;
  if (lost_completion_ && attributes_.state != QpState::kError) [[unlikely]] {
    observer().on_failure(*this, Outcome::kGeneralError, {"its completion queue overflowed"});
    observer().on_event(*this, QpEvent::kFatal);
    fail(QpState::kError);
  }
  if (responder_.owes_reply() && !responder_.holds_ack()) responder_.transmit();
  if (sends()) requester_.transmit();
  // Being the shorter, a held ACK goes behind the reply, in the same send or cache line.
  if (responder_.holds_ack() && sent_this_turn()) responder_.transmit();
}

bool QueuePair::turn_continues() {
  if (turn_left_ != 0) return true;
  engine_.make_ready(*this);
  return false;
}

void QueuePair::count_step(std::uint32_t packets) {
  turn_left_ -= std::min(packets, turn_left_);
  ++engine_.activity_.steps;
}

std::byte* QueuePair::start_packet(wire::Header& header, std::uint32_t payload_bytes) {
  header.opcode = header.opcode.on(transport());
  header.destination_qp = attributes_.remote_qp;
  std::byte* const payload = attributes_.link->start_packet(route_, header, payload_bytes);
  if (payload == nullptr) engine_.wait_for_room(*attributes_.link, *this);
  return payload;
}

void QueuePair::finish_packet(Link& link) {
  link.finish_packet();
  ++counters_.packets_sent;
  count_step();
}

Reason QueuePair::finish_packet_from(Link& link, const Transfer& source,
                                     std::span<std::byte> payload) {
  constexpr std::size_t kWorthOnePassBytes = 512;
  const Regions& regions = engine_.regions();
  const auto in_one_pass = [&](std::span<std::byte> piece) {
    return piece.size() == payload.size() && link.finish_packet_from(piece.data());
  };
  if (payload.size() < kWorthOnePassBytes || link.traits().local ||
      failed(regions.for_each_piece(source, payload.size(), in_one_pass))) {
    if (const Reason refused = regions.gather(source, payload); failed(refused)) return refused;
    link.finish_packet();
  }
  ++counters_.packets_sent;
  count_step();
  return {};
}

void QueuePair::complete(CompletionQueue& cq, const Completion& completion, bool solicited) {
  if (cq.push(completion, solicited)) return;
  completion.release_place();
  // Our callers are in the middle of the queues, so the failure waits for the next turn.
  lost_completion_ = true;
  engine_.make_ready(*this);
}

[[gnu::cold, gnu::noinline]] void QueuePair::drop(const Reason& reason) {
  ++counters_.packets_dropped;
  observer().on_drop(*this, reason);
}

}  // namespace anyverbs::engine
