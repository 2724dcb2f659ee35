// The groups and ports whose datagrams `anyverbs run --sockets` carries: ANYVERBS_DATAGRAMS.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/ip_address.h"

namespace anyverbs {

struct DatagramName {
  std::optional<IpAddress> group;  // With none, unicast and every group.
  std::uint16_t port = 0;          // Zero for any.

  bool covers(const IpAddress& address, std::uint16_t to_port) const {
    return group.value_or(address) == address && (port == 0 || port == to_port);
  }
};

inline constexpr std::string_view kDatagramNames =
    "multicast groups and ports, with commas between, as in 239.1.2.3,239.1.2.4:5000,"
    "[ff05::7]:5000,6000";

bool parse_datagram_names(std::string_view list, std::vector<DatagramName>& names);

}  // namespace anyverbs
