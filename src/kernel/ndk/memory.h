// Memory regions and windows.
#pragma once

#include "engine/buffer.h"
#include "ndk/domain.h"

namespace anyverbs::ndk {

class Region final : public Faced<Region, NDK_MR, NdkObjectTypeMr> {
 public:
  static const NDK_MR_DISPATCH kDispatch;

  // The pages of one fast registration, as a region whose key nobody learns. The fast region is
  // bound to it when the request's turn comes, so several registrations can wait at once.
  struct PageList : Pooled {
    explicit PageList(Host& host) : pages{host.allocator()}, region{host.engine().regions()} {}

    engine::Buffer<std::byte*> pages;
    ListedRegion region;
    // The request that binds to it.
    std::uint32_t qp_number = 0;
    std::uint32_t qp_serial = 0;
    std::uint32_t position = 0;
    Hook<PageList> hook{this};
  };

  Region(Domain& domain, bool is_fast);

  ListedRegion& keyed() { return region_; }
  bool is_fast() const { return is_fast_; }
  // Checks a fast registration, and gives the list for it.
  NTSTATUS stage(std::span<const NDK_LOGICAL_ADDRESS> pages, ULONG offset, SIZE_T bytes,
                 std::uint64_t address, engine::Access access, PageList*& staged);

  void cancel() override;

 private:
  bool is_in_use(const PageList& list) const;
  PageList* spare_list();

  NTSTATUS enrol(MDL* mdl, SIZE_T bytes, ULONG flags, NDK_FN_REQUEST_COMPLETION, void*);
  NTSTATUS deregister(NDK_FN_REQUEST_COMPLETION, void*);
  NTSTATUS prepare(ULONG most_pages, BOOLEAN remote_access, NDK_FN_REQUEST_COMPLETION, void*);
  UINT32 token() { return region_.token(); }

  Domain& domain_;
  const bool is_fast_;
  engine::Buffer<std::byte*> pages_;  // Of a chain of MDLs.
  ListedRegion region_;
  List<PageList> lists_;
  ULONG most_pages_ = 0;
  bool allows_peers_ = false;
};

class Window final : public Faced<Window, NDK_MW, NdkObjectTypeMw> {
 public:
  static const NDK_MW_DISPATCH kDispatch;

  explicit Window(Domain& domain);
  ListedRegion& keyed() { return window_; }
  void cancel() override { window_.unlist(); }

 private:
  UINT32 token() { return window_.token(); }

  ListedRegion window_;
  Hook<Window> in_domain_{this};
};

}  // namespace anyverbs::ndk
