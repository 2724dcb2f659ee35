// The example driver's outward call.
#include "world.h"

namespace example_test {
namespace {

constexpr std::uint16_t kRpingPort = 7174;

// The server's end of rping, with its default size.
class Rping {
 public:
  static constexpr ULONG kTextBytes = 64, kOfferAt = 1024, kOfferBytes = 16;

  explicit Rping(World& world) : side{world.add_peer()} {
    EXPECT_OK(side.listen({kPeerHost, kRpingPort}));
  }

  NTSTATUS accept() {
    if (const NTSTATUS status = side.requests.wait()) return status;
    EXPECT_OK(side.receive(side.sge(kOfferAt, kOfferBytes)));
    return side.done.finish(side.start_accept());
  }
  void reject() {
    ASSERT_OK(side.requests.wait());
    NDK_CONNECTOR* connector = side.requests.connector;
    EXPECT_OK(connector->Dispatch->NdkReject(connector, nullptr, 0));
    ndk_test::close(connector);
  }
  std::string answer(bool garbles = false) {
    Offer offer = next_offer();
    EXPECT_OK(side.read(side.sge(0, kTextBytes), be64toh(offer.address), be32toh(offer.key)));
    std::string heard{reinterpret_cast<char*>(side.memory.at(0))};
    go_on();
    offer = next_offer();
    if (garbles) *side.memory.at(kTextBytes - 2) ^= 1;
    EXPECT_OK(side.write(side.sge(0, kTextBytes), be64toh(offer.address), be32toh(offer.key)));
    go_on();
    return heard;
  }
  void await_goodbye() {
    EXPECT_OK(side.disconnected.wait());
    side.disconnect();
  }

  Client& side;

 private:
  struct Offer {
    UINT64 address;
    UINT32 key, bytes;
  };

  Offer next_offer() {
    const NDK_RESULT_EX result = side.result();
    EXPECT_OK(result.Status);
    EXPECT_EQ(result.BytesTransferred, kOfferBytes);
    Offer offer;
    std::memcpy(&offer, side.memory.at(kOfferAt), sizeof offer);
    EXPECT_EQ(be32toh(offer.bytes), kTextBytes);
    EXPECT_OK(side.receive(side.sge(kOfferAt, kOfferBytes)));
    return offer;
  }
  void go_on() {
    EXPECT_OK(side.send(side.sge(2 * kOfferAt, kOfferBytes), NDK_OP_FLAG_SILENT_SUCCESS));
  }
};

class Ping : public OnEachKind {
 protected:
  NTSTATUS load(ULONG rounds) {
    return world_.load({{L"PeerAddress", text(L"192.0.2.2")}, {L"PeerRounds", rounds}});
  }

  World world_{GetParam()};
  Rping server_{world_};
};
INSTANTIATE_TEST_SUITE_P(On, Ping, kEachKind, name_of_kind);

TEST_P(Ping, CallsAgainAfterARefusalAndVerifiesEachRound) {
  ASSERT_OK(load(12));
  server_.reject();
  ASSERT_OK(server_.accept());
  for (int round = 0; round < 12 && !HasFailure(); ++round) {
    const std::string heard = server_.answer();
    EXPECT_TRUE(heard.starts_with("rdma-ping-" + std::to_string(round) + ": ")) << heard;
    EXPECT_EQ(heard.size(), Rping::kTextBytes - 1);
  }
  server_.await_goodbye();
  world_.prints("verified 12 pings");
}

TEST_P(Ping, NoticesAWrongEcho) {
  ASSERT_OK(load(1));
  ASSERT_OK(server_.accept());
  server_.answer(true);
  server_.await_goodbye();
  world_.prints("pinging failed with C000003E");
}

TEST_P(Ping, EndsWithTheDriverWhileItsCallIsUnanswered) {
  ASSERT_OK(load(1));
  ASSERT_OK(server_.side.requests.wait());
  world_.example.unload();
  world_.prints("pinging failed with C0000120");
}

class PingWithoutMemory : public standin::KernelTest {};

TEST_F(PingWithoutMemory, GivesUpOrCallsAgainAndLeaksNothing) {
  std::size_t nth = 0;
  for (bool reached = true; reached && !HasFailure();) {
    SCOPED_TRACE(testing::Message() << "with allocation " << ++nth << " failed");
    World world{Kind::kCard};
    const Rping server{world};
    standin::fail_allocation(nth);
    const NTSTATUS loaded = world.load({{L"PeerAddress", text(L"192.0.2.2")}});
    EXPECT_TRUE(NT_SUCCESS(loaded) || standin::allocation_failed());
    EXPECT_TRUE(ndk_test::eventually(
        [&] { return standin::allocation_failed() || server.side.requests.count > 0; }));
    world.example.unload();
    reached = standin::allocation_failed();
    standin::fail_allocation(0);
  }
  EXPECT_GT(nth, 30U);
}

}  // namespace
}  // namespace example_test
