#include "memory.h"

#include <cerrno>

namespace anyverbs::ibal {
namespace {

constexpr std::array<std::pair<ib_access_t, unsigned>, 5> kRights{{
    {IB_AC_RDMA_READ, IBV_ACCESS_REMOTE_READ},
    {IB_AC_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE},
    {IB_AC_ATOMIC, IBV_ACCESS_REMOTE_ATOMIC},
    {IB_AC_LOCAL_WRITE, IBV_ACCESS_LOCAL_WRITE},
    {IB_AC_MW_BIND, IBV_ACCESS_MW_BIND},
}};

Status register_memory(Domain& domain, const ib_mr_create_t& shape, Owned<ibv_mr>& region) {
  if ((shape.access_ctrl & (IB_AC_RDMA_WRITE | IB_AC_ATOMIC)) != 0 &&
      (shape.access_ctrl & IB_AC_LOCAL_WRITE) == 0) {
    return refuse(IB_INVALID_PERMISSION, "memory that a peer may change needs IB_AC_LOCAL_WRITE");
  }
  region.reset(ibv_reg_mr(domain.verbs.get(), shape.vaddr, shape.length,
                          access_to_verbs(shape.access_ctrl, *domain.device)));
  return region ? IB_SUCCESS : fail(errno, "register memory", IB_INVALID_PARAMETER);
}

Status deregister(Region& region) {
  if (const int error = ibv_dereg_mr(region.verbs.get()))
    return fail(error, "deregister memory, to which a window may be bound");
  std::ignore = region.verbs.release();
  return IB_SUCCESS;
}

Status give_keys(const Region& region, net32_t& lkey, net32_t& rkey) {
  lkey = region.verbs->lkey;
  rkey = cl_hton32(region.verbs->rkey);
  return IB_SUCCESS;
}

}  // namespace

unsigned access_to_verbs(ib_access_t access, const Device& device) {
  if (device.limits().atomic_cap == IBV_ATOMIC_NONE) access &= ~IB_AC_ATOMIC;
  unsigned result = 0;
  for (const auto& [theirs, ours] : kRights) result |= (access & theirs) != 0 ? ours : 0;
  return result;
}

ib_access_t access_from_verbs(unsigned access) {
  ib_access_t result = 0;
  for (const auto& [theirs, ours] : kRights) result |= (access & ours) != 0 ? theirs : 0;
  return result;
}

// It is still registered only if its domain is going, whose windows must go first.
void Region::close() {
  if (!verbs) return;
  for (Window* const window : domain->dependents<Window>()) window->destroy();
  verbs.reset();
}

}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_reg_mem(ib_pd_handle_t pd, const ib_mr_create_t* wanted, net32_t* lkey, net32_t* rkey,
                  ib_mr_handle_t* created) {
  return with<Domain>(pd, {wanted, lkey, rkey, created}, [&](Domain& domain) {
    const auto region = std::make_shared<Region>();
    if (const Status status = register_memory(domain, *wanted, region->verbs)) return status;
    region->domain = &domain;
    region->shape = *wanted;
    *created = Object::adopt(domain, region).as<ib_mr_handle_t>();
    return give_keys(*region, *lkey, *rkey);
  });
}

Status ib_query_mr(ib_mr_handle_t mr, ib_mr_attr_t* attributes) {
  return with<Region>(mr, {attributes}, [&](Region& region) {
    const auto start = reinterpret_cast<std::uintptr_t>(region.shape.vaddr);
    const std::uint64_t end = start + region.shape.length;
    *attributes = {
        region.domain->as<ib_pd_handle_t>(), start, end, start, end, region.shape.access_ctrl};
    return give_keys(region, attributes->lkey, attributes->rkey);
  });
}

// A new registration replaces the old, which works on every device and can fail without harm.
Status ib_rereg_mem(ib_mr_handle_t mr, ib_mr_mod_t changes, const ib_mr_create_t* wanted,
                    net32_t* lkey, net32_t* rkey, ib_pd_handle_t pd) {
  return with<Region>(mr, {lkey, rkey}, [&](Region& region) {
    if ((changes & (IB_MR_MOD_ADDR | IB_MR_MOD_ACCESS)) != 0 && wanted == nullptr)
      return refuse_null();
    Domain* const domain =
        (changes & IB_MR_MOD_PD) != 0 ? Resource::find<Domain>(pd) : region.domain;
    if (domain == nullptr || domain->device != region.domain->device)
      return refuse_handle<Domain>();
    ib_mr_create_t shape = (changes & IB_MR_MOD_ADDR) != 0 ? *wanted : region.shape;
    shape.access_ctrl = ((changes & IB_MR_MOD_ACCESS) != 0 ? *wanted : region.shape).access_ctrl;
    Owned<ibv_mr> replacement;
    if (const Status status = register_memory(*domain, shape, replacement)) return status;
    if (const Status status = deregister(region)) return status;
    region.verbs = std::move(replacement);
    region.shape = shape;
    region.depend_on(*domain);
    region.stop_depending_on(*std::exchange(region.domain, domain));
    return give_keys(region, *lkey, *rkey);
  });
}

Status ib_dereg_mr(ib_mr_handle_t mr) { return Object::dispose(mr, nullptr, deregister); }

Status ib_create_mw(ib_pd_handle_t pd, net32_t* rkey, ib_mw_handle_t* created) {
  return with<Domain>(pd, {rkey, created}, [&](Domain& domain) {
    auto window = std::make_shared<Window>();
    window->domain = &domain;
    window->verbs.reset(ibv_alloc_mw(domain.verbs.get(), IBV_MW_TYPE_1));
    if (!window->verbs) return fail(errno, "make a window");
    *rkey = cl_hton32(window->verbs->rkey);
    *created = Object::adopt(domain, std::move(window)).as<ib_mw_handle_t>();
    return IB_SUCCESS;
  });
}

Status ib_query_mw(ib_mw_handle_t mw, ib_pd_handle_t* pd, net32_t* rkey) {
  return with<Window>(mw, {pd, rkey}, [&](Window& window) {
    *pd = window.domain->as<ib_pd_handle_t>();
    *rkey = cl_hton32(window.verbs->rkey);
    return IB_SUCCESS;
  });
}

Status ib_destroy_mw(ib_mw_handle_t mw) { return Object::dispose<Window>(mw, nullptr); }
