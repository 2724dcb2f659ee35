#include "engine/regions.h"

#include "engine/limits.h"

namespace anyverbs::engine {

Status Regions::check(const Grant& grant) {
  if ((grant.access & (kRemoteWrite | kRemoteAtomic)) != 0 && (grant.access & kLocalWrite) == 0) {
    return invalid("remote write or atomic access needs local write access too");
  }
  if (grant.length != 0 && grant.start + (grant.length - 1) < grant.start) {
    return invalid("the region runs past the end of the address space");
  }
  return {};
}

Status Regions::add(Region& region) {
  Grant& grant = region.grant;
  if (const Status valid = check(grant); !valid) return valid;
  if (table_.size() == kMaxRegions)
    return Error{Errc::kNoMemory, "there are max_mr regions and windows already, 1048576"};
  if (region.kind == Region::Kind::kRegion) grant.access |= kLocalRead;

  // Programs use 0 and all ones to mean "no key".
  do {
    grant.key = randomness_.next_random();
  } while (grant.key == 0 || grant.key == ~0U || find(grant.key) != nullptr);
  if (!table_.insert(grant.key >> kUserKeyBits, region)) return kOutOfMemory;
  return {};
}

void Regions::remove(Region& region) {
  if (region.parent != nullptr) unbind(region);
  table_.erase(region.grant.key >> kUserKeyBits);
}

Reason Regions::gather(const Transfer& from, std::span<std::byte> to) const {
  std::byte* next = to.data();
  return for_each_piece(from, to.size(), [&](std::span<std::byte> piece) {
    return memory_.copy(std::exchange(next, next + piece.size()), piece.data(), piece.size());
  });
}

Reason Regions::scatter(wire::Bytes from, const Transfer& to, bool last_byte_last) const {
  return for_each_piece(to, from.size(), [&](std::span<std::byte> piece) {
    const std::byte* const source = from.data();
    from = from.subspan(piece.size());
    return last_byte_last && from.empty()
               ? memory_.copy_last_byte_last(piece.data(), source, piece.size())
               : memory_.copy(piece.data(), source, piece.size());
  });
}

Reason Regions::apply(const Atomic& atomic, const Segment& word, Domain domain,
                      std::uint64_t& original, std::uint32_t qp) const {
  const Region* const region = find(word.key);
  const Reason refused = check(region, word, domain, kRemoteAtomic, qp);
  if (failed(refused)) return refused;

  // An aligned address in a region need not be an aligned one in memory.
  std::byte* const memory = region->piece(word.address, sizeof original).data();
  if (reinterpret_cast<std::uintptr_t>(memory) % sizeof original != 0) {
    return {"the word at key 0x%llx, address 0x%llx is not aligned in memory", word.key,
            word.address};
  }
  if (!memory_.apply(atomic, memory, original)) return {kUnmapped, word.key};
  return {};
}

}  // namespace anyverbs::engine
