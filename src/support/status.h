// How `anyverbs stat` asks a process about its queue pairs.
//
// It calls the process's name and sends a Request with a Page of shared memory. The process fills
// the page and answers with a Reply, so it waits for nobody and never works for long. Further
// requests, without memory, get further pages. Neither side trusts what it is told.
#pragma once

#include <anyverbs/counters.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "base/ip_address.h"

namespace anyverbs::status {

// Covers all that is here, and the public counters.
inline constexpr std::uint32_t kVersion = 1;
// A process's name ends with one of its blocks of queue pair numbers.
inline constexpr std::string_view kNamePrefix = "anyverbs/status/";

struct Request {
  std::uint32_t version = kVersion;
  std::uint32_t cursor = 0;  // Zero, or the last reply's.
};

struct Reply {
  std::uint32_t version = kVersion;  // If it is not the request's, the page is untouched.
  std::uint32_t cursor = 0;          // Zero after the last page.
};

struct QueuePair {
  anyverbs_qp_counters counters;
  std::uint64_t congestion_window;  // In bytes. These two are zero if they are not known.
  std::uint64_t round_trip;         // In nanoseconds.
  IpAddress source;
  IpAddress destination;
  std::uint32_t number;
  std::uint32_t remote_number;
  std::uint32_t path_mtu;
  std::uint32_t unfinished_sends;
  std::uint32_t type;   // An ibv_qp_type.
  std::uint32_t state;  // An ibv_qp_state.
};

// Texts end with a zero, unless they fill their array.
struct Note {
  enum class Kind : std::uint32_t { kDrops, kError, kProcessError };

  Kind kind;
  std::uint32_t qp_number;
  std::uint64_t count;  // Of drops.
  std::uint64_t age;    // Of the latest, in nanoseconds.
  std::array<char, 360> text;
};

struct Page {
  std::array<char, 128> program;
  std::array<char, 192> faults;
  std::uint32_t captures;
  std::uint32_t queue_pair_count;
  std::uint32_t note_count;
  anyverbs_device_counters device;
  std::array<QueuePair, 256> queue_pairs;
  std::array<Note, 128> notes;
};

}  // namespace anyverbs::status
