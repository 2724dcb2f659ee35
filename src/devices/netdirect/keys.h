// The local keys of an adapter's regions, with the protection domains that NetworkDirect lacks.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "base/result.h"
#include "netdirect/direct.h"

namespace anyverbs::netdirect {

// A hash table that never moves an entry, so that it can be read without the lock.
class Keys {
 public:
  static constexpr int kCapacity = 100'000;

  // A number other than 0, in the upper half.
  using Domain = std::uint64_t;
  static constexpr Domain kDomainStep = Domain{1} << 32;
  using Place = std::uint32_t;

  Result<Place> add(const ibv_mr& region, Domain domain, bool writable);
  void remove(Place place);

  const _anyverbs_nd_key* entries() const { return entries_.data(); }

  // Whether every segment that is not empty lies in a region of `domain`.
  bool cover(std::span<const ibv_sge> segments, Domain domain, bool writes) const {
    for (const ibv_sge& segment : segments) {
      const _anyverbs_nd_key& at_home = entries_[_anyverbs_nd_home(segment.lkey)];
      if (!_anyverbs_nd_covers(&at_home, &segment, domain | segment.lkey, writes) &&
          !search(segment, domain, writes)) [[unlikely]] {
        return false;
      }
    }
    return true;
  }

 private:
  static constexpr Place kPlaces = 1U << _ANYVERBS_ND_KEY_BITS;

  static Place place_of(std::uint32_t key, Place distance) {
    return (_anyverbs_nd_home(key) + distance) % kPlaces;
  }
  [[gnu::noinline]] bool search(const ibv_sge& segment, Domain domain, bool writes) const;

  std::array<_anyverbs_nd_key, kPlaces> entries_{};
  std::atomic<Place> farthest_ = 0;  // From its home, of any entry so far.
  int count_ = 0;
};

}  // namespace anyverbs::netdirect
