#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace anyverbs::bench {

inline double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

// What one `step` takes: the median of batches, so that a descheduled core does not count.
template <class Step>
double seconds_per_step(double duration, int batch, Step step) {
  std::vector<double> samples;
  const double end = now_seconds() + duration;
  do {
    const double start = now_seconds();
    for (int done = 0; done < batch; ++done) step();
    samples.push_back((now_seconds() - start) / batch);
  } while (now_seconds() < end);
  return median(std::move(samples));
}

}  // namespace anyverbs::bench
