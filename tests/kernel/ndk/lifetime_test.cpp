// Closing, unloading, and want of memory.
#include "fixture.h"
#include "ndk/randomness.h"

namespace ndk_test {
namespace {

using Closing = Connected;

TEST_F(Closing, WaitsForSuccessors) {
  ASSERT_EQ(start_close(server.pd, first), STATUS_PENDING);
  ASSERT_EQ(start_close(server.cq, second), STATUS_PENDING);
  ASSERT_EQ(start_close(server.qp, third), STATUS_PENDING);
  settle();
  EXPECT_EQ(first.count + second.count + third.count, 0);
  close(server.connector);
  EXPECT_OK(third.wait());
  EXPECT_OK(second.wait());
  settle();
  EXPECT_EQ(first.count, 0);
  close(server.mr);
  EXPECT_OK(first.wait());
}

TEST_F(Closing, FromAnObjectsOwnCallbackCompletesAfterIt) {
  struct Closer {
    NDK_CQ* cq;
    Calls closed;
    std::atomic<NTSTATUS> returned = STATUS_UNSUCCESSFUL;
    std::atomic<int> closed_too_soon = -1;
  } closer;
  const auto on_result = [](void* context, NTSTATUS) {
    auto& self = *static_cast<Closer*>(context);
    self.returned = start_close(self.cq, self.closed);
    settle();
    self.closed_too_soon = self.closed.count.load();
  };
  ASSERT_OK(far.adapter->Dispatch->NdkCreateCq(far.adapter, 4, on_result, &closer, nullptr, nullptr,
                                               nullptr, &closer.cq));
  server.cq = closer.cq;
  ASSERT_OK(server.make_qp());
  ASSERT_OK(server.receive(server.sge(0, 8)));
  close(server.qp);
  server.cq->Dispatch->NdkArmCq(server.cq, NDK_CQ_NOTIFY_ANY);
  ASSERT_OK(closer.closed.wait());
  EXPECT_EQ(closer.returned, STATUS_PENDING);
  EXPECT_EQ(closer.closed_too_soon, 0);
}

TEST_F(Closing, AConnectorCancelsItsRequestFirst) {
  ASSERT_OK(other.open(near.adapter));
  ASSERT_EQ(other.start_connect({{10, 0, 0, 3}, 1}), STATUS_PENDING);
  close(other.connector);
  EXPECT_EQ(other.done.count, 1);
  EXPECT_EQ(other.done.status, STATUS_CANCELLED);
}

TEST_F(Closing, AnAdapterLeavesTheHostsOthersWorking) {
  NDK_ADAPTER* adapter = nullptr;
  ASSERT_OK(far.provider->open_adapter(1, &adapter));
  const std::size_t live = standin::live_count();
  ASSERT_OK(other.open(adapter));
  ASSERT_OK(other.listen({{}, 1}));
  far.provider->close_adapter(adapter);
  EXPECT_TRUE(eventually([&] { return standin::live_count() == live - 1; }));
  EXPECT_OK(client.write(client.sge(0, 8), server.memory.address(0), server.token()));
}

TEST_F(Closing, AnAdapterDisconnectsItsPeers) {
  far.provider->close_adapter(far.adapter);
  EXPECT_OK(client.disconnected.wait());
}

// The fixture finds any leak.
TEST_F(Closing, UnloadingCompletesEachPendingRequestOnce) {
  Side calling;
  Side accepting;
  ASSERT_OK(calling.open(far.adapter));
  ASSERT_EQ(calling.start_connect({{10, 0, 0, 3}, 1}), STATUS_PENDING);
  ASSERT_OK(accepting.open(far.adapter));
  ASSERT_OK(accepting.listen({{}, 2}));
  ASSERT_OK(other.open(near.adapter));
  ASSERT_EQ(other.start_connect({kServerHost, 2}), STATUS_PENDING);
  ASSERT_OK(accepting.requests.wait());
  ASSERT_EQ(accepting.start_accept(), STATUS_PENDING);
  ASSERT_EQ(start_close(accepting.listener, first), STATUS_PENDING);
  ASSERT_EQ(start_close(server.pd, second), STATUS_PENDING);
  const NDK_SGE all = client.sge(0, Buffer::kBytes);
  for (ULONG count = 0; count < Side::kDepth; ++count) {
    ASSERT_OK(client.qp->Dispatch->NdkWrite(client.qp, nullptr, &all, 1, server.memory.address(0),
                                            server.token(), 0));
  }
  far.unload();
  for (const Calls* const each : {&calling.done, &accepting.done, &first, &second}) {
    EXPECT_EQ(each->count, 1);
  }
  EXPECT_EQ(calling.done.status, STATUS_CANCELLED);
  EXPECT_EQ(accepting.done.status, STATUS_CANCELLED);
}

// The packet is answered at once, and the answer awaits the end of the batch.
TEST_F(Closing, ATransportMayGoInTheMiddleOfABatch) {
  Wire::Packet request;
  std::atomic<bool> is_caught = false;
  wire.set_filter([&](Wire::Packet& packet) {
    request = packet;
    is_caught = true;
    return false;
  });
  ASSERT_OK(other.open(near.adapter));
  ASSERT_EQ(other.start_connect({kServerHost, 1}), STATUS_PENDING);
  ASSERT_TRUE(eventually([&] { return is_caught.load(); }));
  wire.set_filter({});
  settle();
  far.provider->receive(request.route, request.bytes, true);
  far.unload();
}

// False once a call has failed, which it may do only for want of memory.
bool went_well(NTSTATUS status) {
  const bool is_good = status == STATUS_SUCCESS || status == STATUS_PENDING;
  EXPECT_TRUE(is_good || (standin::allocation_failed() && status != STATUS_TIMEOUT)) << status;
  return is_good;
}

bool use_everything(Side& side) {
  const NDK_PD_DISPATCH& domain = *side.pd->Dispatch;
  NDK_SRQ* shared = nullptr;
  NDK_MW* window = nullptr;
  NDK_MR* region = nullptr;
  MDL* const chain = side.memory.describe(0, 100);
  if (chain != nullptr) chain->Next = side.memory.describe(100, 100);
  return chain != nullptr && chain->Next != nullptr &&
         went_well(side.enrol(chain, 200, kAllRights, region)) &&
         went_well(domain.NdkCreateMr(side.pd, TRUE, nullptr, nullptr, &region)) &&
         went_well(
             region->Dispatch->NdkInitializeFastRegisterMr(region, 4, TRUE, nullptr, nullptr)) &&
         went_well(domain.NdkCreateMw(side.pd, nullptr, nullptr, &window)) &&
         went_well(domain.NdkCreateSrq(side.pd, 2, 1, 0, nullptr, nullptr, nullptr, nullptr,
                                       nullptr, &shared)) &&
         went_well(shared->Dispatch->NdkModifySrq(shared, 9, 0, nullptr, nullptr)) &&
         went_well(side.cq->Dispatch->NdkResizeCq(side.cq, 999, nullptr, nullptr));
}

using Scarcity = standin::KernelTest;

TEST_F(Scarcity, EachAllocationMayFail) {
  bool has_run_whole = false;
  const std::size_t allocations = standin::fail_each_allocation([&] {
    Side client;
    Side server;
    Wire wire;
    const Station near{wire, kClientHost};
    const Station far{wire, kServerHost};
    has_run_whole =
        near.adapter != nullptr && far.adapter != nullptr && went_well(client.open(near.adapter)) &&
        went_well(server.open(far.adapter)) && use_everything(server) &&
        went_well(server.listen(kService)) && went_well(client.start_connect(kService)) &&
        eventually([&] { return server.requests.count != 0 || standin::allocation_failed(); }) &&
        server.requests.count != 0 && went_well(server.start_accept()) &&
        went_well(client.done.wait()) && went_well(client.complete_connect()) &&
        went_well(server.done.wait()) &&
        went_well(client.write(client.sge(0, 5000), server.memory.address(0), server.token()));
  });
  EXPECT_TRUE(has_run_whole);
  EXPECT_GT(allocations, 40U);
}

// RFC 8439, appendix A.1, vectors 1 and 2.
TEST(KeyStream, IsChaCha20) {
  anyverbs::ndk::KeyStream stream{{}};
  std::array<std::uint32_t, 17> words;
  for (std::uint32_t& each : words) each = stream.next_random();
  EXPECT_EQ(words[0], 0xADE0'B876);
  EXPECT_EQ(words[15], 0x8665'EEB2);
  EXPECT_EQ(words[16], 0xBEE7'079F);
}

}  // namespace
}  // namespace ndk_test
