#include "engine/qp_attributes.h"

#include <array>
#include <bit>

#include "engine/limits.h"
#include "wire/packet.h"

namespace anyverbs::engine {
namespace {

using namespace field;
using wire::Transport;

struct FieldErrors {
  std::uint32_t field;
  const char* missing;
  const char* unwanted;
};

// The messages must be literals, and only the preprocessor can join those.
#define ANYVERBS_FIELD(field, name) \
  FieldErrors { field, "this transition needs " name, "this transition does not take " name }
constexpr std::array kFieldErrors{
    ANYVERBS_FIELD(kCurrentState, "IBV_QP_CUR_STATE"),
    ANYVERBS_FIELD(kDrainNotice, "IBV_QP_EN_SQD_ASYNC_NOTIFY"),
    ANYVERBS_FIELD(kAccess, "IBV_QP_ACCESS_FLAGS"),
    ANYVERBS_FIELD(kPkeyIndex, "IBV_QP_PKEY_INDEX"),
    ANYVERBS_FIELD(kPort, "IBV_QP_PORT"),
    ANYVERBS_FIELD(kQkey, "IBV_QP_QKEY"),
    ANYVERBS_FIELD(kPath, "IBV_QP_AV"),
    ANYVERBS_FIELD(kPathMtu, "IBV_QP_PATH_MTU"),
    ANYVERBS_FIELD(kTimeout, "IBV_QP_TIMEOUT"),
    ANYVERBS_FIELD(kRetries, "IBV_QP_RETRY_CNT"),
    ANYVERBS_FIELD(kRnrRetries, "IBV_QP_RNR_RETRY"),
    ANYVERBS_FIELD(kReceivePsn, "IBV_QP_RQ_PSN"),
    ANYVERBS_FIELD(kMaxReadsOut, "IBV_QP_MAX_QP_RD_ATOMIC"),
    ANYVERBS_FIELD(kRnrTimer, "IBV_QP_MIN_RNR_TIMER"),
    ANYVERBS_FIELD(kSendPsn, "IBV_QP_SQ_PSN"),
    ANYVERBS_FIELD(kMaxReadsIn, "IBV_QP_MAX_DEST_RD_ATOMIC"),
    ANYVERBS_FIELD(kRemoteQp, "IBV_QP_DEST_QPN"),
};
#undef ANYVERBS_FIELD

struct Transition {
  std::uint32_t required = 0;
  std::uint32_t optional = 0;
};

Result<Transition> find_transition(Transport transport, QpState from, QpState to) {
  using enum QpState;
  const bool datagram = transport == Transport::kUd;
  const auto connected = [&](std::uint32_t fields) { return datagram ? 0 : fields; };
  const auto reliable = [&](std::uint32_t fields) {
    return transport == Transport::kRc || transport == Transport::kXrc ? fields : 0;
  };
  const std::uint32_t admission = datagram ? kQkey : kAccess;
  const std::uint32_t while_sending = kCurrentState | admission | reliable(kRnrTimer);

  if (to == kReset || (to == kError && from != kReset)) return Transition{};
  if (from == kReset && to == kInit) return Transition{kPkeyIndex | kPort | admission, 0};
  if (from == kInit && to == kInit) return Transition{0, kPkeyIndex | kPort | admission};
  if (from == kInit && to == kReadyToReceive) {
    return Transition{
        connected(kPath | kPathMtu | kRemoteQp | kReceivePsn) | reliable(kMaxReadsIn | kRnrTimer),
        kPkeyIndex | admission};
  }
  if (from == kReadyToReceive && to == kReadyToSend) {
    return Transition{kSendPsn | reliable(kTimeout | kRetries | kRnrRetries | kMaxReadsOut),
                      while_sending};
  }
  if (from >= kReadyToSend && from <= kSendError && to == kReadyToSend)
    return Transition{0, while_sending};
  if (from == kReadyToSend && to == kDraining) return Transition{0, kDrainNotice};
  if (from == kDraining && to == kDraining) {
    return Transition{0, kPkeyIndex | admission |
                             reliable(kPort | kTimeout | kRetries | kRnrRetries | kMaxReadsOut |
                                      kMaxReadsIn | kRnrTimer)};
  }
  return invalid("the queue pair cannot go from its present state to that one");
}

// As on Linux, these are neither needed nor refused.
std::uint32_t fields_of_missing_half(Role role) {
  if (role == Role::kRequester) return kMaxReadsIn | kRnrTimer;
  return role == Role::kResponder ? kMaxReadsOut | kRetries | kRnrRetries : 0;
}

Status check_fields(std::uint32_t fields, const Transition& transition) {
  const std::uint32_t missing = transition.required & ~fields;
  const std::uint32_t unwanted = fields & ~(transition.required | transition.optional | kState);
  for (const FieldErrors& errors : kFieldErrors) {
    if ((missing & errors.field) != 0) return invalid(errors.missing);
    if ((unwanted & errors.field) != 0) return invalid(errors.unwanted);
  }
  if (unwanted != 0) return invalid("attr_mask has a bit that this transition does not take");
  return {};
}

Status check_ranges(const QpAttributes& values, bool has_mtu) {
  if (has_mtu && (!std::has_single_bit(values.path_mtu) || values.path_mtu < 256 ||
                  values.path_mtu > wire::kMaxRoceMtu)) {
    return invalid("path_mtu must be from IBV_MTU_256 to IBV_MTU_4096");
  }
  if (values.timeout > 31) return invalid("timeout must be from 0 to 31");
  if (values.retries > 7) return invalid("retry_cnt must be from 0 to 7");
  if (values.rnr_retries > 7) return invalid("rnr_retry must be from 0 to 7");
  if (values.rnr_timer > 31) return invalid("min_rnr_timer must be from 0 to 31");
  if (values.max_reads_out > kMaxReads)
    return invalid("max_rd_atomic is more than max_qp_init_rd_atom, 128");
  if (values.max_reads_in > kMaxReads)
    return invalid("max_dest_rd_atomic is more than max_qp_rd_atom, 128");
  if (values.remote_qp > wire::kQpNumberMask) return invalid("dest_qp_num has more than 24 bits");
  return {};
}

}  // namespace

Result<QpAttributes> changed(const QpAttributes& current, Transport transport,
                             const QpChange& change, Role role) {
  const QpState target = change.sets(kState) ? change.values.state : current.state;
  const Result<Transition> transition = find_transition(transport, current.state, target);
  if (!transition) return transition.error();
  const std::uint32_t ignored = fields_of_missing_half(role);
  const Status fields = check_fields(change.fields & ~ignored,
                                     {transition->required & ~ignored, transition->optional});
  if (!fields) return fields.error();
  if (change.sets(kCurrentState) && change.assumed_state != current.state) {
    return invalid("cur_qp_state is not the queue pair's state");
  }
  if (target == QpState::kReset) return QpAttributes{};

  QpAttributes next = current;
  const auto take = [&](std::uint32_t field, auto member) {
    if (change.sets(field & ~ignored)) next.*member = change.values.*member;
  };
  take(kState, &QpAttributes::state);
  if (current.state != QpState::kDraining) next.drain_notice = false;
  take(kDrainNotice, &QpAttributes::drain_notice);
  take(kAccess, &QpAttributes::access);
  take(kQkey, &QpAttributes::qkey);
  take(kPath, &QpAttributes::link);
  take(kPath, &QpAttributes::route);
  take(kPathMtu, &QpAttributes::path_mtu);
  take(kTimeout, &QpAttributes::timeout);
  take(kRetries, &QpAttributes::retries);
  take(kRnrRetries, &QpAttributes::rnr_retries);
  take(kReceivePsn, &QpAttributes::receive_psn);
  take(kMaxReadsOut, &QpAttributes::max_reads_out);
  take(kRnrTimer, &QpAttributes::rnr_timer);
  take(kSendPsn, &QpAttributes::send_psn);
  take(kMaxReadsIn, &QpAttributes::max_reads_in);
  take(kRemoteQp, &QpAttributes::remote_qp);
  if (const Status ranges = check_ranges(next, change.sets(kPathMtu)); !ranges)
    return ranges.error();
  return next;
}

}  // namespace anyverbs::engine
