// How queue pairs share a link: its window, its room, held ACKs and shortcuts.
#include <deque>

#include "story.h"

namespace anyverbs::sim {
namespace {

constexpr std::uint32_t kPacketCost = engine::packet_cost(1024);

constexpr PairOptions with_window(std::uint32_t packets) {
  return {.channel = {.traits = {.window_bytes = packets * kPacketCost}}};
}

// A second connection between the hosts of a pair.
struct Neighbours {
  explicit Neighbours(Pair& pair, const PairOptions& options = {})
      : requester{pair, pair.left, options}, responder{pair, pair.right, options} {
    pair.join(requester, responder, options);
  }
  void write(std::uint64_t id, std::size_t bytes) {
    requester.post_write(id, pattern(bytes), responder.memory.segment(0, 0));
  }

  End requester;
  End responder;
};

TEST(Window, BoundsWhatAllQueuePairsHaveInFlight) {
  Pair pair{with_window(4)};
  Neighbours one{pair};
  Neighbours two{pair};
  for (std::uint64_t id = 0; id < 3; ++id) one.write(id, 1024);
  for (std::uint64_t id = 0; id < 3; ++id) two.write(id, 1024);

  EXPECT_EQ(pair.requests.headers.size(), 4U);
  pair.run_for(kMillisecond);
  EXPECT_EQ(two.requester.completions(), (Dones{{0}, {1}, {2}}));
}

TEST(Window, SilentPeerDoesNotStarveTheOthersEvenWhileTheySendAcks) {
  Pair pair{with_window(4)};
  Neighbours stuck{pair, {.requester = {.timeout = 0}}};
  Neighbours healthy{pair};
  stuck.responder.enter(QpState::kError);
  stuck.write(1, 4096);
  healthy.write(2, 1024);

  for (std::uint64_t id = 0; id < 20; ++id) {
    healthy.responder.post_write(id, {}, {});
    pair.run_for(10 * kMillisecond);
  }
  EXPECT_EQ(healthy.requester.completions(), (Dones{{2}}));
}

TEST(Window, ManySilentPeersDelayAHealthyOneBrieflyAndAllFail) {
  Pair pair{with_window(128)};
  std::deque<Neighbours> silent;
  while (silent.size() < 200) {
    Neighbours& added = silent.emplace_back(pair, PairOptions{.memory_bytes = 140'000});
    added.responder.enter(QpState::kError);
    added.write(1, 65'536);
  }
  for (std::uint64_t id = 0; id < 10; ++id) {
    pair.requester.post_write(id, {}, {});
    pair.run_for((id == 0 ? 150 : 70) * kMillisecond);
    ASSERT_EQ(pair.requester.completions(), (Dones{{id}}));
  }
  pair.run_for(200 * kMillisecond);
  EXPECT_EQ(silent.back().requester.completions(), (Dones{{1, engine::Outcome::kRetriesExceeded}}));
}

TEST(Window, BurstThatFindsTheLinkFullDoesNotQueueBehindOneThatWaitsForIt) {
  PairOptions options = with_window(4);
  options.channel.capacity_bytes = 1;
  Pair pair{options};
  Neighbours one{pair};
  Neighbours two{pair};
  one.write(1, 4096);
  two.write(2, 4096);
  pair.run_for(kMillisecond);

  EXPECT_EQ(one.requester.completions(), (Dones{{1}}));
  EXPECT_EQ(two.requester.completions(), (Dones{{2}}));
}

TEST(Ring, QueuePairThatWaitsForAReceiveBlocksNoOther) {
  Pair pair{{.channel = kRing}};
  Neighbours other{pair};
  pair.requester.post_send(1, pattern(100'000));
  other.write(2, 100'000);
  pair.run_for(kMillisecond);

  EXPECT_EQ(pair.requester.completions(), Dones{});
  EXPECT_EQ(other.requester.completions(), (Dones{{2}}));
}

TEST(Ring, PeerThatIsSlowToReadIsNotTakenForDead) {
  PairOptions options{.channel = kRing, .requester = {.retries = 0}};
  options.channel.delay = 3 * kAckTimeout + kMillisecond;
  Pair pair{options};
  pair.leftward.options.delay = 0;
  pair.requester.post_write(1, {}, {});
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
}

TEST(Ring, DatagramsWaitForRoomAgainOnceAStallIsOver) {
  Pair pair{{.channel = kRing}};
  Neighbours datagrams{pair, {.transport = Transport::kUd}};
  pair.rightward.blocked = true;
  pair.requester.post_write(1, {}, {});
  pair.run_for(150 * kMillisecond);
  pair.rightward.blocked = false;
  pair.run_until_idle();

  pair.rightward.blocked = true;
  datagrams.responder.post_receive(2, datagrams.responder.memory.segment(0, 40));
  datagrams.requester.post_send(3, {});
  pair.rightward.blocked = false;
  pair.run_until_idle();
  EXPECT_EQ(datagrams.responder.receives(), (Dones{{2}}));
}

// Each end answers the other's message with one of its own.
void converse(Pair& pair, int rounds) {
  for (; rounds != 0; --rounds) {
    for (End* end : {&pair.requester, &pair.responder}) {
      end->post_write(0, {}, {});
      pair.run_for(20 * kMicrosecond);
    }
  }
}

TEST(HeldAck, LeavesBehindTheReply) {
  Pair pair;
  converse(pair, 4);
  pair.responses.headers.clear();
  converse(pair, 1);

  ASSERT_EQ(pair.responses.headers.size(), 2U);
  EXPECT_EQ(pair.responses.headers[0].opcode.operation(), Operation::kWrite);
  EXPECT_EQ(pair.responses.headers[1].opcode, Opcode::ack());
}

TEST(HeldAck, LeavesAtAProbeAndTheNextIsNotHeld) {
  Pair pair;
  converse(pair, 4);
  pair.requester.completions();
  pair.requester.post_write(1, {}, {});
  pair.run_for(kMillisecond / 2);
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
  EXPECT_EQ(pair.requester.counters().loss_probes, 1U);

  converse(pair, 4);
  EXPECT_FALSE(pair.right.engine().holds_acks());
}

TEST(HeldAck, LeavesAloneIfNoReplyComesAndTheNextIsNotHeld) {
  Pair pair{{.requester = {.timeout = 0}}};
  converse(pair, 4);
  pair.requester.completions();
  pair.requester.post_write(1, {}, {});
  pair.run_for(kMillisecond / 2);
  EXPECT_EQ(pair.requester.completions(), Dones{});
  pair.run_for(kMillisecond);
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));

  converse(pair, 4);
  EXPECT_FALSE(pair.right.engine().holds_acks());
  pair.requester.completions();
  pair.requester.post_write(2, {}, {});
  pair.run_for(20 * kMicrosecond);
  EXPECT_EQ(pair.requester.completions(), (Dones{{2}}));
}

TEST(HeldAck, LeavesWhenItsQueuePairIsReset) {
  Pair pair;
  converse(pair, 4);
  pair.requester.completions();
  pair.requester.post_write(1, {}, {});
  pair.run_for(20 * kMicrosecond);
  ASSERT_TRUE(pair.right.engine().holds_acks());
  pair.responder.enter(QpState::kReset);
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
}

PairOptions with_shortcuts() {
  PairOptions options{.channel = kRing, .memory_bytes = 6U << 20};
  options.channel.shortcut_percent = 100;
  options.channel.traits.shortest_loan = 32 * 1024;
  return options;
}

TEST(Shortcut, LongWriteGoesInPartsAndUsesNoPacket) {
  Pair pair{with_shortcuts()};
  const Data payload = pattern((2U << 20) + 5);
  pair.requester.post_write(1, payload, pair.responder.memory.segment(0, 0));
  EXPECT_EQ(pair.requester.completions(), Dones{});
  pair.run_until_idle();

  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
  EXPECT_EQ(pair.requests.psns(), Psns{});
  EXPECT_TRUE(pair.responder.memory.read(0, payload.size()) == payload);
}

TEST(Shortcut, WithdrawnHalfWayLeavesTheWriteToPackets) {
  Pair pair{with_shortcuts()};
  const Data payload = pattern(2U << 20);
  pair.requester.post_write(1, payload, pair.responder.memory.segment(0, 0));
  pair.rightward.options.shortcut_percent = 0;
  pair.run_until_idle();

  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
  EXPECT_TRUE(pair.responder.memory.read(0, payload.size()) == payload);
}

TEST(Shortcut, DoesNotOvertakeASendThatWaitsForItsReceive) {
  Pair pair{with_shortcuts()};
  pair.requester.post_send(1, {});
  pair.requester.post_write(2, pattern(64 * 1024), pair.responder.memory.segment(0, 0));
  pair.run_for(5 * kMillisecond);
  EXPECT_EQ(pair.responder.memory.tally().bytes_written, 0U);

  pair.responder.post_receive(3, {});
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}, {2}}));
  EXPECT_EQ(pair.requester.counters().mapped_operations + pair.requester.counters().kernel_copies,
            1U);
}

struct Loan : testing::Test {
  static constexpr std::uint32_t kBytes = 600'000;

