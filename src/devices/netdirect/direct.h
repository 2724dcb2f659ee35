// Joins the inline data path, which is C, to this folder's types.
#pragma once

#include "netdirect/spi.h"
// After verbs.h.
#include <anyverbs/direct/netdirect.h>

#include <atomic>

namespace anyverbs::netdirect {

using DirectResult = _anyverbs_nd_result;

static_assert(_ANYVERBS_ND_SUCCESS == ND_SUCCESS && _ANYVERBS_ND_NOT_TRIED == ND_PENDING);
static_assert(_ANYVERBS_ND_READ_FLAGS == (ND_OP_FLAG_SILENT_SUCCESS | ND_OP_FLAG_READ_FENCE));
static_assert(_ANYVERBS_ND_WRITE_FLAGS == (_ANYVERBS_ND_READ_FLAGS | ND_OP_FLAG_INLINE));
static_assert(sizeof(DirectResult) == sizeof(ND2_RESULT) &&
              offsetof(DirectResult, bytes) == offsetof(ND2_RESULT, BytesTransferred) &&
              offsetof(DirectResult, qp_tag) == offsetof(ND2_RESULT, QueuePairContext) &&
              offsetof(DirectResult, wr_id) == offsetof(ND2_RESULT, RequestContext) &&
              offsetof(DirectResult, type) == offsetof(ND2_RESULT, RequestType));

inline _anyverbs_nd_pair* to_direct(IND2QueuePair& object) {
  return reinterpret_cast<_anyverbs_nd_pair*>(&object);
}
inline _anyverbs_nd_queue* to_direct(IND2CompletionQueue& object) {
  return reinterpret_cast<_anyverbs_nd_queue*>(&object);
}

// As an object's first base, with its verbs struct as the second, this lies just before that.
template <class Fields>
struct Front {
  Fields direct_{};
};

// Stores what posts and polls load without the lock.
template <class Value>
void publish(Value& place, std::type_identity_t<Value> value) {
  std::atomic_ref{place}.store(value);
}

// A remote token is an rkey in network byte order.
inline std::uint32_t swap_key(std::uint32_t key) { return _anyverbs_nd_swap(key); }

}  // namespace anyverbs::netdirect
