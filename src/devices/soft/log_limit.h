// Keeps a line that peers can cause at will from filling the log.
#pragma once

#include "engine/timers.h"
#include "os/clock.h"
#include "support/log.h"

namespace anyverbs::soft {

// For one kind of line. It needs the host's lock.
class LogLimit {
 public:
  // True for a burst of ten, and then once in ten seconds. A debugging log gets them all.
  bool allows() {
    const engine::Nanoseconds now = os::now();
    if (paid_until_ > now + (kBurst - 1) * kCost) return logs(LogLevel::kDebug);
    paid_until_ = (paid_until_ > now ? paid_until_ : now) + kCost;
    return true;
  }

 private:
  static constexpr engine::Nanoseconds kBurst = 10;
  static constexpr engine::Nanoseconds kCost = 10'000 * engine::kMillisecond;

  engine::Nanoseconds paid_until_ = 0;
};

}  // namespace anyverbs::soft
