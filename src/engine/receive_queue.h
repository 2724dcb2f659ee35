// Posted receives: a queue pair's own, or a shared receive queue.
#pragma once

#include <array>
#include <cstdint>

#include "base/result.h"
#include "engine/buffer.h"
#include "engine/limits.h"
#include "engine/segment_list.h"

namespace anyverbs::engine {

// A receive that has left its queue, to be filled by one message.
struct Receive {
  std::uint64_t id = 0;
  std::uint32_t room = 0;
  std::uint32_t segment_count = 0;
  std::array<Segment, kMaxSegments> segments;
};

class ReceiveQueue {
 public:
  // For a queue that XRC messages choose by its number.
  struct Xrc {
    std::uint32_t number = 0;
    Domain domain = 0;  // The XRC domain.
    CompletionQueue* cq = nullptr;
  };
  Xrc xrc;

  ReceiveQueue(const Environment& environment, Domain domain)
      : ReceiveQueue{environment.observer, environment.allocator, domain} {}

  // Call once, before anything else.
  Status allocate(std::uint32_t depth, std::uint32_t max_segments);

  // Keeps what has been posted.
  Status resize(std::uint32_t depth);

  Domain domain() const { return domain_; }
  std::uint32_t depth() const { return depth_; }
  std::uint32_t waiting() const { return tail_ - head_; }
  std::uint32_t max_segments() const { return max_segments_; }

  Status post(std::uint64_t id, SegmentList segments);
  // False if the queue is empty.
  [[nodiscard]] bool take(Receive& receive);
  // Of the receive that has `before` others before it. Null if there is none, or it has none.
  const Segment* first_segment(std::uint32_t before = 0) const {
    const std::size_t at = slot(head_ + before);
    return before < tail_ - head_ && entries_[at].segment_count != 0
               ? &segments_[at * max_segments_]
               : nullptr;
  }
  // Takes the next receive, of which there must be one, and returns its id alone.
  std::uint64_t take_id();
  void clear() { head_ = tail_; }
  // Counts the receives that have been taken and not yet polled, or given up.
  std::uint32_t* held_places() { return &taken_; }

  // Asks to be told once when fewer than `limit` receives remain. Zero withdraws that.
  Status set_limit(std::uint32_t limit);
  std::uint32_t limit() const { return limit_; }

 private:
  struct Entry {
    std::uint64_t id;
    std::uint32_t room;
    std::uint32_t segment_count;
  };

  ReceiveQueue(Observer& observer, Allocator& allocator, Domain domain)
      : observer_{observer}, entries_{allocator}, segments_{allocator}, domain_{domain} {}

  std::size_t slot(std::uint32_t position) const { return position & (entries_.size() - 1); }

  Observer& observer_;
  Buffer<Entry> entries_;
  Buffer<Segment> segments_;
  Domain domain_;
  std::uint32_t depth_ = 0;
  std::uint32_t max_segments_ = 0;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
  std::uint32_t taken_ = 0;
  std::uint32_t limit_ = 0;
};

}  // namespace anyverbs::engine
