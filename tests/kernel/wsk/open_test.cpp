// Taking the port, the host's addresses, and giving the port up.
#include "fixture.h"
#include "wsk/sender.h"

namespace anyverbs::wsk::test {
namespace {

TEST_F(Wsk, FailsCleanlyWhereDriversHaveNoUdp) {
  EXPECT_EQ(open({.has_udp = false}), STATUS_NOT_IMPLEMENTED);
  EXPECT_EQ(provider_.sockets, nullptr);
  EXPECT_TRUE(provider_.addresses.empty());
}

TEST_F(Wsk, FailsIfAProgramHasThePortInEitherFamily) {
  EXPECT_EQ(open({.taken_port = kPort}), STATUS_ADDRESS_ALREADY_EXISTS);
  EXPECT_EQ(open({.taken_ipv6_port = kPort}), STATUS_ADDRESS_ALREADY_EXISTS);
  EXPECT_EQ(standin::live_count(), 0U);
}

TEST_F(Wsk, HoldsThePortUntilItCloses) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  FakeProvider second;
  EXPECT_EQ(second.open(), STATUS_ADDRESS_ALREADY_EXISTS);
  provider_.close();
  EXPECT_EQ(second.open(), STATUS_SUCCESS);
}

TEST_F(Wsk, ServesIpv4OnAHostWithoutIpv6) {
  ASSERT_EQ(open({.has_ipv6 = false}), STATUS_SUCCESS);
  EXPECT_EQ(logged("only IPv4"), 1U);
  ASSERT_EQ(provider_.addresses.size(), 2U);
  for (std::size_t number = 0; number <= Sender::kBuffers; ++number) {
    ASSERT_TRUE(provider_.send({kHere6, kThere6}, numbered_packet(12, number)));
  }
  provider_.send({kHere, kThere}, numbered_packet(12, 0));
  EXPECT_EQ(take_sent().size(), 1U);
}

TEST_F(Wsk, GivesTheUsableAddressesAndFollowsChanges) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  const std::vector<ndk::LocalAddress>& given = provider_.addresses;
  ASSERT_EQ(given.size(), 4U);
  EXPECT_EQ(given[1].address, kHere6);
  EXPECT_EQ(given[1].interface_index, kInterface);
  EXPECT_EQ(given[1].roce_mtu, 4096U);
  EXPECT_EQ(given[3].roce_mtu, 4096U);

  network_.set_addresses(
      0, {{kHere, 2, 1500}, {kThere, 2, 1500, true}, {kHere6, 3, 2143}, {kThere6, 4, 2144}});
  ASSERT_EQ(given.size(), 3U);
  EXPECT_EQ(given[0].address, kHere);
  EXPECT_EQ(given[0].roce_mtu, 1024U);
  EXPECT_EQ(given[1].roce_mtu, 1024U);
  EXPECT_EQ(given[2].roce_mtu, 2048U);

  standin::fail_allocation(1);
  network_.set_addresses(0, std::vector<standin::Address>(100, {kHere}));
  EXPECT_EQ(logged("could not be read"), 1U);
  EXPECT_EQ(given.size(), ndk::Provider::kMaxAddresses);

  provider_.close();
  network_.set_addresses(0, {});
  EXPECT_FALSE(given.empty());
}

TEST_F(Wsk, ClosesWithSendsInFlightAndUnflushed) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  network_.set_sends(Sends::kHeld);
  for (std::size_t number = 0; number < 10; ++number) {
    provider_.send({kHere, kThere}, numbered_packet(64, number));
    provider_.send({kHere6, kThere6}, numbered_packet(64, number));
    provider_.send({kLoopback, kLoopback}, numbered_packet(64, number));
  }
  while (provider_.commit({kHere, kThere}, numbered_packet(64, 0))) {
  }
  provider_.close();
  EXPECT_EQ(provider_.rooms, 0);
  EXPECT_EQ(standin::live_count(), 0U);
  EXPECT_TRUE(take_sent().empty());
  EXPECT_EQ(logged("anyverbs"), 0U);
}

TEST_F(Wsk, ClosesWhileDatagramsArrive) {
  ASSERT_EQ(open(), STATUS_SUCCESS);
  std::atomic<bool> closed = false;
  std::atomic<bool> arriving = false;
  const standin::Datagram datagram = from_card(kThere, kHere, numbered_packet(64, 0));
  provider_.when_received = [&](const wire::Route&, wire::Bytes) {
    network_.inject({datagram});
    arriving = true;
    arriving.notify_one();
    EXPECT_FALSE(closed);
  };
  network_.inject({datagram});
  arriving.wait(false);
  provider_.close();
  closed = true;
  network_.settle();
}

TEST_F(Wsk, SurvivesEachAllocationFailing) {
  network_.add_host({.addresses = {{kHere}}});
  std::size_t failed_opens = 0;
  const std::size_t allocations = standin::fail_each_allocation([&] {
    const NTSTATUS status = provider_.open();
    EXPECT_EQ(provider_.sockets != nullptr, NT_SUCCESS(status));
    if (!NT_SUCCESS(status)) {
      ++failed_opens;
      return;
    }
    const bool failed_in_open = standin::allocation_failed();
    provider_.send({kHere, kHere}, numbered_packet(64, 0));
    network_.settle();
    // Only mapping the datagram that arrives can fail now.
    EXPECT_EQ(provider_.take_arrivals().size(),
              standin::allocation_failed() == failed_in_open ? 1U : 0U);
    provider_.close();
  });
  EXPECT_GT(failed_opens, 2 * Sender::kBuffers);
  EXPECT_GT(allocations, failed_opens);
}

}  // namespace
}  // namespace anyverbs::wsk::test
