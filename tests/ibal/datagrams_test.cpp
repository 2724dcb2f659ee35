#include "fixture.h"

namespace ibal_tests {
namespace {

class Datagrams : public Ibal {
 protected:
  static constexpr ib_net32_t kQkey = CL_HTON32(0x1234);
  static constexpr std::uint32_t kHeaderBytes = sizeof(ib_grh_t);

  void SetUp() override {
    Ibal::SetUp();
    if (is_soft()) return;
    const ib_cq_handle_t cq = make_end().cq;
    const ib_qp_create_t shape{IB_QPT_UNRELIABLE_DGRM, 0, 1, 1, 1, 1, cq, cq};
    ib_qp_handle_t qp = nullptr;
    ASSERT_EQ(ib_create_qp(pd, &shape, nullptr, nullptr, &qp), IB_UNSUPPORTED);
    const ib_cm_listen_t wanted = for_lookups();
    ib_listen_handle_t listener = nullptr;
    ASSERT_EQ(ib_cm_listen(al, &wanted, nullptr, &listener), IB_UNSUPPORTED);
    GTEST_SKIP() << "NetworkDirect has no datagrams";
  }

  ib_cm_listen_t for_lookups() const {
    ib_cm_listen_t wanted = listening();
    wanted.qp_type = IB_QPT_UNRELIABLE_DGRM;
    wanted.ca_guid = adapter->ca_guid;
    return wanted;
  }

  End& make_datagram_end() {
    End& end = make_end({IB_QPT_UNRELIABLE_DGRM});
    const ib_dgrm_info_t info{port().port_guid, kQkey};
    EXPECT_OK(ib_init_dgrm_svc(end.qp, &info));
    return end;
  }

  static ib_api_status_t send(const End& from, ib_av_handle_t av, ib_net32_t qp,
                              std::uint32_t bytes) {
    ib_send_wr_t request{};
    request.dgrm.ud = {av, qp, kQkey};
    return from.post(request, bytes);
  }
};

TEST_F(Datagrams, ALookupFindsAPairThatAnLidReaches) {
  End& client = make_datagram_end();
  End& server = make_datagram_end();
  Listener& listener = listen(for_lookups());
  const Data asked = pattern(IB_SIDR_REQ_PDATA_SIZE);
  ib_cm_req_t request = request_from(client, asked);
  request.qp_type = IB_QPT_UNRELIABLE_DGRM;
  ASSERT_OK(ib_cm_req(&request));
  const Message arrival = listener.expect("REQ");
  EXPECT_EQ(arrival.data, asked);
  const Data answered = pattern(IB_SIDR_REP_PDATA_SIZE, 1);
  ib_cm_rep_t reply = reply_from(server, answered);
  reply.qp_type = IB_QPT_UNRELIABLE_DGRM;
  ASSERT_OK(ib_cm_rep(arrival.handle, &reply));
  const Message answer = client.expect("SIDR_REP");
  EXPECT_EQ(answer.status, unsigned{IB_SIDR_SUCCESS});
  EXPECT_EQ(answer.data, answered);
  EXPECT_EQ(answer.remote_qkey, kQkey);

  const ib_av_attr_t peer{.port_num = 1, .dlid = port().lid};
  ib_av_handle_t av = nullptr;
  ASSERT_OK(ib_create_av(pd, &peer, &av));
  ASSERT_OK(server.receive(1));
  client.memory[0] = 42;
  ASSERT_OK(send(client, av, answer.remote_qp, 10));
  const ib_wc_t entry = server.completion();
  EXPECT_EQ(entry.length, kHeaderBytes + 10);
  EXPECT_EQ(entry.recv.ud.remote_qp, client.attributes().num);
  EXPECT_EQ(server.memory[kHeaderBytes], 42);
  ASSERT_OK(ib_destroy_av(av));
  EXPECT_EQ(send(client, av, answer.remote_qp, 10), IB_INVALID_AV_HANDLE);

  ASSERT_OK(ib_cm_req(&request));
  reply.status = IB_SIDR_NO_QP;
  ASSERT_OK(ib_cm_rep(listener.expect("REQ").handle, &reply));
  EXPECT_EQ(client.expect("SIDR_REP").status, unsigned{IB_SIDR_NO_QP});
}

TEST_F(Datagrams, AGroupReachesItsMembersUntilTheyLeave) {
  using Joined = std::pair<ib_mcast_handle_t, ib_member_rec_t>;
  Inbox<Joined> joins;
  End& sender = make_datagram_end();
  End& leaver = make_datagram_end();
  End& stayer = make_datagram_end();
  ib_mcast_req_t request{.mcast_context = &joins, .pfn_mcast_cb = [](ib_mcast_rec_t* record) {
                           context_as<Inbox<Joined>>(record->mcast_context)
                               .put({record->h_mcast, *record->p_member_rec});
                         }};
  EXPECT_EQ(ib_join_mcast(leaver.qp, &request, nullptr), IB_INVALID_GID);
  request.create = TRUE;
  ASSERT_OK(ib_join_mcast(leaver.qp, &request, nullptr));
  const auto [membership, group] = joins.take();
  EXPECT_EQ(group.mgid.raw[12], 239);
  request.member_rec = group;
  request.flags = IB_FLAGS_SYNC;
  ib_mcast_handle_t spare = nullptr;
  ASSERT_OK(ib_join_mcast(stayer.qp, &request, nullptr));
  EXPECT_FALSE(joins.is_empty());
  ASSERT_OK(ib_join_mcast(stayer.qp, &request, &spare));
  ASSERT_OK(ib_leave_mcast(spare, nullptr));

  ib_av_attr_t target{.port_num = 1, .dlid = port().lid};
  ib_av_handle_t av = nullptr;
  ASSERT_OK(ib_create_av(pd, &target, &av));
  target = {.port_num = 1, .dlid = group.mlid, .grh_valid = TRUE, .grh = {.dest_gid = group.mgid}};
  ASSERT_OK(ib_modify_av(av, &target));
  constexpr ib_net32_t kEveryPair = CL_HTON32(0xFFFFFF);
  for (const End* const member : {&leaver, &leaver, &stayer, &stayer})
    ASSERT_OK(member->receive(1));
  ASSERT_OK(send(sender, av, kEveryPair, 1));
  EXPECT_EQ(leaver.completion().length, kHeaderBytes + 1);
  EXPECT_EQ(stayer.completion().length, kHeaderBytes + 1);
  ASSERT_OK(ib_leave_mcast(membership, ib_sync_destroy));
  ASSERT_OK(send(sender, av, kEveryPair, 2));
  EXPECT_EQ(stayer.completion().length, kHeaderBytes + 2);
  std::uint32_t count = 1;
  EXPECT_OK(ib_peek_cq(leaver.cq, &count));
  EXPECT_EQ(count, 0U);
}

}  // namespace
}  // namespace ibal_tests
