// NetworkDirect's interfaces, and their objects' ownership.
#pragma once

#include "os/socket_address.h"
#include "os/win32.h"
// After Winsock.
#include <infiniband/verbs.h>
#include <networkdirect/ndspi.h>
#include <wrl/client.h>

#include <cstddef>
#include <cstdint>

#undef interface  // COM's word for `struct`, and one of our names.

namespace anyverbs::netdirect {

template <class Interface>
using Ref = Microsoft::WRL::ComPtr<Interface>;

// Where a provider puts the object that it makes.
template <class Interface>
void** into(Ref<Interface>& object) {
  return reinterpret_cast<void**>(object.ReleaseAndGetAddressOf());
}

// The providers' contexts carry our numbers.
static_assert(sizeof(void*) == sizeof(std::uint64_t));
inline void* to_context(std::uint64_t number) { return reinterpret_cast<void*>(number); }
inline std::uint64_t to_number(const void* context) {
  return reinterpret_cast<std::uintptr_t>(context);
}

static_assert(sizeof(ND2_SGE) == sizeof(ibv_sge) &&
              offsetof(ND2_SGE, BufferLength) == offsetof(ibv_sge, length) &&
              offsetof(ND2_SGE, MemoryRegionToken) == offsetof(ibv_sge, lkey));
inline const ND2_SGE* to_sges(const ibv_sge* list) {
  return reinterpret_cast<const ND2_SGE*>(list);
}

}  // namespace anyverbs::netdirect
