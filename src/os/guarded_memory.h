// Accesses to memory that its owner may have unmapped. They return false instead of crashing.
#pragma once

#include <cstddef>
#include <cstdint>

namespace anyverbs::os {

// Call before the first access. Faults that are not ours go on to the handler that was there.
void guard_memory_accesses();

// The bytes at the end of a range that are written last, in one store: those in its last word.
inline std::size_t tail_bytes(std::uintptr_t address, std::size_t bytes) {
  const std::uintptr_t end = address + bytes;
  if (bytes >= 8 && end % 8 == 0) return 8;
  return bytes >= 4 && end % 4 == 0 ? 4 : 1;
}

bool guarded_copy(std::byte* to, const std::byte* from, std::size_t bytes);
// Others see the tail only after all that was written before it. `bytes` is not zero.
bool guarded_copy_tail_last(std::byte* to, const std::byte* from, std::size_t bytes);

// For any other access. A fault leaves `access` at once, so it must own nothing.
bool guarded_call(void (*access)(void* context), void* context);

// `word` is aligned to 8 bytes.
bool guarded_fetch_add(std::byte* word, std::uint64_t addend, std::uint64_t& original);
bool guarded_compare_swap(std::byte* word, std::uint64_t expected, std::uint64_t desired,
                          std::uint64_t& original);

}  // namespace anyverbs::os
