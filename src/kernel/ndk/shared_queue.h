#pragma once

#include "ndk/domain.h"

namespace anyverbs::ndk {

class SharedQueue final : public Faced<SharedQueue, NDK_SRQ, NdkObjectTypeSrq>,
                          public engine::ReceiveQueue {
 public:
  static const NDK_SRQ_DISPATCH kDispatch;

  SharedQueue(Domain& domain, NDK_FN_SRQ_NOTIFICATION_CALLBACK notify, void* context);
  NTSTATUS open(ULONG depth, ULONG max_sges, ULONG threshold);
  void on_limit_reached();

  void cancel() override { notify_ = nullptr; }

 private:
  Callback take_callback() override;
  NTSTATUS modify(ULONG depth, ULONG threshold, NDK_FN_REQUEST_COMPLETION, void*);
  NTSTATUS receive(void* request, const NDK_SGE* sges, ULONG count);

  NDK_FN_SRQ_NOTIFICATION_CALLBACK notify_;
  void* context_;
  bool owed_ = false;
};

}  // namespace anyverbs::ndk
