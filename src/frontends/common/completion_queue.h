// A verbs completion queue that can also be counted, waited on for several entries, and asked whose
// an entry is. Calls give errno values.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <unordered_map>

#include "common/device.h"
#include "common/lock.h"

namespace anyverbs::frontend {

class CompletionQueue : protected EventTarget {
 public:
  int open(Device& device, std::size_t entries);
  ibv_cq* verbs() const { return queue_.get(); }
  std::size_t capacity() const { return queue_->cqe; }
  int resize(std::size_t entries);

  // For a queue pair. Removing it, once it is destroyed, drops its entries.
  void add(std::uint32_t pair_number, void* owner);
  void remove(std::uint32_t pair_number);
  // Lets the device take in what has arrived.
  void catch_up();

 protected:
  ~CompletionQueue() = default;

  // What arm() asked for has come. Runs under Control, without the mutex.
  virtual void on_ready() = 0;

  // All that follows needs the mutex.

  // Hands up to `most` entries to `give`, and says how many.
  template <class Give>
  std::size_t poll(std::size_t most, Give give);
  void* owner_of(const ibv_wc& completion);
  std::size_t count();
  // Asks for one call of on_ready(). As on InfiniBand cards, entries that are here already count if
  // they have not been announced: then this gives true, and there is no call.
  bool arm(bool solicited_only, std::size_t at_least = 1);
  void disarm() { armed_ = false; }
  void close_queue();

  Mutex mutex_;

 private:
  static constexpr std::size_t kBatch = 16;

  void on_completion() final;
  void gather();
  bool announce_if(bool ready);

  Owned<ibv_cq> queue_;
  std::deque<ibv_wc> stash_;  // Taken from verbs, and not yet given.
  std::unordered_map<std::uint32_t, void*> owners_;
  std::uint32_t last_number_ = 0;  // No queue pair has this one.
  void* last_owner_ = nullptr;

  std::uint64_t taken_ = 0;
  std::uint64_t taken_when_armed_ = 0;
  std::uint64_t announced_ = 0;
  std::size_t at_least_ = 1;
  bool armed_ = false;
  bool solicited_only_ = false;
};

template <class Give>
std::size_t CompletionQueue::poll(std::size_t most, Give give) {
  std::size_t given = 0;
  for (; !stash_.empty() && given < most; ++given) [[unlikely]] {
      give(stash_.front());
      stash_.pop_front();
    }
  std::array<ibv_wc, kBatch> batch;
  while (given < most) {
    const int room = static_cast<int>(std::min(most - given, kBatch));
    const int count = ibv_poll_cq(queue_.get(), room, batch.data());
    if (count <= 0) break;
    taken_ += count;
    given += count;
    for (int at = 0; at < count; ++at) give(batch[at]);
    if (count < room) break;
  }
  return given;
}

inline void* CompletionQueue::owner_of(const ibv_wc& completion) {
  if (completion.qp_num != last_number_) [[unlikely]] {
    const auto found = owners_.find(completion.qp_num);
    if (found == owners_.end()) return nullptr;
    last_number_ = found->first;
    last_owner_ = found->second;
  }
  return last_owner_;
}

}  // namespace anyverbs::frontend
