// Small conveniences over the kernel's routines.
#pragma once

#include <ntddk.h>

#include <cstddef>

namespace anyverbs::driver {

// To the debugger, as DPFLTR_IHVNETWORK_ID's errors.
inline void log_failure(const char* what, NTSTATUS status) {
  DbgPrintEx(DPFLTR_IHVNETWORK_ID, DPFLTR_ERROR_LEVEL, "anyverbs: %s (status %08x)\n", what,
             static_cast<unsigned>(status));
}

inline NTSTATUS refused(const char* why, NTSTATUS status) {
  log_failure(why, status);
  return status;
}

inline NTSTATUS complete(IRP* irp, NTSTATUS status, std::size_t bytes = 0) {
  irp->IoStatus.Status = status;
  irp->IoStatus.Information = bytes;
  IoCompleteRequest(irp, IO_NO_INCREMENT);
  return status;
}

inline UNICODE_STRING counted(const WCHAR* text) {
  UNICODE_STRING string;
  RtlInitUnicodeString(&string, text);
  return string;
}

class SpinGuard {
 public:
  explicit SpinGuard(KSPIN_LOCK& lock) : lock_{lock} { KeAcquireSpinLock(&lock_, &irql_); }
  SpinGuard(const SpinGuard&) = delete;
  SpinGuard& operator=(const SpinGuard&) = delete;
  ~SpinGuard() { KeReleaseSpinLock(&lock_, irql_); }

 private:
  KSPIN_LOCK& lock_;
  KIRQL irql_ = PASSIVE_LEVEL;
};

// Its holder stays at PASSIVE_LEVEL, which a fast mutex's would not, and cannot be suspended.
class PassiveLock {
 public:
  PassiveLock() { KeInitializeEvent(&free_, SynchronizationEvent, TRUE); }

  class Guard {
   public:
    explicit Guard(PassiveLock& lock) : lock_{lock} {
      KeEnterCriticalRegion();
      KeWaitForSingleObject(&lock_.free_, Executive, KernelMode, FALSE, nullptr);
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      KeSetEvent(&lock_.free_, IO_NO_INCREMENT, FALSE);
      KeLeaveCriticalRegion();
    }

   private:
    PassiveLock& lock_;
  };

 private:
  KEVENT free_;
};

}  // namespace anyverbs::driver
