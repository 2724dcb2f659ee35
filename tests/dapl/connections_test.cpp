#include "fixture.h"

namespace dapl_test {
namespace {

using Connections = Pair;

TEST_F(Connections, CarryPrivateDataBothWays) {
  listen();
  const std::string question(client.provider.max_private_data_size, 'q');
  const std::string answer(is_netdirect() ? 148 : 196, 'a');
  EXPECT_DAT(call(question + 'q'), DAT_INVALID_PARAMETER);
  EXPECT_DONE(call(question));
  EXPECT_EQ(client.state(), DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
  const DAT_CR_HANDLE request = next_request();
  const DAT_CR_PARAM asked = describe(request);
  EXPECT_EQ(text_of(asked.private_data, asked.private_data_size), question);
  EXPECT_DAT(dat_cr_accept(request, server.ep, answer.size() + 1, answer.c_str()),
             DAT_INVALID_PARAMETER);
  EXPECT_DONE(dat_cr_accept(request, server.ep, answer.size(), answer.data()));

  EXPECT_EQ(text_of(next(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED)), answer);
  const DAT_EVENT made = next(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  EXPECT_EQ(made.event_data.connect_event_data.ep_handle, server.ep);
  EXPECT_EQ(server.state(), DAT_EP_STATE_CONNECTED);
  EXPECT_EQ(describe_endpoint(client.ep).remote_port_qual, qualifier);
  EXPECT_EQ(describe_endpoint(client.ep).local_port_qual, asked.remote_port_qual);
  EXPECT_DAT(dat_cr_reject(request, 0, nullptr), DAT_INVALID_HANDLE);
  expect_a_message_to_pass();
}

TEST_F(Connections, APeerRejectsWithOrWithoutData) {
  listen();
  for (const std::string& reason : {std::string(144, 'r'), std::string{}}) {
    EXPECT_DONE(client.receive(64));
    EXPECT_DONE(call());
    EXPECT_DONE(dat_cr_reject(next_request(), reason.size(), reason.data()));
    EXPECT_EQ(text_of(next(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED)), reason);
    EXPECT_EQ(client.state(), DAT_EP_STATE_DISCONNECTED);
    EXPECT_EQ(next_transfer(client.receives).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_DONE(dat_ep_reset(client.ep));
  }
  connect();
  expect_a_message_to_pass();
}

TEST_F(Connections, NobodyListens) {
  qualifier = free_qualifier();
  EXPECT_DONE(call());
  next(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(Connections, ClosingTheAdapterRejectsWhatWasNotAnswered) {
  listen();
  EXPECT_DONE(call());
  next_request();
  EXPECT_DONE(dat_ia_close(server.ia, DAT_CLOSE_ABRUPT_FLAG));
  next(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(Connections, TimeOut) {
  listen();
  EXPECT_DAT(call({}, 0), DAT_INVALID_PARAMETER);
  EXPECT_DONE(call({}, 20'000));
  next(client.connections, DAT_CONNECTION_EVENT_TIMED_OUT);
  EXPECT_EQ(client.state(), DAT_EP_STATE_DISCONNECTED);
}

TEST_F(Connections, DisconnectingCancelsAConnect) {
  listen();
  EXPECT_DONE(call());
  const DAT_CR_HANDLE request = next_request();
  EXPECT_DONE(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
  next(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  EXPECT_DONE(dat_cr_accept(request, server.ep, 0, nullptr));
  next(server.connections, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
  EXPECT_EQ(server.state(), DAT_EP_STATE_DISCONNECTED);
  EXPECT_TRUE(is_empty(client.connections));
}

TEST_F(Connections, AnAbruptDisconnectFlushesBothEnds) {
  connect();
  for (Side* const side : {&client, &server}) EXPECT_DONE(side->receive(128));
  EXPECT_DONE(dat_ep_disconnect(server.ep, DAT_CLOSE_ABRUPT_FLAG));
  for (Side* const side : {&client, &server}) {
    next(side->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    const auto flushed = next_transfer(side->receives);
    EXPECT_EQ(flushed.status, DAT_DTO_ERR_FLUSHED);
    EXPECT_EQ(flushed.operation, DAT_DTO_RECEIVE);
    EXPECT_EQ(flushed.user_cookie.as_64, 128U);

    EXPECT_DONE(side->send("late"));
    const auto late = next_transfer(side->requests);
    EXPECT_EQ(late.status, DAT_DTO_ERR_FLUSHED);
    EXPECT_EQ(late.operation, DAT_DTO_SEND);
    EXPECT_EQ(late.user_cookie.as_64, 4U);
    EXPECT_DONE(dat_ep_disconnect(side->ep, DAT_CLOSE_ABRUPT_FLAG));
    EXPECT_TRUE(is_empty(side->connections));
  }
}

TEST_F(Connections, AGracefulDisconnectDeliversAFullQueueOfUnsignalledSends) {
  connect();
  const int depth = describe_endpoint(client.ep).ep_attr.max_request_dtos;
  for (int at = 0; at < depth; ++at) EXPECT_DONE(server.receive(std::size_t{64} * at));
  for (int at = 0; at < depth; ++at) {
    EXPECT_DONE(client.send(std::to_string(at), DAT_COMPLETION_SUPPRESS_FLAG));
  }
  EXPECT_DAT(client.send("too many"), DAT_INSUFFICIENT_RESOURCES);
  EXPECT_DONE(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
  next(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  next(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  for (int at = 0; at < depth; ++at) EXPECT_EQ(server.next_message(), std::to_string(at));
  EXPECT_TRUE(is_empty(client.requests));
}

TEST_F(Connections, AGracefulDisconnectWaitsUntilItIsMadeAbrupt) {
  if (is_netdirect()) GTEST_SKIP() << "a provider does not wait for a receive";
  connect();
  EXPECT_DONE(client.send("unwanted"));
  EXPECT_DONE(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
  EXPECT_EQ(client.state(), DAT_EP_STATE_DISCONNECT_PENDING);
  EXPECT_DAT(client.send("more"), DAT_INVALID_STATE);
  EXPECT_DONE(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  next(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  EXPECT_EQ(next_transfer(client.requests).status, DAT_DTO_ERR_FLUSHED);
}

TEST_F(Connections, FreeingAnEndpointDisconnectsItAndLeavesItsEvents) {
  connect();
  EXPECT_DONE(server.receive(0));
  EXPECT_DONE(client.send("last"));
  EXPECT_EQ(next_transfer(client.requests).status, DAT_DTO_SUCCESS);
  EXPECT_DONE(dat_ep_free(server.ep));
  next(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  EXPECT_EQ(server.next_message(), "last");
}

TEST_F(Connections, AFailedTransferBreaksOne) {
  connect();
  const DAT_RMR_CONTEXT key = server.new_region(DAT_MEM_PRIV_READ_FLAG).rmr_context;
  EXPECT_DONE(client.write("no", {server.address_of(0), 2, key}));
  EXPECT_EQ(next_transfer(client.requests).status, DAT_DTO_ERR_REMOTE_ACCESS);
  for (Side* const side : {&client, &server}) {
    // Each end may hear the other's farewell before it sees the failure.
    const DAT_EVENT_NUMBER why = next(side->connections).event_number;
    EXPECT_TRUE(why == DAT_CONNECTION_EVENT_BROKEN || why == DAT_CONNECTION_EVENT_DISCONNECTED);
    EXPECT_EQ(side->state(), DAT_EP_STATE_DISCONNECTED);
  }
  EXPECT_EQ(server.get(0, 2), std::string(2, '\0'));
}

TEST_F(Connections, ALocalFailureIsReportedAsBroken) {
  connect();
  DAT_LMR_TRIPLET unregistered = client.local(0, 8);
  unregistered.lmr_context ^= 0x5500;
  EXPECT_DONE(server.receive(0));
  EXPECT_DONE(dat_ep_post_send(client.ep, 1, &unregistered, {}, {}));
  EXPECT_EQ(next_transfer(client.requests).status, DAT_DTO_ERR_LOCAL_PROTECTION);
  next(client.connections, DAT_CONNECTION_EVENT_BROKEN);
  next(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_F(Connections, AnEarlierOnesFailureDoesNotBreakTheNext) {
  connect();
  DAT_LMR_TRIPLET unregistered = client.local(0, 8);
  unregistered.lmr_context ^= 0x5500;
  EXPECT_DONE(dat_ep_post_send(client.ep, 1, &unregistered, {}, {}));
  for (DAT_BOOLEAN idle = DAT_FALSE; idle == DAT_FALSE; Sleep(1)) {
    ASSERT_EQ(dat_ep_get_status(client.ep, nullptr, nullptr, &idle), DAT_SUCCESS);
  }
  EXPECT_DONE(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  for (Side* const side : {&client, &server}) {
    next(side->connections);
    EXPECT_DONE(dat_ep_reset(side->ep));
  }
  connect();
  EXPECT_EQ(next_transfer(client.requests).status, DAT_DTO_ERR_LOCAL_PROTECTION);
  ASSERT_EQ(client.state(), DAT_EP_STATE_CONNECTED);
  expect_a_message_to_pass();
}

TEST_F(Connections, AreMadeAgainAfterAReset) {
  for (int round = 0; round < 3; ++round) {
    connect();
    EXPECT_DAT(dat_ep_reset(client.ep), DAT_INVALID_STATE);
    EXPECT_DAT(call(), DAT_INVALID_STATE);
    expect_a_message_to_pass();
    EXPECT_DONE(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    for (Side* const side : {&client, &server}) {
      next(side->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
      EXPECT_DONE(dat_ep_reset(side->ep));
      EXPECT_EQ(side->state(), DAT_EP_STATE_UNCONNECTED);
    }
  }
}

TEST_F(Connections, AnotherEndpointFollowsAModel) {
  connect();
  const DAT_EP_HANDLE model = client.ep;
  client.ep = client.new_endpoint();
  server.ep = server.new_endpoint();
  EXPECT_DAT(dat_ep_dup_connect(model, client.ep, kPatience, 0, nullptr, {}), DAT_INVALID_STATE);
  EXPECT_DONE(dat_ep_dup_connect(client.ep, model, kPatience, 0, nullptr, {}));
  accept(next_request());
  expect_a_message_to_pass();
}

TEST_F(Connections, AreNeededToSendAndToDisconnect) {
  EXPECT_DAT(client.send("early"), DAT_INVALID_STATE);
  EXPECT_DAT(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE);
  sockaddr_in6 neither{AF_UNIX};
  EXPECT_DAT(dat_ep_common_connect(client.ep, reinterpret_cast<sockaddr*>(&neither), 1, 0, nullptr),
             DAT_INVALID_ADDRESS);
}

}  // namespace
}  // namespace dapl_test
