#include <algorithm>
#include <cstring>
#include <span>

#include "fixture.h"

namespace dapl_test {
namespace {

class Transfers : public Pair {
 protected:
  void SetUp() override { connect(); }

  // Gives the window's new key.
  DAT_RMR_CONTEXT bind(DAT_RMR_HANDLE window, std::size_t offset, DAT_SEG_LENGTH bytes) {
    const DAT_LMR_TRIPLET range = server.local(offset, bytes);
    DAT_RMR_CONTEXT key = 0;
    EXPECT_DONE(dat_rmr_bind(window, server.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, {}, server.ep,
                             cookie(5), {}, &key));
    const auto done =
        next(server.requests, DAT_RMR_BIND_COMPLETION_EVENT).event_data.rmr_completion_event_data;
    EXPECT_EQ(done.status, DAT_RMR_BIND_SUCCESS);
    EXPECT_EQ(done.rmr_handle, window);
    EXPECT_EQ(done.user_cookie.as_64, 5U);
    return key;
  }
  void reconnect_with(const DAT_EP_ATTR& servers) {
    client.ep = client.new_endpoint();
    server.ep = server.new_endpoint(&servers);
    connect();
  }
  DAT_DTO_COMPLETION_STATUS write_through(DAT_RMR_CONTEXT key, std::size_t offset) {
    EXPECT_DONE(client.write("view", {server.address_of(offset), 4, key}));
    return next_transfer(client.requests).status;
  }
  void expect_rebinding_to_end_the_old_key(DAT_RMR_HANDLE window) {
    const DAT_RMR_CONTEXT first = bind(window, 0, 64);
    EXPECT_EQ(write_through(first, 8), DAT_DTO_SUCCESS);
    const DAT_RMR_CONTEXT second = bind(window, 0, 128);
    EXPECT_EQ(write_through(second, 100), DAT_DTO_SUCCESS);
    EXPECT_EQ(server.get(8, 4) + server.get(100, 4), "viewview");
    EXPECT_DAT(dat_lmr_free(server.lmr), DAT_INVALID_STATE);
    EXPECT_EQ(write_through(first, 16), DAT_DTO_ERR_REMOTE_ACCESS);
  }
  bool advertises(std::string_view name) const {
    const std::span all(client.provider.provider_specific_attr,
                        client.provider.num_provider_specific_attr);
    return std::ranges::any_of(all, [&](const DAT_NAMED_ATTR& each) { return each.name == name; });
  }
};

DAT_IB_EXTENSION_EVENT_DATA next_extended(DAT_EVD_HANDLE evd) {
  const DAT_EVENT event = next(evd, DAT_IB_EXTENSION_RANGE_BASE);
  EXPECT_EQ(event.event_data.dto_completion_event_data.status, DAT_DTO_SUCCESS);
  DAT_IB_EXTENSION_EVENT_DATA data;
  std::memcpy(&data, event.event_extension_data, sizeof data);
  return data;
}

TEST_F(Transfers, GatherAndScatter) {
  std::array sinks{server.local(0, 3), server.local(100, 20)};
  std::array sources{client.put(0, "ab"), client.put(50, "cdef")};
  EXPECT_DONE(dat_ep_post_recv(server.ep, 2, sinks.data(), cookie(1), {}));
  DAT_COUNT posted = 0;
  EXPECT_DONE(dat_ep_recv_query(server.ep, &posted, nullptr));
  EXPECT_EQ(posted, 1);
  EXPECT_DAT(dat_ep_post_send(client.ep, -1, sources.data(), {}, {}), DAT_INVALID_PARAMETER);
  EXPECT_DONE(dat_ep_post_send(client.ep, 2, sources.data(), cookie(UINT64_MAX), {}));
  const auto sent = next_transfer(client.requests);
  EXPECT_EQ(sent.ep_handle, client.ep);
  EXPECT_EQ(sent.user_cookie.as_64, UINT64_MAX);
  EXPECT_EQ(sent.transfered_length, 6U);
  EXPECT_EQ(next_transfer(server.receives).transfered_length, 6U);
  EXPECT_EQ(server.get(0, 3) + server.get(100, 3), "abcdef");
}

TEST_F(Transfers, AWriteMayHaveMoreSegmentsThanASend) {
  DAT_EP_ATTR shape = describe_endpoint(server.ep).ep_attr;
  shape.max_request_iov = shape.max_rdma_read_iov = 1;
  shape.max_rdma_write_iov = 3;
  reconnect_with(shape);
  std::array sources{server.put(0, "ab"), server.put(50, "cd"), server.put(20, "ef")};
  const DAT_RMR_TRIPLET sink = client.remote(0, 6);
  ASSERT_EQ(dat_ep_post_rdma_write(server.ep, 3, sources.data(), {}, &sink, {}), DAT_SUCCESS);
  EXPECT_EQ(next_transfer(server.requests).status, DAT_DTO_SUCCESS);
  EXPECT_EQ(client.get(0, 6), "abcdef");
}

TEST_F(Transfers, AMessageMayBeEmptyButNotTooLong) {
  EXPECT_DONE(dat_ep_post_recv(server.ep, 0, nullptr, {}, {}));
  EXPECT_DONE(dat_ep_post_send(client.ep, 0, nullptr, {}, {}));
  EXPECT_EQ(server.next_message(), "");
  EXPECT_DONE(server.receive(0));
  EXPECT_DONE(client.send(std::string(65, 'x')));
  EXPECT_EQ(next_transfer(server.receives).status, DAT_DTO_ERR_LOCAL_LENGTH);
}

TEST_F(Transfers, ASignalledOneMakesRoomForThoseBeforeIt) {
  for (int round = 0; round < 100; ++round) {
    DAT_LMR_TRIPLET source = client.put(0, "data");
    const DAT_RMR_TRIPLET sink = server.remote(0, 4);
    EXPECT_DONE(
        dat_ep_post_rdma_write(client.ep, 1, &source, {}, &sink, DAT_COMPLETION_SUPPRESS_FLAG));
    EXPECT_DONE(dat_ep_post_rdma_write(client.ep, 1, &source, cookie(round), &sink, {}));
    ASSERT_EQ(next_transfer(client.requests).user_cookie.as_64, static_cast<unsigned>(round));
  }
}

TEST_F(Transfers, AReadGoesToARemoteKeysMemory) {
  server.put(16, "far away");
  const DAT_RMR_TRIPLET source = server.remote(16, 8);
  DAT_RMR_TRIPLET sink = client.remote(32, 8);
  EXPECT_DONE(dat_ep_post_rdma_read_to_rmr(client.ep, &sink, {}, &source, {}));
  const auto done = next_transfer(client.requests);
  EXPECT_EQ(done.operation, DAT_DTO_RDMA_READ);
  EXPECT_EQ(done.transfered_length, 8U);
  EXPECT_EQ(client.get(32, 8), "far away");
  DAT_RMR_HANDLE unbound = {};
  EXPECT_DONE(dat_rmr_create(client.zone, &unbound));
  for (const DAT_RMR_CONTEXT key : {client.rkey + 1, 0U}) {
    sink.rmr_context = key;
    EXPECT_DAT(dat_ep_post_rdma_read_to_rmr(client.ep, &sink, {}, &source, {}),
               DAT_INVALID_PARAMETER);
  }
}

TEST_F(Transfers, AZonesWindowIsRebound) {
  DAT_RMR_HANDLE window = {};
  EXPECT_DONE(dat_rmr_create(server.zone, &window));
  expect_rebinding_to_end_the_old_key(window);
}

TEST_F(Transfers, AnUnboundWindowLetsItsRegionGo) {
  DAT_RMR_HANDLE window = {};
  EXPECT_DONE(dat_rmr_create(server.zone, &window));
  const DAT_LMR_TRIPLET beyond = server.local(1, server.memory.size());
  EXPECT_DAT(dat_rmr_bind(window, server.lmr, &beyond, {}, {}, server.ep, {}, {}, nullptr),
             DAT_INVALID_PARAMETER);
  bind(window, 0, 64);
  bind(window, 0, 0);
  EXPECT_DONE(dat_lmr_free(server.lmr));
  EXPECT_DONE(dat_rmr_free(window));
}

TEST_F(Transfers, AnEndpointsWindowIsRebound) {
  DAT_RMR_HANDLE window = {};
  const DAT_RETURN status = dat_rmr_create_for_ep(server.zone, &window);
  if (is_netdirect()) {
    EXPECT_DAT(status, DAT_MODEL_NOT_SUPPORTED);
    EXPECT_EQ(server.provider.rmr_scope_supported, DAT_RMR_SCOPE_PZ);
    GTEST_SKIP() << "NetworkDirect has no windows of type 2";
  }
  expect_rebinding_to_end_the_old_key(window);
}

TEST_F(Transfers, AnEndpointsWindowIsBoundWithOnePlaceLeftAndKeptWithNone) {
  if (is_netdirect()) GTEST_SKIP() << "NetworkDirect has no windows of type 2";
  DAT_EP_ATTR shape = describe_endpoint(server.ep).ep_attr;
  shape.max_request_dtos = 1;
  reconnect_with(shape);
  DAT_RMR_HANDLE window = {};
  EXPECT_DONE(dat_rmr_create_for_ep(server.zone, &window));
  const DAT_RMR_CONTEXT key = bind(window, 0, 64);

  EXPECT_DONE(server.write("full", client.remote(0, 4)));
  const DAT_LMR_TRIPLET range = server.local(0, 64);
  EXPECT_DAT(dat_rmr_bind(window, server.lmr, &range, {}, {}, server.ep, {}, {}, nullptr),
             DAT_INSUFFICIENT_RESOURCES);
  EXPECT_EQ(write_through(key, 0), DAT_DTO_SUCCESS);
}

TEST_F(Transfers, ASendInvalidatesAWindow) {
  const auto invalidate = [&](DAT_RMR_CONTEXT key) {
    return dat_ep_post_send_with_invalidate(client.ep, 0, nullptr, {}, {}, DAT_TRUE, key);
  };
  if (is_netdirect()) {
    EXPECT_DAT(invalidate(server.rkey), DAT_MODEL_NOT_SUPPORTED);
    GTEST_SKIP() << "NetworkDirect cannot invalidate by key";
  }
  DAT_RMR_HANDLE window = {};
  EXPECT_DONE(dat_rmr_create_for_ep(server.zone, &window));
  DAT_RMR_CONTEXT key = 0;
  for (int round = 0; round < 2; ++round) {
    key = bind(window, 0, 64);
    EXPECT_EQ(write_through(key, 0), DAT_DTO_SUCCESS);
    EXPECT_DONE(server.receive(128));
    EXPECT_DONE(invalidate(key));
    const auto received = next_transfer(server.receives);
    EXPECT_EQ(received.operation, DAT_DTO_RECEIVE_WITH_INVALIDATE);
    EXPECT_EQ(received.rmr_context, key);
    next_transfer(client.requests);
  }
  EXPECT_DONE(dat_lmr_free(server.lmr));
  EXPECT_EQ(write_through(key, 0), DAT_DTO_ERR_REMOTE_ACCESS);
}

TEST_F(Transfers, AWriteCarriesImmediateData) {
  DAT_LMR_TRIPLET source = client.put(0, "urgent");
  DAT_RMR_TRIPLET sink = server.remote(200, 6);
  EXPECT_DONE(server.receive(0));
  const DAT_RETURN status =
      dat_ib_post_rdma_write_immed(client.ep, 1, &source, cookie(1), &sink, 0x01020304, 0);
  EXPECT_EQ(advertises(DAT_IB_ATTR_IMMED_DATA), !is_netdirect());
  if (is_netdirect()) {
    EXPECT_DAT(status, DAT_MODEL_NOT_SUPPORTED);
    GTEST_SKIP() << "NetworkDirect has no immediate data";
  }
  EXPECT_EQ(next_extended(client.requests).type, DAT_IB_RDMA_WRITE_IMMED);
  const DAT_IB_EXTENSION_EVENT_DATA received = next_extended(server.receives);
  EXPECT_EQ(received.type, DAT_IB_RDMA_WRITE_IMMED_DATA);
  EXPECT_EQ(received.val.immed.data, 0x01020304U);
  EXPECT_EQ(server.get(200, 6), "urgent");
}

TEST_F(Transfers, AtomicsGiveTheOldValue) {
  DAT_LMR_TRIPLET old = client.local(0, 8);
  DAT_RMR_TRIPLET word = server.remote(0, 8);
  server.memory[0] = 40;
  const DAT_RETURN status = dat_ib_post_fetch_and_add(client.ep, 2, &old, cookie(1), &word, 0);
  EXPECT_EQ(advertises(DAT_IB_ATTR_FETCH_AND_ADD), !is_netdirect());
  if (is_netdirect()) {
    EXPECT_DAT(status, DAT_MODEL_NOT_SUPPORTED);
    GTEST_SKIP() << "NetworkDirect has no atomics";
  }
  EXPECT_EQ(next_extended(client.requests).type, DAT_IB_FETCH_AND_ADD);
  EXPECT_EQ(client.memory[0], 40);
  EXPECT_DONE(dat_ib_post_cmp_and_swap(client.ep, 42, 7, &old, cookie(2), &word, 0));
  EXPECT_EQ(next_extended(client.requests).type, DAT_IB_CMP_AND_SWAP);
  EXPECT_EQ(client.memory[0], 42);
  EXPECT_EQ(server.memory[0], 7);
}

TEST_F(Transfers, DatagramsAndCountersAreNeitherAdvertisedNorDone) {
  EXPECT_FALSE(advertises(DAT_IB_ATTR_UD) || advertises(DAT_IB_ATTR_COUNTERS));
  EXPECT_DAT(dat_ib_post_send_ud(client.ep, 0, nullptr, nullptr, cookie(0), 0),
             DAT_NOT_IMPLEMENTED);
  EXPECT_DAT(dat_ib_print_counters(client.ep, DCNT_EP_ALL_COUNTERS, 0), DAT_NOT_IMPLEMENTED);
}

using SharedQueues = Pair;

TEST_F(SharedQueues, ServeSeveralEndpointsAndWarnWhenLow) {
  DAT_SRQ_ATTR shape{4, 1, DAT_SRQ_LW_DEFAULT};
  DAT_SRQ_HANDLE srq = {};
  const DAT_RETURN status = dat_srq_create(server.ia, server.zone, &shape, &srq);
  if (server.provider.srq_supported == DAT_FALSE) {
    EXPECT_DAT(status, DAT_MODEL_NOT_SUPPORTED);
    GTEST_SKIP() << "the adapter has no shared receive queues";
  }
  for (const std::size_t offset : {0, 64, 128}) {
    DAT_LMR_TRIPLET sink = server.local(offset, 64);
    EXPECT_DONE(dat_srq_post_recv(srq, 1, &sink, cookie(offset)));
  }
  EXPECT_DAT(dat_srq_resize(srq, 2), DAT_INVALID_STATE);
  // The soft device's queues have the size that they were made with.
  EXPECT_EQ(name_of(dat_srq_resize(srq, 100)),
            is_netdirect() ? "DAT_SUCCESS" : "DAT_INSUFFICIENT_RESOURCES");
  EXPECT_DONE(dat_srq_set_lw(srq, 2));
  for (const char* const text : {"first", "second"}) {
    EXPECT_TRUE(is_empty(server.errors));
    client.ep = client.new_endpoint();
    EXPECT_DONE(dat_ep_create_with_srq(server.ia, server.zone, server.receives, server.requests,
                                       server.connections, srq, nullptr, &server.ep));
    connect();
    EXPECT_DAT(server.receive(0), DAT_INVALID_STATE);
    EXPECT_DONE(client.send(text));
    const auto received = next_transfer(server.receives);
    EXPECT_EQ(received.ep_handle, server.ep);
    EXPECT_EQ(server.get(received.user_cookie.as_64, received.transfered_length), text);
  }
  const auto warning = next(server.errors).event_data.asynch_error_event_data;
  EXPECT_EQ(warning.dat_handle, srq);
  EXPECT_EQ(warning.reason, DAT_SRQ_LOW_WATERMARK_EVENT);
  DAT_SRQ_PARAM param{};
  EXPECT_DONE(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
  EXPECT_EQ(param.outstanding_dto_count, 1);
  EXPECT_EQ(param.max_recv_dtos, is_netdirect() ? 100 : shape.max_recv_dtos);
  EXPECT_DAT(dat_srq_free(srq), DAT_INVALID_STATE);
}

}  // namespace
}  // namespace dapl_test
