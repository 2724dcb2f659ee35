#include "common/addresses.h"

#include <anyverbs/soft.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace anyverbs::frontend {

std::optional<Address> Address::from(const sockaddr* address, std::size_t bytes) {
  if (address == nullptr || bytes < sizeof(sockaddr_in)) return {};
  Address made;
  made.value_.si_family = address->sa_family;
  if ((address->sa_family != AF_INET && !made.is_v6()) || bytes < made.bytes()) return {};
  std::memcpy(&made.value_, address, made.bytes());
  return made;
}

Address Address::from(const sockaddr_storage& address) {
  return from(reinterpret_cast<const sockaddr*>(&address), sizeof address).value_or(Address{});
}

Address Address::from(const ibv_gid& gid, std::uint32_t interface_index) {
  const auto address = std::bit_cast<in6_addr>(gid);
  Address made;
  if (IN6_IS_ADDR_V4MAPPED(&address)) {
    made.value_.si_family = AF_INET;
    std::memcpy(&made.value_.Ipv4.sin_addr, std::end(gid.raw) - sizeof(in_addr), sizeof(in_addr));
    return made;
  }
  made.value_.si_family = AF_INET6;
  made.value_.Ipv6.sin6_addr = address;
  if (made.is_link_local()) made.value_.Ipv6.sin6_scope_id = interface_index;
  return made;
}

ibv_gid Address::gid() const {
  if (is_v6()) return std::bit_cast<ibv_gid>(value_.Ipv6.sin6_addr);
  return std::bit_cast<ibv_gid>(
      std::array<ULONG, 4>{0, 0, htonl(0xFFFF), value_.Ipv4.sin_addr.s_addr});
}

bool Address::is_multicast() const {
  return is_v6() ? IN6_IS_ADDR_MULTICAST(&value_.Ipv6.sin6_addr)
                 : IN_MULTICAST(ntohl(value_.Ipv4.sin_addr.s_addr));
}

bool Address::is_wildcard() const {
  return is_v6() ? IN6_IS_ADDR_UNSPECIFIED(&value_.Ipv6.sin6_addr)
                 : value_.Ipv4.sin_addr.s_addr == INADDR_ANY;
}

bool Address::same_host(const Address& other) const {
  if (is_v6() != other.is_v6()) return false;
  if (!is_v6()) return value_.Ipv4.sin_addr.s_addr == other.value_.Ipv4.sin_addr.s_addr;
  const sockaddr_in6& left = value_.Ipv6;
  const sockaddr_in6& right = other.value_.Ipv6;
  return IN6_ADDR_EQUAL(&left.sin6_addr, &right.sin6_addr) &&
         (left.sin6_scope_id == 0 || right.sin6_scope_id == 0 ||
          left.sin6_scope_id == right.sin6_scope_id);
}

bool Address::is_among(const std::vector<Address>& hosts) const {
  return std::ranges::any_of(hosts, [this](const Address& each) { return same_host(each); });
}

Address Address::wildcard() const {
  Address any;
  any.value_.si_family = value_.si_family;
  return any;
}

Address Address::with_port(std::uint16_t port) const {
  Address changed = *this;
  changed.value_.Ipv4.sin_port = htons(port);  // Both families have it in the same place.
  return changed;
}

std::vector<ibv_gid_entry> gids_of(ibv_context& context) {
  ibv_port_attr port{};
  if (ibv_query_port(&context, 1, &port) != 0) return {};
  std::vector<ibv_gid_entry> entries(port.gid_tbl_len);
  const auto count = ibv_query_gid_table(&context, entries.data(), entries.size(), 0);
  entries.resize(std::max<decltype(+count)>(count, 0));
  return entries;
}

std::vector<Address> addresses_of(ibv_context& context) {
  std::vector<Address> addresses;
  for (const ibv_gid_entry& entry : gids_of(context)) {
    const Address address = Address::from(entry);
    if (!address.is_among(addresses)) addresses.push_back(address);
  }
  return addresses;
}

Owned<ibv_context> find_soft_device(const std::function<bool(ibv_context&)>& wanted) {
  const Owned<ibv_device* []> devices { anyverbs_get_soft_device_list(nullptr) };
  for (std::size_t at = 0; devices && devices[at] != nullptr; ++at) {
    Owned<ibv_context> context{ibv_open_device(devices[at])};
    if (context && wanted(*context)) return context;
  }
  return nullptr;
}

}  // namespace anyverbs::frontend
