// The relay's device: who may open it, what it refuses, and its pending fetches.
#include <random>

#include "fixture.h"

namespace anyverbs::driver {
namespace {

constexpr relay::Route kInbound{kThere, kHere};

Buffer record(relay::Kind kind, const Buffer& body, int claimed_more = 0) {
  Buffer bytes =
      bytes_of(relay::RecordHeader{kind, static_cast<std::uint16_t>(body.size() + claimed_more)});
  bytes.insert(bytes.end(), body.begin(), body.end());
  return bytes;
}

Buffer packet(std::size_t bytes, const relay::Route& route = kInbound, int claimed_more = 0) {
  Buffer body = bytes_of(route);
  body.resize(body.size() + bytes);
  return record(relay::Kind::kPacket, body, claimed_more);
}

Buffer operator+(Buffer left, const Buffer& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Buffer repeated(const Buffer& part, std::size_t count) {
  Buffer whole;
  while (count-- != 0) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

class RelayRequests : public standin::KernelTest {
 protected:
  // A request to connect to port 7000 of kHere, as the driver itself makes it.
  Buffer connection_request() {
    Consumer caller;
    EXPECT_TRUE(caller.connect(kHere, 7000));
    const Buffer batch = relay_.fetch().output();
    const relay::Record first = records_in(batch).at(0);
    return {batch.begin(), batch.begin() + static_cast<std::ptrdiff_t>(
                                               relay::packet_record_bytes(first.packet.size()))};
  }

  Loaded loaded_;
  Relay relay_;
};

TEST_F(RelayRequests, OnlyAnAdministratorMayOpenTheDevice) {
  ASSERT_EQ(relay_.status, STATUS_SUCCESS);
  EXPECT_NE(relay_.file->DeviceObject->Characteristics & FILE_DEVICE_SECURE_OPEN, 0U);
  relay_.close();
  const standin::AsOrdinaryUser user;
  EXPECT_EQ(Relay{}.status, STATUS_ACCESS_DENIED);
}

TEST_F(RelayRequests, ASecondRelayMustWaitForTheFirstToGo) {
  EXPECT_EQ(Relay{}.status, STATUS_SHARING_VIOLATION);
  EXPECT_TRUE(relay_.begin());
  relay_.close();
  EXPECT_TRUE(Relay{}.begin());
}

TEST_F(RelayRequests, NothingIsServedUntilTheVersionsMatch) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(relay_.ask(relay::kSetAddresses, {}), STATUS_INVALID_DEVICE_STATE);
    EXPECT_EQ(relay_.ask(relay::kDeliver, packet(12)), STATUS_INVALID_DEVICE_STATE);
    EXPECT_EQ(relay_.fetch().wait(), STATUS_INVALID_DEVICE_STATE);
    Request hello{relay_.file, relay::kHello, bytes_of(relay::Hello{relay::kVersion + 1}), 4};
    EXPECT_EQ(hello.output(), bytes_of(relay::Hello{}));
  }
  EXPECT_TRUE(relay_.begin());
}

TEST_F(RelayRequests, MalformedOnesAreRefusedAndLogged) {
  ASSERT_TRUE(relay_.begin());
  using relay::kDeliver, relay::kFetch, relay::kHello, relay::kSetAddresses;
  const Buffer hello = bytes_of(relay::Hello{});
  const Buffer address = bytes_of(relay::Address{kHere});
  const auto with_mtu = [](std::uint32_t mtu) { return bytes_of(relay::Address{kHere, 1, mtu}); };
  const struct {
    const char* fault;
    ULONG code;
    Buffer input;
    std::size_t output_bytes = 0;
    NTSTATUS status = STATUS_INVALID_PARAMETER;
  } cases[] = {
      {"unknown code", relay::control_code(4), {}, 0, STATUS_INVALID_DEVICE_REQUEST},
      {"unbuffered", kDeliver | METHOD_NEITHER, packet(12), 0, STATUS_INVALID_DEVICE_REQUEST},
      {"no hello", kHello, {}, 4},
      {"short hello", kHello, Buffer(3), 4},
      {"long hello", kHello, hello + Buffer(1), 4},
      {"no room for hello", kHello, hello, 3},
      {"part of an address", kSetAddresses, address + Buffer(4)},
      {"too many addresses", kSetAddresses, repeated(address, relay::kMaxAddresses + 1)},
      {"wildcard", kSetAddresses, bytes_of(relay::Address{})},
      {"group", kSetAddresses, bytes_of(relay::Address{IpAddress::v4({224, 0, 0, 1})})},
      {"small MTU", kSetAddresses, with_mtu(128)},
      {"large MTU", kSetAddresses, with_mtu(8192)},
      {"odd MTU", kSetAddresses, with_mtu(1500)},
      {"addresses with output", kSetAddresses, address, 4},
      {"part of a header", kDeliver, Buffer(3)},
      {"body past the end", kDeliver, packet(12, kInbound, 4)},
      {"part of a route", kDeliver, record(relay::Kind::kPacket, Buffer(36))},
      {"short packet", kDeliver, packet(8)},
      {"long packet", kDeliver, packet(relay::kMaxPacketBytes + 4)},
      {"unaligned packet", kDeliver, packet(14)},
      {"two families", kDeliver, packet(12, {IpAddress{{0xFD, 1}}, kHere})},
      {"reserved bits", kDeliver, packet(12, {.reserved = 1})},
      {"unknown kind", kDeliver, record(relay::Kind{3}, Buffer(52))},
      {"notice", kDeliver, record(relay::Kind::kListener, bytes_of(relay::Listener{}))},
      {"trailing byte", kDeliver, packet(12) + Buffer(1)},
      {"more than a batch", kDeliver, repeated(packet(4096), 32)},
      {"delivery with output", kDeliver, packet(12), 4},
      {"fetch with input", kFetch, Buffer(1), relay::kBatchBytes},
      {"no room to fetch", kFetch, {}, 0, STATUS_BUFFER_TOO_SMALL},
      {"little room to fetch", kFetch, {}, relay::kBatchBytes - 1, STATUS_BUFFER_TOO_SMALL},
  };
  for (const auto& each : cases) {
    SCOPED_TRACE(each.fault);
    standin::take_debug_output();
    EXPECT_EQ(relay_.ask(each.code, each.input, each.output_bytes), each.status);
    EXPECT_NE(standin::take_debug_output(), "");
  }
  EXPECT_EQ(relay_.ask(kDeliver, repeated(packet(4096), 31)), STATUS_SUCCESS);
  EXPECT_NE(Consumer{}.listen(kHere, 7000), nullptr) << "a refused list replaced the addresses";
}

TEST_F(RelayRequests, NoPacketOfAMalformedBatchIsDelivered) {
  ASSERT_TRUE(relay_.begin());
  const Buffer request = connection_request();
  Consumer server;
  ASSERT_NE(server.listen(kHere, 7000), nullptr);
  EXPECT_EQ(relay_.ask(relay::kDeliver, request + Buffer(1)), STATUS_INVALID_PARAMETER);
  EXPECT_EQ(server.requests, 0);
  EXPECT_EQ(relay_.ask(relay::kDeliver, packet(12) + request), STATUS_SUCCESS);
  EXPECT_TRUE(eventually([&] { return server.requests == 1; }));
}

TEST_F(RelayRequests, RandomOnesAreServedOnlyIfWellFormed) {
  ASSERT_TRUE(relay_.begin());
  const Buffer batch = connection_request() + packet(12) + packet(64);
  const Buffer addresses = repeated(bytes_of(relay::Address{kHere}), 3);
  Consumer server;
  ASSERT_NE(server.listen(kHere, 7000), nullptr);
  std::mt19937 random{10};
  int served = 0;
  constexpr int kRounds = 3000;
  for (int round = 0; round < kRounds; ++round) {
    const bool delivers = random() % 4 != 0;
    Buffer input = delivers ? batch : addresses;
    for (auto changes = 1 + random() % 4; changes != 0; --changes) {
      input[random() % input.size()] = static_cast<std::byte>(random());
    }
    if (random() % 4 == 0) input.resize(random() % (input.size() + 8));
    const ULONG usual = delivers ? relay::kDeliver : relay::kSetAddresses;
    const ULONG code = random() % 8 != 0 ? usual : relay::control_code(random() % 6);
    const NTSTATUS status = relay_.ask(code, input);
    served += NT_SUCCESS(status);
    if (code == relay::kDeliver) {
      ASSERT_EQ(NT_SUCCESS(status), relay::holds_only_packets(input)) << "round " << round;
    }
  }
  EXPECT_GT(served, kRounds / 10);
  EXPECT_LT(served, kRounds * 9 / 10);
}

TEST_F(RelayRequests, ListenersAreAnnouncedFromBeforeAndAfterTheGreeting) {
  const IpAddress any = IpAddress::v4({});
  const auto notice = [&](std::uint16_t port, bool listens) {
    return record(relay::Kind::kListener, bytes_of(relay::Listener{any, port, listens}));
  };
  Consumer server;
  ASSERT_NE(server.listen(any, 7000), nullptr);
  ASSERT_TRUE(relay_.begin());
  EXPECT_EQ(relay_.fetch().output(), notice(7000, true));

  Request older = relay_.fetch();
  Request newer = relay_.fetch();
  EXPECT_TRUE(older.pending());
  NDK_LISTENER* const listener = server.listen(any, 7001);
  EXPECT_EQ(older.output(), notice(7001, true));
  EXPECT_TRUE(newer.pending());
  listener->Dispatch->NdkCloseListener(
      &listener->Header, [](void*) {}, nullptr);
  EXPECT_EQ(newer.output(), notice(7001, false));
}

TEST_F(RelayRequests, ACancelledFetchLosesNoRecord) {
  ASSERT_TRUE(relay_.begin());
  Request cancelled = relay_.fetch();
  Request kept = relay_.fetch();
  EXPECT_TRUE(IoCancelIrp(cancelled.irp));
  EXPECT_EQ(cancelled.wait(), STATUS_CANCELLED);
  Consumer server;
  ASSERT_NE(server.listen(kHere, 7000), nullptr);
  EXPECT_EQ(records_in(kept.output()).size(), 1U);
}

TEST_F(RelayRequests, ClosingCancelsTheFetchesAndTakesTheAddresses) {
  ASSERT_TRUE(relay_.begin());
  Request first = relay_.fetch();
  Request second = relay_.fetch();
  relay_.close();
  EXPECT_EQ(first.wait(), STATUS_CANCELLED);
  EXPECT_EQ(second.wait(), STATUS_CANCELLED);
  EXPECT_EQ(Consumer{}.listen(kHere, 7000), nullptr);
}

TEST_F(RelayRequests, ThoseThatRaceWithClosingEndCleanly) {
  relay_.close();
  for (int round = 0; round < 20; ++round) {
    Relay relay;
    ASSERT_TRUE(relay.begin());
    FILE_OBJECT* const file = relay.file;
    ObReferenceObject(file);
    std::atomic<int> delivered = 0;
    std::thread busy{[&] {
      const Buffer batch = repeated(packet(12), 50);
      NTSTATUS status = STATUS_SUCCESS;
      for (; NT_SUCCESS(status); ++delivered) {
        status = Request{file, relay::kDeliver, batch, 0}.wait();
      }
      EXPECT_EQ(status, STATUS_FILE_CLOSED);
    }};
    EXPECT_TRUE(eventually([&] { return delivered != 0; }));
    relay.close();
    busy.join();

    const Relay next;
    ObDereferenceObject(file);  // The old file's IRP_MJ_CLOSE must not end the new one's session.
    EXPECT_TRUE(next.begin());
  }
}

}  // namespace
}  // namespace anyverbs::driver
