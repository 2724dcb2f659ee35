#include "ndk/completion_queue.h"

#include <type_traits>

#include "ndk/adapter.h"
#include "ndk/queue_pair.h"

namespace anyverbs::ndk {
namespace {

using engine::Completed;
using engine::Completion;

// Such a completion has its queue pair's context in place of the two queue pair numbers.
constexpr std::uint8_t kOrphaned = 0x80;

NTSTATUS status_of(engine::Outcome outcome) {
  using enum engine::Outcome;
  switch (outcome) {
    case kSuccess: return STATUS_SUCCESS;
    case kFlushed: return STATUS_CANCELLED;
    case kLocalLengthError: return STATUS_BUFFER_OVERFLOW;
    case kLocalProtectionError:
    case kLocalAccessError: return STATUS_ACCESS_VIOLATION;
    case kBindError: return STATUS_INVALID_DEVICE_REQUEST;
    case kRetriesExceeded:
    case kRnrRetriesExceeded: return STATUS_IO_TIMEOUT;
    case kBadResponse:
    case kRemoteAccessError:
    case kRemoteInvalidRequest:
    case kRemoteOperationError: return STATUS_REMOTE_RESOURCES;
    default: return STATUS_INTERNAL_ERROR;
  }
}

NDK_OPERATION_TYPE type_of(const Completion& completion) {
  switch (completion.what) {
    case Completed::kSend: return NdkOperationTypeSend;
    case Completed::kWrite: return NdkOperationTypeWrite;
    case Completed::kRead: return NdkOperationTypeRead;
    case Completed::kBind: return NdkOperationTypeBind;
    case Completed::kInvalidate: return NdkOperationTypeInvalidate;
    case Completed::kFastRegister: return NdkOperationTypeFastRegister;
    default:
      return (completion.flags & Completion::kInvalidated) != 0
                 ? NdkOperationTypeReceiveAndInvalidate
                 : NdkOperationTypeReceive;
  }
}

NTSTATUS no_moderation(NDK_CQ*, ULONG, ULONG) { return STATUS_NOT_SUPPORTED; }

}  // namespace

CompletionQueue::CompletionQueue(Adapter& adapter, NDK_FN_CQ_NOTIFICATION_CALLBACK callback,
                                 void* context)
    : Faced{adapter.host(), &adapter},
      engine::CompletionQueue{adapter.host().engine().environment()},
      notify_{callback},
      context_{context} {}

NTSTATUS CompletionQueue::resize(ULONG depth, NDK_FN_REQUEST_COMPLETION, void*) {
  if (depth == 0 || depth > kLimits.MaxCqDepth) return STATUS_INVALID_PARAMETER;
  return depth < size() ? STATUS_BUFFER_OVERFLOW : ndk::status_of(allocate(depth).error());
}

void CompletionQueue::outlive(std::uint32_t qp_number, void* qp_context) {
  disown([&](Completion& completion) {
    if ((completion.flags & kOrphaned) != 0 || completion.qp_number != qp_number) return false;
    const auto context = reinterpret_cast<std::uintptr_t>(qp_context);
    completion.flags |= kOrphaned;
    completion.qp_number = static_cast<std::uint32_t>(context);
    completion.source_qp = static_cast<std::uint32_t>(context >> 32);
    return true;
  });
}

template <class Result>
ULONG CompletionQueue::take(Result* results, ULONG room) {
  ULONG count = 0;
  for (; count < room && !empty(); ++count, pop()) {
    const Completion& completion = front();
    Result& result = results[count];
    result.Status = status_of(completion.outcome);
    // A WRITE with immediate data takes a receive, and puts nothing in it.
    result.BytesTransferred = completion.what == Completed::kReceivedWrite ? 0 : completion.length;
    result.RequestContext = reinterpret_cast<void*>(completion.id);
    result.QPContext =
        (completion.flags & kOrphaned) != 0
            ? reinterpret_cast<void*>(std::uintptr_t{completion.source_qp} << 32 |
                                      completion.qp_number)
            : static_cast<QueuePair*>(host().engine().queue_pair(completion.qp_number))->context();
    if constexpr (std::is_same_v<Result, NDK_RESULT_EX>) {
      result.Type = type_of(completion);
      result.TypeSpecificCompletionOutput =
          result.Type == NdkOperationTypeReceiveAndInvalidate ? completion.immediate : 0;
    }
  }
  taken_ += count;
  return count;
}

// A result that came since the last callback counts, though we cannot tell if it was solicited.
void CompletionQueue::arm_for(ULONG type) {
  if (adapter().is_shutting_down()) return;
  armed_ = true;
  const bool wants_results = type != NDK_CQ_NOTIFY_ERRORS;
  if (status_ != STATUS_SUCCESS || (wants_results && !empty() && taken_ + size() != announced_)) {
    return on_notification();
  }
  if (wants_results) arm(type == NDK_CQ_NOTIFY_SOLICITED);
}

void CompletionQueue::on_notification() {
  if (!std::exchange(armed_, false)) return;
  disarm();
  owed_ = true;
  owe_callback();
}

void CompletionQueue::on_overflow() {
  status_ = STATUS_BUFFER_OVERFLOW;
  on_notification();
}

Callback CompletionQueue::take_callback() {
  if (!std::exchange(owed_, false)) return {};
  announced_ = taken_ + size();
  return {.with_status = notify_, .context = context_, .status = status_};
}

const NDK_CQ_DISPATCH CompletionQueue::kDispatch{
    close_entry,
    no_extension,
    Locked<&CompletionQueue::resize>::call,
    Locked<&CompletionQueue::arm_for>::call,
    Locked<&CompletionQueue::take<NDK_RESULT>>::call,
    no_moderation,
    Locked<&CompletionQueue::take<NDK_RESULT_EX>>::call};

}  // namespace anyverbs::ndk
