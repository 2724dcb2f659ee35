#include "pair.h"

#include <algorithm>

#include "memory.h"
#include "queue.h"
#include "vector.h"

namespace anyverbs::ibal {
namespace {

// By ibv_qp_state.
constexpr std::array<ib_qp_state_t, 7> kStates{IB_QPS_RESET, IB_QPS_INIT,  IB_QPS_RTR,  IB_QPS_RTS,
                                               IB_QPS_SQD,   IB_QPS_SQERR, IB_QPS_ERROR};

std::optional<ibv_qp_type> transport_of(ib_qp_type_t type) {
  switch (type) {
    case IB_QPT_RELIABLE_CONN: return IBV_QPT_RC;
    case IB_QPT_UNRELIABLE_CONN: return IBV_QPT_UC;
    case IB_QPT_UNRELIABLE_DGRM: return IBV_QPT_UD;
    default: return {};
  }
}

Status check_sizes(const ib_qp_create_t& wanted, const ibv_device_attr& limits) {
  const bool receives = wanted.h_srq == nullptr;
  if (std::cmp_greater(std::max(wanted.sq_depth, receives ? wanted.rq_depth : 0), limits.max_qp_wr))
    return refuse(IB_INVALID_MAX_WRS, "the adapter has no queue that deep");
  if (std::cmp_greater(std::max(wanted.sq_sge, receives ? wanted.rq_sge : 0), limits.max_sge))
    return refuse(IB_INVALID_MAX_SGE, "the adapter cannot take that many segments");
  return IB_SUCCESS;
}

// One change of state, in verbs' terms.
class Transition {
 public:
  explicit Transition(Pair& pair) : pair_{pair} {}

  Status make(const ib_qp_mod_t& change) {
    const auto* const state = std::ranges::find(kStates, change.req_state);
    if (state == kStates.end()) return refuse(IB_INVALID_QP_STATE, "there is no such state");
    to_.qp_state = static_cast<ibv_qp_state>(state - kStates.begin());
    Status status = IB_SUCCESS;
    if (change.req_state == IB_QPS_INIT) status = read(change.state.init);
    if (change.req_state == IB_QPS_RTR) status = read(change.state.rtr);
    if (change.req_state == IB_QPS_RTS) status = read(change.state.rts);
    if (change.req_state == IB_QPS_SQD) {
      to_.en_sqd_async_notify = change.state.sqd.sqd_event != FALSE;
      mask_ |= IBV_QP_EN_SQD_ASYNC_NOTIFY;
    }
    if (status != IB_SUCCESS) return status;
    if (!can_follow(pair_.queues.state()))
      return refuse(IB_INVALID_QP_STATE, "that state cannot follow the queue pair's own");
    const int error = pair_.queues.modify(to_, mask_);
    return error == 0 ? IB_SUCCESS : fail(error, "modify a queue pair");
  }

 private:
  using Change = ib_qp_mod_t::_qp_state;

  bool can_follow(ibv_qp_state from) const {
    switch (to_.qp_state) {
      case IBV_QPS_INIT: return from <= IBV_QPS_INIT;
      case IBV_QPS_RTR: return from == IBV_QPS_INIT;
      case IBV_QPS_RTS: return from >= IBV_QPS_RTR && from != IBV_QPS_ERR;
      case IBV_QPS_SQD: return from == IBV_QPS_RTS || from == IBV_QPS_SQD;
      default: return to_.qp_state != IBV_QPS_SQE;
    }
  }

  Status read_options(const auto& fields, ib_qp_opts_t options) {
    if ((options & (IB_MOD_QP_ALTERNATE_AV | IB_MOD_QP_APM_STATE)) != 0)
      return refuse(IB_UNSUPPORTED, "there are no alternate paths");
    if ((options & IB_MOD_QP_PKEY) != 0 && fields.pkey_index != 0)
      return refuse(IB_INVALID_PKEY, "the port has only the default partition");
    to_.qkey = cl_ntoh32(fields.qkey);
    to_.qp_access_flags = access_to_verbs(fields.access_ctrl & ~IB_AC_MW_BIND, pair_.device());
    if ((options & IB_MOD_QP_QKEY) != 0) mask_ |= IBV_QP_QKEY;
    if ((options & IB_MOD_QP_ACCESS_CTRL) != 0) mask_ |= IBV_QP_ACCESS_FLAGS;
    return IB_SUCCESS;
  }

