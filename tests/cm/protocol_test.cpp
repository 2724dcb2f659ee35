// The machine, one story at a time, with no socket, thread or sleep.
#include <gmock/gmock.h>

#include "cm/compose.h"
#include "world.h"

namespace anyverbs::cm::sim {
namespace {

using engine::kMillisecond;

// Linux's defaults.
constexpr Nanoseconds kRetry = duration(20);
constexpr Nanoseconds kTimewait = duration(17);

// Each pair is an offset from the MAD's start, and the bytes there. All others must be zero.
Mad mad_of(std::initializer_list<std::pair<std::size_t, std::vector<int>>> pieces) {
  Mad mad{std::byte{1}, std::byte{7}, std::byte{2}, std::byte{3}};
  for (auto [at, bytes] : pieces) {
    for (const int byte : bytes) mad.at(at++) = static_cast<std::byte>(byte);
  }
  return mad;
}

void expect_layout(const Message& message, const Mad& mad) {
  EXPECT_EQ(encode(message), mad);
  Message parsed;
  ASSERT_TRUE(parse(mad, parsed));
  EXPECT_EQ(encode(parsed), mad);
}

TEST(Layout, Req) {
  expect_layout({.kind = Kind::kReq,
                 .transaction = 0x0102'0304'0506'0708,
                 .sender_id = 0xA1A2'A3A4,
                 .service_id = 0x0106'1C06,
                 .guid = 0xB1B2'B3B4'B5B6'B7B8,
                 .offer = {0xC1C2C3, 0xD1D2D3, 0x11, 0x22, 6, 5, true, true},
                 .transport = Transport::kXrc,
                 .mtu = 3,
                 .sender_gid = IpAddress::v4({1, 2, 3, 4}),
                 .receiver_gid = IpAddress::v4({5, 6, 7, 8}),
                 .flow_label = 0xE1E2E,
                 .traffic_class = 0x33,
                 .hop_limit = 64,
                 .ack_timeout = 19,
                 .sender_response_time = 20,
                 .receiver_response_time = 22,
                 .retries = 15,
                 .private_data = bytes_of("z")},
                mad_of({{8, {1, 2, 3, 4, 5, 6, 7, 8, 0, 0x10}},
                        {24, {0xA1, 0xA2, 0xA3, 0xA4}},
                        {36, {1, 6, 0x1C, 6, 0xB1, 0xB2, 0xB3, 0xB4, 0xB5, 0xB6, 0xB7, 0xB8}},
                        {56, {0xC1, 0xC2, 0xC3, 0x11, 0, 0, 0, 0x22, 0, 0, 0, 0xB7}},
                        {68, {0xD1, 0xD2, 0xD3, 0xA6, 0xFF, 0xFF, 0x35, 0xF9}},
                        {76, {0xFF, 0xFF, 0xFF, 0xFF}},
                        {90, {0xFF, 0xFF, 1, 2, 3, 4}},
                        {106, {0xFF, 0xFF, 5, 6, 7, 8, 0xE1, 0xE2, 0xE0, 0, 0x33, 64, 0, 0x98}},
                        {164, {'z'}}}));
}

TEST(Layout, TheOtherMessages) {
  expect_layout({.kind = Kind::kRep,
                 .sender_id = 1,
                 .receiver_id = 2,
                 .guid = 3,
                 .offer = {4, 5, 6, 7, 0, 7, true, true},
                 .qp_number = 8,
                 .ack_delay = 15,
                 .private_data = bytes_of("z")},
                mad_of({{17, {0x13}},
                        {27, {1, 0, 0, 0, 2}},
                        {38, {4, 0, 0, 0, 8, 0, 0, 0, 5, 0, 6, 7, 0x79, 0xF0}},
                        {59, {3, 'z'}}}));
  expect_layout(
      {.kind = Kind::kRej,
       .sender_id = 1,
       .guid = 3,
       .status = 4,
       .subject = Subject::kOther,
       .private_data = bytes_of("z")},
      mad_of({{17, {0x12}}, {27, {1}}, {32, {0x80, 0x10, 0, 4}}, {43, {3}}, {108, {'z'}}}));
  expect_layout({.kind = Kind::kMra,
                 .subject = Subject::kRep,
                 .service_timeout = 24,
                 .private_data = bytes_of("z")},
                mad_of({{17, {0x11}}, {32, {0x40, 0xC0, 'z'}}}));
  expect_layout({.kind = Kind::kDreq, .qp_number = 8, .private_data = bytes_of("z")},
                mad_of({{17, {0x15}}, {34, {8, 0, 'z'}}}));
  expect_layout(
      {.kind = Kind::kSidrReq, .sender_id = 1, .service_id = 9, .private_data = bytes_of("z")},
      mad_of({{17, {0x17}}, {27, {1, 0xFF, 0xFF}}, {39, {9, 'z'}}}));
  expect_layout(
      {.kind = Kind::kSidrRep,
       .receiver_id = 2,
       .service_id = 9,
       .qp_number = 8,
       .qkey = 7,
       .status = 1,
       .private_data = bytes_of("z")},
      mad_of({{17, {0x18}}, {27, {2, 1}}, {34, {8}}, {43, {9, 0, 0, 0, 7}}, {120, {'z'}}}));
}

TEST(Layout, OtherClassesAndAttributesAreNotOurs) {
  Message message;
  EXPECT_TRUE(parse(mad_of({{17, {0x14}}}), message));
  EXPECT_FALSE(parse(mad_of({{1, {3}}, {17, {0x14}}}), message));
  EXPECT_FALSE(parse(mad_of({{17, {0x01}}}), message));
  EXPECT_FALSE(parse(mad_of({{17, {0x1B}}}), message));
}

class Protocol : public testing::Test {
 protected:
  void settle() { world.run_for(kMillisecond); }
  void lose(Kind kind, int count = 1) {
    world.network = [this, kind, count](const Flight& flight) mutable {
      if (flight.message().kind != kind || --count < 0) world.deliver(flight);
    };
  }
  void lose_everything() {
    world.network = [](const Flight&) {};
  }
  Flight last(Kind kind) const {
    return *std::find_if(world.sent.rbegin(), world.sent.rend(),
                         [&](const Flight& flight) { return flight.message().kind == kind; });
  }
  // Delivers a copy of the last message of that kind.
  void replay(
      Kind kind, const std::function<void(Message&)>& change = [](Message&) {}) {
    Flight flight = last(kind);
    Message message = flight.message();
    change(message);
    flight.mad = encode(message);
    world.deliver(flight);
    settle();
  }

