#include "driver/relay_transport.h"

#include <cstring>
#include <new>
#include <utility>

#include "driver/nt.h"

namespace anyverbs::driver {
namespace {

constexpr ULONG kOutboxTag = 0x7256'6E41;  // "AnVr".

// A relay that missed a notice has a wrong list of ports, and only a new one can be set right.
void answer(IRP* irp, std::size_t bytes) {
  if (bytes == 0) log_failure("the relay fell too far behind", STATUS_INSUFFICIENT_RESOURCES);
  complete(irp, bytes != 0 ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES, bytes);
}

}  // namespace

RelayTransport::RelayTransport(ndk::Provider& provider) : provider_{provider} {
  KeInitializeSpinLock(&lock_);
  InitializeListHead(&fetches_);
}

bool RelayTransport::open() {
  void* const room = ExAllocatePoolWithTag(NonPagedPoolNx, sizeof(Outbox), kOutboxTag);
  if (room == nullptr) return false;
  outbox_ = new (room) Outbox;
  owes_room_ = lost_a_notice_ = false;
  return true;
}

void RelayTransport::close() {
  const auto next = [this] {
    const SpinGuard guard{lock_};
    return oldest_fetch();
  };
  while (IRP* const irp = next()) complete(irp, STATUS_CANCELLED);
  ExFreePoolWithTag(std::exchange(outbox_, nullptr), kOutboxTag);
}

NTSTATUS RelayTransport::fetch(IRP* irp) {
  bool cancelled = false;
  {
    const SpinGuard guard{lock_};
    irp->Tail.Overlay.DriverContext[0] = this;
    (void)IoSetCancelRoutine(irp, on_cancel);
    cancelled = __atomic_load_n(&irp->Cancel, __ATOMIC_SEQ_CST) &&
                IoSetCancelRoutine(irp, nullptr) != nullptr;
    if (!cancelled) {
      IoMarkIrpPending(irp);
      InsertTailList(&fetches_, &irp->Tail.Overlay.ListEntry);
    }
  }
  if (cancelled) return complete(irp, STATUS_CANCELLED);
  flush();
  return STATUS_PENDING;
}

void RelayTransport::on_cancel(DEVICE_OBJECT* /*device*/, IRP* irp) {
  IoReleaseCancelSpinLock(irp->CancelIrql);
  {
    const SpinGuard guard{static_cast<RelayTransport*>(irp->Tail.Overlay.DriverContext[0])->lock_};
    RemoveEntryList(&irp->Tail.Overlay.ListEntry);
  }
  complete(irp, STATUS_CANCELLED);
}

IRP* RelayTransport::oldest_fetch() {
  while (!IsListEmpty(&fetches_)) {
    LIST_ENTRY* const entry = RemoveHeadList(&fetches_);
    IRP* const irp = CONTAINING_RECORD(entry, IRP, Tail.Overlay.ListEntry);
    if (IoSetCancelRoutine(irp, nullptr) != nullptr) return irp;
    InitializeListHead(entry);  // on_cancel() has it, and will unlink it again.
  }
  return nullptr;
}

std::byte* RelayTransport::reserve(const wire::Route& route, std::uint32_t bytes) {
  const SpinGuard guard{lock_};
  std::byte* const room = outbox_->reserve(relay::Route::from(route), bytes);
  if (room == nullptr) owes_room_ = true;
  return room;
}

void RelayTransport::commit() {
  const SpinGuard guard{lock_};
  outbox_->commit();
}

void RelayTransport::on_listener(const IpAddress& address, std::uint16_t port, bool listens) {
  const SpinGuard guard{lock_};
  if (!outbox_->add({address, port, listens})) lost_a_notice_ = true;
}

void RelayTransport::flush() {
  {
    const SpinGuard guard{lock_};
    if (std::exchange(answering_, true)) return;
  }
  while (answer_a_fetch()) {
  }
}

bool RelayTransport::answer_a_fetch() {
  IRP* irp = nullptr;
  std::size_t bytes = 0;
  bool made_room = false;
  {
    const SpinGuard guard{lock_};
    if (lost_a_notice_ || !outbox_->empty()) irp = oldest_fetch();
    if (irp == nullptr) {
      answering_ = false;
      return false;
    }
    if (!lost_a_notice_) {
      const std::span<const std::byte> batch = outbox_->take();
      bytes = batch.size();
      std::memcpy(irp->AssociatedIrp.SystemBuffer, batch.data(), bytes);
    }
    made_room = !outbox_->is_full() && std::exchange(owes_room_, false);
  }
  answer(irp, bytes);
  if (made_room) provider_.on_room();
  return true;
}

}  // namespace anyverbs::driver
