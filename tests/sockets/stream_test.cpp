// Streams, in both protocols. like_kernel_test.cpp has the ways in which they end.
#include "fixture.h"

namespace anyverbs::test {
namespace {

using namespace std::chrono_literals;

class Stream : public testing::TestWithParam<int> {
 protected:
  Rsocket fresh(int flags = 0) const { return Rsocket::stream(GetParam(), flags); }
  Rsocket listener(int backlog = 8) const { return Rsocket::listener(GetParam(), backlog); }
};
INSTANTIATE_TEST_SUITE_P(Both, Stream,
                         testing::Values(ANYVERBS_STREAM_RSOCKETS, ANYVERBS_STREAM_SDP),
                         [](const auto& test) { return test.param == 0 ? "Rsockets" : "Sdp"; });

TEST_P(Stream, KnowsBothEnds) {
  const Rsocket door = listener();
  const Connected pair{door, fresh()};
  EXPECT_EQ(pair.client.address(rgetpeername), door.address());
  EXPECT_EQ(pair.server.address(), door.address());
  EXPECT_EQ(pair.server.address(rgetpeername), pair.client.address());
  EXPECT_NE(pair.client.address().port(), 0);
}

TEST_P(Stream, CarriesPiecesOfEverySizeThroughTheSmallestBuffers) {
  const Rsocket door = listener();
  Rsocket client = fresh();
  for (const Rsocket* socket : {&door, &std::as_const(client)}) {
    for (const int name : {SO_SNDBUF, SO_RCVBUF}) socket->set(SOL_SOCKET, name, 1);
    for (const int name : {RDMA_SQSIZE, RDMA_RQSIZE}) socket->set(SOL_RDMA, name, 1);
  }
  const Connected pair{door, std::move(client)};
  const std::string text = text_of(400'000);
  const auto send_in_pieces = [&](const Rsocket& from) {
    for (std::size_t at = 0, size = 1; at < text.size(); at += size, size = (size * 7 + 1) % 9001) {
      from.send(std::string_view{text}.substr(at, size));
    }
  };
  const auto there = std::async(std::launch::async, send_in_pieces, std::cref(pair.client));
  const auto back = std::async(std::launch::async, send_in_pieces, std::cref(pair.server));
  auto other = std::async(std::launch::async, [&] { return pair.client.receive(text.size()); });
  EXPECT_TRUE(pair.server.receive(text.size()) == text);
  EXPECT_TRUE(other.get() == text);
}

// TCP's buffers grow so far, and programs have come to rely on it.
TEST_P(Stream, TakesMegabytesBeforeTheyAreRead) {
  const Connected pair{GetParam()};
  const std::string text = text_of(2'000'000);
  pair.client.send(text);
  pair.server.send(text);
  EXPECT_TRUE(pair.server.receive(text.size(), MSG_PEEK).starts_with(text.substr(0, 1'000'000)));
  EXPECT_TRUE(pair.server.receive(text.size()) == text);
  EXPECT_TRUE(pair.client.receive(text.size()) == text);
}

TEST_P(Stream, TakesThousandsOfSmallWritesBeforeTheyAreRead) {
  const Connected pair{GetParam()};
  const std::string text = text_of(1500);
  for (const char letter : text) pair.client.send({&letter, 1});
  EXPECT_EQ(pair.server.receive(text.size()), text);
}

TEST_P(Stream, StopsAtAFullBufferAndGoesOnOnceItIsRead) {
  const Rsocket door = listener();
  door.set(SOL_SOCKET, SO_RCVBUF, 65536);
  const Connected pair{door, fresh()};
  const std::string text = text_of(10'000);
  std::size_t sent = 0;
  while (pair.client.poll(POLLOUT, 100ms) != 0) {
    sent += must(rsend(pair.client, text.data(), text.size(), MSG_DONTWAIT));
    ASSERT_LT(sent, 1'000'000U);
  }
  // The other direction is not held up.
  for (int round = 0; round < 200; ++round) {
    pair.server.send("?");
    ASSERT_EQ(pair.client.receive(1), "?");
  }
  EXPECT_EQ(pair.server.receive(sent).size(), sent);
  EXPECT_EQ(pair.client.poll(POLLOUT), POLLOUT);
}

TEST_P(Stream, DeliversWhatWasSentJustBeforeClosing) {
  Connected pair{GetParam()};
  const std::string text = text_of(100'000);
  pair.client.send(text);
  pair.client.close();
  EXPECT_TRUE(pair.server.receive(text.size() + 1) == text);
  EXPECT_EQ(pair.server.receive(1), "");
}

TEST_P(Stream, LingersUntilAllHasArrived) {
  Connected pair{GetParam()};
  pair.client.set(SOL_SOCKET, SO_LINGER, linger{1, 10});
  pair.client.send("last words");
  pair.client.close();
  EXPECT_EQ(pair.server.info().bytes_unread, 10U);
}

TEST_P(Stream, ConnectsWithoutBlocking) {
  const Rsocket door = listener();
  const Rsocket client = fresh(SOCK_NONBLOCK);
  EXPECT_EQ(door.poll(POLLIN, 0ms), 0);
  EXPECT_EQ(error_of(client.connect(door.address())), EINPROGRESS);
  EXPECT_EQ(client.poll(POLLOUT), POLLOUT);
  EXPECT_EQ(client.get(SOL_SOCKET, SO_ERROR), 0);
  EXPECT_EQ(error_of(client.connect(door.address())), 0);
  EXPECT_EQ(error_of(client.connect(door.address())), EISCONN);
  EXPECT_EQ(client.receive_error(), EAGAIN);
  EXPECT_EQ(door.poll(POLLIN), POLLIN);
}

TEST_P(Stream, IsRefusedWhereNobodyListensAndMayTryAgain) {
  const Address nobody = listener().address();
  const Rsocket client = fresh();
  EXPECT_EQ(error_of(client.connect(nobody)), ECONNREFUSED);
  const Rsocket door = listener();
  EXPECT_EQ(error_of(client.connect(door.address())), 0);
}

TEST_P(Stream, WaitsForRoomInTheBacklog) {
  const Rsocket door = listener(0);
  const Rsocket first = fresh();
  must(first.connect(door.address()));
  const Rsocket second = fresh(SOCK_NONBLOCK);
  second.connect(door.address());
  EXPECT_EQ(second.poll(POLLOUT, kQuiet), 0);
  const Rsocket accepted = door.accept();
  EXPECT_EQ(second.poll(POLLOUT), POLLOUT);
}

TEST_P(Stream, IsResetIfItsListenerClosesFirst) {
  Rsocket door = listener();
  const Rsocket client = fresh();
  must(client.connect(door.address()));
  ASSERT_EQ(door.poll(POLLIN), POLLIN);
  door.close();
  EXPECT_EQ(client.receive_error(), ECONNRESET);
}

TEST_P(Stream, GivesUpAtItsTimeout) {
  const Connected pair{GetParam()};
  pair.client.set(SOL_SOCKET, SO_RCVTIMEO, timeval{0, 20'000});
  EXPECT_EQ(pair.client.get<timeval>(SOL_SOCKET, SO_RCVTIMEO).tv_usec, 20'000);
  EXPECT_EQ(pair.client.receive_error(), EAGAIN);
}

TEST_P(Stream, WakesItsReaderWhenAnotherThreadClosesIt) {
  Connected pair{GetParam()};
  const int number = pair.client;
  auto reader = std::async(std::launch::async, [&] {
    char byte = 0;
    return error_of(rrecv(number, &byte, 1, 0));
  });
  EXPECT_EQ(reader.wait_for(kQuiet), std::future_status::timeout);
  pair.client.close();
  EXPECT_EQ(reader.get(), EBADF);
}

TEST_P(Stream, RefusesWhatItCannotDo) {
  const Rsocket door = listener();
  const Connected pair{door, fresh()};
  EXPECT_EQ(error_of(fresh().bind(door.address())), EADDRINUSE);
  EXPECT_EQ(error_of(fresh().bind(Address{0xC0000201, 5000})), EADDRNOTAVAIL);
  EXPECT_EQ(fresh().receive_error(), ENOTCONN);
  EXPECT_EQ(error_of(raccept(fresh(), nullptr, nullptr)), EINVAL);
  EXPECT_EQ(error_of(rsend(pair.client, "x", 1, MSG_OOB)), EOPNOTSUPP);
  const int on = 1;
  EXPECT_EQ(error_of(rsetsockopt(pair.client, SOL_SOCKET, SO_OOBINLINE, &on, sizeof on)),
            ENOPROTOOPT);
  EXPECT_EQ(error_of(rsetsockopt(pair.client, SOL_RDMA, RDMA_SQSIZE, &on, sizeof on)), EINVAL);
  EXPECT_EQ(error_of(rsetsockopt(pair.client, SOL_SOCKET, SO_KEEPALIVE, &on, 1)), EINVAL);
}

TEST(Protocols, HavePortsOfTheirOwn) {
  const Rsocket door = Rsocket::listener(ANYVERBS_STREAM_SDP);
  EXPECT_EQ(error_of(Rsocket::stream().connect(door.address())), ECONNREFUSED);
}

TEST(Mappings, LetThePeerWriteAtAnOffsetUntilTheyAreUnmapped) {
  const Connected pair;
  std::string memory(300'000, '.');
  ASSERT_EQ(riomap(pair.server, memory.data(), memory.size(), PROT_WRITE, 0, 1000), 1000);
  pair.server.send("!");
  ASSERT_EQ(pair.client.receive(1), "!");

  const std::string text = text_of(memory.size() - 2);
  EXPECT_EQ(riowrite(pair.client, text.data(), text.size(), 1001, 0), text.size());
  EXPECT_EQ(error_of(riowrite(pair.client, "x", 1, 999, 0)), EINVAL);
  EXPECT_EQ(riowrite(pair.client, "xy", 2, 1000 + memory.size() - 1, 0), 1U);
  pair.client.send("!");
  ASSERT_EQ(pair.server.receive(1), "!");
  EXPECT_TRUE(memory == "." + text + "x");

  EXPECT_EQ(riounmap(pair.server, memory.data(), memory.size()), 0);
  EXPECT_EQ(error_of(riounmap(pair.server, memory.data(), memory.size())), EINVAL);
  riowrite(pair.client, "z", 1, 1000, 0);
  EXPECT_EQ(pair.client.receive_error(), ECONNRESET);
  EXPECT_EQ(memory[0], '.');
}

TEST(Mappings, AreAsManyAsThePeerHasRoomFor) {
  Rsocket client = Rsocket::stream();
  client.set(SOL_RDMA, RDMA_IOMAPSIZE, 1);
  const Connected pair{Rsocket::listener(), std::move(client)};
  std::array<char, 8> memory{};
  EXPECT_EQ(riomap(pair.server, memory.data(), 4, PROT_WRITE, 0, 0), 0);
  EXPECT_EQ(error_of(riomap(pair.server, &memory[4], 4, PROT_WRITE, 0, 4)), ENOMEM);
}

TEST(Select, TakesRsocketsAndOrdinarySocketsTogether) {
  const Connected pair;
  const std::unique_ptr<rdma_event_channel, decltype(&rdma_destroy_event_channel)> ordinary{
      rdma_create_event_channel(), rdma_destroy_event_channel};
  const std::array<int, 3> numbers{pair.client, pair.server, ordinary->fd};
  const auto readable = [&](timeval limit) {
    fd_set set;
    FD_ZERO(&set);
    for (const unsigned number : numbers) FD_SET(number, &set);
    must(rselect(std::ranges::max(numbers) + 1, &set, nullptr, nullptr, &limit));
    std::vector<int> ready;
    for (const int number : numbers) {
      if (FD_ISSET(number, &set)) ready.push_back(number);
    }
    return ready;
  };
  EXPECT_THAT(readable({0, 1000}), testing::IsEmpty());
  pair.client.send("x");
  EXPECT_THAT(readable({10, 0}), testing::ElementsAre(numbers[1]));

  rdma_cm_id* id = nullptr;
  must(rdma_create_id(ordinary.get(), &id, nullptr, RDMA_PS_TCP));
  must(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0));
  EXPECT_TRUE(eventually([&] { return readable({10, 0}).size() == 2; }));
  rdma_destroy_id(id);
}

}  // namespace
}  // namespace anyverbs::test
