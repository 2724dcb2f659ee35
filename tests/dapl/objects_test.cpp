#include "fixture.h"

namespace dapl_test {
namespace {

using Objects = Pair;

TEST_F(Objects, BadHandlesAreRefused) {
  DAT_PZ_HANDLE stale = {};
  DAT_PZ_HANDLE successor = {};
  EXPECT_DONE(dat_pz_create(client.ia, &stale));
  EXPECT_DONE(dat_pz_free(stale));
  EXPECT_DONE(dat_pz_create(client.ia, &successor));
  DAT_EVENT event;
  DAT_HANDLE made = {};
  for (void* const bad : {DAT_HANDLE_NULL, stale, DAT_HANDLE{&event}, INVALID_HANDLE_VALUE}) {
    for (const auto free : {dat_pz_free, dat_lmr_free, dat_rmr_free, dat_evd_free, dat_cno_free,
                            dat_ep_free, dat_srq_free, dat_psp_free, dat_rsp_free, dat_csp_free}) {
      EXPECT_DAT(free(bad), DAT_INVALID_HANDLE);
      EXPECT_DAT(free(client.ia), DAT_INVALID_HANDLE);
    }
    EXPECT_DAT(dat_ia_close(bad, {}), DAT_INVALID_HANDLE);
    EXPECT_DAT(dat_evd_dequeue(bad, &event), DAT_INVALID_HANDLE);
    EXPECT_DAT(dat_ep_post_send(bad, 0, nullptr, {}, {}), DAT_INVALID_HANDLE);
    EXPECT_DAT(dat_ep_post_recv(bad, 0, nullptr, {}, {}), DAT_INVALID_HANDLE);
    EXPECT_DAT(dat_srq_post_recv(bad, 0, nullptr, {}), DAT_INVALID_HANDLE);
    EXPECT_DAT(dat_cr_accept(bad, client.ep, 0, nullptr), DAT_INVALID_HANDLE);
    EXPECT_DAT(dat_set_consumer_context(bad, {}), DAT_INVALID_HANDLE);
  }
  const DAT_RETURN foreign = dat_ep_create(client.ia, server.zone, {}, {}, {}, nullptr, &made);
  EXPECT_EQ(DAT_GET_SUBTYPE(foreign), DAT_INVALID_HANDLE_PZ);
  EXPECT_DONE(dat_pz_free(successor));
}

TEST_F(Objects, HaveATypeAndAContext) {
  DAT_HANDLE_TYPE type{};
  EXPECT_DONE(dat_get_handle_type(client.lmr, &type));
  EXPECT_EQ(type, DAT_HANDLE_TYPE_LMR);
  EXPECT_DONE(dat_set_consumer_context(client.receives, cookie(77)));
  DAT_CONTEXT context{};
  EXPECT_DONE(dat_get_consumer_context(client.receives, &context));
  EXPECT_EQ(context.as_64, 77U);
}

TEST_F(Objects, InUseCannotBeFreed) {
  EXPECT_DAT(dat_ia_close(client.ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
  EXPECT_DAT(dat_pz_free(client.zone), DAT_INVALID_STATE);
  EXPECT_DAT(dat_evd_free(client.receives), DAT_INVALID_STATE);
  EXPECT_DONE(dat_ep_free(client.ep));
  EXPECT_DONE(dat_ep_create(client.ia, client.zone, {}, {}, {}, nullptr, &client.ep));
  for (void* const evd : {client.receives, client.requests, client.connections, client.arrivals}) {
    EXPECT_DONE(dat_evd_free(evd));
  }
  EXPECT_DONE(dat_ep_free(client.ep));
  EXPECT_DONE(dat_lmr_free(client.lmr));
  EXPECT_DONE(dat_pz_free(client.zone));
  EXPECT_DONE(dat_ia_close(client.ia, DAT_CLOSE_GRACEFUL_FLAG));
}

TEST_F(Objects, AllGoWhenTheAdapterIsClosedAbruptly) {
  connect();
  DAT_CNO_HANDLE cno = {};
  DAT_RMR_HANDLE window = {};
  EXPECT_DONE(dat_cno_create(server.ia, {}, &cno));
  EXPECT_DONE(dat_evd_modify_cno(server.receives, cno));
  EXPECT_DONE(dat_rmr_create(server.zone, &window));
  const DAT_LMR_TRIPLET range = server.local(0, 64);
  EXPECT_DONE(dat_rmr_bind(window, server.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, {}, server.ep, {}, {},
                           nullptr));
  EXPECT_DONE(server.receive(0));
  EXPECT_DONE(dat_ia_close(server.ia, DAT_CLOSE_ABRUPT_FLAG));
  for (void* const each : {server.ia, server.ep, server.lmr, server.errors, cno, window, point}) {
    DAT_HANDLE_TYPE type{};
    EXPECT_DAT(dat_get_handle_type(each, &type), DAT_INVALID_HANDLE);
  }
  next(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_F(Objects, AnEndpointIsModifiedUntilItConnects) {
  DAT_EP_PARAM wanted{.recv_evd_handle = server.new_dispatcher(DAT_EVD_DTO_FLAG)};
  wanted.ep_attr.max_recv_dtos = server.limits.max_dto_per_ep + 3;
  constexpr auto kBoth = DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS;
  EXPECT_DAT(dat_ep_modify(server.ep, kBoth, &wanted), DAT_INVALID_PARAMETER);
  EXPECT_DAT(dat_ep_modify(server.ep, DAT_EP_FIELD_EP_STATE, &wanted), DAT_INVALID_PARAMETER);
  EXPECT_EQ(describe_endpoint(server.ep).recv_evd_handle, server.receives);

  wanted.ep_attr.max_recv_dtos = 3;
  EXPECT_DONE(dat_ep_modify(server.ep, kBoth, &wanted));
  EXPECT_EQ(describe_endpoint(server.ep).ep_attr.max_recv_dtos, 3);
  EXPECT_DONE(dat_evd_free(server.receives));
  server.receives = wanted.recv_evd_handle;

  EXPECT_DONE(server.receive(0));
  wanted.ep_attr = {.max_recv_dtos = 4, .max_rdma_read_in = 1};
  EXPECT_DAT(dat_ep_modify(server.ep, kBoth, &wanted), DAT_INVALID_STATE);
  EXPECT_DONE(dat_ep_modify(server.ep, DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN, &wanted));
  connect();
  EXPECT_DAT(dat_ep_modify(client.ep, DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN, &wanted),
             DAT_INVALID_STATE);
  EXPECT_DONE(client.send("kept"));
  EXPECT_EQ(server.next_message(), "kept");
}

TEST_F(Objects, RegionsCheckTheirArguments) {
  const auto create = [&](DAT_MEM_TYPE type, void* start, DAT_VLEN length, DAT_VA_TYPE va_type) {
    DAT_LMR_HANDLE made = {};
    return dat_lmr_create(client.ia, type, {start}, length, client.zone, DAT_MEM_PRIV_ALL_FLAG,
                          va_type, &made, {}, {}, {}, {});
  };
  void* const start = client.memory.data();
  EXPECT_DAT(create({}, nullptr, 1, {}), DAT_INVALID_PARAMETER);
  EXPECT_DAT(create({}, start, 0, {}), DAT_LENGTH_ERROR);
  EXPECT_DAT(create({}, start, 1, DAT_VA_TYPE_ZB), DAT_MODEL_NOT_SUPPORTED);
  EXPECT_DAT(create(DAT_MEM_TYPE_SHARED_VIRTUAL, start, 1, {}), DAT_MODEL_NOT_SUPPORTED);
  DAT_LMR_TRIPLET range = client.local(1, client.memory.size() - 1);
  EXPECT_DONE(dat_lmr_sync_rdma_write(client.ia, &range, 1));
  ++range.segment_length;
  EXPECT_DAT(dat_lmr_sync_rdma_read(client.ia, &range, 1), DAT_INVALID_PARAMETER);
}

TEST(Statuses, HaveNames) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  EXPECT_DONE(dat_strerror(dat_pz_free({}), &type, &subtype));
  EXPECT_STREQ(type, "DAT_INVALID_HANDLE");
  EXPECT_STREQ(subtype, "DAT_INVALID_HANDLE_PZ");
  EXPECT_DAT(dat_strerror(0x7777777, &type, &subtype), DAT_INVALID_PARAMETER);
}

}  // namespace
}  // namespace dapl_test
