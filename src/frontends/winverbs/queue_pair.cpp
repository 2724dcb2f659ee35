// The making and the states of queue pairs. Their requests are in requests.cpp.
#include "queue_pair.h"

#include <array>

#include "device.h"

namespace anyverbs::winverbs {
namespace {

static_assert(int{WvQpStateReset} == IBV_QPS_RESET && int{WvQpStateError} == IBV_QPS_ERR);

constexpr std::uint32_t kPsnMask = 0xFFFFFF;

int mask_of(DWORD options) {
  static constexpr std::array<std::pair<DWORD, int>, 6> kOptional{{
      {WV_QP_ATTR_STATE, IBV_QP_STATE},
      {WV_QP_ATTR_QKEY, IBV_QP_QKEY},
      {WV_QP_ATTR_ACCESS_FLAGS, IBV_QP_ACCESS_FLAGS},
      {WV_QP_ATTR_PORT_NUMBER, IBV_QP_PORT},
      {WV_QP_ATTR_PKEY_INDEX, IBV_QP_PKEY_INDEX},
      {WV_QP_ATTR_RNR_NAK_TIMEOUT, IBV_QP_MIN_RNR_TIMER},
  }};
  // A transition that takes any other field needs it, so it is read whatever the options say.
  int mask = 0;
  for (const auto& [option, field] : kOptional) mask |= (options & option) != 0 ? field : 0;
  return mask;
}

std::optional<ibv_mtu> mtu_of(UINT32 bytes) {
  for (const ibv_mtu mtu : {IBV_MTU_256, IBV_MTU_512, IBV_MTU_1024, IBV_MTU_2048, IBV_MTU_4096}) {
    if (bytes_in(mtu) == bytes) return mtu;
  }
  return {};
}

DWORD access_flags_of(unsigned access) {
  return ((access & IBV_ACCESS_REMOTE_READ) != 0 ? WV_ACCESS_REMOTE_READ : 0) |
         ((access & IBV_ACCESS_REMOTE_WRITE) != 0 ? WV_ACCESS_REMOTE_WRITE : 0) |
         ((access & IBV_ACCESS_REMOTE_ATOMIC) != 0 ? WV_ACCESS_REMOTE_ATOMIC : 0);
}

template <class Queue>
std::shared_ptr<Queue> queue_on(const frontend::Device& device, IUnknown* given) {
  Queue* const queue = ours<Queue>(given);
  return queue != nullptr && &queue->device() == &device ? hold(*queue) : nullptr;
}

auto find_group(std::vector<ibv_gid>& groups, const WV_GID& wanted) {
  return std::ranges::find_if(
      groups, [&](const ibv_gid& each) { return std::ranges::equal(each.raw, wanted.Raw); });
}

}  // namespace

HRESULT Pair::take_queues(const WV_QP_CREATE& wanted) {
  const frontend::Device& device = domain_->device();
  sends_ = queue_on<CompletionQueue>(device, wanted.pSendCq);
  receives_ = queue_on<CompletionQueue>(device, wanted.pReceiveCq);
  shared_ = queue_on<SharedQueue>(device, wanted.pSharedReceiveQueue);
  if (sends_ && receives_ && (shared_ || wanted.pSharedReceiveQueue == nullptr)) return WV_SUCCESS;
  return refuse(WV_INVALID_HANDLE, "a queue is null, or not from the domain's IWVDevice");
}

HRESULT Pair::open(const WV_QP_CREATE* wanted, bool for_datagrams) {
  if (wanted == nullptr) return null_argument();
  type_ = wanted->QpType;
  flags_ = wanted->QpFlags;
  if (for_datagrams ? type_ != WvQpTypeUd : type_ != WvQpTypeRc && type_ != WvQpTypeUc) {
    return refuse(WV_INVALID_PARAMETER, "QpType does not suit this kind of queue pair");
  }
  if (const HRESULT status = take_queues(*wanted); status != WV_SUCCESS) return status;

  const ibv_qp_type connected = type_ == WvQpTypeRc ? IBV_QPT_RC : IBV_QPT_UC;
  ibv_qp_init_attr shape{.srq = shared_ ? shared_->verbs() : nullptr,
                         .cap = {.max_send_wr = saturate<std::uint32_t>(wanted->SendDepth),
                                 .max_recv_wr = saturate<std::uint32_t>(wanted->ReceiveDepth),
                                 .max_send_sge = saturate<std::uint32_t>(wanted->SendSge),
                                 .max_recv_sge = saturate<std::uint32_t>(wanted->ReceiveSge),
                                 .max_inline_data = saturate<std::uint32_t>(wanted->MaxInlineSend)},
                         .qp_type = for_datagrams ? IBV_QPT_UD : connected,
                         .sq_sig_all = (flags_ & WV_QP_SIGNAL_SENDS) != 0};
  const int error = core_.open(domain_->verbs(), shape, *sends_, *receives_, wanted->Context);
  capacity_ = shape.cap;
  return status_of(error);
}

HRESULT Pair::query(WV_QP_ATTRIBUTES* attributes) const {
  if (attributes == nullptr) return null_argument();
  ibv_qp_attr now{};
  ibv_qp_init_attr shape{};
  if (const int error = core_.query(now, shape)) return status_of(error);
  *attributes = {.pPd = domain_.get(),
                 .pSendCq = sends_.get(),
                 .pReceiveCq = receives_.get(),
                 .pSharedReceiveQueue = shared_.get(),
                 .SendDepth = capacity_.max_send_wr,
                 .SendSge = capacity_.max_send_sge,
                 .ReceiveDepth = capacity_.max_recv_wr,
                 .ReceiveSge = capacity_.max_recv_sge,
                 .MaxInlineSend = capacity_.max_inline_data,
                 .InitiatorDepth = now.max_rd_atomic,
                 .ResponderResources = now.max_dest_rd_atomic,
                 .QpType = type_,
                 .CurrentQpState = static_cast<WV_QP_STATE>(now.qp_state),
                 .QpState = static_cast<WV_QP_STATE>(now.qp_state),
                 .ApmState = WvApmMigrated,
                 .Qpn = turn(verbs()->qp_num),
                 .DestinationQpn = turn(now.dest_qp_num),
                 .Qkey = turn(now.qkey),
                 .SendPsn = turn(now.sq_psn),
                 .ReceivePsn = turn(now.rq_psn),
                 .QpFlags = flags_,
                 .AccessFlags = access_flags_of(now.qp_access_flags),
                 .AddressVector = vector_of(domain_->device().describe(now.ah_attr)),
                 .PathMtu = now.path_mtu >= IBV_MTU_256 ? bytes_in(now.path_mtu) : 0,
                 .PkeyIndex = now.pkey_index,
                 .LocalAckTimeout = now.timeout,
                 .RnrNakTimeout = now.min_rnr_timer,
                 .SequenceErrorRetryCount = now.retry_cnt,
                 .RnrRetryCount = now.rnr_retry};
  return WV_SUCCESS;
}

// What cannot be changed may still be named, if it is asked to stay as it is.
HRESULT Pair::check_fixed(const WV_QP_ATTRIBUTES& attributes, DWORD options) const {
  if ((options & WV_QP_ATTR_ALTERNATE_AV) != 0 ||
      ((options & WV_QP_ATTR_PATH_MIG_STATE) != 0 && attributes.ApmState != WvApmMigrated)) {
    return refuse(WV_NOT_SUPPORTED, "there are no alternate paths");
  }
  if ((options & WV_QP_ATTR_CAPABILITIES) != 0 &&
      (attributes.SendDepth > capacity_.max_send_wr ||
       attributes.SendSge > capacity_.max_send_sge ||
       attributes.ReceiveDepth > capacity_.max_recv_wr ||
       attributes.ReceiveSge > capacity_.max_recv_sge ||
       attributes.MaxInlineSend > capacity_.max_inline_data)) {
    return refuse(WV_NOT_SUPPORTED, "a queue pair cannot grow");
  }
  return WV_SUCCESS;
}

HRESULT Pair::modify(const WV_QP_ATTRIBUTES* attributes, DWORD options) {
  if (attributes == nullptr) return null_argument();
  const WV_QP_ATTRIBUTES& wanted = *attributes;
  if (const HRESULT status = check_fixed(wanted, options); status != WV_SUCCESS) return status;
  const bool moves = (options & WV_QP_ATTR_STATE) != 0;
  if (moves && static_cast<unsigned>(wanted.QpState) > WvQpStateError) {
    return refuse(WV_INVALID_PARAMETER, "QpState is unknown");
  }
  ibv_qp_attr changes{.qp_state = moves ? static_cast<ibv_qp_state>(wanted.QpState) : core_.state(),
                      .qkey = turn(wanted.Qkey),
                      .rq_psn = turn(wanted.ReceivePsn) & kPsnMask,
                      .sq_psn = turn(wanted.SendPsn) & kPsnMask,
                      .dest_qp_num = turn(wanted.DestinationQpn),
                      .qp_access_flags = remote_access_of(wanted.AccessFlags),
                      .pkey_index = wanted.PkeyIndex,
                      .max_rd_atomic = saturate<std::uint8_t>(wanted.InitiatorDepth),
                      .max_dest_rd_atomic = saturate<std::uint8_t>(wanted.ResponderResources),
                      .min_rnr_timer = wanted.RnrNakTimeout,
                      .port_num = wanted.AddressVector.PortNumber,
                      .timeout = wanted.LocalAckTimeout,
                      .retry_cnt = wanted.SequenceErrorRetryCount,
                      .rnr_retry = wanted.RnrRetryCount};
  if (changes.qp_state == IBV_QPS_RTR && type_ != WvQpTypeUd) {
    const frontend::Device& device = domain_->device();
    const std::optional<ibv_mtu> mtu = mtu_of(wanted.PathMtu);
    if (!mtu) return refuse(WV_INVALID_PARAMETER, "PathMtu is a power of 2 from 256 to 4096");
    const std::optional<ibv_ah_attr> way = device.route(destination_of(wanted.AddressVector));
    if (!way) return no_route();
    changes.path_mtu = *mtu;
    changes.ah_attr = *way;
  }
  return status_of(core_.modify(changes, mask_of(options)));
}

DatagramQueuePair::~DatagramQueuePair() {
  for (const ibv_gid& group : groups_) ibv_detach_mcast(verbs(), &group, 0);
}

HRESULT DatagramQueuePair::AttachMulticast(WV_GID* group, NET16 /*lid*/, OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED&) {
    if (group == nullptr) return null_argument();
    if (find_group(groups_, *group) != groups_.end()) return WV_SUCCESS;
    groups_.push_back(std::bit_cast<ibv_gid>(*group));
    const int error = ibv_attach_mcast(verbs(), &groups_.back(), 0);
    if (error != 0) groups_.pop_back();
    return status_of(error);
  });
}

HRESULT DatagramQueuePair::DetachMulticast(WV_GID* group, NET16 /*lid*/, OVERLAPPED* overlapped) {
  return controlled_request(overlapped, [&](OVERLAPPED&) {
    if (group == nullptr) return null_argument();
    const auto found = find_group(groups_, *group);
    if (found == groups_.end()) return refuse(WV_INVALID_ADDRESS, "the group is not attached");
    const int error = ibv_detach_mcast(verbs(), &*found, 0);
    if (error == 0) groups_.erase(found);
    return status_of(error);
  });
}

}  // namespace anyverbs::winverbs
