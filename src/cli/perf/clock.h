// The time, read in a few nanoseconds and finely enough for one message. Windows' own clock
// counts in steps of 100 ns, which is about what a message takes between two processes.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <thread>

#include "options.h"

namespace anyverbs::cli::perf {

using Ticks = std::int64_t;

inline Duration steady_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

inline Ticks ticks() {
#ifdef __x86_64__
  return static_cast<Ticks>(__builtin_ia32_rdtsc());
#else
  return steady_time().count();
#endif
}

// Reads both clocks at one moment: the best of several tries, since any may be interrupted.
struct Moment {
  Duration time{};
  Ticks count = 0;

  Moment() {
    Ticks tightest = INT64_MAX;
    for (int tries = 0; tries < 16; ++tries) {
      const Ticks before = ticks();
      const Duration read = steady_time();
      const Ticks spread = ticks() - before;
      if (spread >= tightest) continue;
      tightest = spread;
      time = read;
      count = before + spread / 2;
    }
  }
};

// The first call takes 10 ms.
inline double nanoseconds_per_tick() {
  static const double measured = [] {
    constexpr std::chrono::milliseconds kCalibration{10};
    const Moment first;
    while (steady_time() - first.time < kCalibration) std::this_thread::sleep_for(kCalibration);
    const Moment last;
    return static_cast<double>((last.time - first.time).count()) /
           static_cast<double>(last.count - first.count);
  }();
  return measured;
}

// Rounded up, so that no run is shorter than was asked.
inline Ticks to_ticks(Duration time) {
  return static_cast<Ticks>(std::ceil(static_cast<double>(time.count()) / nanoseconds_per_tick()));
}

inline double to_seconds(Ticks count) {
  return static_cast<double>(count) * nanoseconds_per_tick() / 1e9;
}

}  // namespace anyverbs::cli::perf
