// CRC-32 by carry-less multiplication, for x86-64 vectors of any width.
//
// A CRC is linear: it is the sum of the message's 8-byte words, each times a weight that depends
// only on how far the word is from the end. A short message takes one round of independent
// multiplications and one reduction. A long one is first folded down to four vectors.
//
// The including file defines ANYVERBS_CRC_TARGET, the instruction sets that it may use. A compiler
// flag would let them into inline functions that other files share.
#pragma once

#include <immintrin.h>

#include <array>

#include "wire/crc32.h"

#define ANYVERBS_CRC_INLINE [[gnu::target(ANYVERBS_CRC_TARGET), gnu::always_inline]] static inline

// NOLINTBEGIN(bugprone-dynamic-static-initializers): it misreads the constants of templates.
namespace anyverbs::wire::clmul {

// The weights of consecutive words lie side by side. Those past the end meet only zeros.
class Weights {
 public:
  static constexpr std::size_t kMostBytes = 512;

  constexpr Weights() {
    // Multiplying reflected values gains one place, hence 31 for the CRC's x^32.
    constexpr std::uint32_t kInverseX = kCrcPolynomial << 1 | 1;
    std::uint32_t weight = crc_power(kInverseX, 64 - 31);
    for (std::size_t bytes = 0; bytes <= kMostBytes; ++bytes) {
      rows_[(kMostBytes - bytes) % 8][(kMostBytes - bytes) / 8] = weight;
      for (int bit = 0; bit < 8; ++bit) weight = crc_times_x(weight);
    }
  }

  // For the words from `bytes` before the end on.
  constexpr const std::uint64_t* from(std::size_t bytes) const {
    return &rows_[(kMostBytes - bytes) % 8][(kMostBytes - bytes) / 8];
  }

 private:
  std::array<std::array<std::uint64_t, kMostBytes / 8 + 8>, 8> rows_{};
};

alignas(64) inline constexpr Weights kWeights;

// x^95 divided by the polynomial.
inline constexpr std::uint64_t kReciprocal = [] {
  std::uint64_t quotient = 0;
  std::uint32_t rest = 1;
  for (int bit = 0; bit < 64; ++bit, rest = crc_times_x(rest)) {
    quotient |= std::uint64_t{rest & 1} << bit;
  }
  return quotient;
}();

// Barrett's reduction of a sum of weighted words.
ANYVERBS_CRC_INLINE std::uint32_t reduce(__m128i sum) {
  const __m128i constants = _mm_set_epi64x(static_cast<long long>(kCrcPolynomial) << 1 | 1,
                                           static_cast<long long>(kReciprocal));
  const __m128i quotient = _mm_clmulepi64_si128(sum, constants, 0x00);
  const __m128i rest = sum ^ _mm_clmulepi64_si128(quotient, constants, 0x10);
  return static_cast<std::uint32_t>(_mm_extract_epi32(rest, 2));
}

// Fewer than 8 bytes, padded with zeros.
template <bool kCopy>
ANYVERBS_CRC_INLINE std::uint64_t take_bytes(const std::byte* from, std::size_t count,
                                             std::byte* to) {
  std::uint64_t word = 0;
  if ((count & 4) != 0) {
    word = load_little<std::uint32_t>(from);
    if constexpr (kCopy) store_little(to, static_cast<std::uint32_t>(word));
  }
  for (std::size_t at = count & 4; at < count; ++at) {
    const std::byte byte = from[at];
    if constexpr (kCopy) to[at] = byte;
    word |= static_cast<std::uint64_t>(byte) << 8 * at;
  }
  return word;
}

// Fewer than 16 bytes, padded with zeros.
template <bool kCopy>
ANYVERBS_CRC_INLINE __m128i take_words(const std::byte* from, std::size_t count, std::byte* to) {
  if (count < 8) {
    return _mm_cvtsi64_si128(static_cast<long long>(take_bytes<kCopy>(from, count, to)));
  }
  const auto low = load_little<std::uint64_t>(from);
  if constexpr (kCopy) store_little(to, low);
  const std::uint64_t high = take_bytes<kCopy>(from + 8, count - 8, kCopy ? to + 8 : to);
  return _mm_set_epi64x(static_cast<long long>(high), static_cast<long long>(low));
}

// `Width` supplies a Vector and what differs with its size:
//   load, store         a whole vector
//   take_part<kCopy>    fewer bytes, padded with zeros; it touches no others
//   multiply_add        each word times its weight, onto a sum, in 16-byte lanes
//   repeat, widen       one lane in all lanes, or in the first alone
//   add_lanes           the sum of the lanes
template <class Width, bool kCopy>
class Kernel {
 public:
  ANYVERBS_CRC_INLINE std::uint32_t run(std::uint32_t state, Bytes head, Bytes body,
                                        std::byte* to) {
    const std::byte* from = body.data();
    std::size_t left = body.size();
    if (left < kStride) {
      const Vector sum = weigh<kCopy>(body, 0, to, weigh<false>(head, left, nullptr, Vector{}));
      return reduce(Width::add_lanes(sum) ^ weigh_state(state, head.size() + left));
    }

    // Weighted as if the message ended 8 bytes into the body, the head joins its first lane.
    const __m128i start = head.empty()
                              ? _mm_cvtsi32_si128(static_cast<int>(state))
                              : Width::add_lanes(weigh<false>(head, 8, nullptr, Vector{})) ^
                                    weigh_state(state, head.size() + 8);

    // Four independent vectors hide the multiplier's latency.
    Vector a = take<kCopy>(from, to) ^ Width::widen(start);
    Vector b = take<kCopy>(from, to);
    Vector c = take<kCopy>(from, to);
    Vector d = take<kCopy>(from, to);
    const Vector stride = Width::repeat(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(kWeights.from(kStride + 8))));
    for (left -= kStride; left >= kStride; left -= kStride) {
      a = Width::multiply_add(a, stride, take<kCopy>(from, to));
      b = Width::multiply_add(b, stride, take<kCopy>(from, to));
      c = Width::multiply_add(c, stride, take<kCopy>(from, to));
      d = Width::multiply_add(d, stride, take<kCopy>(from, to));
    }

