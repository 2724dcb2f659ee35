// What the device does where NetworkDirect and verbs differ. The conformance suite has the rest.
#include <future>
#include <memory>
#include <vector>

#include "suite.h"

namespace anyverbs::test {
namespace {

TEST(Adapter, AdvertisesNothingThatItRefuses) {
  const Device device;
  const ibv_device_attr limits = device.limits();
  EXPECT_EQ(limits.atomic_cap, IBV_ATOMIC_NONE);
  EXPECT_EQ(limits.max_ah + limits.max_mcast_grp, 0);
  EXPECT_EQ(limits.device_cap_flags & (IBV_DEVICE_XRC | IBV_DEVICE_MEM_WINDOW_TYPE_2A |
                                       IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_RC_RNR_NAK_GEN),
            0U);
  ibv_device_attr_ex extended{};
  ASSERT_EQ(ibv_query_device_ex(device.context(), nullptr, &extended), 0);
  EXPECT_EQ(extended.odp_caps.general_caps + extended.completion_timestamp_mask, 0U);
  ibv_srq_init_attr shared{.attr = {.max_wr = 1, .max_sge = 1}};
  EXPECT_EQ(refusal(ibv_create_srq(device.pd(), &shared)), limits.max_srq != 0 ? 0 : EOPNOTSUPP);
}

TEST(Adapter, RefusesARequestThatItLacksAndCarriesOn) {
  const auto [requester, responder] = Pair{};
  for (const ibv_wr_opcode opcode :
       {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_SEND_WITH_INV,
        IBV_WR_LOCAL_INV, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM}) {
    const Request write{1, IBV_WR_RDMA_WRITE, {}, responder.buffer.remote()};
    EXPECT_EQ(requester.qp.try_post({write, {.opcode = opcode}, write}), (Posted{EOPNOTSUPP, 1}));
    EXPECT_THAT(requester.sends.next(), Succeeded(1));
  }
  EXPECT_TRUE(carries_a_message(requester, responder));
}

TEST(Adapter, FailsASendThatFindsNoReceive) {
  const auto [requester, responder] = Pair{};
  EXPECT_THAT(requester.run({.id = 1}), Failed(1, IBV_WC_RETRY_EXC_ERR));
  EXPECT_EQ(requester.qp.state(), IBV_QPS_ERR);
}

TEST(Adapter, RefusesAMessageBeyondItsMaximumWhenItIsPosted) {
  const auto [requester, responder] = Pair{{.qp = {.capacity = {4, 4, 16, 1}}}};
  ASSERT_TRUE(carries_a_message(requester, responder));
  const std::size_t part = requester.device.port().max_msg_sz / 16 + 1;
  const Segments too_long(16, requester.buffer.segment(0, part));
  EXPECT_EQ(requester.qp.try_post({{1, IBV_WR_RDMA_WRITE, too_long}}), (Posted{EINVAL, 0}));
}

TEST(Adapter, SaysWhenAQueueIsFull) {
  const auto [requester, responder] = Pair{{.qp = {.capacity = {8, 8, 1, 1}}}};
  ASSERT_TRUE(carries_a_message(requester, responder));
  const Posted posted = responder.qp.try_receive(std::vector<Receive>(200));
  EXPECT_EQ(posted.error, ENOMEM);
  EXPECT_GE(posted.bad_index, 8);
}

TEST(Adapter, HidesTheResultsOfAQueuePairThatIsGone) {
  const auto [requester, responder] = Pair{};
  Qp gone{responder.device, responder.sends, responder.receives};
  gone.modify(gone.to_init());
  for (int count = 0; count < 50; ++count) gone.receive({99});
  gone.move_to(IBV_QPS_ERR);
  gone.destroy();
  responder.qp.receive({1});
  ASSERT_THAT(requester.run({}), Succeeded(0));

  // One call passes over them all, since a short count means an empty queue.
  ibv_wc arrived{};
  ASSERT_EQ(ibv_poll_cq(responder.receives.get(), 1, &arrived), 1);
  EXPECT_THAT(arrived, Received(1, 0));
}

TEST(Adapter, FindsEachOfManyRegions) {
  const auto [requester, responder] = Pair{};
  std::vector<std::unique_ptr<Region>> regions(1500);
  for (std::size_t at = 0; at < regions.size(); ++at) {
    regions[at] = std::make_unique<Region>(requester.device.pd(), requester.buffer.bytes(at, 1));
  }
  for (std::size_t at = 0; at < regions.size(); at += 3) regions[at].reset();
  for (const std::unique_ptr<Region>& region : regions) {
    if (!region) continue;
    ASSERT_THAT(
        requester.run({1, IBV_WR_RDMA_WRITE, {region->segment(0, 1)}, responder.buffer.remote()}),
        Succeeded(1));
  }
}

// Whatever is wrong with a later segment must be found as in the first.
TEST(Adapter, ChecksEverySegment) {
  const auto fails = [](auto spoil) {
    const auto [requester, responder] = Pair{{.qp = {.capacity = {4, 4, 3, 1}}}};
    const ibv_sge good = requester.buffer.segment(0, 8);
    Request write{1, IBV_WR_RDMA_WRITE, {good, good, good}, responder.buffer.remote()};
    EXPECT_THAT(requester.run(write), Succeeded(1));
    const Device other;
    const Region foreign{other.pd(), requester.buffer.bytes()};
    spoil(write.local[2], foreign.segment(0, 8).lkey);
    EXPECT_THAT(requester.run(write), Failed(1, IBV_WC_LOC_PROT_ERR));
  };
  fails([](ibv_sge& last, std::uint32_t foreign_key) { last.lkey = foreign_key; });
  fails([](ibv_sge& last, std::uint32_t) { --last.addr; });
  fails([](ibv_sge& last, std::uint32_t) { last.length = 1 << 28; });
  fails([](ibv_sge& last, std::uint32_t) { last.addr = -std::uint64_t{4}; });
}

// The provider is asked for 32 at a time.
TEST(Adapter, FillsALargePollAcrossBatchesAndAFailure) {
  const auto [requester, responder] = Pair{{.qp = {.capacity = {128, 4, 1, 1}}, .cq_depth = 128}};
  ASSERT_TRUE(carries_a_message(requester, responder));
  for (std::uint64_t id = 0; id < 110; ++id) {
    ibv_sge segment = requester.buffer.segment(0, 8);
    if (id == 40) --segment.addr;
    requester.qp.post({id, IBV_WR_RDMA_WRITE, {segment}, responder.buffer.remote()});
  }
  Sleep(500);
  std::array<ibv_wc, 128> taken{};
  ASSERT_EQ(ibv_poll_cq(requester.sends.get(), 33, taken.data()), 33);
  ASSERT_EQ(ibv_poll_cq(requester.sends.get(), 95, &taken[33]), 77);
  for (std::uint64_t id = 0; id < 40; ++id) EXPECT_THAT(taken[id], Succeeded(id));
  EXPECT_THAT(taken[40], Failed(40, IBV_WC_LOC_PROT_ERR));
  for (std::uint64_t id = 41; id < 110; ++id)
    EXPECT_THAT(taken[id], Failed(id, IBV_WC_WR_FLUSH_ERR));
}

// Whichever of the two is the one to call, one order makes it call too early.
TEST(Rendezvous, HoldsSendsUntilALatePeerIsThere) {
  for (const bool first_is_early : {true, false}) {
    Endpoint first;
    Endpoint second;
    Endpoint& early = first_is_early ? first : second;
    Endpoint& late = first_is_early ? second : first;
    early.qp.connect(late.qp.address());
    auto scratch = pattern(48, 1);
    const ibv_sge unregistered{reinterpret_cast<std::uintptr_t>(scratch.data()), 48, 0};
    early.qp.post({0,
                   IBV_WR_RDMA_WRITE,
                   {unregistered},
                   late.buffer.remote(),
                   IBV_SEND_SIGNALED | IBV_SEND_INLINE});
    fill(scratch, 2);
    early.qp.post({1, IBV_WR_RDMA_READ, {early.buffer.segment(0, 48)}, late.buffer.remote()});
    ASSERT_THAT(early.sends.stragglers(), IsEmpty());

    late.qp.connect(early.qp.address());
    ASSERT_TRUE(in_order(early.sends.take(2), 2));
    EXPECT_TRUE(holds_only(early.buffer.bytes(), 0, pattern(48, 1)));
  }
}

TEST(Rendezvous, HoldsNoMoreThanTheQueueAndFlushesThemInOrder) {
  Endpoint requester{{.qp = {.capacity = {8, 8, 1, 1}}}};
  const Endpoint absent;
  requester.qp.connect(absent.qp.address());
  for (std::uint64_t id = 0; id < 8; ++id) requester.qp.post({.id = id, .flags = 0});
  EXPECT_EQ(requester.qp.try_post({Request{}}), (Posted{ENOMEM, 0}));
  requester.sends.arm();
  requester.qp.move_to(IBV_QPS_ERR);
  EXPECT_EQ(next_notification(requester.channel.get()), requester.sends.get());
  EXPECT_TRUE(in_order(requester.sends.take(8), 8, IBV_WC_WR_FLUSH_ERR));
}

TEST(Rendezvous, AdmitsOnlyThePeerThatIsNamed) {
  Endpoint stranger;
  Endpoint responder;
  Endpoint other_stranger;
  Endpoint requester;
  responder.qp.connect(requester.qp.address());
  for (Endpoint* unwanted : {&stranger, &other_stranger}) {
    unwanted->qp.connect(responder.qp.address());
    fill(unwanted->buffer.bytes(), 1);
    unwanted->qp.post(
        {1, IBV_WR_RDMA_WRITE, {unwanted->buffer.segment(0, 8)}, responder.buffer.remote()});
    EXPECT_THAT(unwanted->sends.stragglers(), IsEmpty());
  }
  requester.qp.connect(responder.qp.address());
  EXPECT_TRUE(carries_a_message(requester, responder));
  EXPECT_TRUE(is_blank(responder.buffer.bytes()));
}

TEST(Rendezvous, RefusesANumberThatNoSuchDeviceGives) {
  const Endpoint endpoint;
  endpoint.qp.modify(endpoint.qp.to_init());
  EXPECT_EQ(endpoint.qp.try_modify(endpoint.qp.to_rtr({endpoint.device.gid(), 0x11, 0})), EINVAL);
}

TEST(Rendezvous, WorksOverIpv6) {
  const Target ipv6{default_target().device, 4};
  Endpoint requester{{}, ipv6};
  Endpoint responder{{}, ipv6};
  ASSERT_EQ(requester.device.gid().raw[10], 0);
  connect(requester.qp, responder.qp);
  EXPECT_TRUE(carries_a_message(requester, responder));
}

// With ANYVERBS_ND_IMMEDIATE and ANYVERBS_ND_WAIT_FOR_RECEIVE.

// The receiver never polls its send queue, and each mailbox wraps many times.
TEST(OptIn, StreamsBothKindsOfMessageThroughTwoReceives) {
  constexpr std::uint32_t kMessages = 1000;
  const auto [requester, responder] = Pair{{.qp = {.capacity = {16, 2, 1, 1}}, .cq_depth = 16}};
  const auto opcode = [](std::uint32_t id) {
    return std::array{IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM}[id % 3];
  };
  auto sender = std::async(std::launch::async, [&, &from = requester, &to = responder] {
    for (std::uint32_t id = 0; id < kMessages + 16; ++id) {
      if (id >= 16) {
        ASSERT_THAT(from.sends.next(), Succeeded(id - 16));
      }
      if (id >= kMessages) continue;
      from.qp.post({id,
                    opcode(id),
                    {from.buffer.segment(0, id)},
                    to.buffer.remote(),
                    IBV_SEND_SIGNALED,
                    ~id});
    }
  });
  const ibv_sge room = responder.buffer.segment(0, kMessages);
  for (std::uint32_t id = 0; id < 2; ++id) responder.qp.receive({id, {room}});
  for (std::uint32_t id = 0; id < kMessages; ++id) {
    const ibv_wc_opcode kind = id % 3 == 1 ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM;
    ASSERT_THAT(responder.receives.next(),
                id % 3 == 0 ? Received(id, id) : ReceivedImmediate(id, kind, id, ~id));
    responder.qp.receive({id + 2, {room}});
  }
  sender.get();
  EXPECT_THAT(responder.sends.stragglers(), IsEmpty());
}

TEST(OptIn, WakesASenderThatSleepsAndNotAReceiverThatOnlyPosts) {
  const auto [requester, responder] = Pair{};
  requester.sends.arm();
  responder.sends.arm();
  requester.qp.post({.id = 1});
  ASSERT_FALSE(readable(requester.channel->fd, Duration{300}));
  responder.qp.receive({2});
  EXPECT_EQ(next_notification(requester.channel.get()), requester.sends.get());
  EXPECT_FALSE(readable(responder.channel->fd, kQuiet));
}

}  // namespace
}  // namespace anyverbs::test
