// The channels of verbs and rdmacm, and how an event finds the object that it is for.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "common/dispatcher.h"
#include "common/handles.h"

namespace anyverbs::frontend {

// The context of a verbs queue or an rdmacm id is one of these, or null.
class EventTarget {
 public:
  virtual void on_completion() {}
  virtual void on_async_event(ibv_event_type /*type*/) {}
  virtual void on_cm_event(const rdma_cm_event& /*event*/) {}

 protected:
  ~EventTarget() = default;
};

// Those of one open device. Destroy it before the device.
class DeviceEvents {
 public:
  // Null if there is no room. The first call begins to deliver events: those of the port and the
  // device go to `of_device`.
  ibv_comp_channel* channel(ibv_context& context, EventTarget* of_device = nullptr);

 private:
  Owned<ibv_comp_channel> channel_;
  std::unique_ptr<Watch> completions_;
  std::unique_ptr<Watch> async_events_;
};

struct IdOptions {
  rdma_port_space space = RDMA_PS_TCP;
  bool soft_only = false;
  std::optional<std::uint64_t> raw_service;  // Its messages are whole, too.
};

// Destroy it after its ids.
class CmEvents {
 public:
  // Gives an errno value. A request's id has its listener's target at first.
  int create_id(EventTarget& target, const IdOptions& options, Owned<rdma_cm_id>& id);

 private:
  Owned<rdma_event_channel> channel_;
  std::unique_ptr<Watch> events_;
};

}  // namespace anyverbs::frontend
