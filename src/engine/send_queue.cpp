#include "engine/send_queue.h"

#include <bit>

#include "engine/limits.h"

namespace anyverbs::engine {

Status SendQueue::allocate(const Shape& shape, bool datagrams) {
  if (shape.depth > kMaxQueueDepth) return invalid("max_send_wr is more than max_qp_wr, 65536");
  if (shape.max_segments > kMaxSegments) return invalid("max_send_sge is more than max_sge, 32");
  if (shape.max_inline_bytes > kMaxInlineBytes) {
    return Error{Errc::kPastLimit, "max_inline_data is more than 1024"};
  }

  constexpr std::uint32_t kUnit = sizeof(Segment);
  const std::uint32_t max_segments = std::max(shape.max_segments, 1U);
  stride_ = std::max(max_segments, (shape.max_inline_bytes + kUnit - 1) / kUnit);
  const std::size_t slots = std::bit_ceil(shape.depth);
  if (!sends_.allocate(slots) || !data_.allocate(slots * stride_) ||
      (datagrams && !destinations_.allocate(slots))) {
    return kOutOfMemory;
  }
  shape_ = {shape.depth, max_segments, stride_ * kUnit};
  return {};
}

Result<std::uint64_t> SendQueue::copy_inline(SegmentList segments) {
  std::uint64_t length = 0;
  for (std::uint32_t index = 0; index < segments.size(); ++index) {
    const Segment segment = segments[index];
    if (segment.length == 0) continue;
    if (length + segment.length > shape_.max_inline_bytes) {
      return invalid("the inline data is longer than max_inline_data");
    }
    std::memcpy(inline_data(tail_) + length, reinterpret_cast<const void*>(segment.address),
                segment.length);
    length += segment.length;
  }
  return length;
}

Status SendQueue::post(const SendRequest& request, SegmentList segments,
                       const Destination* destination) {
  if (full()) return Error{Errc::kNoMemory, "the send queue is full"};
  if (segments.size() > shape_.max_segments) return invalid("num_sge is more than max_send_sge");

  const Result<std::uint64_t> length =
      request.is_inline ? copy_inline(segments) : segments.copy_to(data(tail_));
  if (!length) return length.error();
  if (destination != nullptr) destinations_[slot(tail_)] = *destination;

  // Too long a message fails in its turn, with a completion; the cap keeps that visible in 32 bits.
  const auto capped = static_cast<std::uint32_t>(std::min<std::uint64_t>(*length, ~0U));
  sends_[slot(tail_++)].assign(request, capped, segments.size());
  return {};
}

}  // namespace anyverbs::engine
