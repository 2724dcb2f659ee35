// Carries records from one process to another, through memory that both can write. Neither side
// trusts what it finds there.
//
// A frame is a word and then records, in whole cache lines. The word holds the frame's position
// and size and is stored last, so the reader polls the very line that brings a small message.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "wire/bytes.h"

namespace anyverbs::soft::local {

// What a shortcut relies on: one of the target's queue pairs, and one of its keys.
struct alignas(8) Use {
  static constexpr std::uint32_t kAny = 0;

  std::uint32_t qp_number;
  std::uint32_t key;

  bool operator==(const Use&) const = default;
};
static_assert(std::atomic<Use>::is_always_lock_free);

struct Ring {
  static constexpr std::uint32_t kLineBytes = 64;
  static constexpr std::uint32_t kLines = 4096;
  static constexpr std::uint32_t kMaxPayloadBytes = 8192;
  static constexpr std::uint32_t kMaxFrameBytes = kMaxPayloadBytes + 128;
  static constexpr std::uint32_t kDraftBytes = 512;  // The longest frame of several records.
  static constexpr std::uint32_t kFrameWordBytes = 8;
  static constexpr std::uint32_t kRecordWordBytes = 4;
  static constexpr std::uint32_t kRouted = 1U << 31;  // In a record's word, beside its size.

  static constexpr std::uint32_t lines_for(std::uint32_t bytes) {
    return (bytes + kLineBytes - 1) / kLineBytes;
  }
  // Not zero at first, as new memory is.
  static constexpr std::uint32_t stamp(std::uint32_t position) { return position + 1; }

  std::byte* line(std::uint32_t position) {
    return &lines[std::size_t{position % kLines} * kLineBytes];
  }
  std::atomic_ref<std::uint64_t> frame_word(std::uint32_t position) {
    return std::atomic_ref{*reinterpret_cast<std::uint64_t*>(line(position))};
  }

