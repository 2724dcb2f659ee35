// Pool and MDLs.
#include <cstdlib>
#include <map>
#include <mutex>
#include <numeric>

#include "standin/ledger.h"

namespace standin {
namespace {

struct Pool {
  struct Block {
    std::size_t bytes;
    ULONG tag;
    bool paged;
  };
  std::mutex mutex;
  std::map<const char*, Block> blocks;
};

constexpr int kUninitialised = 0xA5;
constexpr CSHORT kMapped = MDL_MAPPED_TO_SYSTEM_VA | MDL_SOURCE_IS_NONPAGED_POOL;
constexpr CSHORT kResident = MDL_PAGES_LOCKED | MDL_SOURCE_IS_NONPAGED_POOL | MDL_PARTIAL;

std::string tag_text(ULONG tag) { return {reinterpret_cast<const char*>(&tag), sizeof tag}; }

bool is_paged(const void* address) {
  const auto* at = static_cast<const char*>(address);
  auto& pool = lasting<Pool>();
  const std::lock_guard guard{pool.mutex};
  auto block = pool.blocks.upper_bound(at);
  if (block == pool.blocks.begin()) return false;
  --block;
  return block->second.paged && std::less{}(at, block->first + block->second.bytes);
}

void describe(MDL* mdl, void* address, ULONG bytes) {
  mdl->StartVa = PAGE_ALIGN(address);
  mdl->ByteOffset = BYTE_OFFSET(address);
  mdl->ByteCount = bytes;
}

void fill_pages(MDL* mdl) {
  PFN_NUMBER* pages = MmGetMdlPfnArray(mdl);
  std::iota(pages, pages + ADDRESS_AND_SIZE_TO_SPAN_PAGES(mdl->ByteOffset, mdl->ByteCount),
            reinterpret_cast<PFN_NUMBER>(mdl->StartVa) >> PAGE_SHIFT);
}

}  // namespace
}  // namespace standin

PVOID ExAllocatePoolWithTag(POOL_TYPE type, SIZE_T bytes, ULONG tag) {
  const bool paged = (type & PagedPool) != 0;
  standin::require_irql(paged ? APC_LEVEL : DISPATCH_LEVEL,
                        paged ? "ExAllocatePoolWithTag for paged pool" : __func__);
  if (bytes == 0) standin::violation("an allocation has no bytes");
  if (tag == 0 || (tag & 0x80808080) != 0) standin::violation("pool tag %#x is not ASCII", tag);
  if (!standin::may_allocate()) return nullptr;

  std::size_t alignment = (type & NonPagedPoolCacheAligned) != 0 ? 64 : 16;
  if (bytes >= PAGE_SIZE) alignment = PAGE_SIZE;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) return nullptr;
  std::memset(memory, standin::kUninitialised, bytes);
  standin::track(standin::Kind::kPool, memory,
                 std::to_string(bytes) + " bytes of pool tagged " + standin::tag_text(tag));
  auto& pool = standin::lasting<standin::Pool>();
  const std::lock_guard guard{pool.mutex};
  pool.blocks[static_cast<char*>(memory)] = {bytes, tag, paged};
  return memory;
}

void ExFreePoolWithTag(PVOID memory, ULONG tag) {
  auto& pool = standin::lasting<standin::Pool>();
  std::unique_lock lock{pool.mutex};
  const auto found = pool.blocks.extract(static_cast<char*>(memory));
  lock.unlock();
  if (!found) return standin::violation("%p is freed, but is not allocated pool", memory);
  const standin::Pool::Block& block = found.mapped();
  standin::require_irql(block.paged ? APC_LEVEL : DISPATCH_LEVEL,
                        block.paged ? "ExFreePoolWithTag for paged pool" : __func__);
  if (tag != 0 && tag != block.tag) {
    standin::violation("pool tagged %s is freed with tag %s", standin::tag_text(block.tag).c_str(),
                       standin::tag_text(tag).c_str());
  }
  standin::forget_locks_in(memory, block.bytes);
  standin::untrack(standin::Kind::kPool, memory);
  std::free(memory);
}

void ExFreePool(PVOID memory) { ExFreePoolWithTag(memory, 0); }

