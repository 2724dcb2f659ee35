// Socket addresses, their GIDs, and the soft devices that have them.
#pragma once

#include <ws2tcpip.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "common/handles.h"

namespace anyverbs::frontend {

// An IPv4 or IPv6 address and a port.
class Address {
 public:
  Address() = default;
  // Nothing if the family is another, or `bytes` is too few for it.
  static std::optional<Address> from(const sockaddr* address, std::size_t bytes);
  // For an address of rdmacm's, which needs no checking.
  static Address from(const sockaddr_storage& address);
  static Address from(const ibv_gid_entry& entry) { return from(entry.gid, entry.ndev_ifindex); }
  // A link-local address is taken to be on that interface.
  static Address from(const ibv_gid& gid, std::uint32_t interface_index);

  ibv_gid gid() const;
  sockaddr* native() { return reinterpret_cast<sockaddr*>(&value_); }
  const sockaddr* native() const { return reinterpret_cast<const sockaddr*>(&value_); }
  ULONG bytes() const { return is_v6() ? sizeof value_.Ipv6 : sizeof value_.Ipv4; }

  bool is_v6() const { return value_.si_family == AF_INET6; }
  bool is_wildcard() const;
  bool is_link_local() const { return is_v6() && IN6_IS_ADDR_LINKLOCAL(&value_.Ipv6.sin6_addr); }
  bool is_multicast() const;
  // Ports are not compared, nor are scopes unless both have one.
  bool same_host(const Address& other) const;
  bool is_among(const std::vector<Address>& hosts) const;
  // Of the same family, with port 0.
  Address wildcard() const;

  // In host order.
  std::uint16_t port() const { return ntohs(value_.Ipv4.sin_port); }
  Address with_port(std::uint16_t port) const;

 private:
  SOCKADDR_INET value_{};
};

std::vector<ibv_gid_entry> gids_of(ibv_context& context);
// Each address once, with port 0.
std::vector<Address> addresses_of(ibv_context& context);

// Opens each soft device in turn, and gives the first that `wanted` picks. Whatever
// ANYVERBS_DEVICES says, no other kind of device is touched: one of those may be built on this
// front end.
Owned<ibv_context> find_soft_device(const std::function<bool(ibv_context&)>& wanted);

}  // namespace anyverbs::frontend