  End& active() { return client.active.back(); }
  End& passive() { return server.passive.back(); }
  void request() {
    client.connect(server, "request");
    settle();
  }
  void reply() {
    request();
    ASSERT_TRUE(passive().accept("reply"));
    settle();
  }
  void establish() {
    reply();
    ASSERT_TRUE(active().confirm("ready"));
    settle();
    world.take_kinds();
  }

  World world;
  Node& client = world.add_node();
  Node& server = world.add_node();
};

TEST_F(Protocol, AConnectionLivesAndEndsInFiveMessages) {
  reply();
  ASSERT_TRUE(active().confirm("ready"));
  settle();
  ASSERT_TRUE(passive().disconnect("over"));
  settle();
  ASSERT_TRUE(active().disconnect("out"));
  world.run_out();

  EXPECT_EQ(world.take_kinds(), "REQ REP RTU DREQ DREP");
  EXPECT_EQ(active().story(), "reply dreq timewait-over");
  EXPECT_EQ(passive().story(), "established drep timewait-over");
  EXPECT_EQ(passive().request_text + active().told[0].text + passive().told[0].text +
                active().told[1].text + passive().told[1].text,
            "requestreplyreadyoverout");
  EXPECT_EQ(passive().told[2].at - passive().told[1].at, kTimewait);
  EXPECT_EQ(last(Kind::kDrep).message().transaction, last(Kind::kDreq).message().transaction);
}

TEST_F(Protocol, EachQueuePairGetsWhatLinuxWouldGiveIt) {
  client.try_connect(client.terms_to(server), {0x11, 0xFF00'0100, 1, 2, 3, 4});
  settle();
  const Connection& accepting = *passive().connection;
  EXPECT_EQ(qp_settings(accepting).responder_resources, 2);
  EXPECT_EQ(qp_settings(accepting).initiator_depth, 1);
  ASSERT_TRUE(server.machine.accept(*passive().connection, {1, 20}, {0x22, 0x200, 8, 9, 0, 5}, {}));
  settle();

  const auto fields = [](const Connection& connection) {
    const QpSettings qp = qp_settings(connection);
    return std::vector<unsigned>{qp.receive_psn,        qp.send_psn,    qp.responder_resources,
                                 qp.initiator_depth,    qp.retry_count, qp.rnr_retry_count,
                                 connection.ack_timeout};
  };
  EXPECT_THAT(fields(*active().connection), testing::ElementsAre(0x100, 0x200, 9, 8, 3, 5, 20));
  EXPECT_THAT(fields(accepting), testing::ElementsAre(0x200, 0x100, 8, 9, 3, 4, 17));
}

TEST_F(Protocol, AnXrcTargetIsNamedInItsOwnFieldAndGoesWithoutADreq) {
  Terms terms = client.terms_to(server);
  terms.transport = Transport::kXrc;
  client.try_connect(terms, client.offer());
  settle();
  ASSERT_TRUE(passive().accept());
  settle();
  ASSERT_TRUE(active().confirm());
  settle();
  EXPECT_EQ(last(Kind::kRep).message().offer.qp_number, 0U);
  EXPECT_EQ(active().connection->remote.offer.qp_number,
            passive().connection->local.offer.qp_number);
  passive().destroy();
  EXPECT_EQ(world.take_kinds(), "REQ REP RTU");
}

TEST_F(Protocol, PrivateDataMustFitItsMessage) {
  EXPECT_EQ(client.try_connect(client.terms_to(server), client.offer(), std::string(93, 'x')),
            nullptr);
  EXPECT_EQ(client.try_look_up(client.terms_to(server), std::string(217, 'x')), nullptr);
  client.connect(server, std::string(92, 'x'));
  settle();
  EXPECT_EQ(passive().request_text.size(), 92U);
  EXPECT_FALSE(passive().reject(28, std::string(149, 'x')));
  EXPECT_FALSE(passive().accept(std::string(197, 'x')));
  EXPECT_TRUE(passive().accept(std::string(196, 'x')));
  settle();
  EXPECT_EQ(active().told.at(0).text.size(), 196U);
}

TEST_F(Protocol, ASilentPeerIsUnreachableAfterFifteenRepeats) {
  lose_everything();
  request();
  world.run_out();
  EXPECT_EQ(active().story(), "unreachable");
  EXPECT_EQ(active().told[0].at, 16 * kRetry);
  EXPECT_EQ(world.sent.size(), 17U);
  EXPECT_EQ(last(Kind::kRej).message().status, kRejectTimeout);
}

TEST_F(Protocol, ALostRepOrRtuIsSentAgain) {
  lose(Kind::kRep);
  reply();
  world.run_for(kRetry);
  lose(Kind::kRtu);
  ASSERT_TRUE(active().confirm("ready"));
  world.run_out();
  EXPECT_EQ(server.passive.size(), 1U);
  EXPECT_EQ(active().story(), "reply");
  EXPECT_EQ(passive().story(), "established");
  EXPECT_EQ(passive().told[0].text, "ready");
}

TEST_F(Protocol, ASlowOwnerOnEitherSideGainsTimeByAnMra) {
  request();
  world.run_for(30 * kRetry);
  ASSERT_TRUE(passive().accept());
  world.run_for(30 * kRetry);
  ASSERT_TRUE(active().confirm());
  world.run_out();
  EXPECT_EQ(world.take_kinds(), "REQ REQ MRA REQ MRA REP REP MRA REP MRA RTU");
  EXPECT_EQ(active().story(), "delayed reply");
  EXPECT_EQ(passive().story(), "delayed established");
}

TEST_F(Protocol, MrasDoNotKeepARequestWaitingForEver) {
  request();
  ASSERT_TRUE(server.machine.delay(*passive().connection, 22, bytes_of("wait")));
  world.run_out();
  EXPECT_EQ(active().story(), "delayed unreachable");
  EXPECT_EQ(active().told[0].text, "wait");
  EXPECT_EQ(active().told[1].at - active().told[0].at, 16 * duration(22));
  EXPECT_EQ(passive().story(), "rejected:4");
}

TEST_F(Protocol, DataBeforeTheRtuEstablishesOnce) {
  reply();
  server.machine.on_first_data(passive().connection->local.offer.qp_number + 1);
  EXPECT_EQ(passive().story(), "");
  server.machine.on_first_data(passive().connection->local.offer.qp_number);
  EXPECT_EQ(passive().story(), "established");
  ASSERT_TRUE(active().confirm());
  world.run_out();
  EXPECT_EQ(passive().story(), "established");
  EXPECT_EQ(world.take_kinds(), "REQ REP RTU");
}

TEST_F(Protocol, RequestsAreRefusedWithTheirReasons) {
  const auto outcome = [&](const std::function<void(Message&)>& change) {
    lose(Kind::kReq);
    request();
    replay(Kind::kReq, change);
    return active().story();
  };
  EXPECT_EQ(outcome([](Message& req) { ++req.service_id; }), "rejected:8");
  EXPECT_EQ(outcome([](Message& req) { req.transport = Transport::kOther; }), "rejected:9");
  EXPECT_EQ(outcome([](Message& req) { req.sender_gid = req.receiver_gid; }), "rejected:12");
  EXPECT_EQ(outcome([](Message& req) { req.mtu = 6; }), "rejected:26");
  server.refusing = true;
  EXPECT_EQ(outcome([](Message&) {}), "rejected:28");
  EXPECT_EQ(server.machine.connection_count(), 0U);
}

TEST_F(Protocol, AListenerIsAwaitedForAQuarterOfASecondIfThatIsWanted) {
  Terms terms = client.terms_to(server);
  terms.awaits_listener = true;
  terms.retries = 0;
  server.listening = false;
  client.try_connect(terms, client.offer());
  world.run_out();
  EXPECT_EQ(active().story(), "rejected:8");
  EXPECT_EQ(active().told[0].at / kMillisecond, 264U);

  client.try_connect(terms, client.offer());
  client.try_look_up(terms);
  world.run_for(100 * kMillisecond);
  server.listening = true;
  world.run_for(200 * kMillisecond);
  EXPECT_EQ(server.passive.size(), 2U);
  EXPECT_EQ(client.active[1].story() + active().story(), "");
}

TEST_F(Protocol, ALostRejIsRepeatedWithoutASecondRequest) {
  request();
  lose(Kind::kRej);
  ASSERT_TRUE(passive().reject(35, "no"));
  world.run_out();
  EXPECT_EQ(active().story(), "rejected:35");
  EXPECT_EQ(active().told[0].text, "no");
  EXPECT_EQ(server.passive.size(), 1U);
}

TEST_F(Protocol, DestroyingSendsWhatLinuxSends) {
  const auto peer_hears = [&](End& destroyed, const End& peer) {
    destroyed.destroy();
    settle();
    return peer.story();
  };
  request();
  EXPECT_EQ(peer_hears(active(), passive()), "rejected:4");
  request();
  EXPECT_EQ(peer_hears(passive(), active()), "rejected:28");
  reply();
  EXPECT_EQ(peer_hears(active(), passive()), "rejected:28");
  reply();
  EXPECT_EQ(peer_hears(passive(), active()), "reply rejected:28");
  establish();
  EXPECT_EQ(peer_hears(active(), passive()), "established dreq");
  establish();
  ASSERT_TRUE(active().disconnect());
  settle();
  EXPECT_EQ(peer_hears(passive(), active()), "reply drep");
}

TEST_F(Protocol, ADestroyedConnectionRepeatsItsDreqAndIsThenFreed) {
  establish();
  lose(Kind::kDreq, 2);
  active().destroy();
  world.run_for(3 * kRetry);
  EXPECT_EQ(passive().story(), "established dreq");
  passive().destroy();
  world.run_out();
  EXPECT_EQ(active().story(), "reply");
  EXPECT_EQ(client.machine.connection_count() + server.machine.connection_count(), 0U);
}

TEST_F(Protocol, CrossedDreqsEndBothSides) {
  establish();
  ASSERT_TRUE(active().disconnect());
  ASSERT_TRUE(passive().disconnect());
  world.run_out();
  EXPECT_EQ(active().story(), "reply dreq timewait-over");
  EXPECT_EQ(passive().story(), "established dreq timewait-over");
}

TEST_F(Protocol, ADreqIsAnsweredAfterItsConnectionIsForgotten) {
  establish();
  lose(Kind::kDrep);
  ASSERT_TRUE(active().disconnect());
  settle();
  passive().destroy();
  world.run_out();
  EXPECT_EQ(world.take_kinds(), "DREQ DREP DREQ DREP");
  EXPECT_EQ(active().story(), "reply drep timewait-over");
}

TEST_F(Protocol, AnUnansweredDreqTimesOut) {
  establish();
  lose_everything();
  ASSERT_TRUE(active().disconnect());
  world.run_out();
  EXPECT_EQ(active().story(), "reply no-drep timewait-over");
}

TEST_F(Protocol, ADreqNeedsTheRightAddressIdsAndQueuePair) {
  establish();
  lose(Kind::kDreq);
  ASSERT_TRUE(active().disconnect());
  const Flight real = last(Kind::kDreq);
  lose_everything();
  replay(Kind::kDreq, [](Message& dreq) { ++dreq.qp_number; });
  replay(Kind::kDreq, [](Message& dreq) { ++dreq.sender_id; });
  world.deliver({{IpAddress::v4({198, 18, 0, 66}), server.address}, real.mad});
  settle();
  EXPECT_EQ(passive().story(), "established");
  replay(Kind::kDreq);
  EXPECT_EQ(passive().story(), "established dreq");
}

TEST_F(Protocol, ARepeatedReqIsIgnoredWhileConnectedAndStaleInTimewait) {
  establish();
  replay(Kind::kReq);
  EXPECT_EQ(world.take_kinds(), "");
  ASSERT_TRUE(active().disconnect());
  settle();
  passive().destroy();
  replay(Kind::kReq);
  EXPECT_EQ(last(Kind::kRej).message().status, kRejectStale);
  EXPECT_EQ(server.passive.size(), 1U);
}

TEST_F(Protocol, AnIdThatIsUsedAgainMakesANewRequest) {
  request();
  ASSERT_TRUE(passive().reject(28));
  replay(Kind::kReq, [](Message& req) { ++req.transaction; });
  EXPECT_EQ(server.passive.size(), 2U);
}

TEST_F(Protocol, AQueuePairThatIsOfferedAgainEndsItsOldConnection) {
  establish();
  const End& old = active();
  const Offer offer = old.connection->local.offer;
  client.try_connect(client.terms_to(server), offer);
  settle();
  EXPECT_EQ(active().story(), "rejected:10");
  EXPECT_EQ(old.story(), "reply dreq");

  client.try_connect(client.terms_to(server), offer);
  settle();
  EXPECT_EQ(server.passive.size(), 2U);
}

TEST_F(Protocol, AStaleRepIsRejectedToo) {
  establish();
  const End& old = passive();
  request();
  ASSERT_TRUE(server.machine.accept(*passive().connection, server.adapter,
                                    old.connection->local.offer, {}));
  settle();
  EXPECT_EQ(active().story(), "rejected:10");
  EXPECT_EQ(passive().story(), "rejected:10");
  EXPECT_EQ(old.story(), "established dreq");
}

TEST_F(Protocol, ARepForAForgottenRequestIsRejected) {
  request();
  lose(Kind::kRej);
  active().destroy();
  ASSERT_TRUE(passive().accept());
  settle();
  EXPECT_EQ(passive().story(), "rejected:6");
}

TEST_F(Protocol, AnAlternatePathIsRefused) {
  establish();
  replay(Kind::kRtu, [](Message& message) { message.kind = Kind::kLap; });
  EXPECT_EQ(world.take_kinds(), "APR");
  EXPECT_EQ(last(Kind::kApr).message().status, kAlternatePathUnsupported);
  EXPECT_EQ(passive().state(), State::kEstablished);
}

TEST_F(Protocol, ALookupIsAnsweredOnceThoughItsReplyIsLost) {
  client.try_look_up(client.terms_to(server), "where");
  world.run_for(2 * kRetry);
  lose(Kind::kSidrRep);
  ASSERT_TRUE(server.machine.answer_lookup(*passive().connection, 0, 7, 8, bytes_of("here")));
  world.run_out();
  EXPECT_EQ(server.passive.size(), 1U);
  EXPECT_EQ(active().story(), "found");
  EXPECT_EQ(active().told[0].text, "here");
}

TEST_F(Protocol, ALookupFailsWithItsStatus) {
  client.try_look_up(client.terms_to(server));
  settle();
  passive().destroy();
  settle();
  EXPECT_EQ(active().story(), "found:2");
  server.listening = false;
  client.try_look_up(client.terms_to(server));
  settle();
  EXPECT_EQ(active().story(), "found:1");
}

TEST_F(Protocol, RequestsBeyondTheBacklogWaitUntilOneIsDequeued) {
  server.backlog = 2;
  for (int count = 0; count < 4; ++count) request();
  EXPECT_EQ(server.machine.connection_count(), 2U);
  // Otherwise a peer could fill the owner's queue by withdrawing its requests.
  client.active[0].destroy();
  world.run_for(kRetry);
  EXPECT_EQ(server.passive.size(), 2U);
  Machine::dequeue(*server.passive[0].connection);
  world.run_for(kRetry);
  EXPECT_EQ(server.passive.size(), 3U);
}

TEST_F(Protocol, UnconfirmedConnectionsAreBoundedAndTheOldestYields) {
  world.on_request = [](End& end) { ASSERT_TRUE(end.accept()); };
  server.backlog = 2 * Machine::kMaxUnconfirmed;
  lose(Kind::kRep, 1 << 30);
  for (std::uint32_t count = 0; count < Machine::kMaxUnconfirmed; ++count) client.connect(server);
  settle();
  request();
  EXPECT_EQ(server.passive.size(), Machine::kMaxUnconfirmed);

  world.run_for(3 * kRetry);
  EXPECT_EQ(server.passive.size(), Machine::kMaxUnconfirmed + 1);
  EXPECT_EQ(server.passive.front().story(), "unreachable");
}

TEST_F(Protocol, OrphansAreBounded) {
  for (std::uint32_t count = 0; count < Machine::kMaxOrphans + 10; ++count) {
    client.connect(server);
    world.run_for(World::kLatency);
    ASSERT_TRUE(passive().accept());
    passive().destroy();
  }
  EXPECT_EQ(server.machine.connection_count(), Machine::kMaxOrphans);
  world.run_out();
  EXPECT_EQ(server.machine.connection_count(), 0U);
}

}  // namespace
}  // namespace anyverbs::cm::sim
