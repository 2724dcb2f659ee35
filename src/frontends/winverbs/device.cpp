#include "device.h"

#include <cstdlib>

#include "completion_queue.h"
#include "domain.h"

namespace anyverbs::winverbs {
namespace {

// Verbs has the same bits for these.
constexpr DWORD kDevicesOwnFlags = WV_DEVICE_BAD_PKEY_COUNTER | WV_DEVICE_BAD_QKEY_COUNTER |
                                   WV_DEVICE_AH_PORT_CHECKING | WV_DEVICE_PORT_ACTIVE_EVENT |
                                   WV_DEVICE_SYSTEM_IMAGE_GUID | WV_DEVICE_RC_RNR_NAK_GENERATION |
                                   WV_DEVICE_SRQ_RESIZE;

UINT64 firmware_number(const char* text) {
  UINT64 number = 0;
  for (int part = 0; part < 3; ++part) {
    char* end = nullptr;
    number = number << 16 | static_cast<UINT16>(std::strtoul(text, &end, 10));
    text = *end == '.' ? end + 1 : end;
  }
  return number;
}

DWORD flag_of(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_DEVICE_FATAL: return WV_EVENT_ERROR;
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR: return WV_EVENT_STATE;
    // The LID is part of the first address.
    case IBV_EVENT_GID_CHANGE: return WV_EVENT_ADDRESS | WV_EVENT_LINK_ADDRESS;
    default: return 0;
  }
}

HRESULT no_such_port() { return refuse(WV_INVALID_PARAMETER_1, "the only port is number 1"); }

}  // namespace

WV_DEVICE_ATTRIBUTES attributes_of(const frontend::Device& device) {
  const ibv_device_attr& limits = device.limits();
  const auto size = [](int number) { return static_cast<SIZE_T>(number); };
  return {
      .FwVersion = firmware_number(limits.fw_ver),
      .NodeGuid = limits.node_guid,
      .SystemImageGuid = limits.sys_image_guid,
      .VendorId = limits.vendor_id,
      .VendorPartId = limits.vendor_part_id,
      .HwVersion = limits.hw_ver,
      .CapabilityFlags = (limits.device_cap_flags & kDevicesOwnFlags) | WV_DEVICE_BATCH_NOTIFY_CQ,
      .AtomicCapability = static_cast<WV_ATOMIC_CAPABILITIES>(limits.atomic_cap),
      .PageSizeCapabilityFlags = static_cast<DWORD>(limits.page_size_cap),
      .MaxMrSize = limits.max_mr_size,
      .MaxQp = size(limits.max_qp),
      .MaxQpWr = size(limits.max_qp_wr),
      .MaxSge = size(limits.max_sge),
      .MaxCq = size(limits.max_cq),
      .MaxCqEntries = size(limits.max_cqe),
      .MaxMr = size(limits.max_mr),
      .MaxPd = size(limits.max_pd),
      .MaxQpResponderResources = size(limits.max_qp_rd_atom),
      .MaxResponderResources = size(limits.max_res_rd_atom),
      .MaxQpInitiatorDepth = size(limits.max_qp_init_rd_atom),
      .MaxInlineSend = frontend::kUsualInlineBytes,
      .MaxMw = size(limits.max_mw),
      .MaxMulticast = size(limits.max_mcast_grp),
      .MaxQpAttach = size(limits.max_mcast_qp_attach),
      .MaxMulticastQp = size(limits.max_total_mcast_qp_attach),
      .MaxAh = size(limits.max_ah),
      .MaxSrq = size(limits.max_srq),
      .MaxSrqWr = size(limits.max_srq_wr),
      .MaxSrqSge = size(limits.max_srq_sge),
      .MaxPkeys = 1,
      .DeviceType = WvDeviceInfiniband,
      .LocalAckDelay = limits.local_ca_ack_delay,
      .PhysPortCount = 1};
}

HRESULT Device::open(std::shared_ptr<frontend::Device> device) {
  device_ = std::move(device);
  if (device_->on_event([this](ibv_event_type type) { on_event(type); })) return WV_SUCCESS;
  return refuse(WV_INSUFFICIENT_RESOURCES, "the device's events cannot be watched");
}

HRESULT Device::Query(WV_DEVICE_ATTRIBUTES* attributes) {
  if (attributes == nullptr) return null_argument();
  *attributes = attributes_of(*device_);
  return WV_SUCCESS;
}

