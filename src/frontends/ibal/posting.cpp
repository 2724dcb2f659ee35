// Work requests. Nothing here allocates.
#include <cerrno>

#include "memory.h"
#include "pair.h"
#include "vector.h"

namespace anyverbs::ibal {
namespace {

// What translating can find wrong, beside the device's own errno values.
constexpr int kBadType = -1;
constexpr int kBadVector = -2;

unsigned flags_of(ib_send_opt_t options) {
  // All but the first have the same order.
  static_assert(IB_SEND_OPT_FENCE >> 1 == IBV_SEND_FENCE &&
                IB_SEND_OPT_SIGNALED >> 1 == IBV_SEND_SIGNALED &&
                IB_SEND_OPT_SOLICITED >> 1 == IBV_SEND_SOLICITED &&
                IB_SEND_OPT_INLINE >> 1 == IBV_SEND_INLINE);
  return options >> 1 & (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE);
}

int translate_send(const ib_send_wr_t& theirs, ibv_send_wr& ours, bool is_datagram) {
  ours.wr_id = theirs.wr_id;
  ours.sg_list = frontend::as_verbs(theirs.ds_array);
  ours.num_sge = static_cast<int>(theirs.num_ds);
  ours.send_flags = flags_of(theirs.send_opt);
  ours.imm_data = theirs.immediate_data;
  const bool has_immediate = (theirs.send_opt & IB_SEND_OPT_IMMEDIATE) != 0;
  const auto& remote = theirs.remote_ops;
  if (theirs.wr_type == WR_SEND) {
    ours.opcode = has_immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
    if (!is_datagram) return 0;
    const Vector* const vector = Resource::find<Vector>(theirs.dgrm.ud.h_av);
    if (vector == nullptr) return kBadVector;
    ours.wr.ud = {vector->verbs.get(), __builtin_bswap32(theirs.dgrm.ud.remote_qp),
                  __builtin_bswap32(theirs.dgrm.ud.remote_qkey)};
    return 0;
  }
  if (is_datagram) return kBadType;
  const std::uint32_t rkey = __builtin_bswap32(remote.rkey);
  if (theirs.wr_type == WR_RDMA_WRITE) {
    ours.opcode = has_immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    ours.wr.rdma = {remote.vaddr, rkey};
    return 0;
  }
  ours.send_flags &= ~IBV_SEND_INLINE;  // It means nothing where data comes back.
  if (theirs.wr_type == WR_RDMA_READ) {
    ours.opcode = IBV_WR_RDMA_READ;
    ours.wr.rdma = {remote.vaddr, rkey};
    return 0;
  }
  if (theirs.wr_type != WR_COMPARE_SWAP && theirs.wr_type != WR_FETCH_ADD) return kBadType;
  ours.opcode =
      theirs.wr_type == WR_FETCH_ADD ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
  ours.wr.atomic = {remote.vaddr, __builtin_bswap64(remote.atomic1),
                    __builtin_bswap64(remote.atomic2), rkey};
  return 0;
}

int translate_receive(const ib_recv_wr_t& theirs, ibv_recv_wr& ours) {
  ours.wr_id = theirs.wr_id;
  ours.sg_list = frontend::as_verbs(theirs.ds_array);
  ours.num_sge = static_cast<int>(theirs.num_ds);
  return 0;
}

// Verbs has one error for all that IBAL tells apart here.
[[gnu::cold]] Status explain(int error, bool has_too_many_segments, bool is_too_early) {
  if (error == kBadType) return refuse(IB_INVALID_WR_TYPE, "the queue pair has no such request");
  if (error == kBadVector) return refuse_handle<Vector>();
  if (error == ENOMEM) return IB_INSUFFICIENT_RESOURCES;  // Programs post until this comes.
  if (is_too_early) return refuse(IB_INVALID_QP_STATE, "the queue pair is not ready for that");
  if (has_too_many_segments) return refuse(IB_INVALID_MAX_SGE, "the request has too many segments");
  return fail(error, "post a request", IB_INVALID_PARAMETER);
}

}  // namespace
}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;
using anyverbs::frontend::post_list;

