// What peers and the clock do to connections.
#include "cm/compose.h"
#include "cm/machine.h"

namespace anyverbs::cm {
namespace {

using Happened = Event::Kind;

constexpr std::uint8_t kDefaultHopLimit = 64;

wire::Route way_back(const wire::Route& route) {
  return {route.destination, route.source, route.scope, route.traffic_class, kDefaultHopLimit};
}

Terms terms_of(const wire::Route& route, const Message& request) {
  Terms terms{.route = way_back(route), .service_id = request.service_id};
  if (request.kind == Kind::kSidrReq) return terms;
  terms.route.traffic_class = request.traffic_class;
  if (request.hop_limit != 0) terms.route.hop_limit = request.hop_limit;
  terms.transport = request.transport;
  terms.mtu = request.mtu;
  terms.flow_label = request.flow_label;
  terms.packet_lifetime = std::max<Exponent>(request.ack_timeout, 1) - 1;
  terms.response_time = request.sender_response_time;
  terms.retries = request.retries;
  return terms;
}

// The reason to reject it, or zero.
std::uint16_t fault_in(const wire::Route& route, const Message& req) {
  if (req.transport == Transport::kOther) return kRejectTransport;
  if (!is_mtu(req.mtu)) return kRejectMtu;
  // Otherwise a peer could aim our queue pair at a third party.
  if (req.sender_gid != route.source || req.receiver_gid != route.destination) return kRejectGid;
  return 0;
}

}  // namespace

void Machine::receive(const wire::Route& route, const Message& message) {
  if (is_request(message.kind)) return on_request(route, message);
  Connection* const found = addressee(route, message);
  if (found == nullptr) return on_stray(route, message);

  Connection& connection = *found;
  const State state = connection.state;
  if (says_nobody_listens(message) && await_listener(connection)) return;
  switch (message.kind) {
    case Kind::kRep: return on_rep(connection, route, message);
    case Kind::kMra: return on_mra(connection, message);
    case Kind::kRej: return on_rej(connection, {Happened::kRejected, &message, message.status});
    case Kind::kDreq: return on_dreq(connection, route, message);
    case Kind::kRtu:
      if (state != State::kRepSent) return;
      return finish(connection, State::kEstablished, {Happened::kEstablished, &message});
    case Kind::kDrep:
      if (state != State::kDreqSent) return;
      return finish(connection, State::kTimewait, {Happened::kDisconnectReply, &message});
    case Kind::kSidrRep:
      if (state != State::kSidrReqSent) return;
      return finish(connection, State::kClosed, {Happened::kLookupReply, &message, message.status});
    case Kind::kLap:
      if (state != State::kEstablished) return;
      return answer(route, answer_to(message, Kind::kApr, kAlternatePathUnsupported));
    default: return;
  }
}

void Machine::answer(const wire::Route& route, const Message& message) {
  surroundings_.send(way_back(route), encode(message));
}

void Machine::refuse(const wire::Route& route, const Message& request, std::uint16_t reason) {
  const std::uint8_t status = reason == kRejectNoListener ? kLookupNoListener : kLookupRejected;
  answer(route, request.kind == Kind::kSidrReq ? answer_to(request, Kind::kSidrRep, status)
                                               : answer_to(request, Kind::kRej, reason));
}

void Machine::on_request(const wire::Route& route, const Message& request) {
  // A peer may use an id again, but not in the same transaction.
  Connection* const known =
      by_remote_id_.find(route.source, request.sender_id, [&](const Connection& connection) {
        return connection.remote.id == request.sender_id &&
               connection.transaction == request.transaction;
      });
  if (known != nullptr) return on_repeated_request(*known, route, request);

  if (request.kind == Kind::kReq) {
    if (const std::uint16_t fault = fault_in(route, request)) return refuse(route, request, fault);
    if (end_stale_connection(route.source, request.guid, request.offer.qp_number)) {
      return refuse(route, request, kRejectStale);
    }
  }
  Listener* const listener = surroundings_.find_listener(request.service_id, route);
  if (listener == nullptr) return refuse(route, request, kRejectNoListener);
  if (make_room(*listener)) admit(*listener, route, request);
}

// A program that accepts every request empties its backlog at once, so that alone bounds nothing.
// A peer that has let a REP go unanswered yields its place.
bool Machine::make_room(const Listener& listener) {
  if (listener.queued_count_ >= listener.backlog) {
    surroundings_.on_overload("the listener's backlog is full");
    return false;
  }
  if (unconfirmed_count_ < kMaxUnconfirmed) return true;
  static_assert(kMaxUnconfirmed == 4096);
  surroundings_.on_overload("the limit of 4096 accepted connections await their peers' RTU");
  Connection& oldest = *awaiting_rtu_.front();
  if (oldest.retries_left == oldest.terms.retries) return false;
  give_up(oldest);
  return true;
}

// A REP is repeated by its own timer.
void Machine::on_repeated_request(Connection& connection, const wire::Route& route,
                                  const Message& request) {
  if (connection.state == State::kReqReceived) {
    ask_for_time(connection);
  } else if (connection.last_kind == Kind::kRej || connection.last_kind == Kind::kSidrRep) {
    repeat(connection);
  } else if (connection.state == State::kTimewait) {
    refuse(route, request, kRejectStale);
  }
}

// For want of memory a request is dropped, and the peer will repeat it.
void Machine::admit(Listener& listener, const wire::Route& route, const Message& request) {
  const Result<Connection*> created = create(terms_of(route, request));
  if (!created) return;
  Connection& connection = **created;
  const bool lookup = request.kind == Kind::kSidrReq;
  connection.passive = true;
  connection.remote = {request.sender_id, {request.guid}, request.offer};
  connection.transaction = request.transaction;
  if (!by_remote_id_.insert(connection, request.sender_id) ||
      (!lookup && !by_remote_qp_.insert(connection, request.offer.qp_number))) {
    return free(connection);
  }
  enter(connection, lookup ? State::kSidrReqReceived : State::kReqReceived);
  connection.owner = listener.on_request(connection, request);
  if (connection.owner == nullptr) {
    enter(connection, State::kClosed);
    free(connection);
    return refuse(route, request, kRejectByConsumer);
  }

  owned_.push(connection.member);
  connection.queued_at = &listener;
  listener.queued_.push(connection.queued);
  ++listener.queued_count_;
}

// A peer that offers a queue pair to which we are connected has forgotten that connection.
bool Machine::end_stale_connection(const IpAddress& peer, std::uint64_t guid,
                                   std::uint32_t qp_number) {
  Connection* const stale = by_remote_qp_.find(peer, qp_number, [&](const Connection& connection) {
    return connection.remote.adapter.guid == guid && connection.remote.offer.qp_number == qp_number;
  });
  if (stale != nullptr && stale->state == State::kEstablished) {
    send_and_wait(*stale, compose(*stale, Kind::kDreq), State::kDreqSent);
  }
  return stale != nullptr;
}

void Machine::ask_for_time(const Connection& connection) {
  if (connection.last_kind == Kind::kMra) return repeat(connection);
  surroundings_.send(connection.terms.route, encode(compose_mra(connection, kServiceTimeout)));
}

Connection* Machine::addressee(const wire::Route& route, const Message& message) const {
  // A peer that gives up before our REP has come knows only its own id.
  if (message.kind == Kind::kRej && message.receiver_id == 0) {
    return by_remote_id_.find(route.source, message.sender_id, [&](const Connection& connection) {
      return connection.remote.id == message.sender_id && connection.state <= State::kEstablished;
    });
  }
  Connection* const connection = by_id_.find(message.receiver_id);
  if (connection == nullptr || connection->terms.route.destination != route.source) return nullptr;
  const bool knows_peer =
      connection->state != State::kReqSent && connection->state != State::kSidrReqSent;
  return !knows_peer || connection->remote.id == message.sender_id ? connection : nullptr;
}

// False if it is time to give up.
bool Machine::await_listener(Connection& connection) {
  if (connection.pausing) return true;
  const bool asking =
      connection.state == State::kReqSent || connection.state == State::kSidrReqSent;
  if (!asking || connection.next_pause == 0 || connection.next_pause > kLastPause) return false;
  connection.pausing = true;
  timers_.start(connection.timer, connection.next_pause++);
  return true;
}

// The peer would otherwise go on asking for a minute.
void Machine::on_stray(const wire::Route& route, const Message& message) {
  if (message.kind == Kind::kDreq) answer(route, answer_to(message, Kind::kDrep));
  if (message.kind == Kind::kRep) answer(route, answer_to(message, Kind::kRej, kRejectUnknownId));
}

void Machine::on_rep(Connection& connection, const wire::Route& route, const Message& rep) {
  if (connection.passive) return;
  if (connection.state == State::kReqSent) {
    on_first_rep(connection, rep);
  } else if (connection.state == State::kRepReceived) {
    ask_for_time(connection);
  } else if (connection.state == State::kEstablished || connection.last_kind == Kind::kRej) {
    repeat(connection);
  } else if (connection.state == State::kClosed) {
    on_stray(route, rep);
  }
}

void Machine::on_first_rep(Connection& connection, const Message& rep) {
  Side remote{rep.sender_id, {rep.guid, rep.ack_delay}, rep.offer};
  if (connection.terms.transport == Transport::kXrc) remote.offer.qp_number = rep.qp_number;
  const bool stale =
      end_stale_connection(connection.terms.route.destination, rep.guid, remote.offer.qp_number);
  if (!stale && !by_remote_qp_.insert(connection, remote.offer.qp_number)) return;

  connection.remote = remote;
  connection.ack_timeout = sum(rep.ack_delay, connection.terms.packet_lifetime + 1);
  if (!stale) return finish(connection, State::kRepReceived, {Happened::kReply, &rep});
  send(connection, answer_to(rep, Kind::kRej, kRejectStale));
  finish(connection, State::kClosed, {Happened::kRejected, nullptr, kRejectStale});
}

// Only the first counts, so that no peer keeps us waiting for ever.
void Machine::on_mra(Connection& connection, const Message& mra) {
  const bool awaited = (connection.state == State::kReqSent && mra.subject == Subject::kReq) ||
                       (connection.state == State::kRepSent && mra.subject == Subject::kRep);
  if (!awaited || std::exchange(connection.delayed, true)) return;
  connection.pausing = false;
  wait(connection, sum(mra.service_timeout, connection.ack_timeout));
  connection.owner->on_event({Happened::kDelayed, &mra});
}

void Machine::on_rej(Connection& connection, const Event& event) {
  switch (connection.state) {
    case State::kReqSent:
    case State::kReqReceived:
    case State::kRepSent:
      return finish(connection, event.status == kRejectStale ? State::kTimewait : State::kClosed,
                    event);
    case State::kRepReceived:
    case State::kEstablished:
    case State::kDreqSent: return finish(connection, State::kTimewait, event);
    default: return;
  }
}

void Machine::on_dreq(Connection& connection, const wire::Route& route, const Message& dreq) {
  if (dreq.qp_number != connection.local.offer.qp_number) return;
  const Event event{Happened::kDisconnectRequest, &dreq};
  switch (connection.state) {
    case State::kRepSent:  // The RTU was lost.
    case State::kEstablished:
      connection.dreq_transaction = dreq.transaction;
      return finish(connection, State::kDreqReceived, event);
    case State::kDreqSent:  // They have crossed, and the owner has had its say.
      connection.dreq_transaction = dreq.transaction;
      send(connection, compose(connection, Kind::kDrep));
      return finish(connection, State::kTimewait, event);
    case State::kTimewait:
    case State::kClosed:
      return connection.last_kind == Kind::kDrep ? repeat(connection) : on_stray(route, dreq);
    default: return;
  }
}

void Machine::on_first_data(std::uint32_t qp_number) {
  awaiting_rtu_.for_each([&](Connection& connection) {
    if (connection.local.offer.qp_number != qp_number) return;
    finish(connection, State::kEstablished, {Happened::kEstablished});
  });
}

void Machine::on_peer_death(Connection& connection) {
  switch (connection.state) {
    case State::kReqReceived:
      return on_rej(connection, {Happened::kRejected, nullptr, kRejectTimeout});
    case State::kReqSent:
    case State::kRepSent:
    case State::kRepReceived:
      return on_rej(connection, {Happened::kRejected, nullptr, kRejectByConsumer});
    case State::kEstablished:
      return finish(connection, State::kDreqReceived, {Happened::kDisconnectRequest});
    case State::kDreqSent:
      return finish(connection, State::kTimewait, {Happened::kDisconnectReply});
    case State::kSidrReqSent:
      return finish(connection, State::kClosed, {Happened::kLookupReply, nullptr, kLookupRejected});
    default: return;
  }
}

void Machine::advance(Nanoseconds now) {
  while (Connection* const connection = timers_.take_due(now)) on_timeout(*connection);
}

void Machine::on_timeout(Connection& connection) {
  if (connection.state == State::kTimewait) {
    // From now on, the peer's request would be a new one.
    by_remote_id_.erase(connection);
    return finish(connection, State::kClosed, {Happened::kTimewaitOver});
  }
  const bool paused = std::exchange(connection.pausing, false);
  if (paused || connection.retries_left != 0) {
    if (!paused) --connection.retries_left;
    timers_.start(connection.timer, connection.patience);
    return repeat(connection);
  }
  if (connection.state == State::kDreqSent) {
    return finish(connection, State::kTimewait, {Happened::kDisconnectTimedOut});
  }
  give_up(connection);
}

void Machine::give_up(Connection& connection) {
  // It may be only the peer's answers that are lost.
  if (connection.state != State::kSidrReqSent) {
    send(connection, compose_rej(connection, kRejectTimeout));
  }
  finish(connection, State::kClosed, {Happened::kUnreachable});
}

}  // namespace anyverbs::cm
