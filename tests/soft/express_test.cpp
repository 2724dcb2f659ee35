// A queue pair that holds a pass (anyverbs/direct/soft.h) must behave as one that does not.
#include <anyverbs/direct/soft.h>

#include <atomic>
#include <deque>
#include <random>
#include <thread>

#include "common.h"

namespace anyverbs::test {
namespace {

using testing::IsEmpty;

constexpr unsigned kInline = IBV_SEND_SIGNALED | IBV_SEND_INLINE;

bool has_pass(const Qp& qp) {
  return std::atomic_ref{_anyverbs_soft_pass_of(qp.get())->gate}.load() != nullptr;
}

testing::AssertionResult earns_pass(const Qp& qp, const Cq& sends, const Request& request) {
  const bool earned = eventually([&] {
    qp.post(request);
    return sends.next().status != IBV_WC_SUCCESS || has_pass(qp);
  });
  return earned && has_pass(qp) ? testing::AssertionSuccess()
                                : testing::AssertionFailure() << "it got no pass";
}

testing::AssertionResult earns_pass(const Endpoint& from, const Request& request) {
  return earns_pass(from.qp, from.sends, request);
}

Request with_id(Request request, std::uint64_t id) {
  request.id = id;
  return request;
}

// The pass is for 4 KiB in the middle of memory that is all mapped in the requester.
struct Express : testing::Test, Pair {
  explicit Express(const Options& options = {}, int access = kAllAccess)
      : Pair{options},
        target{responder.device.pd(), memory.bytes().subspan(kStart, kBytes), access} {}

  void SetUp() override {
    ASSERT_TRUE(earns_pass(requester, read_of(requester, 8, target.remote())));
    fill(requester.buffer.bytes(), 1);
  }
  Request write(std::size_t size = 8, std::ptrdiff_t offset = 0) const {
    return write_of(requester, size, target.remote(offset));
  }
  Request write_inline(std::size_t size = 8, std::ptrdiff_t offset = 0) const {
    Request request = write(size, offset);
    request.flags = kInline;
    return request;
  }
  void expect_failure(const Request& request, ibv_wc_status status) const {
    EXPECT_THAT(requester.run(request), Failed(0, status));
    EXPECT_TRUE(is_blank(memory.bytes()));
    EXPECT_FALSE(has_pass(requester.qp));
  }

