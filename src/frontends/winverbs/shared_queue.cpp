#include "shared_queue.h"

namespace anyverbs::winverbs {
namespace {

HRESULT bad_limit() {
  return refuse(WV_INVALID_PARAMETER, "the limit is beyond the queue's depth");
}

}  // namespace

HRESULT SharedQueue::open(SIZE_T depth, SIZE_T most_segments, SIZE_T limit) {
  if (limit > depth) return bad_limit();
  ibv_srq_init_attr wanted{
      static_cast<EventTarget*>(this),
      {saturate<std::uint32_t>(depth), saturate<std::uint32_t>(most_segments)}};
  queue_.reset(ibv_create_srq(&domain_->verbs(), &wanted));
  if (!queue_) return status_of(errno);
  shape_ = wanted.attr;
  shape_.srq_limit = static_cast<std::uint32_t>(limit);
  return WV_SUCCESS;
}

HRESULT SharedQueue::Query(SIZE_T* depth, SIZE_T* most_segments, SIZE_T* limit) {
  if (depth == nullptr || most_segments == nullptr || limit == nullptr) return null_argument();
  const frontend::Control control;
  *depth = shape_.max_wr;
  *most_segments = shape_.max_sge;
  *limit = shape_.srq_limit;
  return WV_SUCCESS;
}

HRESULT SharedQueue::Modify(SIZE_T depth, SIZE_T limit) {
  if (limit > depth) return bad_limit();
  return controlled([&] {
    if (depth > shape_.max_wr) {
      if ((device().limits().device_cap_flags & IBV_DEVICE_SRQ_RESIZE) == 0) {
        return refuse(WV_NOT_SUPPORTED, "this device's shared receive queues cannot grow");
      }
      ibv_srq_attr resized{.max_wr = saturate<std::uint32_t>(depth)};
      if (const int error = ibv_modify_srq(verbs(), &resized, IBV_SRQ_MAX_WR)) {
        return status_of(error);
      }
      shape_.max_wr = resized.max_wr;
    }
    shape_.srq_limit = static_cast<std::uint32_t>(limit);
    return waiting_.empty() ? WV_SUCCESS : arm();
  });
}

HRESULT SharedQueue::arm() {
  ibv_srq_attr armed = shape_;
  return status_of(ibv_modify_srq(verbs(), &armed, IBV_SRQ_LIMIT));
}

HRESULT SharedQueue::Notify(OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED& pending) {
    const HRESULT status = arm();
    return status == WV_SUCCESS ? waiting_.add(pending) : status;
  });
}

void SharedQueue::on_async_event(ibv_event_type type) {
  waiting_.complete(*file(), type == IBV_EVENT_SRQ_LIMIT_REACHED ? WV_SUCCESS : WV_INTERNAL_ERROR);
}

}  // namespace anyverbs::winverbs
