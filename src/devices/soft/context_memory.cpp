// Memory regions and windows.
#include <limits>

#include "os/memory_map.h"
#include "soft/context.h"

namespace anyverbs::soft {
namespace {

constexpr unsigned kEngineAccess =
    engine::kLocalWrite | engine::kRemoteAccess | engine::kBindWindows | engine::kOnDemand;
static_assert(kEngineAccess ==
                  (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                   IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ON_DEMAND) &&
              engine::kZeroBased == IBV_ACCESS_ZERO_BASED);

constexpr Error kHasWindows{Errc::kBusy, "a memory window is still bound to the region"};

bool is_on_demand(unsigned access) { return (access & IBV_ACCESS_ON_DEMAND) != 0; }

// What the engine is to know of a registration, if that is a valid one.
Result<engine::Region> describe_region(const Pd& pd, std::span<std::byte> memory,
                                       std::uint64_t iova, unsigned access) {
  constexpr unsigned kKnown = kEngineAccess | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB;
  if ((access & ~kKnown) != 0) return invalid("the access flags have an unknown bit");
  if (is_on_demand(access) && memory.data() == nullptr &&
      memory.size() == std::numeric_limits<std::size_t>::max()) {
    return Error{Errc::kUnsupported, "implicit on-demand paging is not supported"};
  }
  if (reinterpret_cast<std::uintptr_t>(memory.data()) + memory.size() < memory.size()) {
    return invalid("the region runs past the end of the address space");
  }
  const engine::Region region{.grant = {.start = (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova,
                                        .length = memory.size(),
                                        .domain = pd.domain,
                                        .access = access & kEngineAccess},
                              .base = memory.data()};
  if (const Status valid = engine::Regions::check(region.grant); !valid) return valid.error();

  // Nothing is pinned in either case. On demand, the pages need not even be mapped yet.
  if (is_on_demand(access)) return region;
  const os::NoCancellation while_checking;
  const Status pages = os::check_accessible(memory, (access & engine::kLocalWrite) != 0);
  if (!pages) return pages.error();
  return region;
}

}  // namespace

Result<ibv_mr*> SoftContext::create_mr(ibv_pd* pd, void* address, std::size_t length,
                                       std::uint64_t iova, unsigned access) {
  if (host_->inherited()) return kInherited;
  Pd& domain = *static_cast<Pd*>(pd);
  const Result<engine::Region> region =
      describe_region(domain, {static_cast<std::byte*>(address), length}, iova, access);
  if (!region) return region.error();

  const Host::Call call{*host_};
  Mr& mr = objects_->mrs.create();
  mr.region = *region;
  if (const Status added = host_->engine().regions().add(mr.region); !added) {
    objects_->mrs.destroy(mr);
    return added.error();
  }
  mr.segment = host_->publish(mr.region);
  mr.access = access;
  const std::uint32_t key = mr.region.grant.key;
  static_cast<ibv_mr&>(mr) = {verbs(), pd, address, length, key, key, key};
  ++domain.users;
  return &mr;
}

// The keys stay the same.
Status SoftContext::modify(ibv_mr* handle, const MrChange& change) {
  if (host_->inherited()) return kInherited;
  Mr& mr = *static_cast<Mr*>(handle);
  Pd& domain = *static_cast<Pd*>(change.pd != nullptr ? change.pd : mr.pd);
  const std::span memory = change.memory.value_or(std::span{mr.region.base, mr.length});
  const unsigned access = change.access.value_or(mr.access);
  const std::uint64_t iova =
      change.memory ? reinterpret_cast<std::uintptr_t>(memory.data()) : mr.region.grant.start;
  Result<engine::Region> region = describe_region(domain, memory, iova, access);
  if (!region) return region.error();

  const Host::Call call{*host_};
  if (mr.region.windows != 0) return kHasWindows;
  host_->withdraw(mr.region, std::move(mr.segment));
  region->grant.key = mr.region.grant.key;
  region->grant.access |= engine::kLocalRead;
  mr.region = *region;
  mr.segment = host_->publish(mr.region);

  --static_cast<Pd*>(std::exchange(mr.pd, &domain))->users;
  ++domain.users;
  mr.addr = memory.data();
  mr.length = memory.size();
  mr.access = access;
  return {};
}

Result<std::span<std::byte>> SoftContext::find_on_demand(const Pd& pd, const ibv_sge& range,
                                                         bool writing) {
  const std::lock_guard guard{host_->lock()};
  const engine::Region* const region = host_->engine().regions().find(range.lkey);
  const engine::Access needed = engine::kLocalRead | (writing ? engine::kLocalWrite : 0);
  if (region == nullptr ||
      region->grant.check({range.addr, range.length, range.lkey}, pd.domain, needed) != nullptr) {
    return Error{Errc::kBadAddress, "a range is not in a region of this domain that allows that"};
  }
  if ((region->grant.access & engine::kOnDemand) == 0) {
    return invalid("the region was registered without IBV_ACCESS_ON_DEMAND");
  }
  return region->piece(range.addr, range.length);
}

Status SoftContext::advise(ibv_pd* pd, ibv_advise_mr_advice advice, bool wait,
                           std::span<const ibv_sge> ranges) {
  if (host_->inherited()) return kInherited;
  if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) {
    return Error{Errc::kUnsupported, "the advice is not known"};
  }
  const os::NoCancellation while_fetching;
  const bool writing = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
  for (const ibv_sge& range : ranges) {
    const Result<std::span<std::byte>> memory =
        find_on_demand(*static_cast<Pd*>(pd), range, writing);
    if (!memory) return memory.error();
    // Pages that are present need nothing more: the CPU's page tables are the only ones.
    if (advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) continue;
    if (const Status fetched = os::prefetch(*memory, writing); !fetched && wait) return fetched;
  }
  return {};
}

Status SoftContext::destroy(ibv_mr* handle) {
  if (host_->inherited()) return {};
  const Host::Call call{*host_};
  Mr& mr = *static_cast<Mr*>(handle);
  if (mr.region.windows != 0) return kHasWindows;
  remove(mr);
  return {};
}

void SoftContext::remove(Mr& mr) {
  host_->engine().regions().remove(mr.region);
  host_->withdraw(mr.region, std::move(mr.segment));
  --static_cast<Pd*>(mr.pd)->users;
  objects_->mrs.destroy(mr);
}

Result<ibv_mw*> SoftContext::create_mw(ibv_pd* pd, ibv_mw_type type) {
  if (host_->inherited()) return kInherited;
  if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2) return invalid("the types are 1 and 2");
  const Host::Call call{*host_};
  Pd& domain = *static_cast<Pd*>(pd);
  Mw& mw = objects_->mws.create();
  using Kind = engine::Region::Kind;
  mw.window = {.grant = {.domain = domain.domain},
               .kind = type == IBV_MW_TYPE_1 ? Kind::kWindowType1 : Kind::kWindowType2};
  if (const Status added = host_->engine().regions().add(mw.window); !added) {
    objects_->mws.destroy(mw);
    return added.error();
  }
  const std::uint32_t key = mw.window.grant.key;
  static_cast<ibv_mw&>(mw) = {verbs(), pd, key, key, type};
  ++domain.users;
  return &mw;
}

Status SoftContext::destroy(ibv_mw* mw) {
  if (host_->inherited()) return {};
  const Host::Call call{*host_};
  remove(*static_cast<Mw*>(mw));
  return {};
}

void SoftContext::remove(Mw& mw) {
  host_->engine().regions().remove(mw.window);
  --static_cast<Pd*>(mw.pd)->users;
  objects_->mws.destroy(mw);
}

}  // namespace anyverbs::soft
