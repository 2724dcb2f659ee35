#pragma once

#include <cstdint>

#include "base/result.h"
#include "engine/buffer.h"
#include "engine/completion.h"
#include "engine/environment.h"
#include "engine/timers.h"

namespace anyverbs::engine {

class CompletionQueue {
 public:
  explicit CompletionQueue(const Environment& environment)
      : observer_{environment.observer},
        entries_{environment.allocator},
        times_{environment.allocator} {}

  // Call before allocate(), to have each completion's time recorded.
  void use_clock(Nanoseconds (*clock)()) { clock_ = clock; }
  // Call before anything else, and again to resize. The capacity may come out larger.
  Status allocate(std::uint32_t entries);
  std::uint32_t capacity() const { return static_cast<std::uint32_t>(entries_.size()); }

  bool empty() const { return head_ == tail_; }
  std::uint32_t size() const { return tail_ - head_; }
  const Completion& front() const { return entries_[head_ & (capacity() - 1)]; }
  Nanoseconds front_time() const {
    return clock_ != nullptr ? times_[head_ & (capacity() - 1)] : 0;
  }
  void pop() {
    front().release_place();
    ++head_;
  }
  // Keeps the completions that `matches` picks, though the queue that they came from is going.
  template <class Matches>
  void disown(Matches matches) {
    for (std::uint32_t at = head_; at != tail_; ++at) {
      Completion& completion = entries_[at & (capacity() - 1)];
      if (!matches(completion)) continue;
      completion.release_place();
      completion.held_places = nullptr;
    }
  }
  // Drops the completions that `matches` picks.
  template <class Matches>
  void purge(Matches matches) {
    const std::uint32_t mask = capacity() - 1;
    std::uint32_t kept = head_;
    for (std::uint32_t at = head_; at != tail_; ++at) {
      const Completion& completion = entries_[at & mask];
      if (matches(completion)) {
        completion.release_place();
        continue;
      }
      if (clock_ != nullptr) times_[kept & mask] = times_[at & mask];
      entries_[kept++ & mask] = completion;
    }
    tail_ = kept;
  }

  // False if the queue has overflowed, which is for good.
  [[nodiscard]] bool push(const Completion& completion, bool solicited) {
    if (shared_) [[unlikely]]
      observer_.before_completion(*this);
    if (overflowed_ || tail_ - head_ == capacity()) [[unlikely]]
      return overflow();
    if (clock_ != nullptr) [[unlikely]]
      times_[tail_ & (capacity() - 1)] = clock_();
    entries_[tail_++ & (capacity() - 1)] = completion;
    if (wanted_ != Wanted::kNothing) notify(solicited || completion.outcome != Outcome::kSuccess);
    return true;
  }

  // Asks for one notification, of a completion that is added later.
  void arm(bool solicited_only);
  void disarm() { wanted_ = Wanted::kNothing; }
  bool armed() const { return wanted_ != Wanted::kNothing; }

  // How many completions the host may keep on its side, where they get no time and no notification.
  std::uint32_t room_to_share() const {
    return overflowed_ || armed() || clock_ != nullptr ? 0 : capacity() - (tail_ - head_);
  }
  void set_shared(bool shared) { shared_ = shared; }

 private:
  enum class Wanted : std::uint8_t { kNothing, kSolicited, kAny };

  bool overflow();
  void notify(bool solicited);

  Observer& observer_;
  Buffer<Completion> entries_;
  Buffer<Nanoseconds> times_;
  Nanoseconds (*clock_)() = nullptr;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
  Wanted wanted_ = Wanted::kNothing;
  bool overflowed_ = false;
  bool shared_ = false;
};

}  // namespace anyverbs::engine
