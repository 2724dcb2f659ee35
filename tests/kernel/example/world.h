// Two hosts: one for the example driver, with a card or with anyverbs.sys, and one for its peers.
#pragma once

#include <list>
#include <optional>

#include "../ndk/consumer.h"
#include "block_protocol.h"
#include "card.h"
#include "driver/driver.h"
#include "standin/checks.h"
#include "standin/host.h"
#include "standin/network.h"
#include "wsk/sockets.h"

extern "C" DRIVER_INITIALIZE DriverEntry;  // The example's.

#define ASSERT_OK(status) ASSERT_EQ(status, STATUS_SUCCESS)
#define EXPECT_OK(status) EXPECT_EQ(status, STATUS_SUCCESS)

namespace example_test {

using ndk_test::Side;

inline constexpr std::array<std::uint8_t, 4> kDriverHost{192, 0, 2, 1};
inline constexpr std::array<std::uint8_t, 4> kPeerHost{192, 0, 2, 2};

class Driver {
 public:
  ~Driver() { unload(); }

  NTSTATUS load(PDRIVER_INITIALIZE entry, standin::Parameters parameters = {}) {
    standin::set_parameters(std::move(parameters));
    const NTSTATUS status = standin::load_driver(entry, object_);
    standin::set_parameters({});
    return status;
  }
  void unload() {
    if (object_ != nullptr) standin::unload_driver(std::exchange(object_, nullptr));
  }

 private:
  DRIVER_OBJECT* object_ = nullptr;
};

// A provider on the network's newest host.
class Station {
 public:
  explicit Station(std::uint32_t seed) : provider{*anyverbs::ndk::Provider::create({seed})} {
    EXPECT_OK(anyverbs::wsk::Sockets::open(provider, 4791, sockets_));
    provider.attach(sockets_);
  }
  ~Station() {
    provider.attach(nullptr);
    sockets_->close();
    provider.destroy();
  }

  anyverbs::ndk::Provider& provider;

 private:
  anyverbs::wsk::Sockets* sockets_ = nullptr;
};

// Its memory holds blocks, and then a request and a reply.
struct Client : Side {
  static constexpr ULONG kBlocks = 15;
  static constexpr ULONG kRequestAt = kBlocks * kBlockBytes, kReplyAt = kRequestAt + 1024;
  static constexpr ULONG kNoReply = ~0U;

  NTSTATUS connect(std::uint16_t port = 7471) {
    const NTSTATUS status = done.finish(start_connect({kDriverHost, port}));
    return status == STATUS_SUCCESS ? complete_connect() : status;
  }
  NTSTATUS disconnect() { return done.finish(start_disconnect()); }

  BlockRequest request(ULONG operation, ULONG block, ULONG count) const {
    return {htobe32(operation), htobe32(block), htobe32(count), htobe32(token()),
            htobe64(memory.address(0))};
  }
  void post(const BlockRequest& request, ULONG bytes = sizeof(BlockRequest)) {
    std::memcpy(memory.at(kRequestAt), &request, sizeof request);
    EXPECT_OK(receive(sge(kReplyAt, sizeof(BlockReply))));
    EXPECT_OK(send(sge(kRequestAt, bytes)));
  }
  ULONG reply() {
    if (result().Status != STATUS_SUCCESS || result().Status != STATUS_SUCCESS) return kNoReply;
    BlockReply given;
    std::memcpy(&given, memory.at(kReplyAt), sizeof given);
    return be32toh(given.status);
  }
  ULONG ask(ULONG operation, ULONG block, ULONG count) {
    post(request(operation, block, count));
    return reply();
  }
  std::vector<std::uint8_t> blocks(ULONG first = 0, ULONG count = kBlocks) const {
    return memory.copy(first * kBlockBytes, count * kBlockBytes);
  }

  void write_and_verify(ULONG block, unsigned seed = 1, ULONG count = kBlocks) {
    memory.scramble(seed);
    const std::vector<std::uint8_t> written = blocks(0, count);
    ASSERT_EQ(ask(kBlockWrite, block, count), kBlockDone);
    memory.scramble(~seed);
    ASSERT_EQ(ask(kBlockRead, block, count), kBlockDone);
    EXPECT_TRUE(blocks(0, count) == written);
  }
};

enum class Kind { kAnyVerbs, kCard, kHastyCard };

class World {
 public:
  explicit World(Kind kind) {
    network.add_host({.addresses = {{anyverbs::IpAddress::v4(kPeerHost)}}});
    EXPECT_OK(far_.emplace(2).provider.open_adapter(0, &far_adapter_));
    network.add_host({.addresses = {{anyverbs::IpAddress::v4(kDriverHost), Card::kInterface}}});
    if (kind == Kind::kAnyVerbs) {
      EXPECT_OK(anyverbs_.load(anyverbs::driver::load));
    } else {
      card.emplace(near_.emplace(1).provider, kind == Kind::kHastyCard);
    }
  }

  NTSTATUS load(standin::Parameters parameters = {}) {
    parameters.emplace(L"InterfaceIndex", Card::kInterface);
    return example.load(DriverEntry, std::move(parameters));
  }
  Client& add_peer() {
    Client& peer = peers_.emplace_back();
    EXPECT_OK(peer.open(far_adapter_));
    return peer;
  }
  Client& add_client() {
    Client& client = add_peer();
    EXPECT_OK(client.connect());
    return client;
  }
  void cut_the_cable() {
    network.set_tap([](standin::Datagram&) { return false; });
  }
  // Waits for DbgPrint.
  bool prints(std::string_view text) {
    const bool found = ndk_test::eventually(
        [&] { return (printed_ += standin::take_debug_output()).find(text) != std::string::npos; });
    EXPECT_TRUE(found) << "no '" << text << "' in:\n" << printed_;
    return found;
  }

  standin::Network network;

 private:
  std::string printed_;
  std::list<Client> peers_;
  std::optional<Station> far_, near_;
  NDK_ADAPTER* far_adapter_ = nullptr;
  Driver anyverbs_;

 public:
  // Last, so that they are the first to go.
  std::optional<Card> card;
  Driver example;
};

inline standin::Value text(std::wstring_view value) {
  const auto* const bytes = reinterpret_cast<const UCHAR*>(value.data());
  return {REG_SZ, {bytes, bytes + value.size() * sizeof(WCHAR)}};
}

class OnEachKind : public standin::KernelTest, public testing::WithParamInterface<Kind> {};

inline const auto kEachKind = testing::Values(Kind::kAnyVerbs, Kind::kCard, Kind::kHastyCard);
inline std::string name_of_kind(const testing::TestParamInfo<Kind>& info) {
  return std::array{"AnyVerbs", "Card", "HastyCard"}[info.index];
}

}  // namespace example_test
