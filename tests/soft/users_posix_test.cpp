// Processes of different users.
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "multicast.h"

namespace anyverbs::test {
namespace {

TEST(Shortcuts, TheRingServesWhereKernelCopiesAreForbidden) {
  Child{[](const Line&) {
    // Root may copy whatever the target says.
    if (geteuid() == 0) {
      ASSERT_EQ(setuid(kOtherUser), 0);
    }
    const Child child{[](const Line& parent) {
      prctl(PR_SET_DUMPABLE, 0);
      Endpoint endpoint;
      parent.connect(endpoint.qp);
      parent.send(endpoint.buffer.remote());
      parent.meet();
      endpoint.qp.destroy();  // ThreadSanitizer sees no order that runs through another process.
      EXPECT_TRUE(same_bytes(endpoint.buffer.bytes(), pattern(endpoint.buffer.size(), 3)));
    }};
    Endpoint endpoint;
    const Remote target = connect_to_target(child, endpoint);
    fill(endpoint.buffer.bytes(), 3);
    for (int round = 0; round < 100; ++round) {
      ASSERT_THAT(endpoint.run(write_of(endpoint, endpoint.buffer.size(), target)), Succeeded(0));
    }
    EXPECT_EQ(counters_of(endpoint.qp).kernel_copies, 0U);
    child.meet();
  }}.finish();
}

TEST(Shortcuts, AnotherUserGetsTheRingAlone) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  const Child child{[](const Line& parent) {
    ASSERT_EQ(setuid(kOtherUser), 0);
    be_a_passive_target(parent);
  }};
  Endpoint endpoint;
  const Remote target = connect_to_target(child, endpoint);
  for (int round = 0; round < 200; ++round) {
    ASSERT_THAT(endpoint.run(write_of(endpoint, 100, target)), Succeeded(0));
  }
  EXPECT_EQ(counters_of(endpoint.qp).mapped_operations, 0U);
  EXPECT_EQ(counters_of(endpoint.qp).kernel_copies, 0U);
  child.meet();
}

// Numbers and keys may leak or be guessed, so on this host they are not enough.
TEST(Shortcuts, AnotherUserWhoKnowsEveryNumberCannotBreakIntoAConnection) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  const Child intruder{[](const Line& parent) {
    ASSERT_EQ(setuid(kOtherUser), 0);
    const auto victim = parent.receive<Address>();
    const auto target = parent.receive<Remote>();
    for (const bool reads : {false, true}) {
      Endpoint endpoint;  // Its first PSN is the rightful peer's too.
      endpoint.qp.connect(victim, kImpatient);
      fill(endpoint.buffer.bytes(), 1);
      const Request request = (reads ? read_of : write_of)(endpoint, 100, target);
      EXPECT_EQ(endpoint.run(request).status, IBV_WC_RETRY_EXC_ERR);
      EXPECT_TRUE(same_bytes(endpoint.buffer.bytes(), pattern(endpoint.buffer.size(), 1)));
    }
    parent.meet();
  }};
  const Pair pair;
  fill(pair.responder.buffer.bytes(), 2);
  intruder.send(pair.responder.qp.address());
  intruder.send(pair.responder.buffer.remote());
  intruder.meet();

  EXPECT_EQ(counters_of(pair.responder.qp).packets_received, 0U);
  EXPECT_TRUE(same_bytes(pair.responder.buffer.bytes(), pattern(pair.responder.buffer.size(), 2)));
  const Request rightful = write_of(pair.requester, 100, pair.responder.buffer.remote());
  EXPECT_THAT(pair.requester.run(rightful), Succeeded(0));
}

constexpr std::size_t kAllocationBytes = 7 * 64 * kKiB;  // No ring or directory has this size.

// Such an allocation, or a directory that is not its own to write.
bool maps_anothers_memory() {
  std::ifstream map{"/proc/self/maps"};
  for (std::string line; std::getline(map, line);) {
    if (line.find("/memfd:") == std::string::npos) continue;
    char* rest = nullptr;
    const std::size_t start = std::strtoull(line.c_str(), &rest, 16);
    const std::size_t bytes = std::strtoull(rest + 1, nullptr, 16) - start;
    if (bytes == kAllocationBytes || line.find(" r--s ") != std::string::npos) return true;
  }
  return false;
}

TEST(Shortcuts, AnotherUserReachesOnlyWhatItsKeysGrant) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  struct Attempt {
    Remote target;
    bool writes;
    ibv_wc_status status;
  };
  constexpr std::size_t kGranted = 100;
  const Child stranger{[](const Line& parent) {
    ASSERT_EQ(setuid(kOtherUser), 0);
    while (parent.receive<bool>()) {
      Endpoint endpoint;
      parent.connect(endpoint.qp);
      const auto attempt = parent.receive<Attempt>();
      const Request request =
          (attempt.writes ? write_of : read_of)(endpoint, kGranted, attempt.target);
      // A process of the same user would have been given the memory by the end of these.
      const int rounds = attempt.status == IBV_WC_SUCCESS ? 200 : 1;
      for (int round = 0; round < rounds; ++round) {
        ASSERT_EQ(endpoint.run(request).status, attempt.status);
      }
      EXPECT_FALSE(maps_anothers_memory());
      parent.meet();
    }
  }};
  const Mappable memory{kAllocationBytes};
  fill(memory.bytes(), 2);
  for (std::size_t index = 0; index < 6; ++index) {
    Endpoint owner;
    const Device elsewhere;
    const Bytes part = memory.bytes().subspan(1000, kGranted);
    const Region readable{owner.device.pd(), part, IBV_ACCESS_REMOTE_READ};
    const Region of_another_domain{elsewhere.pd(), part};
    Region withdrawn{owner.device.pd(), part};
    withdrawn.deregister();
    constexpr ibv_wc_status kRefused = IBV_WC_REM_ACCESS_ERR;
    const std::array attempts{Attempt{readable.remote(), false, IBV_WC_SUCCESS},
                              Attempt{readable.remote(), true, kRefused},
                              Attempt{readable.remote(1), false, kRefused},
                              Attempt{readable.remote(-1), false, kRefused},
                              Attempt{of_another_domain.remote(), true, kRefused},
                              Attempt{withdrawn.remote(), true, kRefused}};
    stranger.send(true);
    stranger.connect(owner.qp);
    stranger.send(attempts.at(index));
    stranger.meet();
  }
  stranger.send(false);
  EXPECT_TRUE(same_bytes(memory.bytes(), pattern(kAllocationBytes, 2)));
}

TEST(AnyLinkMulticast, ReachesAnotherUsersProcessOnce) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  const Child holder{[](const Line& parent) { listen(parent, 0, 20); }};
  holder.meet();
  const Child stranger{[](const Line& parent) {
    if (setuid(kOtherUser) != 0) GTEST_SKIP() << "this user namespace has no other user";
    listen(parent, 0, 20);
  }};
  stranger.meet();
  Talker{}.send(20);
  stranger.meet();
  holder.meet();
}

TEST(AnyLinkMulticast, ReachesAProcessOfTheUserThatThePortsHolderHasBecome) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  const Child holder{[](const Line& parent) {
    const Talker with_the_port;
    if (setuid(kOtherUser) != 0) GTEST_SKIP() << "this user namespace has no other user";
    listen(parent, 0, 20);
  }};
  holder.meet();
  const Child newcomer{[](const Line& parent) {
    ASSERT_EQ(setuid(kOtherUser), 0);
    listen(parent, 0, 20);
  }};
  newcomer.meet();
  Talker{}.send(20);
  newcomer.meet();
  holder.meet();
}

}  // namespace
}  // namespace anyverbs::test
