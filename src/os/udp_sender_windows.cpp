#include "os/socket_address.h"
// After winsock2.h, which it needs.
#include <mswsock.h>

#include <algorithm>
#include <array>

#include "os/udp_sender.h"

namespace anyverbs::os {
namespace {

using Sent = UdpSender::Sent;

constexpr DWORD kSendBufferBytes = 4 << 20;
constexpr int kLongestWaitMilliseconds = 10;
constexpr std::uint8_t kDefaultHops = 128;
// Windows replaces an ID of zero. With DF set, IDs need not differ (RFC 6864).
constexpr std::uint8_t kRawId = 1;

// What MinGW's headers lack.
constexpr int kSegmentSize = 2;    // UDP_SEND_MSG_SIZE
constexpr int kTrafficClass = 39;  // IPV6_TCLASS

struct Sender final : SocketResource {
  using SocketResource::SocketResource;

  Socket raw;  // If there is one, the UDP socket only keeps our port from others.
  SocketAddress source;
  bool segments = false;
  // What the socket's options have been set to.
  std::uint8_t traffic_class = 0;
  std::uint8_t unicast_hops = 0;
  std::uint8_t multicast_hops = 0;
};

// False if packets might be fragmented, which would change a flag that the ICRC covers.
bool configure(const Socket& socket, bool v4, std::uint32_t scope, bool loop) {
  socket.control(FIONBIO, true);
  socket.set(SOL_SOCKET, SO_SNDBUF, kSendBufferBytes);
  socket.set(SOL_SOCKET, SO_RCVBUF, 0);
  if (v4) {
    socket.set(IPPROTO_IP, IP_MULTICAST_IF, htonl(scope));
    socket.set(IPPROTO_IP, IP_MULTICAST_LOOP, loop);
    return socket.set(IPPROTO_IP, IP_DONTFRAGMENT, TRUE);
  }
  socket.set(IPPROTO_IPV6, IPV6_MULTICAST_IF, scope);
  socket.set(IPPROTO_IPV6, IPV6_MULTICAST_LOOP, loop);
  socket.set(IPPROTO_IPV6, IPV6_DONTFRAG, TRUE);
  return true;
}

// Empty unless the process is an administrator's. With IPPROTO_UDP it would get all UDP traffic.
Socket open_raw(const IpAddress& source, std::uint32_t scope, bool loop) {
  Socket raw = Socket::open(AF_INET, SOCK_RAW, IPPROTO_RAW);
  const SocketAddress address{source, 0, 0};
  if (!raw || !raw.set(IPPROTO_IP, IP_HDRINCL, TRUE) ||
      bind(raw.native(), &address.any, address.size()) != 0) {
    return {};
  }
  configure(raw, true, scope, loop);
  return raw;
}

std::uint8_t hops_toward(const UdpSender::Target& target) {
  if (target.hop_limit != 0) return target.hop_limit;
  return target.address.is_multicast() ? 1 : kDefaultHops;
}

// Winsock takes these for a socket and not for a message. Without a policy it ignores the class.
void apply_options(Sender& sender, const UdpSender::Target& target) {
  const bool v4 = target.address.is_v4();
  const auto change = [&](std::uint8_t& kept, std::uint8_t wanted, int for_v4, int for_v6) {
    if (std::exchange(kept, wanted) == wanted) return;
    sender.socket.set(v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? for_v4 : for_v6, wanted);
  };
  change(sender.traffic_class, target.traffic_class, IP_TOS, kTrafficClass);
  if (target.address.is_multicast()) {
    change(sender.multicast_hops, hops_toward(target), IP_MULTICAST_TTL, IPV6_MULTICAST_HOPS);
  } else {
    change(sender.unicast_hops, hops_toward(target), IP_TTL, IPV6_UNICAST_HOPS);
  }
}

WSABUF buffer_of(std::span<const std::byte> bytes) {
  return {static_cast<ULONG>(bytes.size()),
          const_cast<char*>(reinterpret_cast<const char*>(bytes.data()))};
}

Sent transmit(const Socket& socket, SocketAddress to, std::span<WSABUF> data, WSABUF options = {}) {
  WSAMSG message{&to.any, to.size(), data.data(), static_cast<DWORD>(data.size()), options, 0};
  const auto attempt = [&] {
    DWORD sent = 0;
    // WSASendMsg is for datagram sockets only.
    return options.len != 0 ? WSASendMsg(socket.native(), &message, 0, &sent, nullptr, nullptr)
                            : WSASendTo(socket.native(), data.data(), message.dwBufferCount, &sent,
                                        0, &to.any, to.size(), nullptr, nullptr);
  };
  if (attempt() == 0) return Sent::kYes;
  if (WSAGetLastError() == WSAEWOULDBLOCK) {
    return socket.wait_for(POLLWRNORM, kLongestWaitMilliseconds) && attempt() == 0 ? Sent::kYes
                                                                                   : Sent::kNo;
  }
  switch (WSAGetLastError()) {
    case WSAEMSGSIZE: return Sent::kTooLong;
    case WSAENETUNREACH:
    case WSAEHOSTUNREACH:
    case WSAEADDRNOTAVAIL:
    case WSAEINVAL: return Sent::kNoRoute;
    default: return Sent::kNo;
  }
}

Sent send_segmented(const Socket& socket, const SocketAddress& to, std::span<const std::byte> bytes,
                    DWORD segment_bytes) {
  struct {
    WSACMSGHDR header;
    DWORD value;
  } option{{WSA_CMSG_LEN(sizeof(DWORD)), IPPROTO_UDP, kSegmentSize}, segment_bytes};
  WSABUF data = buffer_of(bytes);
  return transmit(socket, to, {&data, 1}, {sizeof option, reinterpret_cast<char*>(&option)});
}

// The system fills in the IP header's checksum. RoCEv2 sends none for UDP.
Sent send_raw(const Sender& sender, const UdpSender::Target& target, const SocketAddress& to,
              std::span<const std::byte> payload) {
  constexpr u_short kDontFragment = 0x4000;
  constexpr std::size_t kUdpBytes = 8;
  struct {
    std::uint8_t version_and_length, traffic_class;
    u_short total_bytes, id, flags;
    std::uint8_t hops, protocol;
    u_short ip_checksum;
    in_addr source, destination;
    u_short source_port, destination_port, udp_bytes, udp_checksum;
  } const headers{.version_and_length = 0x45,
                  .traffic_class = target.traffic_class,
                  .total_bytes = htons(sizeof headers + payload.size()),
                  .id = htons(kRawId),
                  .flags = htons(kDontFragment),
                  .hops = hops_toward(target),
                  .protocol = IPPROTO_UDP,
                  .source = sender.source.v4.sin_addr,
                  .destination = to.v4.sin_addr,
                  .source_port = sender.source.v4.sin_port,
                  .destination_port = to.v4.sin_port,
                  .udp_bytes = htons(kUdpBytes + payload.size())};
  std::array data{buffer_of(std::as_bytes(std::span{&headers, 1})), buffer_of(payload)};
  return transmit(sender.raw, to, data);
}

}  // namespace

Result<UdpSender> UdpSender::open(const IpAddress& source, std::uint32_t scope, Options options) {
  SocketAddress address{source, 0, source.is_v6_link_local() ? scope : 0};
  auto sender = std::make_unique<Sender>(Socket::open_udp(address.any.sa_family));
  const Socket& socket = sender->socket;
  if (!socket || !configure(socket, source.is_v4(), scope, options.loop)) {
    return last_error("a UDP socket could not be created");
  }
  int size = address.size();
  if (bind(socket.native(), &address.any, size) != 0 ||
      getsockname(socket.native(), &address.any, &size) != 0) {
    return last_error("the source GID is not a usable address of this host");
  }
  sender->source = address;
  if (options.raw && source.is_v4() && !source.is_loopback()) {
    sender->raw = open_raw(source, scope, options.loop);
  }
  sender->segments = !sender->raw && socket.has(IPPROTO_UDP, kSegmentSize);

  UdpSender opened;
  opened.port_ = address.port();
  opened.first_id_ = sender->raw ? kRawId : 0;
  opened.socket_ = to_handle(std::move(sender));
  return opened;
}

UdpSender::Sent UdpSender::send(const Target& target, std::span<const std::byte> bytes,
                                std::uint32_t segment_bytes) const {
  auto& sender = resource<Sender>(socket_);
  // Windows refuses a scope with an address that needs none.
  const bool scoped = target.address.is_v6_link_local();
  const SocketAddress to{target.address, target.port, scoped ? target.scope : 0};
  if (!sender.raw) apply_options(sender, target);
  if (sender.segments && bytes.size() > segment_bytes &&
      send_segmented(sender.socket, to, bytes, segment_bytes) == Sent::kYes) {
    return Sent::kYes;
  }

  Sent sent = Sent::kYes;
  while (!bytes.empty() && sent == Sent::kYes) {
    const std::span datagram = bytes.first(std::min<std::size_t>(segment_bytes, bytes.size()));
    WSABUF data = buffer_of(datagram);
    sent = sender.raw ? send_raw(sender, target, to, datagram)
                      : transmit(sender.socket, to, {&data, 1});
    bytes = bytes.subspan(datagram.size());
  }
  return sent;
}

}  // namespace anyverbs::os
