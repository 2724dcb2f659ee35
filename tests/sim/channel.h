// One direction between two simulated hosts: a network that misbehaves, or a lossless ring.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "bottleneck.h"
#include "engine/engine.h"
#include "engine/link.h"
#include "random.h"
#include "wire/icrc.h"

namespace anyverbs::sim {

using engine::kMillisecond;
using engine::kNever;
using engine::Nanoseconds;
inline constexpr Nanoseconds kMicrosecond = 1000;

// Chances per packet, in percent.
struct Faults {
  std::uint32_t loss = 0;
  std::uint32_t duplication = 0;
  std::uint32_t reordering = 0;
  Nanoseconds max_lateness = 200 * kMicrosecond;  // Of a duplicate or a reordered packet.

  bool any() const { return loss + duplication + reordering != 0; }
};

struct ChannelOptions {
  engine::Link::Traits traits{.window_bytes = 1U << 20};
  Nanoseconds delay = 5 * kMicrosecond;
  Nanoseconds jitter = 0;      // Keeps the order.
  std::uint32_t gigabits = 0;  // Zero if a packet takes no time to send.
  Faults faults;
  std::uint32_t mark_percent = 0;      // Of the packets that can take ECN's mark.
  std::uint32_t full_percent = 0;      // The chance that a packet finds the link full for a while.
  std::uint32_t capacity_bytes = ~0U;  // With this much on the way, the link is full.
  std::uint32_t shortcut_percent = 0;
  bool ipv6 = false;
};

inline constexpr ChannelOptions kRing{.traits = {.packet_payload = 8192, .local = true},
                                      .capacity_bytes = 32 * 1024};

class Channel final : public engine::Link {
 public:
  struct Counts {
    std::uint64_t sent = 0;
    std::uint64_t lost = 0;
    std::uint64_t refused = 0;
    std::uint64_t malformed = 0;
    std::uint64_t bad_icrc = 0;
    std::uint64_t unknown_qp = 0;
  };

  Channel(const ChannelOptions& options, const Nanoseconds& now, std::uint64_t seed);
  void lead_to(engine::Engine& receiver) { receiver_ = &receiver; }

  std::byte* start_packet(const wire::Route& route, const wire::Header& header,
                          std::uint32_t payload_bytes) override;
  void finish_packet() override;
  std::uint32_t send_run(const wire::Route& route, const wire::Header& first,
                         std::uint32_t payload_bytes, std::uint32_t count,
                         const std::byte* source) override;
  Nanoseconds now() override { return now_; }
  bool peer_is_behind() override { return traits().local && !on_the_way_.empty(); }
  bool offers_shortcut(const engine::OneSided& operation) override;
  engine::Shortcut take_shortcut(const engine::OneSided& operation,
                                 engine::ShortcutWork& work) override;
  bool takes_loans() override { return options.shortcut_percent != 0; }
  bool borrow_together(const engine::OneSided& loan, std::span<const engine::Segment> parts,
                       std::span<const engine::Piece> into) override;

  // Sends bytes that no engine made, with a good ICRC.
  void inject(const wire::Route& route, Data packet);
  void inject(const wire::Route& route, const wire::Header& header, wire::Bytes payload = {});

  // When a packet arrives or the link stops being full.
  Nanoseconds next_event() const;
  // Hands the receiver the packets that have arrived, and returns how many.
  std::uint32_t deliver();

  const Counts& counts() const { return counts_; }
  // Of every packet delivered, and when.
  std::uint64_t digest() const { return digest_; }

  ChannelOptions options;
  Bottleneck* bottleneck = nullptr;  // At the far end.
  bool blocked = false;              // Full until further notice.
  // Sees each packet that an engine sends, and returns whether it gets through.
  std::function<bool(const wire::Header&, wire::Bytes packet)> filter;

 private:
  struct Datagram {
    wire::Envelope envelope;
    Data bytes;
    bool queued = false;  // At the bottleneck.
  };

  bool is_full();
  Datagram seal(const wire::Route& route, Data packet);
  void launch(Datagram datagram, Nanoseconds lateness);
  Nanoseconds lateness() { return 1 + random_.below(options.faults.max_lateness); }
  void arrive(const Datagram& datagram);

  const Nanoseconds& now_;
  Random random_;
  wire::Icrc icrc_;
  engine::Engine* receiver_ = nullptr;

  wire::Route route_;
  wire::Header header_;
  Data packet_;

  std::multimap<Nanoseconds, Datagram> on_the_way_;
  std::size_t bytes_on_the_way_ = 0;
  Nanoseconds last_departure_ = 0;
  Nanoseconds last_arrival_ = 0;
  Nanoseconds full_until_ = 0;
  Counts counts_;
  std::uint64_t digest_ = 0;
};

}  // namespace anyverbs::sim
