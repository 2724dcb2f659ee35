// The routes that one-sided operations take on the local link.
#include <atomic>
#include <thread>

#include "common.h"

namespace anyverbs::test {
namespace {

using namespace std::chrono_literals;

constexpr auto kKernelCopies = &anyverbs_qp_counters::kernel_copies;

Request add_one(const Endpoint& from, Remote target) {
  return {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
          .local = {from.buffer.segment(0, 8)},
          .remote = target,
          .compare_add = 1};
}

TEST(Shortcuts, AllocatedMemoryIsReachedWhileItsOwnerIsStopped) {
  const Child child{be_a_passive_target};
  Endpoint endpoint;
  const Remote target = connect_to_target(child, endpoint);
  ASSERT_TRUE(comes_to_use(kMapped, endpoint, write_of(endpoint, 8, target)));

  child.stop();
  endpoint.buffer.set_word(0, 41);
  EXPECT_THAT(endpoint.run(write_of(endpoint, 8, target)), Succeeded(0));
  EXPECT_THAT(endpoint.run(add_one(endpoint, target)), Succeeded(0));
  EXPECT_EQ(endpoint.buffer.word(0), 41U);
  EXPECT_THAT(endpoint.run(read_of(endpoint, 8, target)), Succeeded(0));
  EXPECT_EQ(endpoint.buffer.word(0), 42U);
  child.resume();
  child.meet();
}

TEST(Shortcuts, PlainMemoryTakesOneKernelCopy) {
  const Child child{[](const Line& parent) {
    Endpoint endpoint;
    parent.connect(endpoint.qp);
    parent.send(endpoint.buffer.remote(3));
    if (parent.receive<bool>()) {
      EXPECT_TRUE(holds_only(endpoint.buffer.bytes(), 3, pattern(10'001, 7)));
    }
  }};
  Endpoint endpoint;
  const Remote target = connect_to_target(child, endpoint);
  if (!child.allows_kernel_copies()) {
    child.send(false);
    GTEST_SKIP() << "this system forbids kernel copies";
  }
  EXPECT_TRUE(comes_to_use(kKernelCopies, endpoint, read_of(endpoint, 10'001, target)));
  fill(endpoint.buffer.bytes(0, 10'001), 7);
  EXPECT_THAT(endpoint.run(write_of(endpoint, 10'001, target)), Succeeded(0));
  EXPECT_EQ(counters_of(endpoint.qp).kernel_copies, 2U);
  child.send(true);
}

// Sends until one is borrowed, and then once more to a receiver that is stopped.
TEST(Shortcuts, ALongSendIsCopiedOnceAndNeverAfterItsQueuePairFailed) {
  constexpr std::size_t kBytes = 64 * kKiB;
  const Child child{[](const Line& parent) {
    Endpoint endpoint;
    parent.connect(endpoint.qp);
    endpoint.qp.receive({0, {endpoint.buffer.segment(0, kBytes)}});
    while (parent.receive<bool>()) {
      EXPECT_THAT(endpoint.receives.next(), Received(0, kBytes));
      EXPECT_TRUE(same_bytes(endpoint.buffer.bytes(0, kBytes), pattern(kBytes, 1)));
      endpoint.qp.receive({0, {endpoint.buffer.segment(0, kBytes)}});
      parent.send(counters_of(endpoint.qp).bytes_borrowed != 0);
    }
    EXPECT_THAT(endpoint.receives.stragglers(), testing::IsEmpty());
  }};
  Endpoint endpoint;
  const Buffer local_only{endpoint.device.pd(), kBytes, 0};
  fill(local_only.bytes(), 1);
  const Request send{.local = {local_only.segment(0, kBytes)}};
  child.connect(endpoint.qp);
  if (!child.allows_kernel_copies()) {
    child.send(false);
    GTEST_SKIP() << "this system forbids kernel copies";
  }
  ASSERT_TRUE(eventually([&] {
    EXPECT_THAT(endpoint.run(send), Succeeded(0));
    child.send(true);
    return child.receive<bool>();
  }));

  child.stop();
  endpoint.qp.post(send);
  ibv_qp_attr error{.qp_state = IBV_QPS_ERR};
  ASSERT_EQ(ibv_modify_qp(endpoint.qp.get(), &error, IBV_QP_STATE), 0);
  EXPECT_THAT(endpoint.sends.next(), Flushed(0));
  fill(local_only.bytes(), 2);
  child.resume();
  child.send(false);
}

// Lent in one packet, they find a receive in two pieces, then none, then one that is too small.
TEST(Shortcuts, LongSendsThatGoTogetherEachMeetTheirOwnReceive) {
  constexpr std::size_t kBytes = 40 * kKiB;
  const Pair pair{{.buffer_bytes = 8 * kBytes}};
  const Endpoint& from = pair.requester;
  const Endpoint& to = pair.responder;
  fill(from.buffer.bytes(), 1);
  std::vector<Request> sends;
  for (std::size_t id = 0; id < 4; ++id) {
    sends.push_back({.id = id, .local = {from.buffer.segment(id * kBytes, kBytes - id)}});
  }
  const auto receive = [&](std::size_t id, std::size_t room) {
    to.qp.receive({id, {to.buffer.segment(2 * id * kBytes, room)}});
  };
  const auto expect_arrivals = [&](std::size_t count) {
    for (std::size_t id = 0; id < count; ++id) {
      EXPECT_THAT(to.receives.next(), Received(id, kBytes - id));
      EXPECT_THAT(from.sends.next(), Succeeded(id));
      EXPECT_TRUE(holds_only(to.buffer.bytes(2 * id * kBytes, 2 * kBytes), 0,
                             from.buffer.bytes(id * kBytes, kBytes - id)));
    }
    std::ranges::fill(to.buffer.bytes(), kBlank);
  };

  for (int round = 0; round < 20; ++round) {
    if (round % 4 == 3) {
      to.qp.receive({0, {to.buffer.segment(0, 100), to.buffer.segment(100, kBytes)}});
    } else {
      receive(0, kBytes);
    }
    receive(1, kBytes);
    for (std::size_t id = 2; id < 4 && round != 19; ++id) receive(id, kBytes);
    ASSERT_EQ(from.qp.try_post(sends), Posted{});
    if (round != 19) expect_arrivals(4);
  }
  expect_arrivals(2);
  receive(2, kBytes / 2);
  EXPECT_THAT(to.receives.next(), Failed(2, IBV_WC_LOC_LEN_ERR));
  EXPECT_THAT(from.sends.take(2), ElementsAre(Failed(2, IBV_WC_REM_INV_REQ_ERR), Flushed(3)));
}

TEST(Shortcuts, NoneOvertakesASendThatWaitsForItsReceive) {
  const Pair pair;
  const Endpoint& from = pair.requester;
  const Mappable memory{4 * kKiB};
  const Region target{pair.responder.device.pd(), memory.bytes()};
  ASSERT_TRUE(comes_to_use(kMapped, from, read_of(from, 8, target.remote())));

  from.buffer.set_word(0, 5);
  from.qp.post(send_of(from, 8));
  from.qp.post(write_of(from, 8, target.remote()));
  EXPECT_THAT(from.sends.stragglers(), testing::IsEmpty());
  EXPECT_TRUE(is_blank(memory.bytes()));

  pair.responder.qp.receive({0, {pair.responder.buffer.segment(0, 8)}});
  EXPECT_THAT(from.sends.take(2), ElementsAre(Succeeded(0), Succeeded(0)));
  EXPECT_EQ(target.word(0), 5U);
}

struct BadAccess {
  const char* name;
  std::ptrdiff_t offset;
  int access;
  bool other_domain;
};
void PrintTo(const BadAccess& bad, std::ostream* out) { *out << bad.name; }

using ShortcutsRefuse = testing::TestWithParam<BadAccess>;

// The whole allocation is mapped in the requester, so only the checks keep it out.
TEST_P(ShortcutsRefuse, WhatTheResponderWould) {
  const Pair pair;
  const Endpoint& from = pair.requester;
  const Mappable memory{16 * kKiB};
  const Region open{pair.responder.device.pd(), memory.bytes()};
  ASSERT_TRUE(comes_to_use(kMapped, from, read_of(from, 8, open.remote())));

  const Owned<ibv_pd> other = own(ibv_alloc_pd(pair.responder.device.context()), "ibv_alloc_pd");
  const Region narrow{GetParam().other_domain ? other.get() : pair.responder.device.pd(),
                      memory.bytes().subspan(4 * kKiB, 100), GetParam().access};
  fill(from.buffer.bytes(), 1);
  EXPECT_THAT(from.run(write_of(from, 100, narrow.remote(GetParam().offset))),
              Failed(0, IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(is_blank(memory.bytes()));
}
INSTANTIATE_TEST_SUITE_P(Shortcuts, ShortcutsRefuse,
                         testing::Values(BadAccess{"Before", -1, kAllAccess, false},
                                         BadAccess{"Beyond", 1, kAllAccess, false},
                                         BadAccess{"ReadOnly", 0, IBV_ACCESS_REMOTE_READ, false},
                                         BadAccess{"OtherDomain", 0, kAllAccess, true}),
                         testing::PrintToStringParamName());

// A type 2 window onto 100 bytes of a region that is itself closed to peers.
struct ShortcutsThroughAWindow : testing::Test, Pair {
  void SetUp() override {
    const ibv_mw_bind_info part{region.mr(), opening.address, 100, IBV_ACCESS_REMOTE_WRITE};
    ASSERT_THAT(responder.run({.opcode = IBV_WR_BIND_MW,
                               .key = opening.key,
                               .window = window.get(),
                               .bound_to = part}),
                Succeeded(0));
    fill(requester.buffer.bytes(), 1);
    for (int round = 0; round < 20; ++round) {
      ASSERT_TRUE(comes_to_use(kMapped, requester, write_of(requester, 100, opening)));
    }
    for (int round = 0; round < 20; ++round) requester.run(write_of(requester, 100, opening));
    ASSERT_TRUE(holds_only(memory.bytes(), 5000, pattern(100, 1)));
    std::ranges::fill(memory.bytes(), kBlank);
  }

  void expect_refused(const Endpoint& from, std::size_t size) const {
    EXPECT_THAT(from.run(write_of(from, size, opening)), Failed(0, IBV_WC_REM_ACCESS_ERR));
    EXPECT_TRUE(is_blank(memory.bytes()));
  }

  const Mappable memory{16 * kKiB};
  const Region region{responder.device.pd(), memory.bytes(),
                      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND};
  Owned<ibv_mw> window = own(ibv_alloc_mw(responder.device.pd(), IBV_MW_TYPE_2), "ibv_alloc_mw");
  const Remote opening{region.remote(5000).address, ibv_inc_rkey(window->rkey)};
};

TEST_F(ShortcutsThroughAWindow, EndAtItsEdge) { expect_refused(requester, 101); }

TEST_F(ShortcutsThroughAWindow, EndWhenItIsInvalidated) {
  ASSERT_THAT(responder.run({.opcode = IBV_WR_LOCAL_INV, .key = opening.key}), Succeeded(0));
  expect_refused(requester, 100);
}

TEST_F(ShortcutsThroughAWindow, EndWhenItIsDeallocated) {
  window.reset();
  expect_refused(requester, 100);
}

TEST_F(ShortcutsThroughAWindow, ServeNoOtherQueuePair) {
  Endpoint stranger;
  Qp other{responder.device, responder.sends, responder.receives};
  connect(stranger.qp, other);
  fill(stranger.buffer.bytes(), 1);
  expect_refused(stranger, 100);
}

// The child writes without pause, so some rounds revoke in the middle of its copy.
void expect_no_write_after(const std::function<void(Endpoint&, Region&)>& revoke, Bytes memory) {
  constexpr int kRounds = 10;
  const Child child{[size = memory.size()](const Line& parent) {
    for (int round = 0; round < kRounds; ++round) {
      Endpoint endpoint{{.buffer_bytes = size}};
      fill(endpoint.buffer.bytes(), 1);
      parent.connect(endpoint.qp, {.timeout = 12, .retry_count = 3});
      const Request write = write_of(endpoint, size, parent.receive<Remote>());
      for (int written = 1; endpoint.run(write).status == IBV_WC_SUCCESS; ++written) {
        if (written == 10) parent.send('.');
      }
      parent.meet();
    }
  }};
  for (int round = 0; round < kRounds; ++round) {
    Endpoint endpoint;
    Region region{endpoint.device.pd(), memory};
    child.connect(endpoint.qp);
    child.send(region.remote());
    child.receive<char>();
    std::this_thread::sleep_for(round * 37us);

    revoke(endpoint, region);
    // The end first, which a copy that is still running has yet to reach.
    memory.back() = kBlank;
    std::ranges::fill(memory, kBlank);
    child.meet();
    ASSERT_TRUE(is_blank(memory));
  }
}

TEST(Shortcuts, NothingIsWrittenAfterDeregistration) {
  const auto deregister = [](Endpoint&, Region& region) { region.deregister(); };
  expect_no_write_after(deregister, Mappable{1024 * kKiB}.bytes());
  expect_no_write_after(deregister, Pages{1024 * kKiB}.bytes());
}

TEST(Shortcuts, NothingIsWrittenAfterTheQueuePairIsDestroyed) {
  expect_no_write_after([](Endpoint& endpoint, Region&) { endpoint.qp.destroy(); },
                        Pages{1024 * kKiB}.bytes());
}

TEST(Shortcuts, AtomicsOnDifferentRoutesLoseNothing) {
  constexpr std::uint64_t kEach = 20'000;
  const Child child{[](const Line& parent) {
    Endpoint adder;
    parent.connect(adder.qp);
    const Request add = add_one(adder, parent.receive<Remote>());
    for (std::uint64_t added = 0; added < kEach; ++added) ASSERT_THAT(adder.run(add), Succeeded(0));
    EXPECT_GT(counters_of(adder.qp).mapped_operations, 0U);
    parent.meet();
  }};
  Endpoint endpoint;
  const Mappable memory{4 * kKiB};
  const Region counter{endpoint.device.pd(), memory.bytes()};
  counter.set_word(0, 0);
  child.connect(endpoint.qp);
  child.send(counter.remote());
  const std::atomic_ref word{*reinterpret_cast<std::uint64_t*>(memory.bytes().data())};
  ASSERT_TRUE(eventually([&] { return word != 0; }));
  for (std::uint64_t added = 0; added < 100 * kEach; ++added) ++word;
  child.meet();
  EXPECT_EQ(word, 101 * kEach);
}

TEST(Shortcuts, AllocationRefusesWhatItCannotDo) {
  EXPECT_EQ(anyverbs_alloc(0), nullptr);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(anyverbs_alloc(SIZE_MAX), nullptr);
  EXPECT_EQ(errno, ENOMEM);
  const Mappable memory{8 * kKiB};
  EXPECT_EQ(anyverbs_free(&memory.bytes()[4 * kKiB]), EINVAL);
  EXPECT_EQ(anyverbs_free(nullptr), 0);
}

}  // namespace
}  // namespace anyverbs::test
