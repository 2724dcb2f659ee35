#include "ndk/shared_queue.h"

#include "ndk/adapter.h"

namespace anyverbs::ndk {

const NDK_SRQ_DISPATCH SharedQueue::kDispatch{close_entry, no_extension,
                                              Locked<&SharedQueue::modify>::call,
                                              Locked<&SharedQueue::receive>::call};

SharedQueue::SharedQueue(Domain& domain, NDK_FN_SRQ_NOTIFICATION_CALLBACK notify, void* context)
    : Faced{domain.host(), &domain.adapter()},
      engine::ReceiveQueue{domain.host().engine().environment(), domain.number()},
      notify_{notify},
      context_{context} {
  succeed(domain);
}

NTSTATUS SharedQueue::open(ULONG depth, ULONG max_sges, ULONG threshold) {
  if (depth == 0 || depth > kLimits.MaxSrqDepth) return STATUS_INVALID_PARAMETER;
  const Status made = allocate(depth, max_sges);
  return status_of((made ? set_limit(threshold) : made).error());
}

// Zero leaves either as it is.
NTSTATUS SharedQueue::modify(ULONG wanted_depth, ULONG threshold, NDK_FN_REQUEST_COMPLETION,
                             void*) {
  if (wanted_depth > kLimits.MaxSrqDepth ||
      threshold > (wanted_depth != 0 ? wanted_depth : depth())) {
    return STATUS_INVALID_PARAMETER;
  }
  if (wanted_depth != 0) {
    if (const Status resized = resize(wanted_depth); !resized) return status_of(resized.error());
  }
  if (threshold == 0) return STATUS_SUCCESS;
  const bool is_below = waiting() < threshold;
  if (is_below) on_limit_reached();
  return status_of(set_limit(is_below ? 0 : threshold).error());
}

NTSTATUS SharedQueue::receive(void* request, const NDK_SGE* sges, ULONG count) {
  if (sges == nullptr && count != 0) return STATUS_INVALID_PARAMETER;
  return status_of(post(reinterpret_cast<std::uintptr_t>(request), {sges, count}).error());
}

void SharedQueue::on_limit_reached() {
  owed_ = true;
  owe_callback();
}

Callback SharedQueue::take_callback() {
  return {.with_status = std::exchange(owed_, false) ? notify_ : nullptr, .context = context_};
}

}  // namespace anyverbs::ndk
