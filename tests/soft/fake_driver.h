// Stands where `anyverbs relay` and the driver would, and crafts its packets one by one.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "../cm/client.h"
#include "base/kernel_block.h"
#include "cm/message.h"
#include "private/relay.h"
#include "wire/packet.h"

namespace anyverbs::test {

inline constexpr std::uint32_t kDriverQp = kKernelBlock << 12 | 0x123;
inline constexpr std::uint32_t kDriverId = kKernelBlock << 20 | 0x45678;
inline constexpr relay::Route kWithinHost{kLoopback, kLoopback};
inline constexpr wire::Opcode kUdSend =
    wire::Opcode::data(wire::Transport::kUd, wire::Operation::kSend, true, true, false);
inline constexpr wire::Opcode kRcSend =
    wire::Opcode::data(wire::Transport::kRc, wire::Operation::kSend, true, true, false);

inline const relay::Entry& relay_calls() { return *anyverbs_private_relay(relay::kEntryVersion); }

inline std::vector<std::byte> packet_of(const wire::Header& header, wire::Bytes payload) {
  const auto size = static_cast<std::uint32_t>(payload.size());
  std::vector<std::byte> packet(wire::packet_bytes(header.opcode, size));
  std::ranges::copy(payload, wire::encode(header, size, packet.data()));
  return packet;
}

inline std::vector<std::byte> packet_of(const cm::Message& message) {
  return packet_of({.opcode = kUdSend,
                    .destination_qp = cm::kQueuePair,
                    .qkey = cm::kQkey,
                    .source_qp = cm::kQueuePair},
                   cm::encode(message));
}

class FakeDriver {
 public:
  struct Arrival {
    relay::Route route;
    wire::Header header;
    std::vector<std::byte> payload;
  };

  FakeDriver() : station_{must(relay_calls().open({ring, this}))} {}
  FakeDriver(const FakeDriver&) = delete;
  FakeDriver& operator=(const FakeDriver&) = delete;
  ~FakeDriver() { relay_calls().close(station_); }

  relay::Station* station() const { return station_; }

  void send(wire::Bytes packet, const relay::Route& route = kWithinHost) {
    submit([&](relay::Writer& batch) { return batch.add(route, packet); });
  }
  void listen(std::uint16_t port, const IpAddress& address = kLoopback, bool listens = true) {
    submit([&](relay::Writer& batch) {
      return batch.add(relay::Listener{address, port, listens});
    });
  }
  std::vector<relay::Address> addresses() const {
    std::array<relay::Address, relay::kMaxAddresses> all;
    return {all.begin(), all.begin() + must(relay_calls().addresses(station_, all))};
  }

  // These look only when the bell has rung, and throw if it does not.
  Arrival next() {
    while (arrivals_.empty()) await();
    Arrival arrival = std::move(arrivals_.front());
    arrivals_.pop_front();
    return arrival;
  }
  // The next of that kind. Its private data lasts until the next call.
  cm::Message next(cm::Kind kind) {
    for (cm::Message message;;) {
      const Arrival arrival = next();
      if (arrival.header.destination_qp != cm::kQueuePair) continue;
      EXPECT_EQ(arrival.header.qkey, cm::kQkey);
      if (arrival.payload.size() != mad_.size()) throw std::runtime_error{"that is no MAD"};
      std::ranges::copy(arrival.payload, mad_.begin());
      if (cm::parse(mad_, message) && message.kind == kind) return message;
    }
  }
  void await_new_addresses() {
    while (!await().addresses_changed) {
    }
  }

  // Takes all that waits, and returns how many packets have come and are unread.
  std::size_t drain() {
    while (collect().more) {
    }
    return arrivals_.size();
  }

 private:
  static void ring(void* context) noexcept {
    auto& driver = *static_cast<FakeDriver*>(context);
    const std::lock_guard guard{driver.mutex_};
    driver.rung_ = true;
    driver.bell_.notify_all();
  }

  template <class Fill>
  void submit(Fill fill) {
    relay::Writer batch{*room_};
    ASSERT_TRUE(fill(batch));
    must(relay_calls().submit(station_, batch.written()));
  }

  relay::Collected await() {
    std::unique_lock guard{mutex_};
    if (!bell_.wait_for(guard, kPatience, [&] { return std::exchange(rung_, false); })) {
      throw std::runtime_error{"nothing came for the driver"};
    }
    guard.unlock();
    const relay::Collected collected = collect();
    if (collected.more) ring(this);
    return collected;
  }

  relay::Collected collect() {
    const relay::Collected collected = must(relay_calls().collect(station_, *room_));
    const std::span batch = std::span{*room_}.first(collected.bytes);
    EXPECT_TRUE(relay::holds_only_packets(batch));
    relay::Reader reader{batch};
    for (relay::Record record; reader.next(record);) {
      wire::Packet packet;
      EXPECT_TRUE(wire::parse(record.packet, packet));
      arrivals_.push_back(
          {record.route, packet.header, {packet.payload.begin(), packet.payload.end()}});
    }
    return collected;
  }

  using Room = std::array<std::byte, relay::kBatchBytes>;

  std::mutex mutex_;
  std::condition_variable bell_;
  bool rung_ = false;
  std::unique_ptr<Room> room_ = std::make_unique<Room>();
  std::deque<Arrival> arrivals_;
  cm::Mad mad_{};
  relay::Station* station_;
};

}  // namespace anyverbs::test
