#pragma once

#include <anyverbs/counters.h>

#include <functional>
#include <memory>

#include "engine/engine.h"
#include "soft/manager.h"
#include "support/log.h"
#include "wire/packet.h"

namespace anyverbs::soft {

// Where both links hand in their packets, and where those that reach no queue pair are counted.
class Inbox {
 public:
  // Gets the packets first, and hands in those that it lets through.
  class Diversion {
   public:
    virtual void on_arrival(wire::Bytes bytes, const wire::Route* route, bool from_wire) = 0;
    // It lasts until the next call, and is empty if the packet is too long.
    virtual wire::Bytes keep_copy(wire::Bytes bytes) = 0;

   protected:
    ~Diversion() = default;
  };

  Inbox(engine::Engine& engine, const std::unique_ptr<Manager>& manager)
      : engine_{engine}, manager_{manager} {}

  // `route` is null for a packet from a connected peer on the local link.
  void deliver(wire::Bytes bytes, const wire::Route* route, bool from_wire = false) {
    if (tap_ != nullptr) [[unlikely]]
      return deliver_to_tap(bytes, route, from_wire);
    deliver_untapped(bytes, route, from_wire);
  }
  void deliver_untapped(wire::Bytes bytes, const wire::Route* route, bool from_wire = false) {
    if (!engine_.receive_plain(bytes, route)) parse_and_deliver(bytes, route, from_wire);
  }
  void divert_to(Diversion& tap) { tap_ = &tap; }

  // For a ring that another user can write at any moment, so `admits(header, queue_pair)` judges
  // the copy that the engine then acts on. The queue pair may be null.
  template <class Admits>
  void deliver_from_stranger(wire::Bytes bytes, const wire::Route* route, Admits admits) {
    if (tap_ != nullptr) bytes = tap_->keep_copy(bytes);
    if (!wire::parse(bytes, packet_) ||
        !admits(packet_.header, engine_.queue_pair(packet_.header.destination_qp))) {
      drop_malformed();
    } else if (tap_ != nullptr && packet_.header.destination_qp != kManagementQp) {
      // The connection manager needs to know who is speaking, which a delay would hide.
      deliver_to_tap(bytes, route, false);
    } else if (!engine_.receive(packet_, route)) {
      deliver_elsewhere(bytes, route, false);
    }
  }

  void drop_malformed() {
    ++counters_.malformed;
    log(LogLevel::kDebug, "dropped a malformed packet");
  }
  void drop_stray(std::uint32_t qp_number) {
    ++counters_.unknown_qp;
    log(LogLevel::kDebug, "dropped a packet for queue pair 0x%x, which does not exist", qp_number);
  }

  // It grows with each packet that reaches a queue pair.
  std::uint64_t steps() const { return engine_.activity().steps; }
  anyverbs_device_counters& counters() { return counters_; }

  std::function<void(wire::Packet&, wire::Bytes, const wire::Route&, bool from_wire)> on_multicast;

 private:
  [[gnu::cold, gnu::noinline]] void deliver_to_tap(wire::Bytes bytes, const wire::Route* route,
                                                   bool from_wire) {
    tap_->on_arrival(bytes, route, from_wire);
  }
  [[gnu::noinline]] void parse_and_deliver(wire::Bytes bytes, const wire::Route* route,
                                           bool from_wire) {
    if (!wire::parse(bytes, packet_)) [[unlikely]] {
      drop_malformed();
    } else if (!engine_.receive(packet_, route)) [[unlikely]] {
      deliver_elsewhere(bytes, route, from_wire);
    }
  }
  [[gnu::noinline]] void deliver_elsewhere(wire::Bytes bytes, const wire::Route* route,
                                           bool from_wire) {
    const std::uint32_t number = packet_.header.destination_qp;
    const bool datagram =
        route != nullptr && packet_.header.opcode.transport() == wire::Transport::kUd;
    if (datagram && number == kManagementQp && manager_) {
      manager_->on_packet(packet_, *route, from_wire);
    } else if (datagram && number == wire::kMulticastQp) {
      on_multicast(packet_, bytes, *route, from_wire);
    } else {
      drop_stray(number);
    }
  }

  engine::Engine& engine_;
  Diversion* tap_ = nullptr;
  const std::unique_ptr<Manager>& manager_;
  wire::Packet packet_;
  anyverbs_device_counters counters_{};
};

}  // namespace anyverbs::soft
