// Timers that cost no clock read to start: a delay counts from the next time that the engine is
// told the time. So one may fire late by a tick, but never early.
#pragma once

#include <cstdint>
#include <limits>

#include "base/list.h"
#include "engine/buffer.h"

namespace anyverbs::engine {

using Nanoseconds = std::uint64_t;
inline constexpr Nanoseconds kNever = std::numeric_limits<Nanoseconds>::max();
inline constexpr Nanoseconds kMillisecond = 1'000'000;

class Timer {
 public:
  explicit Timer(QueuePair& owner) : owner_{owner} {}
  QueuePair& owner() const { return owner_; }
  Nanoseconds delay() const { return delay_; }  // As last started.

 private:
  friend class Timers;
  static constexpr std::uint32_t kNotInHeap = ~0U;

  QueuePair& owner_;
  Hook<Timer> started_{this};
  Nanoseconds delay_ = 0;
  Nanoseconds deadline_ = 0;
  std::uint32_t position_ = kNotInHeap;
};

class Timers {
 public:
  explicit Timers(Allocator& allocator) : heap_{allocator} {}

  // Makes room for `count` timers to run at once. False if there is no memory.
  [[nodiscard]] bool reserve(std::uint32_t count);

  // Replaces whatever the timer was set to.
  void start(Timer& timer, Nanoseconds delay) {
    timer.delay_ = delay;
    started_.push(timer.started_);
  }
  void stop(Timer& timer);

  // Stops and returns a timer that is due, or returns null.
  Timer* take_due(Nanoseconds now);
  // Zero if a timer has started and waits to learn the time.
  Nanoseconds next_deadline() const;

 private:
  struct Entry {
    Timer* timer;
  };

  void place(Timer& timer, std::uint32_t position);
  void settle(Timer& timer, std::uint32_t position);

  List<Timer> started_;
  Buffer<Entry> heap_;
  std::uint32_t running_ = 0;
};

}  // namespace anyverbs::engine
