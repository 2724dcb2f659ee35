#include "netdirect/description.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "common/port.h"
#include "engine/limits.h"
#include "netdirect/extension.h"
#include "netdirect/keys.h"
#include "netdirect/switchboard.h"
#include "os/clock.h"

namespace anyverbs::netdirect {
namespace {

constexpr ULONG kMost = std::numeric_limits<int>::max();
// Each connection asks many times, and listing them takes milliseconds under Wine.
constexpr std::uint64_t kLifetimeOfInterfaces = 100 * kMillisecond;

// Programs add one to a limit, to see that it is one.
int limit(ULONG value, ULONG most = kMost - 1) { return static_cast<int>(std::min(value, most)); }

}  // namespace

void Description::update(std::vector<os::SocketAddress> addresses) {
  std::ranges::stable_sort(addresses, {}, [](const os::SocketAddress& address) {
    return std::pair{!address.is_v4(), address.address().is_v6_link_local()};
  });
  const std::lock_guard guard{mutex_};
  if (withdrawn_) addresses.clear();
  for (std::optional<os::SocketAddress>& gid : gids_) {
    const auto is_it = [&](const auto& address) { return address.address() == gid->address(); };
    if (gid && std::ranges::none_of(addresses, is_it)) {
      gid.reset();
    }
  }
  if (!gids_[0] && !addresses.empty()) std::fill_n(gids_.begin(), kCopiesOfFirstGid, addresses[0]);
  for (const os::SocketAddress& address : addresses) {
    const auto is_it = [&](const auto& gid) { return gid && gid->address() == address.address(); };
    auto* const free = std::ranges::find_if(gids_, std::logical_not{});
    if (free != gids_.end() && std::ranges::none_of(gids_, is_it)) *free = address;
  }
}

void Description::withdraw() {
  withdrawn_ = true;
  update({});
}

// The adapter's id is all that names it. The bit marks it as locally administered.
std::array<std::uint8_t, 8> Description::guid() const {
  auto guid = std::bit_cast<std::array<std::uint8_t, 8>>(__builtin_bswap64(info_.AdapterId));
  guid[0] |= 2;
  return guid;
}

ibv_device_attr Description::device() const {
  ibv_device_attr device{};
  device.node_guid = device.sys_image_guid = std::bit_cast<std::uint64_t>(guid());
  device.vendor_id = info_.VendorId;
  device.vendor_part_id = info_.DeviceId;
  device.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_SYS_IMAGE_GUID;
  device.phys_port_cnt = 1;
  device.max_pkeys = 1;
  device.atomic_cap = IBV_ATOMIC_NONE;

  device.max_mr_size = info_.MaxRegistrationSize;
  device.page_size_cap = ~std::uint64_t{0xFFF};
  // NetworkDirect gives no limit for the number of objects. These are ours.
  device.max_mr = Keys::kCapacity;
  device.max_qp = Switchboard::kCapacity;
  device.max_pd = device.max_cq = kMost;
  if (info_.MaxWindowSize != 0) {
    device.device_cap_flags |= IBV_DEVICE_MEM_WINDOW;
    device.max_mw = kMost;
  }

  device.max_qp_wr = limit(
      std::min(Extension::usable_depth(info_.MaxInitiatorQueueDepth), info_.MaxReceiveQueueDepth));
  device.max_sge = limit(std::min(info_.MaxInitiatorSge, info_.MaxReceiveSge));
  device.max_sge_rd = limit(info_.MaxReadSge, device.max_sge);
  device.max_cqe = limit(info_.MaxCompletionQueueDepth);
  device.max_qp_rd_atom = limit(info_.MaxInboundReadLimit, engine::kMaxReads);
  device.max_qp_init_rd_atom = limit(info_.MaxOutboundReadLimit, engine::kMaxReads);
  device.max_res_rd_atom = device.max_qp_rd_atom * device.max_qp;
  if (info_.MaxSharedReceiveQueueDepth != 0) {
    device.max_srq = kMost;
    device.max_srq_wr = limit(info_.MaxSharedReceiveQueueDepth);
    device.max_srq_sge = limit(info_.MaxReceiveSge);
    if (!Extension::wanted()) device.device_cap_flags |= IBV_DEVICE_SRQ_RESIZE;
  }
  return device;
}

std::optional<os::Interface> Description::interface_with(const IpAddress& address) const {
  const auto has_it = [&](const os::Interface& candidate) {
    return std::ranges::count(candidate.addresses, address) != 0;
  };
  const std::lock_guard guard{interfaces_mutex_};
  if (os::now() >= interfaces_stale_at_ || std::ranges::none_of(interfaces_, has_it)) {
    Result<std::vector<os::Interface>> listed = os::interfaces();
    interfaces_ = std::move(*listed);
    interfaces_stale_at_ = os::now() + kLifetimeOfInterfaces;
  }
  const auto found = std::ranges::find_if(interfaces_, has_it);
  return found != interfaces_.end() ? std::optional{*found} : std::nullopt;
}

// NetworkDirect shows no port, so this one is the network interface that has the address.
ibv_port_attr Description::port() const {
  const Result<os::SocketAddress> address = any_address();
  const auto carrier = address ? interface_with(address->address()) : std::nullopt;
  return ethernet_port(carrier && carrier->up, carrier ? roce_mtu(carrier->mtu) : IBV_MTU_1024,
                       info_.MaxTransferLength, kGids);
}

Result<ibv_gid_entry> Description::gid(std::uint32_t index) const {
  const Result<os::SocketAddress> address = address_at(index);
  if (!address) return address.error();
  ibv_gid_entry entry{.gid_index = index, .port_num = kOnlyPort, .gid_type = IBV_GID_TYPE_ROCE_V2};
  std::ranges::copy(address->address().bytes, entry.gid.raw);
  if (const auto carrier = interface_with(address->address())) entry.ndev_ifindex = carrier->index;
  return entry;
}

Result<os::SocketAddress> Description::address_at(std::uint32_t index) const {
  if (index >= kGids) return invalid("the GID index is past the end of the table");
  const std::lock_guard guard{mutex_};
  const std::optional<os::SocketAddress>& gid = gids_[index];
  if (!gid) return Error{Errc::kNoData, "there is no GID at that index"};
  return beside(*gid, gid->address(), 0);
}

Result<std::uint8_t> Description::index_of(const IpAddress& address) const {
  for (std::uint8_t index = 0; index < kGids; ++index) {
    const Result<os::SocketAddress> gid = address_at(index);
    if (gid && gid->address() == address) return index;
  }
  return Error{Errc::kNoAddress, "the adapter does not have that address"};
}

Result<os::SocketAddress> Description::any_address() const {
  const Result<os::SocketAddress> first = address_at(0);
  return first ? first : Error{Errc::kNoAddress, "the adapter has no address"};
}

os::SocketAddress beside(const os::SocketAddress& local, const IpAddress& address,
                         std::uint16_t port) {
  return {address, port, address.is_v6_link_local() && !local.is_v4() ? local.v6.sin6_scope_id : 0};
}

}  // namespace anyverbs::netdirect
