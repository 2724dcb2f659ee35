// What the ports of all our devices have in common.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include "base/result.h"
#include "wire/network_header.h"
#include "wire/packet.h"

namespace anyverbs {

inline constexpr std::uint32_t kOnlyPort = 1;
inline constexpr Error kNoSuchPort = invalid("the only port is 1");

constexpr std::uint32_t mtu_bytes(ibv_mtu mtu) {
  return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128U << mtu : 0;
}

constexpr ibv_mtu roce_mtu(std::uint32_t interface_mtu) {
  constexpr std::uint32_t kOverhead =
      wire::kIpv6Bytes + wire::kUdpBytes + wire::kMaxHeaderBytes + wire::kIcrcBytes;
  for (const ibv_mtu mtu : {IBV_MTU_4096, IBV_MTU_2048, IBV_MTU_1024, IBV_MTU_512}) {
    if (mtu_bytes(mtu) + kOverhead <= interface_mtu) return mtu;
  }
  return IBV_MTU_256;
}

// Scripts hard-code GID index 0, 1 or 3.
inline constexpr std::size_t kCopiesOfFirstGid = 4;

// The port of a device that stands on a network interface.
constexpr ibv_port_attr ethernet_port(bool up, ibv_mtu mtu, std::uint32_t most_message_bytes,
                                      std::size_t gids) {
  constexpr std::uint8_t kDisabled = 3;
  constexpr std::uint8_t kLinkUp = 5;
  constexpr std::uint8_t kOneLane = 1;
  constexpr std::uint8_t kTenGigabits = 4;  // Nominal: a port has to state some speed.
  ibv_port_attr port{};
  port.state = up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  port.phys_state = up ? kLinkUp : kDisabled;
  port.link_layer = IBV_LINK_LAYER_ETHERNET;
  port.port_cap_flags = IBV_PORT_IP_BASED_GIDS;
  port.max_mtu = IBV_MTU_4096;
  port.active_mtu = mtu;
  port.max_msg_sz = most_message_bytes;
  port.gid_tbl_len = static_cast<int>(gids);
  port.pkey_tbl_len = 1;
  port.max_vl_num = 1;
  port.active_width = kOneLane;
  port.active_speed = kTenGigabits;
  return port;
}

}  // namespace anyverbs
