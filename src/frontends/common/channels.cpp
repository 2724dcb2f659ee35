#include "common/channels.h"

#include <anyverbs/soft.h>

#include <cerrno>

namespace anyverbs::frontend {
namespace {

EventTarget* target_in(void* context) { return static_cast<EventTarget*>(context); }

EventTarget* target_of(const ibv_async_event& event, EventTarget* of_device) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR: return target_in(event.element.cq->cq_context);
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED: return target_in(event.element.srq->srq_context);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return target_in(event.element.qp->qp_context);
    default: return of_device;
  }
}

template <class Value>
bool set_option(rdma_cm_id& id, int name, Value value) {
  return rdma_set_option(&id, ANYVERBS_OPTION, name, &value, sizeof value) == 0;
}

}  // namespace

ibv_comp_channel* DeviceEvents::channel(ibv_context& context, EventTarget* of_device) {
  if (!channel_) channel_.reset(ibv_create_comp_channel(&context));
  if (channel_ && !completions_) {
    completions_ = Watch::of(*channel_, [](void* queue) { target_in(queue)->on_completion(); });
  }
  if (!async_events_) {
    async_events_ = Watch::of(context, [of_device](const ibv_async_event& event) {
      if (EventTarget* const target = target_of(event, of_device)) {
        target->on_async_event(event.event_type);
      }
    });
  }
  return completions_ && async_events_ ? channel_.get() : nullptr;
}

int CmEvents::create_id(EventTarget& target, const IdOptions& options, Owned<rdma_cm_id>& id) {
  if (!channel_) channel_.reset(rdma_create_event_channel());
  if (channel_ && !events_) {
    events_ = Watch::of(*channel_, [](const rdma_cm_event& event) {
      if (event.id->context != nullptr) target_in(event.id->context)->on_cm_event(event);
    });
  }
  if (!events_) return ENOMEM;

  rdma_cm_id* created = nullptr;
  if (rdma_create_id(channel_.get(), &created, &target, options.space) != 0) return errno;
  Owned<rdma_cm_id> owned{created};
  if (options.soft_only && !set_option(*owned, ANYVERBS_OPTION_SOFT_ONLY, 1)) return errno;
  if (options.raw_service &&
      !(set_option(*owned, ANYVERBS_OPTION_RAW_SERVICE, *options.raw_service) &&
        set_option(*owned, ANYVERBS_OPTION_WHOLE_MESSAGES, 1))) {
    return errno;
  }
  id = std::move(owned);
  return 0;
}

}  // namespace anyverbs::frontend
