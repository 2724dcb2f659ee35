// Non-paged memory, which is the only kind that the provider has or reaches.
#pragma once

#include <ntddk.h>

#include <atomic>
#include <cstring>

#include "engine/environment.h"

namespace anyverbs::ndk {

inline constexpr ULONG kPoolTag = 'A' | 'n' << 8 | 'y' << 16 | 'V' << 24;

// `new` gives null for such an object if there is no room.
class Pooled {
 public:
  static void* operator new(std::size_t bytes) noexcept {
    return ExAllocatePoolWithTag(NonPagedPoolNx, bytes, kPoolTag);
  }
  static void operator delete(void* memory) {
    if (memory != nullptr) ExFreePoolWithTag(memory, kPoolTag);
  }
};

// Registered pages are locked, so no access to them can fail.
class Pool final : public engine::Allocator, public engine::UserMemory {
 public:
  void* allocate(std::size_t bytes) override { return Pooled::operator new(bytes); }
  void release(void* memory) override { Pooled::operator delete(memory); }

  bool copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    std::memmove(to, from, bytes);
    return true;
  }
  bool copy_last_byte_last(std::byte* to, const std::byte* from, std::size_t bytes) override {
    if (bytes == 0) return true;
    std::memmove(to, from, bytes - 1);
    std::atomic_ref{to[bytes - 1]}.store(from[bytes - 1], std::memory_order_release);
    return true;
  }
  // NDKPI has no atomics, and no region allows them.
  bool apply(const engine::Atomic&, std::byte*, std::uint64_t&) override { return false; }
};

}  // namespace anyverbs::ndk
