// How RC repairs loss, and when it gives up.
#include "story.h"

namespace anyverbs::sim {
namespace {

TEST(RcWrite, GapAcrossPsnWrapIsRepairedByOneNak) {
  Pair pair{{.first_psn = Psn{0xFF'FFFE}}};
  const Data payload = pattern(4 * 1024);
  pair.requests.drop_once(Psn{0xFF'FFFF});  // The second of four packets.

  pair.requester.post_write(7, payload, pair.responder.memory.segment(0, 0));
  pair.run_until_idle();

  // Two packets arrive beyond the gap, yet only the first draws a NAK.
  EXPECT_EQ(pair.responses.naks(), (Naks{{Syndrome::kSequenceError, Psn{0xFF'FFFF}}}));
  EXPECT_EQ(pair.requester.counters().ack_timeouts, 0U);
  EXPECT_EQ(pair.requester.completions(), (Dones{{7}}));
  EXPECT_EQ(pair.responder.memory.read(0, payload.size()), payload);
}

TEST(RcWrite, PacketsThatTrickleInBeyondAGapDrawNoSecondNak) {
  Pair pair;
  for (const std::uint32_t psn : {1, 2, 3}) {
    pair.forge_request({.opcode = Opcode{0x0A}, .psn = Psn{psn}});
    pair.run_until_idle();
  }
  EXPECT_EQ(pair.responses.naks(), (Naks{{Syndrome::kSequenceError, Psn{0}}}));

  // The gap closes, and the next one has a NAK of its own.
  pair.forge_request({.opcode = Opcode{0x0A}, .psn = Psn{0}});
  pair.forge_request({.opcode = Opcode{0x0A}, .psn = Psn{2}});
  pair.run_until_idle();
  EXPECT_EQ(pair.responses.naks().back(), (Nak{Syndrome::kSequenceError, Psn{1}}));
}

// A ring has no probes, which tail_loss_test.cpp covers.
TEST(RcWrite, LostLastPacketIsSentAgainAfterTheTimeoutAndNotBefore) {
  Pair pair{{.channel = kRing}};
  pair.requests.drop_once(Psn{1});
  pair.requester.post_write(1, pattern(2 * 8192), pair.responder.memory.segment(0, 0));

  pair.run_for(kAckTimeout - kMicrosecond);
  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1}));
  pair.run_for(kMillisecond);
  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1, 1}));
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
}

TEST(RcSend, RepeatAfterALostAckTakesNoSecondReceive) {
  Pair pair;
  pair.responder.post_receive(1, pair.responder.memory.segment(0, 64));
  pair.responder.post_receive(2, pair.responder.memory.segment(64, 64));
  pair.responses.drop_once(Psn{0});

  pair.requester.post_send(5, pattern(10));
  pair.run_until_idle();

  EXPECT_EQ(pair.responder.counters().packets_duplicate, 1U);
  EXPECT_EQ(pair.responder.receives(), (Dones{{1}}));
  EXPECT_EQ(pair.requester.completions(), (Dones{{5}}));
}

TEST(RcSend, SilentPeerUsesUpTheRetriesAndThenAllIsFlushed) {
  Pair pair{{.channel = kRing, .requester = {.retries = 2}}};
  pair.requests.cut = true;
  pair.requester.post_receive(9, pair.requester.memory.segment(0, 64));
  pair.requester.post_send(1, pattern(8));
  pair.requester.post_send(2, pattern(8));
  pair.run_until_idle();
  pair.requester.post_send(3, pattern(8));

  // Retries ask only whether anyone is there.
  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1, 0, 0}));
  EXPECT_EQ(pair.requester.completions(),
            (Dones{{1, kRetriesExceeded}, {2, kFlushed}, {3, kFlushed}}));
  EXPECT_EQ(pair.requester.receives(), (Dones{{9, kFlushed}}));
  EXPECT_EQ(pair.requester.state(), QpState::kError);
}

TEST(RcSend, ProgressGivesTheRetriesBack) {
  Pair pair{{.requester = {.retries = 1}}};
  for (std::uint32_t id = 0; id < 3; ++id) {
    pair.requests.drop_once(Psn{id});
    pair.requester.post_write(id, pattern(8), pair.responder.memory.segment(0, 0));
    pair.run_until_idle();
  }
  EXPECT_EQ(pair.requester.completions(), (Dones{{0}, {1}, {2}}));
}

TEST(RcSend, TimeoutOfZeroWaitsForEver) {
  Pair pair{{.requester = {.timeout = 0}}};
  pair.requests.cut = true;
  pair.requester.post_send(1, pattern(8));
  pair.run_until_idle();

  EXPECT_EQ(pair.requests.psns(), (Psns{0}));
  EXPECT_EQ(pair.requester.completions(), Dones{});
}

TEST(RcSend, LateReceiveIsWaitedForAsLongAsTheNakAsks) {
  Pair pair{{.responder = {.rnr_timer = 20}}};  // 10.24 ms
  pair.requester.post_send(1, pattern(3000));
  pair.run_for(10 * kMillisecond);
  pair.responder.post_receive(2, pair.responder.memory.segment(0, 3000));

  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1, 2}));
  pair.run_for(kMillisecond);
  EXPECT_EQ(pair.responses.naks(), (Naks{{wire::not_ready(20), Psn{0}}}));
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
  EXPECT_EQ(pair.responder.memory.read(0, 3000), pattern(3000));
}

