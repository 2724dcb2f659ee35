// Memory that is registered with a provider.
#pragma once

#include <span>

#include "netdirect/direct.h"

namespace anyverbs::netdirect {

// Its calls wait for the provider, and not for the worker, so they work with or without the lock.
class Region {
 public:
  Region() = default;
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { static_cast<void>(close()); }

  // `file` must not be attached to a completion port.
  Status open(IND2Adapter& adapter, HANDLE file, std::span<std::byte> memory, ULONG flags);
  // Releasing the object alone would leave the pages locked.
  Status close();

  IND2MemoryRegion* get() const { return object_.Get(); }
  std::uint32_t local_key() const { return local_key_; }
  std::uint32_t remote_key() const { return swap_key(object_->GetRemoteToken()); }

 private:
  Ref<IND2MemoryRegion> object_;
  std::uint32_t local_key_ = 0;
};

}  // namespace anyverbs::netdirect
