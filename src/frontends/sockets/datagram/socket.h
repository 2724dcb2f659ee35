#pragma once

#include <deque>

#include "sockets/datagram/outlet.h"
#include "sockets/socket.h"

namespace anyverbs::sockets {

// SOCK_DGRAM. A UDP socket of the kernel's holds the port, and carries what is sent to a peer until
// its queue pair is known.
class DatagramSocket final : public Socket, Outlet::Client {
 public:
  // An adopted socket is the program's own, and is told everything by the program.
  DatagramSocket(Reactor& reactor, KernelSocket udp, int domain, bool adopted);

  void release() override;
  short readiness() override;
  void bind(const Place& own) override;
  Count connect(const Place& peer) override;
  void disconnect();
  Place own_place() override;
  Place peer_place() override;
  Count shutdown(int how) override;
  Count send(Cursor& from, int flags, const Place* to) override;
  Count receive(Cursor& to, bool peek, Received& about) override;
  int take_error() override { return std::exchange(error_, 0); }

  // options.cpp
  void set_option(int level, int name, OptionValue value) override;
  socklen_t get_option(int level, int name, std::span<std::byte> room) override;

 private:
  struct Destination {
    Outlet* outlet = nullptr;
    Owned<ibv_ah> route;  // None until the peer has answered.
    std::uint32_t qp_number = 0;
    bool takes_pieces = false;
    Nanoseconds probe_at = 0;
  };
  struct Datagram {
    Place source;
    std::vector<std::byte> bytes;
  };
  struct Interface {
    std::optional<IpAddress> address;
    std::uint32_t index = 0;
  };

  void ensure_bound();
  void note_binding();
  void stand_aside(bool wanted);
  Outlet& outlet_at(const Place& own);
  Destination& destination(const Place& peer);
  Count send_by_kernel(const Place& to, const Destination* introduced, Introduction::Kind kind,
                       Cursor* from);
  Count probe_if_due(const Place& peer, Destination& way);
  void read_kernel();
  void meet(const Place& peer, const Introduction& introduction);
  void on_datagram(const Outlet& outlet, const Piece& piece,
                   std::span<const std::byte> bytes) override;
  void after_completions() override;
  void enqueue(const Place& source, std::span<const std::byte> bytes);

  // options.cpp
  Outlet& outlet_for_group(const Place& group, const Interface& interface);
  void note_option(int level, int name, OptionValue value);
  void set_membership(const IpAddress& group, const Interface& interface, bool member);
  void forget_destinations();

  Reactor& reactor_;
  const bool adopted_;
  Place bound_;
  std::optional<Place> peer_;
  bool deaf_ = false;
  bool mute_ = false;
  int error_ = 0;

  std::map<Place, Outlet> outlets_;
  std::map<Place, Destination> destinations_;
  std::vector<Owned<ibv_ah>> retired_routes_;  // Until no send can be using them.
  Interface group_interface_;
  bool group_loops_ = true;
  int group_hops_ = 1;

  std::deque<Datagram> queue_;
  std::size_t queued_bytes_ = 0;
  short news_ = 0;
  bool was_full_ = false;
  std::vector<std::byte> scratch_;
};

}  // namespace anyverbs::sockets
