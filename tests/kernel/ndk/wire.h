// Providers on a network in memory. A thread of its own delivers, at DISPATCH_LEVEL.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "ndk/provider.h"
#include "standin/control.h"

namespace ndk_test {

using anyverbs::IpAddress;
using anyverbs::ndk::Provider;

class Wire {
 public:
  struct Packet {
    anyverbs::wire::Route route;
    std::vector<std::byte> bytes;
  };
  // May change a packet. False drops it.
  using Filter = std::function<bool(Packet&)>;

  Wire() = default;
  ~Wire() {
    change([&] { stopping_ = true; });
    thread_.join();
  }

  // The address is on interface 1.
  void join(Provider& provider, const IpAddress& address) {
    Tap* tap = nullptr;
    change([&] { tap = &taps_.emplace_back(*this, provider, address); });
    const anyverbs::ndk::LocalAddress own{address, 1};
    provider.set_addresses({&own, 1});
    provider.attach(tap);
  }
  void leave(Provider& provider) {
    provider.attach(nullptr);
    const std::scoped_lock lock{delivering_, mutex_};
    taps_.remove_if([&](const Tap& each) { return &each.provider == &provider; });
  }

  void set_filter(Filter filter) {
    const std::lock_guard lock{delivering_};
    filter_ = std::move(filter);
  }
  // With so many packets under way, a sender finds no room.
  void set_capacity(std::size_t packets) {
    change([&] { capacity_ = packets; });
  }

 private:
  struct Tap final : anyverbs::ndk::Transport {
    Tap(Wire& on, Provider& joined, const IpAddress& at)
        : wire{on}, provider{joined}, address{at} {}

    std::byte* reserve(const anyverbs::wire::Route& route, std::uint32_t bytes) override {
      const std::lock_guard lock{wire.mutex_};
      if (wire.queue_.size() >= wire.capacity_) {
        wants_room = true;
        return nullptr;
      }
      next = {route, std::vector<std::byte>(bytes)};
      return next.bytes.data();
    }
    void commit() override {
      const std::lock_guard lock{wire.mutex_};
      wire.queue_.push_back(std::move(next));
    }
    void flush() override { wire.changed_.notify_one(); }

    Wire& wire;
    Provider& provider;
    IpAddress address;
    Packet next;
    bool wants_room = false;
  };

  template <class Change>
  void change(Change how) {
    const std::lock_guard lock{mutex_};
    how();
    changed_.notify_one();
  }

  void deliver(Packet& packet) {
    const std::lock_guard lock{delivering_};
    Provider* receiver = nullptr;
    std::vector<Provider*> hungry;
    change([&] {
      for (Tap& each : taps_) {
        if (each.address == packet.route.destination) receiver = &each.provider;
        if (std::exchange(each.wants_room, false)) hungry.push_back(&each.provider);
      }
    });
    const bool arrives = receiver != nullptr && (!filter_ || filter_(packet));
    const standin::AtDispatchLevel raised;
    if (arrives) receiver->receive(packet.route, packet.bytes);
    for (Provider* const each : hungry) each->on_room();
  }

  void run() {
    for (std::unique_lock lock{mutex_};; lock.lock()) {
      changed_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
      if (stopping_) return;
      Packet packet = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      deliver(packet);
    }
  }

  std::mutex delivering_;  // Taken before mutex_.
  Filter filter_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Tap> taps_;
  std::deque<Packet> queue_;
  std::size_t capacity_ = SIZE_MAX;
  bool stopping_ = false;
  std::thread thread_{[this] { run(); }};
};

}  // namespace ndk_test
