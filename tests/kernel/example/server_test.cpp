// The example driver as a server.
#include <future>

#include "world.h"

namespace example_test {
namespace {

constexpr int kMostClients = 16;

class BlockServer : public OnEachKind {
 protected:
  void SetUp() override { ASSERT_OK(world_.load()); }

  World world_{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(On, BlockServer, kEachKind, name_of_kind);

TEST_P(BlockServer, ServesVerifiedBlocks) {
  world_.prints(world_.card ? "listening on a card" : "listening on AnyVerbs");
  Client& writer = world_.add_client();
  writer.write_and_verify(kDiskBlocks - Client::kBlocks, 1);
  writer.write_and_verify(7, 2);
  EXPECT_OK(writer.disconnect());

  Client& reader = world_.add_client();
  reader.memory.scramble(3);
  const std::vector<std::uint8_t> beyond = reader.blocks(3, 1);
  ASSERT_EQ(reader.ask(kBlockRead, 6, 3), kBlockDone);
  EXPECT_TRUE(reader.blocks(0, 1) == std::vector<std::uint8_t>(kBlockBytes));
  EXPECT_TRUE(reader.blocks(1, 2) == writer.blocks(0, 2));
  EXPECT_TRUE(reader.blocks(3, 1) == beyond);
  EXPECT_OK(reader.disconnect());
}

TEST_P(BlockServer, ServesManyClientsAtOnceAndRefusesOneMore) {
  std::vector<Client*> clients(kMostClients);
  for (Client*& each : clients) each = &world_.add_client();
  EXPECT_EQ(world_.add_peer().connect(), STATUS_CONNECTION_REFUSED);

  for (int at = 0; at < kMostClients; ++at) {
    clients[at]->memory.scramble(at + 1);
    clients[at]->post(clients[at]->request(kBlockWrite, at, 1));
  }
  for (Client* each : clients) EXPECT_EQ(each->reply(), kBlockDone);
  for (int at = 1; at < kMostClients; ++at) {
    ASSERT_EQ(clients[0]->ask(kBlockRead, at, 1), kBlockDone);
    EXPECT_TRUE(clients[0]->blocks(0, 1) == clients[at]->blocks(0, 1));
  }

  for (Client* each : clients) EXPECT_OK(each->disconnect());
  EXPECT_TRUE(ndk_test::eventually([&] {
    Client& next = world_.add_peer();
    return next.connect() == STATUS_SUCCESS && next.disconnect() == STATUS_SUCCESS;
  }));
}

TEST_P(BlockServer, AnswersBadRequestsAndGoesOn) {
  Client& client = world_.add_client();
  client.memory.scramble(1);
  EXPECT_EQ(client.ask(0, 0, 1), kBlockMalformed);
  EXPECT_EQ(client.ask(3, 0, 1), kBlockMalformed);
  EXPECT_EQ(client.ask(kBlockWrite, 0, 0), kBlockMalformed);
  EXPECT_EQ(client.ask(kBlockWrite, 0, kMostBlocksAtOnce + 1), kBlockMalformed);
  EXPECT_EQ(client.ask(kBlockWrite, 1, ~0U), kBlockMalformed);
  EXPECT_EQ(client.ask(kBlockRead, kDiskBlocks, 1), kBlockOutOfRange);
  EXPECT_EQ(client.ask(kBlockWrite, kDiskBlocks - 1, 2), kBlockOutOfRange);
  EXPECT_EQ(client.ask(kBlockWrite, ~0U, 2), kBlockOutOfRange);
  for (const ULONG bytes : {0, 23, 25, 64}) {
    client.post(client.request(kBlockWrite, 0, 1), bytes);
    EXPECT_EQ(client.reply(), kBlockMalformed) << bytes;
  }
  ASSERT_EQ(client.ask(kBlockRead, 0, 2), kBlockDone);
  EXPECT_TRUE(client.blocks(0, 2) == std::vector<std::uint8_t>(2 * kBlockBytes));
  EXPECT_OK(client.disconnect());
}

TEST_P(BlockServer, DropsOnlyTheClientWithAWrongKeyOrAHugeMessage) {
  Client& bystander = world_.add_client();
  for (const ULONG operation : {kBlockRead, kBlockWrite}) {
    Client& client = world_.add_client();
    BlockRequest request = client.request(operation, 0, 1);
    request.key = ~request.key;
    client.post(request);
    EXPECT_EQ(client.reply(), Client::kNoReply);
  }
  Client& verbose = world_.add_client();
  verbose.post(verbose.request(kBlockRead, 0, 1), 65);
  EXPECT_EQ(verbose.reply(), Client::kNoReply);
  bystander.write_and_verify(0);
  EXPECT_OK(bystander.disconnect());
}

TEST_P(BlockServer, OutlivesAClientThatGoesInTheMiddleOfARequest) {
  Client& client = world_.add_client();
  client.post(client.request(kBlockWrite, 100, Client::kBlocks));
  ndk_test::close(client.connector);
  world_.prints("a connection ended");
  Client& next = world_.add_client();
  next.write_and_verify(0);
  EXPECT_OK(next.disconnect());
}

TEST_P(BlockServer, TellsItsClientsAsItUnloadsAndLoadsAgain) {
  const std::array clients{&world_.add_client(), &world_.add_client()};
  for (Client* each : clients) each->write_and_verify(0);
  auto unloading = std::async(std::launch::async, [&] { world_.example.unload(); });
  for (Client* each : clients) {
    EXPECT_OK(each->disconnected.wait());
    each->disconnect();
  }
  unloading.get();
  for (Client* each : clients) EXPECT_EQ(each->disconnected.count, 1);

  ASSERT_OK(world_.load());
  Client& next = world_.add_client();
  next.write_and_verify(0);
  EXPECT_OK(next.disconnect());
}

// The card and the fixture check that every callback came once, and that nothing is left.
TEST_P(BlockServer, UnloadsWithConnectionsInEveryStateAndNoAnswer) {
  world_.add_client().write_and_verify(0);  // Then idle.
  Client& half_connected = world_.add_peer();
  ASSERT_OK(half_connected.done.finish(half_connected.start_connect({kDriverHost, 7471})));
  Client& busy = world_.add_client();
  std::atomic<bool> transferring = false;
  world_.network.set_tap([&](standin::Datagram& sent) {
    if (sent.payload.size() > 512) transferring = true;
    return !transferring;
  });
  busy.post(busy.request(kBlockRead, 0, Client::kBlocks));
  EXPECT_TRUE(ndk_test::eventually([&] { return transferring.load(); }));
  world_.cut_the_cable();

  world_.example.unload();
  if (!world_.card) return;
  EXPECT_EQ(world_.card->objects, 0);
  EXPECT_GT(world_.card->pended, 30);
  EXPECT_EQ(world_.card->completed, world_.card->pended);
}

TEST_P(BlockServer, UnloadsWhileClientsArrive) {
  std::vector<Client*> clients(8);
  for (Client*& each : clients) each = &world_.add_peer();
  auto unloading = std::async(std::launch::async, [&] { world_.example.unload(); });
  for (Client* each : clients) EXPECT_EQ(each->start_connect({kDriverHost, 7471}), STATUS_PENDING);
  unloading.get();
  EXPECT_TRUE(!world_.card || world_.card->objects == 0);
}

class Loading : public OnEachKind {};
INSTANTIATE_TEST_SUITE_P(On, Loading, kEachKind, name_of_kind);

TEST_P(Loading, ListensWhereTheRegistrySays) {
  World world{GetParam()};
  EXPECT_FALSE(NT_SUCCESS(world.load({{L"Address", text(L"192.0.2.99")}})));
  ASSERT_OK(world.load({{L"Port", 7500}, {L"Address", text(L"192.0.2.1")}}));
  Client& client = world.add_peer();
  ASSERT_OK(client.connect(7500));
  EXPECT_OK(client.disconnect());
}

// It hangs up once an allocation has failed, since a lost message is repeated only after seconds.
bool connects_unharmed(Client& client) {
  if (client.start_connect({kDriverHost, 7471}) == STATUS_PENDING) {
    ndk_test::eventually([&] { return client.done.count > 0 || standin::allocation_failed(); });
  }
  if (!standin::allocation_failed() && client.done.wait() == STATUS_SUCCESS &&
      client.complete_connect() == STATUS_SUCCESS) {
    return true;
  }
  EXPECT_TRUE(standin::allocation_failed());
  ndk_test::close(client.connector);
  return false;
}

// A failure may cost the load or one client, but the next client is served.
TEST_P(Loading, SurvivesEachAllocationFailing) {
  if (GetParam() == Kind::kHastyCard) GTEST_SKIP() << "it allocates just as the other card does";
  const std::size_t live_before = standin::live_count();
  std::size_t nth = 0;
  for (bool reached = true; reached && !HasFailure();) {
    SCOPED_TRACE(testing::Message() << "with allocation " << ++nth << " failed");
    {
      World world{GetParam()};
      Client& client = world.add_peer();
      standin::fail_allocation(nth);
      const bool loaded = NT_SUCCESS(world.load());
      EXPECT_TRUE(loaded || standin::allocation_failed());
      if (loaded) {
        Client& served = connects_unharmed(client) ? client : world.add_client();
        served.write_and_verify(0, 1, 1);
        ndk_test::close(served.connector);
      }
      world.example.unload();
      reached = standin::allocation_failed();
      standin::fail_allocation(0);
    }
    EXPECT_EQ(standin::live_count(), live_before) << testing::PrintToString(standin::live_list());
  }
  EXPECT_GT(nth, 30U);
}

class Registry : public standin::KernelTest {};

TEST_F(Registry, ABadValueFailsTheLoadAndIsNamed) {
  const std::pair<std::wstring, standin::Value> bad[] = {
      {L"Port", 0},
      {L"Port", 65536},
      {L"PeerPort", text(L"7174")},
      {L"IdleSeconds", 0},
      {L"Address", 1},
      {L"Address", text(L"localhost")},
      {L"Address", text(std::wstring(200, L'1'))},
      {L"PeerAddress", text(L"2001:db8::1")}};
  for (const auto& [name, value] : bad) {
    Driver example;
    EXPECT_EQ(example.load(DriverEntry, {{name, value}}), STATUS_INVALID_PARAMETER);
    const std::string line = "parameter " + std::string{name.begin(), name.end()} + " is not valid";
    EXPECT_NE(standin::take_debug_output().find(line), std::string::npos) << line;
  }
}

TEST_F(Registry, WithNoKeyTheDefaultsNeedAnyVerbs) {
  Driver example;
  EXPECT_EQ(example.load(DriverEntry), STATUS_NOT_SUPPORTED);
  World world{Kind::kAnyVerbs};
  ASSERT_OK(world.example.load(DriverEntry));
  EXPECT_OK(world.add_client().disconnect());
}

TEST_F(Registry, AClientThatVanishesIsDroppedAfterIdleSeconds) {
  World world{Kind::kCard};
  ASSERT_OK(world.load({{L"IdleSeconds", 1}}));
  const int idle_objects = world.card->objects;
  world.add_peer().connect();  // On a busy machine the handshake itself may be too slow.
  world.cut_the_cable();
  world.prints("a connection ended with C00000B5");
  EXPECT_EQ(world.card->objects, idle_objects);
}

}  // namespace
}  // namespace example_test
