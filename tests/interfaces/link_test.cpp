// What every interface must do, with a peer of its own kind and with one of each other kind.
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <random>
#include <tuple>
#include <vector>

#include "interfaces.h"

namespace interfaces {
namespace {

// Empty, tiny, about a packet, and many packets.
constexpr std::uint32_t kSizes[] = {0, 1, 64, 4095, 4097, 70'000};
constexpr std::size_t kSource = 3;
constexpr std::size_t kSink = Link::kMemoryBytes / 2 + 5;
constexpr std::byte kUntouched{0xEE};
// All 64 bits must come back.
constexpr std::uint64_t kRequest = 0x8765'4321'0000'0001;
constexpr std::uint64_t kReceive = 0x1234'5678'0000'0002;

// Gives `from` new bytes at kSource, and clears a little more than their place in `to`.
void prepare(Link& from, Link& to, std::uint32_t bytes) {
  static std::minstd_rand random;
  std::ranges::generate(from.memory().subspan(kSource, bytes),
                        [] { return static_cast<std::byte>(random() >> 8); });
  std::ranges::fill(to.memory().subspan(kSink - 1, bytes + 2), kUntouched);
}

void expect_moved(Link& from, Link& to, std::uint32_t bytes) {
  EXPECT_TRUE(
      std::ranges::equal(from.memory().subspan(kSource, bytes), to.memory().subspan(kSink, bytes)));
  EXPECT_EQ(to.memory()[kSink - 1], kUntouched);
  EXPECT_EQ(to.memory()[kSink + bytes], kUntouched);
}

Link::Completion expect_completion(Link& link, std::uint64_t id, bool succeeds = true) {
  const Link::Completion done = await_completion(link);
  EXPECT_EQ(done.id, id);
  EXPECT_EQ(done.succeeded, succeeds);
  return done;
}

void expect_send(Link& from, Link& to, std::uint32_t bytes) {
  prepare(from, to, bytes);
  to.receive(kReceive, {kSink, bytes + 1});
  from.send(kRequest, {kSource, bytes});
  EXPECT_EQ(expect_completion(to, kReceive).bytes, bytes);
  expect_completion(from, kRequest);
  expect_moved(from, to, bytes);
}

void expect_write(Link& from, Link& to, std::uint32_t bytes) {
  prepare(from, to, bytes);
  from.write(kRequest, {kSource, bytes}, to.expose(kSink));
  expect_completion(from, kRequest);
  expect_moved(from, to, bytes);
}

void expect_read(Link& from, Link& to, std::uint32_t bytes) {
  prepare(from, to, bytes);
  to.read(kRequest, {kSink, bytes}, from.expose(kSource));
  expect_completion(to, kRequest);
  expect_moved(from, to, bytes);
}

void hang_up(Link& first, Link& other) {
  std::future<void> told = std::async(std::launch::async, [&] { other.await_disconnection(); });
  first.disconnect();
  told.get();
}

// Opening and closing the devices for each test would take most of the time.
template <class Parameter>
class WithOpenDevices : public testing::TestWithParam<Parameter> {
 public:
  static void SetUpTestSuite() {
    for (const Interface& each : kInterfaces) idle_.push_back(each.open(loopback()));
  }
  static void TearDownTestSuite() { idle_.clear(); }

 private:
  static inline std::vector<std::unique_ptr<Link>> idle_;
};

// The client's interface, and the server's.
class Between : public WithOpenDevices<std::tuple<Interface, Interface>> {
 protected:
  Ends ends{std::get<0>(GetParam()), std::get<1>(GetParam())};
  Link& client = *ends.client;
  Link& server = *ends.server;
};

TEST_P(Between, EveryByteMovesBothWaysUntilTheClientDisconnects) {
  ends.connect();
  for (const std::uint32_t bytes : kSizes) {
    SCOPED_TRACE(bytes);
    for (const auto expect : {expect_send, expect_write, expect_read}) {
      expect(client, server, bytes);
      expect(server, client, bytes);
    }
  }
  EXPECT_FALSE(client.poll());
  EXPECT_FALSE(server.poll());

  client.receive(kReceive, {kSink, 8});
  server.receive(kReceive, {kSink, 8});
  hang_up(client, server);
  expect_completion(client, kReceive, false);
  expect_completion(server, kReceive, false);
}

INSTANTIATE_TEST_SUITE_P(Interfaces, Between,
                         testing::Combine(testing::ValuesIn(kInterfaces),
                                          testing::ValuesIn(kInterfaces)),
                         [](const auto& test) {
                           return std::string{std::get<0>(test.param).name} + "_to_" +
                                  std::get<1>(test.param).name;
                         });

class Within : public WithOpenDevices<Interface> {
 protected:
  Link::Remote with_bad_key(std::size_t offset) {
    const Link::Remote good = server.expose(offset);
    return {good.address, ~good.rkey};
  }

  Ends ends{GetParam(), GetParam()};
  Link& client = *ends.client;
  Link& server = *ends.server;
};

TEST_P(Within, FullQueuesCompleteInOrder) {
  constexpr std::uint32_t kBytes = 100;
  prepare(client, server, Link::kDepth * kBytes);
  for (std::size_t at = 0; at < Link::kDepth; ++at) {
    server.receive(at, {kSink + at * kBytes, kBytes});
  }
  ends.connect();
  for (std::size_t at = 0; at < Link::kDepth; ++at) {
    client.send(at, {kSource + at * kBytes, kBytes});
  }
  for (Link* const end : {&server, &client}) {
    for (std::size_t at = 0; at < Link::kDepth; ++at) expect_completion(*end, at);
  }
  expect_moved(client, server, Link::kDepth * kBytes);
}

TEST_P(Within, AWriteWithABadKeyFailsAndChangesNothing) {
  ends.connect();
  prepare(client, server, 64);
  client.write(kRequest, {kSource, 64}, with_bad_key(kSink));
  expect_completion(client, kRequest, false);
  EXPECT_EQ(std::ranges::count(server.memory().subspan(kSink, 64), kUntouched), 64);
}

TEST_P(Within, AReadWithABadKeyFailsAndBringsNothing) {
  ends.connect();
  prepare(server, client, 64);
  client.read(kRequest, {kSink, 64}, with_bad_key(kSource));
  expect_completion(client, kRequest, false);
  EXPECT_EQ(std::ranges::count(client.memory().subspan(kSink, 64), kUntouched), 64);
}

TEST_P(Within, TheServerMayDisconnectFirst) {
  client.receive(kReceive, {kSink, 8});
  ends.connect();
  hang_up(server, client);
  expect_completion(client, kReceive, false);
}

INSTANTIATE_TEST_SUITE_P(Interfaces, Within, testing::ValuesIn(kInterfaces),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace interfaces