  static constexpr std::ptrdiff_t kStart = 4 * kKiB;
  static constexpr std::ptrdiff_t kBytes = 4 * kKiB;
  const Mappable memory{16 * kKiB};
  Region target;
};

TEST_F(Express, MovesEveryLengthToEitherEnd) {
  for (const std::ptrdiff_t size : {1, 4, 7, 8, 9, 16, 64, 65, 4096}) {
    for (const std::ptrdiff_t offset : {std::ptrdiff_t{0}, kBytes - size}) {
      for (const Request& request :
           {write(size, offset), size <= 64 ? write_inline(size, offset) : write(size, offset)}) {
        std::ranges::fill(memory.bytes(), kBlank);
        const ibv_wc done = requester.run(with_id(request, 7));
        EXPECT_THAT(done, Succeeded(7, IBV_WC_RDMA_WRITE));
        EXPECT_EQ(done.qp_num, requester.qp.number());
        EXPECT_TRUE(holds_only(memory.bytes(), kStart + offset, pattern(size, 1)));
        EXPECT_TRUE(has_pass(requester.qp));
      }
    }
  }
}

TEST_F(Express, ReadsAndSaysHowMuch) {
  fill(target.bytes(100, 300), 2);
  const ibv_wc done = requester.run(read_of(requester, 300, target.remote(100)));
  EXPECT_THAT(done, Succeeded(0, IBV_WC_RDMA_READ));
  EXPECT_EQ(done.byte_len, 300U);
  EXPECT_TRUE(same_bytes(requester.buffer.bytes(0, 300), pattern(300, 2)));
  EXPECT_TRUE(has_pass(requester.qp));
}

TEST_F(Express, IsCounted) {
  const anyverbs_qp_counters before = counters_of(requester.qp);
  for (int round = 0; round < 50; ++round) requester.run(write(10));
  ASSERT_TRUE(has_pass(requester.qp));
  const anyverbs_qp_counters after = counters_of(requester.qp);
  EXPECT_EQ(after.mapped_operations - before.mapped_operations, 50U);
  EXPECT_EQ(after.bytes_sent - before.bytes_sent, 500U);
}

TEST_F(Express, RefusesAWordBefore) { expect_failure(write_inline(8, -8), IBV_WC_REM_ACCESS_ERR); }
TEST_F(Express, RefusesAWordAfter) {
  expect_failure(write_inline(8, kBytes), IBV_WC_REM_ACCESS_ERR);
}
TEST_F(Express, RefusesAByteTooFar) {
  expect_failure(write(100, kBytes - 99), IBV_WC_REM_ACCESS_ERR);
}
TEST_F(Express, RefusesMoreThanThereIs) {
  expect_failure(write(kBytes + 1), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Express, RefusesAnotherRemoteKey) {
  Request request = write();
  request.remote.key ^= 1;
  expect_failure(request, IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Express, RefusesAnotherLocalKey) {
  Request request = write();
  request.local[0].lkey ^= 1;
  expect_failure(request, IBV_WC_LOC_PROT_ERR);
}

TEST_F(Express, RefusesALocalByteTooFar) {
  Request request = write();
  request.local[0].addr += requester.buffer.size() - 7;
  expect_failure(request, IBV_WC_LOC_PROT_ERR);
}

TEST_F(Express, RefusesTooMuchInlineData) {
  EXPECT_THAT(requester.qp.try_post({write_inline(requester.qp.capacity().max_inline_data + 1)}),
              RefusedAt(0));
  EXPECT_TRUE(is_blank(memory.bytes()));
}

TEST_F(Express, RefusesToReadIntoARegionThatIsNotWritable) {
  const Buffer constant{requester.device.pd(), 64, 0};
  Request request = write();
  request.local = {constant.segment(0, 8)};
  ASSERT_TRUE(earns_pass(requester, request) && requester.run(request).status == IBV_WC_SUCCESS);
  for (int round = 0; round < 20; ++round) requester.run(request);
  request.opcode = IBV_WR_RDMA_READ;
  target.set_word(0, 1);
  EXPECT_THAT(requester.run(request), Failed(0, IBV_WC_LOC_PROT_ERR));
  EXPECT_TRUE(is_blank(constant.bytes()));
}

struct ExpressForReading : Express {
  ExpressForReading() : Express{{}, IBV_ACCESS_REMOTE_READ} {}
};
TEST_F(ExpressForReading, RefusesAWrite) { expect_failure(write(), IBV_WC_REM_ACCESS_ERR); }
TEST_F(ExpressForReading, RefusesAnInlineWord) {
  expect_failure(write_inline(), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Express, EndsWithTheLocalRegion) {
  requester.buffer.deregister();
  expect_failure(write(), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Express, EndsWithItsOwnQueuePair) {
  requester.qp.move_to(IBV_QPS_ERR);
  expect_failure(write_inline(), IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Express, FillsTheSendQueueUntilItIsPolled) {
  const std::uint32_t depth = requester.qp.capacity().max_send_wr;
  const Posted posted = requester.qp.try_post(std::vector(depth + 1, write()));
  EXPECT_EQ(posted, (Posted{ENOMEM, static_cast<int>(depth)}));
  EXPECT_EQ(requester.sends.take(depth).size(), depth);
  EXPECT_THAT(requester.run(write()), Succeeded(0));
}

// The pass opens while the engine still has completions, and the send queue is always full.
TEST_F(Express, LastsThroughAStreamThatIsNeverPolledDry) {
  const std::uint32_t depth = requester.qp.capacity().max_send_wr;
  counters_of(requester.qp);
  for (std::uint64_t id = 0; id < 1000; ++id) {
    if (id >= depth) {
      ASSERT_THAT(requester.sends.next(), Succeeded(id - depth));
    }
    requester.qp.post(with_id(write(), id));
  }
  EXPECT_GT(_anyverbs_soft_pass_of(requester.qp.get())->operations, 900U);
  EXPECT_EQ(requester.qp.try_post({write()}), (Posted{ENOMEM, 0}));
}

TEST_F(Express, LeavesItsCompletionsWhenTheQueuePairGoes) {
  requester.qp.post(with_id(write(), 1));
  requester.qp.post(with_id(write(), 2));
  requester.qp.destroy();
  EXPECT_THAT(requester.sends.stragglers(), ElementsAre(Succeeded(1), Succeeded(2)));
}

TEST_F(Express, KeepsItsCompletionsThroughAResize) {
  for (std::uint64_t id = 0; id < 20; ++id) requester.qp.post(with_id(write(), id));
  EXPECT_NE(ibv_resize_cq(requester.sends.get(), 4), 0);
  ASSERT_EQ(ibv_resize_cq(requester.sends.get(), 1000), 0);
  for (std::uint64_t id = 0; id < 20; ++id) EXPECT_THAT(requester.sends.next(), Succeeded(id));
}

TEST_F(Express, NotifiesOfWhatComesAfterArming) {
  requester.qp.post(with_id(write(), 1));
  requester.sends.arm();
  EXPECT_EQ(next_notification(requester.channel.get(), kQuiet), nullptr);
  requester.qp.post(with_id(write(), 2));
  EXPECT_EQ(next_notification(requester.channel.get()), requester.sends.get());
  EXPECT_THAT(requester.sends.take(2), ElementsAre(Succeeded(1), Succeeded(2)));
}

struct ExpressWithQueuesOfOne : Express {
  ExpressWithQueuesOfOne() : Express{{.qp = {.capacity = {1, 1, 1, 1, 0}}, .cq_depth = 1}} {}
};
TEST_F(ExpressWithQueuesOfOne, KeepsItsPass) {
  for (int round = 0; round < 20; ++round) {
    EXPECT_THAT(requester.run(write()), Succeeded(0));
    EXPECT_TRUE(has_pass(requester.qp));
  }
}

struct ExpressWithASmallCq : Express {
  ExpressWithASmallCq() : Express{{.cq_depth = 8}} {}
};
TEST_F(ExpressWithASmallCq, OverflowsItWithOneTooMany) {
  for (int posted = 0; posted < requester.sends.get()->cqe; ++posted) requester.qp.post(write());
  EXPECT_EQ(requester.device.next_event(kQuiet), std::nullopt);
  requester.qp.post(write());
  EXPECT_THAT(requester.device.next_event(), IsEvent(IBV_EVENT_CQ_ERR, requester.sends.get()));
}

// Runs of WRITEs earn passes, and the SENDs and polls between them come at every stage of that.
TEST_F(Express, KeepsTheOrderOfTwoQueuePairsOnOneCq) {
  Qp second{requester.device, requester.sends, requester.receives};
  Qp its_peer{responder.device, responder.sends, responder.receives};
  connect(second, its_peer);
  const std::array<const Qp*, 2> senders{&requester.qp, &second};
  const std::array<const Qp*, 2> receivers{&responder.qp, &its_peer};

  std::mt19937 random{1};
  std::array<std::deque<std::uint64_t>, 2> expected;
  const auto poll = [&](std::size_t count) {
    for (const ibv_wc& done : requester.sends.take(count)) {
      std::deque<std::uint64_t>& ids = expected[done.qp_num == second.number() ? 1 : 0];
      ASSERT_FALSE(ids.empty());
      ASSERT_THAT(done, Succeeded(ids.front()));
      ids.pop_front();
    }
  };
  const auto waiting = [&] { return expected[0].size() + expected[1].size(); };
  int with_pass = 0;
  for (std::uint64_t id = 0; id < 5000 && !HasFailure(); ++id) {
    const std::size_t side = random() % 2;
    const bool sends = random() % 40 == 0;
    if (sends) receivers[side]->receive({0, {responder.buffer.segment(0, 8)}});
    Request request = with_id(sends ? send_of(requester, 8) : write(), id);
    if (!sends && random() % 4 == 0) request.flags = 0;
    with_pass += has_pass(*senders[side]) ? 1 : 0;
    senders[side]->post(request);
    if (request.flags != 0) expected[side].push_back(id);
    if (sends) responder.receives.next();
    if (waiting() >= 30 || random() % 5 == 0) poll(random() % (waiting() + 1));
    if (waiting() >= 40) poll(waiting());
  }
  poll(waiting());
  EXPECT_EQ(waiting(), 0U);
  EXPECT_THAT(requester.sends.stragglers(), IsEmpty());
  EXPECT_GT(with_pass, 500);
}

TEST_F(Express, ServesThreadsWhileAnotherRevokes) {
  constexpr std::uint64_t kEach = 5000;
  const auto post = [&](std::uint64_t thread) {
    for (std::uint64_t count = 0; count < kEach;) {
      const Request request = with_id(write_inline(8, 8 * thread), 2 * count + thread);
      if (requester.qp.try_post({request}).error == 0) ++count;
    }
  };
  const std::jthread first{post, 0};
  const std::jthread second{post, 1};
  std::array<std::uint64_t, 2> seen{};
  for (std::uint64_t polled = 0; polled < 2 * kEach; ++polled) {
    const ibv_wc done = requester.sends.next();
    EXPECT_THAT(done, Succeeded(2 * seen[done.wr_id % 2]++ + done.wr_id % 2));
    if (polled % 100 == 0) counters_of(requester.qp);
  }
}

// Each list leaves its short way in the middle: the first that of passes, the second plain sends'.
TEST_F(Express, LetsNoOtherThreadIntoAList) {
  static constexpr std::uint64_t kRounds = 300;
  const Request plain = send_of(requester, 8);
  Request with_immediate = plain;
  with_immediate.opcode = IBV_WR_SEND_WITH_IMM;
  std::vector<Request> writes_first(10, write());
  writes_first.push_back(plain);
  const std::vector sends{plain, with_immediate};

  // Not a std::barrier, which loses wake-ups in MinGW's GCC 12.2.
  std::atomic<unsigned> arrivals{0};
  const auto post = [&](std::vector<Request> list, std::uint64_t thread) {
    for (Request& request : list) request.id = thread;
    for (const unsigned both = (arrivals++ | 1U) + 1; arrivals < both;) std::this_thread::yield();
    EXPECT_EQ(requester.qp.try_post(list), Posted{});
  };
  const std::jthread other{[&] {
    for (std::uint64_t round = 0; round < kRounds; ++round) post(sends, 1);
  }};
  for (std::uint64_t round = 0; round < kRounds; ++round) {
    for (int run = 0; run < 10; ++run) requester.run(write());
    for (int message = 0; message < 3; ++message) {
      responder.qp.receive({0, {responder.buffer.segment(0, 8)}});
    }
    post(writes_first, 0);
    const Completions done = requester.sends.take(writes_first.size() + sends.size());
    EXPECT_TRUE(std::ranges::is_sorted(done, std::less{}, &ibv_wc::wr_id) ||
                std::ranges::is_sorted(done, std::greater{}, &ibv_wc::wr_id));
    responder.receives.take(3);
  }
}

// This thread stands in for one that posts without pause.
TEST_F(Express, IsHiddenFromItsThreadWhileTheEngineWaitsAtTheGate) {
  Qp receiver{requester.device, requester.sends, requester.sends};
  Qp sender{responder.device, responder.sends, responder.receives};
  connect(receiver, sender);
  receiver.receive({2, {requester.buffer.segment(0, 8)}});
  ASSERT_TRUE(earns_pass(requester, write()));
  requester.qp.post(with_id(write(), 1));

  std::uint32_t* const gate = _anyverbs_soft_pass_of(requester.qp.get())->gate;
  ASSERT_TRUE(_anyverbs_soft_enter(gate));
  std::jthread sending{[&] {
    sender.post(send_of(responder, 8));
    EXPECT_THAT(responder.sends.next(), Succeeded(0));
  }};
  EXPECT_TRUE(eventually([&] { return !has_pass(requester.qp); }));
  _anyverbs_soft_leave(gate);
  sending.join();
  EXPECT_TRUE(has_pass(requester.qp));
  EXPECT_THAT(requester.sends.take(2), ElementsAre(Succeeded(1), Received(2, 8)));
}

TEST_F(Express, SharesNoGateAfterManyQueuesHaveComeAndGone) {
  const std::uint32_t* const gate = _anyverbs_soft_pass_of(requester.qp.get())->gate;
  for (int round = 0; round < 70; ++round) {
    const Cq cq{requester.device};
    Qp other{requester.device, cq, cq};
    Qp its_peer{responder.device, responder.sends, responder.receives};
    connect(other, its_peer);
    ASSERT_TRUE(earns_pass(other, cq, write()));
    EXPECT_NE(_anyverbs_soft_pass_of(other.get())->gate, gate);
  }
}

// The owner is another process here, so only its shared words can end the pass.
struct ExpressToAChild : testing::Test {
  enum Order { kDeregister, kFail, kForbidWrites, kNone };

  static void obey(const Line& parent) {
    Endpoint endpoint;
    const Mappable memory{4 * kKiB};
    Region region{endpoint.device.pd(), memory.bytes()};
    parent.connect(endpoint.qp);
    parent.send(region.remote());
    const auto order = parent.receive<Order>();
    if (order == kDeregister) region.deregister();
    if (order == kFail) endpoint.qp.move_to(IBV_QPS_ERR);
    if (order == kForbidWrites) {
      endpoint.qp.modify({{.qp_access_flags = IBV_ACCESS_REMOTE_READ}, IBV_QP_ACCESS_FLAGS});
    }
    if (order == kNone) Buffer{endpoint.device.pd(), 64}.deregister();
    parent.meet();
    parent.meet();
    EXPECT_EQ(is_blank(memory.bytes()), order != kNone);
  }

  void SetUp() override {
    target = connect_to_target(child, endpoint, kImpatient);
    ASSERT_TRUE(earns_pass(endpoint, read_of(endpoint, 8, target)));
    fill(endpoint.buffer.bytes(), 1);
  }
  ibv_wc_status write() const {
    Request request = write_of(endpoint, 8, target);
    request.flags = kInline;
    return endpoint.run(request).status;
  }
  ibv_wc_status write_after(Order order) const {
    child.send(order);
    child.meet();
    const ibv_wc_status status = write();
    child.meet();
    return status;
  }

  Child child{[](const Line& parent) { obey(parent); }};
  Endpoint endpoint;
  Remote target;
};

TEST_F(ExpressToAChild, EndsWithItsRegion) {
  EXPECT_EQ(write_after(kDeregister), IBV_WC_REM_ACCESS_ERR);
}
TEST_F(ExpressToAChild, EndsWithItsQueuePair) {
  EXPECT_EQ(write_after(kFail), IBV_WC_RETRY_EXC_ERR);
}
TEST_F(ExpressToAChild, EndsWithItsPermission) {
  EXPECT_EQ(write_after(kForbidWrites), IBV_WC_REM_INV_REQ_ERR);
}
TEST_F(ExpressToAChild, OutlastsAnotherRegion) { EXPECT_EQ(write_after(kNone), IBV_WC_SUCCESS); }
TEST_F(ExpressToAChild, LeavesItNothingToWaitForOnceClosed) {
  std::uint32_t* const gate = _anyverbs_soft_pass_of(endpoint.qp.get())->gate;
  counters_of(endpoint.qp);
  ASSERT_TRUE(_anyverbs_soft_enter(gate));
  child.send(kDeregister);
  child.meet();
  _anyverbs_soft_leave(gate);
  child.meet();
}
TEST_F(ExpressToAChild, EndsWithIt) {
  child.kill();
  ibv_wc_status status = write();
#ifdef _WIN32
  // Here only the end of its connection tells.
  eventually([&] { return status != IBV_WC_SUCCESS || (status = write()) != IBV_WC_SUCCESS; });
#endif
  EXPECT_EQ(status, IBV_WC_RETRY_EXC_ERR);
}

#ifndef _WIN32
TEST_F(Express, IsNotInherited) {
  Child{[this](const Line&) {
    EXPECT_THAT(requester.qp.try_post({write_inline()}), RefusedAt(0));
  }}.finish();
  EXPECT_TRUE(is_blank(memory.bytes()));
  EXPECT_TRUE(earns_pass(requester, write()));
}
#endif

}  // namespace
}  // namespace anyverbs::test
