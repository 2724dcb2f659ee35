#pragma once

#include <compare>

#include "os/socket_address.h"
#include "sockets/system.h"

namespace anyverbs::sockets {

// An address and port, the same whichever family a socket shows it in.
struct Place {
  IpAddress address;
  std::uint16_t port = 0;
  std::uint32_t scope = 0;

  static Place wildcard(int family) {
    return {family == AF_INET ? IpAddress::v4({}) : IpAddress{}};
  }
  static Place of(const sockaddr& native);
  // What a program gave to a socket of `family`.
  static Place given(const sockaddr* native, socklen_t size, int family);
  // Where a kernel socket is bound.
  static Place own_of(const KernelSocket& socket);

  os::SocketAddress native() const { return {address, port, scope}; }
  os::SocketAddress in_family(int family) const;
  // As getsockname does: what does not fit is cut off. `to` may be null.
  void show(int family, sockaddr* to, socklen_t* size) const;

  auto operator<=>(const Place&) const = default;
};

// The wildcards are too.
bool is_this_hosts(const IpAddress& address);

// The address that packets to `destination` would leave with.
Place routed_source(const Place& destination);

}  // namespace anyverbs::sockets
