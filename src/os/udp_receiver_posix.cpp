#include <linux/filter.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <vector>

#include "os/posix.h"
#include "os/socket_address.h"
#include "os/udp_receiver.h"

namespace anyverbs::os {
namespace {

void turn_on(const Handle& socket, int level, int option) {
  const int on = 1;
  setsockopt(fd(socket), level, option, &on, sizeof on);
}

void attach(const Handle& socket, const UdpReceiver::Steering& steering) {
  std::vector<sock_filter> code{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, 0}, {BPF_JMP | BPF_JEQ | BPF_K, 0, 2, steering.direct_mark},
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, 4}, {BPF_RET | BPF_A, 0, 0, 0},
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, 4}, {BPF_ALU | BPF_AND | BPF_K, 0, 0, steering.key_mask}};
  const auto add = [&](std::span<const UdpReceiver::Steering::Rule> rules) {
    for (const UdpReceiver::Steering::Rule& rule : rules) {
      code.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, 1, rule.key});
      code.push_back({BPF_RET | BPF_K, 0, 0, rule.place});
    }
  };
  add(steering.rules);
  code.push_back({BPF_JMP | BPF_JEQ | BPF_K, 1, 0, 0});
  code.push_back({BPF_RET | BPF_K, 0, 0, steering.default_place});
  for (const UdpReceiver::Steering::Lookup& lookup : steering.lookups) {
    constexpr auto kRandom = static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_RANDOM);
    const bool random = lookup.offset == UdpReceiver::Steering::Lookup::kRandomWord;
    code.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, random ? kRandom : lookup.offset});
    code.push_back({BPF_ALU | BPF_AND | BPF_K, 0, 0, lookup.mask});
    add(lookup.rules);
  }
  code.push_back({BPF_RET | BPF_K, 0, 0, steering.default_place});
  const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
  setsockopt(fd(socket), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program);
}

