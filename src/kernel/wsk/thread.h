#pragma once

#include <ntddk.h>

#include <utility>

namespace anyverbs::wsk {

// A system thread, and the event that wakes it. All but wake() need PASSIVE_LEVEL.
class Thread {
 public:
  Thread() { KeInitializeEvent(&woken_, SynchronizationEvent, FALSE); }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  template <auto kRun, class Owner>
  NTSTATUS start(Owner& owner) {
    const PKSTART_ROUTINE run = [](void* self) {
      (static_cast<Owner*>(self)->*kRun)();
      PsTerminateSystemThread(STATUS_SUCCESS);
    };
    OBJECT_ATTRIBUTES attributes;
    InitializeObjectAttributes(&attributes, nullptr, OBJ_KERNEL_HANDLE, nullptr, nullptr);
    HANDLE handle = nullptr;
    const NTSTATUS status = PsCreateSystemThread(&handle, THREAD_ALL_ACCESS, &attributes, nullptr,
                                                 nullptr, run, &owner);
    if (!NT_SUCCESS(status)) return status;
    // This cannot fail for a handle that we have just been given.
    ObReferenceObjectByHandle(handle, SYNCHRONIZE, nullptr, KernelMode, &object_, nullptr);
    ZwClose(handle);
    return STATUS_SUCCESS;
  }

  // Wakes it and waits for its end, if it was started.
  void join() {
    if (object_ == nullptr) return;
    wake();
    KeWaitForSingleObject(object_, Executive, KernelMode, FALSE, nullptr);
    ObDereferenceObject(std::exchange(object_, nullptr));
  }

  void wake() { KeSetEvent(&woken_, IO_NETWORK_INCREMENT, FALSE); }
  // For the thread itself.
  void sleep(LARGE_INTEGER* timeout = nullptr) {
    KeWaitForSingleObject(&woken_, Executive, KernelMode, FALSE, timeout);
  }

 private:
  void* object_ = nullptr;
  KEVENT woken_;
};

}  // namespace anyverbs::wsk
