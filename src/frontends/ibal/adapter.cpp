#include "adapter.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <limits>
#include <span>

namespace anyverbs::ibal {
namespace {

// What a Description begins with. The GIDs follow.
struct FixedPart {
  ib_ca_attr_t adapter;
  ib_port_attr_t port;
  std::uint32_t page_size;
  ib_net16_t pkey;
};

template <class Narrow>
Narrow at_most(std::int64_t value) {
  return static_cast<Narrow>(
      std::clamp<std::int64_t>(value, 0, std::numeric_limits<Narrow>::max()));
}

ib_ca_attr_t adapter_attributes(const Device& device) {
  const ibv_device_attr& limits = device.limits();
  const auto count = at_most<std::uint32_t>;
  return {
      .ca_guid = device.guid(),
      .vend_id = limits.vendor_id,
      .dev_id = static_cast<std::uint16_t>(limits.vendor_part_id),
      .revision = static_cast<std::uint16_t>(limits.hw_ver),
      .max_qps = count(limits.max_qp),
      .max_wrs = count(limits.max_qp_wr),
      .max_sges = count(limits.max_sge),
      .max_cqs = count(limits.max_cq),
      .max_cqes = count(limits.max_cqe),
      .max_pds = count(limits.max_pd),
      .init_regions = count(limits.max_mr),
      .init_region_size = limits.max_mr_size,
      .init_windows = count(limits.max_mw),
      .max_addr_handles = count(limits.max_ah),
      .max_partitions = 1,
      .atomicity = static_cast<ib_atomic_t>(limits.atomic_cap),
      .max_qp_resp_res = at_most<std::uint8_t>(limits.max_qp_rd_atom),
      .max_resp_res = at_most<std::uint8_t>(limits.max_res_rd_atom),
      .max_qp_init_depth = at_most<std::uint8_t>(limits.max_qp_init_rd_atom),
      .max_mcast_grps = count(limits.max_mcast_grp),
      .max_mcast_qps = count(limits.max_total_mcast_qp_attach),
      .max_qps_per_mcast_grp = count(limits.max_mcast_qp_attach),
      .max_srq = count(limits.max_srq),
      .max_srq_wrs = count(limits.max_srq_wr),
      .max_srq_sges = count(limits.max_srq_sge),
      .local_ack_delay = limits.local_ca_ack_delay,
      .av_port_check = TRUE,
      .modify_srq_depth = (limits.device_cap_flags & IBV_DEVICE_SRQ_RESIZE) != 0,
      .port_active_event_support = (limits.device_cap_flags & IBV_DEVICE_PORT_ACTIVE_EVENT) != 0,
      .system_image_guid_support = limits.sys_image_guid != 0,
      .system_image_guid = limits.sys_image_guid,
      .num_page_sizes = 1,
      .num_ports = 1};
}

ib_port_attr_t port_attributes(const Device& device) {
  const ibv_port_attr port = device.port();
  return {.port_guid = device.port_guid(),
          .port_num = kPort,
          .mtu = static_cast<std::uint8_t>(port.active_mtu),
          .transport = RDMA_TRANSPORT_RDMAOE,
          .max_msg_size = port.max_msg_sz,
          .lid = cl_hton16(device.lid()),
          .active_width = port.active_width,
          .max_vls = 1,
          .link_state = static_cast<std::uint8_t>(port.state),
          .active_speed = std::min<std::uint8_t>(port.active_speed, IB_LINK_SPEED_ACTIVE_10),
          .phys_state = port.phys_state,
          .cap = {.cm = TRUE},
          .num_pkeys = 1};
}

Status describe_into(const Device& device, ib_ca_attr_t* attributes, std::uint32_t& bytes) {
  Description description{device};
  const std::uint32_t room = std::exchange(bytes, description.attributes().size);
  if (attributes == nullptr || room < bytes) return IB_INSUFFICIENT_MEMORY;
  ib_copy_ca_attr(attributes, &description.attributes());
  return IB_SUCCESS;
}

Status refuse_guid() { return refuse(IB_INVALID_GUID, "no adapter has that GUID"); }

Status guid_by_gid(ib_al_handle_t al, const ib_gid_t* gid, ib_net64_t* guid,
                   std::uint64_t (Device::*guid_of)() const) {
  return with<Layer>(al, {gid, guid}, [&](Layer& /*layer*/) {
    const std::shared_ptr<Device> device =
        find_device([&](const Device& each) { return has_gid(each, *gid); });
    if (!device) return IB_NOT_FOUND;
    *guid = ((*device).*guid_of)();
    return IB_SUCCESS;
  });
}

}  // namespace

std::vector<std::shared_ptr<Device>> open_devices() {
  std::vector<std::shared_ptr<Device>> devices;
  for (const Device::Entry& entry : Device::list()) {
    if (auto device = Device::open(entry)) devices.push_back(std::move(device));
  }
  return devices;
}

std::shared_ptr<Device> find_device(const std::function<bool(const Device&)>& wanted) {
  for (const Device::Entry& entry : Device::list()) {
    if (auto device = Device::open(entry); device && wanted(*device)) return device;
  }
  return nullptr;
}

bool has_gid(const Device& device, const ib_gid_t& gid) {
  return device.host_of({.gid = to_verbs(gid)}).is_among(frontend::addresses_of(device.context()));
}

Description::Description(const Device& device) {
  const std::vector<Address> addresses = frontend::addresses_of(device.context());
  const std::size_t bytes = sizeof(FixedPart) + addresses.size() * sizeof(ib_gid_t);
  words_.resize(bytes / sizeof(std::uint64_t));
  constexpr std::uint32_t kPageBytes = 4096;
  auto* const fixed = new (words_.data())
      FixedPart{adapter_attributes(device), port_attributes(device), kPageBytes, IB_DEFAULT_PKEY};
  fixed->adapter.size = static_cast<std::uint32_t>(bytes);
  fixed->adapter.p_page_size = &fixed->page_size;
  fixed->adapter.p_port_attr = &fixed->port;
  fixed->port.p_pkey_table = &fixed->pkey;
  fixed->port.p_gid_table = reinterpret_cast<ib_gid_t*>(fixed + 1);
  fixed->port.num_gids = static_cast<std::uint16_t>(addresses.size());
  std::ranges::transform(addresses, fixed->port.p_gid_table,
                         [](const Address& each) { return from_verbs(each.gid()); });
}

}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

