#include <bit>

#include "fixture.h"

namespace ibal_tests {
namespace {

class Subnet : public Ibal {
 protected:
  ib_api_status_t ask(ib_query_type_t type, const void* input, ib_al_flags_t flags = 0) {
    const ib_query_req_t request{
        type, input, port().port_guid, 0, 0, flags, &answers, [](ib_query_rec_t* record) {
          context_as<Inbox<ib_query_rec_t>>(record->query_context).put(*record);
        }};
    return ib_query(al, &request, nullptr);
  }

  ib_path_rec_t answer() {
    const ib_query_rec_t record = answers.take();
    if (record.result_cnt != 1) throw std::runtime_error{ib_get_err_str(record.status)};
    const ib_path_rec_t found = *ib_get_query_path_rec(record.p_result_mad, 0);
    EXPECT_OK(ib_put_mad(record.p_result_mad));
    EXPECT_EQ(ib_put_mad(record.p_result_mad), IB_INVALID_PARAMETER);
    return found;
  }

  Inbox<ib_query_rec_t> answers;
};

TEST_F(Subnet, AnLidNamesANeighbour) {
  const ib_lid_pair_t lids{port().lid, cl_hton16(0x0203)};
  ASSERT_OK(ask(IB_QUERY_PATH_REC_BY_LIDS, &lids, IB_FLAGS_SYNC));
  ASSERT_FALSE(answers.is_empty());
  const ib_path_rec_t found = answer();
  EXPECT_EQ(Data(found.dgid.raw + 10, found.dgid.raw + 16), (Data{0xFF, 0xFF, 127, 0, 2, 3}));
  EXPECT_EQ(found.dlid, lids.dest_lid);
  EXPECT_EQ(ib_path_rec_mtu(&found), port().mtu);
  EXPECT_EQ(ib_path_rec_mtu_sel(&found), IB_PATH_SELECTOR_EXACTLY);
}

TEST_F(Subnet, PathsByGidAndByGuidAgreeAndConnect) {
  const ib_gid_pair_t gids{path.sgid, path.dgid};
  ASSERT_OK(ask(IB_QUERY_PATH_REC_BY_GIDS, &gids));
  const ib_path_rec_t by_gid = answer();
  const ib_guid_pair_t guids{port().port_guid, port().port_guid};
  ASSERT_OK(ask(IB_QUERY_PATH_REC_BY_PORT_GUIDS, &guids));
  path = answer();
  EXPECT_EQ(memcmp(&path, &by_gid, sizeof path), 0);
  connect(make_end(), make_end());
}

TEST_F(Subnet, OtherQuestionsFail) {
  const ib_lid_pair_t from_elsewhere{cl_hton16(9), port().lid};
  ASSERT_OK(ask(IB_QUERY_PATH_REC_BY_LIDS, &from_elsewhere));
  const ib_query_rec_t record = answers.take();
  EXPECT_EQ(record.status, IB_REMOTE_ERROR);
  EXPECT_EQ(record.p_result_mad, nullptr);
  EXPECT_EQ(ask(IB_QUERY_ALL_SVC_RECS, nullptr), IB_UNSUPPORTED);
  EXPECT_EQ(ask(IB_QUERY_PATH_REC_BY_GIDS, nullptr), IB_INVALID_PARAMETER);
}

struct Watcher {
  static ib_api_status_t on_event(ib_pnp_rec_t* record) {
    auto& self = context_as<Watcher>(record->pnp_context);
    if (record->pnp_event != IB_PNP_REG_COMPLETE) {
      if (record->ca_guid != self.ca_guid) return IB_SUCCESS;
      const ib_ca_attr_t* const adapter = reinterpret_cast<ib_pnp_ca_rec_t*>(record)->p_ca_attr;
      const bool is_removal = (record->pnp_event & IB_PNP_EVENT_REMOVE) != 0;
      EXPECT_TRUE(is_removal ? adapter == nullptr : adapter->ca_guid == self.ca_guid);
      EXPECT_EQ(record->context, (record->pnp_event & IB_PNP_EVENT_ADD) != 0 ? nullptr : &self);
      record->context = &self;
    }
    self.events.put(record->pnp_event);
    return self.verdict;
  }

