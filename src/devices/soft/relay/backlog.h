// Packets that wait for the driver, as the batches in which they will go.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "base/relay_protocol.h"

namespace anyverbs::relay {

class Backlog {
 public:
  // Several hosts' send windows fit.
  static constexpr std::size_t kBatches = 16;

  Backlog() {
    for (std::size_t at = 0; at < kBatches; ++at) writers_[at] = Writer{(*memory_)[at]};
  }

  bool empty() const { return writers_[oldest_].empty(); }

  // As Writer's. Null if all batches are full. The size must be one that a packet can have.
  std::byte* reserve(const Route& route, std::size_t packet_bytes) {
    if (std::byte* const room = writers_[newest_].reserve(route, packet_bytes)) return room;
    if (after(newest_) == oldest_) return nullptr;
    newest_ = after(newest_);
    return writers_[newest_].reserve(route, packet_bytes);
  }
  void commit() { writers_[newest_].commit(); }

  // Returns how many bytes it has written.
  std::size_t take(std::span<std::byte, kBatchBytes> into) {
    const std::span batch = writers_[oldest_].written();
    std::ranges::copy(batch, into.begin());
    writers_[oldest_].clear();
    if (oldest_ != newest_) oldest_ = after(oldest_);
    return batch.size();
  }

 private:
  using Memory = std::array<std::array<std::byte, kBatchBytes>, kBatches>;

  static std::size_t after(std::size_t at) { return (at + 1) % kBatches; }

  std::unique_ptr<Memory> memory_ = std::make_unique_for_overwrite<Memory>();
  std::array<Writer, kBatches> writers_;
  std::size_t oldest_ = 0;
  std::size_t newest_ = 0;
};

}  // namespace anyverbs::relay
