#include <cerrno>

#include "pair.h"

using namespace anyverbs::ibal;

Status ib_create_srq(ib_pd_handle_t pd, const ib_srq_attr_t* wanted, const void* context,
                     ib_pfn_event_cb_t on_event, ib_srq_handle_t* created) {
  return with<Domain>(pd, {wanted, created}, [&](Domain& domain) {
    const ibv_device_attr& limits = domain.device->limits();
    if (limits.max_srq == 0) return refuse(IB_UNSUPPORTED, "the adapter has no shared queues");
    if (std::cmp_greater(wanted->max_sge, limits.max_srq_sge))
      return refuse(IB_INVALID_MAX_SGE, "the adapter cannot scatter to that many segments");
    auto queue = std::make_shared<SharedQueue>();
    queue->on_event = on_event;
    ibv_srq_init_attr shape{static_cast<anyverbs::frontend::EventTarget*>(queue.get()),
                            {wanted->max_wr, wanted->max_sge, 0}};
    queue->verbs.reset(ibv_create_srq(domain.verbs.get(), &shape));
    if (!queue->verbs) return fail(errno, "make a shared queue", IB_INVALID_MAX_WRS);
    *created = Object::adopt(domain, std::move(queue), context).as<ib_srq_handle_t>();
    return IB_SUCCESS;
  });
}

Status ib_query_srq(ib_srq_handle_t srq, ib_srq_attr_t* attributes) {
  return with<SharedQueue>(srq, {attributes}, [&](SharedQueue& queue) {
    ibv_srq_attr now{};
    if (const int error = ibv_query_srq(queue.verbs.get(), &now))
      return fail(error, "query a shared queue");
    *attributes = {now.max_wr, now.max_sge, now.srq_limit};
    return IB_SUCCESS;
  });
}

Status ib_modify_srq(ib_srq_handle_t srq, const ib_srq_attr_t* attributes,
                     ib_srq_attr_mask_t changes) {
  static_assert(int{IB_SRQ_MAX_WR} == IBV_SRQ_MAX_WR && int{IB_SRQ_LIMIT} == IBV_SRQ_LIMIT);
  return with<SharedQueue>(srq, {attributes}, [&](SharedQueue& queue) {
    ibv_srq_attr wanted{attributes->max_wr, attributes->max_sge, attributes->srq_limit};
    const int error = ibv_modify_srq(queue.verbs.get(), &wanted, changes);
    return error == 0 ? IB_SUCCESS : fail(error, "modify a shared queue");
  });
}

Status ib_destroy_srq(ib_srq_handle_t srq, ib_pfn_destroy_cb_t on_destroyed) {
  return Object::dispose<SharedQueue>(srq, on_destroyed, [](SharedQueue& queue) {
    return queue.is_in_use() ? refuse(IB_RESOURCE_BUSY, "a queue pair uses the queue") : IB_SUCCESS;
  });
}