// A socket that has a filter can found a group but not join one, so no group is ever without.
Result<Handle> bound_socket(std::uint16_t port, const UdpReceiver::Steering* founding) {
  SocketAddress everywhere{IpAddress{}, port, 0};
  Handle handle{socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  if (handle) {
    const int off = 0;
    setsockopt(fd(handle), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    for (const int option : {IPV6_RECVPKTINFO, IPV6_RECVHOPLIMIT, IPV6_RECVTCLASS}) {
      turn_on(handle, IPPROTO_IPV6, option);
    }
    // rxe and cards send no UDP checksum.
    turn_on(handle, SOL_UDP, UDP_NO_CHECK6_RX);
  } else if (errno == EAFNOSUPPORT) {
    everywhere = {IpAddress::v4({}), port, 0};
    handle = Handle{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    if (handle) turn_on(handle, IPPROTO_IP, IP_PKTINFO);
  }
  if (!handle) return last_error("a UDP socket could not be created");

  turn_on(handle, IPPROTO_IP, IP_MULTICAST_ALL);
  turn_on(handle, IPPROTO_IP, IP_RECVTTL);
  turn_on(handle, IPPROTO_IP, IP_RECVTOS);
  turn_on(handle, SOL_UDP, UDP_GRO);
  turn_on(handle, SOL_SOCKET, SO_REUSEPORT);
  turn_on(handle, SOL_SOCKET, SO_RXQ_OVFL);
  const int bytes = UdpReceiver::kWantedBufferBytes;
  setsockopt(fd(handle), SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
  if (founding != nullptr) attach(handle, *founding);
  if (bind(fd(handle), &everywhere.any, everywhere.size()) != 0) {
    return last_error("the RoCEv2 port cannot be opened");
  }
  return handle;
}

template <class Value>
Value value_of(const cmsghdr& option) {
  Value value;
  std::memcpy(&value, CMSG_DATA(&option), sizeof value);
  return value;
}

void read_option(const cmsghdr& option, UdpReceiver::Arrival& arrival) {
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
    arrival.interface = static_cast<std::uint32_t>(where.ipi_ifindex);
  } else if (is(IPPROTO_IP, IP_TTL) || is(IPPROTO_IPV6, IPV6_HOPLIMIT)) {
    arrival.hop_limit = static_cast<std::uint8_t>(value_of<int>(option));
  } else if (is(IPPROTO_IP, IP_TOS)) {
    arrival.traffic_class = value_of<std::uint8_t>(option);
  } else if (is(IPPROTO_IPV6, IPV6_TCLASS)) {
    arrival.traffic_class = static_cast<std::uint8_t>(value_of<int>(option));
  } else if (is(SOL_SOCKET, SO_RXQ_OVFL)) {
    arrival.overruns = value_of<std::uint32_t>(option);
  } else if (is(SOL_UDP, UDP_GRO)) {
    arrival.segment_bytes = value_of<std::uint32_t>(option);
  }
}

}  // namespace

Result<UdpReceiver> UdpReceiver::open(std::uint16_t port, const Steering& steering, bool) {
  Result<Handle> socket = bound_socket(port, &steering);
  if (socket.error().code == Errc::kAddressInUse) socket = bound_socket(port, nullptr);
  if (!socket) return socket.error();
  UdpReceiver receiver;
  receiver.socket_ = std::move(*socket);
  return receiver;
}

// A socket each, since Linux by default lets one join only twenty groups.
Result<Handle> join_group(const IpAddress& group, std::uint32_t interface) {
  const SocketAddress address{group, 0, 0};
  group_req request{.gr_interface = interface};
  std::memcpy(&request.gr_group, &address, address.size());
  Handle handle{socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  if (!handle || setsockopt(fd(handle), group.is_v4() ? IPPROTO_IP : IPPROTO_IPV6, MCAST_JOIN_GROUP,
                            &request, sizeof request) != 0) {
    return last_error("the system refused to join the multicast group");
  }
  return handle;
}

void UdpReceiver::steer(const Steering& steering) const { attach(socket_, steering); }

Status UdpReceiver::set_membership(const IpAddress&, std::uint32_t, bool) const { return {}; }

void UdpReceiver::distrust_merging() const {}

// A socket of both families takes an IPv4 peer's address, and its options, as IPv4's.
void UdpReceiver::reply(const Arrival& arrival, std::span<const std::byte> bytes) const {
  SocketAddress peer{arrival.source, arrival.source_port, arrival.interface};
  const SocketAddress own{arrival.destination, 0, 0};
  iovec data{const_cast<std::byte*>(bytes.data()), bytes.size()};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(in6_pktinfo))> options{};
  msghdr header{&peer, peer.size(), &data, 1, options.data(), options.size()};
  const auto send_from = [&](int level, int type, const auto& where) {
    cmsghdr& option = *CMSG_FIRSTHDR(&header);
    option.cmsg_len = header.msg_controllen = CMSG_LEN(sizeof where);
    option.cmsg_level = level;
    option.cmsg_type = type;
    std::memcpy(CMSG_DATA(&option), &where, sizeof where);
    syscall(SYS_sendmsg, fd(socket_), &header, MSG_DONTWAIT);
  };
  if (peer.is_v4()) {
    send_from(IPPROTO_IP, IP_PKTINFO, in_pktinfo{.ipi_spec_dst = own.v4.sin_addr});
  } else {
    send_from(IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{.ipi6_addr = own.v6.sin6_addr});
  }
}

bool UdpReceiver::receive(std::byte* buffer, Arrival& arrival) const {
  SocketAddress source;
  iovec data{buffer, kMaxBytes};
  alignas(cmsghdr) std::array<std::byte, 256> options;
  msghdr header{.msg_name = &source,
                .msg_namelen = sizeof source,
                .msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = options.data(),
                .msg_controllen = options.size()};
  const long bytes = syscall(SYS_recvmsg, fd(socket_), &header, MSG_DONTWAIT);
  if (bytes < 0) return false;

  arrival = {.bytes = static_cast<std::uint32_t>(bytes),
             .segment_bytes = static_cast<std::uint32_t>(bytes),
             .source = source.address(),
             .source_port = source.port()};
  for (cmsghdr* option = CMSG_FIRSTHDR(&header); option != nullptr;
       option = CMSG_NXTHDR(&header, option)) {
    read_option(*option, arrival);
  }
  return true;
}

}  // namespace anyverbs::os
