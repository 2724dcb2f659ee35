// What only POSIX has: repoll, vectors, signals and fork.
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "fixture.h"
#include "fixture/system.h"

namespace anyverbs::test {
namespace {

class Repoll : public testing::Test {
 protected:
  int control(int operation, int number, std::uint32_t events) const {
    epoll_event event{events, {.fd = number}};
    return error_of(repoll_ctl(set, operation, number, &event));
  }
  std::vector<int> ready(Duration limit = kPatience, int room = 8) const {
    std::vector<epoll_event> events(room);
    events.resize(must(repoll_wait(set, events.data(), room, static_cast<int>(limit.count()))));
    std::vector<int> numbers;
    numbers.reserve(events.size());
    for (const epoll_event& event : events) numbers.push_back(event.data.fd);
    return numbers;
  }

  const Rsocket set{repoll_create(0)};
  Connected pair;
  const std::vector<int> server{pair.server};
};

TEST_F(Repoll, ReportsALevelUntilItIsRead) {
  ASSERT_EQ(control(EPOLL_CTL_ADD, pair.server, EPOLLIN), 0);
  EXPECT_EQ(control(EPOLL_CTL_ADD, pair.server, EPOLLIN), EEXIST);
  EXPECT_EQ(control(EPOLL_CTL_MOD, pair.client, EPOLLIN), ENOENT);
  pair.client.send("x");
  EXPECT_EQ(ready(), server);
  EXPECT_EQ(ready(), server);
  pair.server.receive(1);
  EXPECT_THAT(ready(kQuiet), testing::IsEmpty());
}

TEST_F(Repoll, ReportsAnEdgeForEachArrival) {
  ASSERT_EQ(control(EPOLL_CTL_ADD, pair.server, EPOLLIN | EPOLLET), 0);
  for (int round = 0; round < 2; ++round) {
    pair.client.send("x");
    EXPECT_EQ(ready(), server);
    EXPECT_THAT(ready(kQuiet), testing::IsEmpty());
  }
}

TEST_F(Repoll, ReportsOneShotUntilItIsArmedAgain) {
  ASSERT_EQ(control(EPOLL_CTL_ADD, pair.server, EPOLLOUT | EPOLLONESHOT), 0);
  EXPECT_EQ(ready(), server);
  pair.client.send("x");
  EXPECT_THAT(ready(kQuiet), testing::IsEmpty());
  ASSERT_EQ(control(EPOLL_CTL_MOD, pair.server, EPOLLIN), 0);
  EXPECT_EQ(ready(), server);
  pair.server.close();
  EXPECT_THAT(ready(kQuiet), testing::IsEmpty());
}

TEST_F(Repoll, GivesRsocketsAndOrdinaryDescriptorsTheirTurns) {
  const int ordinary = eventfd(1, EFD_CLOEXEC);
  auto sleeper = std::async(std::launch::async, [&] { return ready(); });
  EXPECT_EQ(sleeper.wait_for(kQuiet), std::future_status::timeout);
  ASSERT_EQ(control(EPOLL_CTL_ADD, ordinary, EPOLLIN), 0);
  EXPECT_EQ(sleeper.get(), std::vector{ordinary});

  for (const int number : {int{pair.client}, int{pair.server}})
    ASSERT_EQ(control(EPOLL_CTL_ADD, number, EPOLLOUT), 0);
  std::set<int> seen;
  for (int round = 0; round < 4; ++round) seen.insert(ready(kPatience, 1).at(0));
  EXPECT_EQ(seen, (std::set<int>{ordinary, pair.client, pair.server}));
  close(ordinary);
}

TEST(Vectors, AreGatheredAndScattered) {
  const Connected pair;
  std::string text = "abcdef";
  const std::array<iovec, 4> parts{{{&text[4], 2}, {nullptr, 0}, {&text[0], 1}, {&text[1], 3}}};
  EXPECT_EQ(rwritev(pair.client, parts.data(), parts.size()), 6);
  EXPECT_EQ(pair.server.receive(6), "efabcd");
  pair.server.send("123456");
  msghdr message{.msg_iov = const_cast<iovec*>(parts.data()), .msg_iovlen = parts.size()};
  EXPECT_EQ(rrecvmsg(pair.client, &message, MSG_WAITALL), 6);
  EXPECT_EQ(text, "345612");
}

TEST(Flags, AreKeptByRfcntl) {
  const Connected pair;
  ASSERT_EQ(rfcntl(pair.client, F_SETFL, rfcntl(pair.client, F_GETFL) | O_NONBLOCK), 0);
  EXPECT_EQ(rfcntl(pair.client, F_GETFL), O_RDWR | O_NONBLOCK);
  EXPECT_EQ(pair.client.receive_error(), EAGAIN);
}

TEST(Signals, EndAWait) {
  const Connected pair;
  EXPECT_EQ(errno_when_signalled([&] { return pair.server.receive_error() != 0 ? -1 : 0; },
                                 [&] { pair.client.send("x"); }),
            EINTR);
}

TEST(Fork, LeavesTheParentsRsocketsAlone) {
  const Connected pair;
  const pid_t child = fork();
  if (child == 0) _exit(rsend(pair.client, "c", 1, 0) == -1 && errno == EBADF ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  pair.client.send("p");
  EXPECT_EQ(pair.server.receive(2, 0), "p");
}

}  // namespace
}  // namespace anyverbs::test
