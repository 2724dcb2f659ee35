// Many hosts that each send all they can to one, through one bottleneck.
#pragma once

#include <cstdint>

#include "channel.h"

namespace anyverbs::sim {

struct CrowdOptions {
  std::uint32_t senders = 64;
  wire::Operation operation = wire::Operation::kWrite;  // READs are posted by the one host.
  std::uint32_t mtu_bytes = 1024;
  Bottleneck bottleneck;
  Nanoseconds round_trip = 50 * kMicrosecond;  // Of the empty network.
  Nanoseconds joining = 0;                     // The senders start evenly over this time.
  Nanoseconds settling = 20 * kMillisecond;    // After that.
  Nanoseconds measuring = 100 * kMillisecond;
};

struct CrowdResult {
  double use = 0;       // Of the bottleneck's time, what went on packets that reached memory.
  double fairness = 0;  // Jain's index of the senders' bytes.
  double lost = 0;      // Of the packets sent.
};

// Throws a Violation if a request fails.
CrowdResult simulate_crowd(const CrowdOptions& options, std::uint64_t seed);

}  // namespace anyverbs::sim
