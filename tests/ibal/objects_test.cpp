#include <complib/cl_timer.h>

#include <atomic>

#include "fixture.h"

namespace ibal_tests {
namespace {

using Objects = Ibal;

TEST_F(Objects, HaveWinOfedsSizes) {
  EXPECT_EQ(sizeof(ib_send_wr_t), 88U);
  EXPECT_EQ(sizeof(ib_wc_t), 56U);
  EXPECT_EQ(sizeof(ib_path_rec_t), 64U);
  EXPECT_EQ(alignof(ib_path_rec_t), 8U);
  EXPECT_EQ(offsetof(ib_mcast_req_t, member_rec), 4U);
}

TEST_F(Objects, AnAdapterDescribesItself) {
  std::size_t count = 0;
  ASSERT_EQ(ib_get_ca_guids(al, nullptr, &count), IB_INSUFFICIENT_MEMORY);
  std::vector<ib_net64_t> guids(count);
  ASSERT_OK(ib_get_ca_guids(al, guids.data(), &count));
  EXPECT_EQ(std::ranges::count(guids, adapter->ca_guid), 1);
  EXPECT_EQ(port().lid, cl_hton16(1));
  EXPECT_EQ(port().link_state, IB_LINK_ACTIVE);
  EXPECT_EQ(port().p_pkey_table[0], IB_DEFAULT_PKEY);
  EXPECT_EQ(ib_gid_get_guid(port().p_gid_table), port().port_guid);
  const auto* const start = reinterpret_cast<const char*>(adapter);
  EXPECT_EQ(reinterpret_cast<const char*>(port().p_gid_table + port().num_gids) - start,
            adapter->size);
  ib_net64_t guid = 0;
  EXPECT_OK(ib_get_guid(al, 0, IB_PNP_CA, 0, &guid));
  EXPECT_EQ(guid, guids[0]);
  ib_ca_handle_t none = nullptr;
  EXPECT_EQ(ib_open_ca(al, 1, nullptr, nullptr, &none), IB_INVALID_GUID);
}

TEST_F(Objects, BadHandlesAreRefused) {
  End& end = make_end();
  std::uint32_t size = 0;
  EXPECT_EQ(ib_query_cq(nullptr, &size), IB_INVALID_CQ_HANDLE);
  EXPECT_EQ(ib_rearm_cq(reinterpret_cast<ib_cq_handle_t>(&size), FALSE), IB_INVALID_CQ_HANDLE);
  EXPECT_EQ(ib_peek_cq(reinterpret_cast<ib_cq_handle_t>(end.qp), &size), IB_INVALID_CQ_HANDLE);
  EXPECT_EQ(ib_query_cq(end.cq, nullptr), IB_INVALID_PARAMETER);
  EXPECT_EQ(ib_post_send(end.qp, nullptr, nullptr), IB_INVALID_PARAMETER);
  const ib_cm_rtu_t confirmation = ready();
  EXPECT_EQ(ib_cm_rtu({al, end.qp, 0xABCDEF}, &confirmation), IB_INVALID_HANDLE);
  ASSERT_OK(ib_destroy_qp(end.qp, nullptr));
  EXPECT_EQ(end.receive(1), IB_INVALID_QP_HANDLE);
  EXPECT_EQ(ib_destroy_qp(end.qp, nullptr), IB_INVALID_QP_HANDLE);
  EXPECT_OK(ib_destroy_cq(end.cq, nullptr));
}

TEST_F(Objects, LimitsHaveTheirOwnErrors) {
  End& end = make_end();
  ib_qp_create_t shape{IB_QPT_RELIABLE_CONN, 0, adapter->max_wrs + 1, 1, 1, 1, end.cq, end.cq};
  ib_qp_handle_t qp = nullptr;
  EXPECT_EQ(ib_create_qp(pd, &shape, nullptr, nullptr, &qp), IB_INVALID_MAX_WRS);
  shape.sq_depth = 1;
  shape.rq_sge = adapter->max_sges + 1;
  EXPECT_EQ(ib_create_qp(pd, &shape, nullptr, nullptr, &qp), IB_INVALID_MAX_SGE);
  std::uint32_t size = UINT32_MAX;
  EXPECT_EQ(ib_modify_cq(end.cq, &size), IB_INVALID_CQ_SIZE);
  size = 100;
  EXPECT_OK(ib_modify_cq(end.cq, &size));
  EXPECT_GE(size, 100U);
  const ib_mr_create_t region{&size, sizeof size, IB_AC_RDMA_WRITE};
  EXPECT_EQ(ib_reg_mem(pd, &region, &end.lkey, &end.rkey, &end.mr), IB_INVALID_PERMISSION);
}

TEST_F(Objects, AParentTakesItsChildrenWithIt) {
  End& end = make_end();
  ASSERT_OK(ib_dealloc_pd(pd, ib_sync_destroy));
  EXPECT_EQ(end.receive(1), IB_INVALID_QP_HANDLE);
  EXPECT_EQ(ib_dereg_mr(end.mr), IB_INVALID_MR_HANDLE);
  EXPECT_OK(ib_rearm_cq(end.cq, FALSE));
  ASSERT_OK(ib_close_al(al));
  EXPECT_EQ(ib_rearm_cq(end.cq, FALSE), IB_INVALID_CQ_HANDLE);
  EXPECT_EQ(ib_close_ca(ca, nullptr), IB_INVALID_CA_HANDLE);
  EXPECT_EQ(ib_close_al(std::exchange(al, nullptr)), IB_INVALID_AL_HANDLE);
}

TEST_F(Objects, AQueueTakesItsPairsWithIt) {
  End& client = make_end();
  End& server = make_end();
  connect(client, server);
  ASSERT_OK(ib_destroy_cq(client.cq, ib_sync_destroy));
  EXPECT_EQ(client.receive(1), IB_INVALID_QP_HANDLE);
  server.expect("DREQ");
}

TEST_F(Objects, ManagementIsRefused) {
  std::array<std::uint8_t, MAD_BLOCK_SIZE> mad{};
  EXPECT_EQ(ib_local_mad(ca, 1, mad.data(), mad.data()), IB_UNSUPPORTED);
  const ib_port_attr_mod_t change{};
  EXPECT_EQ(ib_modify_ca(ca, 1, 0, &change), IB_UNSUPPORTED);
  const ib_qp_create_t special{IB_QPT_QP1};
  ib_qp_handle_t qp = nullptr;
  EXPECT_EQ(ib_get_spl_qp(pd, port().port_guid, &special, nullptr, nullptr, nullptr, &qp),
            IB_UNSUPPORTED);
  EXPECT_EQ(ib_create_qp(pd, &special, nullptr, nullptr, &qp), IB_UNSUPPORTED);
  const ib_cm_lap_t alternate{.h_qp = make_end().qp};
  EXPECT_EQ(ib_cm_lap(&alternate), IB_UNSUPPORTED);
  EXPECT_FALSE(adapter->apm_support);
}

TEST_F(Objects, InlineCallsAreExportedToo) {
  EXPECT_NE(GetProcAddress(GetModuleHandleA("ibal.dll"), "ib_get_mad_buf"), nullptr);
  EXPECT_NE(GetProcAddress(GetModuleHandleA("complib.dll"), "cl_atomic_inc"), nullptr);
  EXPECT_STREQ(ib_get_err_str(IB_INVALID_PORT), "IB_INVALID_PORT");
  EXPECT_STREQ(ib_get_async_event_str(IB_AE_SQ_ERROR), "IB_AE_SQ_ERROR");
}

// A completion callback that stays until it is let go.
struct Callbacks : Ibal {
  void enter_callback() {
    ib_cq_create_t wanted{128, [](ib_cq_handle_t own, void* context) {
                            auto& self = context_as<Callbacks>(context);
                            self.entered.put(true);
                            self.leave.take();
                            std::uint32_t size = 0;
                            self.last_status = ib_query_cq(own, &size);
                          }};
    ASSERT_OK(ib_create_cq(ca, &wanted, this, nullptr, &cq));
    End& end = make_end({.h_rq_cq = cq});
    complete_on(end);
    entered.take();
    ASSERT_OK(ib_destroy_qp(end.qp, ib_sync_destroy));  // The callback is not this one's.
  }

