#include "fixture.h"

namespace winverbs_tests {
namespace {

constexpr std::size_t kHeaderBytes = 40;

class WinVerbsDatagrams : public WinVerbs {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(WinVerbs::SetUp());
    for (const auto& [side, pair] : {std::pair{&client, &sender}, std::pair{&server, &receiver}}) {
      WV_QP_CREATE shape = side->shape(WvQpTypeUd);
      ASSERT_OK_UNLESS_NETDIRECT(domain->CreateDatagramQueuePair(&shape, into(*pair)),
                                 "NetworkDirect has no datagrams");
      ASSERT_OK(initialize(**pair));
      for (const WV_QP_STATE state : {WvQpStateRtr, WvQpStateRts}) {
        WV_QP_ATTRIBUTES wanted{.QpState = state};
        ASSERT_OK((*pair)->Modify(&wanted, WV_QP_ATTR_STATE, nullptr));
      }
    }
    WV_SGE room = server.part(0, 128);
    ASSERT_OK(receiver->PostReceive(1, &room, 1));
    for (auto* const each : {&seeker, &directory, &taker}) {
      ASSERT_OK(provider->CreateDatagramEndpoint(into(*each)));
    }
  }

  static WV_DATAGRAM_ATTRIBUTES query(IWVDatagramEndpoint& endpoint) {
    WV_DATAGRAM_ATTRIBUTES attributes{};
    EXPECT_OK(endpoint.Query(&attributes));
    return attributes;
  }

  // Until the taker has the request.
  void look_up() {
    ASSERT_OK(directory->BindAddress(&loopback.Sa));
    ASSERT_OK(directory->Listen(1));
    service = query(*directory).LocalAddress;
    ASSERT_PENDS(seeker->Lookup(&service.Sa, "who", 3, &first));
    ASSERT_OK(directory->GetRequest(taker.get(), nullptr));
  }

  void send_to(WV_DATAGRAM_PARAM peer) {
    ASSERT_OK(domain->CreateAddressHandle(&peer.AddressVector, into(handle), &key));
    WV_SGE message = client.holding("datagram");
    ASSERT_OK(sender->Send(2, key, &message, 0, peer.Qpn, peer.Qkey));
  }

  WV_COMPLETION expect_datagram() {
    const WV_COMPLETION received = server.next();
    EXPECT_EQ(received.Status, WvWcSuccess);
    EXPECT_EQ(received.Length, kHeaderBytes + 8);
    EXPECT_NE(received.Flags & WV_WC_GRH_VALID, 0U);
    EXPECT_EQ(received.SourceQpn, attributes_of(*sender).Qpn);
    EXPECT_EQ(server.text(kHeaderBytes, 8), "datagram");
    return received;
  }

  Held<IWVDatagramQueuePair> sender, receiver;
  Held<IWVDatagramEndpoint> seeker, directory, taker;
  Held<IWVAddressHandle> handle;
  ULONG_PTR key = 0;
};

TEST_F(WinVerbsDatagrams, GoToALidByEachCallUntilTheHandleIsReleased) {
  const WV_DATAGRAM_PARAM peer{.AddressVector = {.DLid = htons(1), .PortNumber = 1},
                               .Qpn = attributes_of(*receiver).Qpn,
                               .Qkey = htonl(WV_CM_UDP_QKEY)};
  WV_SGE room = server.part(0, 128);
  ASSERT_OK(receiver->PostReceive(1, &room, 1));
  ASSERT_OK(receiver->PostReceive(1, &room, 1));
  ASSERT_NO_FATAL_FAILURE(send_to(peer));
  expect_datagram();

  WV_SGE message = client.holding("datagram");
  WV_SEND_DATAGRAM whole{3, key, &message, 1, WV_SEND_IMMEDIATE, htonl(9), peer.Qpn, peer.Qkey};
  ASSERT_OK(sender->SendMessage(&whole));
  EXPECT_EQ(expect_datagram().ImmediateData, htonl(9));
  WV_SEND_REQUEST listed{
      .pSgl = &message, .nSge = 1, .Wr = {.Datagram = {key, peer.Qpn, peer.Qkey}}};
  ASSERT_OK(sender->PostSend(&listed, nullptr));
  expect_datagram();

  handle.reset();
  EXPECT_EQ(sender->SendMessage(&whole), WV_INVALID_PARAMETER);
  EXPECT_EQ(sender->Send(0, 0, &message, 0, peer.Qpn, peer.Qkey), WV_INVALID_PARAMETER);
}

TEST_F(WinVerbsDatagrams, ALookupFindsTheQueuePair) {
  ASSERT_NO_FATAL_FAILURE(look_up());
  EXPECT_EQ(text_in(query(*taker).Param), "who");
  auto answer = saying(
      "me", WV_DATAGRAM_PARAM{.Qpn = attributes_of(*receiver).Qpn, .Qkey = htonl(WV_CM_UDP_QKEY)});
  ASSERT_OK(taker->Accept(&answer, nullptr));
  ASSERT_OK(first.result());
  const WV_DATAGRAM_PARAM found = query(*seeker).Param;
  EXPECT_EQ(text_in(found), "me");
  ASSERT_NO_FATAL_FAILURE(send_to(found));
  expect_datagram();
}

TEST_F(WinVerbsDatagrams, ALookupIsRejected) {
  ASSERT_NO_FATAL_FAILURE(look_up());
  ASSERT_OK(taker->Reject("no", 2));
  EXPECT_EQ(first.result(), WV_CONNECTION_REFUSED);
}

TEST_F(WinVerbsDatagrams, ALookupIsCancelled) {
  ASSERT_NO_FATAL_FAILURE(look_up());
  ASSERT_OK(seeker->CancelOverlappedRequests());
  EXPECT_EQ(first.result(), WV_CANCELLED);
}

TEST_F(WinVerbsDatagrams, AGroupReachesAnAttachedQueuePair) {
  const WV_SOCKADDR group = address_of("239.1.2.3");
  EXPECT_EQ(seeker->JoinMulticast(&group.Sa, nullptr), WV_CONNECTION_INVALID);
  ASSERT_OK(seeker->BindAddress(&loopback.Sa));
  ASSERT_PENDS(seeker->JoinMulticast(&group.Sa, &first));
  ASSERT_OK(first.result());
  WV_DATAGRAM_PARAM joined = query(*seeker).Param;
  WV_GID* const gid = &joined.AddressVector.Route.DGid;
  ASSERT_OK(receiver->AttachMulticast(gid, joined.AddressVector.DLid, nullptr));
  ASSERT_NO_FATAL_FAILURE(send_to(joined));
  expect_datagram();

  EXPECT_OK(receiver->DetachMulticast(gid, 0, nullptr));
  EXPECT_EQ(receiver->DetachMulticast(gid, 0, nullptr), WV_INVALID_ADDRESS);
  EXPECT_OK(seeker->LeaveMulticast(&group.Sa, nullptr));
  EXPECT_EQ(seeker->LeaveMulticast(&group.Sa, nullptr), WV_INVALID_ADDRESS);
  EXPECT_OK(receiver->AttachMulticast(gid, 0, nullptr));  // It is released so.
}

}  // namespace
}  // namespace winverbs_tests
