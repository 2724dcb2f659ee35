#include "soft/description.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <string_view>

#include "engine/limits.h"
#include "soft/local/block.h"
#include "soft/multicast/group.h"

namespace anyverbs::soft {
namespace {

constexpr std::size_t kMinTableLength = 16;
constexpr std::size_t kSpareEntries = 8;
constexpr std::size_t kMaxTableLength = 256;

// A locally administered identifier, which no maker owns.
constexpr std::uint32_t kVendor = 0x02'4156;
constexpr int kLimitedByMemory = std::numeric_limits<int>::max();

// The main IPv4 address; then IPv6, link-local last; then other IPv4 addresses.
std::vector<IpAddress> in_table_order(std::vector<IpAddress> addresses) {
  if (addresses.empty()) return addresses;
  std::ranges::stable_sort(addresses, {}, [](const IpAddress& address) {
    return std::pair{!address.is_v4(), address.is_v6_link_local()};
  });
  const auto others = addresses.begin() + 1;
  std::rotate(others, std::find_if_not(others, addresses.end(), std::mem_fn(&IpAddress::is_v4)),
              addresses.end());
  return addresses;
}

bool contains(const std::vector<IpAddress>& addresses, const IpAddress& address) {
  return std::ranges::find(addresses, address) != addresses.end();
}

}  // namespace

// An EUI-64. Loopback and tunnels have no hardware address, so their index stands in.
std::array<std::uint8_t, 8> guid_of(const os::Interface& interface) {
  std::array<std::uint8_t, 6> mac = interface.hardware_address;
  if (mac == decltype(mac){}) {
    mac[4] = static_cast<std::uint8_t>(interface.index >> 8);
    mac[5] = static_cast<std::uint8_t>(interface.index);
  }
  return {
      static_cast<std::uint8_t>(mac[0] ^ 2), mac[1], mac[2], 0xFF, 0xFE, mac[3], mac[4], mac[5]};
}

Description::Description(const os::Interface& interface)
    : interface_{interface.index},
      loopback_{interface.loopback},
      mtu_{roce_mtu(interface.mtu)},
      guid_{guid_of(interface)},
      gids_(std::clamp(kCopiesOfFirstGid + interface.addresses.size() + kSpareEntries,
                       kMinTableLength, kMaxTableLength)) {
  update(interface);
}

Description::Changes Description::update(const os::Interface& interface) {
  const std::vector<IpAddress> addresses = in_table_order(interface.addresses);
  std::vector<IpAddress> gids = gids_;
  std::ranges::replace_if(
      gids, [&](const IpAddress& gid) { return !contains(addresses, gid); }, IpAddress{});
  // While an IPv4 address is being replaced, the first entries wait for the new one.
  if (gids.front() == IpAddress{} && !addresses.empty() &&
      (addresses.front().is_v4() || !contains(gids, addresses.front()))) {
    std::fill_n(gids.begin(), kCopiesOfFirstGid, addresses.front());
  }
  for (const IpAddress& address : addresses) {
    const auto free = std::find(gids.begin() + kCopiesOfFirstGid, gids.end(), IpAddress{});
    if (free != gids.end() && !contains(gids, address)) *free = address;
  }

  const Changes changes{up_ != interface.up, gids != gids_};
  gids_ = std::move(gids);
  up_ = interface.up;
  if (interface.index != 0) interface_ = interface.index;
  if (interface.mtu != 0) mtu_ = roce_mtu(interface.mtu);
  return changes;
}

ibv_device_attr Description::device() const {
  ibv_device_attr device{};
  std::string_view{ANYVERBS_VERSION}.copy(device.fw_ver, sizeof device.fw_ver - 1);
  device.node_guid = device.sys_image_guid = std::bit_cast<std::uint64_t>(guid_);
  device.vendor_id = kVendor;
  device.vendor_part_id = 1;
  device.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_SYS_IMAGE_GUID |
                            IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_PORT_ACTIVE_EVENT |
                            IBV_DEVICE_XRC | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  device.phys_port_cnt = 1;
  device.max_pkeys = 1;
  // An ACK may be held for a millisecond or two: 4.096 us times two to this power.
  device.local_ca_ack_delay = 10;

  device.max_mr_size = std::numeric_limits<std::uint64_t>::max();
  device.page_size_cap = ~std::uint64_t{0xFFF};
  device.max_mr = device.max_mw = engine::kMaxRegions;
  device.max_pd = device.max_cq = device.max_ah = kLimitedByMemory;
  device.max_srq = engine::kMaxSharedQueues;
  device.max_mcast_grp = multicast::kMaxGroups;
  device.max_mcast_qp_attach = multicast::kMaxQueuePairsPerGroup;
  device.max_total_mcast_qp_attach = multicast::kMaxGroups * multicast::kMaxQueuePairsPerGroup;
  device.max_qp = local::kMaxQueuePairs;
  device.max_qp_wr = device.max_srq_wr = engine::kMaxQueueDepth;
  device.max_sge = device.max_sge_rd = device.max_srq_sge = engine::kMaxSegments;
  device.max_cqe = engine::kMaxCompletions;
  device.max_qp_rd_atom = device.max_qp_init_rd_atom = engine::kMaxReads;
  device.max_res_rd_atom = engine::kMaxReads * local::kMaxQueuePairs;
  // They are the CPU's own and so are global, but programs test for this value alone.
  device.atomic_cap = IBV_ATOMIC_HCA;
  return device;
}

ibv_device_attr_ex Description::device_ex() const {
  ibv_device_attr_ex extended{.orig_attr = device()};
  constexpr std::uint32_t kOnDemandMessages =
      IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
  constexpr std::uint32_t kOnDemandAll =
      kOnDemandMessages | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
  extended.odp_caps = {
      IBV_ODP_SUPPORT,
      {kOnDemandAll, kOnDemandMessages | IBV_ODP_SUPPORT_WRITE, kOnDemandMessages}};
  extended.xrc_odp_caps = kOnDemandAll & ~IBV_ODP_SUPPORT_RECV;
  extended.completion_timestamp_mask = std::numeric_limits<std::uint64_t>::max();
  extended.hca_core_clock = 1'000'000;  // In kHz: a tick is a nanosecond.
  extended.device_cap_flags_ex = extended.orig_attr.device_cap_flags;
  extended.phys_port_cnt_ex = extended.orig_attr.phys_port_cnt;
  return extended;
}

ibv_port_attr Description::port() const {
  return ethernet_port(up_, mtu_, engine::kMaxMessageBytes, gids_.size());
}

Result<ibv_gid_entry> Description::gid(std::uint32_t index) const {
  if (index >= gids_.size()) return invalid("the GID index is past the end of the table");
  if (gids_[index] == IpAddress{}) return Error{Errc::kNoData, "there is no GID at that index"};
  ibv_gid_entry entry{.gid_index = index,
                      .port_num = kOnlyPort,
                      .gid_type = IBV_GID_TYPE_ROCE_V2,
                      .ndev_ifindex = interface_};
  std::ranges::copy(gids_[index].bytes, entry.gid.raw);
  return entry;
}

// Programs written for InfiniBand send to an ff00:: group from whichever GID they have.
IpAddress Description::source_for_group(const IpAddress& group, const IpAddress& asked) const {
  if (asked.is_v4() == group.is_v4()) return asked;
  const auto other = std::ranges::find_if(gids_, [&](const IpAddress& gid) {
    return gid != IpAddress{} && gid.is_v4() == group.is_v4();
  });
  return other != gids_.end() ? *other : asked;
}

Result<wire::Route> Description::route(const ibv_ah_attr& path) const {
  if (path.port_num != kOnlyPort) return kNoSuchPort;
  wire::Route route{gids_.front(), gids_.front()};
  if (path.is_global != 0) {
    if (const Result<ibv_gid_entry> source = gid(path.grh.sgid_index); !source) {
      return source.error().code == Errc::kNoData ? invalid("there is no GID at sgid_index")
                                                  : source.error();
    }
    route = {.source = gids_[path.grh.sgid_index],
             .traffic_class = path.grh.traffic_class,
             .hop_limit = path.grh.hop_limit};
    std::ranges::copy(path.grh.dgid.raw, route.destination.bytes.begin());
  }
  if (route.destination.is_unspecified()) return invalid("the destination GID is zero");
  if (route.destination.is_multicast()) {
    route.source = source_for_group(route.destination, route.source);
    route.scope = interface_;
    return route;
  }
  if (route.source.is_v4() != route.destination.is_v4()) {
    return invalid("one of the two GIDs is IPv4 and the other IPv6");
  }
  if (route.source.is_v6_link_local() || route.destination.is_v6_link_local()) {
    route.scope = interface_;
  }
  return route;
}

}  // namespace anyverbs::soft
