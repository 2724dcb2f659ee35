// The InfiniBand connection manager for all of one host's connections. It is handed messages, the
// time, memory and randomness, and one thread at a time may call it.
#pragma once

#include <cstdint>

#include "base/result.h"
#include "cm/connection.h"
#include "cm/index.h"
#include "engine/environment.h"

namespace anyverbs::cm {

// None of these may call back into the machine.
class Surroundings {
 public:
  // It may be lost.
  virtual void send(const wire::Route& route, const Mad& mad) = 0;
  // For a request that has come by `route`. Null if nobody listens.
  virtual Listener* find_listener(std::uint64_t service_id, const wire::Route& route) = 0;
  // A communication id that is not zero, and hard to guess. The machine asks again if it is taken.
  virtual std::uint32_t propose_id() = 0;
  // Its state has changed, and neither its owner nor its peer has been told yet.
  virtual void on_change(const Connection& /*connection*/) {}
  // A request was dropped, or a connection given up, at the limit that `reason` names.
  virtual void on_overload(const char* /*reason*/) {}

 protected:
  ~Surroundings() = default;
};

class Machine {
 public:
  // Connections that their owners have let go of, and that still wait for a DREP or in timewait.
  static constexpr std::uint32_t kMaxOrphans = 16384;
  // Connections that have been accepted, and whose peers have yet to confirm them.
  static constexpr std::uint32_t kMaxUnconfirmed = 4096;
  // However long a peer that has called us asks us to wait, we ask again after about two minutes.
  static constexpr Exponent kLongestPassivePatience = 25;
  // What an MRA asks for when the owner has not said: about a minute.
  static constexpr Exponent kServiceTimeout = 24;
  // The pauses while a listener is awaited double from 4 ms to 134 ms.
  static constexpr Exponent kFirstPause = 10;
  static constexpr Exponent kLastPause = 15;

  Machine(engine::Allocator& allocator, engine::Randomness& randomness, Surroundings& surroundings);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  // machine.cpp: what owners ask for. None of these calls but establish() causes an event.
  Result<Connection*> connect(Owner& owner, const Terms& terms, const Adapter& adapter,
                              const Offer& offer, wire::Bytes data);
  Result<Connection*> look_up(Owner& owner, const Terms& terms, wire::Bytes data);
  static void dequeue(Connection& connection);
  Status accept(Connection& connection, const Adapter& adapter, const Offer& offer,
                wire::Bytes data);
  Status confirm(Connection& connection, wire::Bytes data);
  // Data has come before the RTU. kBusy if the connection is established already.
  Status establish(Connection& connection);
  Status answer_lookup(Connection& connection, std::uint8_t status, std::uint32_t qp_number,
                       std::uint32_t qkey, wire::Bytes data);
  Status reject(Connection& connection, std::uint16_t reason, wire::Bytes data);
  Status delay(Connection& connection, Exponent service_timeout, wire::Bytes data);
  // Sends a DREQ, or the DREP if the peer was first.
  Status disconnect(Connection& connection, wire::Bytes data);
  // Sends the farewell(), and leaves the connection with its owner.
  void hang_up(Connection& connection);
  // Hangs up, and takes it from its owner.
  void destroy(Connection& connection);

  // machine_receive.cpp: what happens to connections.
  void receive(const wire::Route& route, const Message& message);
  void on_first_data(std::uint32_t qp_number);
  // The peer is known to be dead: acts as if its farewell had come.
  void on_peer_death(Connection& connection);
  void advance(Nanoseconds now);
  Nanoseconds next_deadline() const { return timers_.next_deadline(); }

  // Orphans included.
  std::uint32_t connection_count() const { return by_id_.size(); }
  // Of those that have an owner. `visit` must not destroy any.
  template <class Visit>
  void for_each(Visit visit) const {
    owned_.for_each(visit);
  }

 private:
  // machine.cpp
  Result<Connection*> create(const Terms& terms);
  Result<Connection*> create_active(Owner& owner, const Terms& terms);
  void free(Connection& connection);
  void enter(Connection& connection, State state);
  void send(Connection& connection, const Message& message);
  void send_and_wait(Connection& connection, const Message& message, State state);
  void wait(Connection& connection, Exponent patience);
  void repeat(const Connection& connection);
  void send_rej(Connection& connection, const Message& rej);
  // May free an orphan.
  void finish(Connection& connection, State state, const Event& event);

  // machine_receive.cpp
  void answer(const wire::Route& route, const Message& message);
  void refuse(const wire::Route& route, const Message& request, std::uint16_t reason);
  void on_request(const wire::Route& route, const Message& request);
  void on_repeated_request(Connection& connection, const wire::Route& route,
                           const Message& request);
  bool make_room(const Listener& listener);
  void admit(Listener& listener, const wire::Route& route, const Message& request);
  bool end_stale_connection(const IpAddress& peer, std::uint64_t guid, std::uint32_t qp_number);
  void ask_for_time(const Connection& connection);
  Connection* addressee(const wire::Route& route, const Message& message) const;
  bool await_listener(Connection& connection);
  void on_stray(const wire::Route& route, const Message& message);
  void on_rep(Connection& connection, const wire::Route& route, const Message& rep);
  void on_first_rep(Connection& connection, const Message& rep);
  void on_mra(Connection& connection, const Message& mra);
  void on_rej(Connection& connection, const Event& event);
  void on_dreq(Connection& connection, const wire::Route& route, const Message& dreq);
  void on_timeout(Connection& connection);
  void give_up(Connection& connection);

  engine::Allocator& allocator_;
  engine::Randomness& randomness_;
  Surroundings& surroundings_;

  engine::Table<Connection> by_id_;
  Index<&Connection::by_remote_id> by_remote_id_;  // Passive ones, to know a repeated request.
  Index<&Connection::by_remote_qp> by_remote_qp_;  // Those that are up or coming up.
  List<Connection> owned_;
  List<Connection> orphans_;  // Oldest first.
  std::uint32_t orphan_count_ = 0;
  List<Connection> awaiting_rtu_;  // Oldest first.
  std::uint32_t unconfirmed_count_ = 0;
  Timers timers_;
};

}  // namespace anyverbs::cm
