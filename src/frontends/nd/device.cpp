#include "device.h"

#include <algorithm>
#include <cerrno>

namespace anyverbs::nd {
namespace {

constexpr ULONG kInlineThresholdBytes = 256;
constexpr ULONG kLargeThresholdBytes = 64 * 1024;
constexpr ULONG kMaxConnectBytes = 56;
constexpr ULONG kMaxRejectBytes = 148;  // Accept could carry more, but they share one limit.

ND2_ADAPTER_INFO limits_from(UINT64 id, const ibv_device_attr& device, const ibv_port_attr& port) {
  const auto sges = std::min<ULONG>(device.max_sge, Device::kMaxSges);
  return {.InfoVersion = ND_VERSION_2,
          .VendorId = static_cast<UINT16>(device.vendor_id),
          .DeviceId = static_cast<UINT16>(device.vendor_part_id),
          .AdapterId = id,
          .MaxRegistrationSize = device.max_mr_size,
          .MaxWindowSize = device.max_mr_size,
          .MaxInitiatorSge = sges,
          .MaxReceiveSge = sges,
          .MaxReadSge = std::min<ULONG>(device.max_sge_rd, sges),
          .MaxTransferLength = port.max_msg_sz,
          .MaxInlineDataSize = Device::kMaxInlineBytes,
          .MaxInboundReadLimit = static_cast<ULONG>(device.max_qp_rd_atom),
          .MaxOutboundReadLimit = static_cast<ULONG>(device.max_qp_init_rd_atom),
          .MaxReceiveQueueDepth = static_cast<ULONG>(device.max_qp_wr),
          .MaxInitiatorQueueDepth = static_cast<ULONG>(device.max_qp_wr),
          .MaxSharedReceiveQueueDepth = static_cast<ULONG>(device.max_srq_wr),
          .MaxCompletionQueueDepth = static_cast<ULONG>(device.max_cqe),
          .InlineRequestThreshold = kInlineThresholdBytes,
          .LargeRequestThreshold = kLargeThresholdBytes,
          .MaxCallerData = kMaxConnectBytes,
          .MaxCalleeData = kMaxRejectBytes,
          .AdapterFlags = ND_ADAPTER_FLAG_IN_ORDER_DMA_SUPPORTED |
                          ND_ADAPTER_FLAG_CQ_RESIZE_SUPPORTED |
                          ND_ADAPTER_FLAG_LOOPBACK_CONNECTIONS_SUPPORTED};
}

}  // namespace

HRESULT Device::open(UINT64 id) {
  context_ = frontend::find_soft_device([&](ibv_context& each) { return id_of(each) == id; });
  if (!context_) return refuse(ND_INVALID_PARAMETER, "no adapter has that id");
  ibv_device_attr device{};
  ibv_port_attr port{};
  if (const int error = ibv_query_device(context_.get(), &device)) return status_of_error(error);
  if (const int error = ibv_query_port(context_.get(), 1, &port)) return status_of_error(error);
  limits_ = limits_from(id, device, port);
  domain_.reset(ibv_alloc_pd(context_.get()));
  return domain_ ? ND_SUCCESS : status_of_error(errno);
}

std::vector<Address> Device::addresses_for(const Address& wanted) const {
  std::vector<Address> matches;
  for (const Address& own : frontend::addresses_of(*context_)) {
    if (wanted.is_wildcard() ? own.is_v6() == wanted.is_v6() : own.same_host(wanted)) {
      matches.push_back(own.with_port(wanted.port()));
    }
  }
  return matches;
}

HRESULT Device::create_id(EventTarget& target, Owned<rdma_cm_id>& id) {
  const int error = cm_events_.create_id(target, {.soft_only = true}, id);
  return error == 0 ? ND_SUCCESS : status_of_error(error);
}

HRESULT Device::create_bound_id(EventTarget& target, Address local, Owned<rdma_cm_id>& id) {
  Owned<rdma_cm_id> owned;
  if (const HRESULT status = create_id(target, owned); status != ND_SUCCESS) return status;
  if (rdma_bind_addr(owned.get(), local.native()) != 0) {
    // The address is ours, so the second of these means that a wildcard has the port.
    if (errno != EADDRINUSE && errno != EADDRNOTAVAIL) return status_of_error(errno);
    return local.port() == 0 ? ND_TOO_MANY_ADDRESSES : ND_SHARING_VIOLATION;
  }
  id = std::move(owned);
  return ND_SUCCESS;
}

}  // namespace anyverbs::nd
