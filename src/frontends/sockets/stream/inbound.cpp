#include "sockets/stream/inbound.h"

namespace anyverbs::sockets {

void Inbound::keep(std::span<const std::byte> bytes) {
  // A chunk for each small message would cost many times its size.
  constexpr std::size_t kLeastChunkBytes = 4096;
  if (bytes.empty()) return;
  if (chunks_.empty() || chunks_.back().size() >= kLeastChunkBytes) chunks_.emplace_back();
  chunks_.back().insert(chunks_.back().end(), bytes.begin(), bytes.end());
  kept_bytes_ += bytes.size();
}

std::span<const std::byte> Inbound::ring_from(std::uint64_t position) const {
  const std::size_t offset = position % ring_.size();
  return ring_.subspan(offset, std::min<std::size_t>(arrived_ - position, ring_.size() - offset));
}

void Inbound::drop_last(std::size_t bytes) {
  total_ -= bytes;
  if (!ring_.empty()) {
    arrived_ -= bytes;
    return;
  }
  kept_bytes_ -= bytes;
  chunks_.back().resize(chunks_.back().size() - bytes);
}

void Inbound::empty_ring() {
  while (taken_ != arrived_) {
    const std::span part = ring_from(taken_);
    keep(part);
    taken_ += part.size();
  }
}

std::size_t Inbound::read(Cursor& to, bool peek) {
  std::size_t from_chunks = 0;
  std::size_t offset = first_offset_;
  auto chunk = chunks_.begin();
  while (chunk != chunks_.end() && to.left() != 0) {
    const std::size_t bytes = to.fill(std::span{*chunk}.subspan(offset));
    from_chunks += bytes;
    offset += bytes;
    if (offset != chunk->size()) break;
    ++chunk;
    offset = 0;
  }
  std::uint64_t position = taken_;
  while (position != arrived_ && to.left() != 0) position += to.fill(ring_from(position));

  const std::size_t bytes = from_chunks + (position - taken_);
  if (peek) return bytes;
  if (from_chunks != 0) {
    chunks_.erase(chunks_.begin(), chunk);
    first_offset_ = offset;
    kept_bytes_ -= from_chunks;
  }
  taken_ = position;
  return bytes;
}

}  // namespace anyverbs::sockets
