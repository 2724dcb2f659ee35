// With ANYVERBS_LINK=udp and an ANYVERBS_PORT of its own.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <list>

#include "common.h"

namespace anyverbs::test {
namespace {

class UdpSocket {
 public:
  UdpSocket() = default;
  UdpSocket(const UdpSocket&) = delete;
  UdpSocket& operator=(const UdpSocket&) = delete;
  ~UdpSocket() { close(descriptor_); }

  bool take_port() const { return bind(descriptor_, address(), sizeof port_) == 0; }
  void send(ConstBytes bytes) const {
    ASSERT_GE(sendto(descriptor_, bytes.data(), bytes.size(), 0, address(), sizeof port_), 0);
  }

 private:
  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&port_); }

  int descriptor_ = socket(AF_INET, SOCK_DGRAM, 0);
  sockaddr_in port_{.sin_family = AF_INET,
                    .sin_port = htons(std::stoi(std::getenv("ANYVERBS_PORT"))),
                    .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

void write_many(const Endpoint& endpoint, Remote target) {
  for (int round = 0; round < 50; ++round) {
    ASSERT_THAT(endpoint.run(write_of(endpoint, 10'000, target)), Succeeded(0));
  }
}

TEST(Port, IsOpenOnlyOnceAQueuePairConnects) {
  {
    const Endpoint unconnected;
    EXPECT_TRUE(UdpSocket{}.take_port());
    const Pair pair;
    EXPECT_FALSE(UdpSocket{}.take_port());
  }
  EXPECT_TRUE(UdpSocket{}.take_port());
}

TEST(Port, BadDatagramsAreCountedAndBreakNothing) {
  const Pair pair;
  const Device& device = pair.responder.device;
  const UdpSocket socket;
  const std::array<std::size_t, 6> wrong_sizes{0, 1, 12, 15, 18, 9000};
  for (const std::size_t size : wrong_sizes) socket.send(pattern(size, size));
  EXPECT_TRUE(eventually([&] { return counters_of(device).malformed == wrong_sizes.size(); }));

  // Each is a WRITE to a live queue pair but for its ICRC. One in 65,536 passes as another IPv4 ID.
  constexpr std::uint64_t kForged = 50;
  for (std::uint64_t seed = 0; seed < kForged; ++seed) {
    std::vector<std::uint8_t> datagram = pattern(64, seed);
    const std::array<std::uint32_t, 2> header{htonl(0x0A00'FFFF),
                                              htonl(pair.responder.qp.number())};
    std::memcpy(datagram.data(), header.data(), sizeof header);
    socket.send(datagram);
  }
  EXPECT_TRUE(eventually([&] { return counters_of(device).bad_icrc >= kForged - 1; }));

  EXPECT_TRUE(is_blank(pair.responder.buffer.bytes()));
  write_many(pair.requester, pair.responder.buffer.remote());
}

TEST(Port, APacketForNoQueuePairIsCounted) {
  Pair pair{{.path = kImpatient}};
  pair.responder.qp.destroy();
  EXPECT_THAT(pair.requester.run(send_of(pair.requester, 8)), Failed(0, IBV_WC_RETRY_EXC_ERR));
  EXPECT_EQ(counters_of(pair.requester.device).unknown_qp,
            kImpatient.retry_count + 1U + counters_of(pair.requester.qp).loss_probes);
}

TEST(Port, AForeignHolderIsNamedAndTheErrorPassesWithIt) {
  Endpoint endpoint;
  endpoint.qp.modify(endpoint.qp.to_init());
  const Transition connecting = endpoint.qp.to_rtr(endpoint.qp.address());
  {
    const UdpSocket holder;
    ASSERT_TRUE(holder.take_port());
    testing::internal::CaptureStderr();
    EXPECT_EQ(endpoint.qp.try_modify(connecting), EADDRINUSE);
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                testing::AllOf(HasSubstr("(pid " + std::to_string(getpid()) + ")"),
                               HasSubstr("ANYVERBS_PORT")));
  }
  EXPECT_EQ(endpoint.qp.try_modify(connecting), 0);
}

// Asked, it says how many packets it has passed on.
void be_a_counting_target(const Line& parent) {
  Endpoint endpoint;
  parent.connect(endpoint.qp);
  parent.send(endpoint.buffer.remote());
  while (parent.receive<bool>()) parent.send(counters_of(endpoint.device).forwarded);
}

class PortShared : public testing::Test {
 protected:
  struct Peer {
    Peer() : target{connect_to_target(child, endpoint)} {}
    ~Peer() { child.kill(); }

    Child child{be_a_counting_target};
    Endpoint endpoint;
    Remote target;
  };

  // Whether a round of traffic with every peer comes to need no forwarding.
  bool settles() const {
    const auto forwarded = [&] {
      std::uint64_t total = counters_of(peers.front().endpoint.device).forwarded;
      for (const Peer& peer : peers) {
        peer.child.send(true);
        total += peer.child.receive<std::uint64_t>();
      }
      return total;
    };
    return eventually([&] {
      const std::uint64_t before = forwarded();
      for (const Peer& peer : peers) write_many(peer.endpoint, peer.target);
      return forwarded() == before;
    });
  }

  std::list<Peer> peers{4};
};

TEST_F(PortShared, EachProcessGetsItsOwnPackets) { EXPECT_TRUE(settles()); }

TEST_F(PortShared, SteeringRecoversWhenProcessesComeAndGo) {
  ASSERT_TRUE(settles());
  peers.pop_front();
  EXPECT_TRUE(settles());
  peers.emplace_back();
  peers.pop_front();
  EXPECT_TRUE(settles());
}

TEST_F(PortShared, AStoppedProcessSwallowsNobodysPacketsWhenAnotherGoes) {
  ASSERT_TRUE(settles());
  for (const Peer& peer : peers) {
    if (&peer != &peers.back()) peer.child.stop();
  }
  peers.pop_front();
  write_many(peers.back().endpoint, peers.back().target);
}

TEST(Port, WhatOverrunsTheSocketIsCounted) {
  const Child reader{[](const Line& parent) {
    const Pair pair;
    parent.meet();
    parent.meet();
    write_many(pair.requester, pair.responder.buffer.remote());
    EXPECT_GT(counters_of(pair.requester.device).overrun, 0U);
  }};
  reader.meet();
  reader.stop();
  const std::vector<std::uint8_t> junk(60'000);
  for (int count = 0; count < 600; ++count) UdpSocket{}.send(junk);
  reader.resume();
  reader.meet();
}

TEST(Port, AnotherUsersPacketsAreForwardedAndItInheritsThePort) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  Child holder{[](const Line& parent) {
    ASSERT_EQ(setuid(kOtherUser), 0);
    const Pair holds_the_port;
    parent.meet();
    parent.meet();
    parent.send(counters_of(holds_the_port.requester.device).forwarded);
    parent.meet();
  }};
  holder.meet();
  const Pair pair;
  write_many(pair.requester, pair.responder.buffer.remote());
  holder.meet();
  EXPECT_GE(holder.receive<std::uint64_t>(), 200U);

  holder.kill();
  write_many(pair.requester, pair.responder.buffer.remote());
}

}  // namespace
}  // namespace anyverbs::test
