// The accesses of guarded_memory.h, without the guard that each system puts around them.
#pragma once

#include <atomic>
#include <cstring>

#include "os/guarded_memory.h"

namespace anyverbs::os::unguarded {

template <class Word>
void release_store(std::byte* to, const std::byte* from) {
  Word value;
  std::memcpy(&value, from, sizeof value);
  std::atomic_ref{*reinterpret_cast<Word*>(to)}.store(value, std::memory_order_release);
}

// memmove, since a queue pair that is connected to its own process may name one buffer twice.
inline void copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::memmove(to, from, bytes);
}

inline void copy_tail_last(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t tail = tail_bytes(reinterpret_cast<std::uintptr_t>(to), bytes);
  const std::size_t body = bytes - tail;
  if (body != 0) copy(to, from, body);
  if (tail == 8) release_store<std::uint64_t>(to + body, from + body);
  if (tail == 4) release_store<std::uint32_t>(to + body, from + body);
  if (tail == 1) release_store<std::uint8_t>(to + body, from + body);
}

inline void call(std::byte* context, void (*access)(void*), std::uint64_t /*unused*/) {
  access(context);
}

inline std::atomic_ref<std::uint64_t> atomic_word(std::byte* word) {
  return std::atomic_ref{*reinterpret_cast<std::uint64_t*>(word)};
}

inline void fetch_add(std::byte* word, std::uint64_t addend, std::uint64_t* original) {
  *original = atomic_word(word).fetch_add(addend);
}

inline void compare_swap(std::byte* word, std::uint64_t* expected, std::uint64_t desired) {
  atomic_word(word).compare_exchange_strong(*expected, desired);
}

}  // namespace anyverbs::os::unguarded
