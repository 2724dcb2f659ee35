#pragma once

#include <ntddk.h>
// After it.
#include <wsk.h>

#include <bit>

#include "base/ip_address.h"
#include "wire/bytes.h"

namespace anyverbs::wsk {

// Windows replaces an IPv4 ID of zero. With DF set, IDs need not differ (RFC 6864).
inline constexpr std::uint16_t kRawIpv4Id = 1;

inline IpAddress ip_of(const IN_ADDR& address) {
  return IpAddress::v4(std::bit_cast<std::array<std::uint8_t, 4>>(address));
}

inline IpAddress ip_of(const IN6_ADDR& address) { return std::bit_cast<IpAddress>(address); }

// These read no more of `address` than its family has.
inline IpAddress ip_of(const SOCKADDR& address) {
  return address.sa_family == AF_INET
             ? ip_of(reinterpret_cast<const SOCKADDR_IN&>(address).sin_addr)
             : ip_of(reinterpret_cast<const SOCKADDR_IN6&>(address).sin6_addr);
}

inline std::uint16_t port_of(const SOCKADDR& address) {
  return wire::load_big<std::uint16_t>(reinterpret_cast<const std::byte*>(address.sa_data));
}

inline SOCKADDR_INET socket_address(const IpAddress& ip, std::uint16_t port, std::uint32_t scope) {
  SOCKADDR_INET address{.Ipv6 = {.sin6_family = AF_INET6, .sin6_port = wire::byte_swapped(port)}};
  if (ip.is_v4()) {
    address.si_family = AF_INET;
    address.Ipv4.sin_addr = std::bit_cast<IN_ADDR>(ip.words()[3]);
  } else {
    address.Ipv6.sin6_addr = std::bit_cast<IN6_ADDR>(ip);
    // Windows refuses a scope with an address that needs none.
    address.Ipv6.sin6_scope_id = ip.is_v6_link_local() ? scope : 0;
  }
  return address;
}

}  // namespace anyverbs::wsk
