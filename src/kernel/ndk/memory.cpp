#include "ndk/memory.h"

#include <algorithm>

#include "ndk/adapter.h"
#include "ndk/pages.h"
#include "ndk/queue_pair.h"

namespace anyverbs::ndk {
namespace {

constexpr ULONG kRegionFlags =
    NDK_MR_FLAG_ALLOW_REMOTE_READ | NDK_MR_FLAG_ALLOW_REMOTE_WRITE | NDK_MR_FLAG_RDMA_READ_SINK;

engine::Access access_of(ULONG flags) {
  const auto has = [flags](ULONG flag) { return (flags & flag) != 0; };
  constexpr ULONG kPeersWrite = NDK_MR_FLAG_ALLOW_REMOTE_WRITE & ~NDK_MR_FLAG_ALLOW_LOCAL_WRITE;
  return engine::kBindWindows |
         (has(NDK_MR_FLAG_ALLOW_REMOTE_WRITE | NDK_MR_FLAG_RDMA_READ_SINK) ? engine::kLocalWrite
                                                                           : 0) |
         (has(NDK_MR_FLAG_ALLOW_REMOTE_READ) ? engine::kRemoteRead : 0) |
         (has(kPeersWrite) ? engine::kRemoteWrite : 0);
}

}  // namespace

const NDK_MR_DISPATCH Region::kDispatch{close_entry,
                                        no_extension,
                                        Locked<&Region::enrol>::call,
                                        Locked<&Region::deregister>::call,
                                        Locked<&Region::prepare>::call,
                                        Locked<&Region::token>::call,
                                        Locked<&Region::token>::call};

Region::Region(Domain& domain, bool is_fast)
    : Faced{domain.host(), &domain.adapter()},
      domain_{domain},
      is_fast_{is_fast},
      pages_{host().allocator()},
      region_{host().engine().regions()} {
  succeed(domain);
}

NTSTATUS Region::enrol(MDL* mdl, SIZE_T bytes, ULONG flags, NDK_FN_REQUEST_COMPLETION, void*) {
  if (is_fast_ || region_.is_listed()) return STATUS_INVALID_DEVICE_STATE;
  if ((flags & ~kRegionFlags) != 0 || !covers(mdl, bytes) || bytes > kLimits.MaxRegistrationSize) {
    return STATUS_INVALID_PARAMETER;
  }
  region_.grant = {.start = reinterpret_cast<std::uintptr_t>(MmGetMdlVirtualAddress(mdl)),
                   .length = bytes,
                   .domain = domain_.number(),
                   .access = access_of(flags)};
  region_.pages = nullptr;
  if (bytes <= MmGetMdlByteCount(mdl)) {
    region_.base = map(*mdl);
    return region_.base != nullptr ? region_.list() : STATUS_INSUFFICIENT_RESOURCES;
  }
  if (!pages_.allocate(page_count(*mdl, bytes))) return STATUS_INSUFFICIENT_RESOURCES;
  region_.pages = pages_.data();
  region_.first_page_offset = MmGetMdlByteOffset(mdl);
  const NTSTATUS status = list_pages(*mdl, bytes, pages_.data());
  return status == STATUS_SUCCESS ? region_.list() : status;
}

NTSTATUS Region::deregister(NDK_FN_REQUEST_COMPLETION, void*) {
  if (is_fast_ || !region_.is_listed()) return STATUS_INVALID_DEVICE_STATE;
  cancel();
  return STATUS_SUCCESS;
}

// The consumer may unlock the pages next, so no window is left on them.
void Region::cancel() {
  if (region_.windows != 0) {
    domain_.windows().for_each([this](Window& each) {
      const engine::Region& window = each.keyed();
      if (window.parent != &region_) return;
      host().engine().regions().invalidate(window.grant.key, domain_.number(), 0);
    });
  }
  region_.unlist();
  while (PageList* const list = lists_.pop()) delete list;
}

NTSTATUS Region::prepare(ULONG most_pages, BOOLEAN remote_access, NDK_FN_REQUEST_COMPLETION,
                         void*) {
  if (!is_fast_ || region_.is_listed()) return STATUS_INVALID_DEVICE_STATE;
  if (most_pages == 0) return STATUS_INVALID_PARAMETER;
  if (most_pages > kLimits.FRMRPageCount) return STATUS_IMPLEMENTATION_LIMIT;
  most_pages_ = most_pages;
  allows_peers_ = remote_access != FALSE;
  region_.kind = engine::Region::Kind::kFastRegion;
  region_.grant = {.domain = domain_.number()};
  // The first list is made now, so that posting need not allocate.
  const NTSTATUS status = spare_list() != nullptr ? region_.list() : STATUS_INSUFFICIENT_RESOURCES;
  if (status != STATUS_SUCCESS) cancel();
  return status;
}

bool Region::is_in_use(const PageList& list) const {
  const auto* const pair = static_cast<QueuePair*>(host().engine().queue_pair(list.qp_number));
  return list.region.windows != 0 || (pair != nullptr && pair->serial() == list.qp_serial &&
                                      pair->has_yet_to_finish(list.position));
}

Region::PageList* Region::spare_list() {
  PageList* spare = nullptr;
  lists_.for_each([&](PageList& each) { spare = is_in_use(each) ? spare : &each; });
  if (spare != nullptr) return spare;
  spare = new PageList{host()};
  if (spare == nullptr) return nullptr;
  spare->region.grant = {.domain = domain_.number(),
                         .access = engine::kBindWindows | engine::kLocalWrite};
  if (!spare->pages.allocate(most_pages_) || spare->region.list() != STATUS_SUCCESS) {
    delete spare;
    return nullptr;
  }
  spare->region.pages = spare->pages.data();
  lists_.push(spare->hook);
  return spare;
}

NTSTATUS Region::stage(std::span<const NDK_LOGICAL_ADDRESS> pages, ULONG offset, SIZE_T bytes,
                       std::uint64_t address, engine::Access access, PageList*& staged) {
  constexpr std::uint64_t kPageBytes = engine::Region::kPageBytes;
  if (!is_fast_ || !region_.is_listed()) return STATUS_INVALID_DEVICE_STATE;
  if ((access & engine::kRemoteAccess) != 0 && !allows_peers_) return STATUS_ACCESS_VIOLATION;
  const auto is_page = [](NDK_LOGICAL_ADDRESS each) { return each.QuadPart % kPageBytes == 0; };
  if (pages.empty() || pages.size() > most_pages_ || offset != address % kPageBytes ||
      bytes > pages.size() * kPageBytes - offset || address + bytes < address ||
      !std::ranges::all_of(pages, is_page)) {
    return STATUS_INVALID_PARAMETER;
  }
  staged = spare_list();
  if (staged == nullptr) return STATUS_INSUFFICIENT_RESOURCES;
  std::memcpy(staged->pages.data(), pages.data(), pages.size_bytes());
  staged->region.grant.start = address;
  staged->region.grant.length = bytes;
  staged->region.first_page_offset = offset;
  return STATUS_SUCCESS;
}

const NDK_MW_DISPATCH Window::kDispatch{close_entry, no_extension, Locked<&Window::token>::call};

Window::Window(Domain& domain)
    : Faced{domain.host(), &domain.adapter()}, window_{host().engine().regions()} {
  window_.kind = engine::Region::Kind::kWindowType2;
  window_.grant.domain = domain.number();
  domain.windows().push(in_domain_);
  succeed(domain);
}

}  // namespace anyverbs::ndk
