#include "completion_queue.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>

#include "answers.h"
#include "memory.h"
#include "shared_receive_queue.h"

namespace anyverbs::nd {
namespace {

// The soft device names the operation of a failed request too.
ND2_REQUEST_TYPE type_of(ibv_wc_opcode opcode) {
  switch (opcode) {
    case IBV_WC_SEND: return Nd2RequestTypeSend;
    case IBV_WC_RDMA_WRITE: return Nd2RequestTypeWrite;
    case IBV_WC_RDMA_READ: return Nd2RequestTypeRead;
    case IBV_WC_BIND_MW: return Nd2RequestTypeBind;
    case IBV_WC_LOCAL_INV: return Nd2RequestTypeInvalidate;
    default: return Nd2RequestTypeReceive;
  }
}

bool has_invalidated(const ibv_wc& completion) {
  return (completion.wc_flags & IBV_WC_WITH_INV) != 0 && completion.status == IBV_WC_SUCCESS;
}

}  // namespace

HRESULT CompletionQueue::open(ULONG depth) {
  if (depth == 0 || depth > device().limits().MaxCompletionQueueDepth) {
    return refuse(ND_INVALID_PARAMETER_3, "the depth must be from 1 to MaxCompletionQueueDepth");
  }
  ibv_comp_channel* const channel = device().channel();
  if (channel == nullptr) return refuse(ND_INSUFFICIENT_RESOURCES, "no channel can be made");
  queue_.reset(ibv_create_cq(&device().context(), static_cast<int>(depth),
                             static_cast<EventTarget*>(this), channel, 0));
  if (!queue_) return status_of_error(errno);
  arm();
  return ND_SUCCESS;
}

void CompletionQueue::add(const Source& source) {
  const std::lock_guard guard{mutex_};
  sources_.insert_or_assign(source.number, source);
}

void CompletionQueue::remove(std::uint32_t number) {
  const std::lock_guard guard{mutex_};
  gather();
  sources_.erase(number);
  last_source_ = {};
}

void CompletionQueue::catch_up() {
  const std::lock_guard guard{mutex_};
  gather();
  gather();  // Only a poll of an empty queue looks for packets.
}

inline ND2_RESULT CompletionQueue::translate(const ibv_wc& completion) {
  if (completion.qp_num != last_source_.number) {
    const auto found = sources_.find(completion.qp_num);
    last_source_ = found != sources_.end() ? found->second : Source{};
  }
  const ND2_REQUEST_TYPE type = type_of(completion.opcode);
  if (last_source_.shared_queue != nullptr && type == Nd2RequestTypeReceive) {
    last_source_.shared_queue->on_receive_completed();
  }
  ++taken_;
  const bool succeeded = completion.status == IBV_WC_SUCCESS;
  return {succeeded ? ND_SUCCESS : status_of(completion), succeeded ? completion.byte_len : 0,
          last_source_.context, reinterpret_cast<void*>(completion.wr_id), type};
}

void CompletionQueue::stash(std::span<const ibv_wc> completions) try {
  for (const ibv_wc& completion : completions) {
    const ND2_RESULT result = translate(completion);
    void* const window = has_invalidated(completion)
                             ? Window::on_invalidated(device(), completion.invalidated_rkey)
                             : nullptr;
    if (window != nullptr) {
      stash_.push_back({ND_SUCCESS, 0, result.QueuePairContext, window, Nd2RequestTypeInvalidate});
    }
    stash_.push_back(result);
  }
} catch (const std::bad_alloc&) {
  fail(refuse(ND_INTERNAL_ERROR, "a completion was lost: out of memory"));
}

void CompletionQueue::gather() {
  std::array<ibv_wc, kBatch> batch;
  for (int count = kBatch; count == kBatch && failure_ == ND_SUCCESS;) {
    count = std::max(ibv_poll_cq(queue_.get(), kBatch, batch.data()), 0);
    stash(std::span{batch}.first(count));
    if (stash_.size() > static_cast<std::size_t>(queue_->cqe)) fail(ND_BUFFER_OVERFLOW);
  }
}

ULONG CompletionQueue::GetResults(ND2_RESULT results[], ULONG capacity) {
  if (results == nullptr) return 0;
  const std::lock_guard guard{mutex_};
  std::array<ibv_wc, kBatch> batch;
  ULONG given = 0;
  for (bool emptied = false;;) {
    for (; !stash_.empty() && given < capacity; stash_.pop_front()) {
      results[given++] = stash_.front();
    }
    if (given == capacity || emptied) return given;

    const int room = static_cast<int>(std::min(capacity - given, kBatch));
    const int count = std::max(ibv_poll_cq(queue_.get(), room, batch.data()), 0);
    int at = 0;
    for (; at < count && !has_invalidated(batch[at]); ++at) results[given++] = translate(batch[at]);
    if (at < count) [[unlikely]]
      stash(std::span{batch}.subspan(at, count - at));
    emptied = count < room;
  }
}

HRESULT CompletionQueue::GetNotifyAffinity(USHORT* group, KAFFINITY* affinity) {
  return give_affinity(group, affinity);
}

HRESULT CompletionQueue::Resize(ULONG depth) {
  if (depth == 0 || depth > device().limits().MaxCompletionQueueDepth) {
    return refuse(ND_INVALID_PARAMETER, "the depth must be from 1 to MaxCompletionQueueDepth");
  }
  const std::lock_guard guard{mutex_};
  gather();
  if (stash_.size() > depth) return refuse(ND_BUFFER_OVERFLOW, "the queue holds more than that");
  const int error = ibv_resize_cq(queue_.get(), static_cast<int>(depth));
  if (error == 0) return ND_SUCCESS;
  return error == EINVAL ? ND_BUFFER_OVERFLOW : status_of_error(error);
}

HRESULT CompletionQueue::Notify(ULONG type, OVERLAPPED* overlapped) try {
  if (overlapped == nullptr) return no_overlapped();
  if (type > ND_CQ_NOTIFY_SOLICITED) return refuse(ND_INVALID_PARAMETER_1, "the type is unknown");
  const std::lock_guard guard{mutex_};
  if (type != ND_CQ_NOTIFY_ERRORS) gather();
  if (type == ND_CQ_NOTIFY_ANY && overlapped->hEvent != nullptr && !has_unannounced()) {
    linger_.until([this] {
      gather();
      return has_unannounced();
    });
  }
  if (failure_ != ND_SUCCESS) return failure_;
  if (type == ND_CQ_NOTIFY_ERRORS) return for_errors_.add(*overlapped);

  wants_any_ |= type == ND_CQ_NOTIFY_ANY;
  if (has_unannounced() && (wants_any_ || !armed_)) {
    announce();
    return file().succeed(*overlapped);
  }
  if (for_completions_.empty()) taken_when_asked_ = taken_;
  for_completions_.add(*overlapped);
  watch();
  return ND_PENDING;
} catch (const std::bad_alloc&) {
  return ND_INSUFFICIENT_RESOURCES;
}

void CompletionQueue::arm() {
  ibv_req_notify_cq(queue_.get(), wants_any_ ? 0 : 1);
  armed_ = true;
}

void CompletionQueue::watch() {
  const bool none_was_solicited = armed_;
  arm();
  gather();
  if (has_news() && (wants_any_ || !none_was_solicited)) announce();
}

void CompletionQueue::announce() {
  if (!wants_any_) {
    arm();
    gather();
  }
  wants_any_ = false;
  announced_ = taken_;
  for_completions_.complete(file(), ND_SUCCESS);
}

// The event may be left over from a request that is complete.
void CompletionQueue::on_completion() {
  const std::lock_guard guard{mutex_};
  armed_ = false;
  if (for_completions_.empty()) return;
  gather();
  if (has_news()) return announce();
  watch();
}

void CompletionQueue::on_async_event(ibv_event_type /*type*/) {
  const std::lock_guard guard{mutex_};
  fail(ND_BUFFER_OVERFLOW);
}

void CompletionQueue::fail(HRESULT status) {
  if (failure_ == ND_SUCCESS) failure_ = status;
  for_completions_.complete(file(), failure_);
  for_errors_.complete(file(), failure_);
}

void CompletionQueue::cancel() {
  const std::lock_guard guard{mutex_};
  wants_any_ = false;
  for_completions_.complete(file(), ND_CANCELED);
  for_errors_.complete(file(), ND_CANCELED);
}

}  // namespace anyverbs::nd
