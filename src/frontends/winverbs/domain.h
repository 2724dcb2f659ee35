// A protection domain, and the small objects in it.
#pragma once

#include <unordered_map>

#include "addresses.h"
#include "common/resource.h"

namespace anyverbs::winverbs {

// Verbs' flags for what `access` lets a peer do.
unsigned remote_access_of(DWORD access);

class Domain final : public Overlapped<IWVProtectionDomain, IID_IWVProtectionDomain> {
 public:
  Domain(File file, std::shared_ptr<frontend::Device> device)
      : Overlapped{std::move(file)}, device_{std::move(device)} {}
  HRESULT open();
  const frontend::Device& device() const { return *device_; }
  ibv_pd& verbs() const { return *domain_; }
  // Null if there is none. Ask under Control.
  ibv_mr* region(UINT32 lkey) const;

  HRESULT CreateSharedReceiveQueue(SIZE_T depth, SIZE_T most_segments, SIZE_T limit,
                                   IWVSharedReceiveQueue** queue) override;
  HRESULT CreateConnectQueuePair(WV_QP_CREATE* shape, IWVConnectQueuePair** pair) override;
  HRESULT CreateDatagramQueuePair(WV_QP_CREATE* shape, IWVDatagramQueuePair** pair) override;
  HRESULT RegisterMemory(const VOID* buffer, SIZE_T bytes, DWORD access, OVERLAPPED* overlapped,
                         WV_MEMORY_KEYS* keys) override;
  HRESULT DeregisterMemory(UINT32 lkey, OVERLAPPED* overlapped) override;
  HRESULT AllocateMemoryWindow(IWVMemoryWindow** window) override;
  HRESULT CreateAddressHandle(WV_ADDRESS_VECTOR* vector, IWVAddressHandle** handle,
                              ULONG_PTR* address_key) override;

 private:
  std::shared_ptr<frontend::Device> device_;
  Owned<ibv_pd> domain_;
  std::unordered_map<UINT32, Owned<ibv_mr>> regions_;
};

inline HRESULT no_such_region() {
  return refuse(WV_INVALID_HANDLE, "no region of this protection domain has the Lkey");
}

struct Window final : frontend::ComObject<IWVMemoryWindow, IID_IWVMemoryWindow> {
  std::shared_ptr<Domain> domain;
  Owned<ibv_mw> verbs;
};

// An AhKey is the handle of one of these, so a stale one is refused.
struct Route final : frontend::Resource {
  static constexpr int kKind = 0;

  std::shared_ptr<Domain> domain;
  Owned<ibv_ah> verbs;
};

}  // namespace anyverbs::winverbs
