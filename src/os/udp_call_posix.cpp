#include <sys/socket.h>

#include "os/posix.h"
#include "os/socket_address.h"
#include "os/udp_call.h"

namespace anyverbs::os {
namespace {

UdpCall::Heard heard_from_error() {
  if (errno == EAGAIN || errno == EINTR) return UdpCall::Heard::kNothing;
  return errno == ECONNREFUSED ? UdpCall::Heard::kPortClosed : UdpCall::Heard::kRejected;
}

}  // namespace

Result<UdpCall> UdpCall::open(const IpAddress& address, std::uint16_t port, std::uint32_t scope) {
  const SocketAddress peer{address, port, scope};
  UdpCall call;
  call.socket_ = Handle{socket(peer.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!call.socket_) return last_error("a UDP socket could not be created");
  SocketAddress own;
  socklen_t size = sizeof own;
  if (connect(fd(call.socket_), &peer.any, peer.size()) != 0 ||
      getsockname(fd(call.socket_), &own.any, &size) != 0) {
    return Error{Errc::kUnreachable, "this host has no route to it"};
  }
  call.own_address_ = own.address();
  call.own_port_ = own.port();
  return call;
}

Result<std::size_t> UdpCall::granted_receive_buffer(int wanted) {
  const Handle trial{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  socklen_t size = sizeof wanted;
  if (!trial || setsockopt(fd(trial), SOL_SOCKET, SO_RCVBUF, &wanted, size) != 0 ||
      getsockopt(fd(trial), SOL_SOCKET, SO_RCVBUF, &wanted, &size) != 0) {
    return last_error("a UDP socket could not be created");
  }
  return static_cast<std::size_t>(wanted);
}

UdpCall::Heard UdpCall::send(std::span<const std::byte> bytes) const {
  return ::send(fd(socket_), bytes.data(), bytes.size(), 0) < 0 ? heard_from_error()
                                                                : Heard::kNothing;
}

UdpCall::Heard UdpCall::receive(std::span<std::byte> bytes) const {
  const ssize_t size = recv(fd(socket_), bytes.data(), bytes.size(), 0);
  if (size < 0) return heard_from_error();
  return static_cast<std::size_t>(size) == bytes.size() ? Heard::kAnswer : Heard::kNothing;
}

}  // namespace anyverbs::os
