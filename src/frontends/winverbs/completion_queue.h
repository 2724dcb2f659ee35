#pragma once

#include "common/completion_queue.h"
#include "object.h"

namespace anyverbs::winverbs {

// The owner of a queue pair's entries is the program's context for it.
class CompletionQueue final : public Overlapped<IWVCompletionQueue, IID_IWVCompletionQueue>,
                              public frontend::CompletionQueue {
 public:
  CompletionQueue(File file, std::shared_ptr<frontend::Device> device)
      : Overlapped{std::move(file)}, device_{std::move(device)} {}
  ~CompletionQueue() override { close_queue(); }
  HRESULT open(SIZE_T* entries);
  const frontend::Device& device() const { return *device_; }

  HRESULT Resize(SIZE_T* entries) override;
  HRESULT Peek(SIZE_T* waiting) override;
  HRESULT Notify(WV_CQ_NOTIFY_TYPE type, OVERLAPPED* overlapped) override;
  HRESULT BatchNotify(SIZE_T at_least, OVERLAPPED* overlapped) override;
  SIZE_T Poll(WV_COMPLETION completions[], SIZE_T most) override;

 private:
  HRESULT await(WV_CQ_NOTIFY_TYPE type, std::size_t at_least, OVERLAPPED& pending);
  void end_all(HRESULT status);
  void cancel() override;
  void on_ready() override;
  void on_async_event(ibv_event_type type) override;

  std::shared_ptr<frontend::Device> device_;
  // These need the mutex.
  Requests for_completions_;
  Requests for_errors_;
  std::size_t fewest_wanted_ = 1;
  bool has_overrun_ = false;
};

}  // namespace anyverbs::winverbs
