#include "os/socket_address.h"
// After winsock2.h, which it needs.
#include <mswsock.h>

#include <algorithm>
#include <array>

#include "os/interfaces.h"
#include "os/udp_receiver.h"
#include "os/windows_watchable.h"

namespace anyverbs::os {
namespace {

// What MinGW's headers lack.
constexpr int kReceiveCoalesced = 3;  // UDP_RECV_MAX_COALESCED_SIZE, and UDP_COALESCED_INFO
constexpr int kReceiveHopLimit = 21;  // IP_HOPLIMIT and IPV6_HOPLIMIT
constexpr int kReceiveClass = 40;     // IP_RECVTOS and IPV6_RECVTCLASS
constexpr int kClassOption = 39;      // IPV6_TCLASS
constexpr DWORD kMaxCoalescedBytes = 65'535 - 8;

struct Receiver final : SignallingSocket {
  using SignallingSocket::SignallingSocket;

  LPFN_WSARECVMSG receive_message = nullptr;
  bool merges = true;
};

bool find_receive_message(Receiver& receiver) {
  GUID id = WSAID_WSARECVMSG;
  DWORD returned = 0;
  return WSAIoctl(receiver.socket.native(), SIO_GET_EXTENSION_FUNCTION_POINTER, &id, sizeof id,
                  &receiver.receive_message, sizeof receiver.receive_message, &returned, nullptr,
                  nullptr) == 0;
}

bool change_v4_membership(const Socket& socket, in_addr group, std::uint32_t index, bool member) {
  const auto change = [&](in_addr interface) {
    const int option = member ? IP_ADD_MEMBERSHIP : IP_DROP_MEMBERSHIP;
    return socket.set<ip_mreq>(IPPROTO_IP, option, {group, interface});
  };
  // An address in 0.0.0.0/8 stands for the interface with that index. Wine 8 needs a real one.
  if (change(std::bit_cast<in_addr>(htonl(index)))) return true;
  const DWORD refusal = GetLastError();
  if (const Result<std::vector<Interface>> all = interfaces()) {
    for (const Interface& interface : *all) {
      const auto address = std::ranges::find_if(interface.addresses, &IpAddress::is_v4);
      if (interface.index != index || address == interface.addresses.end()) continue;
      return change(SocketAddress{*address, 0, 0}.v4.sin_addr);
    }
  }
  SetLastError(refusal);
  return false;
}

Status change_membership(const Socket& socket, const IpAddress& group, std::uint32_t index,
                         bool member) {
  const SocketAddress address{group, 0, 0};
  const ipv6_mreq v6{address.v6.sin6_addr, index};
  const bool changed =
      group.is_v4()
          ? change_v4_membership(socket, address.v4.sin_addr, index, member)
          : socket.set<ipv6_mreq>(IPPROTO_IPV6, member ? IPV6_JOIN_GROUP : IPV6_LEAVE_GROUP, v6);
  return changed ? Status{} : last_error("the system refused to join the multicast group");
}

template <class Value>
Value value_of(const WSACMSGHDR& option) {
  Value value;
  std::memcpy(&value, WSA_CMSG_DATA(&option), sizeof value);
  return value;
}

void read_option(const WSACMSGHDR& option, UdpReceiver::Arrival& arrival) {
  const auto is = [&](int level, int type) {
    return option.cmsg_level == level && option.cmsg_type == type;
  };
  if (is(IPPROTO_IPV6, IPV6_PKTINFO)) {
    const auto where = value_of<in6_pktinfo>(option);
    arrival.destination = to_address(where.ipi6_addr);
    arrival.interface = where.ipi6_ifindex;
  } else if (is(IPPROTO_IP, IP_PKTINFO)) {
    const auto where = value_of<in_pktinfo>(option);
    arrival.destination = to_address(where.ipi_addr);
    arrival.interface = where.ipi_ifindex;
  } else if (is(IPPROTO_IP, IP_TTL) || is(IPPROTO_IP, kReceiveHopLimit) ||
             is(IPPROTO_IPV6, kReceiveHopLimit)) {
    arrival.hop_limit = value_of<std::uint8_t>(option);
  } else if (is(IPPROTO_IP, IP_TOS) || is(IPPROTO_IPV6, kClassOption)) {
    arrival.traffic_class = value_of<std::uint8_t>(option);
  } else if (is(IPPROTO_UDP, kReceiveCoalesced) && value_of<DWORD>(option) != 0) {
    arrival.segment_bytes = value_of<DWORD>(option);
  }
}

}  // namespace

Result<UdpReceiver> UdpReceiver::open(std::uint16_t port, const Steering&, bool loop) {
  SocketAddress everywhere{IpAddress{}, port, 0};
  auto receiver = std::make_unique<Receiver>(Socket::open_udp(AF_INET6));
  Socket& socket = receiver->socket;
  if (!socket) {
    everywhere = {IpAddress::v4({}), port, 0};
    socket = Socket::open_udp(AF_INET);
  }
  if (!socket) return last_error("a UDP socket could not be created");

  // Each family takes its own options, and refuses them if it is not installed.
  socket.set(IPPROTO_IPV6, IPV6_V6ONLY, FALSE);
  for (const int option : {IPV6_PKTINFO, kReceiveHopLimit, kReceiveClass}) {
    socket.set(IPPROTO_IPV6, option, TRUE);
  }
  for (const int option : {IP_PKTINFO, kReceiveHopLimit, kReceiveClass}) {
    socket.set(IPPROTO_IP, option, TRUE);
  }
  socket.set(IPPROTO_IPV6, IPV6_MULTICAST_LOOP, loop);
  socket.set(IPPROTO_IP, IP_MULTICAST_LOOP, loop);
  socket.set(IPPROTO_UDP, kReceiveCoalesced, kMaxCoalescedBytes);
  socket.set(SOL_SOCKET, SO_RCVBUF, UdpReceiver::kWantedBufferBytes);

  // Otherwise another program could bind the port too, and get our packets.
  if (!socket.set(SOL_SOCKET, SO_EXCLUSIVEADDRUSE, TRUE) ||
      bind(socket.native(), &everywhere.any, everywhere.size()) != 0) {
    const Error error = last_error("the RoCEv2 port cannot be opened");
    return error.code == Errc::kDenied ? Error{Errc::kAddressInUse, error.reason} : error;
  }
  // This also makes the socket non-blocking.
  receiver->readable.reset(WSACreateEvent());
  if (!receiver->readable || !find_receive_message(*receiver) ||
      WSAEventSelect(socket.native(), receiver->readable.get(), FD_READ) != 0) {
    return last_error("the RoCEv2 port cannot be watched");
  }
  UdpReceiver opened;
  opened.socket_ = to_handle(std::move(receiver));
  return opened;
}

Result<Handle> join_group(const IpAddress& group, std::uint32_t interface) {
  const SocketAddress anywhere{group.is_v4() ? IpAddress::v4({}) : IpAddress{}, 0, 0};
  Socket socket = Socket::open_udp(anywhere.any.sa_family);
  // Winsock wants a socket bound before it joins.
  if (!socket || bind(socket.native(), &anywhere.any, anywhere.size()) != 0) {
    return last_error("a UDP socket could not be created");
  }
  if (const Status joined = change_membership(socket, group, interface, true); !joined) {
    return joined.error();
  }
  return to_handle(std::make_unique<SocketResource>(std::move(socket)));
}

void UdpReceiver::steer(const Steering&) const {}

Status UdpReceiver::set_membership(const IpAddress& group, std::uint32_t interface,
                                   bool member) const {
  return change_membership(resource<Receiver>(socket_).socket, group, interface, member);
}

bool UdpReceiver::receive(std::byte* buffer, Arrival& arrival) const {
  const Receiver& receiver = resource<Receiver>(socket_);
  SocketAddress source;
  WSABUF data{kMaxBytes, reinterpret_cast<char*>(buffer)};
  alignas(WSACMSGHDR) std::array<char, 256> options;
  WSAMSG header{&source.any, sizeof source, &data, 1, {options.size(), options.data()}, 0};
  DWORD bytes = 0;
  // After any failure, an ICMP report included, the event is set again if more is waiting.
  if (receiver.receive_message(receiver.socket.native(), &header, &bytes, nullptr, nullptr) != 0) {
    return false;
  }

  arrival = {.bytes = bytes,
             .segment_bytes = bytes,
             .source = source.address(),
             .source_port = source.port()};
  for (WSACMSGHDR* option = WSA_CMSG_FIRSTHDR(&header); option != nullptr;
       option = WSA_CMSG_NXTHDR(&header, option)) {
    read_option(*option, arrival);
  }
  return true;
}

// Windows chooses the source, which on a host with several addresses may not be the one asked.
void UdpReceiver::reply(const Arrival& arrival, std::span<const std::byte> bytes) const {
  const SOCKET socket = resource<Receiver>(socket_).socket.native();
  SocketAddress own;
  socklen_t size = sizeof own;
  getsockname(socket, &own.any, &size);
  const std::uint32_t scope = arrival.source.is_v6_link_local() ? arrival.interface : 0;
  SocketAddress peer{own.is_v4() ? arrival.source : IpAddress{}, arrival.source_port, scope};
  // A socket of both families takes an IPv4 address in its mapped form.
  if (!own.is_v4()) std::memcpy(&peer.v6.sin6_addr, &arrival.source, sizeof arrival.source);
  sendto(socket, reinterpret_cast<const char*>(bytes.data()), static_cast<int>(bytes.size()), 0,
         &peer.any, peer.size());
}

void UdpReceiver::distrust_merging() const {
  auto& receiver = resource<Receiver>(socket_);
  if (std::exchange(receiver.merges, false)) receiver.socket.set(IPPROTO_UDP, kReceiveCoalesced, 0);
}

}  // namespace anyverbs::os
