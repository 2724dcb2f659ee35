#include "ndk/pages.h"

#include <algorithm>
#include <cstdint>

#include "engine/regions.h"

namespace anyverbs::ndk {
namespace {

constexpr std::size_t kPage = engine::Region::kPageBytes;
static_assert(kPage == PAGE_SIZE);

// MinGW's headers lack MdlMappingNoExecute.
constexpr int kNoExecute = 0x4000'0000;

std::uintptr_t start_of(MDL& mdl) {
  return reinterpret_cast<std::uintptr_t>(MmGetMdlVirtualAddress(&mdl));
}

}  // namespace

bool covers(MDL* chain, std::size_t bytes) {
  if (chain == nullptr || bytes == 0) return false;
  const std::uintptr_t start = start_of(*chain);
  std::size_t covered = 0;
  for (MDL* mdl = chain; covered < bytes; mdl = mdl->Next) {
    if (mdl == nullptr || start_of(*mdl) != start + covered) return false;
    covered += MmGetMdlByteCount(mdl);
  }
  return true;
}

std::size_t page_count(MDL& chain, std::size_t bytes) {
  return (MmGetMdlByteOffset(&chain) + bytes + kPage - 1) / kPage;
}

std::byte* map(MDL& mdl) {
  void* const mapped = MmGetSystemAddressForMdlSafe(
      &mdl, static_cast<MM_PAGE_PRIORITY>(static_cast<int>(NormalPagePriority) | kNoExecute));
  // Wine neither builds, locks nor maps an MDL, and its drivers share one address space. On Windows
  // an MDL that may be mapped has one of these flags.
  constexpr int kResident = MDL_PAGES_LOCKED | MDL_SOURCE_IS_NONPAGED_POOL | MDL_PARTIAL;
  const bool is_its_own = mapped == nullptr && (mdl.MdlFlags & kResident) == 0;
  return static_cast<std::byte*>(is_its_own ? MmGetMdlVirtualAddress(&mdl) : mapped);
}

// Where two MDLs meet within a page, either one's mapping shows all of that page.
NTSTATUS list_pages(MDL& chain, std::size_t bytes, std::byte** pages) {
  std::size_t position = MmGetMdlByteOffset(&chain);
  const std::size_t end = position + bytes;
  for (MDL* mdl = &chain; position < end; mdl = mdl->Next) {
    std::byte* const mapped = map(*mdl);
    if (mapped == nullptr) return STATUS_INSUFFICIENT_RESOURCES;
    std::byte* page = mapped - position % kPage;
    const std::size_t next = std::min<std::size_t>(position + MmGetMdlByteCount(mdl), end);
    for (std::size_t at = position / kPage; at * kPage < next; ++at, page += kPage)
      pages[at] = page;
    position = next;
  }
  return STATUS_SUCCESS;
}

}  // namespace anyverbs::ndk
