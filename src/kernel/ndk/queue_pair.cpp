#include "ndk/queue_pair.h"

#include "cm/compose.h"
#include "ndk/adapter.h"
#include "ndk/completion_queue.h"
#include "ndk/connector.h"
#include "ndk/memory.h"
#include "ndk/shared_queue.h"

namespace anyverbs::ndk {
namespace {

using engine::QpState;
using engine::SendRequest;

constexpr std::uint8_t kRnrTimer640Us = 12;

engine::Access access_in(ULONG flags) {
  const auto has = [flags](ULONG flag) { return (flags & flag) != 0; };
  constexpr ULONG kPeersWrite = NDK_OP_FLAG_ALLOW_REMOTE_WRITE & ~NDK_OP_FLAG_ALLOW_LOCAL_WRITE;
  return (has(NDK_OP_FLAG_ALLOW_REMOTE_WRITE | NDK_OP_FLAG_RDMA_READ_SINK) ? engine::kLocalWrite
                                                                           : 0) |
         (has(NDK_OP_FLAG_ALLOW_REMOTE_READ) ? engine::kRemoteRead : 0) |
         (has(kPeersWrite) ? engine::kRemoteWrite : 0);
}

}  // namespace

QueuePair::QueuePair(Domain& domain, const engine::QpSetup& setup, void* context)
    : Faced{domain.host(), &domain.adapter()},
      engine::QueuePair{domain.host().engine(), setup},
      context_{context} {
  succeed(domain);
  succeed(*static_cast<CompletionQueue*>(setup.send_cq));
  succeed(*static_cast<CompletionQueue*>(setup.receive_cq));
  if (setup.shared_queue != nullptr) succeed(*static_cast<SharedQueue*>(setup.shared_queue));
}

QueuePair::~QueuePair() {
  if (!is_open_) return;
  for (engine::CompletionQueue* const queue : {setup().send_cq, setup().receive_cq}) {
    static_cast<CompletionQueue*>(queue)->outlive(number(), context_);
  }
  engine::QueuePair::close();
  if (link_ != nullptr) Links::release(*link_);
}

NTSTATUS QueuePair::open() {
  using namespace engine::field;
  if (const Status made = allocate(); !made) return status_of(made.error());
  is_open_ = true;
  return status_of(
      modify({kState | kPkeyIndex | kPort | kAccess,
              {.state = QpState::kInit, .access = engine::kRemoteRead | engine::kRemoteWrite}})
          .error());
}

NTSTATUS QueuePair::connect(const cm::Connection& connection, std::uint32_t receive_psn,
                            std::uint8_t reads_in, std::uint8_t reads_out) {
  using namespace engine::field;
  if (attributes().state != QpState::kInit) return STATUS_CONNECTION_ABORTED;
  if (link_ == nullptr) link_ = host().links().hold(connection.terms.route.destination);
  if (link_ == nullptr) return STATUS_INSUFFICIENT_RESOURCES;
  const cm::QpSettings settings = cm::qp_settings(connection);
  engine::QpChange change{
      kState | kPath | kPathMtu | kRemoteQp | kReceivePsn | kMaxReadsIn | kRnrTimer,
      {.state = QpState::kReadyToReceive,
       .timeout = connection.ack_timeout,
       .retries = settings.retry_count,
       .rnr_retries = settings.rnr_retry_count,
       .rnr_timer = kRnrTimer640Us,
       .max_reads_out = reads_out,
       .max_reads_in = reads_in,
       .path_mtu = 128U << connection.terms.mtu,
       .remote_qp = connection.remote.offer.qp_number,
       .receive_psn = wire::Psn{receive_psn},
       .send_psn = wire::Psn{settings.send_psn},
       .link = link_,
       .route = connection.terms.route}};
  if (!modify(change)) return STATUS_CONNECTION_ABORTED;
  change.fields = kState | kSendPsn | kTimeout | kRetries | kRnrRetries | kMaxReadsOut;
  change.values.state = QpState::kReadyToSend;
  return modify(change) ? STATUS_SUCCESS : STATUS_CONNECTION_ABORTED;
}

void QueuePair::flush() {
  if (!is_open_) return;
  is_flushing_ = true;
  static_cast<void>(modify({engine::field::kState, {.state = QpState::kError}}));
}

void QueuePair::on_failed() {
  if (connector_ != nullptr && !is_flushing_) connector_->on_broken();
}

void QueuePair::on_packet() {
  if (connector_ != nullptr && counters().packets_received > counters().packets_dropped) {
    connector_->on_data();
  }
}

// What was deferred must go on when a later request fails.
NTSTATUS QueuePair::refuse(NTSTATUS status) {
  if (attributes().state >= QpState::kReadyToSend) start_sending();
  return status;
}

// NDKPI does not limit the segments of inline data, and the engine does.
[[gnu::noinline]] Status QueuePair::post_joined(const SendRequest& request,
                                                std::span<const NDK_SGE> sges) {
  std::array<std::byte, kLimits.MaxInlineDataSize> joined;
  engine::Segment whole{reinterpret_cast<std::uintptr_t>(joined.data())};
  for (const NDK_SGE& each : sges) {
    if (each.Length > joined.size() - whole.length) return invalid("the inline data is too long");
    std::copy_n(static_cast<const std::byte*>(each.VirtualAddress), each.Length,
                joined.begin() + whole.length);
    whole.length += each.Length;
  }
  return post_send(request, {&whole, 1});
}

NTSTATUS QueuePair::post(SendRequest& request, void* context, const NDK_SGE* sges, ULONG count,
                         ULONG flags) {
  if (attributes().state < QpState::kReadyToSend) return STATUS_CONNECTION_INVALID;
  if (sges == nullptr && count != 0) return refuse(STATUS_INVALID_PARAMETER);
  request.id = reinterpret_cast<std::uintptr_t>(context);
  request.signalled = (flags & NDK_OP_FLAG_SILENT_SUCCESS) == 0;
  request.fenced = (flags & NDK_OP_FLAG_READ_FENCE) != 0;
  request.solicited = (flags & NDK_OP_FLAG_SEND_AND_SOLICIT_EVENT) != 0;
  request.is_inline = (flags & NDK_OP_FLAG_INLINE) != 0;
  const Status posted = request.is_inline && count > setup().sends.max_segments
                            ? post_joined(request, {sges, count})
                            : post_send(request, {sges, count});
  if (!posted) return refuse(status_of(posted.error()));
  ++posted_;
  if ((flags & NDK_OP_FLAG_DEFER) == 0) start_sending();
  return STATUS_SUCCESS;
}

NTSTATUS QueuePair::send(void* context, const NDK_SGE* sges, ULONG count, ULONG flags) {
  SendRequest request;
  return post(request, context, sges, count, flags);
}

NTSTATUS QueuePair::send_and_invalidate(void* context, const NDK_SGE* sges, ULONG count,
                                        ULONG flags, UINT32 token) {
  SendRequest request{.keying = engine::Keying::kInvalidateAtPeer, .remote_key = token};
  return post(request, context, sges, count, flags);
}

template <wire::Operation kOperation>
NTSTATUS QueuePair::transfer(void* context, const NDK_SGE* sges, ULONG count, UINT64 address,
                             UINT32 token, ULONG flags) {
  SendRequest request{.operation = kOperation, .remote_key = token, .remote_address = address};
  return post(request, context, sges, count, flags);
}

NTSTATUS QueuePair::await_message(void* context, const NDK_SGE* sges, ULONG count) {
  if (sges == nullptr && count != 0) return STATUS_INVALID_PARAMETER;
  return status_of(post_receive(reinterpret_cast<std::uintptr_t>(context), {sges, count}).error());
}

NTSTATUS QueuePair::post_binding(void* context, ListedRegion& subject, engine::Binding binding,
                                 ULONG flags) {
  binding.kind = subject.kind;
  binding.key = subject.next_token();
  binding.access = access_in(flags);
  SendRequest request;
  request.set_binding(binding);
  const NTSTATUS status = post(request, context, nullptr, 0, flags & ~NDK_OP_FLAG_INLINE);
  if (status == STATUS_SUCCESS) subject.advance_token();
  return status;
}

NTSTATUS QueuePair::bind(void* context, NDK_MR* mr, NDK_MW* mw, void* address, SIZE_T bytes,
                         ULONG flags) {
  Region* const region = Region::of(mr, adapter());
  Window* const window = Window::of(mw, adapter());
  if (region == nullptr || window == nullptr || !region->keyed().is_listed()) {
    return refuse(STATUS_INVALID_PARAMETER);
  }
  if (region->is_fast()) return refuse(STATUS_NOT_SUPPORTED);
  if ((access_in(flags) & engine::kRemoteWrite) != 0 &&
      (region->keyed().grant.access & engine::kLocalWrite) == 0) {
    return refuse(STATUS_ACCESS_VIOLATION);
  }
  return post_binding(context, window->keyed(),
                      {.region_key = region->keyed().token(),
                       .address = reinterpret_cast<std::uintptr_t>(address),
                       .length = bytes},
                      flags);
}

NTSTATUS QueuePair::fast_register(void* context, NDK_MR* mr, ULONG page_count,
                                  const NDK_LOGICAL_ADDRESS* pages, ULONG offset, SIZE_T bytes,
                                  void* address, ULONG flags) {
  Region* const region = Region::of(mr, adapter());
  if (region == nullptr || pages == nullptr) return refuse(STATUS_INVALID_PARAMETER);
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  Region::PageList* list = nullptr;
  NTSTATUS status =
      region->stage({pages, page_count}, offset, bytes, start, access_in(flags), list);
  if (status != STATUS_SUCCESS) return refuse(status);
  status =
      post_binding(context, region->keyed(),
                   {.region_key = list->region.token(), .address = start, .length = bytes}, flags);
  if (status != STATUS_SUCCESS) return status;
  list->qp_number = number();
  list->qp_serial = serial();
  list->position = posted_ - 1;
  return STATUS_SUCCESS;
}

NTSTATUS QueuePair::invalidate(void* context, NDK_OBJECT_HEADER* subject, ULONG flags) {
  if (subject == nullptr) return refuse(STATUS_INVALID_PARAMETER);
  Window* const window = Window::of(reinterpret_cast<NDK_MW*>(subject), adapter());
  Region* const region = Region::of(reinterpret_cast<NDK_MR*>(subject), adapter());
  if (window == nullptr && (region == nullptr || !region->is_fast())) {
    return refuse(STATUS_INVALID_PARAMETER);
  }
  SendRequest request{
      .operation = wire::Operation::kUnknown,
      .keying = engine::Keying::kInvalidate,
      .remote_key = (window != nullptr ? window->keyed() : region->keyed()).token()};
  return post(request, context, nullptr, 0, flags & ~NDK_OP_FLAG_INLINE);
}

const NDK_QP_DISPATCH QueuePair::kDispatch{
    close_entry,
    no_extension,
    Locked<&QueuePair::flush>::call,
    Locked<&QueuePair::send>::call,
    Locked<&QueuePair::await_message>::call,
    Locked<&QueuePair::bind>::call,
    Locked<&QueuePair::fast_register>::call,
    Locked<&QueuePair::invalidate>::call,
    Locked<&QueuePair::transfer<wire::Operation::kRead>>::call,
    Locked<&QueuePair::transfer<wire::Operation::kWrite>>::call,
    Locked<&QueuePair::send_and_invalidate>::call};

}  // namespace anyverbs::ndk
