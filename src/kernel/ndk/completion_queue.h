#pragma once

#include "engine/completion_queue.h"
#include "ndk/face.h"

namespace anyverbs::ndk {

class CompletionQueue final : public Faced<CompletionQueue, NDK_CQ, NdkObjectTypeCq>,
                              public engine::CompletionQueue {
 public:
  static const NDK_CQ_DISPATCH kDispatch;

  CompletionQueue(Adapter& adapter, NDK_FN_CQ_NOTIFICATION_CALLBACK callback, void* context);

  NTSTATUS resize(ULONG depth, NDK_FN_REQUEST_COMPLETION, void*);
  // The results of a queue pair that is going can still be taken.
  void outlive(std::uint32_t qp_number, void* qp_context);
  void on_notification();
  void on_overflow();

  void cancel() override { armed_ = owed_ = false; }

 private:
  Callback take_callback() override;
  void arm_for(ULONG type);
  template <class Result>
  ULONG take(Result* results, ULONG room);

  NDK_FN_CQ_NOTIFICATION_CALLBACK notify_;
  void* context_;
  NTSTATUS status_ = STATUS_SUCCESS;
  bool armed_ = false;
  bool owed_ = false;
  std::uint32_t taken_ = 0;
  std::uint32_t announced_ = 0;  // Results that had come by the last callback, taken or not.
};

}  // namespace anyverbs::ndk
