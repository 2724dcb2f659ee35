#include "fixture.h"

namespace ibal_tests {
namespace {

using Connections = Ibal;

const ib_cm_drep_t kPlainDrep{};

TEST_F(Connections, CarryAllThePrivateDataThatFits) {
  End& client = make_end();
  End& server = make_end();
  Listener& listener = listen(listening());
  const Data asked = pattern(is_soft() ? IB_REQ_PDATA_SIZE : 48, 1);
  const ib_cm_req_t request = request_from(client, asked);
  ASSERT_OK(ib_cm_req(&request));
  const Message arrival = listener.expect("REQ");
  EXPECT_EQ(arrival.data, then_zeroes(asked, IB_REQ_PDATA_SIZE));
  EXPECT_EQ(arrival.path.dlid, port().lid);

  const Data answered = pattern(is_soft() ? IB_REP_PDATA_SIZE : 148, 2);
  const ib_cm_rep_t reply = reply_from(server, answered);
  ASSERT_OK(ib_cm_rep(arrival.handle, &reply));
  const Message answer = client.expect("REP");
  EXPECT_EQ(answer.data, then_zeroes(answered, IB_REP_PDATA_SIZE));

  Data last = is_soft() ? pattern(IB_RTU_PDATA_SIZE, 3) : Data(IB_RTU_PDATA_SIZE);
  const ib_cm_rtu_t confirmation = ready(last);
  ASSERT_OK(ib_cm_rtu(answer.handle, &confirmation));
  EXPECT_EQ(server.expect("RTU").data, last);
  EXPECT_EQ(client.attributes().state, IB_QPS_RTS);

  ib_cm_dreq_t farewell = farewell_from(server);
  farewell.p_dreq_pdata = last.data();
  farewell.dreq_length = IB_DREQ_PDATA_SIZE;
  ASSERT_OK(ib_cm_dreq(&farewell));
  const Message leaving = client.expect("DREQ");
  EXPECT_EQ(leaving.data, then_zeroes(last, IB_DREQ_PDATA_SIZE));
  const ib_cm_drep_t goodbye{last.data(), IB_DREP_PDATA_SIZE};
  ASSERT_OK(ib_cm_drep(leaving.handle, &goodbye));
  const Message end = server.expect("DREP");
  EXPECT_EQ(end.status, IB_SUCCESS);
  EXPECT_EQ(end.data, last);
}

TEST_F(Connections, RefuseMorePrivateDataAndCanGoOn) {
  End& client = make_end();
  End& server = make_end();
  Listener& listener = listen(listening());
  const Data asked = pattern(is_soft() ? IB_REQ_PDATA_SIZE + 1 : 49);
  ib_cm_req_t request = request_from(client, asked);
  EXPECT_EQ(ib_cm_req(&request), IB_INVALID_SETTING);
  request.req_length = 0;
  ASSERT_OK(ib_cm_req(&request));
  const ib_cm_handle_t arrival = listener.expect("REQ").handle;
  const Data answered = pattern(is_soft() ? IB_REP_PDATA_SIZE + 1 : 149);
  ib_cm_rep_t reply = reply_from(server, answered);
  EXPECT_EQ(ib_cm_rep(arrival, &reply), IB_INVALID_SETTING);
  reply.rep_length = 0;
  ASSERT_OK(ib_cm_rep(arrival, &reply));
  const Data last = pattern(is_soft() ? IB_RTU_PDATA_SIZE + 1 : 1);
  const ib_cm_rtu_t confirmation = ready(last);
  EXPECT_EQ(ib_cm_rtu(client.expect("REP").handle, &confirmation), IB_INVALID_SETTING);
}

TEST_F(Connections, KeepRdmaCmsHeader) {
  service = ib_cm_rdma_sid(IPPROTO_TCP, cl_hton16(7174));
  Listener& listener = listen(listening());
  const net32_t loopback = cl_hton32(INADDR_LOOPBACK);
  ib_cm_rdma_req_t sent{0, IB_REQ_CM_RDMA_IPV4, 0, {0, 0, 0, loopback}, {0, 0, 0, loopback}};
  std::ranges::copy(pattern(sizeof sent.pdata), sent.pdata);
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(&sent);
  const Data data(bytes, bytes + sizeof sent);
  const ib_cm_req_t request = request_from(make_end(), data);
  ASSERT_OK(ib_cm_req(&request));
  Data heard = listener.expect("REQ").data;
  heard[2] = heard[3] = 0;  // A provider picks the source port.
  EXPECT_EQ(heard, data);
}

// Programs that forget the byte order have such ids.
TEST_F(Connections, TellIdsApartWhoseLowBitsAreZero) {
  service = 0xFFEE;
  Listener& other = listen(listening());
  service = 0xFFEF;
  connect(make_end(), make_end());
  EXPECT_TRUE(other.is_empty());
}

// One of the runs has both kinds of device.
TEST_F(Connections, AListenerHearsEveryAdapter) {
  Listener& listener = listen(listening());
  ib_net64_t guid = 0;
  std::uint32_t index = 0;
  for (; ib_get_guid(al, index, IB_PNP_CA, 0, &guid) == IB_SUCCESS; ++index) {
    ASSERT_OK(ib_open_ca(al, guid, nullptr, nullptr, &ca));
    ASSERT_OK(ib_alloc_pd(ca, IB_PDT_NORMAL, nullptr, &pd));
    ib_net64_t port_guid = 0;
    ASSERT_OK(ib_get_guid(al, index, IB_PNP_PORT, 0, &port_guid));
    if (port_guid != port().port_guid) continue;  // It is not on loopback.
    End& client = make_end();
    const ib_cm_req_t request = request_from(client);
    ASSERT_OK(ib_cm_req(&request));
    const ib_cm_rep_t reply = reply_from(make_end());
    ASSERT_OK(ib_cm_rep(listener.expect("REQ").handle, &reply));
    client.expect("REP");
  }
  EXPECT_GE(index, 1U);
}

TEST_F(Connections, BothEndsMayDisconnectAtOnce) {
  End& client = make_end();
  End& server = make_end();
  connect(client, server);
  const ib_cm_dreq_t first = farewell_from(client);
  ASSERT_OK(ib_cm_dreq(&first));
  const ib_cm_dreq_t second = farewell_from(server);
  if (ib_cm_dreq(&second) == IB_INVALID_STATE) {
    ASSERT_OK(ib_cm_drep(server.expect("DREQ").handle, &kPlainDrep));
  } else {
    server.expect("DREP");
  }
  client.expect("DREP");
}

TEST_F(Connections, CanBeDelayed) {
  End& client = make_end();
  End& server = make_end();
  Listener& listener = listen(listening());
  const ib_cm_req_t request = request_from(client);
  ASSERT_OK(ib_cm_req(&request));
  const ib_cm_handle_t arrival = listener.expect("REQ").handle;
  const Data excuse = pattern(IB_MRA_PDATA_SIZE);
  const ib_cm_mra_t delay{0xFF, excuse.data(), IB_MRA_PDATA_SIZE};
  if (!is_soft()) {
    ASSERT_EQ(ib_cm_mra(arrival, &delay), IB_UNSUPPORTED);
    GTEST_SKIP() << "NetworkDirect has no MRA";
  }
  ASSERT_OK(ib_cm_mra(arrival, &delay));
  EXPECT_EQ(client.expect("MRA").data, excuse);
  const ib_cm_rep_t reply = reply_from(server);
  ASSERT_OK(ib_cm_rep(arrival, &reply));
  ASSERT_OK(ib_cm_mra(client.expect("REP").handle, &delay));
  EXPECT_EQ(server.expect("MRA").data, excuse);
}

TEST_F(Connections, ARejectionCarriesItsDataAndFlushes) {
  End& client = make_end();
  ASSERT_OK(client.receive(7));
  Listener& listener = listen(listening());
  const ib_cm_req_t request = request_from(client);
  ASSERT_OK(ib_cm_req(&request));
  const ib_cm_handle_t arrival = listener.expect("REQ").handle;
  const Data why = pattern(IB_REJ_PDATA_SIZE);
  const ib_cm_rej_t rejection{IB_REJ_INSUF_QP, nullptr, 0, why.data(), IB_REJ_PDATA_SIZE};
  ASSERT_OK(ib_cm_rej(arrival, &rejection));
  EXPECT_EQ(ib_cm_rej(arrival, &rejection), IB_INVALID_HANDLE);
  const Message heard = client.expect("REJ");
  EXPECT_EQ(heard.status, is_soft() ? IB_REJ_INSUF_QP : IB_REJ_USER_DEFINED);
  EXPECT_EQ(heard.data, why);
  EXPECT_EQ(client.completion().status, IB_WCS_WR_FLUSHED_ERR);
}

TEST_F(Connections, AReplyCanBeRejected) {
  End& client = make_end();
  End& server = make_end();
  Listener& listener = listen(listening());
  const ib_cm_req_t request = request_from(client);
  ASSERT_OK(ib_cm_req(&request));
  const ib_cm_rep_t reply = reply_from(server);
  ASSERT_OK(ib_cm_rep(listener.expect("REQ").handle, &reply));
  const ib_cm_rej_t rejection{IB_REJ_USER_DEFINED};
  ASSERT_OK(ib_cm_rej(client.expect("REP").handle, &rejection));
  server.expect("REJ");
  EXPECT_EQ(server.attributes().state, IB_QPS_ERROR);
}

TEST_F(Connections, ACancelledListenerHearsNoMoreAndAPairCanTryAgain) {
  End& client = make_end();
  Listener& listener = listen(listening());
  ASSERT_OK(ib_cm_cancel(listener.handle,
                         [](void* context) { context_as<Listener>(context).put({"gone"}); }));
  listener.expect("gone");
  ib_cm_req_t request = request_from(client);
  request.flags = IB_FLAGS_SYNC;
  ASSERT_OK(ib_cm_req(&request));
  ASSERT_FALSE(client.is_empty());
  EXPECT_EQ(client.expect("REJ").status, IB_REJ_INVALID_SID);
  connect(client, make_end());
}

TEST_F(Connections, ListenersShareAnIdByWhatTheyCompare) {
  std::array<std::uint8_t, 2> names{'a', 'b'};
  ib_cm_listen_t wanted = listening();
  wanted.compare_offset = 2;
  wanted.compare_length = 1;
  wanted.p_compare_buffer = &names[0];
  Listener& first = listen(wanted);
  wanted.p_compare_buffer = &names[1];
  Listener& second = listen(wanted);
  ib_listen_handle_t twin = nullptr;
  EXPECT_EQ(ib_cm_listen(al, &wanted, nullptr, &twin), IB_INVALID_SETTING);

  const auto call = [&](std::uint8_t name) -> End& {
    End& client = make_end();
    const Data data{0, 0, name};
    const ib_cm_req_t request = request_from(client, data);
    EXPECT_OK(ib_cm_req(&request));
    return client;
  };
  call('b');
  EXPECT_EQ(second.expect("REQ").data[2], 'b');
  EXPECT_EQ(call('c').expect("REJ").status, IB_REJ_INVALID_SID);
  ASSERT_OK(ib_cm_cancel(second.handle, ib_sync_destroy));
  call('a');
  EXPECT_EQ(first.expect("REQ").data[2], 'a');
}

TEST_F(Connections, ARequestCanBeHandedOff) {
  End& client = make_end();
  Listener& front = listen(listening());
  ib_cm_listen_t wanted = listening();
  wanted.svc_id ^= cl_hton64(0x1000);
  wanted.port_guid = port().port_guid;
  Listener& back = listen(wanted);
  const Data data = pattern(8);
  const ib_cm_req_t request = request_from(client, data);
  ASSERT_OK(ib_cm_req(&request));
  ASSERT_OK(ib_cm_handoff(front.expect("REQ").handle, wanted.svc_id));
  const Message arrival = back.expect("REQ");
  EXPECT_EQ(arrival.data, then_zeroes(data, IB_REQ_PDATA_SIZE));
  const ib_cm_rep_t reply = reply_from(make_end());
  ASSERT_OK(ib_cm_rep(arrival.handle, &reply));
  client.expect("REP");
}

TEST_F(Connections, DisconnectingFlushesBothEnds) {
  End& client = make_end();
  End& server = make_end();
  const ib_cm_dreq_t farewell = farewell_from(client);
  EXPECT_EQ(ib_cm_dreq(&farewell), IB_INVALID_STATE);
  connect(client, server);
  const ib_cm_req_t second = request_from(client);
  EXPECT_EQ(ib_cm_req(&second), IB_INVALID_QP_HANDLE);
  ASSERT_OK(client.receive(1));
  ASSERT_OK(server.receive(2));
  ASSERT_OK(ib_cm_dreq(&farewell));
  ASSERT_OK(ib_cm_drep(server.expect("DREQ").handle, &kPlainDrep));
  client.expect("DREP");
  EXPECT_EQ(client.completion().status, IB_WCS_WR_FLUSHED_ERR);
  const ib_wc_t flushed = server.completion();
  EXPECT_EQ(flushed.status, IB_WCS_WR_FLUSHED_ERR);
  EXPECT_EQ(flushed.wr_id, 2U);
  connect(server, client);
}

TEST_F(Connections, DestroyingAPairDisconnectsIt) {
  End& client = make_end();
  End& server = make_end();
  connect(client, server);
  ASSERT_OK(ib_destroy_qp(client.qp, ib_sync_destroy));
  EXPECT_OK(ib_cm_drep(server.expect("DREQ").handle, &kPlainDrep));
  await_callbacks();
  EXPECT_TRUE(client.is_empty());
}

}  // namespace
}  // namespace ibal_tests
