// A connection's life, and what its owner asks for.
#include "cm/machine.h"

#include <new>

#include "cm/compose.h"
#include "wire/packet.h"

namespace anyverbs::cm {
namespace {

constexpr int kIdTries = 64;
constexpr std::uint8_t kMaxRetries = 15;
constexpr std::uint8_t kMaxQpRetries = 7;

constexpr Error kTooMuchData = invalid("the private data does not fit the message");

bool fits(wire::Bytes data, Kind kind) { return data.size() <= private_bytes(kind); }

Status check(const Offer& offer) {
  if (offer.qp_number > wire::kQpNumberMask) return invalid("a queue pair number has 24 bits");
  if (std::max(offer.retry_count, offer.rnr_retry_count) > kMaxQpRetries) {
    return invalid("a retry count is above 7");
  }
  return {};
}

// Programs pass any random number as a PSN.
Offer with_24_bit_psn(Offer offer) {
  offer.starting_psn &= 0xFF'FFFF;
  return offer;
}

std::uint64_t secret_from(engine::Randomness& randomness) {
  const std::uint64_t high = randomness.next_random();
  return high << 32 | randomness.next_random();
}

}  // namespace

Machine::Machine(engine::Allocator& allocator, engine::Randomness& randomness,
                 Surroundings& surroundings)
    : allocator_{allocator},
      randomness_{randomness},
      surroundings_{surroundings},
      by_id_{allocator},
      by_remote_id_{allocator, secret_from(randomness)},
      by_remote_qp_{allocator, secret_from(randomness)} {}

Machine::~Machine() {
  while (!owned_.empty()) free(*owned_.front());
  while (!orphans_.empty()) free(*orphans_.front());
}

Result<Connection*> Machine::create(const Terms& terms) {
  std::uint32_t id = surroundings_.propose_id();
  for (int tries = 1; by_id_.find(id) != nullptr; ++tries) {
    if (tries == kIdTries) return Error{Errc::kNoMemory, "no communication id is free"};
    id = surroundings_.propose_id();
  }
  void* const memory = allocator_.allocate(sizeof(Connection));
  if (memory == nullptr) return kOutOfMemory;
  auto* const connection = new (memory) Connection{.terms = terms, .local = {.id = id}};
  if (!by_id_.insert(id, *connection)) {
    connection->~Connection();
    allocator_.release(memory);
    return kOutOfMemory;
  }
  connection->ack_timeout = std::min<Exponent>(terms.packet_lifetime + 1, kMaxExponent);
  return connection;
}

Result<Connection*> Machine::create_active(Owner& owner, const Terms& terms) {
  if (std::max(terms.packet_lifetime, terms.response_time) > kMaxExponent) {
    return invalid("a time's exponent is above 31");
  }
  if (terms.retries > kMaxRetries) return invalid("a message is repeated 15 times at most");
  const Result<Connection*> created = create(terms);
  if (!created) return created;
  Connection& connection = **created;
  connection.owner = &owner;
  if (terms.awaits_listener) connection.next_pause = kFirstPause;
  connection.transaction = std::uint64_t{randomness_.next_random()} << 32 | connection.local.id;
  owned_.push(connection.member);
  return created;
}

void Machine::free(Connection& connection) {
  if (connection.owner == nullptr && connection.member.linked()) --orphan_count_;
  if (connection.awaiting_rtu.linked()) --unconfirmed_count_;
  dequeue(connection);
  by_id_.erase(connection.local.id);
  by_remote_id_.erase(connection);
  by_remote_qp_.erase(connection);
  connection.~Connection();
  allocator_.release(&connection);
}

void Machine::enter(Connection& connection, State state) {
  connection.state = state;
  connection.timer.stop();
  connection.pausing = false;
  if (connection.awaiting_rtu.linked()) --unconfirmed_count_;
  connection.awaiting_rtu.unlink();
  if (state == State::kRepSent) {
    awaiting_rtu_.push(connection.awaiting_rtu);
    ++unconfirmed_count_;
  }
  if (state == State::kTimewait) timers_.start(connection.timer, connection.ack_timeout);
  // A peer that has begun to disconnect is free to use its queue pair number again.
  if (state > State::kEstablished) by_remote_qp_.erase(connection);
  surroundings_.on_change(connection);
}

void Machine::finish(Connection& connection, State state, const Event& event) {
  enter(connection, state);
  if (connection.owner != nullptr) {
    connection.owner->on_event(event);
  } else if (state == State::kClosed) {
    free(connection);
  }
}

void Machine::send(Connection& connection, const Message& message) {
  connection.last_sent = encode(message);
  connection.last_kind = message.kind;
  repeat(connection);
}

void Machine::repeat(const Connection& connection) {
  surroundings_.send(connection.terms.route, connection.last_sent);
}

void Machine::send_and_wait(Connection& connection, const Message& message, State state) {
  const Terms& terms = connection.terms;
  enter(connection, state);
  connection.retries_left = terms.retries;
  connection.delayed = false;
  wait(connection, sum(terms.response_time, terms.packet_lifetime + 1));
  send(connection, message);
}

void Machine::wait(Connection& connection, Exponent patience) {
  connection.patience = connection.passive ? std::min(patience, kLongestPassivePatience) : patience;
  timers_.start(connection.timer, connection.patience);
}

// Once there has been a REP, the peer's queue pair may have sent something.
void Machine::send_rej(Connection& connection, const Message& rej) {
  enter(connection, connection.state == State::kRepSent ? State::kTimewait : State::kClosed);
  send(connection, rej);
}

Result<Connection*> Machine::connect(Owner& owner, const Terms& terms, const Adapter& adapter,
                                     const Offer& offer, wire::Bytes data) {
  if (!fits(data, Kind::kReq)) return kTooMuchData;
  if (!is_mtu(terms.mtu)) return invalid("the path MTU is not one of the five");
  if (const Status valid = check(offer); !valid) return valid.error();
  const Result<Connection*> created = create_active(owner, terms);
  if (!created) return created;
  Connection& connection = **created;
  connection.local.adapter = adapter;
  connection.local.offer = with_24_bit_psn(offer);
  send_and_wait(connection, compose_req(connection, data), State::kReqSent);
  return created;
}

Result<Connection*> Machine::look_up(Owner& owner, const Terms& terms, wire::Bytes data) {
  if (!fits(data, Kind::kSidrReq)) return kTooMuchData;
  const Result<Connection*> created = create_active(owner, terms);
  if (created) {
    send_and_wait(**created, compose(**created, Kind::kSidrReq, data), State::kSidrReqSent);
  }
  return created;
}

void Machine::dequeue(Connection& connection) {
  if (connection.queued_at == nullptr) return;
  --std::exchange(connection.queued_at, nullptr)->queued_count_;
  connection.queued.unlink();
}

Status Machine::accept(Connection& connection, const Adapter& adapter, const Offer& offer,
                       wire::Bytes data) {
  if (connection.state != State::kReqReceived) return invalid("no request waits for an answer");
  if (!fits(data, Kind::kRep)) return kTooMuchData;
  if (const Status valid = check(offer); !valid) return valid;
  dequeue(connection);
  connection.local.adapter = adapter;
  connection.local.offer = with_24_bit_psn(offer);
  send_and_wait(connection, compose_rep(connection, data), State::kRepSent);
  return {};
}

Status Machine::confirm(Connection& connection, wire::Bytes data) {
  if (connection.state != State::kRepReceived) return invalid("no reply waits to be confirmed");
  if (!fits(data, Kind::kRtu)) return kTooMuchData;
  enter(connection, State::kEstablished);
  send(connection, compose(connection, Kind::kRtu, data));
  return {};
}

Status Machine::establish(Connection& connection) {
  if (connection.state == State::kEstablished) {
    return Error{Errc::kBusy, "the connection is established already"};
  }
  if (connection.state != State::kRepSent) return invalid("the connection is not being accepted");
  finish(connection, State::kEstablished, {Event::Kind::kEstablished});
  return {};
}

Status Machine::answer_lookup(Connection& connection, std::uint8_t status, std::uint32_t qp_number,
                              std::uint32_t qkey, wire::Bytes data) {
  if (connection.state != State::kSidrReqReceived) return invalid("no lookup waits for an answer");
  if (!fits(data, Kind::kSidrRep)) return kTooMuchData;
  Message reply = compose(connection, Kind::kSidrRep, data);
  reply.status = status;
  reply.qp_number = qp_number;
  reply.qkey = qkey;
  dequeue(connection);
  enter(connection, State::kClosed);
  send(connection, reply);
  return {};
}

Status Machine::reject(Connection& connection, std::uint16_t reason, wire::Bytes data) {
  if (connection.state >= State::kEstablished) return invalid("no connection is being set up");
  if (!fits(data, Kind::kRej)) return kTooMuchData;
  dequeue(connection);
  send_rej(connection, compose_rej(connection, reason, data));
  return {};
}

Status Machine::delay(Connection& connection, Exponent service_timeout, wire::Bytes data) {
  if (connection.state != State::kReqReceived && connection.state != State::kRepReceived) {
    return invalid("no request or reply waits for an answer");
  }
  if (service_timeout > kMaxExponent) return invalid("a time's exponent is above 31");
  if (!fits(data, Kind::kMra)) return kTooMuchData;
  send(connection, compose_mra(connection, service_timeout, data));
  return {};
}

Status Machine::disconnect(Connection& connection, wire::Bytes data) {
  if (connection.state == State::kEstablished) {
    if (!fits(data, Kind::kDreq)) return kTooMuchData;
    send_and_wait(connection, compose(connection, Kind::kDreq, data), State::kDreqSent);
    return {};
  }
  if (connection.state != State::kDreqReceived) return invalid("there is no connection to end");
  if (!fits(data, Kind::kDrep)) return kTooMuchData;
  enter(connection, State::kTimewait);
  send(connection, compose(connection, Kind::kDrep, data));
  return {};
}

void Machine::hang_up(Connection& connection) {
  if (connection.state == State::kDreqSent || connection.state == State::kTimewait) return;
  const std::optional<Message> message = farewell(connection);
  if (!message) {
    enter(connection, State::kClosed);
  } else if (message->kind == Kind::kDreq) {
    send_and_wait(connection, *message, State::kDreqSent);
  } else if (message->kind == Kind::kRej) {
    send_rej(connection, *message);
  } else {
    enter(connection, message->kind == Kind::kDrep ? State::kTimewait : State::kClosed);
    send(connection, *message);
  }
}

void Machine::destroy(Connection& connection) {
  hang_up(connection);
  if (connection.state == State::kClosed) return free(connection);
  dequeue(connection);
  connection.owner = nullptr;
  connection.member.unlink();
  orphans_.push(connection.member);
  if (++orphan_count_ > kMaxOrphans) finish(*orphans_.front(), State::kClosed, {});
}

}  // namespace anyverbs::cm
