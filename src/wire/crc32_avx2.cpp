// The CRC in 32-byte vectors, for CPUs that have VPCLMULQDQ without AVX-512.
#include "wire/crc32.h"

#ifdef __x86_64__
#define ANYVERBS_CRC_TARGET "avx2,pclmul,vpclmulqdq"
#include "wire/crc32_clmul.h"

namespace anyverbs::wire {
namespace {

struct Avx2 {
  using Vector = __m256i;

  ANYVERBS_CRC_INLINE Vector load(const void* from) {
    return _mm256_loadu_si256(static_cast<const Vector*>(from));
  }

  ANYVERBS_CRC_INLINE void store(void* to, Vector vector) {
    _mm256_storeu_si256(static_cast<Vector*>(to), vector);
  }

  template <bool kCopy>
  ANYVERBS_CRC_INLINE Vector take_part(const std::byte* from, std::size_t count, std::byte* to) {
    if (count < 16) return widen(clmul::take_words<kCopy>(from, count, to));
    const __m128i low = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    if constexpr (kCopy) _mm_storeu_si128(reinterpret_cast<__m128i*>(to), low);
    return _mm256_set_m128i(clmul::take_words<kCopy>(from + 16, count - 16, kCopy ? to + 16 : to),
                            low);
  }

  ANYVERBS_CRC_INLINE Vector multiply_add(Vector words, Vector weights, Vector sum) {
    return _mm256_clmulepi64_epi128(words, weights, 0x00) ^ sum ^
           _mm256_clmulepi64_epi128(words, weights, 0x11);
  }

  ANYVERBS_CRC_INLINE Vector repeat(__m128i lane) { return _mm256_broadcastsi128_si256(lane); }
  ANYVERBS_CRC_INLINE Vector widen(__m128i lane) { return _mm256_zextsi128_si256(lane); }

  ANYVERBS_CRC_INLINE __m128i add_lanes(Vector vector) {
    return _mm256_castsi256_si128(vector) ^ _mm256_extracti128_si256(vector, 1);
  }
};

}  // namespace

const CrcKernel* crc32_avx2_kernel() {
  __builtin_cpu_init();
  const bool supported = crc32_pclmul_kernel() != nullptr && __builtin_cpu_supports("avx2") &&
                         __builtin_cpu_supports("vpclmulqdq");
  return supported ? &clmul::kKernel<Avx2> : nullptr;
}

}  // namespace anyverbs::wire

#else

const anyverbs::wire::CrcKernel* anyverbs::wire::crc32_avx2_kernel() { return nullptr; }

#endif
