#pragma once

#include <ntddk.h>

#include <atomic>

namespace anyverbs::wsk {

// Tells the debugger of its first occasion only, since a peer could bring about any number.
class Complaint {
 public:
  void operator()(const char* what, NTSTATUS status) {
    if (made_.exchange(true, std::memory_order_relaxed)) return;
    DbgPrintEx(DPFLTR_IHVNETWORK_ID, DPFLTR_ERROR_LEVEL, "anyverbs: %s (status %08x)\n", what,
               static_cast<unsigned>(status));
  }

 private:
  std::atomic<bool> made_ = false;
};

}  // namespace anyverbs::wsk