  Status read_later_options(const auto& fields) {
    if (((fields.opts & IB_MOD_QP_SQ_DEPTH) != 0 && fields.sq_depth > pair_.shape.sq_depth) ||
        ((fields.opts & IB_MOD_QP_RQ_DEPTH) != 0 && fields.rq_depth > pair_.shape.rq_depth)) {
      return refuse(IB_UNSUPPORTED, "a queue pair cannot grow");
    }
    to_.min_rnr_timer = fields.rnr_nak_timeout;
    if ((fields.opts & IB_MOD_QP_RNR_NAK_TIMEOUT) != 0) mask_ |= IBV_QP_MIN_RNR_TIMER;
    return read_options(fields, fields.opts);
  }

  Status read(const Change::_qp_init& init) {
    if (init.primary_port != kPort) return refuse(IB_INVALID_PORT, "the adapter has only port 1");
    to_.port_num = kPort;
    return read_options(init, IB_MOD_QP_PKEY | IB_MOD_QP_QKEY | IB_MOD_QP_ACCESS_CTRL);
  }

  Status read(const Change::_qp_rtr& rtr) {
    if (!pair_.is_datagram()) {
      ib_av_attr_t path = rtr.primary_av;
      path.port_num = kPort;  // The queue pair has its port already.
      if (const Status status = route_of(path, pair_.device(), to_.ah_attr)) return status;
      // Programs for InfiniBand ask for MTUs that Ethernet may not have.
      to_.path_mtu =
          static_cast<ibv_mtu>(std::min<int>(path.conn.path_mtu, pair_.device().port().active_mtu));
      to_.rq_psn = psn_of(rtr.rq_psn);
      to_.dest_qp_num = cl_ntoh32(rtr.dest_qp);
      to_.max_dest_rd_atomic = rtr.resp_res;
    }
    return read_later_options(rtr);
  }

  Status read(const Change::_qp_rts& rts) {
    to_.sq_psn = psn_of(rts.sq_psn);
    to_.retry_cnt = rts.retry_cnt;
    to_.rnr_retry = rts.rnr_retry_cnt;
    to_.timeout = rts.local_ack_timeout;
    to_.max_rd_atomic = rts.init_depth;
    return read_later_options(rts);
  }

  static std::uint32_t psn_of(ib_net32_t psn) { return cl_ntoh32(psn) & 0xFFFFFF; }

