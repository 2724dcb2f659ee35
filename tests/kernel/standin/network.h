// What a test can do to the stand-in Winsock Kernel and IP Helper. Their sockets are joined by a
// network in memory. With no Network there is one host, which has no address.
#pragma once

#include <ntddk.h>
// After it.
#include <wskndk.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/ip_address.h"

namespace standin {

struct Address {
  anyverbs::IpAddress ip;
  ULONG interface_index = 1;
  ULONG mtu = 1500;
  bool tentative = false;
};

struct Host {
  std::vector<Address> addresses;
  bool has_udp = true;  // Wine has not.
  bool has_ipv6 = true;
  bool has_raw_sockets = true;
  bool raw_sends_fail = false;
  std::uint16_t taken_port = 0;  // By a program, in both families.
  std::uint16_t taken_ipv6_port = 0;
};

// As on the wire.
struct Datagram {
  anyverbs::IpAddress source;
  anyverbs::IpAddress destination;
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
  std::uint16_t ipv4_id = 0;
  bool dont_fragment = false;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 0;
  std::vector<std::byte> payload;
};

// A thread of its own completes the calls that pend, and indicates datagrams.
class Network {
 public:
  enum class Sends {
    kByTurns,  // Every other one pends, as other calls always do.
    kAtOnce,
    kHeld,  // Pending until the mode changes, or their socket closes.
  };

  Network();
  ~Network();
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  // Whatever registers from now on is on this host. Returns its number.
  std::size_t add_host(Host host);
  // Runs IP Helper's callbacks before it returns.
  void set_addresses(std::size_t host, std::vector<Address> addresses);

  void set_sends(Sends sends);
  // Delivers to another host's socket, or one's own, from within WskSendTo, as loopback may.
  void deliver_inline(bool on);
  // Sees every datagram that a socket sends, and returns false to lose it. It must not call this.
  void set_tap(std::function<bool(Datagram&)> tap);
  // Those for one socket come in one indication.
  void inject(std::vector<Datagram> datagrams);
  // Their sends fail from now on, and those that receive are told.
  void break_sockets(bool only_raw = false);
  // Waits until nothing is on its way but held sends.
  void settle();
};

// What WSKNDK_GET_WSK_PROVIDER_NDK_DISPATCH gives. With null, it fails as under Wine.
void set_ndk_dispatch(const WSK_PROVIDER_NDK_DISPATCH* dispatch);

}  // namespace standin
