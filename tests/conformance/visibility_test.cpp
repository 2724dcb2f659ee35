// What a program that watches memory, instead of a completion queue, can rely on.
#include <atomic>
#include <future>
#include <thread>

#include "suite.h"

namespace anyverbs::test {
namespace {

std::uint8_t load(std::uint8_t& byte) {
  return std::atomic_ref{byte}.load(std::memory_order_acquire);
}

// The last byte may come in a store of 4 or 8, and ThreadSanitizer pairs an acquire only with a
// release at the same address.
void acquire_last_word(Bytes bytes) {
  for (const std::size_t width : {4, 8}) {
    if (bytes.size() >= width) load(bytes[bytes.size() - width]);
  }
}

// Spins on the last byte of `target`, then says whether the rest had arrived before it.
testing::AssertionResult arrives_last_byte_last(Bytes target, ConstBytes expected) {
  std::uint8_t& last = target.back();
  // A device that copies forwards or backwards in blocks is caught at one end or the other.
  std::uint8_t& first = target.front();
  std::uint8_t& neighbour = target[target.size() - 2];
  bool ends_arrived = false;
  const bool arrived = eventually([&] {
    for (int spin = 0; spin < 2000; ++spin) {
      if (load(last) == kBlank) continue;
      acquire_last_word(target);
      ends_arrived = load(first) != kBlank && load(neighbour) != kBlank;
      return true;
    }
    std::this_thread::yield();
    return false;
  });
  if (!arrived) return testing::AssertionFailure() << "the last byte never arrived";
  if (!ends_arrived) return testing::AssertionFailure() << "the last byte overtook another";
  return same_bytes(target, expected);
}

using LastByte = testing::TestWithParam<std::size_t>;

TEST_P(LastByte, IsSeenLastByAnotherThread) {
  const std::size_t size = GetParam();
  const int rounds = size > 64 * kKiB ? 8 : 40;
  const Pair pair{{.buffer_bytes = size + 64 * kKiB}};
  const auto& [requester, responder] = pair;

  for (int round = 0; round < rounds; ++round) {
    // The moving offset puts the last byte at different places in a cache line.
    const Bytes target = responder.buffer.bytes(round, size);
    const Bytes source = requester.buffer.bytes(0, size);
    std::ranges::fill(target, kBlank);
    fill(source, round);
    std::atomic<bool> watching = false;
    auto watcher = std::async(std::launch::async, [&] {
      watching = true;
      return arrives_last_byte_last(target, source);
    });
    while (!watching) std::this_thread::yield();

    ASSERT_THAT(requester.run({1,
                               IBV_WR_RDMA_WRITE,
                               {requester.buffer.segment(0, size)},
                               responder.buffer.remote(round)}),
                Succeeded(1));
    ASSERT_TRUE(watcher.get()) << "in round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(, LastByte,
                         Values(2, 65, 1023, 1024, 1025, 4095, 4096, 4097, 8193, 65'537, kMiB / 2),
                         Named{});

using NoVerbsCall = ByTransport;

TEST_P(NoVerbsCall, IsNeededForAWriteToArriveLastByteLast) {
  const auto [requester, responder] = Pair{GetParam()};
  fill(requester.buffer.bytes(), 1);

  for (const std::size_t size : {2, 1024, 4097, 20'000}) {
    const Bytes target = responder.buffer.bytes(0, size);
    std::ranges::fill(target, kBlank);
    requester.qp.post(
        {1, IBV_WR_RDMA_WRITE, {requester.buffer.segment(0, size)}, responder.buffer.remote()});

    ASSERT_TRUE(arrives_last_byte_last(target, requester.buffer.bytes(0, size))) << size;
    ASSERT_THAT(requester.sends.next(), Succeeded(1));
  }
}

TEST_P(NoVerbsCall, IsNeededForTheEndOfABurstToLeave) {
  const auto [requester, responder] = Pair{GetParam()};

  for (std::uint32_t id = 0; id < 32; ++id) {
    const std::ptrdiff_t offset = std::ptrdiff_t{8} * id;
    requester.buffer.set_word(offset, id);
    requester.qp.post({id,
                       IBV_WR_RDMA_WRITE,
                       {requester.buffer.segment(offset, 8)},
                       responder.buffer.remote(),
                       /*flags=*/0});
  }

  const Buffer& target = responder.buffer;
  EXPECT_TRUE(eventually([&] { return target.word(0) == 31; }));
}

INSTANTIATE_TEST_SUITE_P(, NoVerbsCall, Values(IBV_QPT_RC, IBV_QPT_UC), Named{});

TEST(RcNoVerbsCall, IsNeededForALongWriteAfterAPause) {
  const auto [requester, responder] = Pair{{.buffer_bytes = kMiB}};
  fill(requester.buffer.bytes(), 1);
  ASSERT_TRUE(carries_a_message(requester, responder));
  std::this_thread::sleep_for(kQuiet);

  requester.qp.post(
      {1, IBV_WR_RDMA_WRITE, {requester.buffer.segment(0, kMiB)}, responder.buffer.remote()});

  EXPECT_TRUE(arrives_last_byte_last(responder.buffer.bytes(), requester.buffer.bytes()));
}

// This is how ib_write_lat measures: each side polls for its own WRITE, then watches memory.
TEST(RcNoVerbsCall, IsNeededForWritePingPong) {
  constexpr std::uint64_t kRounds = 100;
  const Pair pair;
  const auto play = [](const Endpoint& self, const Endpoint& peer, std::uint64_t first) {
    for (std::uint64_t ball = first; ball < 2 * kRounds; ball += 2) {
      if (ball > 0 && !eventually([&] { return self.buffer.word(64) == ball - 1; })) return false;
      self.buffer.set_word(0, ball);
      const Request write{
          ball, IBV_WR_RDMA_WRITE, {self.buffer.segment(0, 8)}, peer.buffer.remote(64)};
      if (self.run(write).status != IBV_WC_SUCCESS) return false;
    }
    return true;
  };

  auto other =
      std::async(std::launch::async, [&] { return play(pair.responder, pair.requester, 1); });

  EXPECT_TRUE(play(pair.requester, pair.responder, 0));
  EXPECT_TRUE(other.get());
}

}  // namespace
}  // namespace anyverbs::test
