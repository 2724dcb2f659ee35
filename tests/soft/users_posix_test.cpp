// Processes of different users.
#include <sys/prctl.h>
#include <unistd.h>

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
