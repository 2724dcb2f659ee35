#include "ndk/randomness.h"

#include <algorithm>
#include <bit>

namespace anyverbs::ndk {

std::uint32_t KeyStream::next_random() {
  const std::uint64_t counter = words_given_ / block_.size();
  const std::size_t at = words_given_++ % block_.size();
  if (at != 0) return block_[at];

  Block start{0x6170'7865, 0x3320'646E, 0x7962'2D32, 0x6B20'6574};
  std::ranges::copy(key_, start.begin() + 4);
  start[12] = static_cast<std::uint32_t>(counter);
  start[13] = static_cast<std::uint32_t>(counter >> 32);
  Block& x = block_ = start;
  // Columns and diagonals by turns.
  for (unsigned round = 0; round < 20; ++round) {
    for (unsigned a = 0, slant = round % 2; a < 4; ++a) {
      const unsigned b = 4 + (a + slant) % 4;
      const unsigned c = 8 + (a + 2 * slant) % 4;
      const unsigned d = 12 + (a + 3 * slant) % 4;
      x[d] = std::rotl(x[d] ^ (x[a] += x[b]), 16);
      x[b] = std::rotl(x[b] ^ (x[c] += x[d]), 12);
      x[d] = std::rotl(x[d] ^ (x[a] += x[b]), 8);
      x[b] = std::rotl(x[b] ^ (x[c] += x[d]), 7);
    }
  }
  for (std::size_t word = 0; word < x.size(); ++word) x[word] += start[word];
  return x[0];
}

}  // namespace anyverbs::ndk