ib_ca_attr_t* ib_copy_ca_attr(ib_ca_attr_t* to, const ib_ca_attr_t* from) {
  std::memcpy(to, from, from->size);
  const auto move = [&]<class Table>(Table*& table) {
    const std::ptrdiff_t offset =
        reinterpret_cast<char*>(table) - reinterpret_cast<const char*>(from);
    table = reinterpret_cast<Table*>(reinterpret_cast<char*>(to) + offset);
  };
  move(to->p_page_size);
  move(to->p_port_attr);
  for (ib_port_attr_t& port : std::span{to->p_port_attr, to->num_ports}) {
    move(port.p_gid_table);
    move(port.p_pkey_table);
  }
  return to;
}

Status ib_get_ca_guids(ib_al_handle_t al, ib_net64_t* guids, size_t* count) {
  return with<Layer>(al, {count}, [&](Layer& /*layer*/) {
    const std::vector<Device::Entry> entries = Device::list();
    const std::size_t room = std::exchange(*count, entries.size());
    if (guids == nullptr || room < entries.size()) return IB_INSUFFICIENT_MEMORY;
    std::ranges::transform(entries, guids, &Device::Entry::guid);
    return IB_SUCCESS;
  });
}

Status ib_get_guid(ib_al_handle_t al, uint32_t index, ib_pnp_class_t kind, uint64_t conditions,
                   ib_net64_t* guid) {
  return with<Layer>(al, {guid}, [&](Layer& /*layer*/) {
    if (kind != IB_PNP_CA && kind != IB_PNP_PORT)
      return refuse(IB_UNSUPPORTED, "only adapters and ports have GUIDs");
    const auto devices = open_devices();
    const bool is_any = index == static_cast<uint32_t>(IB_ANY_INDEX);
    if (!is_any && index >= devices.size()) return IB_INVALID_INDEX;
    for (const auto& device : is_any ? std::span{devices} : std::span{devices}.subspan(index, 1)) {
      if ((conditions & IB_DEV_PORT_ACTIVE) != 0 && device->port().state != IBV_PORT_ACTIVE)
        continue;
      *guid = kind == IB_PNP_CA ? device->guid() : device->port_guid();
      return IB_SUCCESS;
    }
    return IB_NO_MATCH;
  });
}

