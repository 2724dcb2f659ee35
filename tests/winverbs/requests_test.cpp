// What only WinVerbs has of posting. Plain transfers are tested for all interfaces together.
#include "fixture.h"

namespace winverbs_tests {
namespace {

TEST_F(WinVerbs, PostSendTakesALongListAndNamesTheFirstThatFails) {
  ASSERT_NO_FATAL_FAILURE(connect());
  constexpr std::string_view kText = "twenty bytes of text";
  client.holding(kText);
  std::array<WV_SGE, kText.size() + 1> segments{};
  std::array<WV_SEND_REQUEST, kText.size() + 1> list{};
  for (std::size_t at = 0; at < kText.size(); ++at) {
    segments[at] = client.part(at, 1);
    list[at] = {.WrId = at,
                .pNext = &list[at + 1],
                .pSgl = &segments[at],
                .nSge = 1,
                .Opcode = WvRdmaWrite,
                .Wr = {.Rdma = {server.remote(at), server.keys.Rkey}}};
  }
  list.back().Opcode = WvReceive;
  WV_SEND_REQUEST* failed = nullptr;
  EXPECT_EQ(client.pair->PostSend(list.data(), &failed), WV_INVALID_PARAMETER);
  EXPECT_EQ(failed, &list.back());
  for (std::size_t at = 0; at < kText.size(); ++at) {
    const WV_COMPLETION done = client.next();
    ASSERT_EQ(done.Status, WvWcSuccess);
    EXPECT_EQ(done.WrId, at);
    EXPECT_EQ(done.Opcode, WvRdmaWrite);
  }
  EXPECT_EQ(server.text(0, kText.size()), kText);
}

TEST_F(WinVerbs, OnlySignaledSendsCompleteAndInlineDataNeedsNoKey) {
  WV_QP_CREATE shape = client.shape(WvQpTypeRc);
  shape.QpFlags = 0;
  ASSERT_OK(domain->CreateConnectQueuePair(&shape, into(client.pair)));
  ASSERT_NO_FATAL_FAILURE(connect());
  std::string text = "inline";
  WV_SGE unregistered{text.data(), 6, 0};
  ASSERT_OK(client.pair->Write(1, &unregistered, 1, WV_SEND_INLINE, 0, server.remote(0),
                               server.keys.Rkey));
  WV_SGE room = client.part(0, 6);
  ASSERT_OK(client.pair->Read(2, &room, 1, WV_SEND_SIGNALED | WV_SEND_FENCE, server.remote(0),
                              server.keys.Rkey));
  const WV_COMPLETION done = client.next();
  EXPECT_EQ(done.WrId, 2U);
  EXPECT_EQ(done.Opcode, WvRdmaRead);
  EXPECT_EQ(client.text(0, 6), "inline");
}

TEST_F(WinVerbs, AFullQueueIsOutOfResources) {
  const SIZE_T depth = attributes_of(*server.pair).ReceiveDepth;
  for (SIZE_T posted = 0; posted < depth; ++posted) expect_room();
  EXPECT_EQ(server.pair->PostReceive(0, nullptr, 0), WV_INSUFFICIENT_RESOURCES);
}

TEST_F(WinVerbs, SendsAndWritesCarryImmediateData) {
  ASSERT_NO_FATAL_FAILURE(connect());
  expect_room();
  expect_room();
  WV_SGE message = client.holding("data");
  ASSERT_OK_UNLESS_NETDIRECT(client.pair->Send(0, &message, 1, WV_SEND_IMMEDIATE, htonl(7)),
                             "NetworkDirect has no immediate data");
  ASSERT_OK(client.pair->Write(0, &message, 1, WV_SEND_IMMEDIATE, htonl(8), server.remote(100),
                               server.keys.Rkey));
  for (const auto& [opcode, value] : {std::pair{WvReceive, 7}, std::pair{WvReceiveRdmaWrite, 8}}) {
    const WV_COMPLETION received = server.next();
    EXPECT_EQ(received.Opcode, opcode);
    EXPECT_EQ(received.Flags, DWORD{WV_WC_IMMEDIATE});
    EXPECT_EQ(received.ImmediateData, htonl(value));
  }
  EXPECT_EQ(server.text(100, 4), "data");
}

TEST_F(WinVerbs, AtomicOperandsAreInNetworkOrder) {
  ASSERT_NO_FATAL_FAILURE(connect());
  UINT64 counter = 255;
  const NET64 address = net64(reinterpret_cast<UINT64>(&counter));
  WV_MEMORY_KEYS keys{};
  const DWORD access = is_netdirect() ? kRemoteAccess : WV_ACCESS_REMOTE_ATOMIC;
  ASSERT_OK(domain->RegisterMemory(&counter, sizeof counter, access, nullptr, &keys));
  WV_SGE old = client.part(0, 8);
  const auto expect_step = [&](WV_OPCODE opcode, UINT64 before, UINT64 after) {
    const WV_COMPLETION done = client.next();
    EXPECT_EQ(done.Status, WvWcSuccess);
    EXPECT_EQ(done.Opcode, opcode);
    EXPECT_EQ(std::memcmp(old.pAddress, &before, sizeof before), 0);
    EXPECT_EQ(counter, after);
  };
  ASSERT_OK_UNLESS_NETDIRECT(client.pair->FetchAdd(0, &old, 0, net64(1), address, keys.Rkey),
                             "NetworkDirect has no atomics");
  expect_step(WvFetchAdd, 255, 256);
  ASSERT_OK(client.pair->CompareExchange(0, &old, 0, net64(256), net64(9), address, keys.Rkey));
  expect_step(WvCompareExchange, 256, 9);
  WV_SEND_REQUEST listed{.pSgl = &old,
                         .nSge = 1,
                         .Opcode = WvCompareExchange,
                         .Wr = {.CompareExchange = {address, keys.Rkey, net64(9), net64(3)}}};
  ASSERT_OK(client.pair->PostSend(&listed, nullptr));
  expect_step(WvCompareExchange, 9, 3);
}

TEST_F(WinVerbs, AWindowOpensOnlyItsOwnRange) {
  ASSERT_NO_FATAL_FAILURE(connect());
  Held<IWVMemoryWindow> window;
  ASSERT_OK(domain->AllocateMemoryWindow(into(window)));
  NET32 rkey = 0;
  const auto bind = [&](UINT32 lkey) {
    return server.pair->BindMemoryWindow(window.get(), 5, lkey, WV_ACCESS_REMOTE_WRITE, 0,
                                         &server.memory[64], 8, &rkey);
  };
  EXPECT_EQ(bind(~server.keys.Lkey), WV_INVALID_HANDLE);
  ASSERT_OK(bind(server.keys.Lkey));
  const WV_COMPLETION bound = server.next();
  ASSERT_EQ(bound.Status, WvWcSuccess);
  EXPECT_EQ(bound.Opcode, WvBindWindow);
  EXPECT_EQ(bound.WrId, 5U);
  EXPECT_EQ(domain->DeregisterMemory(server.keys.Lkey, nullptr), WV_DEVICE_BUSY);

  WV_SGE message = client.holding("in range");
  ASSERT_OK(client.pair->Write(0, &message, 1, 0, 0, server.remote(64), rkey));
  ASSERT_EQ(client.next().Status, WvWcSuccess);
  ASSERT_OK(client.pair->Write(0, &message, 1, 0, 0, server.remote(65), rkey));
  EXPECT_EQ(client.next().Status, WvWcRemoteAccessError);
  EXPECT_EQ(server.text(64, 8), "in range");
  window.reset();
  EXPECT_OK(domain->DeregisterMemory(server.keys.Lkey, nullptr));
}

}  // namespace
}  // namespace winverbs_tests
