// IRPs: their stack, completion and cancellation.
#include <algorithm>
#include <atomic>
#include <utility>

#include "standin/ledger.h"

namespace standin {
namespace {

struct Packet : IRP {
  std::vector<IO_STACK_LOCATION> stack;
  // The I/O manager finishes and frees those that it built.
  bool built = false;
  std::vector<char> system_buffer;
  ULONG copied_out_at_most = 0;

  bool is_with_driver() const { return CurrentLocation <= StackCount; }
  void reset() {
    static_cast<IRP&>(*this) = {};
    std::ranges::fill(stack, IO_STACK_LOCATION{});
    StackCount = static_cast<CHAR>(stack.size());
    CurrentLocation = static_cast<CHAR>(StackCount + 1);
    Tail.Overlay.CurrentStackLocation = stack.data() + stack.size();
  }
};

KSPIN_LOCK cancel_lock;
// The IRP that this thread last marked, or passed to a driver that did.
thread_local const IRP* marked_pending = nullptr;
thread_local int completions_running = 0;

Packet* live_packet(IRP* irp, const char* routine) {
  require_irql(DISPATCH_LEVEL, routine);
  if (is_tracked(Kind::kIrp, irp)) return static_cast<Packet*>(irp);
  violation("%s is given an IRP that has been completed or freed", routine);
  return nullptr;
}

void destroy_packet(Packet* packet) {
  untrack(Kind::kIrp, packet);
  delete packet;
}

void finish_built(Packet* packet) {
  const IO_STATUS_BLOCK result = packet->IoStatus;
  if (packet->copied_out_at_most != 0 && !NT_ERROR(result.Status)) {
    if (result.Information > packet->copied_out_at_most) {
      violation("a request returns more bytes than its output buffer has");
    } else {
      std::memcpy(packet->UserBuffer, packet->system_buffer.data(), result.Information);
    }
  }
  while (MDL* mdl = packet->MdlAddress) {
    packet->MdlAddress = mdl->Next;
    MmUnlockPages(mdl);
    IoFreeMdl(mdl);
  }
  *packet->UserIosb = result;
  KEVENT* event = packet->UserEvent;
  FILE_OBJECT* file = packet->Tail.Overlay.OriginalFileObject;
  destroy_packet(packet);
  if (file != nullptr) ObDereferenceObject(file);
  if (event != nullptr) KeSetEvent(event, IO_NO_INCREMENT, FALSE);
}

bool wants_completion(const IO_STACK_LOCATION& location, IRP& irp) {
  int cases = NT_SUCCESS(irp.IoStatus.Status) ? SL_INVOKE_ON_SUCCESS : SL_INVOKE_ON_ERROR;
  if (std::atomic_ref{irp.Cancel} != 0) cases |= SL_INVOKE_ON_CANCEL;
  return location.CompletionRoutine != nullptr && (location.Control & cases) != 0;
}

}  // namespace

bool is_in_completion_routine() { return completions_running != 0; }

IRP* make_irp(CCHAR stack_size) {
  auto* packet = new Packet{};
  packet->stack.resize(static_cast<UCHAR>(stack_size));
  packet->reset();
  track(Kind::kIrp, packet, "an IRP");
  return packet;
}

}  // namespace standin

PIRP IoAllocateIrp(CCHAR stack_size, BOOLEAN) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  return standin::may_allocate() ? standin::make_irp(stack_size) : nullptr;
}

void IoReuseIrp(PIRP irp, NTSTATUS status) {
  standin::Packet* packet = standin::live_packet(irp, __func__);
  if (packet == nullptr) return;
  if (packet->is_with_driver()) return standin::violation("an IRP is reused before it completes");
  packet->reset();
  irp->IoStatus.Status = status;
}

void IoFreeIrp(PIRP irp) {
  standin::Packet* packet = standin::live_packet(irp, __func__);
  if (packet == nullptr) return;
  if (packet->is_with_driver()) return standin::violation("an IRP is freed before it completes");
  if (packet->built) standin::violation("an IRP is freed that belongs to the I/O manager");
  standin::destroy_packet(packet);
}

PIRP IoBuildDeviceIoControlRequest(ULONG code, PDEVICE_OBJECT device, PVOID input,
                                   ULONG input_bytes, PVOID output, ULONG output_bytes,
                                   BOOLEAN internal, PKEVENT event, PIO_STATUS_BLOCK status) {
  standin::require_irql(APC_LEVEL, __func__);
  auto* packet = static_cast<standin::Packet*>(IoAllocateIrp(device->StackSize, FALSE));
  if (packet == nullptr) return nullptr;
  packet->built = true;
  packet->UserEvent = event;
  packet->UserIosb = status;
  packet->UserBuffer = output;
  IO_STACK_LOCATION* next = IoGetNextIrpStackLocation(packet);
  next->MajorFunction = internal ? IRP_MJ_INTERNAL_DEVICE_CONTROL : IRP_MJ_DEVICE_CONTROL;
  next->Parameters.DeviceIoControl = {output_bytes, input_bytes, code, nullptr};

  const ULONG method = METHOD_FROM_CTL_CODE(code);
  if (method == METHOD_NEITHER) {
    next->Parameters.DeviceIoControl.Type3InputBuffer = input;
    return packet;
  }
  if (method == METHOD_BUFFERED) {
    packet->copied_out_at_most = output_bytes;
  } else if (output_bytes != 0) {
    if (IoAllocateMdl(output, output_bytes, FALSE, FALSE, packet) == nullptr) {
      standin::destroy_packet(packet);
      return nullptr;
    }
    MmProbeAndLockPages(packet->MdlAddress, KernelMode, IoWriteAccess);
  }
  packet->system_buffer.assign(std::max(input_bytes, packet->copied_out_at_most), '\xA5');
  std::copy_n(static_cast<const char*>(input), input_bytes, packet->system_buffer.begin());
  packet->AssociatedIrp.SystemBuffer = packet->system_buffer.data();
  return packet;
}

