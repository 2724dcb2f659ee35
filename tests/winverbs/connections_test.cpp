#include "fixture.h"

namespace winverbs_tests {
namespace {

TEST_F(WinVerbs, EachSideLearnsWhatTheOtherOffered) {
  ASSERT_OK(client.endpoint->BindAddress(&loopback.Sa));
  const std::array<char, 64> path{};
  ASSERT_OK(client.endpoint->Modify(WV_EP_OPTION_ROUTE, path.data(), path.size()));
  const std::string longest(56, 'q');
  WV_CONNECT_PARAM asked = offer(longest);
  asked.InitiatorDepth = 1;
  ASSERT_NO_FATAL_FAILURE(ask(asked));
  const WV_CONNECT_ATTRIBUTES request = attributes_of(*server.endpoint);
  EXPECT_EQ(request.Param.ResponderResources, 1U);
  EXPECT_EQ(request.Param.InitiatorDepth, 2U);
  EXPECT_EQ(request.Device.DeviceGuid, place.DeviceGuid);
  EXPECT_EQ(request.LocalAddress.Sin.sin_port, service.Sin.sin_port);
  EXPECT_EQ(request.PeerAddress.Sin.sin_port,
            attributes_of(*client.endpoint).LocalAddress.Sin.sin_port);

  ASSERT_NO_FATAL_FAILURE(reply(offer("welcome")));
  ASSERT_NO_FATAL_FAILURE(confirm());
  EXPECT_EQ(text_in(attributes_of(*client.endpoint).Param), "welcome");
  EXPECT_EQ(text_in(attributes_of(*server.endpoint).Param), longest);
  EXPECT_EQ(attributes_of(*client.pair).QpState, WvQpStateRts);
  expect_delivery();
}

TEST_F(WinVerbs, ABindNamesItsDeviceUnlessItIsToTheWildcard) {
  ASSERT_OK(client.endpoint->BindAddress(&loopback.Sa));
  const WV_DEVICE_ADDRESS bound = attributes_of(*client.endpoint).Device;
  EXPECT_EQ(bound.DeviceGuid, place.DeviceGuid);
  EXPECT_EQ(bound.PortNumber, 1);
  WV_SOCKADDR wildcard = address_of("0.0.0.0");
  ASSERT_OK(server.endpoint->BindAddress(&wildcard.Sa));
  EXPECT_EQ(attributes_of(*server.endpoint).Device.DeviceGuid, 0U);
}

// With a card and a soft device on one address, the bind picks the card.
TEST_F(WinVerbs, ABoundEndpointTakesAQueuePairOfTheLastDevice) {
  std::array<NET64, 8> guids{};
  SIZE_T bytes = sizeof guids;
  ASSERT_OK(provider->QueryDeviceList(guids.data(), &bytes));
  Held<IWVDevice> last;
  Held<IWVProtectionDomain> its_domain;
  ASSERT_OK(provider->OpenDevice(guids.at(bytes / sizeof(NET64) - 1), into(last)));
  ASSERT_OK(last->AllocateProtectionDomain(into(its_domain)));
  ASSERT_NO_FATAL_FAILURE(prepare(client, *last, *its_domain));
  ASSERT_OK(client.endpoint->BindAddress(&loopback.Sa));
  ASSERT_NO_FATAL_FAILURE(connect());
  EXPECT_EQ(attributes_of(*client.endpoint).Device.DeviceGuid, guids.at(bytes / sizeof(NET64) - 1));
  expect_delivery();
}

TEST_F(WinVerbs, AServerRejectsWithData) {
  ASSERT_NO_FATAL_FAILURE(ask());
  const char too_long[sizeof(WV_CONNECT_PARAM::Data) + 1]{};
  EXPECT_EQ(server.endpoint->Reject(too_long, sizeof too_long), WV_BUFFER_OVERFLOW);
  ASSERT_OK(server.endpoint->Reject("full", 4));
  EXPECT_EQ(connecting.result(), WV_CONNECTION_REFUSED);
  EXPECT_EQ(text_in(attributes_of(*client.endpoint).Param), "full");
  EXPECT_EQ(server.endpoint->Reject(nullptr, 0), WV_CONNECTION_INVALID);
}

TEST_F(WinVerbs, AClientRejectsTheReply) {
  ASSERT_NO_FATAL_FAILURE(ask());
  ASSERT_NO_FATAL_FAILURE(reply());
  ASSERT_OK(client.endpoint->Reject(nullptr, 0));
  EXPECT_EQ(accepting.result(), WV_CONNECTION_REFUSED);
}

TEST_F(WinVerbs, ReleasingARequestRefusesIt) {
  ASSERT_NO_FATAL_FAILURE(ask());
  server.endpoint.reset();
  EXPECT_EQ(connecting.result(), WV_CONNECTION_REFUSED);
}

TEST_F(WinVerbs, APortWithNoListenerRefuses) {
  ASSERT_OK(server.endpoint->BindAddress(&loopback.Sa));
  service = attributes_of(*server.endpoint).LocalAddress;
  WV_CONNECT_PARAM asked = offer();
  EXPECT_EQ(client.endpoint->Connect(client.pair.get(), &service.Sa, &asked, nullptr),
            WV_CONNECTION_REFUSED);
}

TEST_F(WinVerbs, RequestsWaitInTheBacklogUntilItIsFull) {
  ASSERT_NO_FATAL_FAILURE(listen(1));
  Side rival;
  ASSERT_NO_FATAL_FAILURE(prepare(rival, *device, *domain));
  WV_CONNECT_PARAM asked = offer();
  ASSERT_PENDS(client.endpoint->Connect(client.pair.get(), &service.Sa, &asked, &first));
  ASSERT_PENDS(rival.endpoint->Connect(rival.pair.get(), &service.Sa, &asked, &second));
  ASSERT_TRUE(eventually([&] { return !first.is_pending() || !second.is_pending(); }));
  const Request& kept = first.is_pending() ? first : second;
  EXPECT_EQ((&kept == &first ? second : first).result(), WV_CONNECTION_REFUSED);
  ASSERT_OK(listener->GetRequest(server.endpoint.get(), nullptr));
  ASSERT_PENDS(server.endpoint->Accept(server.pair.get(), &asked, &accepting));
  EXPECT_OK(kept.result());
}

TEST_F(WinVerbs, DisconnectingTellsThePeerAndFlushesBothSides) {
  ASSERT_NO_FATAL_FAILURE(connect());
  for (Side* const side : {&client, &server}) {
    WV_SGE room = side->part(0, 8);
    ASSERT_OK(side->pair->PostReceive(7, &room, 1));
  }
  ASSERT_PENDS(server.endpoint->NotifyDisconnect(&first));
  ASSERT_PENDS(client.endpoint->NotifyDisconnect(&second));
  EXPECT_TRUE(first.is_pending());
  ASSERT_PENDS(client.endpoint->Disconnect(&connecting));
  ASSERT_OK(first.result());
  EXPECT_OK(server.endpoint->NotifyDisconnect(nullptr));
  EXPECT_OK(server.endpoint->Disconnect(nullptr));
  EXPECT_OK(connecting.result());
  EXPECT_OK(second.result());
  for (Side* const side : {&client, &server}) {
    const WV_COMPLETION flushed = side->next();
    EXPECT_EQ(flushed.Status, WvWcFlushed);
    EXPECT_EQ(flushed.WrId, 7U);
    EXPECT_EQ(flushed.QpContext, side);
  }
}

TEST_F(WinVerbs, ReleasingAnEndpointDisconnects) {
  ASSERT_NO_FATAL_FAILURE(connect());
  ASSERT_PENDS(server.endpoint->NotifyDisconnect(&first));
  client.endpoint.reset();
  EXPECT_OK(first.result());
}

TEST_F(WinVerbs, EitherEndpointCancelsAGetRequest) {
  ASSERT_NO_FATAL_FAILURE(listen());
  for (IWVConnectEndpoint* const canceller : {listener.get(), server.endpoint.get()}) {
    ASSERT_PENDS(listener->GetRequest(server.endpoint.get(), &first));
    EXPECT_EQ(listener->GetRequest(server.endpoint.get(), &second), WV_CONNECTION_INVALID);
    ASSERT_OK(canceller->CancelOverlappedRequests());
    EXPECT_EQ(first.result(), WV_CANCELLED);
  }
  ASSERT_NO_FATAL_FAILURE(connect());
  ASSERT_PENDS(client.endpoint->NotifyDisconnect(&first));
  ASSERT_OK(client.endpoint->CancelOverlappedRequests());
  EXPECT_EQ(first.result(), WV_CANCELLED);
  expect_delivery();
}

TEST_F(WinVerbs, ACancelledConnectLeavesTheEndpointFresh) {
  ASSERT_NO_FATAL_FAILURE(ask());
  ASSERT_OK(client.endpoint->CancelOverlappedRequests());
  EXPECT_EQ(connecting.result(), WV_CANCELLED);
  EXPECT_OK(client.endpoint->BindAddress(&loopback.Sa));
}

TEST_F(WinVerbs, EndpointsRefuseCallsOutOfTurn) {
  WV_CONNECT_PARAM asked = offer();
  EXPECT_EQ(client.endpoint->Listen(1), WV_CONNECTION_INVALID);
  EXPECT_EQ(client.endpoint->Disconnect(&first), WV_CONNECTION_INVALID);
  EXPECT_EQ(client.endpoint->NotifyDisconnect(&first), WV_CONNECTION_INVALID);
  EXPECT_EQ(client.endpoint->Accept(client.pair.get(), &asked, &first), WV_CONNECTION_INVALID);
  EXPECT_EQ(client.endpoint->GetRequest(server.endpoint.get(), &first), WV_CONNECTION_INVALID);
  ASSERT_NO_FATAL_FAILURE(listen());
  EXPECT_EQ(client.endpoint->BindAddress(&service.Sa), WV_ADDRESS_ALREADY_EXISTS);
  asked.DataLength = sizeof asked.Data + 1;
  EXPECT_EQ(client.endpoint->Connect(client.pair.get(), &service.Sa, &asked, &first),
            WV_BUFFER_OVERFLOW);
}

TEST_F(WinVerbs, QueuePairsConnectByLidWithNoEndpoint) {
  WV_PORT_ATTRIBUTES port{};
  ASSERT_OK(device->QueryPort(1, &port));
  for (const auto& [side, peer] : {std::pair{&client, &server}, std::pair{&server, &client}}) {
    WV_QP_ATTRIBUTES wanted{.InitiatorDepth = 1,
                            .ResponderResources = 1,
                            .QpState = WvQpStateRtr,
                            .DestinationQpn = attributes_of(*peer->pair).Qpn,
                            .SendPsn = htonl(0x123456),
                            .ReceivePsn = htonl(0x123456),
                            .AddressVector = {.DLid = port.Lid, .PortNumber = 1},
                            .PathMtu = 1000,
                            .LocalAckTimeout = 18,
                            .RnrNakTimeout = 12,
                            .SequenceErrorRetryCount = 7,
                            .RnrRetryCount = 7};
    constexpr DWORD kOptions = WV_QP_ATTR_STATE | WV_QP_ATTR_AV | WV_QP_ATTR_DESTINATION_QPN;
    EXPECT_EQ(side->pair->Modify(&wanted, kOptions, nullptr), WV_INVALID_PARAMETER);
    wanted.PathMtu = 1024;
    ASSERT_OK(side->pair->Modify(&wanted, kOptions, nullptr));
    wanted.QpState = WvQpStateRts;
    ASSERT_OK(side->pair->Modify(&wanted, kOptions | WV_QP_ATTR_SEND_PSN, nullptr));

    const WV_QP_ATTRIBUTES now = attributes_of(*side->pair);
    EXPECT_EQ(now.DestinationQpn, wanted.DestinationQpn);
    EXPECT_EQ(now.SendPsn, wanted.SendPsn);
    EXPECT_EQ(now.AddressVector.DLid, port.Lid);
    EXPECT_EQ(now.PathMtu, 1024U);
    EXPECT_EQ(now.AccessFlags, kRemoteAccess);
  }
  expect_delivery();
}

}  // namespace
}  // namespace winverbs_tests
