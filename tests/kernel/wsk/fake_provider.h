// A provider that only notes what its transport tells it.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

#include "packets.h"
#include "standin/checks.h"
#include "wsk/sockets.h"

namespace anyverbs::wsk::test {

class FakeProvider final : public ndk::Provider {
 public:
  struct Arrival {
    wire::Route route;
    Packet packet;
    bool more;
  };

  FakeProvider() { KeInitializeSpinLock(&lock_); }
  ~FakeProvider() { close(); }

  NTSTATUS open() { return Sockets::open(*this, kPort, sockets); }
  void close() {
    if (sockets != nullptr) sockets->close();
    sockets = nullptr;
  }

  // False if there is no room.
  bool commit(const wire::Route& route, const Packet& packet) {
    KIRQL irql;
    KeAcquireSpinLock(&lock_, &irql);
    std::byte* const room = sockets->reserve(route, packet.size());
    if (room != nullptr) {
      std::ranges::copy(packet, room);
      sockets->commit();
    }
    KeReleaseSpinLock(&lock_, irql);
    return room != nullptr;
  }
  bool send(const wire::Route& route, const Packet& packet) {
    const bool committed = commit(route, packet);
    sockets->flush();
    return committed;
  }

  std::vector<Arrival> take_arrivals() {
    const std::lock_guard guard{mutex_};
    return std::exchange(arrivals_, {});
  }

  void set_addresses(std::span<const ndk::LocalAddress> given) override {
    addresses.assign(given.begin(), given.end());
  }
  void receive(const wire::Route& route, wire::Bytes packet, bool more) override {
    EXPECT_EQ(standin::spin_locks_held(), 0U);
    if (when_received) when_received(route, packet);
    const std::lock_guard guard{mutex_};
    arrivals_.push_back({route, {packet.begin(), packet.end()}, more});
  }
  void on_room() override {
    EXPECT_EQ(standin::spin_locks_held(), 0U);
    ++rooms;
    if (when_room) when_room();
  }

  Sockets* sockets = nullptr;
  std::vector<ndk::LocalAddress> addresses;
  std::atomic<int> rooms = 0;
  std::function<void(const wire::Route&, wire::Bytes)> when_received;
  std::function<void()> when_room;

 private:
  void destroy() override { ADD_FAILURE(); }
  NTSTATUS open_adapter(std::uint32_t, NDK_ADAPTER**) override { return STATUS_NOT_SUPPORTED; }
  void close_adapter(NDK_ADAPTER*) override { ADD_FAILURE(); }
  void attach(ndk::Transport*) override { ADD_FAILURE() << "that is for the caller of open()"; }

  KSPIN_LOCK lock_;
  std::mutex mutex_;
  std::vector<Arrival> arrivals_;
};

}  // namespace anyverbs::wsk::test
