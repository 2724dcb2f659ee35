// Another process on this host: whether it lives, and copies to and from its memory.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/result.h"
#include "os/shared_memory.h"

namespace anyverbs::os {

// Lies in shared memory, and tells with one load whether the thread that holds it still runs.
// Windows does not clear it for a process that is killed; the end of its connection tells that.
class Lifeline {
 public:
  // One thread calls both.
  void hold();
  void let_go();
  bool is_held() const;
  // It stays the same while the lifeline is held.
  const std::uint32_t* word() const { return state_.data(); }

 private:
  alignas(8) std::array<std::uint32_t, 16> state_;
};

// A page at a random address, which no other process is likely to have mapped. It is touched before
// a write, which therefore stops if the process id has passed to somebody else.
Result<Mapping> create_canary();

class PeerMemory {
 public:
  struct Piece {
    std::byte* data;
    std::size_t size;
  };
  enum class Copied : std::uint8_t { kYes, kBadAddress, kForbidden };

  static constexpr std::size_t kMaxPieces = 32;

  PeerMemory(std::uint32_t process, std::uint64_t canary, const Lifeline& lifeline);

  // The peer sees the end of a write last. A failure may have copied a part.
  Copied write(std::span<const Piece> from, std::uint64_t to, std::size_t bytes) const;
  Copied read(std::uint64_t from, std::size_t bytes, std::span<const Piece> to) const;
  // Fills each piece from its own address.
  Copied read_each(std::span<const std::uint64_t> from, std::span<const Piece> to) const;

 private:
  // If it still runs, a read that has ended was from this process.
  Copied unless_gone(Copied read) const { return lifeline_.is_held() ? read : Copied::kBadAddress; }

  std::uint32_t process_;
  std::uint64_t canary_;
  const Lifeline& lifeline_;
  Handle opened_;  // Where copies need a handle of the process.
};

}  // namespace anyverbs::os
