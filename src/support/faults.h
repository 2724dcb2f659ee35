// What ANYVERBS_FAULTS and `anyverbs run --faults` ask for. docs/faults.md describes each fault.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace anyverbs {

struct Faults {
  static constexpr std::uint64_t kLongestDelay = 10'000'000'000;

  double loss = 0;  // These three are chances, from 0 to 1.
  double reorder = 0;
  double duplicate = 0;
  std::uint64_t delay = 0;           // In nanoseconds.
  std::optional<std::uint64_t> cut;  // How many messages a connection carries.
  std::uint64_t seed = 1;

  bool any() const { return loss > 0 || reorder > 0 || duplicate > 0 || delay != 0 || cut; }
  bool operator==(const Faults&) const = default;
};

// Reads a list such as "loss=1%,delay=2ms". Returns what is wrong with it, and then leaves `into`
// alone; or nothing.
std::string parse_faults(std::string_view list, Faults& into);

// A list that parse_faults takes.
std::string to_text(const Faults& faults);

}  // namespace anyverbs
