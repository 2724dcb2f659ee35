// What takes Linux to show of the relay: another user, and a change of addresses.
#include <sched.h>

#include <cstdlib>

#include "common.h"
#include "fake_driver.h"

namespace anyverbs::test {
namespace {

TEST(Relay, FollowsTheHostsAddresses) {
  const Child child{[](const Line& parent) {
    const bool isolated = unshare(CLONE_NEWNET) == 0;
    parent.send(isolated);
    if (!isolated) return;
    ASSERT_EQ(std::system("PATH=$PATH:/usr/sbin:/sbin ip link set lo up"), 0);
    FakeDriver driver;
    const auto has_it = [&] {
      return std::ranges::count(driver.addresses(), IpAddress::v4({192, 0, 2, 1}),
                                &relay::Address::address) != 0;
    };
    EXPECT_FALSE(has_it());
    ASSERT_EQ(std::system("PATH=$PATH:/usr/sbin:/sbin ip address add 192.0.2.1/32 dev lo"), 0);
    driver.await_new_addresses();
    EXPECT_TRUE(has_it());
  }};
  if (!child.receive<bool>()) GTEST_SKIP() << "this user may not make a network namespace";
}

TEST(LocalRelay, AnotherUserSpeaksToTheDriverForItselfAlone) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  FakeDriver driver;
  driver.listen(27'472);
  const Endpoint third_party;
  const Child stranger{[victim = third_party.qp.number()](const Line& parent) {
    ASSERT_EQ(setuid(kOtherUser), 0);
    Client client;
    client.service_id = 0x0106'0000 | 27'472;
    client.connect({.qp_number = victim});
    client.connect(client.real_offer());
    parent.send(client.endpoint.qp.number());
    parent.meet();
  }};
  EXPECT_EQ(driver.next(cm::Kind::kReq).offer.qp_number, stranger.receive<std::uint32_t>());
  stranger.meet();
}

}  // namespace
}  // namespace anyverbs::test
