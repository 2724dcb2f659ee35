#include "fixture.h"

namespace ibal_tests {
namespace {

using Transfers = Ibal;

ib_send_wr_t remote(ib_wr_type_t type, const End& peer, net32_t rkey) {
  ib_send_wr_t request{.wr_type = type};
  request.remote_ops = {peer.segment(0).vaddr, rkey};
  return request;
}

TEST_F(Transfers, ListsArePostedAndPolledInOrder) {
  End& client = make_end();
  End& server = make_end();
  connect(client, server);
  constexpr std::uint32_t kCount = 35;
  ib_local_ds_t into = server.segment(64);
  std::array<ib_local_ds_t, kCount> from{};
  std::array<ib_recv_wr_t, kCount> receives{};
  std::array<ib_send_wr_t, kCount + 1> sends{};
  std::array<ib_wc_t, kCount + 1> entries{};
  for (std::uint32_t at = 0; at < kCount; ++at) {
    from[at] = client.segment(at + 1);
    receives[at] = {at + 1 < kCount ? &receives[at + 1] : nullptr, at, 1, &into};
    sends[at] = {at, &sends[at + 1], &from[at], 1, WR_SEND};
    entries[at].p_next = &entries[at + 1];
  }
  sends.back().wr_type = WR_LSO;
  ASSERT_OK(ib_post_recv(server.qp, receives.data(), nullptr));
  ASSERT_OK(ib_rearm_n_cq(server.cq, kCount));
  ib_send_wr_t* failed = nullptr;
  EXPECT_EQ(ib_post_send(client.qp, sends.data(), &failed), IB_INVALID_WR_TYPE);
  EXPECT_EQ(failed, &sends.back());

  EXPECT_EQ(server.notifications.take(), server.cq);
  std::uint32_t count = 0;
  EXPECT_OK(ib_peek_cq(server.cq, &count));
  EXPECT_EQ(count, kCount);
  ib_wc_t* unused = entries.data();
  ib_wc_t* done = nullptr;
  ASSERT_OK(ib_poll_cq(server.cq, &unused, &done));
  EXPECT_EQ(unused, &entries.back());
  for (count = 0; done != nullptr; done = done->p_next) {
    EXPECT_EQ(done->wc_type, IB_WC_RECV);
    EXPECT_EQ(done->wr_id, count);
    EXPECT_EQ(done->length, ++count);
  }
  EXPECT_EQ(count, kCount);
  EXPECT_EQ(ib_poll_cq(server.cq, &unused, &done), IB_NOT_FOUND);
}

TEST_F(Transfers, AQueueSignalsItsWaitObject) {
  ib_cq_create_t wanted{.size = 128};
  ib_cq_handle_t cq = nullptr;
  EXPECT_EQ(ib_create_cq(ca, &wanted, nullptr, nullptr, &cq), IB_INVALID_SETTING);
  ASSERT_EQ(cl_waitobj_create(FALSE, &wanted.h_wait_obj), CL_SUCCESS);
  ASSERT_OK(ib_create_cq(ca, &wanted, nullptr, nullptr, &cq));
  End& client = make_end();
  End& server = make_end({.h_rq_cq = cq});
  connect(client, server);
  ASSERT_OK(server.receive(1));
  ASSERT_OK(ib_rearm_cq(cq, TRUE));
  EXPECT_EQ(cl_waitobj_wait_on(wanted.h_wait_obj, 0, FALSE), CL_TIMEOUT);
  ASSERT_OK(client.post({.send_opt = IB_SEND_OPT_SOLICITED}, 8));
  EXPECT_EQ(cl_waitobj_wait_on(wanted.h_wait_obj, 60'000'000, FALSE), CL_SUCCESS);
  EXPECT_EQ(server.completion().length, 8U);
  cl_waitobj_destroy(wanted.h_wait_obj);
}

TEST_F(Transfers, BadRequestsAreToldApart) {
  End& client = make_end();
  EXPECT_EQ(client.post({}, 8), IB_INVALID_QP_STATE);
  std::vector<ib_local_ds_t> many(client.attributes().rq_sge + 1, client.segment(1));
  ib_recv_wr_t request{nullptr, 0, static_cast<std::uint32_t>(many.size()), many.data()};
  EXPECT_EQ(ib_post_recv(client.qp, &request, nullptr), IB_INVALID_MAX_SGE);
  for (std::uint32_t left = client.attributes().rq_depth; left != 0; --left)
    ASSERT_OK(client.receive(0));
  EXPECT_EQ(client.receive(0), IB_INSUFFICIENT_RESOURCES);
}

TEST_F(Transfers, ImmediateDataAndAtomicsAreInNetworkOrder) {
  End& client = make_end();
  End& server = make_end();
  connect(client, server);
  ib_send_wr_t request = remote(WR_FETCH_ADD, server, server.rkey);
  request.remote_ops.atomic1 = cl_hton64(5);
  if (adapter->atomicity == IB_ATOMIC_NONE) {
    ASSERT_EQ(client.post(request, 8), IB_UNSUPPORTED);
    GTEST_SKIP() << "NetworkDirect has no atomics or immediate data";
  }
  ASSERT_OK(client.post(request, 8));
  EXPECT_EQ(client.completion().wc_type, IB_WC_FETCH_ADD);
  request.wr_type = WR_COMPARE_SWAP;
  request.remote_ops.atomic2 = cl_hton64(9);
  ASSERT_OK(client.post(request, 8));
  EXPECT_EQ(client.completion().wc_type, IB_WC_COMPARE_SWAP);
  EXPECT_EQ(client.memory[0], 5);
  EXPECT_EQ(server.memory[0], 9);

  ASSERT_OK(server.receive(1));
  request.wr_type = WR_RDMA_WRITE;
  request.send_opt = IB_SEND_OPT_IMMEDIATE;
  request.immediate_data = cl_hton32(77);
  ASSERT_OK(client.post(request, 8));
  const ib_wc_t entry = server.completion();
  EXPECT_EQ(entry.wc_type, IB_WC_RECV_RDMA_WRITE);
  EXPECT_EQ(entry.recv.conn.recv_opt, unsigned{IB_RECV_OPT_IMMEDIATE});
  EXPECT_EQ(entry.recv.conn.immediate_data, cl_hton32(77));
}

TEST_F(Transfers, AWindowOpensJustItsRange) {
  End& client = make_end();
  End& server = make_end();
  connect(client, server);
  ib_mw_handle_t window = nullptr;
  net32_t key = 0;
  ASSERT_OK(ib_create_mw(pd, &key, &window));
  ib_bind_wr_t bind{5, IB_SEND_OPT_SIGNALED, server.mr, IB_AC_RDMA_WRITE, key, server.segment(16)};
  ASSERT_OK(ib_bind_mw(window, server.qp, &bind, &key));
  const ib_wc_t bound = server.completion();
  EXPECT_EQ(bound.status, IB_WCS_SUCCESS);
  EXPECT_EQ(bound.wc_type, IB_WC_MW_BIND);
  ib_pd_handle_t owner = nullptr;
  net32_t now = 0;
  EXPECT_OK(ib_query_mw(window, &owner, &now));
  EXPECT_EQ(now, key);
  EXPECT_EQ(ib_dereg_mr(server.mr), IB_RESOURCE_BUSY);

  client.memory[15] = 42;
  ASSERT_OK(client.post(remote(WR_RDMA_WRITE, server, key), 16));
  EXPECT_EQ(client.completion().status, IB_WCS_SUCCESS);
  EXPECT_EQ(server.memory[15], 42);
  ASSERT_OK(client.post(remote(WR_RDMA_WRITE, server, key), 17));
  EXPECT_NE(client.completion().status, IB_WCS_SUCCESS);
  EXPECT_OK(ib_destroy_mw(window));
  EXPECT_OK(ib_dereg_mr(server.mr));
}

TEST_F(Transfers, ARegionCanLoseItsRights) {
  End& client = make_end();
  End& server = make_end();
  connect(client, server);
  const ib_mr_create_t less{.access_ctrl = IB_AC_RDMA_READ};
  ASSERT_OK(ib_rereg_mem(server.mr, IB_MR_MOD_ACCESS, &less, &server.lkey, &server.rkey, nullptr));
  ib_mr_attr_t now{};
  ASSERT_OK(ib_query_mr(server.mr, &now));
  EXPECT_EQ(now.local_ub - now.local_lb, server.memory.size());
  ASSERT_OK(client.post(remote(WR_RDMA_READ, server, now.rkey), 8));
  EXPECT_EQ(client.completion().status, IB_WCS_SUCCESS);
  ASSERT_OK(client.post(remote(WR_RDMA_WRITE, server, now.rkey), 8));
  const ib_wc_status_t status = client.completion().status;
  if (!is_soft()) {
    ASSERT_NE(status, IB_WCS_SUCCESS);
    GTEST_SKIP() << "NetworkDirect tells the responder nothing";
  }
  EXPECT_EQ(status, IB_WCS_REM_ACCESS_ERR);
  const ib_async_event_rec_t event = server.events.take();
  EXPECT_EQ(event.code, IB_AE_WQ_ACCESS_ERROR);
  EXPECT_EQ(event.handle.h_qp, server.qp);
}

TEST_F(Transfers, ASharedQueueReportsItsLimit) {
  End& client = make_end();
  ib_srq_attr_t shape{8, 1, 1};
  ib_srq_handle_t srq = nullptr;
  const ib_api_status_t status = ib_create_srq(pd, &shape, &client, on_event, &srq);
  if (adapter->max_srq == 0) {
    ASSERT_EQ(status, IB_UNSUPPORTED);
    GTEST_SKIP() << "the adapter has no shared queues";
  }
  End& server = make_end({.h_srq = srq});
  connect(client, server);
  ib_local_ds_t into = server.segment(64);
  ib_recv_wr_t receive{nullptr, 3, 1, &into};
  ASSERT_OK(ib_post_srq_recv(srq, &receive, nullptr));
  ASSERT_OK(ib_modify_srq(srq, &shape, IB_SRQ_LIMIT));
  ASSERT_OK(client.post({}, 8));
  EXPECT_EQ(server.completion().wr_id, 3U);
  EXPECT_EQ(client.events.take().code, IB_AE_SRQ_LIMIT_REACHED);
  EXPECT_OK(ib_query_srq(srq, &shape));
  EXPECT_GE(shape.max_wr, 8U);
  EXPECT_EQ(ib_destroy_srq(srq, nullptr), IB_RESOURCE_BUSY);
}

TEST_F(Transfers, PairsConnectByLidWithNoManager) {
  const std::array<End*, 2> ends{&make_end(), &make_end()};
  for (const int side : {0, 1}) {
    const ib_qp_mod_t rts{IB_QPS_RTS, {.rts = {cl_hton32(99), 7, 7, 18, 1}}};
    EXPECT_EQ(ib_modify_qp(ends[side]->qp, &rts), IB_INVALID_QP_STATE);
    const ib_av_attr_t peer{.port_num = 1, .dlid = port().lid, .conn = {IB_MTU_LEN_4096}};
    const ib_qp_mod_t rtr{IB_QPS_RTR,
                          {.rtr = {cl_hton32(99), ends[1 - side]->attributes().num, peer, 1, 12}}};
    ASSERT_OK(ib_modify_qp(ends[side]->qp, &rtr));
    ASSERT_OK(ib_modify_qp(ends[side]->qp, &rts));
  }
  EXPECT_EQ(ends[0]->attributes().dest_num, ends[1]->attributes().num);
  EXPECT_EQ(ends[0]->attributes().primary_av.dlid, port().lid);
  ASSERT_OK(ends[1]->receive(1));
  ASSERT_OK(ends[0]->post({}, 24));
  EXPECT_EQ(ends[1]->completion().length, 24U);
}

}  // namespace
}  // namespace ibal_tests
