#include "ndk/domain.h"

#include "base/kernel_block.h"
#include "ndk/adapter.h"
#include "ndk/completion_queue.h"
#include "ndk/memory.h"
#include "ndk/queue_pair.h"
#include "ndk/shared_queue.h"

namespace anyverbs::ndk {
namespace {

// Numbers are drawn at random, which is quick while an eighth of them stay free.
constexpr std::uint32_t kNumberBits = 12;
constexpr std::uint32_t kMaxQueuePairs = (1U << kNumberBits) / 8 * 7;

}  // namespace

NTSTATUS ListedRegion::list() {
  const Status added = regions_.add(*this);
  is_listed_ = static_cast<bool>(added);
  token_ = is_listed_ ? grant.key : 0;
  return status_of(added.error());
}

void ListedRegion::unlist() {
  if (std::exchange(is_listed_, false)) regions_.remove(*this);
  token_ = 0;
}

const NDK_PD_DISPATCH Domain::kDispatch{close_entry,
                                        no_extension,
                                        Locked<&Domain::create_mr>::call,
                                        Locked<&Domain::create_mw>::call,
                                        Locked<&Domain::create_srq>::call,
                                        Locked<&Domain::create_qp>::call,
                                        Locked<&Domain::create_qp_with_srq>::call,
                                        Locked<&Domain::give_privileged_token>::call};

Domain::Domain(Adapter& adapter)
    : Faced{adapter.host(), &adapter}, everything_{adapter.host().engine().regions()} {}

NTSTATUS Domain::open() {
  constexpr std::uint64_t kStart = engine::Region::kPageBytes;
  everything_.grant = {.start = kStart,
                       .length = ~std::uint64_t{0} - kStart,
                       .domain = host().new_domain(),
                       .access = engine::kLocalWrite};
  everything_.base = reinterpret_cast<std::byte*>(kStart);
  return everything_.list();
}

NTSTATUS Domain::create_mr(BOOLEAN is_fast, NDK_FN_CREATE_COMPLETION, void*, NDK_MR** created) {
  return hand_over(new Region{*this, is_fast != FALSE}, created);
}

NTSTATUS Domain::create_mw(NDK_FN_CREATE_COMPLETION, void*, NDK_MW** created) {
  return hand_over(new Window{*this}, created,
                   [](Window& window) { return window.keyed().list(); });
}

NTSTATUS Domain::create_srq(ULONG depth, ULONG max_sges, ULONG threshold,
                            NDK_FN_SRQ_NOTIFICATION_CALLBACK notify, void* notify_context,
                            GROUP_AFFINITY*, NDK_FN_CREATE_COMPLETION, void*, NDK_SRQ** created) {
  return hand_over(new SharedQueue{*this, notify, notify_context}, created,
                   [&](SharedQueue& queue) { return queue.open(depth, max_sges, threshold); });
}

NTSTATUS Domain::create_qp(NDK_CQ* receives, NDK_CQ* requests, void* context, ULONG receive_depth,
                           ULONG request_depth, ULONG receive_sges, ULONG request_sges,
                           ULONG inline_bytes, NDK_FN_CREATE_COMPLETION, void*, NDK_QP** created) {
  return create_pair(receives, requests, context,
                     {.sends = {request_depth, request_sges, inline_bytes},
                      .receive_depth = receive_depth,
                      .receive_segments = receive_sges},
                     created);
}

NTSTATUS Domain::create_qp_with_srq(NDK_CQ* receives, NDK_CQ* requests, NDK_SRQ* shared,
                                    void* context, ULONG request_depth, ULONG request_sges,
                                    ULONG inline_bytes, NDK_FN_CREATE_COMPLETION, void*,
                                    NDK_QP** created) {
  SharedQueue* const queue = SharedQueue::of(shared, adapter());
  if (queue == nullptr) return STATUS_INVALID_PARAMETER;
  return create_pair(receives, requests, context,
                     {.shared_queue = queue, .sends = {request_depth, request_sges, inline_bytes}},
                     created);
}

NTSTATUS Domain::create_pair(NDK_CQ* receives, NDK_CQ* requests, void* context,
                             engine::QpSetup setup, NDK_QP** created) {
  setup.receive_cq = CompletionQueue::of(receives, adapter());
  setup.send_cq = CompletionQueue::of(requests, adapter());
  if (setup.receive_cq == nullptr || setup.send_cq == nullptr ||
      setup.receive_depth > kLimits.MaxReceiveQueueDepth ||
      setup.sends.depth > kLimits.MaxInitiatorQueueDepth ||
      setup.sends.max_inline_bytes > kLimits.MaxInlineDataSize) {
    return STATUS_INVALID_PARAMETER;
  }
  if (host().engine().queue_pair_count() == kMaxQueuePairs) return STATUS_INSUFFICIENT_RESOURCES;
  do {
    setup.number = kKernelBlock << kNumberBits | host().random() >> (32 - kNumberBits);
  } while (host().engine().has_queue_pair(setup.number));
  setup.domain = number();
  return hand_over(new QueuePair{*this, setup, context}, created,
                   [](QueuePair& pair) { return pair.open(); });
}

}  // namespace anyverbs::ndk
