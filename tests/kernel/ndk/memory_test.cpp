#include "fixture.h"

namespace ndk_test {
namespace {

constexpr ULONG kPeersUse = NDK_OP_FLAG_ALLOW_REMOTE_READ | NDK_OP_FLAG_ALLOW_REMOTE_WRITE;

std::vector<NDK_LOGICAL_ADDRESS> pages_of(Side& side) {
  const NDK_ADAPTER_DISPATCH& calls = *side.adapter->Dispatch;
  ULONG bytes = 0;
  ULONG offset = 1;
  const auto build = [&](NDK_LOGICAL_ADDRESS_MAPPING* into) {
    return calls.NdkBuildLAM(side.adapter, side.memory.mdl, Buffer::kBytes, nullptr, nullptr, into,
                             &bytes, &offset);
  };
  EXPECT_EQ(build(nullptr), STATUS_BUFFER_TOO_SMALL);
  std::vector<char> room(bytes);
  auto* const mapping = reinterpret_cast<NDK_LOGICAL_ADDRESS_MAPPING*>(room.data());
  EXPECT_OK(build(mapping));
  EXPECT_EQ(offset, 0U);
  const NDK_LOGICAL_ADDRESS* const pages = mapping->AdapterPageArray;
  return {pages, pages + mapping->AdapterPageCount};
}

class Memory : public Connected {
 protected:
  // Any address will do for a fast region.
  static constexpr UINT64 kBase = 0x7000'0100;

  void make_fast(BOOLEAN remote_access = TRUE) {
    ASSERT_OK(server.pd->Dispatch->NdkCreateMr(server.pd, TRUE, nullptr, nullptr, &fast));
    ASSERT_OK(
        fast->Dispatch->NdkInitializeFastRegisterMr(fast, 4, remote_access, nullptr, nullptr));
  }
  NTSTATUS register_fast(const std::vector<int>& which, ULONG flags = kPeersUse) {
    const std::vector<NDK_LOGICAL_ADDRESS> all = pages_of(server);
    std::vector<NDK_LOGICAL_ADDRESS> pages;
    pages.reserve(which.size());
    for (const int each : which) pages.push_back(all.at(each));
    const standin::AtDispatchLevel raised;
    return server.qp->Dispatch->NdkFastRegister(
        server.qp, nullptr, fast, pages.size(), pages.data(), 0x100,
        pages.size() * PAGE_SIZE - 0x100, tag(kBase), flags);
  }
  UINT32 fast_token() { return fast->Dispatch->NdkGetRemoteTokenFromMr(fast); }
  void bind(ULONG flags = kPeersUse) {
    ASSERT_OK(server.pd->Dispatch->NdkCreateMw(server.pd, nullptr, nullptr, &window));
    ASSERT_OK(server.qp->Dispatch->NdkBind(server.qp, nullptr, server.mr, window,
                                           server.memory.at(100), 50, flags));
    window_token = window->Dispatch->NdkGetRemoteTokenFromMw(window);
    ASSERT_EQ(server.result().Type, NdkOperationTypeBind);
  }
  NTSTATUS invalidate(NDK_OBJECT_HEADER& subject) {
    return server.qp->Dispatch->NdkInvalidate(server.qp, nullptr, &subject, 0);
  }
  void expect_refused(UINT64 address, UINT32 token, ULONG bytes = 8) {
    const std::vector<std::uint8_t> before = server.memory.copy();
    EXPECT_EQ(client.write(client.sge(999, bytes), address, token), STATUS_REMOTE_RESOURCES);
    EXPECT_EQ(server.memory.copy(), before);
  }

