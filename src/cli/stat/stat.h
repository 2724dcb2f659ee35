// `anyverbs stat`.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>

namespace anyverbs::cli::stat {

struct Options {
  std::set<std::uint32_t> processes;  // Empty for all.
  std::chrono::nanoseconds interval = std::chrono::seconds{1};
  std::optional<std::uint64_t> count;
  bool json = false;
};

// Returns the exit status.
int run(const Options& options);

}  // namespace anyverbs::cli::stat
