// Registered memory, and the key checks in front of every access to it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/result.h"
#include "engine/environment.h"
#include "engine/table.h"
#include "wire/bytes.h"
#include "wire/opcode.h"

namespace anyverbs::engine {

// Names a protection domain.
using Domain = std::uint32_t;

// Permissions, numbered as verbs numbers them.
using Access = std::uint32_t;
inline constexpr Access kLocalWrite = 1;
inline constexpr Access kRemoteWrite = 2;
inline constexpr Access kRemoteRead = 4;
inline constexpr Access kRemoteAtomic = 8;
inline constexpr Access kBindWindows = 16;
inline constexpr Access kZeroBased = 32;
inline constexpr Access kOnDemand = 64;
inline constexpr Access kLocalRead = 1U << 31;  // Ours: every region has it, and no window.
inline constexpr Access kRemoteAccess = kRemoteWrite | kRemoteRead | kRemoteAtomic;

// What it needs in another process's memory. A SEND's receiver reads what was lent to it.
constexpr Access access_for(wire::Operation operation) {
  if (operation == wire::Operation::kWrite) return kRemoteWrite;
  if (operation == wire::Operation::kSend) return kLocalRead;
  return operation == wire::Operation::kRead ? kRemoteRead : kRemoteAtomic;
}

// A range of registered memory, as a work request or a packet names it. Laid out as ibv_sge.
struct Segment {
  std::uint64_t address = 0;
  std::uint32_t length = 0;
  std::uint32_t key = 0;
};

// Why an access failed, for the log; null if it did not.
using Refusal = const char*;
inline constexpr Refusal kUnknownKey = "key 0x%llx names no region";

// What a key allows.
struct Grant {
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint32_t key = 0;
  Domain domain = 0;
  Access access = 0;
  std::uint32_t only_qp = 0;  // The serial of the queue pair that a type 2 window is bound through.

  constexpr Refusal check(const Segment& range, Domain user, Access needed,
                          std::uint32_t qp = 0) const {
    if (range.key != key) return kUnknownKey;
    if (only_qp != 0 && only_qp != qp) return "window 0x%llx is bound to another queue pair";
    if (user != domain) return "key 0x%llx belongs to another protection domain";
    if ((needed & ~access) != 0) return "the region with key 0x%llx does not allow this access";
    const std::uint64_t offset = range.address - start;
    if (offset > length || range.length > length - offset) {
      return "the range at key 0x%llx, address 0x%llx is not inside its region";
    }
    return nullptr;
  }
};

// A region, or a window onto part of one.
struct Region {
  // A fast region is bound as a type 2 window is, but serves every queue pair and local access too.
  enum class Kind : std::uint8_t { kRegion, kWindowType1, kWindowType2, kFastRegion };
  static constexpr std::uint32_t kPageBytes = 4096;

  Grant grant;
  std::byte* base = nullptr;          // One address range, or else...
  std::byte* const* pages = nullptr;  // ...a list of pages, which the region's owner keeps.
  std::uint32_t first_page_offset = 0;

  Kind kind = Kind::kRegion;
  std::uint32_t windows = 0;  // How many are bound to this region.
  Region* parent = nullptr;   // What this window is bound to.