Status ib_get_ca_by_gid(ib_al_handle_t al, const ib_gid_t* gid, ib_net64_t* guid) {
  return guid_by_gid(al, gid, guid, &Device::guid);
}

Status ib_get_port_by_gid(ib_al_handle_t al, const ib_gid_t* gid, ib_net64_t* guid) {
  return guid_by_gid(al, gid, guid, &Device::port_guid);
}

Status ib_query_ca(ib_ca_handle_t ca, ib_ca_attr_t* attributes, uint32_t* bytes) {
  return with<Adapter>(ca, {bytes}, [&](Adapter& adapter) {
    return describe_into(*adapter.device, attributes, *bytes);
  });
}

Status ib_query_ca_by_guid(ib_al_handle_t al, ib_net64_t guid, ib_ca_attr_t* attributes,
                           uint32_t* bytes) {
  return with<Layer>(al, {bytes}, [&](Layer& /*layer*/) {
    const std::shared_ptr<Device> device = Device::open(guid);
    return device ? describe_into(*device, attributes, *bytes) : refuse_guid();
  });
}

Status ib_open_ca(ib_al_handle_t al, ib_net64_t guid, ib_pfn_event_cb_t on_event,
                  const void* context, ib_ca_handle_t* opened) {
  return with<Layer>(al, {opened}, [&](Layer& layer) {
    auto adapter = std::make_shared<Adapter>();
    adapter->device = Device::open(guid);
    if (!adapter->device) return refuse_guid();
    const auto tell = [self = adapter.get(), on_event](ibv_event_type type) {
      self->report(on_event, type);
    };
    if (!adapter->device->on_event(tell)) return fail(ENOMEM, "watch the adapter");
    *opened = Object::adopt(layer, std::move(adapter), context).as<ib_ca_handle_t>();
    return IB_SUCCESS;
  });
}

Status ib_close_ca(ib_ca_handle_t ca, ib_pfn_destroy_cb_t on_destroyed) {
  return Object::dispose<Adapter>(ca, on_destroyed);
}

Status ib_alloc_pd(ib_ca_handle_t ca, ib_pd_type_t type, const void* context,
                   ib_pd_handle_t* created) {
  return with<Adapter>(ca, {created}, [&](Adapter& adapter) {
    if (type != IB_PDT_NORMAL && type != IB_PDT_UD)
      return refuse(IB_UNSUPPORTED, "there are no special queue pairs to have a domain for");
    auto domain = std::make_shared<Domain>();
    domain->device = adapter.device.get();
    domain->verbs.reset(ibv_alloc_pd(&adapter.device->context()));
    if (!domain->verbs) return fail(errno, "make a protection domain");
    *created = Object::adopt(adapter, std::move(domain), context).as<ib_pd_handle_t>();
    return IB_SUCCESS;
  });
}

Status ib_dealloc_pd(ib_pd_handle_t pd, ib_pfn_destroy_cb_t on_destroyed) {
  return Object::dispose<Domain>(pd, on_destroyed);
}
