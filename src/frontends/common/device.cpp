#include "common/device.h"

#include <anyverbs/soft.h>

#include <algorithm>
#include <cstring>

namespace anyverbs::frontend {
namespace {

constexpr std::uint8_t kUsualHopLimit = 64;
constexpr std::size_t kLidOffset = sizeof(ibv_gid) - sizeof(std::uint16_t);

ibv_device* find_in(const Owned<ibv_device*[]>& devices, auto wanted) {
  for (std::size_t at = 0; devices && devices[at] != nullptr; ++at) {
    if (wanted(*devices[at])) return devices[at];
  }
  return nullptr;
}

bool same_gid(const ibv_gid& left, const ibv_gid& right) {
  return std::ranges::equal(left.raw, right.raw);
}

// Programs make a GID from a port's GUID by putting the link-local prefix before it.
ibv_gid without_default_prefix(ibv_gid gid) {
  ibv_gid bare = gid;
  bare.global.subnet_prefix = 0;
  return Address::from(gid, 0).is_link_local() && !Address::from(bare, 0).is_v6() ? bare : gid;
}

std::optional<ibv_gid_entry> source_toward(ibv_context& context, const Address& peer,
                                           const ibv_gid& preferred) {
  std::vector<ibv_gid_entry> gids = gids_of(context);
  std::erase_if(gids, [&](const auto& own) { return Address::from(own).is_v6() != peer.is_v6(); });
  if (gids.empty()) return {};
  auto found =
      std::ranges::find_if(gids, [&](const auto& own) { return same_gid(own.gid, preferred); });
  if (found == gids.end()) {
    found = std::ranges::find_if(gids, [&](const auto& own) {
      return Address::from(own).is_link_local() == peer.is_link_local();
    });
  }
  return found != gids.end() ? *found : gids.front();
}

}  // namespace

std::vector<Device::Entry> Device::list() {
  std::vector<Entry> entries;
  const std::shared_ptr devices = Owned<ibv_device* []> { ibv_get_device_list(nullptr) };
  for (ibv_device** each = devices.get(); each != nullptr && *each != nullptr; ++each) {
    entries.push_back({(*each)->name, ibv_get_device_guid(*each), {devices, *each}});
  }
  return entries;
}

std::shared_ptr<Device> Device::open(std::uint64_t guid) {
  const std::vector<Entry> entries = list();
  const auto found = std::ranges::find(entries, guid, &Entry::guid);
  return found != entries.end() ? open(*found) : nullptr;
}

std::shared_ptr<Device> Device::open(const Entry& entry) {
  auto device = std::make_shared<Device>();
  device->context_.reset(ibv_open_device(entry.listed.get()));
  if (!device->context_ || ibv_query_device(device->context_.get(), &device->limits_) != 0) {
    return nullptr;
  }
  const Owned<ibv_device* []> soft { anyverbs_get_soft_device_list(nullptr) };
  device->is_soft_ =
      find_in(soft, [&](const ibv_device& each) { return each.name == entry.name; }) != nullptr;
  return device;
}

std::shared_ptr<Device> Device::open(const Address& address) {
  for (const Entry& entry : list()) {
    std::shared_ptr<Device> device = open(entry);
    if (device && address.is_among(addresses_of(device->context()))) return device;
  }
  return nullptr;
}

ibv_port_attr Device::port() const {
  ibv_port_attr attributes{.state = IBV_PORT_DOWN};
  ibv_query_port(context_.get(), kPort, &attributes);
  return attributes;
}

bool Device::on_event(std::function<void(ibv_event_type)> handler) {
  handler_ = std::move(handler);
  return !handler_ || channel() != nullptr;
}

void Device::on_async_event(ibv_event_type type) {
  if (const std::function<void(ibv_event_type)> handler = handler_) handler(type);
}

Address Device::address() const {
  ibv_gid_entry first{};
  if (ibv_query_gid_ex(context_.get(), kPort, 0, &first, 0) != 0) return {};
  return Address::from(first);
}

std::optional<Address> Device::address_toward(const Address& peer, const ibv_gid& preferred) const {
  const std::optional<ibv_gid_entry> source = source_toward(*context_, peer, preferred);
  return source ? std::optional{Address::from(*source)} : std::nullopt;
}

std::uint16_t Device::lid_of(const ibv_gid& gid) {
  return static_cast<std::uint16_t>(gid.raw[kLidOffset] << 8 | gid.raw[kLidOffset + 1]);
}

Address Device::host_of(const Destination& destination) const {
  ibv_gid_entry host{};
  ibv_query_gid_ex(context_.get(), kPort, 0, &host, 0);
  if (destination.gid) {
    host.gid = without_default_prefix(*destination.gid);
  } else if (const std::uint16_t lid = htons(destination.lid); lid != 0) {
    std::memcpy(&host.gid.raw[kLidOffset], &lid, sizeof lid);
  }
  return Address::from(host);
}

std::optional<ibv_ah_attr> Device::route(const Destination& destination) const {
  const Address peer = host_of(destination);
  const std::optional<ibv_gid_entry> source = source_toward(*context_, peer, destination.source);
  if (!source) return {};
  return ibv_ah_attr{
      .grh = {.dgid = peer.gid(),
              .flow_label = destination.flow_label,
              .sgid_index = static_cast<std::uint8_t>(source->gid_index),
              .hop_limit = destination.hop_limit != 0 ? destination.hop_limit : kUsualHopLimit,
              .traffic_class = destination.traffic_class},
      .is_global = 1,
      .port_num = kPort};
}

Destination Device::describe(const ibv_ah_attr& route) const {
  if (route.is_global == 0) return {};
  Destination destination{.lid = lid_of(route.grh.dgid),
                          .gid = route.grh.dgid,
                          .flow_label = route.grh.flow_label,
                          .hop_limit = route.grh.hop_limit,
                          .traffic_class = route.grh.traffic_class};
  ibv_query_gid(context_.get(), kPort, route.grh.sgid_index, &destination.source);
  return destination;
}

}  // namespace anyverbs::frontend
