#include <thread>

#include "fixture.h"
#include "wsk/sender.h"

namespace anyverbs::wsk::test {
namespace {

TEST_F(Wsk, SendsWhatACardWouldAccept) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  for (const wire::Route& route : {wire::Route{kHere, kThere}, wire::Route{kHere6, kThere6},
                                   wire::Route{kHereOnLink, kThereOnLink, kInterface}}) {
    for (const std::size_t bytes : {12, 28, 280, 1052, 4140}) {
      const Packet packet = numbered_packet(bytes, bytes);
      ASSERT_TRUE(provider_.send(route, packet));
      const std::vector<standin::Datagram> sent = take_sent();
      ASSERT_EQ(sent.size(), 1U);
      EXPECT_EQ(sent[0].source, route.source);
      EXPECT_EQ(sent[0].destination, route.destination);
      EXPECT_EQ(sent[0].destination_port, kPort);
      EXPECT_TRUE(sent[0].dont_fragment);
      EXPECT_EQ(sent[0].payload, sealed(sent[0], packet));
    }
  }
  EXPECT_EQ(logged("anyverbs"), 0U);
}

TEST_F(Wsk, RawIpv4HasTheRoutesClassAndHops) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  provider_.send({kHere, kThere, 0, 0x68, 9}, numbered_packet(12, 0));
  const standin::Datagram sent = take_sent().at(0);
  EXPECT_EQ(sent.traffic_class, 0x68);
  EXPECT_EQ(sent.hop_limit, 9);
}

TEST_F(Wsk, WithoutARawSocketItsOwnKindStillHearIt) {
  ASSERT_EQ(open({.has_raw_sockets = false}), STATUS_SUCCESS);
  EXPECT_EQ(logged("no raw socket"), 1U);
  network_.add_host({.addresses = {{kThere}}});
  FakeProvider peer;
  ASSERT_EQ(peer.open(), STATUS_SUCCESS);
  const Packet packet = numbered_packet(100, 1);
  provider_.send({kHere, kThere}, packet);
  const standin::Datagram sent = take_sent().at(0);
  EXPECT_TRUE(sent.dont_fragment);
  EXPECT_NE(sent.payload, sealed(sent, packet)) << "the system chooses the ID";
  EXPECT_EQ(peer.take_arrivals().at(0).packet, packet);
}

TEST_F(Wsk, TurnsToUdpIfTheRawSocketNeverSends) {
  ASSERT_EQ(open({.raw_sends_fail = true}), STATUS_SUCCESS);
  provider_.send({kHere, kThere}, numbered_packet(12, 0));
  EXPECT_EQ(take_sent(1).size(), 1U);
  EXPECT_TRUE(standin::eventually([&] { return logged("the raw socket does not send") == 1; }));
  provider_.send({kHere, kThere}, numbered_packet(12, 0));
  EXPECT_EQ(take_sent(1).size(), 1U);
}

TEST_F(Wsk, KeepsTheRawSocketIfOnlyADestinationIsRefused) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  const Packet packet = numbered_packet(12, 0);
  provider_.send({kHere, IpAddress::v4({255, 255, 255, 255})}, packet);
  ASSERT_TRUE(standin::eventually([&] { return logged("anyverbs") != 0; }));
  EXPECT_EQ(logged("could not be sent"), 1U);
  provider_.send({kHere, kThere}, packet);
  const standin::Datagram sent = take_sent(1).at(0);
  EXPECT_EQ(sent.payload, sealed(sent, packet));
}

TEST_F(Wsk, NoticesARawSocketThatHasStoppedWorking) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  network_.break_sockets(true);
  provider_.send({kHere, kThere}, numbered_packet(12, 0));
  EXPECT_TRUE(take_sent().empty());
  EXPECT_TRUE(provider_.sockets->has_failed());
}

