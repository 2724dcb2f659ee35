#pragma once

#include <algorithm>
#include <chrono>

namespace anyverbs::frontend {

// A thread is about to sleep, often for an answer that is microseconds away, so it polls a little
// first. When that has been in vain, it is tried less often.
class Linger {
 public:
  template <class Poll>
  void until(Poll has_come) {
    if (to_skip_ != 0) {
      --to_skip_;
      return;
    }
    const auto end = std::chrono::steady_clock::now() + kTime;
    bool came = has_come();
    while (!came && std::chrono::steady_clock::now() < end) came = has_come();
    penalty_ = came ? 0 : std::min(2 * penalty_ + 1, kMostPenalty);
    to_skip_ = penalty_ / 2;
  }

 private:
  // Less than it takes to sleep and be woken through two other threads.
  static constexpr std::chrono::microseconds kTime{20};
  static constexpr unsigned kMostPenalty = 64;

  unsigned to_skip_ = 0;
  unsigned penalty_ = 0;
};

}  // namespace anyverbs::frontend
