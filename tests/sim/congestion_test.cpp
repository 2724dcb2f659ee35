// What cuts the window, what that holds back, and who is told.
#include "story.h"

namespace anyverbs::sim {
namespace {

constexpr std::uint32_t kFullWindow = 100 * 1024;

// Its window holds 100 packets.
struct Crowded : Pair {
  explicit Crowded(Transport transport = Transport::kRc, std::size_t memory_bytes = 256 * 1024)
      : Pair{{.transport = transport,
              .channel = {.traits = {.window_bytes = 100 * engine::packet_cost(1024)}},
              .memory_bytes = memory_bytes}} {}

  std::uint32_t window() const { return requester.qp.congestion_window(); }
  void post_write(std::size_t packets) {
    requester.post(one_sided(1, Operation::kWrite, responder.memory.segment(0, 0)),
                   {requester.memory.segment(0, packets * 1024)});
  }
  void write(std::size_t packets) {
    post_write(packets);
    run_until_idle();
    EXPECT_EQ(requester.completions(), (Dones{{1}}));
  }
  void notify() {
    forge_response({.opcode = Opcode::congestion_notice()}, Data(16));
    run_until_idle();
  }
  void reduce_to(std::uint32_t packets) {
    while (window() > packets * 1024) {
      notify();
      write(window() / 1024 + 1);
    }
    requests.headers.clear();
  }
};

TEST(Congestion, ALossCutsTheWindowOnceAndItGrowsBack) {
  Crowded pair;
  EXPECT_EQ(pair.window(), kFullWindow);
  pair.requests.drop_once(Psn{3});
  pair.write(20);
  EXPECT_EQ(pair.window(), 60 * 1024U);

  for (int count = 0; count < 100; ++count) pair.write(100);
  EXPECT_EQ(pair.window(), kFullWindow);
}

TEST(Congestion, QueuePairsThatLoseTogetherCutTheirWindowOnce) {
  Crowded pair;
  End second{pair, pair.left, {}};
  End its_peer{pair, pair.right, {}};
  pair.join(second, its_peer, {.first_psn = Psn{500}});
  pair.requests.drop_once(Psn{1});
  pair.requests.drop_once(Psn{501});
  second.post_write(2, pattern(4096), its_peer.memory.segment(0, 0));
  pair.write(4);
  EXPECT_EQ(second.counters().sequence_naks_received, 1U);
  EXPECT_EQ(pair.window(), 60 * 1024U);
}

TEST(Congestion, ALostResponseCutsItToo) {
  Crowded pair;
  pair.responses.drop_once(Psn{1});
  pair.requester.post_read(1, pair.responder.memory.segment(0, 8192));
  pair.run_until_idle();
  EXPECT_EQ(pair.window(), 60 * 1024U);
}

TEST(Congestion, APeerThatIsGoneOrNotReadyDoesNot) {
  Crowded gone;
  gone.requests.cut = true;
  gone.post_write(4);
  gone.run_until_idle();
  EXPECT_EQ(gone.requester.completions(), (Dones{{1, kRetriesExceeded}}));
  EXPECT_EQ(gone.window(), kFullWindow);

  Crowded not_ready;
  not_ready.requester.post_send(1, pattern(4096));
  not_ready.run_for(10 * kMillisecond);
  EXPECT_EQ(not_ready.window(), kFullWindow);
}

TEST(Congestion, CnpsCutItOnceInARoundTrip) {
  Crowded pair;
  pair.notify();
  pair.notify();
  EXPECT_EQ(pair.requester.counters().cnps_received, 2U);
  EXPECT_EQ(pair.window(), 85 * 1024U);
  pair.write(85);
  pair.notify();
  EXPECT_NEAR(pair.window(), 72 * 1024, 1024);
}

TEST(Congestion, ACnpFromAnotherAddressIsDropped) {
  Crowded pair;
  pair.leftward.inject(
      {IpAddress::v4({192, 0, 2, 99}), pair.left.address()},
      {.opcode = Opcode::congestion_notice(), .destination_qp = pair.requester.qp.number()},
      Data(16));
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.counters().packets_dropped, 1U);
  EXPECT_EQ(pair.window(), kFullWindow);
}

TEST(Congestion, MarksDrawOneCnpForTheSendersQueuePair) {
  for (const Transport transport : {Transport::kRc, Transport::kUc}) {
    Crowded pair{transport};
    wire::Route marked = pair.route_from(pair.left);
    marked.traffic_class = wire::Route::kEcnMarked;
    for (const std::uint32_t psn : {0, 1, 2}) {
      pair.rightward.inject(
          marked, {.opcode = Opcode::data(transport, Operation::kWrite, true, true, false),
                   .destination_qp = pair.responder.qp.number(),
                   .psn = Psn{psn}});
    }
    pair.run_until_idle();

    EXPECT_EQ(pair.responder.counters().congestion_marks, 3U);
    EXPECT_EQ(pair.responder.counters().messages_received, 3U);
    const wire::Header notice{.opcode = Opcode{0x81}, .destination_qp = pair.requester.qp.number()};
    EXPECT_EQ(pair.responses.headers, std::vector{notice});
    EXPECT_EQ(pair.requester.counters().cnps_received, 1U);
  }
}

TEST(Congestion, OnlyWhatCanSlowDownAsksForMarks) {
  for (const Transport transport : {Transport::kRc, Transport::kUc}) {
    Crowded pair{transport};
    pair.rightward.options.mark_percent = 100;
    pair.write(4);
    EXPECT_EQ(pair.responder.counters().congestion_marks, transport == Transport::kRc ? 4U : 0U);
    EXPECT_EQ(pair.requester.qp.attributes().route.traffic_class, 0);
  }
}

TEST(Congestion, MarkedResponsesSlowTheReaderButMarkedAcksNobody) {
  Crowded pair;
  pair.leftward.options.mark_percent = 100;
  pair.write(4);
  EXPECT_EQ(pair.window(), kFullWindow);
  EXPECT_EQ(pair.requester.counters().cnps_sent, 0U);

  pair.requester.post_read(1, pair.responder.memory.segment(0, 4096));
  pair.run_until_idle();
  EXPECT_EQ(pair.window(), 85 * 1024U);
  EXPECT_EQ(pair.requester.counters().cnps_sent, 1U);
}

TEST(Congestion, ASmallWindowHoldsBackPartOfAMessage) {
  Crowded pair;
  pair.reduce_to(8);
  pair.post_write(64);
  EXPECT_LE(pair.requests.headers.size(), 8U);
  EXPECT_TRUE(pair.requests.headers.back().ack_request);
  pair.run_until_idle();
  EXPECT_EQ(pair.requester.completions(), (Dones{{1}}));
}

TEST(Congestion, ALongReadAsksForLittleAndThenForMore) {
  constexpr std::size_t kBytes = 2 << 20;
  Crowded pair{Transport::kRc, kBytes};
  pair.reduce_to(2);
  pair.responder.memory.write(0, pattern(kBytes));
  pair.requester.post_read(1, pair.responder.memory.segment(0, kBytes));
  pair.run_until_idle();
  EXPECT_EQ(pair.requests.headers.front().length, 1024U);
  EXPECT_GE(pair.requests.headers.back().length, 4096U);
  EXPECT_EQ(pair.requester.memory.contents(), pattern(kBytes));
}

}  // namespace
}  // namespace anyverbs::sim