  static void complete_on(const End& end) {
    ASSERT_OK(end.receive(1));
    const ib_qp_mod_t flush{IB_QPS_ERROR};
    ASSERT_OK(ib_modify_qp(end.qp, &flush));
    for (std::uint32_t count = 0; count == 0; Sleep(1)) ASSERT_OK(ib_peek_cq(end.cq, &count));
    ASSERT_OK(ib_rearm_cq(end.cq, FALSE));
  }

  ib_cq_handle_t cq = nullptr;
  Inbox<bool> entered;
  Inbox<bool> leave;
  Inbox<ib_api_status_t> seen_at_destruction;
  std::atomic<ib_api_status_t> last_status{IB_PENDING};
};

TEST_F(Callbacks, ClosingWaitsForOneThatIsRunning) {
  enter_callback();
  cl_timer_t timer;
  ASSERT_EQ(cl_timer_init(
                &timer, [](void* inbox) { context_as<Inbox<bool>>(inbox).put(true); }, &leave),
            CL_SUCCESS);
  cl_timer_start(&timer, 30);
  EXPECT_OK(ib_close_al(std::exchange(al, nullptr)));
  EXPECT_NE(last_status, IB_PENDING);
  cl_timer_destroy(&timer);
}

TEST_F(Callbacks, ADestroyCallbackIsTheLast) {
  enter_callback();
  End& other = make_end();
  complete_on(other);
  ASSERT_OK(ib_destroy_qp(other.qp, ib_sync_destroy));
  ASSERT_OK(ib_destroy_cq(other.cq, ib_sync_destroy));
  ASSERT_OK(ib_destroy_cq(cq, [](void* context) {
    auto& self = context_as<Callbacks>(context);
    self.seen_at_destruction.put(self.last_status);
  }));
  leave.put(true);
  EXPECT_EQ(seen_at_destruction.take(), IB_INVALID_CQ_HANDLE);
  EXPECT_TRUE(other.notifications.is_empty());
}

TEST_F(Callbacks, DestroyingAQueueWaitsForThoseOfItsPairs) {
  End& end = make_end();
  ib_cm_req_t request = request_from(end);
  static std::atomic<bool> is_over;
  is_over = false;
  request.pfn_cm_rej_cb = [](ib_cm_rej_rec_t* record) {
    context_as<End>(record->qp_context).put({"REJ"});
    Sleep(50);
    is_over = true;
  };
  ASSERT_OK(ib_cm_req(&request));
  end.expect("REJ");
  EXPECT_OK(ib_destroy_cq(end.cq, ib_sync_destroy));
  EXPECT_TRUE(is_over);
}

// As a program does that answers each flushed receive with another.
TEST_F(Callbacks, OneMayPostToAPairThatIsBeingDestroyed) {
  struct Poster {
    End* end;
    Inbox<ib_api_status_t> news;
  } poster{};
  const auto repost = [](ib_cq_handle_t own, void* context) {
    auto& self = context_as<Poster>(context);
    self.news.put(IB_PENDING);
    ib_api_status_t status = IB_SUCCESS;
    while (status == IB_SUCCESS || status == IB_INSUFFICIENT_RESOURCES) {
      ib_wc_t entry{};
      ib_wc_t* unused = &entry;
      ib_wc_t* done = nullptr;
      ib_poll_cq(own, &unused, &done);
      status = self.end->receive(1);
    }
    self.news.put(status);
  };
  for (int round = 0; round < 30; ++round) {
    ib_cq_create_t wanted{128, repost};
    ASSERT_OK(ib_create_cq(ca, &wanted, &poster, nullptr, &cq));
    poster.end = &make_end({.h_rq_cq = cq});
    complete_on(*poster.end);
    poster.news.take();
    EXPECT_OK(ib_destroy_qp(poster.end->qp, ib_sync_destroy));
    EXPECT_EQ(poster.news.take(), IB_INVALID_QP_HANDLE);
    ASSERT_OK(ib_destroy_cq(cq, ib_sync_destroy));
  }
}

TEST_F(Callbacks, AQueryThatWaitsItsTurnCanBeCancelled) {
  enter_callback();
  Inbox<ib_api_status_t> result;
  const ib_lid_pair_t lids{port().lid, port().lid};
  const ib_query_req_t request{
      IB_QUERY_PATH_REC_BY_LIDS,
      &lids,
      port().port_guid,
      0,
      0,
      0,
      &result,
      [](ib_query_rec_t* record) {
        context_as<Inbox<ib_api_status_t>>(record->query_context).put(record->status);
      }};
  ib_query_handle_t query = nullptr;
  EXPECT_OK(ib_query(al, &request, &query));
  ib_cancel_query(al, query);
  leave.put(true);
  EXPECT_EQ(result.take(), IB_CANCELED);
}

TEST_F(Callbacks, OneMayDestroyItsOwnObject) {
  Inbox<ib_api_status_t> result;
  const ib_pnp_req_t wanted{IB_PNP_CA, &result, [](ib_pnp_rec_t* record) {
                              context_as<Inbox<ib_api_status_t>>(record->pnp_context)
                                  .put(ib_dereg_pnp(record->h_pnp, ib_sync_destroy));
                              return IB_SUCCESS;
                            }};
  ib_pnp_handle_t pnp = nullptr;
  ASSERT_OK(ib_reg_pnp(al, &wanted, &pnp));
  EXPECT_OK(result.take());
  EXPECT_EQ(ib_dereg_pnp(pnp, nullptr), IB_INVALID_HANDLE);
}

}  // namespace
}  // namespace ibal_tests
