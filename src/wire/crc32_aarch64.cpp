// The CRC by AArch64's own instructions for it.
#include "wire/crc32.h"

#if defined(__aarch64__) && defined(__linux__)
#ifdef __clang__
#define ANYVERBS_CRC_TARGET "crc"
#else
#define ANYVERBS_CRC_TARGET "+crc"
#endif

namespace anyverbs::wire {
namespace {

// In assembly, since some compilers' <arm_acle.h> hides these unless the whole file may use them.
template <class Word>
[[gnu::target(ANYVERBS_CRC_TARGET)]] std::uint32_t feed_word(std::uint32_t state, Word word) {
  if constexpr (sizeof word == 8) asm("crc32x %w0, %w0, %x1" : "+r"(state) : "r"(word));
  if constexpr (sizeof word == 4) asm("crc32w %w0, %w0, %w1" : "+r"(state) : "r"(word));
  if constexpr (sizeof word == 1) asm("crc32b %w0, %w0, %w1" : "+r"(state) : "r"(word));
  return state;
}

// Takes as many whole words as `piece` has left after `done` bytes.
template <class Word, bool kCopy>
[[gnu::target(ANYVERBS_CRC_TARGET)]] std::uint32_t feed_words(std::uint32_t state, Bytes piece,
                                                              std::size_t& done, std::byte* to) {
  const std::size_t end = piece.size() - (piece.size() - done) % sizeof(Word);
#pragma GCC unroll 4
  for (; done != end; done += sizeof(Word)) {
    const auto word = load_little<Word>(piece.data() + done);
    if constexpr (kCopy) store_little(to + done, word);
    state = feed_word(state, word);
  }
  return state;
}

template <bool kCopy>
[[gnu::target(ANYVERBS_CRC_TARGET)]] std::uint32_t feed_piece(std::uint32_t state, Bytes piece,
                                                              std::byte* to) {
  std::size_t done = 0;
  state = feed_words<std::uint64_t, kCopy>(state, piece, done, to);
  state = feed_words<std::uint32_t, kCopy>(state, piece, done, to);
  return feed_words<std::uint8_t, kCopy>(state, piece, done, to);
}

std::uint32_t feed(std::uint32_t state, Bytes head, Bytes body) {
  return feed_piece<false>(feed_piece<false>(state, head, nullptr), body, nullptr);
}

std::uint32_t feed_and_copy(std::uint32_t state, Bytes head, Bytes body, std::byte* to) {
  return feed_piece<true>(feed_piece<false>(state, head, nullptr), body, to);
}

constexpr CrcKernel kKernel{feed, feed_and_copy};

}  // namespace

const CrcKernel* crc32_aarch64_kernel() {
  // Linux answers this read for programs too, so no C library is needed.
  std::uint64_t features = 0;
  asm("mrs %0, ID_AA64ISAR0_EL1" : "=r"(features));
  return (features >> 16 & 0xF) != 0 ? &kKernel : nullptr;
}

}  // namespace anyverbs::wire

#else

const anyverbs::wire::CrcKernel* anyverbs::wire::crc32_aarch64_kernel() { return nullptr; }

#endif
