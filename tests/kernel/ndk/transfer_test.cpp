#include "fixture.h"

namespace ndk_test {
namespace {

using Transfer = Connected;

TEST_F(Transfer, SendGathersAndScatters) {
  const NDK_SGE into[] = {server.sge(0, 1000), server.sge(2000, 9000)};
  const NDK_SGE from[] = {client.sge(5, 3000), client.sge(3005, 2000)};
  {
    const standin::AtDispatchLevel raised;
    ASSERT_OK(server.qp->Dispatch->NdkReceive(server.qp, tag(7), into, 2));
    ASSERT_OK(client.qp->Dispatch->NdkSend(client.qp, tag(8), from, 2, 0));
  }
  const NDK_RESULT_EX received = server.result();
  EXPECT_OK(received.Status);
  EXPECT_EQ(received.Type, NdkOperationTypeReceive);
  EXPECT_EQ(received.BytesTransferred, 5000U);
  EXPECT_EQ(received.RequestContext, tag(7));
  EXPECT_EQ(received.QPContext, &server);
  const NDK_RESULT_EX sent = client.result();
  EXPECT_EQ(sent.Type, NdkOperationTypeSend);
  EXPECT_EQ(sent.RequestContext, tag(8));
  EXPECT_EQ(server.memory.copy(0, 1000), client.memory.copy(5, 1000));
  EXPECT_EQ(server.memory.copy(2000, 4000), client.memory.copy(1005, 4000));
}

TEST_F(Transfer, SurvivesLossAndAFullTransport) {
  int dropped = 0;
  wire.set_capacity(4);
  wire.set_filter([&dropped, random = std::minstd_rand{1}](Wire::Packet&) mutable {
    return random() % 50 != 0 || ++dropped == 0;
  });
  const NDK_SGE all = client.sge(0, Buffer::kBytes);
  for (unsigned round = 1; round <= 4; ++round) {
    client.memory.scramble(round);
    const std::vector<std::uint8_t> written = client.memory.copy();
    EXPECT_OK(client.write(all, server.memory.address(0), server.token()));
    client.memory.scramble(99);
    EXPECT_OK(client.read(all, server.memory.address(0), server.token()));
    EXPECT_EQ(client.memory.copy(), written);
  }
  wire.set_filter({});
  EXPECT_GT(dropped, 0);
}

TEST_F(Transfer, InlineDataNeedsNoTokenAndIsCopiedAtOnce) {
  char text[] = "inline";
  NDK_SGE from{};
  from.VirtualAddress = text;
  from.Length = sizeof text;
  ASSERT_OK(client.send(from, NDK_OP_FLAG_INLINE));
  text[0] = 'X';
  ASSERT_OK(server.outcome(server.receive(server.sge(0, 64))));
  EXPECT_STREQ(reinterpret_cast<char*>(server.memory.at(0)), "inline");
  EXPECT_EQ(client.send(client.sge(0, 4096), NDK_OP_FLAG_INLINE), STATUS_INVALID_PARAMETER);
}

TEST_F(Transfer, InlineDataMayHaveAnyNumberOfSegments) {
  std::vector<NDK_SGE> from;
  for (ULONG at = 0; at < 64; ++at) from.push_back(client.sge(at, 1));
  const auto send = [&](ULONG flags) {
    return client.qp->Dispatch->NdkSend(client.qp, nullptr, from.data(), from.size(), flags);
  };
  EXPECT_EQ(send(0), STATUS_INVALID_PARAMETER);
  ASSERT_OK(send(NDK_OP_FLAG_INLINE));
  ASSERT_OK(server.outcome(server.receive(server.sge(0, 64))));
  EXPECT_EQ(server.memory.copy(0, 64), client.memory.copy(0, 64));
  for (const ULONG bytes : {2U, 4096U, ~0U}) {
    from.back().Length = bytes;
    EXPECT_EQ(send(NDK_OP_FLAG_INLINE), STATUS_INVALID_PARAMETER);
  }
}

TEST_F(Transfer, AReadIgnoresLocalInvalidationWhichIsNotAdvertised) {
  const NDK_SGE into = server.sge(0, 8);
  ASSERT_OK(server.outcome(server.qp->Dispatch->NdkRead(server.qp, nullptr, &into, 1,
                                                        client.memory.address(0), client.token(),
                                                        NDK_OP_FLAG_RDMA_READ_LOCAL_INVALIDATE)));
  EXPECT_EQ(server.memory.copy(0, 8), client.memory.copy(0, 8));
}

TEST_F(Transfer, SilentSuccessGivesNoResult) {
  for (int count = 0; count < 2; ++count) ASSERT_OK(server.receive(server.sge(0, 8)));
  ASSERT_OK(client.send(client.sge(0, 8), NDK_OP_FLAG_SILENT_SUCCESS, tag(1)));
  ASSERT_OK(client.send(client.sge(0, 8), 0, tag(2)));
  EXPECT_EQ(client.result().RequestContext, tag(2));
}

TEST_F(Transfer, ADeferredRequestGoesWhenTheNextIsRefused) {
  ASSERT_OK(server.receive(server.sge(0, 8)));
  ASSERT_OK(client.send(client.sge(0, 8), NDK_OP_FLAG_DEFER));
  EXPECT_EQ(client.qp->Dispatch->NdkSend(client.qp, nullptr, nullptr, 1, 0),
            STATUS_INVALID_PARAMETER);
  EXPECT_OK(server.result().Status);
}

TEST_F(Transfer, AFullQueueRefuses) {
  for (ULONG count = 0; count < Side::kDepth; ++count) ASSERT_OK(server.receive(server.sge(0, 8)));
  EXPECT_EQ(server.receive(server.sge(0, 8)), STATUS_INSUFFICIENT_RESOURCES);
}

TEST_F(Transfer, AMessageTooLongBreaksTheConnection) {
  ASSERT_OK(server.receive(server.sge(0, 8)));
  EXPECT_EQ(client.outcome(client.send(client.sge(0, 9))), STATUS_REMOTE_RESOURCES);
  EXPECT_EQ(server.result().Status, STATUS_BUFFER_OVERFLOW);
  EXPECT_EQ(*server.memory.at(8), 0);
  EXPECT_OK(client.disconnected.wait());
  EXPECT_OK(server.disconnected.wait());
}

TEST_F(Transfer, FlushCancelsEachRequestInOrder) {
  for (int each = 1; each <= 3; ++each) ASSERT_OK(server.receive(server.sge(0, 8), tag(each)));
  server.qp->Dispatch->NdkFlush(server.qp);
  for (int each = 1; each <= 3; ++each) {
    const NDK_RESULT_EX result = server.result();
    EXPECT_EQ(result.Status, STATUS_CANCELLED);
    EXPECT_EQ(result.RequestContext, tag(each));
  }
}

TEST_F(Transfer, DamagedPacketsStayWithinWhatWasGranted) {
  std::vector<Wire::Packet> seen;
  wire.set_filter([&](Wire::Packet& packet) { return seen.push_back(packet), true; });
  close(server.mr);
  ASSERT_OK(server.enrol(server.memory.describe(4096, 4096), 4096, kAllRights, server.mr));
  ASSERT_OK(client.write(client.sge(0, 3000), server.memory.address(4096), server.token()));
  ASSERT_OK(client.read(client.sge(0, 3000), server.memory.address(4096), server.token()));
  ASSERT_OK(other.open(near.adapter));
  ASSERT_EQ(other.start_connect(kService), STATUS_PENDING);
  ASSERT_OK(server.requests.wait());
  wire.set_filter({});

  std::minstd_rand random{7};
  for (int round = 0; round < 20'000; ++round) {
    Wire::Packet packet = seen[random() % seen.size()];
    const std::size_t header = std::min<std::size_t>(packet.bytes.size(), 128);
    for (int count = 0; count < 2; ++count) packet.bytes[random() % header] = std::byte(random());
    if (round % 8 == 0) packet.bytes.resize(random() % packet.bytes.size());
    packet.bytes.shrink_to_fit();
    far.provider->receive(packet.route, packet.bytes);
  }
  far.unload();
  std::memset(server.memory.at(4096), 0, 4096);
  EXPECT_TRUE(server.memory.is_blank());
}

}  // namespace
}  // namespace ndk_test
