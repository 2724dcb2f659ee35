// The soft device's side of the relay, with an ANYVERBS_PORT of its own. With ANYVERBS_LINK=udp,
// programs' connection messages come from the wire.
#include "cm/compose.h"
#include "common.h"
#include "fake_driver.h"

namespace anyverbs::test {
namespace {

using Happened = table::Event::Kind;

constexpr std::uint16_t kTcpPort = 27'471;
constexpr std::uint64_t kTcpService = 0x0106'0000 | kTcpPort;
constexpr std::uint32_t kDriverPsn = 500;

struct TcpClient : Client {
  TcpClient() { service_id = kTcpService; }
};

cm::Message drivers_request(std::uint32_t id = kDriverId) {
  return {.kind = cm::Kind::kReq,
          .transaction = id,
          .sender_id = id,
          .service_id = kTcpService,
          .offer = {.qp_number = kDriverQp},
          .mtu = IBV_MTU_1024,
          .sender_gid = kLoopback,
          .receiver_gid = kLoopback,
          .sender_response_time = 20,
          .receiver_response_time = 20,
          .retries = 15};
}

cm::Message drivers_answer(const cm::Message& message, cm::Kind kind) {
  cm::Message answer = cm::answer_to(message, kind);
  answer.sender_id = kDriverId;
  answer.offer.qp_number = kDriverQp;
  return answer;
}

// A program sends 5,000 bytes to the driver, which acknowledges them and sends some back.
void be_the_drivers_peer(const Line& parent) {
  Endpoint endpoint;
  endpoint.qp.connect({endpoint.qp.address().gid, kDriverQp, kDriverPsn}, {.mtu = IBV_MTU_1024});
  EXPECT_EQ(counters_of(endpoint.qp).link, ANYVERBS_LINK_ROCE);
  endpoint.qp.receive({.local = {endpoint.buffer.segment(8192, 100)}});
  fill(endpoint.buffer.bytes().first(5000), 1);
  parent.send(endpoint.qp.address());
  EXPECT_THAT(endpoint.run(send_of(endpoint, 5000)), Succeeded(0));
  EXPECT_EQ(endpoint.receives.next().byte_len, 33U);
  EXPECT_TRUE(same_bytes(endpoint.buffer.bytes().subspan(8192, 33), pattern(33, 2)));
  parent.meet();
}

void exchange_data(FakeDriver& driver) {
  const Child program{be_the_drivers_peer};
  const auto peer = program.receive<Address>();
  std::vector<std::byte> message;
  wire::Psn psn{peer.first_psn};
  while (message.size() < 5000) {
    const FakeDriver::Arrival arrival = driver.next();
    EXPECT_EQ(arrival.header.destination_qp, kDriverQp);
    EXPECT_TRUE(arrival.route.source == kLoopback && arrival.route.destination == kLoopback);
    EXPECT_LE(arrival.payload.size(), 1024U);
    if (arrival.header.psn != psn) continue;
    message.insert(message.end(), arrival.payload.begin(), arrival.payload.end());
    psn = psn + 1;
  }
  const std::vector<std::uint8_t> expected = pattern(5000, 1);
  EXPECT_TRUE(std::ranges::equal(message, std::as_bytes(std::span{expected})));

  driver.send(packet_of({.opcode = wire::Opcode::ack(),
                         .destination_qp = peer.qp_number,
                         .psn = wire::Psn{peer.first_psn + 4},
                         .msn = 1},
                        {}));
  const std::vector<std::uint8_t> reply = pattern(33, 2);
  driver.send(
      packet_of({.opcode = kRcSend, .destination_qp = peer.qp_number, .psn = wire::Psn{kDriverPsn}},
                std::as_bytes(std::span{reply})));
  program.meet();
}

TEST(Relay, IsOnlyForItsOwnVersion) {
  EXPECT_EQ(anyverbs_private_relay(relay::kEntryVersion + 1), nullptr);
}

TEST(Relay, AHostHasOneAtATime) {
  const auto open_another = [](const Line& parent) {
    const Result<relay::Station*> station = relay_calls().open({[](void*) noexcept {}});
    if (station) relay_calls().close(*station);
    parent.send(station.error().code);
  };
  const Endpoint keeps_the_device_open;
  {
    const FakeDriver driver;
    EXPECT_EQ(Child{open_another}.receive<Errc>(), Errc::kBusy);
    EXPECT_NE(Endpoint{}.qp.number() >> 12, kKernelBlock);
  }
  EXPECT_EQ(Child{open_another}.receive<Errc>(), Errc::kNone);
}

TEST(Relay, ListsTheHostsAddresses) {
  const std::vector<relay::Address> addresses = FakeDriver{}.addresses();
  EXPECT_TRUE(std::ranges::all_of(addresses, &relay::Address::is_valid));
  const auto loopback = std::ranges::find(addresses, kLoopback, &relay::Address::address);
  ASSERT_NE(loopback, addresses.end());
  EXPECT_NE(loopback->interface_index, 0U);
}

TEST(Relay, AProgramAndTheDriverExchangeDataOverTheWire) {
  FakeDriver driver;
  exchange_data(driver);
}

TEST(Relay, AndSoThroughAnotherProcessThatHoldsThePort) {
#ifndef _WIN32
  if (geteuid() != 0) GTEST_SKIP() << "only another user's port is not shared, and that takes root";
#endif
  const Child holder{[](const Line& parent) {
#ifndef _WIN32
    ASSERT_EQ(setuid(kOtherUser), 0);
#endif
    Client client;
    client.serve({});
    parent.meet();
    parent.meet();
    EXPECT_GE(counters_of(client.endpoint.device).forwarded, 7U);
  }};
  holder.meet();
  FakeDriver driver;
  exchange_data(driver);
  holder.meet();
}

TEST(Relay, AProgramConnectsToTheDriverAndDisconnects) {
  FakeDriver driver;
  driver.listen(kTcpPort, IpAddress::v4({}));
  const Child program{[](const Line& parent) {
    TcpClient client;
    must(calls().disconnect(client.dial(), {}));
    client.expect(Happened::kDisconnectReply);
    parent.meet();
  }};
  const cm::Message request = driver.next(cm::Kind::kReq);
  EXPECT_EQ(request.service_id, kTcpService);
  driver.send(packet_of(drivers_answer(request, cm::Kind::kRep)));
  EXPECT_EQ(driver.next(cm::Kind::kRtu).receiver_id, kDriverId);
  driver.send(packet_of(drivers_answer(driver.next(cm::Kind::kDreq), cm::Kind::kDrep)));
  program.meet();
}

TEST(Relay, RepeatsAndAWithdrawalFollowARequestAfterItsListenerHasClosed) {
  FakeDriver driver;
  driver.listen(kTcpPort);
  const Child program{[](const Line& parent) {
    TcpClient client;
    table::Connection* const connection =
        client.connect(client.offer(), {}, {.response_timeout = 17});
    parent.meet();
    client.destroy(connection);
    parent.meet();
  }};
  const std::uint32_t id = driver.next(cm::Kind::kReq).sender_id;
  driver.listen(kTcpPort, kLoopback, false);
  EXPECT_EQ(driver.next(cm::Kind::kReq).sender_id, id);
  program.meet();
  EXPECT_EQ(driver.next(cm::Kind::kRej).sender_id, id);
  program.meet();
}

TEST(Relay, TheDriverConnectsToALoopbackListenerAndHearsWhenThatIsKilled) {
  FakeDriver driver;
  Child program{[](const Line& parent) {
    TcpClient client;
    client.serve();
    parent.meet();
    client.pick_up();
    parent.meet();
    parent.meet();
  }};
  program.meet();
  driver.send(packet_of(drivers_request()));
  driver.send(packet_of(drivers_answer(driver.next(cm::Kind::kRep), cm::Kind::kRtu)));
  program.meet();
  program.kill();
  EXPECT_EQ(driver.next(cm::Kind::kDreq).qp_number, kDriverQp);
}

TEST(Relay, TheDriverReachesItselfAndIsRefusedWhereNobodyListens) {
  FakeDriver driver;
  driver.send(packet_of(drivers_request()));
  EXPECT_EQ(driver.next(cm::Kind::kRej).status, cm::kRejectNoListener);

  driver.listen(kTcpPort);
  driver.send(packet_of(drivers_request()));
  const cm::Message request = driver.next(cm::Kind::kReq);
  driver.send(packet_of(drivers_answer(request, cm::Kind::kRep)));
  EXPECT_EQ(driver.next(cm::Kind::kRep).receiver_id, kDriverId);
  driver.send(packet_of({.opcode = kRcSend, .destination_qp = kDriverQp}, data_of("hello")));
  EXPECT_TRUE(std::ranges::equal(driver.next().payload, data_of("hello")));
}

TEST(Relay, TheDriverAndProgramsShareOnePortSpace) {
  FakeDriver driver;
  const Child program{[](const Line& parent) {
    TcpClient client;
    table::Service* const service = client.serve();
    parent.meet();
    parent.meet();
    client.release(service);
    parent.meet();
    for (int round = 0; round < 2; ++round) {
      parent.meet();
      parent.send(client.claim({kLoopback}, kTcpService).error().code);
    }
  }};
  program.meet();
  testing::internal::CaptureStderr();
  driver.listen(kTcpPort);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("port 27471 of 127.0.0.1"));
  program.meet();
  program.meet();
  driver.listen(kTcpPort);
  program.meet();
  EXPECT_EQ(program.receive<Errc>(), Errc::kAddressInUse);
  driver.listen(kTcpPort, kLoopback, false);
  program.meet();
  EXPECT_EQ(program.receive<Errc>(), Errc::kNone);
}

TEST(Relay, TheDriversMistakesBreakNothing) {
  FakeDriver driver;
  const Device device;
  const std::vector good = packet_of({.opcode = kRcSend, .destination_qp = kDriverQp}, {});
  EXPECT_EQ(relay_calls().submit(driver.station(), good).error().code, Errc::kInvalid);
  driver.send(std::vector(16, std::byte{0xFE}));
  driver.send(packet_of({.opcode = kUdSend, .destination_qp = cm::kQueuePair}, {}));
  driver.send(good, {kLoopback, IpAddress::v4({})});
  EXPECT_EQ(counters_of(device).malformed, 3U);
  driver.send(good, {IpAddress::v4({192, 0, 2, 99}), kLoopback});
  EXPECT_EQ(counters_of(device).unsent, 1U);
  driver.send(good);
  EXPECT_EQ(driver.next().header.destination_qp, kDriverQp);
}

TEST(Relay, WhatWaitsForTheDriverIsBoundedAndInOrder) {
  FakeDriver driver;
  const Device device;
  const std::vector<std::byte> payload(4096);
  std::uint32_t sent = 0;
  const auto send_one = [&] {
    driver.send(packet_of(
        {.opcode = kRcSend, .destination_qp = kDriverQp, .psn = wire::Psn{sent++}}, payload));
  };
  const auto all_have_come = [&] {
    const anyverbs_device_counters counters = counters_of(device);
    return counters.forwarded + counters.unsent == sent;
  };
  while (counters_of(device).unsent == 0) {
    ASSERT_LT(sent * payload.size(), 4U << 20);
    for (int burst = 0; burst < 8; ++burst) send_one();
    ASSERT_TRUE(eventually(all_have_come));
  }
  const std::size_t kept = driver.drain();
  EXPECT_EQ(kept, counters_of(device).forwarded);
  for (std::uint32_t psn = 0; psn < kept; ++psn)
    ASSERT_EQ(driver.next().header.psn, wire::Psn{psn});
  send_one();
  EXPECT_EQ(driver.next().header.psn, wire::Psn{sent - 1});
}

}  // namespace
}  // namespace anyverbs::test
