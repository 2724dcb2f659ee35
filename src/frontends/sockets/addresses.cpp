#include "sockets/addresses.h"

#include <algorithm>

#include "os/interfaces.h"

namespace anyverbs::sockets {

Place Place::of(const sockaddr& native) {
  os::SocketAddress copy;
  std::memcpy(&copy.v6, &native, native.sa_family == AF_INET ? sizeof copy.v4 : sizeof copy.v6);
  const bool scoped =
      !copy.is_v4() && (copy.address().is_v6_link_local() || copy.address().is_multicast());
  return {copy.address(), copy.port(),
          scoped ? static_cast<std::uint32_t>(copy.v6.sin6_scope_id) : 0};
}

Place Place::given(const sockaddr* native, socklen_t size, int family) {
  require(native != nullptr, EFAULT);
  require(size >= static_cast<socklen_t>(sizeof(sockaddr_in)), EINVAL);
  require(native->sa_family == family, EAFNOSUPPORT);
  require(family == AF_INET || size >= static_cast<socklen_t>(sizeof(sockaddr_in6)), EINVAL);
  return of(*native);
}

Place Place::own_of(const KernelSocket& socket) {
  os::SocketAddress own;
  socklen_t size = sizeof own;
  // Winsock refuses to tell before the socket is bound.
  return getsockname(number_of(socket), &own.any, &size) == 0 ? of(own.any) : Place{};
}

os::SocketAddress Place::in_family(int family) const {
  if (family == AF_INET || !address.is_v4()) return native();
  os::SocketAddress mapped{IpAddress{}, port, 0};
  std::memcpy(&mapped.v6.sin6_addr, address.bytes.data(), address.bytes.size());
  return mapped;
}

void Place::show(int family, sockaddr* to, socklen_t* size) const {
  if (to == nullptr) return;
  require(size != nullptr, EFAULT);
  const os::SocketAddress shown = in_family(family);
  std::memcpy(to, &shown, std::min<std::size_t>(*size, shown.size()));
  *size = shown.size();
}

bool is_this_hosts(const IpAddress& address) {
  return address.is_unspecified() || address.is_loopback() || os::has_address(address);
}

// Connecting a UDP socket does no more than consult the routing tables.
Place routed_source(const Place& destination) {
  const os::SocketAddress to = Place{destination.address, 9, destination.scope}.native();
  const KernelSocket probe = open_udp(to.any.sa_family);
  must_in_kernel(connect(number_of(probe), &to.any, to.size()));
  Place source = Place::own_of(probe);
  source.port = 0;
  return source;
}

}  // namespace anyverbs::sockets
