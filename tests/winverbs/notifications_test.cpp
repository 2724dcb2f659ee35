// How requests end: events, packets, and the notifications of queues and devices.
#include "fixture.h"

namespace winverbs_tests {
namespace {

bool holds(IWVCompletionQueue& queue, SIZE_T wanted) {
  return eventually([&] {
    SIZE_T waiting = 0;
    return queue.Peek(&waiting) == WV_SUCCESS && waiting == wanted;
  });
}

TEST_F(WinVerbs, WhatSucceedsAtOnceStillSetsItsEvent) {
  WV_MEMORY_KEYS keys{};
  ASSERT_PENDS(domain->RegisterMemory(client.memory.data(), 8, 0, &first, &keys));
  EXPECT_OK(first.result());
  DWORD bytes = 0;
  EXPECT_OK(domain->GetOverlappedResult(&first, &bytes, TRUE));
  ASSERT_PENDS(domain->DeregisterMemory(keys.Lkey, &first));
  EXPECT_OK(first.result());
}

TEST_F(WinVerbs, EachKeptRequestSendsOnePacketAndNoOtherCallDoes) {
  HANDLE port = CreateIoCompletionPort(provider->GetFileHandle(), nullptr, 42, 0);
  ASSERT_NE(port, nullptr);
  const auto expect_packet = [&](OVERLAPPED& request, HRESULT status) {
    DWORD bytes = 0;
    ULONG_PTR key = 0;
    OVERLAPPED* ended = nullptr;
    EXPECT_EQ(GetQueuedCompletionStatus(port, &bytes, &key, &ended, kPatienceMs) != FALSE,
              status == WV_SUCCESS);
    EXPECT_EQ(ended, &request);
    EXPECT_EQ(key, 42U);
    EXPECT_EQ(domain->GetOverlappedResult(&request, &bytes, FALSE), status);
  };
  OVERLAPPED at_once{}, cancelled{}, refused{}, failed{};
  WV_MEMORY_KEYS keys{};
  ASSERT_OK(domain->RegisterMemory(client.memory.data(), 8, 0, nullptr, &keys));
  ASSERT_PENDS(domain->DeregisterMemory(keys.Lkey, &at_once));
  expect_packet(at_once, WV_SUCCESS);

  EXPECT_EQ(domain->DeregisterMemory(keys.Lkey, &failed), WV_INVALID_HANDLE);
  ASSERT_PENDS(client.queue->Notify(WvCqNextCompletion, &cancelled));
  EXPECT_EQ(client.queue->GetOverlappedResult(&cancelled, nullptr, FALSE), WV_PENDING);
  ASSERT_OK(client.queue->CancelOverlappedRequests());
  expect_packet(cancelled, WV_CANCELLED);

  listen();
  WV_CONNECT_PARAM asked = offer();
  ASSERT_PENDS(client.endpoint->Connect(client.pair.get(), &service.Sa, &asked, &refused));
  EXPECT_OK(listener->GetRequest(server.endpoint.get(), nullptr));
  EXPECT_OK(server.endpoint->Reject(nullptr, 0));
  expect_packet(refused, WV_CONNECTION_REFUSED);
  CloseHandle(port);
}

TEST_F(WinVerbs, NotifyEndsWithTheNextCompletionButNotForErrors) {
  ASSERT_NO_FATAL_FAILURE(connect());
  ASSERT_PENDS(server.queue->Notify(WvCqError, &second));
  for (int round = 0; round < 3; ++round) {
    ASSERT_PENDS(server.queue->Notify(WvCqNextCompletion, &first));
    EXPECT_TRUE(first.is_pending());
    expect_room();
    send("ping");
    ASSERT_OK(first.result());
    WV_COMPLETION received{};
    EXPECT_EQ(server.queue->Poll(&received, 1), 1U);
  }
  EXPECT_TRUE(second.is_pending());
  server.queue.reset();
  EXPECT_EQ(second.result(), WV_CANCELLED);
}

TEST_F(WinVerbs, ASolicitedNotifyWaitsForASolicitedMessage) {
  ASSERT_NO_FATAL_FAILURE(connect());
  ASSERT_PENDS(server.queue->Notify(WvCqSolicited, &first));
  expect_delivery();
  EXPECT_TRUE(first.is_pending());
  expect_room();
  send("look", WV_SEND_SOLICITED);
  EXPECT_OK(first.result());
}

TEST_F(WinVerbs, BatchNotifyWaitsForSoManyAndPeekTakesNone) {
  ASSERT_NO_FATAL_FAILURE(connect());
  ASSERT_PENDS(server.queue->BatchNotify(3, &first));
  for (SIZE_T sent = 1; sent <= 3; ++sent) {
    EXPECT_TRUE(first.is_pending());
    expect_room();
    send("one more");
    ASSERT_TRUE(holds(*server.queue, sent));
  }
  EXPECT_OK(first.result());
  EXPECT_OK(server.queue->BatchNotify(2, nullptr));
  SIZE_T entries = 2;
  EXPECT_EQ(server.queue->Resize(&entries), WV_BUFFER_OVERFLOW);
  std::array<WV_COMPLETION, 4> all{};
  EXPECT_EQ(server.queue->Poll(all.data(), all.size()), 3U);
  EXPECT_EQ(server.queue->BatchNotify(0, &first), WV_INVALID_PARAMETER_1);
}

TEST_F(WinVerbs, AnOverrunEndsTheNotifyForErrors) {
  SIZE_T entries = 1;
  ASSERT_OK(device->CreateCompletionQueue(&entries, into(server.queue)));
  WV_QP_CREATE shape = server.shape(WvQpTypeRc);
  shape.ReceiveDepth = entries + 8;
  ASSERT_OK(domain->CreateConnectQueuePair(&shape, into(server.pair)));
  ASSERT_NO_FATAL_FAILURE(connect());
  ASSERT_PENDS(server.queue->Notify(WvCqError, &first));
  for (SIZE_T posted = 0; posted < shape.ReceiveDepth; ++posted) expect_room();
  for (SIZE_T sent = 0; sent < shape.ReceiveDepth; ++sent) client.pair->Send(0, nullptr, 0, 0, 0);
  EXPECT_EQ(first.result(), WV_BUFFER_OVERFLOW);
  EXPECT_EQ(server.queue->Notify(WvCqNextCompletion, &first), WV_BUFFER_OVERFLOW);
}

TEST_F(WinVerbs, ADevicesNotifyEndsWhenCancelledOrReleased) {
  DWORD events = 0;
  EXPECT_EQ(device->Notify(0, &first, &events), WV_INVALID_PARAMETER_1);
  ASSERT_PENDS(device->Notify(1, &first, &events));
  ASSERT_OK(device->CancelOverlappedRequests());
  EXPECT_EQ(first.result(), WV_CANCELLED);
  ASSERT_PENDS(device->Notify(1, &first, &events));
  device.reset();
  EXPECT_EQ(first.result(), WV_CANCELLED);
}

TEST_F(WinVerbs, TheRemovalOfACardEndsTheDevicesNotify) {
  HMODULE card = GetModuleHandleW(L"anyverbs-test-card.dll");
  if (card == nullptr) GTEST_SKIP() << "only the test card can be removed";
  const auto call = [&](const char* name) {
    reinterpret_cast<void (*)()>(GetProcAddress(card, name))();
  };
  DWORD events = 0;
  ASSERT_PENDS(device->Notify(1, &first, &events));
  call("card_remove_adapter");
  EXPECT_OK(first.result());
  EXPECT_EQ(events, DWORD{WV_EVENT_ERROR});
  EXPECT_EQ(domain->RegisterMemory(&events, sizeof events, 0, nullptr, &client.keys),
            WV_DEVICE_REMOVED);
  call("card_restore_adapter");
}

TEST_F(WinVerbs, ASharedQueueFeedsItsPairsAndTellsWhenItRunsLow) {
  Held<IWVSharedReceiveQueue> shared;
  const HRESULT status = domain->CreateSharedReceiveQueue(8, 1, 1, into(shared));
  if (is_netdirect() && limits.MaxSrq == 0) {
    ASSERT_EQ(status, WV_NOT_SUPPORTED);
    GTEST_SKIP() << "the adapter has no shared receive queues";
  }
  ASSERT_OK(status);
  SIZE_T depth = 0, segments = 0, limit = 0;
  ASSERT_OK(shared->Query(&depth, &segments, &limit));
  EXPECT_EQ(limit, 1U);
  EXPECT_EQ(shared->Modify(depth, depth + 1), WV_INVALID_PARAMETER);
  const bool can_grow = (limits.CapabilityFlags & WV_DEVICE_SRQ_RESIZE) != 0;
  EXPECT_EQ(shared->Modify(128, 1), can_grow ? WV_SUCCESS : WV_NOT_SUPPORTED);
  ASSERT_OK(shared->Modify(4, 2));
  ASSERT_OK(shared->Query(&depth, &segments, &limit));
  EXPECT_EQ(depth >= 128, can_grow);
  EXPECT_EQ(limit, 2U);

  WV_QP_CREATE shape = server.shape(WvQpTypeRc);
  shape.pSharedReceiveQueue = shared.get();
  ASSERT_OK(domain->CreateConnectQueuePair(&shape, into(server.pair)));
  ASSERT_NO_FATAL_FAILURE(connect());
  WV_SGE room = server.part(0, 64);
  ASSERT_OK(shared->PostReceive(0, &room, 1));
  for (UINT64 id = 0; id < 4; ++id) {
    if (id % 2 == 0) {
      ASSERT_OK(shared->PostReceive(id + 1, &room, 1));
      ASSERT_OK(shared->PostReceive(id + 2, &room, 1));
      ASSERT_PENDS(shared->Notify(&first));
    }
    EXPECT_TRUE(first.is_pending());
    send("shared");
    const WV_COMPLETION received = server.next();
    EXPECT_EQ(received.WrId, id);
    EXPECT_EQ(server.text(0, received.Length), "shared");
    if (id % 2 == 1) {
      ASSERT_OK(first.result());
    }
  }
}

}  // namespace
}  // namespace winverbs_tests
