#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/ip_address.h"
#include "base/result.h"
#include "os/handle.h"

namespace anyverbs::os {

struct Interface {
  std::string name;
  std::uint32_t index = 0;
  std::uint32_t mtu = 0;
  std::array<std::uint8_t, 6> hardware_address{};
  std::vector<IpAddress> addresses;
  bool up = false;
  bool loopback = false;
};

// Those of this network namespace, in the system's order.
Result<std::vector<Interface>> interfaces();

inline bool has_address(const IpAddress& address) {
  const Result<std::vector<Interface>> all = interfaces();
  return std::ranges::any_of(*all, [&](const Interface& interface) {
    return std::ranges::count(interface.addresses, address) != 0;
  });
}

// Readable when an interface or an address has changed.
class InterfaceNotices {
 public:
  Status open();
  const Handle& handle() const { return socket_; }
  // Whether any has come since the last call. Does not wait.
  bool take() const;

 private:
  Handle socket_;
};

// The index of the interface that the default route leaves by, IPv4's before IPv6's; or zero.
std::uint32_t default_route_interface();

using AddressText = std::array<char, 46>;
AddressText to_text(const IpAddress& address);

}  // namespace anyverbs::os
