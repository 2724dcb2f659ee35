// The IP header of a RoCEv2 packet. Sockets hide it, so we rebuild it: for the ICRC, and for the
// first 40 bytes of a UD receive.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/ip_address.h"

namespace anyverbs::wire {

inline constexpr std::uint32_t kIpv4Bytes = 20;
inline constexpr std::uint32_t kIpv6Bytes = 40;
inline constexpr std::uint32_t kUdpBytes = 8;
inline constexpr std::uint32_t kIcrcBytes = 4;

// What the network layer says of a packet. Both addresses are of one family.
struct Route {
  IpAddress source;
  IpAddress destination;
  std::uint32_t scope = 0;  // The interface of a link-local or multicast address.
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 0;
  std::uint8_t relayed = 0;  // Multicast that another process took from the wire and passed on.

  bool operator==(const Route&) const = default;

  // ECN, in the low bits of the traffic class.
  static constexpr std::uint8_t kEcnCapable = 2;
  static constexpr std::uint8_t kEcnMarked = 3;
  bool is_ecn_capable() const { return (traffic_class & kEcnMarked) != 0; }
  bool met_congestion() const { return (traffic_class & kEcnMarked) == kEcnMarked; }
  void set_ecn_capable(bool capable) {
    traffic_class = (traffic_class & ~kEcnMarked) | (capable ? kEcnCapable : 0);
  }
};

// Writes the header for a transport packet of `packet_bytes`, which leaves out the ICRC. IPv4 gets
// DF, ID 0 and no checksum. Returns the header's size.
std::uint32_t write_ip_header(const Route& route, std::uint32_t packet_bytes, std::byte* to);

using Grh = std::array<std::byte, kIpv6Bytes>;

// IPv6 fills it. IPv4 sits in its second half, where a valid checksum tells the two apart.
Grh make_grh(const Route& route, std::uint32_t packet_bytes);

}  // namespace anyverbs::wire
