// Programs unmap memory before they deregister it.
#include "common.h"

namespace anyverbs::test {
namespace {

constexpr std::size_t kSize = 64 * kKiB;

// Registered memory whose second half has since been taken away. The addresses stay reserved, so
// that nothing else comes to lie there.
class HalfGone : private Pages, public Region {
 public:
  explicit HalfGone(ibv_pd* pd) : Pages{kSize}, Region{pd, Pages::bytes()} {
    replace_pages(Pages::bytes().subspan(kSize / 2), PageAccess::kNone);
  }
};

class AnyLinkUnmapped : public testing::Test {
 protected:
  AnyLinkUnmapped() {
    // Long enough for shortcuts to have opened.
    for (int round = 0; round < 200; ++round) {
      requester.run(write_of(requester, 8, responder.buffer.remote()));
    }
  }

  const Pair pair;
  const Endpoint& requester = pair.requester;
  const Endpoint& responder = pair.responder;
};

TEST_F(AnyLinkUnmapped, SourceOfASend) {
  const HalfGone source{requester.device.pd()};
  responder.qp.receive({0, {responder.buffer.segment(0, kSize)}});
  EXPECT_THAT(requester.run({.local = {source.segment(0, kSize)}}), Failed(0, IBV_WC_LOC_PROT_ERR));
}

TEST_F(AnyLinkUnmapped, SourceOfAWrite) {
  const HalfGone source{requester.device.pd()};
  EXPECT_THAT(requester.run({.opcode = IBV_WR_RDMA_WRITE,
                             .local = {source.segment(0, kSize)},
                             .remote = responder.buffer.remote()}),
              Failed(0, IBV_WC_LOC_PROT_ERR));
}

TEST_F(AnyLinkUnmapped, SinkOfARead) {
  const HalfGone sink{requester.device.pd()};
  EXPECT_THAT(requester.run({.opcode = IBV_WR_RDMA_READ,
                             .local = {sink.segment(0, kSize)},
                             .remote = responder.buffer.remote()}),
              Failed(0, IBV_WC_LOC_PROT_ERR));
}

TEST_F(AnyLinkUnmapped, Receive) {
  const HalfGone sink{responder.device.pd()};
  responder.qp.receive({1, {sink.segment(0, kSize)}});
  EXPECT_THAT(requester.run(send_of(requester, kSize)), Failed(0, IBV_WC_REM_OP_ERR));
  EXPECT_THAT(responder.receives.next(), Failed(1, IBV_WC_LOC_PROT_ERR));
}

TEST_F(AnyLinkUnmapped, TargetOfAWrite) {
  const HalfGone target{responder.device.pd()};
  EXPECT_THAT(requester.run(write_of(requester, kSize, target.remote())),
              Failed(0, IBV_WC_REM_ACCESS_ERR));
}

TEST_F(AnyLinkUnmapped, SourceOfARead) {
  const HalfGone source{responder.device.pd()};
  EXPECT_THAT(requester.run(read_of(requester, kSize, source.remote())),
              Failed(0, IBV_WC_REM_ACCESS_ERR));
}

// A few words are copied by other code than long messages are.
TEST_F(AnyLinkUnmapped, SourceOfAShortSend) {
  const HalfGone source{requester.device.pd()};
  responder.qp.receive({0, {responder.buffer.segment(0, 16)}});
  EXPECT_THAT(requester.run({.local = {source.segment(kSize / 2 - 8, 16)}}),
              Failed(0, IBV_WC_LOC_PROT_ERR));
}

TEST_F(AnyLinkUnmapped, ReceiveOfAShortSend) {
  const HalfGone sink{responder.device.pd()};
  responder.qp.receive({1, {sink.segment(kSize / 2 - 8, 16)}});
  EXPECT_THAT(requester.run(send_of(requester, 16)), Failed(0, IBV_WC_REM_OP_ERR));
  EXPECT_THAT(responder.receives.next(), Failed(1, IBV_WC_LOC_PROT_ERR));
}

TEST_F(AnyLinkUnmapped, TargetOfAnAtomic) {
  const HalfGone target{responder.device.pd()};
  EXPECT_THAT(requester.run({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                             .local = {requester.buffer.segment(0, 8)},
                             .remote = target.remote(kSize / 2)}),
              Failed(0, IBV_WC_REM_ACCESS_ERR));
}

}  // namespace
}  // namespace anyverbs::test
