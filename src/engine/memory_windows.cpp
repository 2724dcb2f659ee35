// Memory windows: keys that a queue pair points at part of a region, and takes back.
#include "engine/regions.h"

namespace anyverbs::engine {
namespace {

Reason check_target(const Region* region, const Binding& binding, Domain domain) {
  const std::uint32_t key = binding.region_key;
  if (region == nullptr || region->kind != Region::Kind::kRegion || region->grant.key != key) {
    return {kUnknownKey, key};
  }
  const Grant& grant = region->grant;
  if (grant.domain != domain) return {"region 0x%llx belongs to another protection domain", key};
  if ((grant.access & kBindWindows) == 0) {
    return {"region 0x%llx was registered without IBV_ACCESS_MW_BIND", key};
  }
  if ((binding.access & (kRemoteWrite | kRemoteAtomic)) != 0 && (grant.access & kLocalWrite) == 0) {
    return {"a window that peers can change needs local write access to region 0x%llx", key};
  }
  const std::uint64_t offset = binding.address - grant.start;
  if (offset > grant.length || binding.length > grant.length - offset) {
    return {"the window does not lie inside region 0x%llx", key};
  }
  return {};
}

void point(Region& window, Region& region, std::uint64_t offset) {
  window.parent = &region;
  ++region.windows;
  window.base = region.pages == nullptr ? region.base + offset : nullptr;
  const std::uint64_t position = region.first_page_offset + offset;
  window.pages = region.pages == nullptr ? nullptr : region.pages + position / Region::kPageBytes;
  window.first_page_offset = static_cast<std::uint32_t>(position % Region::kPageBytes);
}

}  // namespace

void Regions::unbind(Region& window) {
  if (window.parent != nullptr) {
    observer_.on_unbinding(window);
    --std::exchange(window.parent, nullptr)->windows;
  }
  window.grant = {.key = window.grant.key, .domain = window.grant.domain};
}

Reason Regions::bind(const Binding& binding, Domain domain, std::uint32_t qp) {
  Region* const window = find(binding.key);
  if (window == nullptr || window->kind != binding.kind) {
    return {"key 0x%llx names no window of the type that this call binds", binding.key};
  }
  if (window->grant.domain != domain) {
    return {"window 0x%llx belongs to another protection domain", binding.key};
  }
  const bool is_fast = window->kind == Region::Kind::kFastRegion;
  const bool type2 = window->kind == Region::Kind::kWindowType2 || is_fast;
  const bool zero_based = (binding.access & kZeroBased) != 0;
  if (type2 && window->parent != nullptr) {
    return {"type 2 window 0x%llx must be invalidated before it is bound again", window->grant.key};
  }
  if (!type2 && zero_based) return {"a type 1 window cannot be zero-based"};

  // A type 1 window is taken back by binding it to nothing.
  const bool to_nothing = !type2 && binding.length == 0;
  Region* const region = find(binding.region_key);
  if (!to_nothing) {
    if (const Reason refused = check_target(region, binding, domain); failed(refused)) {
      return refused;
    }
  }
  unbind(*window);
  window->grant.key = binding.key;
  if (to_nothing) return {};

  point(*window, *region, binding.address - region->grant.start);
  window->grant.start = zero_based ? 0 : binding.address;
  window->grant.length = binding.length;
  window->grant.access = is_fast ? binding.access | kLocalRead : binding.access & kRemoteAccess;
  window->grant.only_qp = type2 && !is_fast ? qp : 0;
  observer_.on_bound(*window);
  return {};
}

// `qp` is zero for the window's owner, who may use any queue pair of the domain.
Reason Regions::invalidate(std::uint32_t key, Domain domain, std::uint32_t qp) {
  Region* const window = find(key);
  if (window == nullptr || window->grant.key != key || window->kind < Region::Kind::kWindowType2) {
    return {"key 0x%llx cannot be invalidated: it names no type 2 window", key};
  }
  if (window->grant.domain != domain) {
    return {"window 0x%llx belongs to another protection domain", key};
  }
  if (window->kind == Region::Kind::kFastRegion) {
    if (window->parent == nullptr) return {"region 0x%llx is not registered", key};
    if (qp != 0 && (window->grant.access & kRemoteAccess) == 0) {
      return {"region 0x%llx is not open to peers", key};
    }
  } else if (qp != 0 && window->parent != nullptr && window->grant.only_qp != qp) {
    return {"window 0x%llx is bound to another queue pair", key};
  }
  unbind(*window);
  return {};
}

}  // namespace anyverbs::engine