PMDL IoAllocateMdl(PVOID address, ULONG bytes, BOOLEAN secondary, BOOLEAN, PIRP irp) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  if (!standin::may_allocate()) return nullptr;
  const std::size_t size =
      sizeof(MDL) + ADDRESS_AND_SIZE_TO_SPAN_PAGES(address, bytes) * sizeof(PFN_NUMBER);
  auto* mdl = static_cast<MDL*>(std::calloc(1, size));
  mdl->Size = static_cast<CSHORT>(size);
  standin::describe(mdl, address, bytes);
  standin::track(standin::Kind::kMdl, mdl, "an MDL of " + std::to_string(bytes) + " bytes");
  if (irp != nullptr) {
    MDL** link = &irp->MdlAddress;
    while (secondary && *link != nullptr) link = &(*link)->Next;
    *link = mdl;
  }
  return mdl;
}

void IoFreeMdl(PMDL mdl) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  if (!standin::untrack(standin::Kind::kMdl, mdl)) {
    return standin::violation("IoFreeMdl is given what is not a live MDL");
  }
  if ((mdl->MdlFlags & MDL_PAGES_LOCKED) != 0) standin::violation("an MDL is freed while locked");
  std::free(mdl);
}

void IoBuildPartialMdl(PMDL source, PMDL target, PVOID address, ULONG bytes) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  const ULONG_PTR offset = reinterpret_cast<ULONG_PTR>(address) -
                           reinterpret_cast<ULONG_PTR>(MmGetMdlVirtualAddress(source));
  if (offset > source->ByteCount || bytes > source->ByteCount - offset ||
      (source->MdlFlags & standin::kResident) == 0) {
    return standin::violation("a partial MDL is not within locked pages of its source");
  }
  standin::describe(target, address, bytes != 0 ? bytes : source->ByteCount - offset);
  standin::fill_pages(target);
  target->MdlFlags = MDL_PARTIAL | (source->MdlFlags & standin::kMapped);
  target->MappedSystemVa = address;
}

void MmBuildMdlForNonPagedPool(PMDL mdl) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  mdl->MappedSystemVa = MmGetMdlVirtualAddress(mdl);
  if (standin::is_paged(mdl->MappedSystemVa))
    standin::violation("%s is given paged pool", __func__);
  mdl->MdlFlags |= MDL_SOURCE_IS_NONPAGED_POOL;
  standin::fill_pages(mdl);
}

void MmProbeAndLockPages(PMDL mdl, KPROCESSOR_MODE mode, LOCK_OPERATION) {
  const bool pageable = mode == UserMode || standin::is_paged(MmGetMdlVirtualAddress(mdl));
  standin::require_irql(pageable ? APC_LEVEL : DISPATCH_LEVEL, __func__);
  if ((mdl->MdlFlags & standin::kResident) != 0) standin::violation("an MDL is locked twice");
  mdl->MdlFlags |= MDL_PAGES_LOCKED;
  standin::fill_pages(mdl);
}

void MmUnlockPages(PMDL mdl) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  if ((mdl->MdlFlags & MDL_PAGES_LOCKED) == 0) standin::violation("an MDL is unlocked twice");
  mdl->MdlFlags &= ~(MDL_PAGES_LOCKED | MDL_MAPPED_TO_SYSTEM_VA);
  mdl->MappedSystemVa = nullptr;
}

PVOID MmGetSystemAddressForMdlSafe(PMDL mdl, ULONG) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  if ((mdl->MdlFlags & standin::kMapped) != 0) return mdl->MappedSystemVa;
  if ((mdl->MdlFlags & standin::kResident) == 0) {
    standin::violation("an MDL is mapped whose pages are not locked");
  }
  if (!standin::may_allocate()) return nullptr;
  mdl->MdlFlags |= MDL_MAPPED_TO_SYSTEM_VA;
  return mdl->MappedSystemVa = MmGetMdlVirtualAddress(mdl);
}

PHYSICAL_ADDRESS MmGetPhysicalAddress(PVOID address) {
  return {.QuadPart = reinterpret_cast<LONGLONG>(address)};
}
