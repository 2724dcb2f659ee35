// Keeps a line that peers can cause at will from filling the log.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "support/log.h"

namespace anyverbs {

// For one kind of line. Threads that race may get a line more.
class LogLimit {
 public:
  // True for a burst of ten, and then once in ten seconds. A debugging log gets them all.
  bool allows() {
    const Clock::time_point now = Clock::now();
    const Clock::time_point paid_until = paid_until_.load(std::memory_order_relaxed);
    if (paid_until > now + (kBurst - 1) * kCost) return logs(LogLevel::kDebug);
    paid_until_.store(std::max(paid_until, now) + kCost, std::memory_order_relaxed);
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr int kBurst = 10;
  static constexpr std::chrono::seconds kCost{10};

  std::atomic<Clock::time_point> paid_until_{};
};

}  // namespace anyverbs
