// Losses that no NAK reports are repaired from the measured round trip, and cost no retry.
#include "story.h"

namespace anyverbs::sim {
namespace {

// With no retries, a timeout would fail the queue pair. PSN 0 goes on measuring the round trip.
struct Measured : Pair {
  explicit Measured(Nanoseconds delay = 5 * kMicrosecond)
      : Pair{{.channel = {.delay = delay}, .requester = {.retries = 0}}} {
    write(8);
    run_until_idle();
    requester.completions();
    requests.headers.clear();
  }
  void write(std::size_t bytes) {
    requester.post_write(1, pattern(bytes), responder.memory.segment(0, 0));
  }
  void expect_done_within_a_millisecond(std::size_t bytes) {
    run_for(kMillisecond);
    EXPECT_EQ(requester.completions(), (Dones{{1}}));
    EXPECT_EQ(responder.memory.read(0, bytes), pattern(bytes));
    EXPECT_EQ(requester.counters().ack_timeouts, 0U);
  }
};

TEST(TailLoss, TheRoundTripIsMeasured) {
  const Measured pair{400 * kMicrosecond};
  EXPECT_NEAR(pair.requester.qp.round_trip(), 800 * kMicrosecond, 2 * kMicrosecond);
}

TEST(TailLoss, TheAnswerToAProbeServesAsTheFirstMeasurement) {
  Pair pair{{.channel = {.delay = 400 * kMicrosecond}}};
  pair.requests.drop_once(Psn{0});
  pair.requester.post_write(1, {}, {});
  pair.run_until_idle();
  EXPECT_NEAR(pair.requester.qp.round_trip(), 800 * kMicrosecond, 2 * kMicrosecond);
}

TEST(TailLoss, OfTheLastPacket) {
  Measured pair;
  pair.requests.drop_once(Psn{4});
  pair.write(4096);
  pair.expect_done_within_a_millisecond(4096);
  EXPECT_EQ(pair.requests.psns(), (Psns{1, 2, 3, 4, 1, 4}));
}

TEST(TailLoss, OfEveryPacket) {
  Measured pair;
  for (const std::uint32_t psn : {1, 2, 3, 4}) pair.requests.drop_once(Psn{psn});
  pair.write(4096);
  pair.expect_done_within_a_millisecond(4096);
  EXPECT_EQ(pair.requests.psns(), (Psns{1, 2, 3, 4, 1, 4, 2, 3, 4}));
}

TEST(TailLoss, OfTheAck) {
  Measured pair;
  pair.responses.drop_once(Psn{4});
  pair.write(4096);
  pair.expect_done_within_a_millisecond(4096);
  EXPECT_EQ(pair.requester.counters().loss_probes, 1U);
}

TEST(TailLoss, OfTheNak) {
  Measured pair;
  pair.requests.drop_once(Psn{2});
  pair.responses.drop_once(Psn{2});
  pair.write(4096);
  pair.expect_done_within_a_millisecond(4096);
}

TEST(TailLoss, OfTheRepeat) {
  Measured pair;
  pair.requests.drop_once(Psn{2});
  pair.requests.drop_once(Psn{2});
  pair.write(4096);
  pair.expect_done_within_a_millisecond(4096);
}

TEST(TailLoss, OfAReadsLastResponse) {
  Measured pair;
  pair.responses.drop_once(Psn{3});
  pair.requester.post_read(1, pair.responder.stage(pattern(3000)));
  pair.run_for(kMillisecond);
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
  EXPECT_EQ(pair.requester.memory.read(0, 3000), pattern(3000));
  EXPECT_EQ(pair.requests.psns(), (Psns{1, 3}));
}

TEST(TailLoss, ProbesThinOutAndDoNotMoveTheTimeout) {
  Measured pair;
  pair.requests.cut = true;
  pair.write(8);
  pair.run_for(kAckTimeout - kMicrosecond);
  EXPECT_EQ(pair.requester.state(), QpState::kReadyToSend);
  EXPECT_THAT(pair.requester.counters().loss_probes,
              testing::AllOf(testing::Gt(5U), testing::Lt(12U)));
  pair.run_for(100 * kMicrosecond);
  EXPECT_EQ(pair.requester.completions(), (Dones{{1, kRetriesExceeded}}));
}

TEST(TailLoss, ASlowPeerCostsTwoPacketsAProbeAndNoneOfTheWindow) {
  Measured pair;
  const std::uint32_t window = pair.requester.qp.congestion_window();
  pair.leftward.options.delay = 200 * kMicrosecond;
  pair.write(16 * 1024);
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.counters().loss_probes, 1U);
  EXPECT_EQ(pair.requester.counters().packets_resent, 2U);
  EXPECT_EQ(pair.requester.qp.congestion_window(), window);
}

TEST(TailLoss, APathThatHasGrownSlowIsLearnt) {
  Measured pair;
  pair.leftward.options.delay = 20 * kMillisecond;
  const auto probes_in_twenty_writes = [&] {
    const std::uint64_t before = pair.requester.counters().loss_probes;
    for (int count = 0; count < 20; ++count) {
      pair.write(8);
      pair.run_until_idle();
    }
    return pair.requester.counters().loss_probes - before;
  };
  EXPECT_GT(probes_in_twenty_writes(), 0U);
  EXPECT_EQ(probes_in_twenty_writes(), 0U);
}

TEST(TailLoss, IsNotLookedForOnARing) {
  Pair pair{{.channel = kRing}};
  pair.requests.cut = true;
  pair.requester.post_send(1, pattern(8));
  pair.run_for(kAckTimeout - kMicrosecond);
  EXPECT_EQ(pair.requests.psns(), (Psns{0}));
}

}  // namespace
}  // namespace anyverbs::sim