  // The contiguous bytes at `address`, up to `limit` of them.
  std::span<std::byte> piece(std::uint64_t address, std::uint32_t limit) const {
    const std::uint64_t offset = address - grant.start;
    if (pages == nullptr) return {base + offset, limit};
    const std::uint64_t position = offset + first_page_offset;
    const auto in_page = static_cast<std::uint32_t>(position % kPageBytes);
    return {pages[position / kPageBytes] + in_page, std::min(limit, kPageBytes - in_page)};
  }
};

// An access to part of a list of segments. Keys are looked up anew for each access, so a region
// can go at any moment.
struct Transfer {
  std::span<const Segment> segments;
  std::uint32_t offset = 0;
  Domain domain = 0;
  Access access = kLocalRead;
  std::uint32_t qp = 0;  // For a peer's access, the serial of the queue pair that it came through.
};

struct Binding {
  Region::Kind kind = Region::Kind::kWindowType1;
  std::uint32_t key = 0;  // The window's, with the low byte that it is to have.
  std::uint32_t region_key = 0;
  Access access = 0;
  std::uint64_t address = 0;
  std::uint64_t length = 0;
};

// Calls below return a Reason whose format is null on success.
constexpr bool failed(const Reason& reason) { return reason.format != nullptr; }

class Regions {
 public:
  explicit Regions(const Environment& environment)
      : memory_{environment.memory},
        observer_{environment.observer},
        randomness_{environment.randomness},
        table_{environment.allocator} {}

  static Status check(const Grant& grant);
  // Gives `region` its key. It must stay where it is until it is removed.
  Status add(Region& region);
  // No window may be bound to it.
  void remove(Region& region);
  // Null if there is none. The key's low byte is not compared.
  Region* find(std::uint32_t key) const { return table_.find(key >> kUserKeyBits); }

  // memory_windows.cpp. `domain` and `qp` are those of the queue pair that asks.
  Reason bind(const Binding& binding, Domain domain, std::uint32_t qp);
  Reason invalidate(std::uint32_t key, Domain domain, std::uint32_t qp);

  Reason check(const Segment& range, Domain domain, Access access, std::uint32_t qp = 0) const {
    return check(find(range.key), range, domain, access, qp);
  }
  // Null if the access is refused, or the range may not be in one piece.
  std::byte* locate(const Segment& range, Domain domain, Access access) const {
    const Region* const region = find(range.key);
    if (failed(check(region, range, domain, access, 0)) || region->pages != nullptr) return nullptr;
    return region->base + (range.address - region->grant.start);
  }
  Reason gather(const Transfer& from, std::span<std::byte> to) const;
  Reason scatter(wire::Bytes from, const Transfer& to, bool last_byte_last = false) const;
  Reason apply(const Atomic& atomic, const Segment& word, Domain domain, std::uint64_t& original,
               std::uint32_t qp = 0) const;

  // Calls `visit(span)` on each contiguous piece of the next `bytes`, until it returns false.
  // The segments must hold that many.
  template <class Visit>
  Reason for_each_piece(const Transfer& transfer, std::size_t bytes, Visit visit) const {
    std::uint32_t skip = transfer.offset;
    for (const Segment* segment = transfer.segments.data(); bytes != 0; ++segment) {
      if (skip >= segment->length) {
        skip -= segment->length;
        continue;
      }
      const Region* const region = find(segment->key);
      const Reason refused = check(region, *segment, transfer.domain, transfer.access, transfer.qp);
      if (failed(refused)) return refused;
      while (bytes != 0 && skip != segment->length) {
        const auto limit =
            static_cast<std::uint32_t>(std::min<std::size_t>(bytes, segment->length - skip));
        const std::span<std::byte> piece = region->piece(segment->address + skip, limit);
        if (!visit(piece)) return {kUnmapped, segment->key};
        skip += static_cast<std::uint32_t>(piece.size());
        bytes -= piece.size();
      }
      skip = 0;
    }
    return {};
  }

 private:
  // A key's low byte is its owner's to vary, for memory windows.
  static constexpr std::uint32_t kUserKeyBits = 8;
  static constexpr Refusal kUnmapped = "the memory behind key 0x%llx is no longer mapped";

  void unbind(Region& window);
  static Reason check(const Region* region, const Segment& range, Domain domain, Access access,
                      std::uint32_t qp) {
    const Refusal refusal =
        region == nullptr ? kUnknownKey : region->grant.check(range, domain, access, qp);
    return {refusal, range.key, range.address};
  }

  UserMemory& memory_;
  Observer& observer_;
  Randomness& randomness_;
  Table<Region> table_;
};

}  // namespace anyverbs::engine
