// The records that wait for the relay to fetch them.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "base/relay_protocol.h"

namespace anyverbs::driver {

// It has no lock. Room that is reserved may be filled while take() runs, which never touches it.
class Outbox {
 public:
  static constexpr std::size_t kBatches = 4;

  // Null if there is no room, or no packet has that size.
  std::byte* reserve(const relay::Route& route, std::size_t bytes) {
    if (batches_[newest_].empty()) batches_[newest_].clear();
    if (std::byte* room = batches_[newest_].writer.reserve(route, bytes)) return room;
    if (batches_[newest_].writer.empty() || is_full()) return nullptr;
    newest_ = (newest_ + 1) % kBatches;
    batches_[newest_].clear();
    return batches_[newest_].writer.reserve(route, bytes);
  }
  void commit() { batches_[newest_].writer.commit(); }

  // Notices have a batch to themselves, so that packets cannot crowd them out.
  [[nodiscard]] bool add(const relay::Listener& notice) { return notices_.writer.add(notice); }

  bool is_full() const { return (newest_ + 1) % kBatches == oldest_; }

  // One batch at most, notices first. The caller must copy it before any other call.
  std::span<const std::byte> take() {
    if (!notices_.empty()) {
      const auto notices = notices_.take();
      notices_.clear();
      return notices;
    }
    while (oldest_ != newest_) {
      const auto records = batches_[oldest_].take();
      oldest_ = (oldest_ + 1) % kBatches;
      if (!records.empty()) return records;
    }
    return batches_[newest_].take();
  }

  bool empty() const {
    for (std::size_t batch = oldest_; batch != newest_; batch = (batch + 1) % kBatches) {
      if (!batches_[batch].empty()) return false;
    }
    return notices_.empty() && batches_[newest_].empty();
  }

 private:
  struct Batch {
    std::array<std::byte, relay::kBatchBytes> bytes;
    relay::Writer writer{bytes};
    std::size_t taken = 0;

    bool empty() const { return taken == writer.written().size(); }
    void clear() {
      writer.clear();
      taken = 0;
    }
    std::span<const std::byte> take() {
      const auto fresh = writer.written().subspan(taken);
      taken += fresh.size();
      return fresh;
    }
  };

  std::array<Batch, kBatches> batches_;
  Batch notices_;
  std::size_t oldest_ = 0;
  std::size_t newest_ = 0;
};

}  // namespace anyverbs::driver
