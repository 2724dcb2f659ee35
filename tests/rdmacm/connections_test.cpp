// What ids do with a peer: connections, datagram services and multicast groups.
#include <future>
#include <thread>

#include "ends.h"

namespace anyverbs::test::cm {
namespace {

constexpr int kNoListener = 8;
constexpr int kRefusedByProgram = 28;
constexpr std::size_t kGrhBytes = 40;

// The text must outlive the result.
rdma_conn_param saying(const std::string& text) {
  return {.private_data = text.data(),
          .private_data_len = static_cast<std::uint8_t>(text.size()),
          .retry_count = 7,
          .rnr_retry_count = 7};
}

std::string pattern(std::size_t size) {
  std::string text(size, 0);
  for (std::size_t at = 0; at < size; ++at) text[at] = static_cast<char>('A' + at % 53);
  return text;
}

void expect_message_passes(rdma_cm_id* from, rdma_cm_id* to) {
  Text sent{from, "hello"};
  Text received{to};
  received.await_on(to);
  must(rdma_post_send(from, nullptr, sent.data(), Text::kBytes, sent.mr(), 0));
  EXPECT_EQ(next_completion(to->qp->recv_cq).status, IBV_WC_SUCCESS);
  EXPECT_EQ(next_completion(from->qp->send_cq).status, IBV_WC_SUCCESS);
  EXPECT_EQ(received.from(), "hello");
}

using Connection = Ends<RDMA_PS_TCP>;

TEST_F(Connection, RequestBringsANewIdThatKnowsBothEnds) {
  int context = 0;
  listener->context = &context;
  const Seen seen = request();
  EXPECT_EQ(seen.listen_id, listener);
  EXPECT_EQ(server->context, &context);
  EXPECT_EQ(server->channel, passive);
  EXPECT_EQ(server->verbs, client->verbs);
  EXPECT_EQ(server.local(), listener.local());
  EXPECT_EQ(server.peer(), client.local());
  ASSERT_EQ(server->route.num_paths, 1);
  EXPECT_EQ(server->route.path_rec->mtu, client->route.path_rec->mtu);
}

TEST_F(Connection, CarriesMessagesBothWays) {
  establish();
  expect_message_passes(client, server);
  expect_message_passes(server, client);
}

TEST_F(Connection, CarriesWritesAndReads) {
  establish();
  Text source{client, "written"};
  Text target{server, "", rdma_reg_write};
  Text offered{server, "read", rdma_reg_read};
  Text fetched{client};
  must(rdma_post_write(client, &source, source.data(), Text::kBytes, source.mr(), 0,
                       target.address(), target.mr()->rkey));
  must(rdma_post_read(client, &fetched, fetched.data(), Text::kBytes, fetched.mr(), 0,
                      offered.address(), offered.mr()->rkey));
  for (const Text* text : {&source, &fetched}) {
    ibv_wc completion{};
    ASSERT_EQ(rdma_get_send_comp(client, &completion), 1);
    EXPECT_EQ(completion.status, IBV_WC_SUCCESS);
    EXPECT_EQ(completion.wr_id, reinterpret_cast<std::uintptr_t>(text));
  }
  EXPECT_EQ(target.from(), "written");
  EXPECT_EQ(fetched.from(), "read");
}

TEST_F(Connection, ParametersReachThePeerAndTheQueuePairs) {
  rdma_conn_param asked{
      .responder_resources = 2, .initiator_depth = 4, .retry_count = 5, .rnr_retry_count = 3};
  const rdma_conn_param heard = request(&asked).param.conn;
  EXPECT_EQ(heard.responder_resources, 4);
  EXPECT_EQ(heard.initiator_depth, 2);
  EXPECT_EQ(heard.retry_count, 5);
  EXPECT_EQ(heard.rnr_retry_count, 3);
  EXPECT_EQ(heard.qp_num, client->qp->qp_num);

  rdma_conn_param granted{.responder_resources = 2, .initiator_depth = 1, .rnr_retry_count = 6};
  const rdma_conn_param answer = accept(&granted).param.conn;
  EXPECT_EQ(answer.responder_resources, 1);
  EXPECT_EQ(answer.initiator_depth, 2);
  EXPECT_EQ(answer.qp_num, server->qp->qp_num);

  const ibv_qp_attr caller = attributes_of(client->qp);
  const ibv_qp_attr callee = attributes_of(server->qp);
  EXPECT_EQ(caller.qp_state, IBV_QPS_RTS);
  EXPECT_EQ(callee.qp_state, IBV_QPS_RTS);
  EXPECT_EQ(caller.dest_qp_num, server->qp->qp_num);
  EXPECT_EQ(caller.max_rd_atomic, 2);
  EXPECT_EQ(callee.max_dest_rd_atomic, 2);
  EXPECT_EQ(callee.max_rd_atomic, 1);
  EXPECT_EQ(caller.retry_cnt, 5);
  EXPECT_EQ(callee.retry_cnt, 5);
  EXPECT_EQ(caller.rnr_retry, 6) << "each side uses the other's";
  EXPECT_EQ(callee.rnr_retry, 3);
}

TEST_F(Connection, GrantsReadsOnlyIfThePeerAsks) {
  rdma_conn_param asked{.responder_resources = 1, .initiator_depth = 0};
  request(&asked);
  accept();
  EXPECT_EQ(attributes_of(server->qp).qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
  EXPECT_NE(attributes_of(client->qp).qp_access_flags & IBV_ACCESS_REMOTE_READ, 0U);
}

TEST_F(Connection, DepthsBeyondTheDevicesAreRefused) {
  rdma_conn_param responder{.responder_resources = 254};
  rdma_conn_param initiator{.initiator_depth = 254};
  EXPECT_EQ(error_of(rdma_connect(client, &responder)), EINVAL);
  EXPECT_EQ(error_of(rdma_connect(client, &initiator)), EINVAL);
}

TEST_F(Connection, AckTimeoutOptionReachesTheQueuePair) {
  ASSERT_EQ(client.set(RDMA_OPTION_ID_ACK_TIMEOUT, std::uint8_t{21}), 0);
  request();
  ASSERT_EQ(server.set(RDMA_OPTION_ID_ACK_TIMEOUT, std::uint8_t{13}), 0);
  accept();
  EXPECT_EQ(attributes_of(client->qp).timeout, 21);
  EXPECT_EQ(attributes_of(server->qp).timeout, 13);
}

TEST_F(Connection, TypeOfServiceServesBothDirections) {
  client = active.new_id();
  ASSERT_EQ(client.set(RDMA_OPTION_ID_TOS, std::uint8_t{0x60}), 0);
  active.route(client, listener.local());
  client.create_qp();
  establish();
  EXPECT_EQ(attributes_of(client->qp).ah_attr.grh.traffic_class, 0x60);
  EXPECT_EQ(attributes_of(server->qp).ah_attr.grh.traffic_class, 0x60);
}

TEST_F(Connection, PrivateDataFillsItsFields) {
  const std::string question = pattern(56);
  const std::string answer = pattern(196);
  rdma_conn_param asked = saying(question);
  rdma_conn_param granted = saying(answer);
  EXPECT_EQ(request(&asked).data, question);
  EXPECT_EQ(accept(&granted).data, answer);
}

TEST_F(Connection, ShortPrivateDataIsPaddedWithZeroes) {
  const std::string text = "hi";
  rdma_conn_param parameters = saying(text);
  EXPECT_EQ(request(&parameters).data, Text::padded(text, 56));
  EXPECT_EQ(accept(&parameters).data, Text::padded(text, 196));
}

TEST_F(Connection, LongPrivateDataIsRefused) {
  const std::string text = pattern(197);
  rdma_conn_param parameters = saying(text);
  parameters.private_data_len = 57;
  EXPECT_EQ(error_of(rdma_connect(client, &parameters)), EINVAL);
  request();
  EXPECT_EQ(error_of(rdma_reject(server, text.data(), 149)), EINVAL);
  server.create_qp();
  parameters.private_data_len = 197;
  EXPECT_EQ(error_of(rdma_accept(server, &parameters)), EINVAL);
}

TEST_F(Connection, RejectionCarriesItsReasonAndFailsTheQueuePair) {
  request();
  const std::string why = pattern(148);
  must(rdma_reject(server, why.data(), why.size()));
  const Seen seen = active.expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(seen.status, kRefusedByProgram);
  EXPECT_EQ(seen.data, why);
  EXPECT_EQ(attributes_of(client->qp).qp_state, IBV_QPS_ERR);
  EXPECT_TRUE(passive.stays_quiet());
}

TEST_F(Connection, RejectionForVendorOptionsHasItsOwnReason) {
  request();
  must(rdma_reject_ece(server, nullptr, 0));
  EXPECT_EQ(active.expect(RDMA_CM_EVENT_REJECTED).status, 35);
}

TEST_F(Connection, ToAPortWithNoListenerIsRejected) {
  const Id deaf = passive.bound_id();
  client = active.client_of(deaf.local());
  must(rdma_connect(client, nullptr));
  EXPECT_EQ(active.expect(RDMA_CM_EVENT_REJECTED).status, kNoListener);
}

TEST_F(Connection, DestroyingARequestRejectsItEvenBeforeItIsAcknowledged) {
  must(rdma_connect(client, nullptr));
  rdma_cm_event* const held = passive.take(RDMA_CM_EVENT_CONNECT_REQUEST);
  must(rdma_destroy_id(held->id));
  must(rdma_ack_cm_event(held));
  EXPECT_EQ(active.expect(RDMA_CM_EVENT_REJECTED).status, kRefusedByProgram);
}

TEST_F(Connection, DestroyingTheListenerRejectsWhatItHasNotTaken) {
  must(rdma_connect(client, nullptr));
  ASSERT_TRUE(readable(passive.fd()));
  listener.destroy();
  EXPECT_EQ(active.expect(RDMA_CM_EVENT_REJECTED).status, kRefusedByProgram);
  EXPECT_TRUE(passive.stays_quiet());
}

TEST_F(Connection, OutlivesItsListener) {
  request();
  listener.destroy();
  accept();
  expect_message_passes(client, server);
}

TEST_F(Connection, ThatTheClientGaveUpCannotBeAccepted) {
  request();
  server.create_qp();
  client.destroy();
  ibv_qp_attr attributes{};
  int mask = 0;
  EXPECT_TRUE(eventually([&] {
    attributes.qp_state = IBV_QPS_INIT;
    return rdma_init_qp_attr(server, &attributes, &mask) != 0;
  }));
  EXPECT_EQ(error_of(rdma_accept(server, nullptr)), EINVAL);
  EXPECT_TRUE(passive.stays_quiet()) << "an id reports nothing until it is accepted";
}

TEST_F(Connection, EndsWithAnEventOnEachSideAndThenTimewait) {
  establish();
  Text never_filled{server};
  never_filled.await_on(server);
  must(rdma_disconnect(client));
  EXPECT_EQ(attributes_of(client->qp).qp_state, IBV_QPS_ERR);
  EXPECT_EQ(passive.expect(RDMA_CM_EVENT_DISCONNECTED).id, server);
  EXPECT_EQ(attributes_of(server->qp).qp_state, IBV_QPS_RTS) << "until it disconnects too";

  must(rdma_disconnect(server));
  EXPECT_EQ(next_completion(server->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(active.expect(RDMA_CM_EVENT_DISCONNECTED).status, 0);
  EXPECT_EQ(error_of(rdma_disconnect(client)), 0);
  active.expect(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  passive.expect(RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

TEST_F(Connection, CanBeEndedFromBothSidesAtOnce) {
  establish();
  must(rdma_disconnect(server));
  must(rdma_disconnect(client));
  active.expect(RDMA_CM_EVENT_DISCONNECTED);
  passive.expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(Connection, IsEndedByDestroyingAnId) {
  establish();
  server.destroy();
  active.expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(Connection, RequestsFollowTheirListenerToAnotherChannel) {
  const Channel other;
  must(rdma_connect(client, nullptr));
  ASSERT_TRUE(readable(passive.fd()));
  must(rdma_migrate_id(listener, other));
  const Id accepted = other.accept_next();
  EXPECT_EQ(accepted->channel, other);
  active.expect(RDMA_CM_EVENT_ESTABLISHED);
  other.expect(RDMA_CM_EVENT_ESTABLISHED);
  listener.destroy();  // Before its channel.
}

TEST_F(Connection, ReceivesThroughTheIdsSharedQueue) {
  request();
  ibv_srq_init_attr attributes{.attr = {.max_wr = 4, .max_sge = 1}};
  must(rdma_create_srq(server, nullptr, &attributes));
  EXPECT_EQ(accept().param.conn.srq, 1);
  EXPECT_EQ(server->qp->srq, server->srq);
  expect_message_passes(client, server);
}

TEST_F(Connection, ReachesAWildcardListener) {
  listener = passive.listener(here().wildcard());
  client = active.client_of(here().at(listener.local().port()));
  establish();
  EXPECT_EQ(server.local(), client.peer());
  EXPECT_EQ(server->verbs, client->verbs);
  expect_message_passes(client, server);
}

TEST_F(Connection, ReachesTheIpv6WildcardInItsOwnFamily) {
  listener = passive.new_id();
  ASSERT_EQ(listener.set(RDMA_OPTION_ID_AFONLY, 0), 0);
  must(rdma_bind_addr(listener, Address{"::"}));
  must(rdma_listen(listener, 0));
  client = active.client_of(here().at(listener.local().port()));
  establish();
  EXPECT_EQ(server.peer(), client.local());
}

TEST_F(Connection, OverIpv4MissesAListenerForIpv6Only) {
  if (!here().is_v4()) GTEST_SKIP() << "the address under test is not IPv4";
  listener = passive.bound_id(Address{"::"});
  ASSERT_EQ(listener.set(RDMA_OPTION_ID_AFONLY, 1), 0);
  must(rdma_listen(listener, 0));
  client = active.client_of(here().at(listener.local().port()));
  must(rdma_connect(client, nullptr));
  active.expect(RDMA_CM_EVENT_REJECTED);
}

TEST_F(Connection, ToAnyNameForThisHostStaysOnIt) {
  for (const char* name : {"127.0.0.1", "127.0.1.1", "0.0.0.0", "::1", "::"}) {
    SCOPED_TRACE(name);
    listener = passive.listener(Address{name});
    client = active.client_of(listener.local());
    establish();
    expect_message_passes(client, server);
    server.destroy();
    client.destroy();
  }
}

TEST_F(Connection, ToAnyLoopbackAddressReachesTheOneListenerOfItsPort) {
  listener = passive.listener(Address{"127.0.0.2"});
  const std::uint16_t port = listener.local().port();
  EXPECT_NE(error_of(rdma_bind_addr(passive.new_id(), Address{"127.0.0.1", port})), 0);
  client = active.client_of(Address{"127.0.0.3", port});
  establish();
  EXPECT_EQ(client.peer().host(), "127.0.0.3");
  EXPECT_EQ(server.local().host(), "127.0.0.1");
}

// Both ends bring queue pairs that the library knows nothing of.
class OwnQueuePairs : public Connection {
 protected:
  struct Own {
    explicit Own(rdma_cm_id* owner)
        : id{owner}, cq{ibv_create_cq(id->verbs, 16, nullptr, nullptr, 0)} {
      ibv_qp_init_attr attributes = Id::small_qp(IBV_QPT_RC);
      attributes.send_cq = attributes.recv_cq = cq;
      qp = ibv_create_qp(id->pd, &attributes);
      must(qp != nullptr ? 0 : -1);
      view = {.qp = qp, .pd = id->pd};
      parameters = {.retry_count = 7, .rnr_retry_count = 7, .qp_num = qp->qp_num};
    }
    Own(const Own&) = delete;
    Own& operator=(const Own&) = delete;
    ~Own() {
      ibv_destroy_qp(qp);
      ibv_destroy_cq(cq);
    }

    void make_ready() const {
      for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        ibv_qp_attr attributes{.qp_state = state};
        int mask = 0;
        must(rdma_init_qp_attr(id, &attributes, &mask));
        must(rdma_seterrno(ibv_modify_qp(qp, &attributes, mask)));
      }
    }

    rdma_cm_id* id;
    ibv_cq* cq;
    ibv_qp* qp;
    rdma_cm_id view;  // As much as the posting shorthand reads.
    rdma_conn_param parameters;
  };

  // Goes as far as the client's CONNECT_RESPONSE.
  void SetUp() override {
    rdma_destroy_qp(client);
    caller.emplace(client);
    request(&caller->parameters);
    callee.emplace(server);
    callee->make_ready();
    must(rdma_accept(server, &callee->parameters));
    response = active.expect(RDMA_CM_EVENT_CONNECT_RESPONSE);
  }

  std::optional<Own> caller;
  std::optional<Own> callee;
  Seen response{};
};

TEST_F(OwnQueuePairs, AreNamedInTheResponse) {
  EXPECT_EQ(response.param.conn.qp_num, callee->qp->qp_num);
}

TEST_F(OwnQueuePairs, AreEstablishedByTheProgram) {
  caller->make_ready();
  EXPECT_TRUE(passive.stays_quiet());
  must(rdma_establish(client));
  passive.expect(RDMA_CM_EVENT_ESTABLISHED);
  expect_message_passes(&caller->view, &callee->view);
  expect_message_passes(&callee->view, &caller->view);
  EXPECT_TRUE(active.stays_quiet());
  EXPECT_EQ(error_of(rdma_notify(server, IBV_EVENT_COMM_EST)), EISCONN);
}

TEST_F(OwnQueuePairs, AreEstablishedByNotifying) {
  EXPECT_EQ(error_of(rdma_notify(server, IBV_EVENT_SQ_DRAINED)), EINVAL);
  must(rdma_notify(server, IBV_EVENT_COMM_EST));
  passive.expect(RDMA_CM_EVENT_ESTABLISHED);
}

TEST_F(OwnQueuePairs, LetTheClientRejectTheResponse) {
  must(rdma_reject(client, "no", 2));
  const Seen seen = passive.expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(seen.status, kRefusedByProgram);
  EXPECT_EQ(seen.data, Text::padded("no", 148));
}

TEST_F(OwnQueuePairs, SeeNoVendorOptionsFromAPeerThatSetNone) {
  ibv_ece options{};
  EXPECT_EQ(error_of(rdma_set_local_ece(client, &options)), EINVAL) << "it names no vendor";
  options = {.vendor_id = 1, .options = 1};
  must(rdma_get_remote_ece(server, &options));
  EXPECT_EQ(options.vendor_id, 0U);
  EXPECT_EQ(options.options, 0U);
}

// A synchronous id, with a queue pair or the recipe for those of its requests.
Id endpoint(const Address& address, int flags, int space = RDMA_PS_TCP, int type = 0) {
  const rdma_addrinfo hints{.ai_flags = flags, .ai_qp_type = type, .ai_port_space = space};
  rdma_addrinfo* info = nullptr;
  must(rdma_getaddrinfo(address.host().c_str(), std::to_string(address.port()).c_str(), &hints,
                        &info));
  const std::unique_ptr<rdma_addrinfo, decltype(&rdma_freeaddrinfo)> owned{info, rdma_freeaddrinfo};
  ibv_qp_init_attr attributes = Id::small_qp(IBV_QPT_RC);
  if (type == IBV_QPT_XRC_RECV) attributes.cap = {};
  rdma_cm_id* id = nullptr;
  must(rdma_create_ep(&id, info, nullptr, &attributes));
  if ((flags & RAI_PASSIVE) != 0) must(rdma_listen(id, 0));
  return Id{id};
}

Id next_request(const Id& listener) {
  rdma_cm_id* id = nullptr;
  must(rdma_get_request(listener, &id));
  return Id{id};
}

std::future<int> connecting(const Id& client) {
  return std::async(std::launch::async, [&] { return error_of(rdma_connect(client, nullptr)); });
}

TEST(Endpoints, ConnectAndDisconnectWithoutEvents) {
  const Id listener = endpoint(here(), RAI_PASSIVE);
  const Id client = endpoint(listener.local(), 0);
  std::future<int> connected = connecting(client);
  const Id server = next_request(listener);
  EXPECT_EQ(server->event->event, RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_NE(server->channel, listener->channel);
  must(rdma_accept(server, nullptr));
  ASSERT_EQ(connected.get(), 0);
  EXPECT_EQ(client->event->event, RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(server->event->event, RDMA_CM_EVENT_ESTABLISHED);

  Text received{server};
  received.await_on(server);
  auto ended = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(kQuiet);  // So that the server has to wait.
    char text[] = "inline";
    ibv_wc sent{};
    must(rdma_post_send(client, nullptr, text, sizeof text, nullptr, IBV_SEND_INLINE));
    EXPECT_EQ(rdma_get_send_comp(client, &sent), 1);
    must(rdma_disconnect(client));
  });
  ibv_wc completion{};
  EXPECT_EQ(rdma_get_recv_comp(server, &completion), 1);
  EXPECT_EQ(received.from(), "inline");
  ASSERT_TRUE(readable(server->channel->fd));
  must(rdma_disconnect(server));
  ended.get();
  EXPECT_EQ(client->event->event, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(server->event->event, RDMA_CM_EVENT_DISCONNECTED);
}

TEST(Endpoints, ReportARejectionAsConnectionRefused) {
  const Id listener = endpoint(here(), RAI_PASSIVE);
  const Id client = endpoint(listener.local(), 0);
  std::future<int> connected = connecting(client);
  must(rdma_reject(next_request(listener), "no", 3));
  EXPECT_EQ(connected.get(), ECONNREFUSED);
  EXPECT_STREQ(static_cast<const char*>(client->event->param.conn.private_data), "no");
}

TEST(Endpoints, ConnectUnreliablyInTheInfinibandPortSpace) {
  const Id listener = endpoint(here(), RAI_PASSIVE, RDMA_PS_IB, IBV_QPT_UC);
  const Id reliable = endpoint(listener.local(), 0, RDMA_PS_IB, IBV_QPT_RC);
  EXPECT_EQ(error_of(rdma_connect(reliable, nullptr)), ECONNREFUSED);

  const Id client = endpoint(listener.local(), 0, RDMA_PS_IB, IBV_QPT_UC);
  std::future<int> connected = connecting(client);
  const Id server = next_request(listener);
  must(rdma_accept(server, nullptr));
  ASSERT_EQ(connected.get(), 0);
  EXPECT_EQ(server->qp->qp_type, IBV_QPT_UC);
  expect_message_passes(client, server);
}

TEST(Endpoints, SendToAnXrcQueue) {
  ibv_device_attr device{};
  ASSERT_EQ(ibv_query_device(Channel{}.id_on_device()->verbs, &device), 0);
  if ((device.device_cap_flags & IBV_DEVICE_XRC) == 0) GTEST_SKIP() << "the device has no XRC";

  const Id listener = endpoint(here(), RAI_PASSIVE, RDMA_PS_IB, IBV_QPT_XRC_RECV);
  ibv_srq_init_attr attributes{.attr = {.max_wr = 4, .max_sge = 1}};
  must(rdma_create_srq(listener, nullptr, &attributes));
  Text received{listener};
  received.await_on(listener);

  const Id client = endpoint(listener.local(), 0, RDMA_PS_IB, IBV_QPT_XRC_SEND);
  std::future<int> connected = connecting(client);
  const Id server = next_request(listener);
  must(rdma_accept(server, nullptr));
  ASSERT_EQ(connected.get(), 0);

  Text sent{client, "shared"};
  ibv_sge segment{sent.address(), Text::kBytes, sent.mr()->lkey};
  ibv_send_wr request{.sg_list = &segment, .num_sge = 1, .opcode = IBV_WR_SEND};
  ASSERT_EQ(ibv_get_srq_num(listener->srq, &request.qp_type.xrc.remote_srqn), 0);
  ibv_send_wr* refused = nullptr;
  ASSERT_EQ(ibv_post_send(client->qp, &request, &refused), 0);
  EXPECT_EQ(next_completion(listener->recv_cq).status, IBV_WC_SUCCESS);
  EXPECT_EQ(received.from(), "shared");
}

TEST(Threads, ShareAListenerAndEachConnectManyTimes) {
  constexpr int kThreads = 4;
  constexpr int kRounds = 10;
  const Id listener = endpoint(here(), RAI_PASSIVE);
  std::vector<std::future<void>> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.push_back(std::async(std::launch::async, [&] {
      for (int round = 0; round < kRounds; ++round) {
        const Id server = next_request(listener);
        must(rdma_accept(server, nullptr));
        must(rdma_disconnect(server));
      }
    }));
    threads.push_back(std::async(std::launch::async, [&] {
      for (int round = 0; round < kRounds; ++round) {
        const Channel channel;
        const Id client = channel.client_of(listener.local());
        must(rdma_connect(client, nullptr));
        channel.expect(RDMA_CM_EVENT_ESTABLISHED);
        channel.expect(RDMA_CM_EVENT_DISCONNECTED);
      }
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

TEST(Processes, AKilledClientDisconnects) {
  const Channel channel;
  const Id listener = channel.listener();
  const auto client = start_peer([](const Partner& test) {
    const Channel own;
    const Id id = own.client_of(here().at(test.receive()));
    must(rdma_connect(id, nullptr));
    own.expect(RDMA_CM_EVENT_ESTABLISHED);
    test.receive();
  });
  client->send(listener.local().port());
  const Id server = channel.accept_next();
  channel.expect(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_TRUE(channel.stays_quiet());
  client->kill();
  EXPECT_EQ(channel.expect(RDMA_CM_EVENT_DISCONNECTED).id, server);
  EXPECT_EQ(error_of(rdma_disconnect(server)), 0);
}

TEST(Processes, AKilledServerDisconnects) {
  const auto server = start_peer([](const Partner& test) {
    const Channel own;
    const Id listener = own.listener();
    test.send(listener.local().port());
    const Id id = own.accept_next();
    own.expect(RDMA_CM_EVENT_ESTABLISHED);
    test.send(0);
    test.receive();
  });
  const Channel channel;
  const Id client = channel.client_of(here().at(server->receive()));
  must(rdma_connect(client, nullptr));
  channel.expect(RDMA_CM_EVENT_ESTABLISHED);
  server->receive();
  server->kill();
  channel.expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(Connection, IsOutOfAForkedChildsReach) {
  establish();
  const bool forked = in_forked_child([&] {
    EXPECT_NE(error_of(rdma_disconnect(client)), 0);
    rdma_cm_event* event = nullptr;
    EXPECT_NE(error_of(rdma_get_cm_event(active, &event)), 0);
    client.destroy();
    listener.destroy();
  });
  if (!forked) GTEST_SKIP() << "this system has no fork";
  EXPECT_TRUE(passive.stays_quiet());
  expect_message_passes(client, server);
  EXPECT_EQ(error_of(rdma_bind_addr(passive.new_id(), listener.local())), EADDRINUSE);
}

void send_datagram(rdma_cm_id* from, rdma_ud_param to, const std::string& text) {
  ibv_ah* const ah = ibv_create_ah(from->pd, &to.ah_attr);
  ASSERT_NE(ah, nullptr);
  Text sent{from, text};
  must(rdma_post_ud_send(from, nullptr, sent.data(), text.size(), sent.mr(), 0, ah, to.qp_num));
  EXPECT_EQ(next_completion(from->send_cq).status, IBV_WC_SUCCESS);
  ibv_destroy_ah(ah);
}

using DatagramService = Ends<RDMA_PS_UDP>;

TEST_F(DatagramService, TellsTheClientHowToReachItsQueuePair) {
  const std::string question = pattern(180);
  const std::string answer = pattern(136);
  rdma_conn_param asked = saying(question);
  rdma_conn_param granted = saying(answer);
  EXPECT_EQ(request(&asked).data, question);
  EXPECT_EQ(server->qp_type, IBV_QPT_UD);
  EXPECT_EQ(server.peer(), client.local());
  const Seen found = accept(&granted);
  EXPECT_EQ(found.data, answer);
  EXPECT_EQ(found.param.ud.qp_num, server->qp->qp_num);
  EXPECT_EQ(found.param.ud.qkey, RDMA_UDP_QKEY);
  EXPECT_TRUE(passive.stays_quiet());

  Text received{server};
  received.await_on(server);
  send_datagram(client, found.param.ud, "hello");
  EXPECT_EQ(next_completion(server->recv_cq).src_qp, client->qp->qp_num);
  EXPECT_EQ(received.from(kGrhBytes), "hello");
}

TEST_F(DatagramService, RefusesLongPrivateData) {
  const std::string text = pattern(181);
  rdma_conn_param parameters = saying(text);
  EXPECT_EQ(error_of(rdma_connect(client, &parameters)), EINVAL);
  request();
  parameters.private_data_len = 137;
  EXPECT_EQ(error_of(rdma_accept(server, &parameters)), EINVAL);
}

TEST_F(DatagramService, ThatRejectsIsUnreachable) {
  request();
  must(rdma_reject(server, "no", 2));
  const Seen seen = active.expect(RDMA_CM_EVENT_UNREACHABLE);
  EXPECT_EQ(seen.status, 2);
  EXPECT_EQ(seen.data, Text::padded("no", 136));
}

TEST_F(DatagramService, ThatIsGoneIsUnreachable) {
  listener = passive.bound_id(here(), RDMA_PS_UDP);
  client = active.client_of(listener.local(), RDMA_PS_UDP);
  must(rdma_connect(client, nullptr));
  EXPECT_EQ(active.expect(RDMA_CM_EVENT_UNREACHABLE).status, 1);
}

class Multicast : public testing::Test {
 protected:
  void SetUp() override {
    if (!here().is_v4()) GTEST_SKIP() << "RoCEv2 groups are IPv4 in Linux";
  }

  Id member() const {
    Id id = channel.bound_id(here(), RDMA_PS_UDP);
    id.create_qp();
    return id;
  }
  rdma_ud_param join(const Id& id, std::uint32_t flags = RDMA_MC_JOIN_FLAG_FULLMEMBER) const {
    rdma_cm_join_mc_attr_ex how{RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
                                flags, group};
    must(rdma_join_multicast_ex(id, &how, nullptr));
    return channel.expect(RDMA_CM_EVENT_MULTICAST_JOIN).param.ud;
  }
  static bool receives_nothing(const Id& id) {
    ibv_wc completion{};
    return !eventually([&] { return ibv_poll_cq(id->recv_cq, 1, &completion) != 0; }, kQuiet);
  }

  Channel channel;
  // Runs of this program that overlap keep out of each other's group.
  Address group{"239.77." + std::to_string(process_id() >> 8 & 255) + "." +
                std::to_string(process_id() & 255)};
};

TEST_F(Multicast, JoiningTellsHowToSendToTheGroup) {
  const Id id = member();
  int context = 0;
  must(rdma_join_multicast(id, group, &context));
  const rdma_ud_param how = channel.expect(RDMA_CM_EVENT_MULTICAST_JOIN).param.ud;
  EXPECT_EQ(how.private_data, &context);
  EXPECT_EQ(text_of(how.ah_attr.grh.dgid), group.gid_text());
  EXPECT_EQ(how.ah_attr.is_global, 1);
  EXPECT_GT(how.ah_attr.grh.hop_limit, 1);
  EXPECT_EQ(how.qp_num, 0xFF'FFFFU);
  EXPECT_EQ(how.qkey, RDMA_UDP_QKEY);
  must(rdma_leave_multicast(id, group));
}

TEST_F(Multicast, ReachesFullMembersUntilTheyLeave) {
  const Id sender = member();
  const Id stays = member();
  const Id leaves = member();
  const rdma_ud_param to_group = join(sender, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
  Text at_sender{sender};
  Text at_stays{stays};
  Text at_leaves{leaves};
  join(stays);
  join(leaves);
  at_sender.await_on(sender);
  for (const char* text : {"first", "second"}) {
    const bool first = text[0] == 'f';
    at_stays.await_on(stays);
    at_leaves.await_on(leaves);
    send_datagram(sender, to_group, text);
    EXPECT_EQ(next_completion(stays->recv_cq).status, IBV_WC_SUCCESS);
    EXPECT_EQ(at_stays.from(kGrhBytes), text);
    if (first) {
      EXPECT_EQ(next_completion(leaves->recv_cq).status, IBV_WC_SUCCESS);
      must(rdma_leave_multicast(leaves, group));
    }
  }
  EXPECT_TRUE(receives_nothing(leaves));
  EXPECT_EQ(at_leaves.from(kGrhBytes), "first");
  EXPECT_TRUE(receives_nothing(sender));
  must(rdma_leave_multicast(stays, group));
}

TEST_F(Multicast, LeavingCancelsAJoinThatWasNotReported) {
  const Id id = member();
  must(rdma_join_multicast(id, group, nullptr));
  ASSERT_TRUE(readable(channel.fd()));
  must(rdma_leave_multicast(id, group));
  EXPECT_TRUE(channel.stays_quiet());
  EXPECT_EQ(error_of(rdma_leave_multicast(id, group)), EADDRNOTAVAIL);
}

TEST_F(Multicast, NeedsADatagramIdOnADeviceAndAGroup) {
  const Id deviceless = channel.bound_id(here().wildcard(), RDMA_PS_UDP);
  EXPECT_EQ(error_of(rdma_join_multicast(deviceless, group, nullptr)), EINVAL);
  EXPECT_EQ(error_of(rdma_join_multicast(channel.bound_id(), group, nullptr)), EINVAL);
  const Id id = member();
  EXPECT_EQ(error_of(rdma_join_multicast(id, here().wildcard(), nullptr)), EINVAL);
  rdma_cm_join_mc_attr_ex how{.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS, .addr = group};
  EXPECT_EQ(error_of(rdma_join_multicast_ex(id, &how, nullptr)), EINVAL);
  how.comp_mask = RDMA_CM_JOIN_MC_ATTR_RESERVED;
  EXPECT_EQ(error_of(rdma_join_multicast_ex(id, &how, nullptr)), EOPNOTSUPP);
}

}  // namespace
}  // namespace anyverbs::test::cm
