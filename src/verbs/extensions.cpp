// The calls in <anyverbs/...>, for what verbs cannot say.
#include <anyverbs/counters.h>
#include <anyverbs/memory.h>

#include "call.h"
#include "soft/soft.h"

using namespace anyverbs;
using namespace anyverbs::verbs;

namespace {

constexpr Error kCardHasNoCounters{Errc::kUnsupported, "a card does not keep these counters"};

}  // namespace

void* anyverbs_alloc(std::size_t bytes) {
  return Call{__func__}.or_null([&] { return soft::allocate_mappable(bytes); });
}

int anyverbs_free(void* memory) {
  if (memory == nullptr) return 0;
  return Call{__func__}.or_errno([&] { return soft::free_mappable(memory); });
}

int anyverbs_query_qp_counters(ibv_qp* qp, anyverbs_qp_counters* counters, std::size_t size) {
  if (foreign(qp)) return report_failure(__func__, kCardHasNoCounters);
  return Call{__func__, qp, counters}.or_errno(
      [&] { return store(owner(qp).counters(qp), counters, size); });
}

int anyverbs_query_qp_peer_user(ibv_qp* qp, std::uint32_t* user) {
  if (foreign(qp)) return report_failure(__func__, kNoPeerUser);
  return Call{__func__, qp, user}.or_errno([&] { return store(owner(qp).peer_user(qp), user); });
}

int anyverbs_query_device_counters(ibv_context* context, anyverbs_device_counters* counters,
                                   std::size_t size) {
  if (foreign(context)) return report_failure(__func__, kCardHasNoCounters);
  return Call{__func__, context, counters}.or_errno(
      [&] { return store(owner(context).counters(), counters, size); });
}