TEST(RcSend, RnrRetriesRunOutUnlessThereAreSeven) {
  Pair limited{{.requester = {.rnr_retries = 2}}};
  limited.requester.post_send(1, pattern(8));
  limited.run_until_idle();
  EXPECT_EQ(limited.requests.psns(), (Psns{0, 0, 0}));
  EXPECT_EQ(limited.requester.completions(), (Dones{{1, kRnrRetriesExceeded}}));

  Pair patient{{.requester = {.retries = 0, .rnr_retries = 7}}};
  patient.requester.post_send(1, pattern(8));
  patient.run_for(3 * kAckTimeout);
  EXPECT_GT(patient.requester.counters().rnr_naks_received, 100U);
  EXPECT_EQ(patient.requester.completions(), Dones{});
}

// Linux's rxe sends both.
TEST(RcSend, SequenceNakBehindAnRnrNakDoesNotCutTheWaitShort) {
  Pair pair;
  pair.requests.cut = true;
  pair.requester.post_send(1, pattern(2048));
  pair.forge_response({.opcode = Opcode::ack(), .syndrome = wire::not_ready(20)});
  pair.forge_response({.opcode = Opcode::ack(), .syndrome = Syndrome::kSequenceError});

  pair.run_for(10 * kMillisecond);
  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1}));
  pair.run_for(kMillisecond);
  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1, 0}));
}

// ConnectX adapters send it on a healthy connection.
TEST(RcSend, AckWithNoCreditsStopsNothing) {
  Pair pair;
  pair.requests.cut = true;
  pair.requester.post_send(1, pattern(8));
  pair.forge_response({.opcode = Opcode::ack(), .syndrome = Syndrome{0}});
  pair.run_until_idle();
  pair.requester.post_send(2, pattern(8));

  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1}));
}

TEST(RcSend, AckForWhatWasNeverSentCompletesNothing) {
  Pair pair;
  pair.requests.cut = true;
  pair.requester.post_send(1, pattern(8));
  pair.forge_response({.opcode = Opcode::ack(), .psn = Psn{1}});
  pair.run_for(kMillisecond);
  EXPECT_EQ(pair.requester.completions(), Dones{});
}

