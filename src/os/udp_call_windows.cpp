#include "os/socket_address.h"
#include "os/udp_call.h"

namespace anyverbs::os {
namespace {

UdpCall::Heard heard_from_error() {
  switch (WSAGetLastError()) {
    case WSAEWOULDBLOCK:
    case WSAEMSGSIZE: return UdpCall::Heard::kNothing;
    case WSAECONNREFUSED:
    case WSAECONNRESET: return UdpCall::Heard::kPortClosed;
    default: return UdpCall::Heard::kRejected;
  }
}

}  // namespace

Result<UdpCall> UdpCall::open(const IpAddress& address, std::uint16_t port, std::uint32_t scope) {
  if (const Status started = start_sockets(); !started) return started.error();
  const SocketAddress peer{address, port, scope};
  Socket socket = Socket::open(peer.any.sa_family, SOCK_DGRAM, IPPROTO_UDP);
  u_long on = 1;
  if (!socket || ioctlsocket(socket.native(), FIONBIO, &on) != 0) {
    return last_error("a UDP socket could not be created");
  }
  SocketAddress own;
  socklen_t size = sizeof own;
  if (connect(socket.native(), &peer.any, peer.size()) != 0 ||
      getsockname(socket.native(), &own.any, &size) != 0) {
    return Error{Errc::kUnreachable, "this host has no route to it"};
  }
  UdpCall call;
  call.socket_ = to_handle(std::make_unique<SocketResource>(std::move(socket)));
  call.own_address_ = own.address();
  call.own_port_ = own.port();
  return call;
}

Result<std::size_t> UdpCall::granted_receive_buffer(int wanted) {
  if (const Status started = start_sockets(); !started) return started.error();
  const Socket trial = Socket::open_udp(AF_INET);
  int size = sizeof wanted;
  if (!trial || !trial.set<int>(SOL_SOCKET, SO_RCVBUF, wanted) ||
      getsockopt(trial.native(), SOL_SOCKET, SO_RCVBUF, reinterpret_cast<char*>(&wanted), &size) !=
          0) {
    return last_error("a UDP socket could not be created");
  }
  return static_cast<std::size_t>(wanted);
}

UdpCall::Heard UdpCall::send(std::span<const std::byte> bytes) const {
  const int sent =
      ::send(resource<SocketResource>(socket_).socket.native(),
             reinterpret_cast<const char*>(bytes.data()), static_cast<int>(bytes.size()), 0);
  return sent < 0 ? heard_from_error() : Heard::kNothing;
}

UdpCall::Heard UdpCall::receive(std::span<std::byte> bytes) const {
  const int size = recv(resource<SocketResource>(socket_).socket.native(),
                        reinterpret_cast<char*>(bytes.data()), static_cast<int>(bytes.size()), 0);
  if (size < 0) return heard_from_error();
  return static_cast<std::size_t>(size) == bytes.size() ? Heard::kAnswer : Heard::kNothing;
}

}  // namespace anyverbs::os
