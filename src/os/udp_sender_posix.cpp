#include <netinet/udp.h>
#include <sys/socket.h>

#include <utility>

#include "os/posix.h"
#include "os/socket_address.h"
#include "os/udp_sender.h"

namespace anyverbs::os {
namespace {

constexpr int kSendBufferBytes = 4 << 20;
constexpr timeval kLongestWait{0, 10'000};

template <class Value>
void append_option(msghdr& header, int level, int type, Value value) {
  auto* const option = reinterpret_cast<cmsghdr*>(static_cast<std::byte*>(header.msg_control) +
                                                  header.msg_controllen);
  option->cmsg_len = CMSG_LEN(sizeof value);
  option->cmsg_level = level;
  option->cmsg_type = type;
  std::memcpy(CMSG_DATA(option), &value, sizeof value);
  header.msg_controllen += CMSG_SPACE(sizeof value);
}

}  // namespace

// The socket is never connected: that would make Linux choose IDs that we cannot know.
Result<UdpSender> UdpSender::open(const IpAddress& source, std::uint32_t scope, Options options) {
  SocketAddress address{source, 0, scope};
  UdpSender sender;
  sender.socket_ = Handle{socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  if (!sender.socket_) return last_error("a UDP socket could not be created");
  const int socket = fd(sender.socket_);

  const int no_fragments = IP_PMTUDISC_DO;
  const int no_receiving = 0;
  setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &kSendBufferBytes, sizeof kSendBufferBytes);
  setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &no_receiving, sizeof no_receiving);
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &kLongestWait, sizeof kLongestWait);
  const int loops = options.loop ? 1 : 0;
  if (source.is_v4()) {
    const ip_mreqn way_out{.imr_ifindex = static_cast<int>(scope)};
    setsockopt(socket, IPPROTO_IP, IP_MULTICAST_IF, &way_out, sizeof way_out);
    setsockopt(socket, IPPROTO_IP, IP_MULTICAST_LOOP, &loops, sizeof loops);
    setsockopt(socket, IPPROTO_IP, IP_MTU_DISCOVER, &no_fragments, sizeof no_fragments);
  } else {
    // A new address is a GID at once, though it cannot be bound until it is known to be unique.
    const int on = 1;
    setsockopt(socket, IPPROTO_IPV6, IPV6_FREEBIND, &on, sizeof on);
    setsockopt(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, &scope, sizeof scope);
    setsockopt(socket, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, &loops, sizeof loops);
    setsockopt(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, &no_fragments, sizeof no_fragments);
  }

  socklen_t size = address.size();
  if (bind(socket, &address.any, size) != 0 || getsockname(socket, &address.any, &size) != 0) {
    return last_error("the source GID is not a usable address of this host");
  }
  sender.port_ = address.port();
  sender.id_step_ = 1;
  return sender;
}

UdpSender::Sent UdpSender::send(const Target& target, std::span<const std::byte> bytes,
                                std::uint32_t segment_bytes) const {
  SocketAddress address{target.address, target.port, target.scope};
  iovec data{const_cast<std::byte*>(bytes.data()), bytes.size()};
  alignas(cmsghdr) std::array<std::byte, 2 * CMSG_SPACE(sizeof(int))> options{};
  msghdr header{.msg_name = &address,
                .msg_namelen = address.size(),
                .msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = options.data()};

  const bool v4 = address.is_v4();
  const int level = v4 ? IPPROTO_IP : IPPROTO_IPV6;
  // These two hardly ever change, and as an option of each send either costs a twentieth of the
  // latency.
  if (std::exchange(traffic_class_, target.traffic_class) != target.traffic_class) {
    const int traffic_class = target.traffic_class;
    setsockopt(fd(socket_), level, v4 ? IP_TOS : IPV6_TCLASS, &traffic_class, sizeof traffic_class);
  }
  if (!target.address.is_multicast()) {
    if (std::exchange(unicast_hop_limit_, target.hop_limit) != target.hop_limit) {
      const int hops = target.hop_limit != 0 ? target.hop_limit : -1;
      setsockopt(fd(socket_), level, v4 ? IP_TTL : IPV6_UNICAST_HOPS, &hops, sizeof hops);
    }
  } else if (target.hop_limit != 0) {
    append_option<int>(header, level, v4 ? IP_TTL : IPV6_HOPLIMIT, target.hop_limit);
  }
  const bool several = bytes.size() > segment_bytes;
  if (several) {
    append_option(header, SOL_UDP, UDP_SEGMENT, static_cast<std::uint16_t>(segment_bytes));
  }

  while (syscall(SYS_sendmsg, fd(socket_), &header, 0) < 0) {
    if (errno == EINTR) continue;
    // An interface that cannot segment, or segments that are too long: singly, we learn which.
    if (several && (errno == EIO || errno == EINVAL || errno == EMSGSIZE))
      return Sent::kNotTogether;
    if (errno == EMSGSIZE) return Sent::kTooLong;
    const bool no_route = errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EINVAL;
    return no_route ? Sent::kNoRoute : Sent::kNo;
  }
  return Sent::kYes;
}

}  // namespace anyverbs::os
