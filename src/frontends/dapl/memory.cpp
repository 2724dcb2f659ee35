#include "memory.h"

#include <algorithm>
#include <cerrno>
#include <span>

#include "adapter.h"
#include "endpoint.h"

namespace anyverbs::dapl {
namespace {

constexpr int kKnownPrivileges = DAT_MEM_PRIV_ALL_FLAG | DAT_MEM_PRIV_EXTENSION_BASE;

// As on Linux, whoever may write may also use atomics.
unsigned remote_access(const Adapter& adapter, DAT_MEM_PRIV_FLAGS privileges) {
  const bool writes = (privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) != 0;
  const bool changes = writes || (privileges & DAT_MEM_PRIV_EXTENSION_BASE) != 0;
  return ((privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG) != 0 ? IBV_ACCESS_REMOTE_READ : 0) |
         (writes ? IBV_ACCESS_REMOTE_WRITE : 0) |
         (changes && adapter.has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

bool is_written(DAT_MEM_PRIV_FLAGS privileges) {
  return (privileges & (DAT_MEM_PRIV_WRITE_FLAG | DAT_MEM_PRIV_EXTENSION_BASE)) != 0;
}

template <class Kind>
DAT_RETURN give(Zone& zone, std::shared_ptr<Kind> object, DAT_HANDLE& handle) {
  Kind& adopted = zone.adapter().adopt(std::move(object));
  adopted.depend_on(zone);
  handle = adopted.handle();
  return DAT_SUCCESS;
}

DAT_RETURN create_window(DAT_PZ_HANDLE pz, ibv_mw_type type, DAT_RMR_HANDLE* rmr) {
  return with<Zone>(pz, [&](Zone& zone) -> DAT_RETURN {
    if (rmr == nullptr) return bad_argument(2, "there is nowhere to put the handle");
    frontend::Owned<ibv_mw> window{ibv_alloc_mw(&zone.verbs(), type)};
    if (!window) return status_of(errno);
    return give(zone, std::make_shared<Window>(zone, std::move(window)), *rmr);
  });
}

DAT_RETURN check_registered(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    if (segments == nullptr && count != 0) return bad_argument(2, "the segments are null");
    const std::vector<Region*> regions = adapter.dependents<Region>();
    for (const DAT_LMR_TRIPLET& segment : std::span{segments, count}) {
      const auto has_it = [&](const Region* each) {
        return each->verbs().lkey == segment.lmr_context && each->holds(segment);
      };
      if (std::ranges::none_of(regions, has_it)) return bad_argument(2, "no region has a segment");
    }
    return DAT_SUCCESS;
  });
}

}  // namespace

void Zone::describe(DAT_PZ_PARAM& param) const { param = {adapter().handle()}; }

std::optional<DAT_LMR_CONTEXT> Zone::local_key_of(DAT_RMR_CONTEXT context) const {
  for (void* const each : dependent_handles()) {
    const Region* const region = find<Region>(each);
    if (region != nullptr && region->verbs().rkey == context) return region->verbs().lkey;
    const Window* const window = find<Window>(each);
    if (window != nullptr && window->is_bound() && window->param().rmr_context == context) {
      return window->param().lmr_triplet.lmr_context;
    }
  }
  return {};
}

bool Region::holds(const DAT_LMR_TRIPLET& range) const {
  const DAT_VADDR offset = range.virtual_address - param_.registered_address;
  return offset <= param_.length && range.segment_length <= param_.length - offset;
}

// Only the device knows if a peer has invalidated an endpoint's window.
bool Region::deregister() {
  const std::vector<Window*> windows = dependents<Window>();
  const auto is_zones = [](const Window* each) {
    return each->param().rmr_scope == DAT_RMR_SCOPE_PZ;
  };
  if (std::ranges::any_of(windows, is_zones) || ibv_dereg_mr(region_.get()) != 0) return false;
  [[maybe_unused]] const ibv_mr* const gone = region_.release();
  for (Window* const each : windows) each->forget_region();
  return true;
}

Window::Window(Zone& zone, frontend::Owned<ibv_mw> window)
    : Object{zone.adapter()},
      window_{std::move(window)},
      param_{.ia_handle = zone.adapter().handle(),
             .pz_handle = zone.handle(),
             .rmr_scope = window_->type == IBV_MW_TYPE_1 ? DAT_RMR_SCOPE_PZ : DAT_RMR_SCOPE_EP} {}

DAT_RETURN Window::bind(Endpoint& endpoint, Region* region, const DAT_LMR_TRIPLET& range,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_RMR_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags) {
  ibv_mw_bind_info info{};
  if (region != nullptr) {
    if (region->param().pz_handle != param_.pz_handle) {
      return frontend::refuse(failure(DAT_PROTECTION_VIOLATION), "the region is in another zone");
    }
    if (!region->holds(range)) return bad_argument(3, "the range is not within the region");
    if (is_written(privileges) && !is_written(region->param().mem_priv)) {
      return frontend::refuse(failure(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE),
                              "the region cannot be written");
    }
    info = {&region->verbs(), range.virtual_address, range.segment_length,
            remote_access(adapter(), privileges)};
  }
  if (const DAT_RETURN status = endpoint.bind(*window_, info, handle(), cookie, flags))
    return status;
  forget_region();
  if (region == nullptr) return DAT_SUCCESS;
  depend_on(*region);
  region_ = region;
  param_.lmr_triplet = {info.addr, range.segment_length, info.mr->lkey};
  param_.mem_priv = privileges;
  param_.rmr_context = window_->rkey;
  return DAT_SUCCESS;
}

void Window::forget_region() {
  if (region_ != nullptr) stop_depending_on(*std::exchange(region_, nullptr));
  param_.lmr_triplet = {};
  param_.mem_priv = DAT_MEM_PRIV_NONE_FLAG;
  param_.rmr_context = 0;
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    if (pz == nullptr) return bad_argument(2, "there is nowhere to put the handle");
    anyverbs::frontend::Owned<ibv_pd> domain{ibv_alloc_pd(&adapter.device().context())};
    if (!domain) return status_of(errno);
    *pz = adapter.adopt(std::make_shared<Zone>(adapter, std::move(domain))).handle();
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param) {
  return query<Zone>(pz, mask, DAT_PZ_FIELD_ALL, param);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz) {
  return free_unused<Zone>(pz, DAT_INVALID_STATE_PZ_IN_USE);
}

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION where,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                          DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                          DAT_VADDR* registered_address) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    auto* const zone = object_of<Zone>(adapter, pz);
    if (zone == nullptr) return bad_handle(DAT_INVALID_HANDLE_PZ);
    void* start = where.for_va;
    if (type == DAT_MEM_TYPE_LMR) {
      const auto* const model = object_of<Region>(adapter, where.for_lmr_handle);
      if (model == nullptr) return bad_handle(DAT_INVALID_HANDLE_LMR);
      start = model->verbs().addr;
      length = model->param().length;
    } else if (type != DAT_MEM_TYPE_VIRTUAL) {
      return unsupported("a region is of virtual memory, or is like another");
    }
    if (va_type != DAT_VA_TYPE_VA) return unsupported("addresses cannot be zero-based");
    if (length == 0) {
      return anyverbs::frontend::refuse(failure(DAT_LENGTH_ERROR), "the length is zero");
    }
    if (start == nullptr) return bad_argument(3, "the memory is null");
    if ((privileges & ~kKnownPrivileges) != 0) return bad_argument(6, "a privilege is unknown");
    if (lmr == nullptr) return bad_argument(8, "there is nowhere to put the handle");

    const unsigned access = IBV_ACCESS_MW_BIND | remote_access(adapter, privileges) |
                            (is_written(privileges) ? IBV_ACCESS_LOCAL_WRITE : 0);
    anyverbs::frontend::Owned<ibv_mr> region{ibv_reg_mr(&zone->verbs(), start, length, access)};
    if (!region) return status_of(errno);
    const DAT_LMR_PARAM param{ia,
                              type,
                              where,
                              length,
                              pz,
                              privileges,
                              va_type,
                              region->lkey,
                              region->rkey,
                              length,
                              reinterpret_cast<DAT_VADDR>(start)};
    if (lmr_context != nullptr) *lmr_context = param.lmr_context;
    if (rmr_context != nullptr) *rmr_context = param.rmr_context;
    if (registered_size != nullptr) *registered_size = param.registered_size;
    if (registered_address != nullptr) *registered_address = param.registered_address;
    return give(*zone, std::make_shared<Region>(adapter, std::move(region), param), *lmr);
  });
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* param) {
  return query<Region>(lmr, mask, DAT_LMR_FIELD_ALL, param);
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr) {
  return with<Region>(lmr, [](Region& region) -> DAT_RETURN {
    if (!region.deregister()) {
      return bad_state(DAT_INVALID_STATE_LMR_IN_USE, "a window is bound to the region");
    }
    region.destroy();
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count) {
  return check_registered(ia, segments, count);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count) {
  return check_registered(ia, segments, count);
}

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return create_window(pz, IBV_MW_TYPE_1, rmr);
}

DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return create_window(pz, IBV_MW_TYPE_2, rmr);
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param) {
  return query<Window>(rmr, mask, DAT_RMR_FIELD_ALL, param);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
                        DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                        DAT_RMR_CONTEXT* context) {
  return with<Window>(rmr, [&](Window& window) -> DAT_RETURN {
    if (range == nullptr) return bad_argument(3, "the range is null");
    const bool binds = range->segment_length != 0;
    auto* const region = binds ? object_of<Region>(window.adapter(), lmr) : nullptr;
    if (binds && region == nullptr) return bad_handle(DAT_INVALID_HANDLE_LMR);
    if (va_type != DAT_VA_TYPE_VA) return unsupported("addresses cannot be zero-based");
    auto* const endpoint = object_of<Endpoint>(window.adapter(), ep);
    if (endpoint == nullptr) return bad_handle(DAT_INVALID_HANDLE_EP);
    const DAT_RETURN status = window.bind(*endpoint, region, *range, privileges, cookie, flags);
    if (status == DAT_SUCCESS && context != nullptr) *context = window.param().rmr_context;
    return status;
  });
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr) { return free_unused<Window>(rmr, DAT_NO_SUBTYPE); }
