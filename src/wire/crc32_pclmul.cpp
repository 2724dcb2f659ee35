// The CRC in 16-byte vectors.
#include "wire/crc32.h"

#ifdef __x86_64__
#define ANYVERBS_CRC_TARGET "sse4.1,pclmul"
#include "wire/crc32_clmul.h"

namespace anyverbs::wire {
namespace {

struct Sse {
  using Vector = __m128i;

  ANYVERBS_CRC_INLINE Vector load(const void* from) {
    return _mm_loadu_si128(static_cast<const Vector*>(from));
  }

  ANYVERBS_CRC_INLINE void store(void* to, Vector vector) {
    _mm_storeu_si128(static_cast<Vector*>(to), vector);
  }

  template <bool kCopy>
  ANYVERBS_CRC_INLINE Vector take_part(const std::byte* from, std::size_t count, std::byte* to) {
    return clmul::take_words<kCopy>(from, count, to);
  }

  ANYVERBS_CRC_INLINE Vector multiply_add(Vector words, Vector weights, Vector sum) {
    return _mm_clmulepi64_si128(words, weights, 0x00) ^ sum ^
           _mm_clmulepi64_si128(words, weights, 0x11);
  }

  ANYVERBS_CRC_INLINE Vector repeat(__m128i lane) { return lane; }
  ANYVERBS_CRC_INLINE Vector widen(__m128i lane) { return lane; }
  ANYVERBS_CRC_INLINE __m128i add_lanes(Vector vector) { return vector; }
};

}  // namespace

const CrcKernel* crc32_pclmul_kernel() {
  __builtin_cpu_init();
  const bool supported = __builtin_cpu_supports("sse4.1") && __builtin_cpu_supports("pclmul");
  return supported ? &clmul::kKernel<Sse> : nullptr;
}

}  // namespace anyverbs::wire

#else

const anyverbs::wire::CrcKernel* anyverbs::wire::crc32_pclmul_kernel() { return nullptr; }

#endif
