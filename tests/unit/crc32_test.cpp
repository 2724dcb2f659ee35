#include "wire/crc32.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string_view>

#include "bitwise_crc.h"
#include "random.h"

namespace anyverbs::wire {
namespace {

// Each piece ends with its allocation, for the sanitizers; the copy lies between bytes that must
// stay.
testing::AssertionResult matches_definition(const CrcKernel& kernel, sim::Random& random,
                                            std::uint32_t head_bytes, std::uint32_t body_bytes) {
  constexpr std::uint32_t kMargin = 64;
  const auto piece_of = [&random](std::uint32_t bytes) {
    const sim::Data data = random.data(random.next32() % kMargin + bytes);
    return sim::Data(data.begin(), data.end());
  };
  const sim::Data head_store = piece_of(head_bytes);
  const sim::Data body_store = piece_of(body_bytes);
  const Bytes head = Bytes{head_store}.last(head_bytes);
  const Bytes body = Bytes{body_store}.last(body_bytes);
  const std::uint32_t state = random.next32();
  const std::uint32_t crc = bitwise_crc(bitwise_crc(state, head), body);

  const std::uint32_t offset = kMargin + random.next32() % kMargin;
  sim::Data copy(offset + body_bytes + kMargin, std::byte{0xA5});
  sim::Data expected = copy;
  std::ranges::copy(body, expected.begin() + offset);

  const char* wrong = nullptr;
  if (kernel.feed(state, head, body) != crc) wrong = "the CRC";
  if (kernel.feed_and_copy(state, head, body, &copy[offset]) != crc) wrong = "the copy's CRC";
  if (copy != expected) wrong = "the copy";
  if (wrong == nullptr) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << wrong << " is wrong for " << head_bytes << " + " << body_bytes << " bytes";
}

void expect_matches_definition(const CrcKernel* kernel) {
  if (kernel == nullptr) GTEST_SKIP() << "this CPU cannot run the kernel";
  const Bytes check = std::as_bytes(std::span{std::string_view{"123456789"}});
  EXPECT_EQ(~kernel->feed(~0U, {}, check), 0xCBF43926U);
  EXPECT_EQ(~kernel->feed(~0U, check, {}), 0xCBF43926U);

  // Every way in which the loops can end, and then any sizes.
  sim::Random random{1};
  for (std::uint32_t body = 0; body <= 800; ++body) {
    for (const std::uint32_t head : {0, 40, int{CrcKernel::kFastHeadBytes}}) {
      ASSERT_TRUE(matches_definition(*kernel, random, head, body));
    }
  }
  for (std::uint32_t head = 0; head <= CrcKernel::kFastHeadBytes + 2; ++head) {
    for (const std::uint32_t body : {0, 8, 63, 127, 255, 256}) {
      ASSERT_TRUE(matches_definition(*kernel, random, head, body));
    }
  }
  for (int round = 0; round < 300; ++round) {
    const std::uint32_t head = random.next32() % 160;
    ASSERT_TRUE(matches_definition(*kernel, random, head, random.next32() % 9000));
  }
}

TEST(Crc32, Table) { expect_matches_definition(crc32_table_kernel()); }
#ifdef __x86_64__
TEST(Crc32, Pclmul) { expect_matches_definition(crc32_pclmul_kernel()); }
TEST(Crc32, Avx2) { expect_matches_definition(crc32_avx2_kernel()); }
TEST(Crc32, Avx512) { expect_matches_definition(crc32_avx512_kernel()); }
#elif defined(__aarch64__)
TEST(Crc32, Aarch64) { expect_matches_definition(crc32_aarch64_kernel()); }
#endif

}  // namespace
}  // namespace anyverbs::wire