TEST_F(Wsk, AFailedSendReturnsItsBufferAndIsLoggedOnce) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  network_.set_sends(Sends::kAtOnce);
  for (std::size_t number = 0; number <= Sender::kBuffers; ++number) {
    ASSERT_TRUE(provider_.send({kThere, kHere}, numbered_packet(12, number)));
  }
  EXPECT_TRUE(take_sent().empty());
  EXPECT_EQ(logged("could not be sent"), 1U);
}

TEST_F(Wsk, AReservationThatIsNotCommittedCostsNothing) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  for (std::size_t number = 0; number <= Sender::kBuffers; ++number) {
    const standin::AtDispatchLevel raised;
    ASSERT_NE(provider_.sockets->reserve({kHere6, kThere6}, 400), nullptr);
  }
  provider_.sockets->flush();
  provider_.send({kHere, kThere}, numbered_packet(12, 0));
  const std::vector<standin::Datagram> sent = take_sent();
  ASSERT_EQ(sent.size(), 1U);
  EXPECT_EQ(sent[0].payload, sealed(sent[0], numbered_packet(12, 0)));
}

TEST_F(Wsk, SaysOnceThatThereIsRoomAgainAndNeverAllocates) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  network_.set_sends(Sends::kHeld);
  standin::fail_allocation(1);
  std::size_t taken = 0;
  while (provider_.send({kHere, kThere}, numbered_packet(64, taken))) ++taken;
  EXPECT_EQ(taken, Sender::kBuffers);
  EXPECT_EQ(provider_.rooms, 0);
  network_.set_sends(Sends::kByTurns);
  EXPECT_EQ(take_sent().size(), taken);
  EXPECT_TRUE(standin::eventually([&] { return provider_.rooms == 1; }));
  EXPECT_FALSE(standin::allocation_failed());
}

// The provider sends from within on_room(), which must therefore be outside any completion routine.
TEST_F(Wsk, KeepsTheOrderWhenRoomBringsMorePackets) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  constexpr std::size_t kPackets = 4 * Sender::kBuffers;
  std::mutex mutex;
  std::size_t next = 0;
  provider_.when_room = [&] {
    {
      const std::lock_guard guard{mutex};
      while (next < kPackets && provider_.commit({kHere, kThere}, numbered_packet(16, next)))
        ++next;
    }
    provider_.sockets->flush();
  };
  for (const Sends sends : {Sends::kAtOnce, Sends::kByTurns}) {
    network_.set_sends(sends);
    {
      const std::lock_guard guard{mutex};
      next = 0;
    }
    std::thread other{provider_.when_room};
    provider_.when_room();
    other.join();
    const std::vector<standin::Datagram> sent = take_sent(kPackets);
    ASSERT_EQ(sent.size(), kPackets);
    for (std::size_t number = 0; number < kPackets; ++number) {
      ASSERT_EQ(sent[number].payload, sealed(sent[number], numbered_packet(16, number)));
    }
  }
  provider_.close();
}

// Each answer is sent from within the send of the last. That must neither deepen the stack nor keep
// the first sender for ever.
TEST_F(Wsk, LoopbackMayDeliverWithinASend) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  network_.set_sends(Sends::kAtOnce);
  network_.deliver_inline(true);
  constexpr std::size_t kAnswers = 4 * Sender::kBuffers;
  std::atomic<std::size_t> answers = 0;
  std::size_t by_first_sender = 0;
  provider_.when_received = [&, first = std::this_thread::get_id()](const wire::Route& route,
                                                                    wire::Bytes) {
    thread_local int depth = 0;
    EXPECT_EQ(++depth, 1);
    if (std::this_thread::get_id() == first) ++by_first_sender;
    if (++answers < kAnswers) provider_.send(route, numbered_packet(32, answers));
    --depth;
  };
  {
    const standin::AtDispatchLevel raised;
    provider_.send({kLoopback, kLoopback}, numbered_packet(32, 0));
  }
  EXPECT_EQ(take_sent(kAnswers).size(), kAnswers);
  provider_.close();
  EXPECT_EQ(answers, kAnswers);
  EXPECT_LE(by_first_sender, Sender::kBuffers);
}

}  // namespace
}  // namespace anyverbs::wsk::test
