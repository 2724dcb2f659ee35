#pragma once

#include <cstdint>

namespace anyverbs::engine {

// anyverbs/counters.h says what each counts.
struct QpCounters {
  std::uint64_t messages_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t mapped_operations = 0;
  std::uint64_t kernel_copies = 0;
  std::uint64_t packets_sent = 0;
  std::uint64_t packets_received = 0;
  std::uint64_t packets_resent = 0;
  std::uint64_t packets_duplicate = 0;
  std::uint64_t packets_dropped = 0;
  std::uint64_t ack_timeouts = 0;
  std::uint64_t sequence_naks_sent = 0;
  std::uint64_t sequence_naks_received = 0;
  std::uint64_t rnr_naks_sent = 0;
  std::uint64_t rnr_naks_received = 0;
  std::uint64_t bytes_borrowed = 0;
  std::uint64_t loss_probes = 0;
  std::uint64_t congestion_marks = 0;
  std::uint64_t cnps_sent = 0;
  std::uint64_t cnps_received = 0;
};

// Running totals that let the host see what sort of work there has been.
struct Activity {
  std::uint64_t steps = 0;               // Packets sent or received, and shortcuts taken.
  std::uint64_t one_sided_requests = 0;  // Those that no poll of ours is waiting for.
  std::uint64_t send_completions = 0;
  std::uint64_t streaming_requests = 0;  // Packets that more are likely to follow at once.
};

}  // namespace anyverbs::engine
