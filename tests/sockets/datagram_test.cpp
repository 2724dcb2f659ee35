#include "fixture.h"

namespace anyverbs::test {
namespace {

constexpr std::uint32_t kGroup = 0xEF01'0203;

class Datagrams : public Rsocket {
 public:
  explicit Datagrams(const Address& own = Address{}) : Rsocket{rsocket(AF_INET, SOCK_DGRAM, 0)} {
    set(SOL_SOCKET, SO_REUSEADDR, own.port() != 0 ? 1 : 0);
    set(SOL_SOCKET, SO_RCVTIMEO, timeval{10, 0});
    set(IPPROTO_IP, IP_MULTICAST_IF, Address{}.sin_addr);
    must(bind(own));
  }

  void set_membership(int option, std::uint32_t group = kGroup) const {
    set(IPPROTO_IP, option, ip_mreq{Address{group}.sin_addr, Address{}.sin_addr});
  }
  void send_to(const Address& peer, std::string_view text) const {
    must(rsendto(*this, text.data(), text.size(), 0, peer.any(), sizeof peer));
  }
  std::pair<std::string, Address> receive_from() const {
    std::pair<std::string, Address> got{std::string(70'000, '\0'), Address{}};
    socklen_t size = sizeof got.second;
    got.first.resize(
        must(rrecvfrom(*this, got.first.data(), got.first.size(), 0, got.second.any(), &size)));
    return got;
  }
  bool is_quiet() const { return poll(POLLIN, kQuiet) == 0; }
};

// Both have then learnt of the other's queue pair.
void introduce(const Datagrams& first, const Datagrams& second) {
  first.send_to(second.address(), "hello");
  ASSERT_EQ(second.receive_from(), std::pair(std::string{"hello"}, first.address()));
  second.send_to(first.address(), "hello");
  ASSERT_EQ(first.receive_from().second, second.address());
}

TEST(Datagram, KeepsItsBoundsAtEverySize) {
  const Datagrams from;
  const Datagrams to;
  introduce(from, to);
  for (const std::size_t size : {0, 1, 1016, 1017, 1472, 2040, 2041, 4057, 65507}) {
    from.send_to(to.address(), text_of(size));
    EXPECT_TRUE(to.receive_from() == std::pair(text_of(size), from.address())) << size;
  }
  const Address peer = to.address();
  EXPECT_EQ(error_of(rsendto(from, text_of(65508).data(), 65508, 0, peer.any(), sizeof peer)),
            EMSGSIZE);
  EXPECT_EQ(error_of(rsend(from, "x", 1, 0)), EDESTADDRREQ);
}

TEST(Datagram, IsCutToFitAndCanBePeekedAt) {
  const Datagrams from;
  const Datagrams to;
  introduce(from, to);
  must(from.connect(to.address()));
  from.send("first");
  from.send("second");
  EXPECT_EQ(to.receive(9, MSG_PEEK), "first");
  EXPECT_EQ(to.receive(2, 0), "fi");
  EXPECT_EQ(to.receive(9, 0), "second");
}

TEST(Datagram, FromAnyoneButItsPeerIsDroppedOnceItIsConnected) {
  const Datagrams socket;
  const Datagrams peer;
  const Datagrams stranger;
  introduce(stranger, socket);
  must(socket.connect(peer.address()));
  stranger.send_to(socket.address(), "no");
  peer.send_to(socket.address(), "yes");
  EXPECT_EQ(socket.receive_from().first, "yes");
  EXPECT_TRUE(socket.is_quiet());
}

TEST(Datagram, FindsAPeerThatHasStartedAgain) {
  const Datagrams from;
  std::optional<Datagrams> to{std::in_place};
  introduce(from, *to);
  const Address address = to->address();
  to.emplace(address);
  EXPECT_TRUE(eventually([&] {
    from.send_to(address, "again");
    return !to->is_quiet();
  }));
}

class Multicast : public testing::Test {
 protected:
  Multicast() { member.set_membership(IP_ADD_MEMBERSHIP); }

  const Datagrams sender;
  const std::uint16_t port = Datagrams{Address{INADDR_ANY}}.address().port();
  const Datagrams member{Address{INADDR_ANY, port}};
};

TEST_F(Multicast, ReachesEachMemberWholeAndOnce) {
  const Datagrams other{Address{INADDR_ANY, port}};
  other.set_membership(IP_ADD_MEMBERSHIP);
  for (const std::size_t size : {0, 1472, 9000, 65507}) {
    sender.send_to(Address{kGroup, port}, text_of(size));
    for (const Datagrams* each : {&member, &other}) {
      EXPECT_TRUE(each->receive_from() == std::pair(text_of(size), sender.address())) << size;
    }
  }
  EXPECT_TRUE(member.is_quiet());
}

TEST_F(Multicast, ReachesNoOtherPortOrGroupAndNobodyWhoHasLeft) {
  sender.send_to(Address{kGroup, static_cast<std::uint16_t>(port ^ 1)}, "another port");
  sender.send_to(Address{kGroup + 1, port}, "another group");
  sender.send_to(Address{kGroup, port}, "this");
  EXPECT_EQ(member.receive_from().first, "this");
  member.set_membership(IP_DROP_MEMBERSHIP);
  sender.send_to(Address{kGroup, port}, "too late");
  EXPECT_TRUE(member.is_quiet());
}

TEST_F(Multicast, SkipsThisHostIfItDoesNotLoop) {
  sender.set(IPPROTO_IP, IP_MULTICAST_LOOP, 0);
  sender.send_to(Address{kGroup, port}, "not here");
  sender.set(IPPROTO_IP, IP_MULTICAST_LOOP, 1);
  sender.send_to(Address{kGroup, port}, "here");
  EXPECT_EQ(member.receive_from().first, "here");
}

TEST_F(Multicast, RefusesToFilterSources) {
  const ip_mreq_source request{};
  EXPECT_EQ(
      error_of(rsetsockopt(member, IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP, &request, sizeof request)),
      ENOPROTOOPT);
}

}  // namespace
}  // namespace anyverbs::test
