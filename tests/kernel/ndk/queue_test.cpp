#include "fixture.h"

namespace ndk_test {
namespace {

class Notification : public Connected {
 protected:
  void arm(ULONG type) { server.cq->Dispatch->NdkArmCq(server.cq, type); }
  void deliver(ULONG flags = 0) {
    ASSERT_OK(server.receive(server.sge(0, 8)));
    ASSERT_OK(client.outcome(client.send(client.sge(0, 8), flags)));
  }
  int notifications() { return settle(), server.notified.count.load(); }
};

TEST_F(Notification, ComesOnceForEachArming) {
  arm(NDK_CQ_NOTIFY_ANY);
  EXPECT_EQ(notifications(), 0);
  deliver();
  EXPECT_OK(server.notified.wait());
  deliver();
  EXPECT_EQ(notifications(), 1);
}

TEST_F(Notification, ComesAtOnceForAResultThatIsNewSinceTheLast) {
  deliver();
  arm(NDK_CQ_NOTIFY_ANY);
  EXPECT_OK(server.notified.wait());
  arm(NDK_CQ_NOTIFY_ANY);
  EXPECT_EQ(notifications(), 1);
}

TEST_F(Notification, CanWaitForASolicitedMessage) {
  arm(NDK_CQ_NOTIFY_SOLICITED);
  deliver();
  EXPECT_EQ(notifications(), 0);
  deliver(NDK_OP_FLAG_SEND_AND_SOLICIT_EVENT);
  EXPECT_OK(server.notified.wait());
}

TEST_F(Notification, TellsOfOverflow) {
  ASSERT_OK(server.cq->Dispatch->NdkResizeCq(server.cq, 2, nullptr, nullptr));
  arm(NDK_CQ_NOTIFY_ERRORS);
  deliver();
  EXPECT_EQ(notifications(), 0);
  for (ULONG count = 1; count < Side::kDepth; ++count) ASSERT_OK(server.receive(server.sge(0, 8)));
  server.qp->Dispatch->NdkFlush(server.qp);
  EXPECT_EQ(server.notified.wait(), STATUS_BUFFER_OVERFLOW);
}

TEST_F(Notification, ResizingKeepsResults) {
  deliver();
  deliver();
  EXPECT_EQ(server.cq->Dispatch->NdkResizeCq(server.cq, 1, nullptr, nullptr),
            STATUS_BUFFER_OVERFLOW);
  ASSERT_OK(server.cq->Dispatch->NdkResizeCq(server.cq, 500, nullptr, nullptr));
  NDK_RESULT results[3];
  EXPECT_EQ(server.cq->Dispatch->NdkGetCqResults(server.cq, results, 3), 2U);
}

TEST_F(Notification, ResultsOutliveTheirQueuePair) {
  deliver();
  ASSERT_OK(server.receive(server.sge(0, 8)));
  close(server.connector);
  close(server.qp);
  for (const NTSTATUS status : {STATUS_SUCCESS, STATUS_CANCELLED}) {
    const NDK_RESULT_EX result = server.result();
    EXPECT_EQ(result.Status, status);
    EXPECT_EQ(result.QPContext, &server);
  }
}

using SharedReceives = Listening;

TEST_F(SharedReceives, ServeInOrderAcrossAResizeAndWarnWhenLow) {
  const NDK_PD_DISPATCH& domain = *server.pd->Dispatch;
  NDK_SRQ* shared = nullptr;
  ASSERT_OK(domain.NdkCreateSrq(server.pd, 2, 1, 0, Calls::with_status, &first, nullptr, nullptr,
                                nullptr, &shared));
  ASSERT_OK(domain.NdkCreateQpWithSrq(server.pd, server.cq, server.cq, shared, tag(9), 1, 1, 0,
                                      nullptr, nullptr, &server.qp));
  connect(client, server);
  const auto post = [&](int number) {
    const NDK_SGE into = server.sge(8 * number, 8);
    return shared->Dispatch->NdkSrqReceive(shared, tag(number), &into, 1);
  };
  ASSERT_OK(post(0));
  ASSERT_OK(post(1));
  EXPECT_EQ(post(2), STATUS_INSUFFICIENT_RESOURCES);
  ASSERT_OK(shared->Dispatch->NdkModifySrq(shared, 8, 2, nullptr, nullptr));
  ASSERT_OK(post(2));
  for (int number = 0; number < 3; ++number) {
    ASSERT_OK(client.outcome(client.send(client.sge(8 * number, 8))));
    const NDK_RESULT_EX result = server.result();
    EXPECT_EQ(result.RequestContext, tag(number));
    EXPECT_EQ(result.QPContext, tag(9));
    if (number == 1) {
      EXPECT_OK(first.wait());
    }
    settle();
    EXPECT_EQ(first.count, number == 0 ? 0 : 1);
  }
  EXPECT_EQ(server.memory.copy(0, 24), client.memory.copy(0, 24));
  ASSERT_OK(shared->Dispatch->NdkModifySrq(shared, 0, 1, nullptr, nullptr));
  EXPECT_OK(first.wait());
}

using Limits = Listening;

TEST_F(Limits, WhatIsAdvertisedCanBeHadAndNoMore) {
  NDK_ADAPTER_INFO info;
  ULONG bytes = 0;
  const NDK_ADAPTER_DISPATCH& calls = *near.adapter->Dispatch;
  ASSERT_EQ(calls.NdkQueryAdapterInfo(near.adapter, &info, &bytes), STATUS_BUFFER_TOO_SMALL);
  ASSERT_OK(calls.NdkQueryAdapterInfo(near.adapter, &info, &bytes));
  EXPECT_OK(client.make_cq(info.MaxCqDepth));
  EXPECT_EQ(client.make_cq(info.MaxCqDepth + 1), STATUS_INVALID_PARAMETER);
  const std::array most{info.MaxReceiveQueueDepth, info.MaxInitiatorQueueDepth,
                        info.MaxReceiveRequestSge, info.MaxInitiatorRequestSge,
                        info.MaxInlineDataSize};
  for (std::size_t past = 0; past <= most.size(); ++past) {
    auto asked = most;
    if (past < most.size()) ++asked[past];
    EXPECT_EQ(client.pd->Dispatch->NdkCreateQp(client.pd, client.cq, client.cq, nullptr, asked[0],
                                               asked[1], asked[2], asked[3], asked[4], nullptr,
                                               nullptr, &client.qp),
              asked == most ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER);
  }
  EXPECT_EQ(info.AdapterFlags & NDK_ADAPTER_FLAG_CQ_INTERRUPT_MODERATION_SUPPORTED, 0U);
  EXPECT_EQ(client.cq->Dispatch->NdkControlCqInterruptModeration(client.cq, 1, 1),
            STATUS_NOT_SUPPORTED);
}

TEST_F(Limits, AnOlderKitsStructureIsFilledAndNoMore) {
  NDK_ADAPTER_INFO info{};
  ULONG bytes = 96;
  ASSERT_OK(near.adapter->Dispatch->NdkQueryAdapterInfo(near.adapter, &info, &bytes));
  EXPECT_EQ(info.MaxCallerData, 56U);
  EXPECT_EQ(info.RdmaTechnology, NdkUndefined);
  bytes = 104;
  ASSERT_OK(near.adapter->Dispatch->NdkQueryAdapterInfo(near.adapter, &info, &bytes));
  EXPECT_EQ(info.RdmaTechnology, NdkRoCEv2);
}

TEST_F(Limits, AnotherAdaptersQueueIsRefused) {
  client.cq = server.cq;
  EXPECT_EQ(client.make_qp(), STATUS_INVALID_PARAMETER);
}

}  // namespace
}  // namespace ndk_test
