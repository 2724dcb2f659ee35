#pragma once

#include <array>
#include <cstdint>

#include "engine/environment.h"

namespace anyverbs::ndk {

// ChaCha20's key stream. Windows' own generator cannot be called at DISPATCH_LEVEL everywhere.
class KeyStream final : public engine::Randomness {
 public:
  explicit KeyStream(const std::array<std::uint32_t, 8>& key) : key_{key} {}
  std::uint32_t next_random() override;

 private:
  using Block = std::array<std::uint32_t, 16>;

  std::array<std::uint32_t, 8> key_;
  std::uint64_t words_given_ = 0;
  Block block_{};
};

}  // namespace anyverbs::ndk
