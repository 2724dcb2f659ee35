#include "fixture.h"

namespace dapl_test {
namespace {

using ServicePoints = Pair;

TEST_F(ServicePoints, HoldTheirQualifier) {
  listen();
  DAT_PSP_HANDLE second = {};
  EXPECT_DAT(dat_psp_create(client.ia, qualifier, client.arrivals, {}, &second),
             DAT_CONN_QUAL_IN_USE);
  EXPECT_DAT(dat_psp_create(server.ia, 1, server.connections, {}, &second), DAT_INVALID_HANDLE);
  EXPECT_DAT(dat_evd_free(server.arrivals), DAT_INVALID_STATE);
  EXPECT_DONE(dat_psp_free(point));
  EXPECT_DONE(dat_psp_create(server.ia, qualifier, server.arrivals, {}, &second));
}

TEST_F(ServicePoints, TakeQualifiersThatAreNoPorts) {
  qualifier = 0x123456789;
  EXPECT_DONE(dat_psp_create(server.ia, qualifier, server.arrivals, {}, &point));
  EXPECT_DONE(call());
  const auto arrival = next(server.arrivals).event_data.cr_arrival_event_data;
  EXPECT_EQ(arrival.conn_qual, qualifier);
  EXPECT_EQ(arrival.sp_handle.psp_handle, point);
  accept(arrival.cr_handle);
}

TEST_F(ServicePoints, ARequestOutlastsItsPoint) {
  listen();
  EXPECT_DONE(call());
  const DAT_CR_HANDLE request = next_request();
  EXPECT_DONE(dat_psp_free(point));
  accept(request);
  expect_a_message_to_pass();
}

TEST_F(ServicePoints, TheDispatchersLengthIsTheBacklog) {
  server.arrivals = server.new_dispatcher(DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG, 1);
  listen();
  EXPECT_DONE(post_software_event(server.arrivals));
  EXPECT_DONE(call());
  next(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(ServicePoints, AReservedOneHearsOneRequest) {
  qualifier = free_qualifier();
  EXPECT_DONE(dat_rsp_create(server.ia, qualifier, server.ep, server.arrivals, &point));
  EXPECT_EQ(server.state(), DAT_EP_STATE_RESERVED);
  EXPECT_DAT(dat_ep_free(server.ep), DAT_INVALID_STATE);
  EXPECT_DONE(call());
  const DAT_CR_HANDLE request = next_request();
  EXPECT_EQ(describe(request).local_ep_handle, server.ep);
  EXPECT_EQ(server.state(), DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
  EXPECT_DAT(dat_cr_accept(request, server.new_endpoint(), 0, nullptr), DAT_INVALID_PARAMETER);
  accept(request);
  expect_a_message_to_pass();

  client.ep = client.new_endpoint();
  EXPECT_DONE(call());
  next(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  EXPECT_DONE(dat_rsp_free(point));
  EXPECT_EQ(server.state(), DAT_EP_STATE_CONNECTED);
}

TEST_F(ServicePoints, FreeingAReservedOneFreesItsEndpointForOtherUse) {
  DAT_RSP_HANDLE reserved = {};
  EXPECT_DONE(dat_rsp_create(server.ia, free_qualifier(), server.ep, server.arrivals, &reserved));
  EXPECT_DONE(dat_rsp_free(reserved));
  EXPECT_EQ(server.state(), DAT_EP_STATE_UNCONNECTED);
  connect();
}

TEST_F(ServicePoints, ACommonOneHasASocketAddress) {
  DAT_COMM comm{AF_INET, SOCK_DGRAM, 0};
  sockaddr_in any{AF_INET};
  auto* const address = reinterpret_cast<sockaddr*>(&any);
  EXPECT_DAT(dat_csp_create(server.ia, &comm, address, server.arrivals, &point),
             DAT_COMM_NOT_SUPPORTED);
  comm.type = SOCK_STREAM;
  any.sin_addr.s_addr = inet_addr("192.0.2.99");
  EXPECT_DAT(dat_csp_create(server.ia, &comm, address, server.arrivals, &point),
             DAT_INVALID_ADDRESS);
  any = *reinterpret_cast<sockaddr_in*>(server.limits.ia_address_ptr);
  EXPECT_DONE(dat_csp_create(server.ia, &comm, address, server.arrivals, &point));
  any = {AF_INET};
  EXPECT_DONE(dat_csp_create(server.ia, &comm, address, server.arrivals, &point));
  DAT_CSP_PARAM param{};
  ASSERT_EQ(dat_csp_query(point, DAT_CSP_FIELD_ALL, &param), DAT_SUCCESS);
  EXPECT_DONE(dat_ep_common_connect(client.ep, param.address_ptr, kPatience, 0, nullptr));
  accept(next_request());
  EXPECT_DONE(dat_csp_free(point));
  expect_a_message_to_pass();
}

TEST_F(ServicePoints, HandARequestOff) {
  listen();
  const DAT_EVD_HANDLE elsewhere = server.new_dispatcher(DAT_EVD_CR_FLAG);
  DAT_CONN_QUAL other = 0;
  DAT_PSP_HANDLE other_point = {};
  EXPECT_DONE(dat_psp_create_any(server.ia, &other, elsewhere, {}, &other_point));
  EXPECT_DONE(call("for the other"));
  const DAT_CR_HANDLE request = next_request();
  EXPECT_DAT(dat_cr_handoff(request, 1), DAT_INVALID_PARAMETER);
  EXPECT_DONE(dat_cr_handoff(request, other));
  const auto arrival = next(elsewhere).event_data.cr_arrival_event_data;
  EXPECT_EQ(arrival.conn_qual, other);
  const DAT_CR_PARAM asked = describe(arrival.cr_handle);
  EXPECT_EQ(text_of(asked.private_data, asked.private_data_size), "for the other");
  accept(arrival.cr_handle);
}

TEST_F(ServicePoints, MakeAnEndpointThatTheProgramConfigures) {
  listen(DAT_PSP_PROVIDER_FLAG);
  EXPECT_DONE(call());
  const DAT_CR_HANDLE request = next_request();
  const DAT_EP_PARAM wanted = describe_endpoint(server.ep);
  server.ep = describe(request).local_ep_handle;
  EXPECT_EQ(server.state(), DAT_EP_STATE_UNCONFIGURED_TENTATIVE);
  EXPECT_DAT(dat_cr_accept(request, {}, 0, nullptr), DAT_INVALID_STATE);
  EXPECT_DONE(dat_ep_modify(server.ep,
                            DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                                DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE,
                            &wanted));
  EXPECT_EQ(server.state(), DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
  accept(request);
  expect_a_message_to_pass();
}

TEST_F(ServicePoints, AnEndpointThatWasMadeForARequestGoesWithIt) {
  listen(DAT_PSP_PROVIDER_FLAG);
  EXPECT_DONE(call());
  const DAT_CR_HANDLE request = next_request();
  const DAT_EP_HANDLE made = describe(request).local_ep_handle;
  EXPECT_DONE(dat_cr_reject(request, 0, nullptr));
  EXPECT_DAT(dat_ep_free(made), DAT_INVALID_HANDLE);

  client.ep = client.new_endpoint();
  EXPECT_DONE(call());
  const DAT_EP_HANDLE second = describe(next_request()).local_ep_handle;
  const DAT_EP_PARAM wanted = describe_endpoint(server.ep);
  EXPECT_DONE(dat_ep_modify(second, DAT_EP_FIELD_PZ_HANDLE, &wanted));
  EXPECT_DONE(dat_ia_close(server.ia, DAT_CLOSE_ABRUPT_FLAG));
  EXPECT_DAT(dat_ep_free(second), DAT_INVALID_HANDLE);
}

}  // namespace
}  // namespace dapl_test
