// The CRC in 64-byte vectors.
#include "wire/crc32.h"

#ifdef __x86_64__
#define ANYVERBS_CRC_TARGET "avx512f,avx512bw,pclmul,vpclmulqdq"
#include "wire/crc32_clmul.h"

namespace anyverbs::wire {
namespace {

// Masks of all ones stand where GCC 12 warns about the plain intrinsic's own definition.
struct Avx512 {
  using Vector = __m512i;

  ANYVERBS_CRC_INLINE Vector load(const void* from) { return _mm512_loadu_si512(from); }
  ANYVERBS_CRC_INLINE void store(void* to, Vector vector) { _mm512_storeu_si512(to, vector); }

  template <bool kCopy>
  ANYVERBS_CRC_INLINE Vector take_part(const std::byte* from, std::size_t count, std::byte* to) {
    const __mmask64 mask = (std::uint64_t{1} << count) - 1;
    const Vector vector = _mm512_maskz_loadu_epi8(mask, from);
    if constexpr (kCopy) _mm512_mask_storeu_epi8(to, mask, vector);
    return vector;
  }

  ANYVERBS_CRC_INLINE Vector multiply_add(Vector words, Vector weights, Vector sum) {
    constexpr int kXorOfThree = 0x96;
    return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(words, weights, 0x00),
                                     _mm512_clmulepi64_epi128(words, weights, 0x11), sum,
                                     kXorOfThree);
  }

  ANYVERBS_CRC_INLINE Vector repeat(__m128i lane) {
    return _mm512_maskz_broadcast_i32x4(0xFFFF, lane);
  }
  ANYVERBS_CRC_INLINE Vector widen(__m128i lane) { return _mm512_zextsi128_si512(lane); }

  ANYVERBS_CRC_INLINE __m128i add_lanes(Vector vector) {
    const __m256i half = _mm512_maskz_extracti64x4_epi64(0xFF, vector, 0) ^
                         _mm512_maskz_extracti64x4_epi64(0xFF, vector, 1);
    return _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
  }
};

}  // namespace

const CrcKernel* crc32_avx512_kernel() {
  __builtin_cpu_init();
  const bool supported = crc32_avx2_kernel() != nullptr && __builtin_cpu_supports("avx512f") &&
                         __builtin_cpu_supports("avx512bw");
  return supported ? &clmul::kKernel<Avx512> : nullptr;
}

}  // namespace anyverbs::wire

#else

const anyverbs::wire::CrcKernel* anyverbs::wire::crc32_avx512_kernel() { return nullptr; }

#endif
