#include "engine/receive_queue.h"

#include <bit>

namespace anyverbs::engine {

Status ReceiveQueue::allocate(std::uint32_t depth, std::uint32_t max_segments) {
  if (depth > kMaxQueueDepth)
    return invalid("a receive queue cannot be deeper than max_qp_wr, 65536");
  if (max_segments > kMaxSegments)
    return invalid("a receive cannot have more than max_sge entries, 32");
  const std::size_t slots = std::bit_ceil(depth);
  max_segments_ = std::max(max_segments, 1U);
  if (!entries_.allocate(slots) || !segments_.allocate(slots * max_segments_)) return kOutOfMemory;
  depth_ = depth;
  return {};
}

Status ReceiveQueue::resize(std::uint32_t depth) {
  if (depth < tail_ - head_ + taken_) return invalid("the queue holds more receives than that");
  ReceiveQueue other{observer_, entries_.allocator(), domain_};
  if (const Status made = other.allocate(depth, max_segments_); !made) return made;
  for (std::uint32_t at = head_; at != tail_; ++at) {
    other.entries_[other.slot(at)] = entries_[slot(at)];
    std::copy_n(&segments_[slot(at) * max_segments_], entries_[slot(at)].segment_count,
                &other.segments_[other.slot(at) * max_segments_]);
  }
  entries_.swap(other.entries_);
  segments_.swap(other.segments_);
  depth_ = other.depth_;
  return {};
}

Status ReceiveQueue::post(std::uint64_t id, SegmentList segments) {
  if (tail_ - head_ + taken_ == depth_) return Error{Errc::kNoMemory, "the receive queue is full"};
  if (segments.size() > max_segments_)
    return invalid("num_sge is more than the queue was created for");
  const std::size_t at = slot(tail_++);
  const std::uint64_t room = segments.copy_to(&segments_[at * max_segments_]);
  entries_[at] = {id, static_cast<std::uint32_t>(std::min<std::uint64_t>(room, kMaxMessageBytes)),
                  segments.size()};
  return {};
}

bool ReceiveQueue::take(Receive& receive) {
  if (head_ == tail_) return false;
  const std::size_t at = slot(head_);
  const Entry& entry = entries_[at];
  receive.room = entry.room;
  receive.segment_count = entry.segment_count;
  SegmentList{&segments_[at * max_segments_], entry.segment_count}.copy_to(receive.segments.data());
  receive.id = take_id();
  return true;
}

std::uint64_t ReceiveQueue::take_id() {
  const std::uint64_t id = entries_[slot(head_++)].id;
  ++taken_;
  if (tail_ - head_ < limit_) {
    limit_ = 0;
    observer_.on_limit_reached(*this);
  }
  return id;
}

Status ReceiveQueue::set_limit(std::uint32_t limit) {
  if (limit > depth_) return invalid("srq_limit is more than the queue holds");
  limit_ = limit;
  return {};
}

}  // namespace anyverbs::engine