void IoSetNextIrpStackLocation(PIRP irp) {
  if (irp->CurrentLocation <= 1) return standin::violation("an IRP has no stack location left");
  --irp->CurrentLocation;
  --irp->Tail.Overlay.CurrentStackLocation;
}

void IoSetCompletionRoutine(PIRP irp, PIO_COMPLETION_ROUTINE routine, PVOID context,
                            BOOLEAN on_success, BOOLEAN on_error, BOOLEAN on_cancel) {
  if (irp->CurrentLocation <= 1) return standin::violation("an IRP has no stack location left");
  IO_STACK_LOCATION* next = IoGetNextIrpStackLocation(irp);
  next->CompletionRoutine = routine;
  next->Context = context;
  next->Control = (on_success ? SL_INVOKE_ON_SUCCESS : 0) | (on_error ? SL_INVOKE_ON_ERROR : 0) |
                  (on_cancel ? SL_INVOKE_ON_CANCEL : 0);
}

void IoMarkIrpPending(PIRP irp) {
  if (irp->CurrentLocation > irp->StackCount) {
    return standin::violation("an IRP is marked pending by one that has no stack location in it");
  }
  IoGetCurrentIrpStackLocation(irp)->Control |= SL_PENDING_RETURNED;
  standin::marked_pending = irp;
}

NTSTATUS IoCallDriver(PDEVICE_OBJECT device, PIRP irp) {
  if (standin::live_packet(irp, __func__) == nullptr) return STATUS_INVALID_PARAMETER;
  IoSetNextIrpStackLocation(irp);
  IO_STACK_LOCATION* location = IoGetCurrentIrpStackLocation(irp);
  location->DeviceObject = device;
  const KIRQL irql = KeGetCurrentIrql();
  const IRP* outer = std::exchange(standin::marked_pending, nullptr);
  const NTSTATUS status = device->DriverObject->MajorFunction[location->MajorFunction](device, irp);
  const bool marked = standin::marked_pending == irp;
  if (marked != (status == STATUS_PENDING)) {
    standin::violation("a dispatch routine must return STATUS_PENDING just if it marked the IRP");
  }
  if (outer != nullptr) standin::marked_pending = outer;
  if (KeGetCurrentIrql() != irql) standin::violation("a dispatch routine changed the IRQL");
  return status;
}

void IoCompleteRequest(PIRP irp, CCHAR) {
  standin::Packet* packet = standin::live_packet(irp, __func__);
  if (packet == nullptr) return;
  if (!packet->is_with_driver() && !packet->built) {
    return standin::violation("an IRP is completed twice");
  }
  if (irp->IoStatus.Status == STATUS_PENDING) standin::violation("an IRP completes as pending");
  if (std::atomic_ref{irp->CancelRoutine} != nullptr) {
    standin::violation("an IRP is completed with its cancel routine set");
  }
  if (standin::spin_locks_held() != 0) standin::violation("an IRP is completed under a spin lock");

  while (packet->is_with_driver()) {
    const IO_STACK_LOCATION left = std::exchange(*irp->Tail.Overlay.CurrentStackLocation++, {});
    ++irp->CurrentLocation;
    irp->PendingReturned = (left.Control & SL_PENDING_RETURNED) != 0;
    IO_STACK_LOCATION* above =
        packet->is_with_driver() ? IoGetCurrentIrpStackLocation(irp) : nullptr;
    if (standin::wants_completion(left, *irp)) {
      ++standin::completions_running;
      const NTSTATUS status = left.CompletionRoutine(
          above != nullptr ? above->DeviceObject : nullptr, irp, left.Context);
      --standin::completions_running;
      if (status == STATUS_MORE_PROCESSING_REQUIRED) return;
    } else if (irp->PendingReturned && above != nullptr) {
      above->Control |= SL_PENDING_RETURNED;
    }
  }
  if (packet->built) return standin::finish_built(packet);
  standin::violation("an allocated IRP's completion must return STATUS_MORE_PROCESSING_REQUIRED");
}

PDRIVER_CANCEL IoSetCancelRoutine(PIRP irp, PDRIVER_CANCEL routine) {
  return std::atomic_ref{irp->CancelRoutine}.exchange(routine);
}

void IoAcquireCancelSpinLock(PKIRQL old) { KeAcquireSpinLock(&standin::cancel_lock, old); }
void IoReleaseCancelSpinLock(KIRQL old) { KeReleaseSpinLock(&standin::cancel_lock, old); }

BOOLEAN IoCancelIrp(PIRP irp) {
  if (standin::live_packet(irp, __func__) == nullptr) return FALSE;
  const std::size_t locks = standin::spin_locks_held();
  KIRQL irql = PASSIVE_LEVEL;
  IoAcquireCancelSpinLock(&irql);
  std::atomic_ref{irp->Cancel} = TRUE;
  const PDRIVER_CANCEL routine = IoSetCancelRoutine(irp, nullptr);
  if (routine == nullptr) {
    IoReleaseCancelSpinLock(irql);
    return FALSE;
  }
  irp->CancelIrql = irql;
  routine(IoGetCurrentIrpStackLocation(irp)->DeviceObject, irp);
  if (standin::spin_locks_held() != locks) {
    standin::violation("a cancel routine kept the cancel spin lock");
    IoReleaseCancelSpinLock(irql);
  }
  return TRUE;
}