  Pair& pair_;
  ibv_qp_attr to_{};
  int mask_ = IBV_QP_STATE;
};

ib_qp_attr_t attributes_of(const Pair& pair, const ibv_qp_attr& now) {
  const ib_qp_create_t& shape = pair.shape;
  ib_av_attr_t path = vector_of(now.ah_attr, pair.device());
  path.conn = {static_cast<std::uint8_t>(now.path_mtu), now.timeout, now.retry_cnt, now.rnr_retry};
  const ib_qp_state_t draining = now.sq_draining != 0 ? IB_QPS_SQD_DRAINING : IB_QPS_SQD_DRAINED;
  return {.h_pd = pair.domain->as<ib_pd_handle_t>(),
          .qp_type = shape.qp_type,
          .access_ctrl = access_from_verbs(now.qp_access_flags),
          .sq_max_inline = shape.sq_max_inline,
          .sq_depth = shape.sq_depth,
          .rq_depth = shape.rq_depth,
          .sq_sge = shape.sq_sge,
          .rq_sge = shape.rq_sge,
          .init_depth = now.max_rd_atomic,
          .resp_res = now.max_dest_rd_atomic,
          .h_sq_cq = shape.h_sq_cq,
          .h_rq_cq = shape.h_rq_cq,
          .h_srq = shape.h_srq,
          .sq_signaled = shape.sq_signaled,
          .state = now.qp_state == IBV_QPS_SQD ? draining : kStates[now.qp_state],
          .num = cl_hton32(pair.queues.verbs()->qp_num),
          .dest_num = cl_hton32(now.dest_qp_num),
          .qkey = cl_hton32(now.qkey),
          .sq_psn = cl_hton32(now.sq_psn),
          .rq_psn = cl_hton32(now.rq_psn),
          .primary_port = kPort,
          .primary_av = path,
          .apm_state = IB_APM_MIGRATED};
}

}  // namespace

Status Pair::enter_init() {
  if (queues.state() == IBV_QPS_INIT) return IB_SUCCESS;
  int error = queues.modify({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE);
  if (error == 0)
    error = queues.modify({.qp_state = IBV_QPS_INIT, .port_num = kPort}, IBV_QP_STATE);
  return error == 0 ? IB_SUCCESS : fail(error, "reset a queue pair");
}

}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_create_qp(ib_pd_handle_t pd, const ib_qp_create_t* wanted, const void* context,
                    ib_pfn_event_cb_t on_event, ib_qp_handle_t* created) {
  return with<Domain>(pd, {wanted, created}, [&](Domain& domain) {
    const std::optional<ibv_qp_type> transport = transport_of(wanted->qp_type);
    if (!transport) return refuse(IB_UNSUPPORTED, "a queue pair must be RC, UC or UD");
    const auto is_ours = [&](const auto* verbs) { return verbs->context == domain.verbs->context; };
    Queue* const sends = Resource::find<Queue>(wanted->h_sq_cq);
    Queue* const receives = Resource::find<Queue>(wanted->h_rq_cq);
    if (sends == nullptr || receives == nullptr || !is_ours(sends->verbs()) ||
        !is_ours(receives->verbs()))
      return refuse_handle<Queue>();
    SharedQueue* const shared = Resource::find<SharedQueue>(wanted->h_srq);
    if (wanted->h_srq != nullptr && (shared == nullptr || !is_ours(shared->verbs.get())))
      return refuse_handle<SharedQueue>();
    if (const Status status = check_sizes(*wanted, domain.device->limits())) return status;

    const auto pair = std::make_shared<Pair>();
    ibv_qp_init_attr shape{.qp_context = static_cast<anyverbs::frontend::EventTarget*>(pair.get()),
                           .srq = shared != nullptr ? shared->verbs.get() : nullptr,
                           .cap = {wanted->sq_depth, wanted->rq_depth, wanted->sq_sge,
                                   wanted->rq_sge, wanted->sq_max_inline},
                           .qp_type = *transport,
                           .sq_sig_all = wanted->sq_signaled != FALSE};
    if (shared != nullptr) shape.cap.max_recv_wr = shape.cap.max_recv_sge = 0;
    if (const int error = pair->queues.open(*domain.verbs, shape, *sends, *receives, pair.get()))
      return fail(error, "make a queue pair");
    pair->domain = &domain;
    pair->on_event = on_event;
    pair->shape = {wanted->qp_type,       shape.cap.max_inline_data, shape.cap.max_send_wr,
                   shape.cap.max_recv_wr, shape.cap.max_send_sge,    shape.cap.max_recv_sge,
                   wanted->h_sq_cq,       wanted->h_rq_cq,           wanted->h_srq,
                   wanted->sq_signaled};
    *created = Object::adopt(domain, pair, context).as<ib_qp_handle_t>();
    pair->depend_on(*sends);
    pair->depend_on(*receives);
    if (shared != nullptr) pair->depend_on(*shared);
    return IB_SUCCESS;
  });
}

Status ib_query_qp(ib_qp_handle_t qp, ib_qp_attr_t* attributes) {
  return with<Pair>(qp, {attributes}, [&](Pair& pair) {
    ibv_qp_attr now{};
    ibv_qp_init_attr unused{};
    if (const int error = pair.queues.query(now, unused)) return fail(error, "query a queue pair");
    *attributes = attributes_of(pair, now);
    return IB_SUCCESS;
  });
}

Status ib_modify_qp(ib_qp_handle_t qp, const ib_qp_mod_t* change) {
  return with<Pair>(qp, {change}, [&](Pair& pair) { return Transition{pair}.make(*change); });
}

Status ib_init_dgrm_svc(ib_qp_handle_t qp, const ib_dgrm_info_t* info) {
  return with<Pair>(qp, {info}, [&](Pair& pair) {
    if (!pair.is_datagram()) return refuse(IB_INVALID_PARAMETER, "the queue pair is not UD");
    if (info->port_guid != pair.device().port_guid())
      return refuse(IB_INVALID_GUID, "the adapter has no port with that GUID");
    for (const ib_qp_mod_t& step :
         {ib_qp_mod_t{IB_QPS_RESET},
          ib_qp_mod_t{IB_QPS_INIT, {.init = {kPort, info->qkey, info->pkey_index}}},
          ib_qp_mod_t{IB_QPS_RTR, {.rtr = {}}}, ib_qp_mod_t{IB_QPS_RTS, {.rts = {}}}}) {
      if (const Status status = Transition{pair}.make(step)) return status;
    }
    return IB_SUCCESS;
  });
}

Status ib_destroy_qp(ib_qp_handle_t qp, ib_pfn_destroy_cb_t on_destroyed) {
  return Object::dispose<Pair>(qp, on_destroyed);
}