    const std::uint64_t* const weights = kWeights.from(kStride + left);
    Vector sum = weigh<kCopy>({from, left}, 0, to, Vector{});
    sum = Width::multiply_add(a, Width::load(weights), sum);
    sum = Width::multiply_add(b, Width::load(weights + kWords), sum);
    sum = Width::multiply_add(c, Width::load(weights + 2 * kWords), sum);
    sum = Width::multiply_add(d, Width::load(weights + 3 * kWords), sum);
    return reduce(Width::add_lanes(sum));
  }

 private:
  using Vector = typename Width::Vector;
  static constexpr std::size_t kBytes = sizeof(Vector);
  static constexpr std::size_t kWords = kBytes / 8;
  static constexpr std::size_t kStride = 4 * kBytes;
  static_assert(kStride + kStride <= Weights::kMostBytes);
  static_assert(CrcKernel::kFastHeadBytes + kStride <= Weights::kMostBytes);

  template <bool kStore>
  ANYVERBS_CRC_INLINE Vector take(const std::byte*& from, std::byte*& to) {
    Vector vector = Width::load(from);
    from += kBytes;
    if constexpr (kStore) {
      asm("" : "+v"(vector));  // Or the compiler may read the source twice.
      Width::store(to, vector);
      to += kBytes;
    }
    return vector;
  }

  // Adds `piece`, which `following` bytes follow, to `sum`.
  template <bool kStore>
  ANYVERBS_CRC_INLINE Vector weigh(Bytes piece, std::size_t following, std::byte* to, Vector sum) {
    const std::byte* from = piece.data();
    std::size_t left = piece.size();
    const std::uint64_t* weights = kWeights.from(left + following);
    for (; left >= kBytes; left -= kBytes, weights += kWords) {
      sum = Width::multiply_add(take<kStore>(from, to), Width::load(weights), sum);
    }
    if (left == 0) return sum;
    return Width::multiply_add(Width::template take_part<kStore>(from, left, to),
                               Width::load(weights), sum);
  }

  // The register counts as part of the message's first word.
  ANYVERBS_CRC_INLINE __m128i weigh_state(std::uint32_t state, std::size_t message_bytes) {
    return _mm_clmulepi64_si128(
        _mm_cvtsi32_si128(static_cast<int>(state)),
        _mm_cvtsi64_si128(static_cast<long long>(*kWeights.from(message_bytes))), 0x00);
  }
};

// Out of line, so that the usual path saves no registers for a call.
[[gnu::noinline]] inline std::uint32_t with_long_head(std::uint32_t state, Bytes head, Bytes body,
                                                      std::byte* to) {
  const CrcKernel& table = *crc32_table_kernel();
  return to == nullptr ? table.feed(state, head, body) : table.feed_and_copy(state, head, body, to);
}

template <class Width>
[[gnu::target(ANYVERBS_CRC_TARGET)]] std::uint32_t feed(std::uint32_t state, Bytes head,
                                                        Bytes body) {
  if (head.size() > CrcKernel::kFastHeadBytes) [[unlikely]] {
    return with_long_head(state, head, body, nullptr);
  }
  return Kernel<Width, false>::run(state, head, body, nullptr);
}

template <class Width>
[[gnu::target(ANYVERBS_CRC_TARGET)]] std::uint32_t feed_and_copy(std::uint32_t state, Bytes head,
                                                                 Bytes body, std::byte* to) {
  if (head.size() > CrcKernel::kFastHeadBytes) [[unlikely]] {
    return with_long_head(state, head, body, to);
  }
  return Kernel<Width, true>::run(state, head, body, to);
}

template <class Width>
inline constexpr CrcKernel kKernel{feed<Width>, feed_and_copy<Width>};

}  // namespace anyverbs::wire::clmul
// NOLINTEND(bugprone-dynamic-static-initializers)
