// How a stream of long requests is cut up for a link that sends batches.
#include <algorithm>

#include "story.h"

namespace anyverbs::sim {
namespace {

constexpr std::uint32_t kRequestBytes = 4 * 1024;

// A batch is three packets, a request four, and the window six.
struct Batches : testing::Test, Pair {
  Batches()
      : Pair{{.channel = {.traits = {.window_bytes = 6 * engine::packet_cost(1024),
                                     .batch_bytes = 3500}}}} {}

  void write(std::uint64_t id, std::size_t offset = 0) {
    requester.post_write(id, pattern(kRequestBytes),
                         responder.memory.segment(offset, kRequestBytes));
  }
  std::size_t count_sent(Opcode opcode) const {
    return std::ranges::count(requests.headers, opcode, &wire::Header::opcode);
  }
};

constexpr Opcode kWriteOnly = Opcode::data(Transport::kRc, Operation::kWrite, true, true, false);

TEST_F(Batches, WritesWhereOneHasSucceededGoInPiecesAndSurviveALoss) {
  requests.drop_once(Psn{14});
  for (std::uint64_t id = 0; id < 6; ++id) write(id);
  run_for(100 * kMillisecond);
  EXPECT_EQ(requester.completions(), (Dones{{0}, {1}, {2}, {3}, {4}, {5}}));
  EXPECT_GE(count_sent(kWriteOnly), 12U);
  EXPECT_EQ(responder.memory.read(0, kRequestBytes), pattern(kRequestBytes));
}

TEST_F(Batches, AWriteThatIsPartlyOutOfRangeStillChangesNothing) {
  const std::size_t size = PairOptions{}.memory_bytes;
  const Data end_before = responder.memory.read(size - kRequestBytes, kRequestBytes);
  for (std::uint64_t id = 0; id < 3; ++id) write(id);
  write(3, size - kRequestBytes + 1);
  write(4);
  run_for(kMillisecond);
  EXPECT_EQ(requester.completions(),
            (Dones{{0}, {1}, {2}, {3, kRemoteAccessError}, {4, kFlushed}}));
  EXPECT_EQ(responder.memory.read(size - kRequestBytes, kRequestBytes), end_before);
}

TEST_F(Batches, ALoneWriteGoesWhole) {
  for (std::uint64_t id = 0; id < 3; ++id) {
    write(id);
    run_for(kMillisecond);
  }
  EXPECT_EQ(requests.headers.size(), 12U);
  EXPECT_EQ(count_sent(kWriteOnly), 0U);
}

TEST_F(Batches, ReadsGoInPiecesAndSurviveALoss) {
  write(0);
  responses.drop_once(Psn{10});
  for (std::uint64_t id = 1; id < 5; ++id)
    requester.post_read(id, responder.memory.segment(0, kRequestBytes));
  run_for(100 * kMillisecond);
  EXPECT_EQ(requester.completions(), (Dones{{0}, {1}, {2}, {3}, {4}}));
  EXPECT_GE(count_sent(Opcode::read()), 8U);
  EXPECT_EQ(requester.memory.read(0, kRequestBytes), pattern(kRequestBytes));
}

}  // namespace
}  // namespace anyverbs::sim
