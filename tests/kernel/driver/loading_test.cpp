// Loading, unloading, the settings, the provider's device, and who has the port.
#include "fixture.h"
#include "standin/network.h"

namespace anyverbs::driver {
namespace {

using Loading = standin::KernelTest;

TEST_F(Loading, LeavesNothingBehindAndCanBeRepeated) {
  for (int round = 0; round < 2; ++round) {
    const Loaded loaded;
    ASSERT_EQ(loaded.status, STATUS_SUCCESS);
    EXPECT_NE(Consumer{}.adapter, nullptr);
    EXPECT_TRUE(Relay{}.begin());
  }
  EXPECT_EQ(Relay{}.status, STATUS_OBJECT_NAME_NOT_FOUND);
}

TEST_F(Loading, FailsForASecondCopyAndSparesTheFirst) {
  const Loaded first;
  EXPECT_EQ(Loaded{}.status, STATUS_OBJECT_NAME_COLLISION);
  EXPECT_TRUE(Relay{}.begin());
  EXPECT_NE(Consumer{}.adapter, nullptr);
}

TEST_F(Loading, RefusesBadSettings) {
  const std::pair<const char*, standin::Parameters> cases[] = {
      {"Port", {{L"Port", 0}}},
      {"Port", {{L"Port", 65536}}},
      {"Port", {{L"Port", {REG_SZ, {'1', 0, 0, 0}}}}},
      {"Port", {{L"Port", {REG_DWORD, {1, 0}}}}},
      {"Port", {{L"Port", {REG_DWORD, std::vector<UCHAR>(100, 1)}}}},
      {"WinsockKernel", {{L"WinsockKernel", 2}}},
  };
  for (const auto& [name, parameters] : cases) {
    EXPECT_EQ(Loaded{parameters}.status, STATUS_INVALID_PARAMETER);
    EXPECT_NE(standin::take_debug_output().find(name), std::string::npos);
  }
}

TEST_F(Loading, SurvivesEachFailedAllocation) {
  const std::size_t allocations = standin::fail_each_allocation([] {
    const Loaded loaded;
    if (!NT_SUCCESS(loaded.status)) return;
    Consumer consumer;
    const Relay relay;
    const bool worked = relay.begin() && consumer.listen(kHere, 7000) != nullptr &&
                        relay.fetch().wait() == STATUS_SUCCESS;
    EXPECT_TRUE(worked || standin::allocation_failed());
  });
  EXPECT_GT(allocations, 15U);
}

TEST_F(Loading, ByForceEndsTheRelayAndAnOpenAdapter) {
  Loaded loaded;
  Consumer consumer;
  const Relay relay;
  ASSERT_TRUE(relay.begin());
  Request fetch = relay.fetch();
  ASSERT_TRUE(consumer.connect(kThere, 7000));
  EXPECT_EQ(fetch.wait(), STATUS_SUCCESS);
  Request last = relay.fetch();

  loaded.unload_by_force();
  consumer.adapter = nullptr;
  EXPECT_FALSE(last.pending());
  EXPECT_EQ(consumer.endings, 1);
}

using ProviderDevice = standin::KernelTest;

TEST_F(ProviderDevice, IsClosedEvenToAnAdministratorsPrograms) {
  const Loaded loaded;
  FILE_OBJECT* file = nullptr;
  EXPECT_EQ(standin::open_file(ANYVERBS_NDK_DEVICE_NAME, file), STATUS_ACCESS_DENIED);
}

TEST_F(ProviderDevice, ChecksTheVersionTheSizesAndTheCode) {
  const Loaded loaded;
  Consumer consumer;
  constexpr ULONG kWhole = sizeof(ANYVERBS_NDK_TABLE);
  ANYVERBS_NDK_TABLE table{ANYVERBS_NDK_VERSION + 1};
  EXPECT_EQ(consumer.ask_for_table(table), STATUS_REVISION_MISMATCH);
  table.version = ANYVERBS_NDK_VERSION;
  EXPECT_EQ(consumer.ask_for_table(table, 0), STATUS_REVISION_MISMATCH);
  EXPECT_EQ(consumer.ask_for_table(table, kWhole - 1), STATUS_BUFFER_TOO_SMALL);
  EXPECT_EQ(consumer.ask_for_table(table, kWhole, kWhole - 1), STATUS_BUFFER_TOO_SMALL);
  EXPECT_EQ(consumer.ask_for_table(table, kWhole, kWhole, relay::kHello),
            STATUS_INVALID_DEVICE_REQUEST);
  EXPECT_EQ(table.open_adapter, nullptr);
}

TEST_F(ProviderDevice, ItsTableIsNotGivenToTheRelay) {
  const Loaded loaded;
  const Relay relay;
  ASSERT_TRUE(relay.begin());
  const Buffer table = bytes_of(ANYVERBS_NDK_TABLE{ANYVERBS_NDK_VERSION});
  EXPECT_EQ(relay.ask(IOCTL_ANYVERBS_NDK_GET_TABLE, table, table.size()),
            STATUS_INVALID_DEVICE_REQUEST);
}

class Port : public standin::KernelTest {
 protected:
  Port() {
    network_.set_tap([this](standin::Datagram& datagram) {
      last_port_ = datagram.destination_port;
      return false;
    });
  }

