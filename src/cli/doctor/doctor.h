// `anyverbs doctor`.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace anyverbs::cli::doctor {

struct Options {
  std::string peer;
  bool listen = false;
  std::optional<std::chrono::nanoseconds> timeout;
};

// These return the exit status.
int run(const Options& options);
// For the process that a doctor starts: says whether it can read that address of its parent's.
int try_kernel_copy(std::uint32_t process, std::uint64_t address);

}  // namespace anyverbs::cli::doctor