  NDK_MR* fast = nullptr;
  NDK_MW* window = nullptr;
  UINT32 window_token = 0;
};

TEST_F(Memory, AChainOfMdlsIsOneRegion) {
  MDL* const chain = server.memory.describe(100, 5000);
  chain->Next = server.memory.describe(5100, 9000);
  ASSERT_OK(server.enrol(chain, 14'000, kAllRights, server.mr));
  ASSERT_OK(client.write(client.sge(0, 14'000), server.memory.address(100), server.token()));
  EXPECT_EQ(server.memory.copy(100, 14'000), client.memory.copy(0, 14'000));
  expect_refused(server.memory.address(14'093), server.token());
}

TEST_F(Memory, AChainWithAGapOrTooShortIsRefused) {
  MDL* const chain = server.memory.describe(0, 100);
  EXPECT_EQ(server.enrol(chain, 101, kAllRights, fast), STATUS_INVALID_PARAMETER);
  chain->Next = server.memory.describe(101, 100);
  EXPECT_EQ(server.enrol(chain, 200, kAllRights, fast), STATUS_INVALID_PARAMETER);
}

TEST_F(Memory, APeerHasOnlyTheRightsGiven) {
  ASSERT_OK(server.enrol(server.memory.mdl, 64, NDK_MR_FLAG_ALLOW_REMOTE_READ, server.mr));
  EXPECT_OK(client.read(client.sge(0, 64), server.memory.address(0), server.token()));
  expect_refused(server.memory.address(0), server.token());
}

TEST_F(Memory, AWrongLocalTokenIsAnAccessViolation) {
  NDK_SGE from = client.sge(0, 8);
  from.MemoryRegionToken ^= 1;
  EXPECT_EQ(client.write(from, server.memory.address(0), server.token()), STATUS_ACCESS_VIOLATION);
}

TEST_F(Memory, DeregistrationEndsAccess) {
  const UINT32 token = server.token();
  ASSERT_OK(server.mr->Dispatch->NdkDeregisterMr(server.mr, nullptr, nullptr));
  expect_refused(server.memory.address(0), token);
}

TEST_F(Memory, AnotherDomainsRegionIsOutOfReach) {
  ASSERT_OK(other.open(far.adapter));
  expect_refused(other.memory.address(0), other.token());
  EXPECT_TRUE(other.memory.is_blank());
}

TEST_F(Memory, ThePrivilegedTokenServesLogicalAddressesAndNoPeer) {
  NDK_SGE into{};
  into.LogicalAddress = pages_of(server).at(2);
  into.Length = 100;
  server.pd->Dispatch->NdkGetPrivilegedMemoryRegionToken(server.pd, &into.MemoryRegionToken);
  ASSERT_OK(server.read(into, client.memory.address(0), client.token()));
  EXPECT_EQ(server.memory.copy(2 * PAGE_SIZE, 100), client.memory.copy(0, 100));
  expect_refused(into.LogicalAddress.QuadPart, into.MemoryRegionToken);
}

TEST_F(Memory, FastRegistrationJoinsPagesInAnyOrder) {
  make_fast();
  ASSERT_OK(register_fast({5, 1}));
  const UINT32 token = fast_token();
  EXPECT_EQ(server.result().Type, NdkOperationTypeFastRegister);
  ASSERT_OK(client.write(client.sge(0, 4000), kBase, token));
  EXPECT_EQ(server.memory.copy(5 * PAGE_SIZE + 0x100, 3840), client.memory.copy(0, 3840));
  EXPECT_EQ(server.memory.copy(PAGE_SIZE, 160), client.memory.copy(3840, 160));
  ASSERT_OK(server.outcome(invalidate(fast->Header)));
  expect_refused(kBase, token);
}

TEST_F(Memory, QueuedRegistrationsKeepTheirOwnPagesAndTokens) {
  make_fast();
  std::vector<UINT32> tokens;
  for (int page = 0; page < 4; ++page) {
    if (page != 0) {
      ASSERT_OK(invalidate(fast->Header));
    }
    ASSERT_OK(register_fast({page}, kPeersUse | NDK_OP_FLAG_DEFER));
    NDK_SGE into{};
    into.VirtualAddress = tag(kBase);
    into.Length = 8;
    into.MemoryRegionToken = tokens.emplace_back(fast_token());
    // Behind a READ that is fenced, the later requests are still waiting when this one runs.
    ASSERT_OK(server.qp->Dispatch->NdkRead(server.qp, nullptr, &into, 1,
                                           client.memory.address(8 * page), client.token(), 0));
    ASSERT_OK(server.qp->Dispatch->NdkWrite(server.qp, nullptr, nullptr, 0, 0, 0,
                                            NDK_OP_FLAG_READ_FENCE));
  }
  for (int count = 0; count < 15; ++count) ASSERT_OK(server.result().Status) << count;
  for (ULONG page = 0; page < 4; ++page) {
    EXPECT_EQ(server.memory.copy(page * PAGE_SIZE + 0x100, 8), client.memory.copy(8 * page, 8));
  }
  EXPECT_OK(client.write(client.sge(0, 8), kBase, tokens[3]));
  expect_refused(kBase, tokens[2]);
}

TEST_F(Memory, FastRegistrationKeepsToWhatWasInitialised) {
  make_fast(FALSE);
  EXPECT_EQ(register_fast({0}), STATUS_ACCESS_VIOLATION);
  EXPECT_EQ(register_fast({0, 1, 2, 3, 4}, 0), STATUS_INVALID_PARAMETER);
  ASSERT_OK(server.outcome(register_fast({0}, 0)));
  EXPECT_EQ(server.outcome(register_fast({1}, 0)), STATUS_INVALID_DEVICE_REQUEST);
}

TEST_F(Memory, APeerInvalidatesWithItsSend) {
  make_fast();
  ASSERT_OK(server.outcome(register_fast({0})));
  const UINT32 token = fast_token();
  const NDK_SGE from = client.sge(0, 8);
  ASSERT_OK(server.receive(server.sge(0, 8)));
  ASSERT_OK(client.outcome(
      client.qp->Dispatch->NdkSendAndInvalidate(client.qp, nullptr, &from, 1, 0, token)));
  const NDK_RESULT_EX result = server.result();
  EXPECT_EQ(result.Type, NdkOperationTypeReceiveAndInvalidate);
  EXPECT_EQ(result.TypeSpecificCompletionOutput, token);
  ASSERT_OK(server.outcome(register_fast({1})));
  EXPECT_OK(client.write(from, kBase, fast_token()));
  expect_refused(kBase, token);
}

TEST_F(Memory, AWindowShowsOnlyItsRange) {
  bind();
  ASSERT_OK(client.write(client.sge(0, 50), server.memory.address(100), window_token));
  EXPECT_EQ(server.memory.copy(100, 50), client.memory.copy(0, 50));
  expect_refused(server.memory.address(100), window_token, 51);
}

TEST_F(Memory, AWindowEndsWithItsInvalidation) {
  bind();
  ASSERT_OK(invalidate(window->Header));
  EXPECT_EQ(server.result().Type, NdkOperationTypeInvalidate);
  expect_refused(server.memory.address(100), window_token);
}

TEST_F(Memory, AnObjectsTableIsTheConsumersToReplace) {
  const NDK_MR_DISPATCH regions = *server.mr->Dispatch;
  server.mr->Dispatch = &regions;
  bind();
  const NDK_MW_DISPATCH windows = *window->Dispatch;
  window->Dispatch = &windows;
  EXPECT_OK(server.outcome(invalidate(window->Header)));
  EXPECT_EQ(invalidate(server.cq->Header), STATUS_INVALID_PARAMETER);
}

TEST_F(Memory, AWindowEndsWithItsRegion) {
  bind();
  close(server.mr);
  expect_refused(server.memory.address(100), window_token);
}

TEST_F(Memory, ARegionOutlivesItsWindow) {
  bind();
  close(window);
  EXPECT_OK(client.write(client.sge(0, 8), server.memory.address(100), server.token()));
  expect_refused(server.memory.address(100), window_token);
}

}  // namespace
}  // namespace ndk_test
