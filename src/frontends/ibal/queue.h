#pragma once

#include "adapter.h"
#include "common/completion_queue.h"

namespace anyverbs::ibal {

// A completion queue.
class Queue final : public Object, public frontend::CompletionQueue {
 public:
  static constexpr Kind kKind = Kind::kQueue;
  static constexpr Status kBadHandle = IB_INVALID_CQ_HANDLE;

  Queue(const ib_cq_create_t& wanted, ib_pfn_event_cb_t on_event)
      : on_completion_{wanted.pfn_comp_cb}, wait_object_{wanted.h_wait_obj}, on_event_{on_event} {}

  // These do not need Control.
  Status take(ib_wc_t*& unused, ib_wc_t*& done);
  std::uint32_t waiting();
  Status rearm(bool solicited_only, std::uint32_t at_least);

 private:
  void on_ready() override;
  void on_async_event(ibv_event_type type) override { report(on_event_, type); }
  void close() override;

  ib_pfn_comp_cb_t on_completion_;
  HANDLE wait_object_;
  ib_pfn_event_cb_t on_event_;
};

}  // namespace anyverbs::ibal
