// What a process publishes, to those of its own user, so that they can check a one-sided operation
// as its responder would and then do it themselves.
//
// A peer reads entries only while Ring::shortcuts is odd. After withdrawing one, the owner waits
// for every such count to move on (Hub::wait_for_shortcuts), unless Ring::use names other entries.
// Then nobody acts on it any more.
// A peer that remembers an entry (anyverbs/direct/soft.h) holds one of its own gates instead, and
// looks at our count of revocations. The owner raises that first, and waits for those gates too.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "engine/regions.h"
#include "os/peer_process.h"
#include "soft/local/block.h"

namespace anyverbs::soft::local {

// The part of a region that lies in a segment of shared memory.
struct MappedPart {
  std::uint64_t length = 0;
  std::uint64_t segment_offset = 0;
  std::uint32_t region_offset = 0;  // Less than a page.
  std::uint32_t segment = 0;

  // As much of it as lies in that segment's mapping, whatever numbers a peer has written here.
  std::span<std::byte> within(std::span<std::byte> mapping) const {
    if (segment_offset >= mapping.size()) return {};
    return mapping.subspan(segment_offset, std::min(length, mapping.size() - segment_offset));
  }
};

struct alignas(64) RegionEntry {
  std::atomic<std::uint32_t> key;  // Stored last; zero if the entry is free.
  engine::Domain domain;
  engine::Access access;
  std::uint32_t only_qp;  // As in engine::Grant.
  std::uint64_t start;
  std::uint64_t length;
  std::uint64_t address;  // In the owner's process.
  MappedPart mapped;

  // The checks that `range` passes here are those of the owner's own table.
  bool allows(const engine::Segment& range, engine::Domain user, engine::Access needed,
              std::uint32_t qp) const {
    const engine::Grant grant{start, length, range.key, domain, access, only_qp};
    return grant.check(range, user, needed, qp) == nullptr;
  }
};

// All zero for a queue pair that takes no shortcuts.
struct alignas(8) QpEntry {
  engine::Domain domain;
  std::uint32_t remote_qp : 24;
  engine::Access access : 4;
  std::uint32_t path_mtu : 4;  // Its bit width.

  bool operator==(const QpEntry&) const = default;
};

struct alignas(128) Gate {
  std::uint32_t count;
};

struct Directory {
  static constexpr std::uint32_t kGates = 64;
  static constexpr std::uint32_t kRegionEntries = 1U << 14;
  static constexpr std::uint32_t kProbes = 4;

  // Keys are random. A region that finds no free entry is reached through the ring alone.
  static std::uint32_t place(std::uint32_t key, std::uint32_t probe) {
    return ((key >> 8) + probe) % kRegionEntries;
  }

  const RegionEntry* find(std::uint32_t key) const {
    for (std::uint32_t probe = 0; probe < kProbes && key != 0; ++probe) {
      const RegionEntry& entry = regions[place(key, probe)];
      if (entry.key.load() == key) return &entry;
    }
    return nullptr;
  }

  os::Lifeline lifeline;
  std::uint64_t canary;               // Zero if the owner wants no kernel copies.
  std::atomic<std::uint32_t> paused;  // The owner is moving pages.
  std::uint32_t revocations;
  std::array<Gate, kGates> gates;
  alignas(64) std::array<std::array<std::atomic<QpEntry>, kBlockSize>, kMaxBlocksPerProcess> qps;
  // Of each queue pair that has an entry above.
  std::array<std::array<std::atomic<std::uint32_t>, kBlockSize>, kMaxBlocksPerProcess> serials;
  std::array<RegionEntry, kRegionEntries> regions;  // And bound windows.
};
static_assert(std::atomic<QpEntry>::is_always_lock_free);

}  // namespace anyverbs::soft::local
