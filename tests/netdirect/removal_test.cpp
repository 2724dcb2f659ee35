// Losing an adapter, as when a card is reset or its driver is replaced. These need the test card.
#include <future>

#include "../rdmacm/fixture.h"
#include "suite.h"

namespace anyverbs::test {
namespace {

struct Removal : testing::Test {
  ~Removal() override { tell_card("card_restore_adapter"); }

  static void tell_card(const char* call) {
    reinterpret_cast<void (*)()>(
        GetProcAddress(GetModuleHandleW(L"anyverbs-test-card.dll"), call))();
  }
  static void remove_adapter() { tell_card("card_remove_adapter"); }
};

TEST_F(Removal, IsAFatalEventOnEveryContext) {
  const auto [requester, responder] = Pair{};
  remove_adapter();

  for (const Endpoint* end : {&requester, &responder}) {
    EXPECT_THAT(end->device.next_event(), IsEvent(IBV_EVENT_DEVICE_FATAL, nullptr));
  }
  EXPECT_EQ(requester.device.port().state, IBV_PORT_DOWN);
  std::uint8_t byte = 0;
  EXPECT_EQ(refusal(ibv_reg_mr(requester.device.pd(), &byte, 1, 0)), ENODEV);
}

TEST_F(Removal, IsTheLastEventOfEachIdOnTheDevice) {
  const cm::Channel servers;
  const cm::Channel clients;
  const cm::Channel others;
  const cm::Id listener = servers.listener(cm::here().at(7471));
  const cm::Id client = clients.client_of(listener.local());
  cm::must(rdma_connect(client, nullptr));
  const cm::Id server = servers.accept_next();
  clients.expect(RDMA_CM_EVENT_ESTABLISHED);
  servers.expect(RDMA_CM_EVENT_ESTABLISHED);
  const cm::Id resolved = others.id_on_device();
  const cm::Id unbound = others.new_id();
  others.id_on_device().destroy();
  remove_adapter();

  const auto next = [](const cm::Channel& on) {
    return on.expect(RDMA_CM_EVENT_DEVICE_REMOVAL).id;
  };
  EXPECT_EQ(next(clients), client);
  EXPECT_EQ(next(others), resolved);
  EXPECT_THAT((std::array{next(servers), next(servers)}),
              testing::UnorderedElementsAre(listener.operator->(), server.operator->()));
  for (const cm::Channel* each : {&servers, &clients, &others}) EXPECT_TRUE(each->stays_quiet());
}

TEST_F(Removal, FailsASynchronousCall) {
  const cm::Channel channel;
  const cm::Id listener = channel.listener();
  const cm::Id client = channel.client_of(listener.local());
  cm::must(rdma_migrate_id(client, nullptr));
  auto error =
      std::async(std::launch::async, [&] { return cm::error_of(rdma_connect(client, nullptr)); });
  const cm::Id request{channel.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id};
  remove_adapter();
  EXPECT_EQ(error.get(), ENODEV);
}

TEST_F(Removal, DropsARequestThatWasNotTakenYet) {
  const cm::Channel servers;
  const cm::Channel clients;
  const cm::Id listener = servers.listener(cm::here().at(7473));
  const cm::Id client = clients.client_of(listener.local());
  cm::must(rdma_connect(client, nullptr));
  ASSERT_TRUE(eventually([&] { return !servers.stays_quiet(); }));
  remove_adapter();
  clients.expect(RDMA_CM_EVENT_DEVICE_REMOVAL);
  EXPECT_EQ(servers.expect(RDMA_CM_EVENT_DEVICE_REMOVAL).id, listener);
}

TEST_F(Removal, LeavesTheAddressUnservedUntilTheAdapterIsBack) {
  const cm::Channel channel;
  const cm::Address place = cm::here().at(7472);
  cm::Id listener = channel.listener(place);
  remove_adapter();
  channel.expect(RDMA_CM_EVENT_DEVICE_REMOVAL);
  listener = channel.new_id();
  EXPECT_EQ(cm::error_of(rdma_bind_addr(listener, place)), ENODEV);

  tell_card("card_restore_adapter");
  listener = channel.listener(place);
  EXPECT_STREQ(listener->verbs->device->name, "nd0");
  const auto [requester, responder] = Pair{};
  EXPECT_TRUE(carries_a_message(requester, responder));
}

}  // namespace
}  // namespace anyverbs::test
