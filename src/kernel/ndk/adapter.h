#pragma once

#include "ndk/face.h"

namespace anyverbs::ndk {

// Below the engine's own limits, since queues are in non-paged memory.
inline constexpr NDK_ADAPTER_INFO kLimits{
    .Version = kVersion,
    .MaxRegistrationSize = SIZE_T{1} << 40,
    .MaxWindowSize = SIZE_T{1} << 40,
    .FRMRPageCount = 4096,
    .MaxInitiatorRequestSge = engine::kMaxSegments,
    .MaxReceiveRequestSge = engine::kMaxSegments,
    .MaxReadRequestSge = engine::kMaxSegments,
    .MaxTransferLength = engine::kMaxMessageBytes,
    .MaxInlineDataSize = 256,
    .MaxInboundReadLimit = engine::kMaxReads,
    .MaxOutboundReadLimit = engine::kMaxReads,
    .MaxReceiveQueueDepth = 16384,
    .MaxInitiatorQueueDepth = 16384,
    .MaxSrqDepth = 16384,
    .MaxCqDepth = 1 << 18,
    .LargeRequestThreshold = 64 * 1024,
    .MaxCallerData = 56,
    .MaxCalleeData = 148,
    .AdapterFlags =
        NDK_ADAPTER_FLAG_IN_ORDER_DMA_SUPPORTED | NDK_ADAPTER_FLAG_RDMA_READ_SINK_NOT_REQUIRED |
        NDK_ADAPTER_FLAG_CQ_RESIZE_SUPPORTED | NDK_ADAPTER_FLAG_LOOPBACK_CONNECTIONS_SUPPORTED,
    .RdmaTechnology = NdkRoCEv2};

class Adapter final : public Faced<Adapter, NDK_ADAPTER, NdkObjectTypeAdapter> {
 public:
  static const NDK_ADAPTER_DISPATCH kDispatch;

  Adapter(Host& host, std::uint32_t interface_index, List<Adapter>& all);

  std::uint32_t interface_index() const { return interface_index_; }
  bool is_shutting_down() const { return shutting_down_; }
  // Takes the lock itself, and waits.
  void shut_down();

 private:
  friend class Object;

  Callback take_callback() override { return std::exchange(barrier_, {}); }

  NTSTATUS create_cq(ULONG depth, NDK_FN_CQ_NOTIFICATION_CALLBACK notify, void* notify_context,
                     GROUP_AFFINITY*, NDK_FN_CREATE_COMPLETION, void*, NDK_CQ** created);
  NTSTATUS create_pd(NDK_FN_CREATE_COMPLETION, void*, NDK_PD** created);
  NTSTATUS create_shared_endpoint(SOCKADDR* address, ULONG bytes, NDK_FN_CREATE_COMPLETION, void*,
                                  NDK_SHARED_ENDPOINT** created);
  NTSTATUS create_connector(NDK_FN_CREATE_COMPLETION, void*, NDK_CONNECTOR** created);
  NTSTATUS create_listener(NDK_FN_CONNECT_EVENT_CALLBACK on_request, void* request_context,
                           NDK_FN_CREATE_COMPLETION, void*, NDK_LISTENER** created);

  std::uint32_t interface_index_;
  Hook<Adapter> in_host_{this};
  List<Object> objects_;  // Newest first.
  bool shutting_down_ = false;
  Callback barrier_;
};

}  // namespace anyverbs::ndk
