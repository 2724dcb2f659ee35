#pragma once

#include <vector>

#include "addresses.h"

namespace anyverbs::winverbs {

WV_DEVICE_ATTRIBUTES attributes_of(const frontend::Device& device);
inline UINT32 bytes_in(ibv_mtu mtu) { return 128U << mtu; }

class Device final : public Overlapped<IWVDevice, IID_IWVDevice> {
 public:
  using Overlapped::Overlapped;
  HRESULT open(std::shared_ptr<frontend::Device> device);

  HRESULT Query(WV_DEVICE_ATTRIBUTES* attributes) override;
  HRESULT QueryPort(UINT8 port, WV_PORT_ATTRIBUTES* attributes) override;
  HRESULT QueryGid(UINT8 port, DWORD index, WV_GID* gid) override;
  HRESULT FindGid(UINT8 port, WV_GID* gid, DWORD* index) override;
  HRESULT QueryPkey(UINT8 port, UINT16 index, NET16* pkey) override;
  HRESULT FindPkey(UINT8 port, NET16 pkey, UINT16* index) override;
  HRESULT CreateCompletionQueue(SIZE_T* entries, IWVCompletionQueue** queue) override;
  HRESULT AllocateProtectionDomain(IWVProtectionDomain** domain) override;
  HRESULT Notify(UINT8 port, OVERLAPPED* overlapped, DWORD* events) override;

 private:
  void cancel() override;
  void close() override;
  void on_event(ibv_event_type type);

  std::shared_ptr<frontend::Device> device_;
  Requests waiting_;
  std::vector<DWORD*> answers_;  // One for each request.
  DWORD unreported_ = 0;
};

}  // namespace anyverbs::winverbs
