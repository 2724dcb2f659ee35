// NetworkDirect's statuses, and how a call comes by one.
#pragma once

#include <infiniband/verbs.h>
#include <networkdirect/ndspi.h>

#include <utility>

#include "common/lock.h"

namespace anyverbs::nd {

// NTSTATUS values that <ndstatus.h> lacks, and that programs expect of a provider all the same.
inline constexpr auto kDataError = static_cast<HRESULT>(0xC000003E);
inline constexpr auto kBadNetworkName = static_cast<HRESULT>(0xC00000CC);
inline constexpr auto kDisconnected = static_cast<HRESULT>(0xC000020C);
inline constexpr auto kAlreadyBound = static_cast<HRESULT>(0xC0000238);

// Tells the log why, and gives `status`.
[[gnu::cold]] HRESULT refuse(HRESULT status, const char* reason);

// For an errno value of verbs or rdmacm, which have told the log why.
HRESULT status_of_error(int error);
HRESULT status_of(const ibv_wc& completion);

// The body of every call but posting and polling.
template <class Body>
HRESULT control_call(Body body) noexcept {
  return frontend::under_control<HRESULT>(ND_NO_MEMORY, std::move(body));
}

}  // namespace anyverbs::nd