  // Each on a pair of lines of its own, since CPUs fetch lines in pairs.
  alignas(128) std::atomic<std::uint32_t> consumed;
  alignas(128) std::atomic<std::uint32_t> reader_sleeps;
  alignas(128) std::atomic<std::uint32_t> writer_sleeps;
  // Odd while the writer is in the reader's memory, by a shortcut.
  alignas(128) std::atomic<std::uint32_t> shortcuts;
  // That shortcut's. A reader that withdraws something else need not wait for a stopped writer.
  std::atomic<Use> use;
  // A bit for each of the writer's gates that such a shortcut may hold instead, once the reader
  // has said that it sees them.
  std::atomic<std::uint64_t> gates_in_use;
  std::atomic<std::uint32_t> reader_sees_gates;
  // Those of shortcuts that hold a gate. The last one stands for any.
  std::atomic<std::uint32_t> gate_use_count;
  std::array<std::atomic<Use>, 32> gate_uses;
  // A frame that starts near the end runs on past it instead of wrapping.
  alignas(4096) std::array<std::byte, kLines * kLineBytes + kMaxFrameBytes> lines;
};

// One side sets its flag and then looks at the ring; the other changes the ring and then looks at
// the flag. With a fence between the two steps on both sides, one of them must notice.
inline void announce_sleep(std::atomic<std::uint32_t>& flag) {
  if (flag.load(std::memory_order_relaxed) == 0) flag.store(1, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}
inline bool needs_waking(std::atomic<std::uint32_t>& flag) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return flag.load(std::memory_order_relaxed) != 0 && flag.exchange(0) != 0;
}

inline void prefetch_to_write(const std::byte* line) {
#ifdef __x86_64__
  // The builtin would need a compiler flag. Older CPUs take this for a no-op.
  asm("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// Small records gather in private memory. Were they written where the reader polls, that line
// would cross between the cores for each of their fields.
class RingWriter {
 public:
  explicit RingWriter(Ring& ring) : ring_{ring} {}

  // Room for a record, or null if the ring is full. An urgent one may use the last of it.
  std::byte* reserve(std::uint32_t bytes, bool routed, bool urgent) {
    reserved_ = Ring::kRecordWordBytes + bytes;
    if (frame_bytes_ + reserved_ > draft_.size()) publish();
    // The line after the frame is ours too: see seal().
    const std::uint32_t end =
        position_ + Ring::lines_for(frame_bytes_ + reserved_) + (urgent ? 1 : kSpareLines);
    if (end - consumed_ > Ring::kLines) [[unlikely]] {
      consumed_ = ring_.consumed.load(std::memory_order_acquire);
      if (end - consumed_ > Ring::kLines) return nullptr;
    }
    // Taking the line from the reader's cache then overlaps with filling the draft.
    const std::uint32_t last_byte = frame_bytes_ + reserved_ - 1;
    if (last_byte >= Ring::kLineBytes || frame_bytes_ == Ring::kFrameWordBytes)
      prefetch_to_write(ring_.line(position_) + last_byte);
    std::byte* const record = (drafts() ? draft_.data() : ring_.line(position_)) + frame_bytes_;
    wire::store_little(record, bytes | (routed ? Ring::kRouted : 0));
    return record + Ring::kRecordWordBytes;
  }

  void commit() {
    const bool drafted = drafts();
    frame_bytes_ += reserved_;
    if (!drafted) seal();
  }

  // Lets the reader see what has been committed.
  void publish() {
    if (frame_bytes_ == Ring::kFrameWordBytes) return;
    constexpr std::uint32_t kWord = Ring::kFrameWordBytes;
    constexpr std::uint32_t kLine = Ring::kLineBytes;
    std::byte* const frame = ring_.line(position_);
    for (std::uint32_t at = kLine; at < frame_bytes_; at += kLine) copy_line<0>(frame, at);
    copy_line<kWord>(frame, 0);
    seal();
  }

  std::uint32_t position() const { return position_; }

 private:
  static constexpr std::uint32_t kSpareLines = 64;

  bool drafts() const { return frame_bytes_ + reserved_ <= draft_.size(); }

  // In pieces, since the compiler may make one longer memcpy a string instruction, which is slow.
  template <std::uint32_t kFrom>
  void copy_line(std::byte* frame, std::uint32_t at) const {
    std::memcpy(frame + at + kFrom, &draft_[at + kFrom], 16 - kFrom);
    std::memcpy(frame + at + 16, &draft_[at + 16], 16);
    std::memcpy(frame + at + 32, &draft_[at + 32], 16);
    std::memcpy(frame + at + 48, &draft_[at + 48], 16);
  }

  void seal() {
    const std::uint32_t next = position_ + Ring::lines_for(frame_bytes_);
    // Payload from an earlier lap may happen to look like the next frame's word.
    const std::uint64_t stale = ring_.frame_word(next).load(std::memory_order_relaxed);
    if (static_cast<std::uint32_t>(stale) == Ring::stamp(next)) [[unlikely]] {
      ring_.frame_word(next).store(~stale, std::memory_order_relaxed);
    }
    ring_.frame_word(position_).store(std::uint64_t{frame_bytes_} << 32 | Ring::stamp(position_),
                                      std::memory_order_release);
    position_ = next;
    frame_bytes_ = Ring::kFrameWordBytes;
  }

  Ring& ring_;
  std::uint32_t position_ = 0;  // In lines, as are all positions.
  std::uint32_t consumed_ = 0;
  std::uint32_t frame_bytes_ = Ring::kFrameWordBytes;
  std::uint32_t reserved_ = 0;
  alignas(Ring::kLineBytes) std::array<std::byte, Ring::kDraftBytes> draft_{};
};

class RingReader {
 public:
  explicit RingReader(Ring& ring) : ring_{ring} {}

  bool has_frame() const {
    const std::uint64_t word = ring_.frame_word(position_).load(std::memory_order_acquire);
    return static_cast<std::uint32_t>(word) == Ring::stamp(position_);
  }

  // Calls `visit(record, routed)` for the records of the frame that has_frame() found. False if
  // the frame is malformed; it is then skipped.
  template <class Visit>
  bool read_frame(Visit visit) {
    const std::uint64_t bytes = ring_.frame_word(position_).load(std::memory_order_relaxed) >> 32;
    if (bytes <= Ring::kFrameWordBytes || bytes > Ring::kMaxFrameBytes || bytes % 4 != 0) {
      ++position_;
      return false;
    }
    std::byte* const frame = ring_.line(position_);
    position_ += Ring::lines_for(static_cast<std::uint32_t>(bytes));
    // Each record's place follows from the one before, so their misses would come one by one.
    const std::uint64_t small_records = std::min<std::uint64_t>(bytes, Ring::kDraftBytes);
    for (std::uint64_t at = Ring::kLineBytes; at < small_records; at += Ring::kLineBytes) {
      __builtin_prefetch(frame + at);
    }
    __builtin_prefetch(ring_.line(position_));
    for (std::uint64_t at = Ring::kFrameWordBytes; at != bytes;) {
      const std::uint32_t word =
          std::atomic_ref{*reinterpret_cast<std::uint32_t*>(frame + at)}.load(
              std::memory_order_relaxed);
      const std::uint32_t size = word & ~Ring::kRouted;
      at += Ring::kRecordWordBytes;
      if (size > bytes - at || size % 4 != 0) return false;
      visit(wire::Bytes{frame + at, size}, (word & Ring::kRouted) != 0);
      at += size;
    }
    return true;
  }

  // Telling the writer costs both sides a cache miss, so it is done only now and then.
  bool owes_much_room() const { return position_ - returned_ >= Ring::kLines / 8; }
  bool owes_room() const { return position_ != returned_; }
  void return_room() { ring_.consumed.store(returned_ = position_, std::memory_order_release); }

 private:
  Ring& ring_;
  std::uint32_t position_ = 0;
  std::uint32_t returned_ = 0;
};

}  // namespace anyverbs::soft::local
