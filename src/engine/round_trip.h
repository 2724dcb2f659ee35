// How long a peer takes to answer, smoothed as TCP does it, and so how long a silence means loss.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/timers.h"

namespace anyverbs::engine {

class RoundTrip {
 public:
  // On a link that loses nothing, no silence does.
  explicit RoundTrip(bool lossy) : overdue_after_{lossy ? kUnmeasured : kNever} {}

  // Zero until one has been measured.
  Nanoseconds smoothed() const { return smoothed_; }
  Nanoseconds overdue_after() const { return overdue_after_; }

  // Reading the clock for every message would show in its latency.
  bool wants_sample() {
    if (to_skip_ == 0) return true;
    --to_skip_;
    return false;
  }

  void add_sample(Nanoseconds sample) {
    if (smoothed_ == 0) {
      smoothed_ = std::max<Nanoseconds>(sample, 1);
      deviation_ = sample / 2;
    } else {
      const Nanoseconds error = std::max(sample, smoothed_) - std::min(sample, smoothed_);
      deviation_ = (3 * deviation_ + error) / 4;
      smoothed_ = (7 * smoothed_ + sample + 7) / 8;
    }
    overdue_after_ = smoothed_ + std::max(smoothed_, 4 * deviation_) + kWakeUp;
    to_skip_ = kSkipped;
  }

  // An answer after a probe cannot be timed. If the path has grown slower, then only waiting longer
  // will ever give a sample. But a guess is better than none, for one who joins a full queue.
  void note_late_answer(Nanoseconds since_probe) {
    if (smoothed_ == 0) add_sample(since_probe);
    overdue_after_ = std::min(2 * overdue_after_, kLongest);
    to_skip_ = 0;
  }

 private:
  static constexpr Nanoseconds kUnmeasured = 2 * kMillisecond;
  static constexpr Nanoseconds kLongest = 1000 * kMillisecond;
  static constexpr Nanoseconds kWakeUp = 100'000;  // Of a peer's thread that had gone to sleep.
  static constexpr std::uint32_t kSkipped = 7;

  Nanoseconds smoothed_ = 0;
  Nanoseconds deviation_ = 0;
  Nanoseconds overdue_after_;
  std::uint32_t to_skip_ = 0;
};

}  // namespace anyverbs::engine