  // The driver knows kHere only while it has a transport, and these relays give no address.
  static bool is_ours() { return Consumer{}.listen(kHere, 7000) != nullptr; }

  std::uint16_t port_sent_to() {
    last_port_ = 0;
    Consumer consumer;
    EXPECT_TRUE(consumer.connect(kThere, 7000));
    EXPECT_TRUE(eventually([this] { return last_port_ != 0; }));
    return last_port_;
  }

  std::atomic<std::uint16_t> last_port_ = 0;
  standin::Network network_;
};

TEST_F(Port, IsRoceV2sUnlessTheRegistrySaysOtherwise) {
  network_.add_host({.addresses = {{kHere}}});
  {
    const Loaded loaded{standin::Parameters{}};
    EXPECT_EQ(port_sent_to(), 4791);
  }
  const Loaded loaded{{{L"Port", 5000}}};
  EXPECT_EQ(port_sent_to(), 5000);
}

TEST_F(Port, IsLeftAloneWithWinsockKernelOff) {
  network_.add_host({.addresses = {{kHere}}});
  const Loaded loaded;
  Relay{}.close();
  EXPECT_FALSE(is_ours());
  EXPECT_EQ(standin::live_count(standin::Kind::kThread), 1U) << "only the provider's";
}

TEST_F(Port, IsGivenUpForARelayAndTakenAgain) {
  network_.add_host({.addresses = {{kHere}}});
  const Loaded loaded{standin::Parameters{}};
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(eventually(is_ours));
    {
      const Relay relay;
      EXPECT_FALSE(is_ours());
      EXPECT_EQ(standin::live_count(standin::Kind::kMdl), 0U) << "the sockets' buffers";
    }
  }
  ASSERT_TRUE(eventually(is_ours));
  EXPECT_EQ(port_sent_to(), 4791);
}

TEST_F(Port, IsTriedAgainAfterAFailure) {
  network_.add_host({.addresses = {{kHere}}});
  const Loaded loaded{standin::Parameters{}};
  Relay relay;
  standin::fail_allocation(1);
  relay.close();
  ASSERT_TRUE(eventually(standin::allocation_failed));
  EXPECT_TRUE(eventually(is_ours));
}

TEST_F(Port, IsOpenedAfreshWhenItsSocketsStopWorking) {
  network_.add_host({.addresses = {{kHere}}});
  const Loaded loaded{standin::Parameters{}};
  network_.break_sockets();
  EXPECT_TRUE(eventually([this] {
    Consumer{}.connect(kThere, 7000);
    network_.settle();
    return last_port_ != 0;
  }));
  EXPECT_NE(standin::take_debug_output().find("stopped working"), std::string::npos);
}

TEST_F(Port, WhenAProgramHasItTheDriverLoadsAndSaysSo) {
  network_.add_host({.addresses = {{kHere}}, .taken_port = 4791});
  const Loaded loaded{standin::Parameters{}};
  ASSERT_EQ(loaded.status, STATUS_SUCCESS);
  EXPECT_NE(standin::take_debug_output().find("anyverbs relay"), std::string::npos);
  EXPECT_FALSE(is_ours());
  EXPECT_TRUE(Relay{}.begin());
}

TEST_F(Port, IsReleasedWhenLoadingFailsLater) {
  network_.add_host({.addresses = {{kHere}}});
  UNICODE_STRING link = RTL_CONSTANT_STRING(relay::kLinkName);
  ASSERT_EQ(IoCreateSymbolicLink(&link, &link), STATUS_SUCCESS);
  EXPECT_EQ(Loaded{standin::Parameters{}}.status, STATUS_OBJECT_NAME_COLLISION);
  EXPECT_EQ(IoDeleteSymbolicLink(&link), STATUS_SUCCESS);
}

TEST_F(Port, LoadingWithItSurvivesEachFailedAllocation) {
  network_.add_host({.addresses = {{kHere}}});
  standin::fail_each_allocation([] {
    const Loaded loaded{standin::Parameters{}};
    EXPECT_TRUE(NT_SUCCESS(loaded.status) || standin::allocation_failed());
  });
}

}  // namespace
}  // namespace anyverbs::driver
