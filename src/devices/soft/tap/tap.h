// Lies between the engine and its links, in a process that has ANYVERBS_FAULTS or ANYVERBS_CAPTURE.
// It treats both directions, so the peer needs no setting.
//
//   engine -> record -> cut -> chance -> delay -> link
//   engine <- record <- cut <- delay <- chance <- link
//
// A capture thus shows what the program's own host would see of a bad network.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "engine/environment.h"
#include "soft/inbox.h"
#include "soft/local/ring.h"
#include "soft/tap/cut.h"
#include "soft/tap/dice.h"
#include "soft/tap/link.h"
#include "soft/tap/recorder.h"

namespace anyverbs::soft {
class Links;
}

namespace anyverbs::soft::tap {

class Tap final : public Inbox::Diversion {
 public:
  Tap(engine::Engine& engine, Links& links);
  Status open();

  // Each stands in for a real link. The second is null if there is no memory.
  std::shared_ptr<engine::Link> wrap(std::shared_ptr<engine::Link> real);
  engine::Link* datagram_link(bool local, std::uint32_t block);

  void on_change(const engine::QueuePair& qp);
  void on_arrival(wire::Bytes bytes, const wire::Route* route, bool from_wire) override;
  wire::Bytes keep_copy(wire::Bytes bytes) override;
  // Tells the connection manager once the peer's last packets are through.
  void on_peer_gone(std::uint32_t block);

  void tidy(engine::Nanoseconds now);
  engine::Nanoseconds next_deadline() const;
  // The process is ending. Sends all that it owes, and from now on adds no fault.
  void hand_over();

 private:
  friend class Link;

  // A connected queue pair.
  //
  // Programs exit as soon as they have their last completion, and then nobody repeats a lost ACK.
  // So the latest answer in each direction is kept if it is a lost ACK: ours goes when the queue
  // pair does, and the peer's is let in when it has ignored two repeats.
  struct Connection {
    using Peer = std::pair<IpAddress, std::uint32_t>;

    Peer peer;
    std::shared_ptr<Link> link;
    std::array<Dice, 4> dice;
    Cut cut;
    std::optional<Parcel> our_lost_ack;
    std::optional<Parcel> their_lost_ack;
    std::uint32_t repeats = 0;
  };
  struct Delayed {
    std::shared_ptr<Link> link;  // Null for an arrival.
    Parcel parcel;
  };

  void on_departure(Link& link, Parcel parcel);
  engine::Link* real_link_to(const engine::Destination& destination, std::uint32_t qp_number);
  // Room for a payload that will not be sent.
  std::byte* waste();

  void depart(Link& link, Parcel parcel);
  void arrive(Parcel parcel);
  bool is_between_processes(const Parcel& parcel, bool local) const;
  void apply_chance(Connection* connection, const std::shared_ptr<Link>& link, Parcel parcel);
  void pass(const std::shared_ptr<Link>& link, Parcel parcel, engine::Nanoseconds delay);
  void put_off(const std::shared_ptr<Link>& link, Parcel parcel, engine::Nanoseconds delay);
  void release(const std::shared_ptr<Link>& link, Parcel parcel);
  void deliver(const Parcel& parcel);
  void send_lost_ack(Connection& connection);
  void wake_by(engine::Nanoseconds time);
  template <class Work>
  void attempt(Work work);

  engine::Engine& engine_;
  Links& links_;
  Faults faults_;
  Recorder recorder_;

  std::map<const engine::Link*, std::weak_ptr<Link>> wrapped_;
  std::map<std::uint32_t, std::shared_ptr<Link>> datagram_links_;
  std::map<std::uint32_t, Connection> connections_;  // By our queue pair's number.
  std::map<Connection::Peer, std::uint32_t> numbers_;
  std::uint64_t streams_ = 0;
  std::array<Dice, 4> datagram_dice_;

  std::multimap<engine::Nanoseconds, Delayed> delayed_;
  std::size_t delayed_bytes_ = 0;
  std::multimap<engine::Nanoseconds, std::uint32_t> peers_gone_;
  std::set<std::shared_ptr<Link>> blocked_;
  engine::Nanoseconds retry_at_ = engine::kNever;
  std::array<std::byte, local::Ring::kMaxPayloadBytes> waste_;
  std::array<std::byte, local::Ring::kMaxFrameBytes> copy_;
};

}  // namespace anyverbs::soft::tap
