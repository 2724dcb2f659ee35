// Protection domains, regions and windows.
#include "netdirect/context.h"
#include "os/memory_map.h"

namespace anyverbs::netdirect {
namespace {

// Remote atomic access is let pass: programs ask for it out of habit, and no peer can use it.
Result<ULONG> region_flags(unsigned access) {
  constexpr unsigned kKnown = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                              IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                              IBV_ACCESS_MW_BIND | IBV_ACCESS_HUGETLB;
  const auto has = [&](unsigned flags) { return (access & flags) != 0; };
  if (has(~kKnown)) return invalid("the access flags have an unknown bit");
  if (has(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) && !has(IBV_ACCESS_LOCAL_WRITE)) {
    return invalid("remote write or atomic access needs local write access");
  }
  return (has(IBV_ACCESS_LOCAL_WRITE) ? ND_MR_FLAG_ALLOW_LOCAL_WRITE | ND_MR_FLAG_RDMA_READ_SINK
                                      : 0) |
         (has(IBV_ACCESS_REMOTE_WRITE) ? ND_MR_FLAG_ALLOW_REMOTE_WRITE : 0) |
         (has(IBV_ACCESS_REMOTE_READ) ? ND_MR_FLAG_ALLOW_REMOTE_READ : 0);
}

}  // namespace

Result<ibv_pd*> NdContext::create_pd() {
  const Locked locked;
  if (const Status started = start(); !started) return started.error();
  Pd& pd = pds_.add(std::make_unique<Pd>());
  pd.context = verbs();
  pd.domain = adapter_.new_domain();
  pd.handle = static_cast<std::uint32_t>(pd.domain / Keys::kDomainStep);
  return &pd;
}

Status NdContext::destroy(ibv_pd* handle) {
  const Locked locked;
  Pd* const pd = static_cast<Pd*>(handle);
  if (pd->users != 0) return Error{Errc::kBusy, "an object still uses the protection domain"};
  pds_.erase(pd);
  return {};
}

// The provider may take long to lock the pages, so it does that without our lock.
Result<ibv_mr*> NdContext::create_mr(ibv_pd* pd, void* address, std::size_t length,
                                     std::uint64_t iova, unsigned access) {
  if ((access & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_ZERO_BASED)) != 0 ||
      iova != to_number(address)) {
    return kFixedRegions;
  }
  const Result<ULONG> flags = region_flags(access);
  if (!flags) return flags.error();
  if (length > adapter_.info().MaxRegistrationSize || iova + length < length) {
    return invalid("the region is longer than max_mr_size, or than the address space");
  }
  const std::span memory{static_cast<std::byte*>(address), length};
  const bool writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
  auto made = std::make_unique<Mr>();
  Status status = os::check_accessible(memory, writable);
  if (status) status = adapter_.open(made->region, memory, *flags);
  if (!status) return status.error();
  const std::uint32_t key = made->region.local_key();
  static_cast<ibv_mr&>(*made) = {verbs(), pd, address, length, key, key, made->region.remote_key()};
  made->access = access;

  const Locked locked;
  Pd& domain = *static_cast<Pd*>(pd);
  Mr& mr = mrs_.add(std::move(made));
  const Result<Keys::Place> place = adapter_.keys().add(mr, domain.domain, writable);
  if (!place) {
    mrs_.erase(&mr);
    return place.error();
  }
  mr.place = *place;
  ++domain.users;
  return &mr;
}

Status NdContext::destroy(ibv_mr* handle) {
  Mr& mr = *static_cast<Mr*>(handle);
  if (const Locked locked; mr.windows != 0) {
    return Error{Errc::kBusy, "a memory window is still bound to the region"};
  }
  if (const Status closed = mr.region.close(); !closed) return closed;
  const Locked locked;
  adapter_.keys().remove(mr.place);
  --static_cast<Pd*>(mr.pd)->users;
  mrs_.erase(&mr);
  return {};
}

// It has a key, and an object of the provider's, only once it is bound.
Result<ibv_mw*> NdContext::create_mw(ibv_pd* pd, ibv_mw_type type) {
  if (adapter_.info().MaxWindowSize == 0) return unsupported("the adapter has no memory windows");
  if (type == IBV_MW_TYPE_2) {
    return unsupported("a NetworkDirect provider picks a window's key, so there is only type 1");
  }
  if (type != IBV_MW_TYPE_1) return invalid("there is no such type of window");
  const Locked locked;
  Mw& mw = mws_.add(std::make_unique<Mw>());
  mw.context = verbs();
  mw.pd = pd;
  mw.type = type;
  ++static_cast<Pd*>(pd)->users;
  return &mw;
}

Status NdContext::destroy(ibv_mw* handle) {
  const Locked locked;
  Mw& mw = *static_cast<Mw*>(handle);
  mw.set({}, nullptr);
  --static_cast<Pd*>(mw.pd)->users;
  mws_.erase(&mw);
  return {};
}

}  // namespace anyverbs::netdirect
