// A switch's port that several channels pass through: one queue, drained at a fixed rate.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "engine/timers.h"
#include "wire/network_header.h"

namespace anyverbs::sim {

// Ethernet with its preamble and gap, IPv4 and UDP.
inline constexpr std::uint32_t kFramingBytes = 38 + wire::kIpv4Bytes + wire::kUdpBytes;

constexpr engine::Nanoseconds time_on_cable(std::size_t datagram_bytes, std::uint32_t gigabits) {
  return (datagram_bytes + kFramingBytes) * 8 / gigabits;
}

struct Bottleneck {
  // When the packet leaves, unless it is dropped.
  std::optional<engine::Nanoseconds> admit(engine::Nanoseconds now, std::size_t bytes,
                                           wire::Route& route) {
    free_at = std::max(free_at, now);
    const std::uint64_t queued = (free_at - now) * gigabits / 8;
    if (queued + bytes > buffer_bytes) return std::nullopt;
    if (queued > marks_above_bytes && route.is_ecn_capable()) {
      route.traffic_class |= wire::Route::kEcnMarked;
    }
    return free_at += time_on_cable(bytes, gigabits);
  }

  std::uint32_t gigabits = 10;
  std::uint32_t buffer_bytes = 0;
  std::uint32_t marks_above_bytes = ~0U;
  engine::Nanoseconds free_at = 0;
};

}  // namespace anyverbs::sim
