#include "shared_receive_queue.h"

#include <algorithm>
#include <cerrno>

#include "answers.h"
#include "segments.h"

namespace anyverbs::nd {

HRESULT SharedReceiveQueue::open(ULONG depth, ULONG max_sges, ULONG threshold) {
  const ND2_ADAPTER_INFO& limits = device().limits();
  if (depth == 0 || depth > limits.MaxSharedReceiveQueueDepth) {
    return refuse(ND_INVALID_PARAMETER_3, "the depth must be from 1 to MaxSharedReceiveQueueDepth");
  }
  if (max_sges > limits.MaxReceiveSge) {
    return refuse(ND_INVALID_PARAMETER_4, "the SGEs are more than MaxReceiveSge");
  }
  if (device().channel() == nullptr) {
    return refuse(ND_INSUFFICIENT_RESOURCES, "no channel can be made");
  }
  ibv_srq_init_attr shape{.srq_context = static_cast<EventTarget*>(this),
                          .attr = {limits.MaxSharedReceiveQueueDepth, max_sges}};
  queue_.reset(ibv_create_srq(&device().domain(), &shape));
  if (!queue_) return status_of_error(errno);
  max_sges_ = shape.attr.max_sge;
  depth_ = depth;
  threshold_ = threshold;
  return ND_SUCCESS;
}

HRESULT SharedReceiveQueue::GetNotifyAffinity(USHORT* group, KAFFINITY* affinity) {
  return give_affinity(group, affinity);
}

HRESULT SharedReceiveQueue::Modify(ULONG depth, ULONG threshold) {
  if (depth > device().limits().MaxSharedReceiveQueueDepth) {
    return refuse(ND_INVALID_PARAMETER, "the depth is more than MaxSharedReceiveQueueDepth");
  }
  return control_call([&] {
    if (depth != 0 && depth < outstanding_) {
      return refuse(ND_BUFFER_OVERFLOW, "the queue holds more than that");
    }
    if (depth != 0) depth_ = depth;
    if (threshold != 0) threshold_ = threshold;
    if (!waiting_.empty()) watch();
    return ND_SUCCESS;
  });
}

HRESULT SharedReceiveQueue::Notify(OVERLAPPED* overlapped) {
  if (overlapped == nullptr) return no_overlapped();
  return control_call([&] {
    waiting_.add(*overlapped);
    watch();
    return ND_PENDING;
  });
}

// Verbs tells only of the next receive that is taken, and an empty queue has none.
void SharedReceiveQueue::watch() {
  if (outstanding_ < threshold_) return waiting_.complete(file(), ND_SUCCESS);
  ibv_srq_attr limit{.srq_limit = threshold_};
  if (const int error = ibv_modify_srq(queue_.get(), &limit, IBV_SRQ_LIMIT)) {
    waiting_.complete(file(), status_of_error(error));
  }
}

void SharedReceiveQueue::on_async_event(ibv_event_type type) {
  if (type == IBV_EVENT_SRQ_LIMIT_REACHED) waiting_.complete(file(), ND_SUCCESS);
}

HRESULT SharedReceiveQueue::Receive(void* context, const ND2_SGE sges[], ULONG sge_count) {
  HRESULT status = check_segments(sges, sge_count, max_sges_, device().limits().MaxTransferLength);
  if (status != ND_SUCCESS) return status;
  ibv_recv_wr request{reinterpret_cast<std::uintptr_t>(context), nullptr, to_verbs(sges),
                      static_cast<int>(sge_count)};
  ibv_recv_wr* refused = nullptr;
  status = ++outstanding_ > depth_
               ? ND_NO_MORE_ENTRIES
               : status_of_post(ibv_post_srq_recv(queue_.get(), &request, &refused));
  if (status != ND_SUCCESS) --outstanding_;
  return status;
}

}  // namespace anyverbs::nd