  ib_net64_t ca_guid;
  ib_api_status_t verdict = IB_SUCCESS;
  Inbox<ib_pnp_event_t> events;
};

TEST_F(Subnet, PortsAreAnnouncedInOrder) {
  Watcher watcher{adapter->ca_guid};
  const ib_pnp_req_t wanted{IB_PNP_PORT | IB_PNP_FLAG_REG_COMPLETE, &watcher, Watcher::on_event};
  ib_pnp_handle_t pnp = nullptr;
  ASSERT_OK(ib_reg_pnp(al, &wanted, &pnp));
  for (const ib_pnp_event_t expected :
       std::array<ib_pnp_event_t, 5>{IB_PNP_PORT_ADD, IB_PNP_PORT_INIT, IB_PNP_PORT_ARMED,
                                     IB_PNP_PORT_ACTIVE, IB_PNP_REG_COMPLETE}) {
    EXPECT_STREQ(ib_get_pnp_event_str(watcher.events.take()), ib_get_pnp_event_str(expected));
  }
  EXPECT_OK(ib_dereg_pnp(pnp, ib_sync_destroy));
}

TEST_F(Subnet, WhatIsDeclinedIsNotMentionedAgain) {
  for (const ib_pnp_class_t kind : {IB_PNP_CA, IB_PNP_PORT}) {
    Watcher watcher{adapter->ca_guid, IB_ERROR};
    const ib_pnp_req_t wanted{kind | IB_PNP_FLAG_REG_SYNC, &watcher, Watcher::on_event};
    ib_pnp_handle_t pnp = nullptr;
    ASSERT_OK(ib_reg_pnp(al, &wanted, &pnp));
    ASSERT_FALSE(watcher.events.is_empty());
    EXPECT_EQ(watcher.events.take(), kind | IB_PNP_EVENT_ADD);
    EXPECT_TRUE(watcher.events.is_empty());
    EXPECT_OK(ib_dereg_pnp(pnp, ib_sync_destroy));
  }
}

TEST_F(Subnet, ARemovalIsAnnounced) {
  const HMODULE card = GetModuleHandleA("anyverbs-test-card.dll");
  if (card == nullptr) GTEST_SKIP() << "only the test card can be removed";
  const auto tell_card = [&](const char* name) {
    std::bit_cast<void (*)()>(GetProcAddress(card, name))();
  };
  End& end = make_end();
  connect(end, make_end());  // A removal shows in the calls that are pending.
  ib_ca_handle_t watched = nullptr;
  ASSERT_OK(ib_open_ca(al, adapter->ca_guid, on_event, &end, &watched));
  ASSERT_OK(ib_alloc_pd(watched, IB_PDT_NORMAL, nullptr, &pd));
  Watcher watcher{adapter->ca_guid};
  const ib_pnp_req_t wanted{IB_PNP_CA | IB_PNP_FLAG_REG_SYNC, &watcher, Watcher::on_event};
  ib_pnp_handle_t pnp = nullptr;
  ASSERT_OK(ib_reg_pnp(al, &wanted, &pnp));
  watcher.events.take();
  tell_card("card_remove_adapter");
  EXPECT_EQ(watcher.events.take(), unsigned{IB_PNP_CA_REMOVE});
  while (end.events.take().code != IB_AE_LOCAL_FATAL) {
  }
  EXPECT_OK(ib_close_al(std::exchange(al, nullptr)));
  tell_card("card_restore_adapter");
}

TEST(Records, FieldsShareWordsAsOnTheWire) {
  const net32_t label = cl_hton32(0xABCDE);
  EXPECT_EQ(ib_grh_set_ver_class_flow(6, 0x12, label), cl_hton32(0x612ABCDE));
  EXPECT_EQ(ib_member_set_sl_flow_hop(3, label, 0x40), cl_hton32(0x3ABCDE40));
  ib_path_rec_t path{};
  ib_path_rec_set_hop_flow_raw(&path, 0x40, label, TRUE);
  EXPECT_EQ(path.hop_flow_raw, cl_hton32(0x8ABCDE40));
  EXPECT_EQ(ib_path_rec_flow_lbl(&path), label);
  EXPECT_EQ(ib_path_rec_hop_limit(&path), 0x40);
  EXPECT_EQ(ib_cm_rdma_sid(IPPROTO_TCP, cl_hton16(0x1234)), cl_hton64(0x01061234));
}

}  // namespace
}  // namespace ibal_tests
