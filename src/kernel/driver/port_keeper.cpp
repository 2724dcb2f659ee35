#include "driver/port_keeper.h"

#include <utility>

#include "driver/nt.h"

namespace anyverbs::driver {
namespace {

constexpr LONGLONG kRetryTicks = 10'000'000;  // A second.

}  // namespace

PortKeeper::PortKeeper(ndk::Provider& provider) : provider_{provider} {
  KeInitializeEvent(&changed_, SynchronizationEvent, FALSE);
}

NTSTATUS PortKeeper::start(std::uint16_t port) {
  port_ = port;
  // Here first, so that a driver that loads next finds addresses.
  try_to_take();

  OBJECT_ATTRIBUTES attributes;
  InitializeObjectAttributes(&attributes, nullptr, OBJ_KERNEL_HANDLE, nullptr, nullptr);
  HANDLE handle = nullptr;
  const NTSTATUS status =
      PsCreateSystemThread(&handle, THREAD_ALL_ACCESS, &attributes, nullptr, nullptr, run, this);
  if (!NT_SUCCESS(status)) return refused("cannot start a thread", status);
  // This cannot fail for a handle that we have just been given.
  ObReferenceObjectByHandle(handle, SYNCHRONIZE, nullptr, KernelMode, &thread_, nullptr);
  ZwClose(handle);
  return STATUS_SUCCESS;
}

void PortKeeper::stop() {
  {
    const PassiveLock::Guard exclusive{mutex_};
    stopping_ = true;
    release();
  }
  if (thread_ == nullptr) return;
  KeSetEvent(&changed_, IO_NO_INCREMENT, FALSE);
  KeWaitForSingleObject(thread_, Executive, KernelMode, FALSE, nullptr);
  ObDereferenceObject(thread_);
}

void PortKeeper::give_up() {
  const PassiveLock::Guard exclusive{mutex_};
  wanted_ = false;
  release();
}

// The thread does it: the caller is the relay's process, which may be ending and still have the
// port.
void PortKeeper::take_again() {
  {
    const PassiveLock::Guard exclusive{mutex_};
    wanted_ = true;
  }
  KeSetEvent(&changed_, IO_NO_INCREMENT, FALSE);
}

void PortKeeper::run(void* self) {
  PortKeeper& keeper = *static_cast<PortKeeper*>(self);
  LARGE_INTEGER pause;
  pause.QuadPart = -kRetryTicks;
  for (bool retries = true;;) {
    KeWaitForSingleObject(&keeper.changed_, Executive, KernelMode, FALSE,
                          retries ? &pause : nullptr);
    const PassiveLock::Guard exclusive{keeper.mutex_};
    if (keeper.stopping_) break;
    retries = keeper.try_to_take();
  }
  PsTerminateSystemThread(STATUS_SUCCESS);
}

bool PortKeeper::try_to_take() {
  if (!wanted_ || sockets_ != nullptr || last_status_ == STATUS_NOT_IMPLEMENTED) return false;
  const NTSTATUS status = wsk::Sockets::open(provider_, port_, sockets_);
  if (std::exchange(last_status_, status) != status && !NT_SUCCESS(status)) {
    log_failure("Winsock Kernel cannot have the port, so packets need `anyverbs relay`", status);
  }
  if (NT_SUCCESS(status)) provider_.attach(sockets_);
  return !NT_SUCCESS(status);
}

void PortKeeper::release() {
  if (sockets_ == nullptr) return;
  provider_.attach(nullptr);
  std::exchange(sockets_, nullptr)->close();
  provider_.set_addresses({});
}

}  // namespace anyverbs::driver