Status ib_post_send(ib_qp_handle_t qp, ib_send_wr_t* requests, ib_send_wr_t** failed) {
  const CallbackGuard guard;
  Pair* const pair = Resource::find<Pair>(qp);
  if (pair == nullptr) return refuse_handle<Pair>();
  if (requests == nullptr) return refuse_null();
  const int error = post_list<ibv_send_wr>(
      requests, &ib_send_wr_t::p_next,
      [&](const ib_send_wr_t& theirs, ibv_send_wr& ours) {
        return translate_send(theirs, ours, pair->is_datagram());
      },
      [&](ibv_send_wr* list, ibv_send_wr** bad) {
        return ibv_post_send(pair->queues.verbs(), list, bad);
      });
  if (error == 0) [[likely]]
    return IB_SUCCESS;
  if (failed != nullptr) *failed = requests;
  return explain(error, requests->num_ds > pair->shape.sq_sge,
                 error != ENOMEM && pair->queues.state() < IBV_QPS_RTS);
}

Status ib_post_recv(ib_qp_handle_t qp, ib_recv_wr_t* requests, ib_recv_wr_t** failed) {
  const CallbackGuard guard;
  Pair* const pair = Resource::find<Pair>(qp);
  if (pair == nullptr) return refuse_handle<Pair>();
  if (requests == nullptr) return refuse_null();
  const int error = post_list<ibv_recv_wr>(requests, &ib_recv_wr_t::p_next, translate_receive,
                                           [&](ibv_recv_wr* list, ibv_recv_wr** bad) {
                                             return ibv_post_recv(pair->queues.verbs(), list, bad);
                                           });
  if (error == 0) [[likely]]
    return IB_SUCCESS;
  if (failed != nullptr) *failed = requests;
  return explain(error, requests->num_ds > pair->shape.rq_sge,
                 error != ENOMEM && pair->queues.state() == IBV_QPS_RESET);
}

Status ib_post_srq_recv(ib_srq_handle_t srq, ib_recv_wr_t* requests, ib_recv_wr_t** failed) {
  const CallbackGuard guard;
  SharedQueue* const queue = Resource::find<SharedQueue>(srq);
  if (queue == nullptr) return refuse_handle<SharedQueue>();
  if (requests == nullptr) return refuse_null();
  const int error =
      post_list<ibv_recv_wr>(requests, &ib_recv_wr_t::p_next, translate_receive,
                             [&](ibv_recv_wr* list, ibv_recv_wr** bad) {
                               return ibv_post_srq_recv(queue->verbs.get(), list, bad);
                             });
  if (error == 0) [[likely]]
    return IB_SUCCESS;
  if (failed != nullptr) *failed = requests;
  return explain(error, error == EINVAL, false);
}

Status ib_bind_mw(ib_mw_handle_t mw, ib_qp_handle_t qp, ib_bind_wr_t* request, net32_t* rkey) {
  const CallbackGuard guard;
  Window* const window = Resource::find<Window>(mw);
  if (window == nullptr) return refuse_handle<Window>();
  Pair* const pair = Resource::find<Pair>(qp);
  if (pair == nullptr) return refuse_handle<Pair>();
  if (request == nullptr || rkey == nullptr) return refuse_null();
  // An empty range unbinds, and needs no region.
  const Region* const region = Resource::find<Region>(request->h_mr);
  if (region == nullptr && request->local_ds.length != 0) return refuse_handle<Region>();
  const ib_access_t access = request->access_ctrl & ~(IB_AC_LOCAL_WRITE | IB_AC_MW_BIND);
  ibv_mw_bind bind{request->wr_id,
                   flags_of(request->send_opt & (IB_SEND_OPT_FENCE | IB_SEND_OPT_SIGNALED)),
                   {region != nullptr ? region->verbs.get() : nullptr, request->local_ds.vaddr,
                    request->local_ds.length, access_to_verbs(access, pair->device())}};
  if (const int error = ibv_bind_mw(pair->queues.verbs(), window->verbs.get(), &bind))
    return explain(error, false, pair->queues.state() < IBV_QPS_RTS);
  *rkey = cl_hton32(window->verbs->rkey);
  return IB_SUCCESS;
}
