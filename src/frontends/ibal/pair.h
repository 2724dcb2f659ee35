// Queue pairs, and the receive queues that they can share.
#pragma once

#include "adapter.h"
#include "common/queue_pair.h"

namespace anyverbs::ibal {

struct SharedQueue final : Object, frontend::EventTarget {
  static constexpr Kind kKind = Kind::kSharedQueue;
  static constexpr Status kBadHandle = IB_INVALID_SRQ_HANDLE;

  void on_async_event(ibv_event_type type) override { report(on_event, type); }
  void close() override { verbs.reset(); }

  ib_pfn_event_cb_t on_event = nullptr;
  Owned<ibv_srq> verbs;
};

struct Pair final : Object, frontend::EventTarget {
  static constexpr Kind kKind = Kind::kPair;
  static constexpr Status kBadHandle = IB_INVALID_QP_HANDLE;

  bool is_datagram() const { return shape.qp_type == IB_QPT_UNRELIABLE_DGRM; }
  Device& device() const { return *domain->device; }
  // For a connection. Receives stay posted if it is in that state already.
  Status enter_init();
  void on_async_event(ibv_event_type type) override { report(on_event, type); }
  void close() override { queues.close(); }
  bool needs(const Object& other) const override {
    return other.handle() == shape.h_sq_cq || other.handle() == shape.h_rq_cq;
  }

  Domain* domain = nullptr;
  ib_qp_create_t shape{};  // With the sizes that it was given.
  ib_pfn_event_cb_t on_event = nullptr;
  frontend::QueuePair queues;
};

}  // namespace anyverbs::ibal
