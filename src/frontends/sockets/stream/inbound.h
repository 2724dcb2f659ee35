// The bytes of a stream that have arrived and not been read.
#pragma once

#include <deque>
#include <vector>

#include "sockets/cursor.h"

namespace anyverbs::sockets {

// The older ones are in our own chunks. The rest, if the peer writes them itself, are in a ring.
class Inbound {
 public:
  void use_ring(std::span<const std::byte> ring) { ring_ = ring; }

  std::size_t size() const { return kept_bytes_ + (arrived_ - taken_); }
  std::size_t kept_bytes() const { return kept_bytes_; }
  std::uint64_t total() const { return total_; }
  // Both count from the start of the stream.
  std::uint64_t arrived_in_ring() const { return arrived_; }
  std::uint64_t taken_from_ring() const { return taken_; }

  void note_in_ring(std::size_t bytes) {
    arrived_ += bytes;
    total_ += bytes;
  }
  // Only if there is no ring.
  void append(std::span<const std::byte> bytes) {
    keep(bytes);
    total_ += bytes.size();
  }
  // Takes back what has only just been added.
  void drop_last(std::size_t bytes);
  void empty_ring();

  std::size_t read(Cursor& to, bool peek);

 private:
  void keep(std::span<const std::byte> bytes);
  // The first part of what is in the ring from `position` on.
  std::span<const std::byte> ring_from(std::uint64_t position) const;

  std::deque<std::vector<std::byte>> chunks_;
  std::size_t first_offset_ = 0;
  std::size_t kept_bytes_ = 0;
  std::span<const std::byte> ring_;
  std::uint64_t arrived_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace anyverbs::sockets
