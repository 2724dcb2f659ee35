// A datagram socket's options. The kernel's socket judges and keeps them; we follow.
#include "os/interfaces.h"
#include "sockets/datagram/socket.h"

namespace anyverbs::sockets {
namespace {

// Linux takes a byte where it takes an int.
int small_option(OptionValue value) {
  return value.size() < sizeof(int) ? load_option<std::uint8_t>(value) : load_option(value);
}

Place address_on(std::uint32_t index, bool v4) {
  const Result<std::vector<os::Interface>> interfaces = os::interfaces();
  for (const os::Interface& interface : *interfaces) {
    if (interface.index != index) continue;
    for (const bool link_local : {false, true}) {
      for (const IpAddress& address : interface.addresses) {
        if (address.is_v4() != v4 || address.is_v6_link_local() != link_local) continue;
        return {address, 0, link_local ? index : 0};
      }
    }
  }
  throw Failure{EADDRNOTAVAIL};
}

// The kernel would join, but UD would bring every source's datagrams.
bool filters_sources(int level, int name) {
  if (level == IPPROTO_IP && (name == IP_ADD_SOURCE_MEMBERSHIP || name == IP_BLOCK_SOURCE))
    return true;
  return (level == IPPROTO_IP || level == IPPROTO_IPV6) &&
         (name == MCAST_JOIN_SOURCE_GROUP || name == MCAST_BLOCK_SOURCE);
}

bool is_only_ours(int level, int name) {
  return level == SOL_RDMA || (level == SOL_SOCKET && (name == SO_RCVTIMEO || name == SO_SNDTIMEO));
}

}  // namespace

void DatagramSocket::set_option(int level, int name, OptionValue value) {
  require(!filters_sources(level, name), ENOPROTOOPT);
  if (level == ANYVERBS_SOL_SOCKET && name == ANYVERBS_SO_STAND_ASIDE)
    return stand_aside(load_option(value) != 0);
  if (is_only_ours(level, name)) return require(options.set(level, name, value), ENOPROTOOPT);
  if (!adopted_) {
    must_in_kernel(setsockopt(number(), level, name, reinterpret_cast<const char*>(value.data()),
                              static_cast<socklen_t>(value.size())));
  }
  note_option(level, name, value);
}

socklen_t DatagramSocket::get_option(int level, int name, std::span<std::byte> room) {
  if (is_only_ours(level, name) || (level == SOL_SOCKET && name == SO_RCVBUF)) {
    const std::optional<socklen_t> size = options.get(level, name, room);
    require(size.has_value(), ENOPROTOOPT);
    return size.value_or(0);
  }
  auto size = static_cast<socklen_t>(room.size());
  must_in_kernel(getsockopt(number(), level, name, reinterpret_cast<char*>(room.data()), &size));
  return size;
}

void DatagramSocket::note_option(int level, int name, OptionValue value) {
  const auto is = [&](int v4_name, int v6_name) {
    return level == IPPROTO_IP ? name == v4_name : level == IPPROTO_IPV6 && name == v6_name;
  };
  // An address, and in Linux's ip_mreqn an index after it.
  const auto v4_interface = [](OptionValue rest) {
    const IpAddress address = os::to_address(load_option<in_addr>(rest));
    const int index = rest.size() >= 8 ? load_option(rest.subspan(4)) : 0;
    return Interface{address.is_unspecified() ? std::nullopt : std::optional{address},
                     static_cast<std::uint32_t>(index)};
  };
  const bool joins =
      is(IP_ADD_MEMBERSHIP, IPV6_JOIN_GROUP) || is(MCAST_JOIN_GROUP, MCAST_JOIN_GROUP);
  if (is(MCAST_JOIN_GROUP, MCAST_JOIN_GROUP) || is(MCAST_LEAVE_GROUP, MCAST_LEAVE_GROUP)) {
    const auto request = load_option<group_req>(value);
    const Place group = Place::of(reinterpret_cast<const sockaddr&>(request.gr_group));
    set_membership(group.address, {{}, static_cast<std::uint32_t>(request.gr_interface)}, joins);
  } else if (joins || is(IP_DROP_MEMBERSHIP, IPV6_LEAVE_GROUP)) {
    if (level == IPPROTO_IP) {
      const IpAddress group = os::to_address(load_option<in_addr>(value));
      set_membership(group, v4_interface(value.subspan(sizeof(in_addr))), joins);
    } else {
      const auto request = load_option<ipv6_mreq>(value);
      set_membership(os::to_address(request.ipv6mr_multiaddr),
                     {{}, static_cast<std::uint32_t>(request.ipv6mr_interface)}, joins);
    }
  } else if (is(IP_MULTICAST_IF, IPV6_MULTICAST_IF)) {
    group_interface_ = level == IPPROTO_IP
                           ? v4_interface(value.subspan(value.size() >= 8 ? sizeof(in_addr) : 0))
                           : Interface{{}, load_option<std::uint32_t>(value)};
    forget_destinations();
  } else if (is(IP_MULTICAST_TTL, IPV6_MULTICAST_HOPS)) {
    group_hops_ = small_option(value) < 0 ? 1 : small_option(value);
    forget_destinations();
  } else if (is(IP_MULTICAST_LOOP, IPV6_MULTICAST_LOOP)) {
    group_loops_ = small_option(value) != 0;
  } else if (is(IP_TOS, IPV6_TCLASS)) {
    options.traffic_class = std::max(small_option(value), 0) & 0xFF;
    forget_destinations();
  } else if (level == SOL_SOCKET && name == SO_RCVBUF) {
    options.set(level, name, value);
  }
}

Outlet& DatagramSocket::outlet_for_group(const Place& group, const Interface& interface) {
  if (interface.address) return outlet_at({*interface.address});
  const std::uint32_t index = interface.index != 0 ? interface.index : group.scope;
  if (index != 0) return outlet_at(address_on(index, group.address.is_v4()));
  const bool chosen = !bound_.address.is_unspecified() && !bound_.address.is_multicast();
  return outlet_at(chosen ? bound_ : routed_source(group));
}

void DatagramSocket::set_membership(const IpAddress& group, const Interface& interface,
                                    bool member) {
  Outlet& outlet = outlet_for_group({group}, interface);
  member ? outlet.join({group}) : outlet.leave({group});
}

}  // namespace anyverbs::sockets
