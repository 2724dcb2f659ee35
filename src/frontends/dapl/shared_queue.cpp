#include "shared_queue.h"

#include <cerrno>

#include "adapter.h"

namespace anyverbs::dapl {

DAT_RETURN SharedQueue::open(DAT_SRQ_ATTR& attributes) {
  if (attributes.max_recv_dtos < 1 || attributes.max_recv_iov < 0) {
    return bad_argument(3, "a size is out of range");
  }
  ibv_srq_init_attr shape{static_cast<EventTarget*>(this),
                          {static_cast<std::uint32_t>(attributes.max_recv_dtos),
                           static_cast<std::uint32_t>(std::max(attributes.max_recv_iov, 1))}};
  queue_.reset(ibv_create_srq(&zone_.verbs(), &shape));
  if (!queue_) return status_of(errno);
  attributes.max_recv_dtos = static_cast<DAT_COUNT>(shape.attr.max_wr);
  attributes.max_recv_iov = static_cast<DAT_COUNT>(shape.attr.max_sge);
  attributes_ = attributes;
  // An empty queue is below any watermark, so this one counts only once receives have been used.
  ibv_srq_attr limit{.srq_limit = static_cast<std::uint32_t>(attributes.low_watermark)};
  return limit.srq_limit == 0 ? 0 : status_of(ibv_modify_srq(queue_.get(), &limit, IBV_SRQ_LIMIT));
}

DAT_RETURN SharedQueue::resize(DAT_COUNT depth) {
  if (depth < 1) return bad_argument(2, "the depth must be positive");
  if (depth < outstanding_ || depth < attributes_.low_watermark) {
    return bad_state(DAT_INVALID_STATE_SRQ_IN_USE, "the queue or its watermark needs more room");
  }
  if (depth <= attributes_.max_recv_dtos) return DAT_SUCCESS;
  ibv_srq_attr grown{.max_wr = static_cast<std::uint32_t>(depth)};
  if (ibv_modify_srq(queue_.get(), &grown, IBV_SRQ_MAX_WR) != 0) {
    return frontend::refuse(failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_SRQ),
                            "the device cannot make the queue that deep");
  }
  attributes_.max_recv_dtos = depth;
  return DAT_SUCCESS;
}

DAT_RETURN SharedQueue::set_low_watermark(DAT_COUNT level) {
  if (level < 0 || level > attributes_.max_recv_dtos) {
    return bad_argument(2, "the watermark must be from 0 to the queue's depth");
  }
  const bool is_below = outstanding_ < level;
  ibv_srq_attr limit{.srq_limit = static_cast<std::uint32_t>(is_below ? 0 : level)};
  if (const int error = ibv_modify_srq(queue_.get(), &limit, IBV_SRQ_LIMIT))
    return status_of(error);
  attributes_.low_watermark = level;
  if (is_below) on_async_event(IBV_EVENT_SRQ_LIMIT_REACHED);
  return DAT_SUCCESS;
}

// DAPL has no event number of its own for a watermark.
void SharedQueue::on_async_event(ibv_event_type type) {
  const bool failed = type == IBV_EVENT_SRQ_ERR;
  if (failed) state_ = DAT_SRQ_STATE_ERROR;
  adapter().report(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle(),
                   failed ? DAT_SRQ_OTHER_ERROR : DAT_SRQ_LOW_WATERMARK_EVENT);
}

void SharedQueue::describe(DAT_SRQ_PARAM& param) const {
  param = {adapter().handle(),       state_,
           zone_.handle(),           attributes_.max_recv_dtos,
           attributes_.max_recv_iov, attributes_.low_watermark,
           DAT_VALUE_UNKNOWN,        outstanding_};
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                          DAT_SRQ_HANDLE* srq) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    auto* const zone = object_of<Zone>(adapter, pz);
    if (zone == nullptr) return bad_handle(DAT_INVALID_HANDLE_PZ);
    if (attributes == nullptr) return bad_argument(3, "the attributes are null");
    if (srq == nullptr) return bad_argument(4, "there is nowhere to put the handle");
    auto queue = std::make_shared<SharedQueue>(*zone);
    if (const DAT_RETURN status = queue->open(*attributes)) return status;
    adapter.adopt(queue).depend_on(*zone);
    *srq = queue->handle();
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param) {
  return query<SharedQueue>(srq, mask, DAT_SRQ_FIELD_ALL, param);
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos) {
  return with<SharedQueue>(srq, [&](SharedQueue& queue) { return queue.resize(max_recv_dtos); });
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark) {
  return with<SharedQueue>(
      srq, [&](SharedQueue& queue) { return queue.set_low_watermark(low_watermark); });
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq) {
  return free_unused<SharedQueue>(srq, DAT_INVALID_STATE_SRQ_IN_USE);
}