  void send(std::uint32_t room = kBytes) {
    pair.responder.post_receive(2, pair.responder.memory.segment(0, room));
    pair.requester.post_send(1, payload);
  }
  void expect_delivery() {
    pair.run_until_idle();
    EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
    EXPECT_EQ(pair.responder.receives(), (Dones{{2}}));
    EXPECT_TRUE(pair.responder.memory.read(0, kBytes) == payload);
  }

  Pair pair{with_shortcuts()};
  const Data payload = pattern(kBytes);
};

TEST_F(Loan, StandsForThePacketsOfEachPart) {
  send();
  expect_delivery();
  EXPECT_EQ(pair.requests.psns(), (Psns{0, 32, 64}));
  EXPECT_EQ(pair.responder.counters().bytes_borrowed, kBytes);
}

TEST_F(Loan, ThatIsDeclinedComesAsPacketsAndSoDoesTheNext) {
  pair.leftward.options.shortcut_percent = 0;
  send();
  expect_delivery();
  send();
  expect_delivery();
  EXPECT_EQ(pair.responder.counters().bytes_borrowed, 0U);
  EXPECT_EQ(pair.requester.counters().ack_timeouts, 0U);
  EXPECT_EQ(pair.requests.headers[3 + 74].lent, false);
}

TEST_F(Loan, ThatDoesNotFitItsReceiveFailsAsPacketsWould) {
  send(kBytes - 1);
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.completions(), (Dones{{1, engine::Outcome::kRemoteInvalidRequest}}));
  EXPECT_EQ(pair.responder.receives(), (Dones{{2, engine::Outcome::kLocalLengthError}}));
  EXPECT_LT(pair.responder.memory.tally().bytes_written, kBytes);
}

TEST_F(Loan, WithNoRangeEndsTheConnection) {
  pair.responder.post_receive(2, pair.responder.memory.segment(0, kBytes));
  const auto only =
      wire::Opcode::data(wire::Transport::kRc, wire::Operation::kSend, true, true, false);
  pair.forge_request({.opcode = only, .lent = true}, pattern(8));
  pair.run_until_idle();
  EXPECT_EQ(pair.responder.receives(), (Dones{{2, engine::Outcome::kFlushed}}));
}

TEST(LoanBit, MeansNothingOnTheWire) {
  Pair pair;
  pair.responder.post_receive(2, pair.responder.memory.segment(0, 16));
  const auto only =
      wire::Opcode::data(wire::Transport::kRc, wire::Operation::kSend, true, true, false);
  pair.forge_request({.opcode = only, .lent = true}, pattern(16));
  pair.run_until_idle();
  EXPECT_TRUE(pair.responder.memory.read(0, 16) == pattern(16));
}

}  // namespace
}  // namespace anyverbs::sim