TEST(RcWrite, ImmediateDataWaitsForAReceiveAndResumesAtTheLastPacket) {
  Pair pair;
  auto request = one_sided(1, Operation::kWrite, pair.responder.memory.segment(0, 0));
  request.has_immediate = true;
  pair.requester.post(request, {pair.requester.stage(pattern(2500))});
  pair.run_for(100 * kMicrosecond);
  pair.responder.post_receive(2, {});
  pair.run_until_idle();

  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1, 2, 2}));
  EXPECT_EQ(pair.responder.receive_cq.front().length, 2500U);
  EXPECT_EQ(pair.responder.receives(), (Dones{{2}}));
}

TEST(RcRead, ResumesAtTheFirstMissingResponse) {
  Pair pair;
  const engine::Segment source = pair.responder.stage(pattern(5000));
  pair.responses.drop_once(Psn{2});
  pair.requester.post_read(1, source);
  pair.run_until_idle();

  ASSERT_EQ(pair.requests.psns(), (Psns{0, 2}));
  EXPECT_EQ(pair.requests.headers[1].address, source.address + 2048);
  EXPECT_EQ(pair.requests.headers[1].length, 5000U - 2048);
  EXPECT_EQ(pair.requester.counters().ack_timeouts, 0U);
  EXPECT_EQ(pair.requester.memory.read(0, 5000), pattern(5000));
}

TEST(RcRead, AckBeyondALostResponseAsksAgainAtOnce) {
  Pair pair;
  pair.responses.drop_once(Psn{0});
  pair.requester.post_read(1, pair.responder.stage(pattern(100)));
  pair.requester.post_write(2, pattern(8), pair.responder.memory.segment(0, 0));
  pair.run_for(kMillisecond);

  EXPECT_EQ(pair.requester.completions(), (Dones{{1}, {2}}));
  EXPECT_EQ(pair.requester.memory.read(0, 100), pattern(100));
}

TEST(RcRead, NoMoreAreUnansweredThanMaxRdAtomic) {
  Pair pair{{.requester = {.max_reads_out = 2}}};
  for (std::uint64_t id = 0; id < 3; ++id) {
    pair.requester.post_read(id, pair.responder.memory.segment(0, 8));
  }
  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1}));
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.completions(), (Dones{{0}, {1}, {2}}));
}

TEST(RcRead, FenceHoldsBackTheNextRequest) {
  Pair pair;
  pair.requester.post_read(1, pair.responder.memory.segment(0, 8));
  auto write = one_sided(2, Operation::kWrite, pair.responder.memory.segment(0, 0));
  write.fenced = true;
  pair.requester.post(write, {pair.requester.stage(pattern(8))});

  EXPECT_EQ(pair.requests.psns(), (Psns{0}));
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}, {2}}));
}

TEST(RcAtomic, RepeatGetsTheSavedValueAndDoesNotRunAgain) {
  Pair pair;
  const engine::Segment word = pair.responder.memory.segment(0, 8);
  pair.requester.post_fetch_add(1, word, 40);
  pair.responses.drop_once(Psn{1});
  pair.requester.post_fetch_add(2, word, 2);
  pair.run_until_idle();

  EXPECT_EQ(pair.requests.psns(), (Psns{0, 1, 1}));
  EXPECT_EQ(pair.requester.word(), 40U);
  EXPECT_EQ(pair.responder.word(), 42U);
}

TEST(RcAtomic, RepeatThatIsTooOldToRememberIsDropped) {
  Pair pair;
  for (std::uint32_t id = 0; id <= engine::kMaxReads; ++id) {
    pair.requester.post_fetch_add(id, pair.responder.memory.segment(0, 8), 1);
    pair.run_until_idle();
    ASSERT_EQ(pair.requester.completions(), (Dones{{id}}));
  }
  pair.responses.headers.clear();
  pair.forge_request(pair.requests.headers[0]);
  pair.forge_request(pair.requests.headers[1]);
  pair.run_until_idle();

  EXPECT_EQ(pair.responses.psns(), (Psns{1}));
  EXPECT_EQ(pair.responder.word(), engine::kMaxReads + 1);
}

}  // namespace
}  // namespace anyverbs::sim
