#include "cm/message.h"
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

namespace cm = anyverbs::cm;

// Lets `change` see and alter the connection manager's messages of one kind. False drops one.
template <class Change>
bool pass(Wire::Packet& packet, cm::Kind kind, Change change) {
  cm::Mad mad;
  cm::Message message;
  if (packet.bytes.size() < mad.size()) return true;
  const auto payload = packet.bytes.end() - mad.size();
  std::copy_n(payload, mad.size(), mad.begin());
  if (!cm::parse(mad, message) || message.kind != kind) return true;
  const bool passes = change(message);
  std::ranges::copy(cm::encode(message), payload);
  return passes;
}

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

TEST_F(Connecting, AReplyRaisesNoReadLimit) {
  wire.set_filter([](Wire::Packet& packet) {
    return pass(packet, cm::Kind::kRep, [](cm::Message& reply) {
      reply.offer.initiator_depth = reply.offer.responder_resources = 16;
      return true;
    });
  });
  ASSERT_EQ(client.start_connect(kService, {}, 3), STATUS_PENDING);
  ASSERT_OK(server.requests.wait());
  ASSERT_EQ(server.start_accept(), STATUS_PENDING);
  ASSERT_OK(client.done.wait());
  EXPECT_EQ(Heard{client.connector}.reads_in, 3U);
  EXPECT_EQ(Heard{client.connector}.reads_out, 3U);
}

TEST_F(Connecting, DataStandsInForALostConfirmation) {
  wire.set_filter([](Wire::Packet& packet) {
    return pass(packet, cm::Kind::kRtu, [](cm::Message&) { return false; });
  });
  for (const bool sends : {true, false}) {
    ASSERT_OK(client.make_qp());
    ASSERT_OK(server.make_qp());
    ASSERT_OK(server.receive(server.sge(0, 8)));
    ASSERT_EQ(client.start_connect(kService), STATUS_PENDING);
    ASSERT_OK(server.requests.wait());
    ASSERT_EQ(server.start_accept(), STATUS_PENDING);
    ASSERT_OK(client.done.wait());
    ASSERT_OK(client.complete_connect());
    settle();
    EXPECT_EQ(server.done.count, server.done.awaited);
    const NDK_SGE from = client.sge(0, 8);
    ASSERT_OK(sends ? client.outcome(client.send(from))
                    : client.write(from, server.memory.address(0), server.token()));
    ASSERT_OK(server.done.wait());
  }
}

// A host that has restarted offers the same queue pair again.
TEST_F(Connecting, AConnectionThatThePeerHasForgottenEnds) {
  Wire::Packet again;
  wire.set_filter([&](Wire::Packet& packet) {
    return pass(packet, cm::Kind::kReq, [&](cm::Message&) { return again = packet, true; });
  });
  connect(client, server);
  wire.set_filter({});
  pass(again, cm::Kind::kReq, [](cm::Message& request) { return ++request.transaction, true; });
  far.provider->receive(again.route, again.bytes);
  ASSERT_OK(client.disconnected.wait());
  EXPECT_OK(client.start_disconnect());
  ASSERT_OK(server.disconnected.wait());
  EXPECT_OK(server.start_disconnect());
}

TEST_F(Connecting, ALinkLocalAddressIsOnTheInterfaceThatItsScopeNames) {
  const auto link_local = [](std::uint8_t last, ULONG scope) {
    SOCKADDR_IN6 made{.sin6_family = AF_INET6};
    made.sin6_addr = std::bit_cast<IN6_ADDR>(IpAddress{{0xFE, 0x80, 0, 0, 0, 0, 0, 0, last}});
    made.sin6_scope_id = scope;
    return made;
  };
  const auto own = [&](std::uint8_t last, ULONG on) {
    return anyverbs::ndk::LocalAddress{std::bit_cast<IpAddress>(link_local(last, 0).sin6_addr), on};
  };
  near.provider->set_addresses(std::array{own(1, 1), own(1, 2), own(200, 3)});
  const auto scope_of_call = [&](SOCKADDR_IN6 from, SOCKADDR_IN6 to) {
    NDK_CONNECTOR* connector = nullptr;
    EXPECT_OK(client.make_qp());
    EXPECT_OK(
        near.adapter->Dispatch->NdkCreateConnector(near.adapter, nullptr, nullptr, &connector));
    ULONG bytes = sizeof from;
    auto* const source = reinterpret_cast<SOCKADDR*>(&from);
    EXPECT_EQ(connector->Dispatch->NdkConnect(connector, client.qp, source, bytes,
                                              reinterpret_cast<SOCKADDR*>(&to), bytes, 0, 0,
                                              nullptr, 0, Calls::with_status, &client.done),
              STATUS_PENDING);
    EXPECT_OK(connector->Dispatch->NdkGetLocalAddress(connector, source, &bytes));
    return from.sin6_scope_id;
  };
  EXPECT_EQ(scope_of_call({.sin6_family = AF_INET6}, link_local(2, 3)), 3U);
  EXPECT_EQ(scope_of_call(link_local(1, 2), link_local(2, 0)), 2U);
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
  EXPECT_EQ(server.done.wait(), STATUS_CONNECTION_ABORTED);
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

TEST_F(Connecting, ConnectorsToDifferentPeersShareAnEndpoint) {
  Address source{kClientHost, 999};
  NDK_SHARED_ENDPOINT* shared = nullptr;
  const NDK_ADAPTER_DISPATCH& calls = *near.adapter->Dispatch;
  ASSERT_OK(calls.NdkCreateSharedEndpoint(near.adapter, source.get(), source.bytes, nullptr,
                                          nullptr, &shared));
  const auto call = [&](Address service) {
    EXPECT_OK(client.make_qp());
    EXPECT_OK(calls.NdkCreateConnector(near.adapter, nullptr, nullptr, &client.connector));
    return client.connector->Dispatch->NdkConnectWithSharedEndpoint(
        client.connector, client.qp, shared, service.get(), service.bytes, 0, 0, nullptr, 0,
        Calls::with_status, &client.done);
  };
  const Address another{kServerHost, 1};
  ASSERT_OK(server.listen(another));
  for (const Address& service : {kService, another}) {
    ASSERT_EQ(call(service), STATUS_PENDING);
    ASSERT_OK(server.requests.wait());
    NDK_CONNECTOR* const request = server.requests.connector;
    Address seen;
    ASSERT_OK(request->Dispatch->NdkGetPeerAddress(request, seen.get(), &seen.bytes));
    EXPECT_EQ(seen, source);
  }
  close(client.connector);
  EXPECT_EQ(call(kService), STATUS_ADDRESS_ALREADY_EXISTS);
  EXPECT_EQ(call(another), STATUS_PENDING);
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

TEST_F(Disconnecting, ARejectionIsAnAnswerToo) {
  wire.set_filter([](Wire::Packet& packet) {
    return pass(packet, cm::Kind::kDrep, [](cm::Message& answer) {
      answer.kind = cm::Kind::kRej;
      return true;
    });
  });
  ASSERT_EQ(client.start_disconnect(), STATUS_PENDING);
  ASSERT_OK(server.disconnected.wait());
  EXPECT_OK(server.start_disconnect());
  EXPECT_OK(client.done.wait());
}

TEST_F(Disconnecting, ClosingTheConnectorTellsThePeer) {
  close(client.connector);
  EXPECT_OK(server.disconnected.wait());
}

}  // namespace
}  // namespace ndk_test
