// Posted sends, from posting to completion.
#pragma once

#include <cstdint>
#include <span>

#include "base/result.h"
#include "engine/buffer.h"
#include "engine/segment_list.h"
#include "wire/opcode.h"
#include "wire/psn.h"

namespace anyverbs::engine {

// What a request does to a key.
enum class Keying : std::uint8_t {
  kNone,
  kInvalidateAtPeer,  // With a SEND.
  kInvalidate,        // These send nothing, and their operation is kUnknown.
  kBindType1,
  kBindType2,
  kFastRegister,
};

// The kinds that can be bound are in the order of their binds.
inline constexpr int kKindToKeying =
    static_cast<int>(Keying::kBindType1) - static_cast<int>(Region::Kind::kWindowType1);

struct SendRequest {
  std::uint64_t id = 0;
  wire::Operation operation = wire::Operation::kSend;
  bool has_immediate = false;
  bool signalled = false;
  bool solicited = false;
  bool fenced = false;
  bool is_inline = false;  // The data is copied when posted, and its keys are ignored.
  Keying keying = Keying::kNone;
  std::uint32_t immediate = 0;
  std::uint32_t remote_key = 0;  // An rkey, the key to invalidate, or for UD the Q_Key.
  std::uint64_t remote_address = 0;
  std::uint64_t operand = 0;  // What an atomic swaps in or adds.
  std::uint64_t compare = 0;
  std::uint32_t remote_qp = 0;  // For UD; for XRC, the SRQ.

  // READs and atomics are answered with data, not with an ACK.
  bool fetches() const { return operation >= wire::Operation::kRead; }
  bool stays_local() const { return keying >= Keying::kInvalidate; }

  // A bind has no use for the fields above, and keeps its own in them.
  void set_binding(const Binding& binding) {
    operation = wire::Operation::kUnknown;
    keying = static_cast<Keying>(static_cast<int>(binding.kind) + kKindToKeying);
    remote_key = binding.key;
    immediate = binding.region_key;
    remote_qp = binding.access;
    remote_address = binding.address;
    operand = binding.length;
  }
  Binding binding() const {
    return {static_cast<Region::Kind>(static_cast<int>(keying) - kKindToKeying),
            remote_key,
            immediate,
            remote_qp,
            remote_address,
            operand};
  }
};

struct Send : SendRequest {
  std::uint32_t length = 0;
  std::uint32_t segment_count = 0;
  // What it completes with if the queue is flushed: its own error, if it caused that.
  Outcome failure = Outcome::kFlushed;

  // The requester's notes.
  bool in_pieces = false;  // Each packet is a message of its own.
  std::uint8_t burst = 1;  // Its bursts end at multiples of this many packets, a power of two.
  wire::Psn first_psn;
  std::uint32_t packets = 0;  // PSNs that it takes up; zero until it has them.
  std::uint32_t charge = 0;   // Its share of the send window.

  // Field by field: the caller has just stored them so, and wide loads would stall on that.
  void assign(const SendRequest& request, std::uint32_t bytes, std::uint32_t segments) {
    id = request.id;
    operation = request.operation;
    has_immediate = request.has_immediate;
    signalled = request.signalled;
    solicited = request.solicited;
    fenced = request.fenced;
    is_inline = request.is_inline;
    keying = request.keying;
    immediate = request.immediate;
    remote_key = request.remote_key;
    remote_address = request.remote_address;
    operand = request.operand;
    compare = request.compare;
    remote_qp = request.remote_qp;
    length = bytes;
    segment_count = segments;
    failure = Outcome::kFlushed;
    in_pieces = false;
    burst = 1;
    packets = charge = 0;
  }
};

class SendQueue {
 public:
  struct Shape {
    std::uint32_t depth = 0;
    std::uint32_t max_segments = 0;
    std::uint32_t max_inline_bytes = 0;
  };

  explicit SendQueue(Allocator& allocator)
      : sends_{allocator}, data_{allocator}, destinations_{allocator} {}

  // Call once, before anything else. The shape may come out larger.
  Status allocate(const Shape& shape, bool datagrams);
  const Shape& shape() const { return shape_; }

  // `destination` is for UD, and otherwise null.
  Status post(const SendRequest& request, SegmentList segments, const Destination* destination);

  // For one segment, which the caller has checked. Inline data must be in its place already.
  Send& add(const SendRequest& request, const Segment& segment) {
    if (!request.is_inline) *data(tail_) = segment;
    Send& send = (*this)[tail_++];
    send.assign(request, segment.length, 1);
    return send;
  }

  // Sends are named by position, which counts up from the first ever posted.
  std::uint32_t head() const { return head_; }
  std::uint32_t tail() const { return tail_; }
  bool empty() const { return head_ == tail_; }
  bool full() const { return tail_ - head_ + unpolled_ >= shape_.depth; }
  std::uint32_t room() const { return full() ? 0 : shape_.depth - (tail_ - head_ + unpolled_); }
  // For the completion of a request that is leaving the queue.
  std::uint32_t* hold_place() { return &++unpolled_; }
  void pop() { ++head_; }
  // Takes back what was posted from `position` on, none of which has started.
  void retract(std::uint32_t position) { tail_ = position; }

  Send& operator[](std::uint32_t position) const { return sends_[slot(position)]; }
  std::span<const Segment> segments(std::uint32_t position) const {
    return {data(position), (*this)[position].segment_count};
  }
  std::byte* inline_data(std::uint32_t position) const {
    return reinterpret_cast<std::byte*>(data(position));
  }
  const Destination& destination(std::uint32_t position) const {
    return destinations_[slot(position)];
  }

 private:
  std::size_t slot(std::uint32_t position) const { return position & (sends_.size() - 1); }
  Segment* data(std::uint32_t position) const { return &data_[slot(position) * stride_]; }
  Result<std::uint64_t> copy_inline(SegmentList segments);

  Buffer<Send> sends_;
  Buffer<Segment> data_;  // For each send, `stride_` segments or as much inline data.
  Buffer<Destination> destinations_;
  Shape shape_;
  std::uint32_t stride_ = 0;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
  std::uint32_t unpolled_ = 0;
};

}  // namespace anyverbs::engine
