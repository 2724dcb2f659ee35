#include "netdirect/keys.h"

#include <algorithm>

namespace anyverbs::netdirect {

Result<Keys::Place> Keys::add(const ibv_mr& region, Domain domain, bool writable) {
  if (count_ == kCapacity) return Error{Errc::kNoMemory, "the device has max_mr regions already"};
  Place distance = 0;
  while (entries_[place_of(region.lkey, distance)].tags[0] != 0) ++distance;
  const Place place = place_of(region.lkey, distance);
  _anyverbs_nd_key& entry = entries_[place];
  entry.start = reinterpret_cast<std::uintptr_t>(region.addr);
  entry.end = entry.start + region.length;
  publish(entry.tags[0], domain | region.lkey);
  if (writable) publish(entry.tags[1], domain | region.lkey);
  farthest_ = std::max(farthest_.load(), distance);
  ++count_;
  return place;
}

void Keys::remove(Place place) {
  for (std::uint64_t& tag : entries_[place].tags) publish(tag, 0);
  --count_;
}

bool Keys::search(const ibv_sge& segment, Domain domain, bool writes) const {
  if (segment.length == 0) return true;
  for (Place distance = 1; distance <= farthest_; ++distance) {
    const _anyverbs_nd_key& entry = entries_[place_of(segment.lkey, distance)];
    if (_anyverbs_nd_covers(&entry, &segment, domain | segment.lkey, writes)) return true;
  }
  return false;
}

}  // namespace anyverbs::netdirect
