#include "fixture.h"

namespace ndk_test {
namespace {

using Connecting = Listening;

struct Heard {
  explicit Heard(NDK_CONNECTOR* connector) {
    ULONG bytes = 0;
    const NDK_FN_GET_CONNECTION_DATA ask = connector->Dispatch->NdkGetConnectionData;
    EXPECT_OK(ask(connector, nullptr, nullptr, nullptr, &bytes));
    data.resize(bytes);
    EXPECT_OK(ask(connector, &reads_in, &reads_out, data.data(), &bytes));
  }
  std::string data;
  ULONG reads_in = 0;
  ULONG reads_out = 0;
};

TEST_F(Connecting, CarriesDataLimitsAndAddresses) {
  const std::string request(56, 'q');
  const std::string reply(148, 'p');
  EXPECT_EQ(client.send(client.sge(0, 1)), STATUS_CONNECTION_INVALID);
  EXPECT_EQ(client.start_connect(kService, request + "!"), STATUS_INVALID_BUFFER_SIZE);
  ASSERT_EQ(client.start_connect(kService, request, 3), STATUS_PENDING);
  ASSERT_OK(server.requests.wait());
  EXPECT_EQ(Heard{server.requests.connector}.data, request);
  EXPECT_EQ(Heard{server.requests.connector}.reads_in, 3U);
  EXPECT_EQ(server.start_accept(reply + "!"), STATUS_INVALID_BUFFER_SIZE);
  ASSERT_EQ(server.start_accept(reply, 2), STATUS_PENDING);
  ASSERT_OK(client.done.wait());
  EXPECT_EQ(Heard{client.connector}.data, reply);
  EXPECT_EQ(Heard{client.connector}.reads_out, 2U);
  settle();
  EXPECT_EQ(server.done.count, 0);
  ASSERT_OK(client.complete_connect());
  ASSERT_OK(server.done.wait());

  Address own;
  Address seen;
  const NDK_CONNECTOR_DISPATCH& calls = *client.connector->Dispatch;
  ASSERT_OK(calls.NdkGetLocalAddress(client.connector, own.get(), &own.bytes));
  ASSERT_OK(calls.NdkGetPeerAddress(server.connector, seen.get(), &seen.bytes));
  EXPECT_EQ(own, Address(kClientHost, own.port()));
  EXPECT_EQ(own, seen);
  ASSERT_OK(calls.NdkGetLocalAddress(server.connector, own.get(), &own.bytes));
  EXPECT_EQ(own, kService);
}

TEST_F(Connecting, WorksWithinOneHost) {
  ASSERT_OK(other.open(far.adapter));
  connect(other, server);
  other.memory.scramble(3);
  ASSERT_OK(other.write(other.sge(0, Buffer::kBytes), server.memory.address(0), server.token()));
  EXPECT_EQ(server.memory.copy(), other.memory.copy());
}

TEST_F(Connecting, ARejectionBringsItsDataAndLeavesTheQueuePairUsable) {
  ASSERT_EQ(client.start_connect(kService), STATUS_PENDING);
  ASSERT_OK(server.requests.wait());
  NDK_CONNECTOR* const request = server.requests.connector;
  char why[] = "busy";
  ASSERT_OK(request->Dispatch->NdkReject(request, why, sizeof why));
  EXPECT_EQ(client.done.wait(), STATUS_CONNECTION_REFUSED);
  EXPECT_STREQ(Heard{client.connector}.data.c_str(), why);
  connect(client, server);
}

TEST_F(Connecting, TheCallerCanRejectTheReply) {
  ASSERT_EQ(client.start_connect(kService), STATUS_PENDING);
  ASSERT_OK(server.requests.wait());
  ASSERT_EQ(server.start_accept(), STATUS_PENDING);
  ASSERT_OK(client.done.wait());
  ASSERT_OK(client.connector->Dispatch->NdkReject(client.connector, nullptr, 0));
  EXPECT_EQ(server.done.wait(), STATUS_CONNECTION_REFUSED);
}

TEST_F(Connecting, ClosingARequestRefusesIt) {
  ASSERT_EQ(client.start_connect(kService), STATUS_PENDING);
  ASSERT_OK(server.requests.wait());
  server.connector = server.requests.connector;
  close(server.connector);
  EXPECT_EQ(client.done.wait(), STATUS_CONNECTION_REFUSED);
}

TEST_F(Connecting, APausedListenerIsLikeNone) {
  server.listener->Dispatch->NdkControlConnectEvents(server.listener, TRUE);
  EXPECT_EQ(client.done.finish(client.start_connect(kService)), STATUS_CONNECTION_REFUSED);
  EXPECT_EQ(server.requests.count, 0);
  server.listener->Dispatch->NdkControlConnectEvents(server.listener, FALSE);
  connect(client, server);
}

TEST_F(Connecting, AListenerNeedsAFreePortOfThisHost) {
  ASSERT_OK(other.open(far.adapter));
  EXPECT_EQ(other.listen({{}, kService.port()}), STATUS_SHARING_VIOLATION);
  EXPECT_EQ(other.listen({kClientHost, 1}), STATUS_INVALID_ADDRESS);
  ASSERT_OK(other.listen({{}, 0}));
  Address given;
  ASSERT_OK(
      other.listener->Dispatch->NdkGetLocalAddress(other.listener, given.get(), &given.bytes));
  connect(client, other, {kServerHost, given.port()});
  close(server.listener);
  EXPECT_OK(other.listen(kService));
}

TEST_F(Connecting, ConnectorsShareAnEndpoint) {
  Address source{kClientHost, 999};
  Address service = kService;
  NDK_SHARED_ENDPOINT* shared = nullptr;
  const NDK_ADAPTER_DISPATCH& calls = *near.adapter->Dispatch;
  ASSERT_OK(calls.NdkCreateSharedEndpoint(near.adapter, source.get(), source.bytes, nullptr,
                                          nullptr, &shared));
  for (int count = 0; count < 2; ++count) {
    ASSERT_OK(client.make_qp());
    ASSERT_OK(calls.NdkCreateConnector(near.adapter, nullptr, nullptr, &client.connector));
    ASSERT_EQ(client.connector->Dispatch->NdkConnectWithSharedEndpoint(
                  client.connector, client.qp, shared, service.get(), service.bytes, 0, 0, nullptr,
                  0, Calls::with_status, &client.done),
              STATUS_PENDING);
    ASSERT_OK(server.requests.wait());
    NDK_CONNECTOR* const request = server.requests.connector;
    Address seen;
    ASSERT_OK(request->Dispatch->NdkGetPeerAddress(request, seen.get(), &seen.bytes));
    EXPECT_EQ(seen, source);
  }
}

using Disconnecting = Connected;

TEST_F(Disconnecting, TellsOnlyThePeerAndFlushesEachSideAsItDisconnects) {
  ASSERT_OK(client.receive(client.sge(0, 8)));
  ASSERT_OK(server.receive(server.sge(0, 8)));
  ASSERT_EQ(client.start_disconnect(), STATUS_PENDING);
  ASSERT_OK(server.disconnected.wait());
  EXPECT_FALSE(server.has_result());
  ASSERT_OK(server.done.finish(server.start_disconnect()));
  ASSERT_OK(client.done.wait());
  EXPECT_EQ(client.result().Status, STATUS_CANCELLED);
  EXPECT_EQ(server.result().Status, STATUS_CANCELLED);
  EXPECT_EQ(client.start_disconnect(), STATUS_CONNECTION_INVALID);
  EXPECT_EQ(client.disconnected.count, 0);
  EXPECT_EQ(server.disconnected.count, 1);
}

TEST_F(Disconnecting, BothAtOnce) {
  const NTSTATUS clients = client.start_disconnect();
  EXPECT_OK(server.done.finish(server.start_disconnect()));
  EXPECT_OK(client.done.finish(clients));
}

TEST_F(Disconnecting, ClosingTheConnectorTellsThePeer) {
  close(client.connector);
  EXPECT_OK(server.disconnected.wait());
}

}  // namespace
}  // namespace ndk_test
