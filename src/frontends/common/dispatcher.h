// Turns the events of verbs and rdmacm into calls, on one thread that waits on a completion port.
// The thread runs while any Watch exists, or any call waits.
#pragma once

#include <rdma/rdma_cma.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

namespace anyverbs::frontend {

// Handlers run under Control, so none runs once its Watch or its object has been destroyed. Each
// event has been acknowledged already, so a handler may destroy what it names, and the Watch too.
// Make and destroy a Watch under Control, and destroy it before its channel.
class Watch {
 public:
  // These give null if Windows has no room. They make the channel non-blocking.
  static std::unique_ptr<Watch> of(ibv_comp_channel& channel,
                                   std::function<void(void* cq_context)> handler);
  static std::unique_ptr<Watch> of(ibv_context& context,
                                   std::function<void(const ibv_async_event&)> handler);
  static std::unique_ptr<Watch> of(rdma_event_channel& channel,
                                   std::function<void(const rdma_cm_event&)> handler);
  // Calls `handler` once.
  static std::unique_ptr<Watch> after(std::chrono::milliseconds delay,
                                      std::function<void()> handler);

  // For a program's callbacks, which may wait for a lock that it holds while it calls us. Under
  // Control, this queues `call`, which then runs in its turn on the thread, without Control. It is
  // destroyed under Control.
  static void call_unlocked(std::function<void()> call);
  // Ask under Control.
  static bool is_on_thread();

  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  class Thread;
  // Handles one event, if any waits.
  using Take = std::function<void()>;
  using RequestPacket = std::function<int(void* port, std::uintptr_t key)>;

  Watch(Take take, RequestPacket request)
      : take_{std::make_shared<Take>(std::move(take))}, request_{std::move(request)} {}
  static std::unique_ptr<Watch> start(int descriptor, Take take, RequestPacket request);

  std::shared_ptr<Take> take_;
  RequestPacket request_;  // Empty if the Watch waits for `due_` instead.
  std::chrono::steady_clock::time_point due_;
  Thread* thread_ = nullptr;
  std::uintptr_t key_ = 0;
};

}  // namespace anyverbs::frontend
