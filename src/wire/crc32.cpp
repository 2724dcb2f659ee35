#include "wire/crc32.h"

#include <array>

namespace anyverbs::wire {
namespace {

// kTables[n][b] is the register after byte b and then n zero bytes.
constexpr auto kTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t state = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) state = crc_times_x(state);
      table[byte] = state;
    }
  }
  return tables;
}();

template <class Word>
std::uint32_t feed_word(std::uint32_t state, const std::byte* from) {
  const std::uint64_t word = load_little<Word>(from) ^ std::uint64_t{state};
  auto next = static_cast<std::uint32_t>(sizeof(Word) == 1 ? state >> 8 : 0);
#pragma GCC unroll 8
  for (std::size_t byte = 0; byte < sizeof(Word); ++byte) {
    next ^= kTables[sizeof(Word) - 1 - byte][word >> (8 * byte) & 0xFF];
  }
  return next;
}

std::uint32_t feed(std::uint32_t state, Bytes head, Bytes body) {
  return crc32_by_table(crc32_by_table(state, head), body);
}

std::uint32_t feed_and_copy(std::uint32_t state, Bytes head, Bytes body, std::byte* to) {
  if (!body.empty()) std::memcpy(to, body.data(), body.size());
  return feed(state, head, {to, body.size()});
}

constexpr CrcKernel kTableKernel{feed, feed_and_copy};

}  // namespace

std::uint32_t crc32_by_table(std::uint32_t state, Bytes bytes) {
  const std::byte* from = bytes.data();
  const std::byte* const end = from + bytes.size();
  for (; end - from >= 8; from += 8) state = feed_word<std::uint64_t>(state, from);
  for (; end - from >= 4; from += 4) state = feed_word<std::uint32_t>(state, from);
  for (; from != end; ++from) state = feed_word<std::uint8_t>(state, from);
  return state;
}

const CrcKernel* crc32_table_kernel() { return &kTableKernel; }

CrcKernel fastest_crc32_kernel() {
  for (const CrcKernel* kernel : {crc32_avx512_kernel(), crc32_avx2_kernel(), crc32_pclmul_kernel(),
                                  crc32_aarch64_kernel()}) {
    if (kernel != nullptr) return *kernel;
  }
  return kTableKernel;
}

}  // namespace anyverbs::wire
