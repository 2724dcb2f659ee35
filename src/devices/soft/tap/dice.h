#pragma once

#include <cstdint>

#include "support/faults.h"

namespace anyverbs::soft::tap {

struct Fate {
  bool lost = false;
  bool reordered = false;
  bool duplicated = false;
};

// Decides for one stream of packets. The fate of its nth packet depends only on the seed and the
// stream's number, so neither other streams nor the rate of another fault change it.
class Dice {
 public:
  Dice(std::uint64_t seed, std::uint64_t stream) : state_{mixed(mixed(seed) + stream)} {}

  Fate roll(const Faults& faults) {
    return {comes_up(faults.loss), comes_up(faults.reorder), comes_up(faults.duplicate)};
  }

 private:
  // SplitMix64.
  static constexpr std::uint64_t mixed(std::uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
    bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
    return bits ^ bits >> 31;
  }
  bool comes_up(double chance) {
    state_ += 0x9E37'79B9'7F4A'7C15;
    return static_cast<double>(mixed(state_) >> 11) * 0x1p-53 < chance;
  }

  std::uint64_t state_;
};

}  // namespace anyverbs::soft::tap
