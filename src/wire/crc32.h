// The Ethernet CRC-32, and arithmetic on its polynomials. Bit 31 of a polynomial is x^0.
#pragma once

#include <cstdint>

#include "wire/bytes.h"

namespace anyverbs::wire {

inline constexpr std::uint32_t kCrcPolynomial = 0xEDB8'8320;
inline constexpr std::uint32_t kCrcOne = 1U << 31;
inline constexpr std::uint32_t kCrcX = 1U << 30;

constexpr std::uint32_t crc_times_x(std::uint32_t value) {
  return value >> 1 ^ (kCrcPolynomial & (0 - (value & 1)));
}

constexpr std::uint32_t crc_multiply(std::uint32_t left, std::uint32_t right) {
  std::uint32_t product = 0;
  for (; left != 0; left <<= 1, right = crc_times_x(right)) product ^= right & (0 - (left >> 31));
  return product;
}

constexpr std::uint32_t crc_power(std::uint32_t base, std::uint32_t exponent) {
  std::uint32_t result = kCrcOne;
  for (; exponent != 0; exponent >>= 1, base = crc_multiply(base, base)) {
    if ((exponent & 1) != 0) result = crc_multiply(result, base);
  }
  return result;
}

// Feeds `bytes` into the CRC register `state`. The caller inverts before and after.
std::uint32_t crc32_by_table(std::uint32_t state, Bytes bytes);

// The CRC as one kind of CPU does it best.
struct CrcKernel {
  // A longer head still gives the right CRC, but slowly.
  static constexpr std::size_t kFastHeadBytes = 128;

  // Feeds `head` and then `body` into `state`. Either may be empty.
  std::uint32_t (*feed)(std::uint32_t state, Bytes head, Bytes body);

  // The same, and copies `body` to `to`, which must not overlap either piece. The CRC is that of
  // the copy even if `body` changes meanwhile.
  std::uint32_t (*feed_and_copy)(std::uint32_t state, Bytes head, Bytes body, std::byte* to);
};

const CrcKernel* crc32_table_kernel();

// Each is null unless this CPU can run it.
const CrcKernel* crc32_pclmul_kernel();
const CrcKernel* crc32_avx2_kernel();
const CrcKernel* crc32_avx512_kernel();
const CrcKernel* crc32_aarch64_kernel();

CrcKernel fastest_crc32_kernel();

}  // namespace anyverbs::wire