HRESULT Device::QueryPort(UINT8 port, WV_PORT_ATTRIBUTES* attributes) {
  if (port != frontend::kPort) return no_such_port();
  if (attributes == nullptr) return null_argument();
  const ibv_port_attr now = device_->port();
  *attributes = {.PortCabilityFlags = now.port_cap_flags,
                 .State = static_cast<WV_PORT_STATE>(now.state),
                 .MaxMtu = bytes_in(now.max_mtu),
                 .ActiveMtu = bytes_in(now.active_mtu),
                 .GidTableLength = static_cast<UINT32>(now.gid_tbl_len),
                 .MaxMessageSize = now.max_msg_sz,
                 .BadPkeyCounter = now.bad_pkey_cntr,
                 .QkeyViolationCounter = now.qkey_viol_cntr,
                 .PkeyTableLength = 1,
                 .Lid = turn(device_->lid()),
                 .MaxVls = now.max_vl_num,
                 .SubnetTimeout = now.subnet_timeout,
                 .ActiveWidth = now.active_width,
                 .ActiveSpeed = now.active_speed,
                 .PhysicalState = now.phys_state,
                 .Transport = WvPortTransportRdmaoe};
  return WV_SUCCESS;
}

HRESULT Device::QueryGid(UINT8 port, DWORD index, WV_GID* gid) {
  if (port != frontend::kPort) return no_such_port();
  if (gid == nullptr) return null_argument();
  ibv_gid found{};
  // Programs walk the table until this fails, so it is not worth a line in the log.
  if (ibv_query_gid(&device_->context(), port, saturate<int>(index), &found) != 0) {
    return WV_INVALID_PARAMETER_2;
  }
  *gid = std::bit_cast<WV_GID>(found);
  return WV_SUCCESS;
}

HRESULT Device::FindGid(UINT8 port, WV_GID* gid, DWORD* index) {
  if (port != frontend::kPort) return no_such_port();
  if (gid == nullptr || index == nullptr) return null_argument();
  return controlled([&] {
    for (const ibv_gid_entry& entry : frontend::gids_of(device_->context())) {
      if (!std::ranges::equal(entry.gid.raw, gid->Raw)) continue;
      *index = entry.gid_index;
      return WV_SUCCESS;
    }
    return refuse(WV_INVALID_ADDRESS, "the port does not have this GID");
  });
}

HRESULT Device::QueryPkey(UINT8 port, UINT16 index, NET16* pkey) {
  if (port != frontend::kPort) return no_such_port();
  if (pkey == nullptr) return null_argument();
  if (index != 0) return WV_INVALID_PARAMETER_2;
  *pkey = frontend::kOnlyPkey;
  return WV_SUCCESS;
}

HRESULT Device::FindPkey(UINT8 port, NET16 pkey, UINT16* index) {
  if (port != frontend::kPort) return no_such_port();
  if (index == nullptr) return null_argument();
  if (pkey != frontend::kOnlyPkey) return refuse(WV_INVALID_ADDRESS, "the only P_Key is 0xFFFF");
  *index = 0;
  return WV_SUCCESS;
}

HRESULT Device::CreateCompletionQueue(SIZE_T* entries, IWVCompletionQueue** queue) {
  return create<CompletionQueue>(
      queue, [&](CompletionQueue& made) { return made.open(entries); }, file(), device_);
}

HRESULT Device::AllocateProtectionDomain(IWVProtectionDomain** domain) {
  return create<Domain>(
      domain, [](Domain& made) { return made.open(); }, file(), device_);
}

HRESULT Device::Notify(UINT8 port, OVERLAPPED* overlapped, DWORD* events) {
  return controlled_request(overlapped, [&](OVERLAPPED& pending) {
    if (port != frontend::kPort) return no_such_port();
    if (events == nullptr) return null_argument();
    *events = std::exchange(unreported_, 0);
    if (*events != 0) return WV_SUCCESS;
    waiting_.reserve();
    answers_.push_back(events);
    return waiting_.add(pending);
  });
}

void Device::on_event(ibv_event_type type) {
  unreported_ |= flag_of(type);
  if (unreported_ == 0 || waiting_.empty()) return;
  for (DWORD* const answer : answers_) *answer = unreported_;
  answers_.clear();
  unreported_ = 0;
  waiting_.complete(*file(), WV_SUCCESS);
}

void Device::cancel() {
  answers_.clear();
  waiting_.complete(*file(), WV_CANCELLED);
}

void Device::close() {
  cancel();
  if (device_) device_->on_event(nullptr);
}

}  // namespace anyverbs::winverbs
