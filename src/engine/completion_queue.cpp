#include "engine/completion_queue.h"

#include <algorithm>
#include <bit>

#include "engine/limits.h"

namespace anyverbs::engine {

Status CompletionQueue::allocate(std::uint32_t entries) {
  if (entries == 0 || entries > kMaxCompletions)
    return invalid("cqe must be from 1 to max_cqe, 4194304");
  if (entries < tail_ - head_) return invalid("the queue holds more completions than that");
  Buffer<Completion> new_entries{entries_.allocator()};
  Buffer<Nanoseconds> new_times{entries_.allocator()};
  const std::uint32_t slots = std::bit_ceil(entries);
  if (!new_entries.allocate(slots) || (clock_ != nullptr && !new_times.allocate(slots))) {
    return kOutOfMemory;
  }

  std::uint32_t count = 0;
  for (; !empty(); ++head_, ++count) {
    new_entries[count] = front();
    if (clock_ != nullptr) new_times[count] = front_time();
  }
  entries_.swap(new_entries);
  times_.swap(new_times);
  head_ = 0;
  tail_ = count;
  return {};
}

void CompletionQueue::arm(bool solicited_only) {
  wanted_ = std::max(wanted_, solicited_only ? Wanted::kSolicited : Wanted::kAny);
}

bool CompletionQueue::overflow() {
  if (!std::exchange(overflowed_, true)) observer_.on_overflow(*this);
  return false;
}

void CompletionQueue::notify(bool solicited) {
  if (wanted_ == Wanted::kSolicited && !solicited) return;
  wanted_ = Wanted::kNothing;
  observer_.on_notification(*this);
}

}  // namespace anyverbs::engine
