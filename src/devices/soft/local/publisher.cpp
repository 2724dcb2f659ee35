#include "soft/local/publisher.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace anyverbs::soft::local {
namespace {

MappedPart overlap(const engine::Region& region, const Segment& segment) {
  std::byte* const first = std::max(region.base, segment.range().data());
  std::byte* const end =
      std::min(region.base + region.grant.length, segment.range().data() + segment.range().size());
  if (first >= end) return {};
  return {static_cast<std::uint64_t>(end - first),
          static_cast<std::uint64_t>(first - segment.range().data()),
          static_cast<std::uint32_t>(first - region.base), segment.id()};
}

}  // namespace

Status Publisher::open(bool allow_kernel_copies) {
  Result<os::Handle> memory = os::create_shared_memory(sizeof(Directory));
  if (!memory) return memory.error();
  Result<os::Mapping> mapping = os::Mapping::of(*memory, os::Mapping::Mode::kReadWrite);
  if (!mapping) return mapping.error();
  memory_ = std::move(*memory);
  mapping_ = std::move(*mapping);

  if (allow_kernel_copies) {
    Result<os::Mapping> canary = os::create_canary();
    if (!canary) return canary.error();
    canary_ = std::move(*canary);
    directory().canary = reinterpret_cast<std::uintptr_t>(canary_.data());
  }
  return {};
}

void Publisher::publish(const engine::Region& region, const Segment* segment) {
  if (segment != nullptr) {
    Offer& offer = offers_[segment->id()];
    offer = {segment, offer.regions + 1};
  }
  enter(region, segment);
}

// The region outlasts the binding, and keeps the segment on offer.
void Publisher::publish_window(const engine::Region& window) {
  const RegionEntry* const parent = directory().find(window.parent->grant.key);
  enter(window, parent != nullptr ? offered(parent->mapped.segment) : nullptr);
}

void Publisher::enter(const engine::Region& region, const Segment* segment) {
  const engine::Grant& grant = region.grant;
  for (std::uint32_t probe = 0; probe < Directory::kProbes; ++probe) {
    RegionEntry& entry = directory().regions[Directory::place(grant.key, probe)];
    if (entry.key.load() != 0) continue;
    entry.domain = grant.domain;
    entry.access = grant.access;
    entry.start = grant.start;
    entry.length = grant.length;
    entry.address = reinterpret_cast<std::uintptr_t>(region.base);
    entry.only_qp = grant.only_qp;
    entry.mapped = segment != nullptr ? overlap(region, *segment) : MappedPart{};
    entry.key.store(grant.key);
    return;
  }
}

bool Publisher::withdraw(const engine::Region& region, const Segment* segment) {
  if (const RegionEntry* const entry = directory().find(region.grant.key)) {
    const_cast<RegionEntry*>(entry)->key.store(0);
  }
  note({.key = region.grant.key});
  const auto offer = segment != nullptr ? offers_.find(segment->id()) : offers_.end();
  if (offer == offers_.end() || --offer->second.regions != 0) return false;
  offers_.erase(offer);
  return true;
}

const Segment* Publisher::offered(std::uint32_t id) const {
  const auto offer = offers_.find(id);
  return offer != offers_.end() ? offer->second.segment : nullptr;
}

bool Publisher::update(std::uint32_t row, const engine::QueuePair& qp, bool open_to_shortcuts) {
  const engine::QpAttributes& attributes = qp.attributes();
  QpEntry entry{};
  if (open_to_shortcuts && qp.receives() && qp.transport() == wire::Transport::kRc &&
      attributes.link->traits().local) {
    const engine::Access served =
        attributes.max_reads_in != 0 ? engine::kRemoteAccess : engine::kRemoteWrite;
    entry = {qp.setup().domain, attributes.remote_qp, attributes.access & served,
             static_cast<std::uint32_t>(std::bit_width(attributes.path_mtu))};
    directory().serials[row][qp.number() % kBlockSize].store(qp.serial());
  }
  const QpEntry previous = directory().qps[row][qp.number() % kBlockSize].exchange(entry);
  const bool lost = previous != entry && previous != QpEntry{};
  if (lost) note({.qp_number = qp.number()});
  return lost;
}

Withdrawal Publisher::take_withdrawal() {
  const Withdrawal withdrawal = std::exchange(withdrawal_, std::nullopt).value_or(Withdrawal{});
  return directory().paused.load() != 0 ? Withdrawal{} : withdrawal;
}

}  // namespace anyverbs::soft::local
