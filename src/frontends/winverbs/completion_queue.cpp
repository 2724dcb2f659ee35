#include "completion_queue.h"

#include <mutex>

namespace anyverbs::winverbs {
namespace {

static_assert(int{WvSend} == IBV_WC_SEND && int{WvRdmaWrite} == IBV_WC_RDMA_WRITE &&
              int{WvRdmaRead} == IBV_WC_RDMA_READ && int{WvCompareExchange} == IBV_WC_COMP_SWAP &&
              int{WvFetchAdd} == IBV_WC_FETCH_ADD && int{WvBindWindow} == IBV_WC_BIND_MW &&
              int{WvReceive} == IBV_WC_RECV &&
              int{WvReceiveRdmaWrite} == IBV_WC_RECV_RDMA_WITH_IMM);

[[gnu::cold]] WV_WC_STATUS failure_of(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_LOC_LEN_ERR: return WvWcLocalLengthError;
    case IBV_WC_LOC_QP_OP_ERR: return WvWcLocalOpError;
    case IBV_WC_LOC_PROT_ERR: return WvWcLocalProtectionError;
    case IBV_WC_WR_FLUSH_ERR: return WvWcFlushed;
    case IBV_WC_MW_BIND_ERR: return WvWcMwBindError;
    case IBV_WC_REM_ACCESS_ERR: return WvWcRemoteAccessError;
    case IBV_WC_REM_OP_ERR: return WvWcRemoteOpError;
    case IBV_WC_RNR_RETRY_EXC_ERR: return WvWcRnrRetryError;
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR: return WvWcTimeoutRetryError;
    case IBV_WC_REM_INV_REQ_ERR: return WvWcRemoteInvalidRequest;
    case IBV_WC_BAD_RESP_ERR: return WvWcBadResponse;
    case IBV_WC_LOC_ACCESS_ERR: return WvWcLocalAccessError;
    default: return WvWcError;
  }
}

inline void translate(const ibv_wc& from, void* context, WV_COMPLETION& to) {
  to.QpContext = context;
  to.WrId = from.wr_id;
  to.Opcode = static_cast<WV_OPCODE>(from.opcode);
  to.Length = from.byte_len;
  to.VendorCode = from.vendor_err;
  to.Status = from.status == IBV_WC_SUCCESS ? WvWcSuccess : failure_of(from.status);
  to.Flags = ((from.wc_flags & IBV_WC_WITH_IMM) != 0 ? WV_WC_IMMEDIATE : 0) |
             ((from.wc_flags & IBV_WC_GRH) != 0 ? WV_WC_GRH_VALID : 0);
  to.ImmediateData = from.imm_data;
  to.SourceQpn = turn(from.src_qp);
  to.PkeyIndex = to.SLid = to.SL = to.DLidPathBits = 0;
}

HRESULT bad_size() {
  return refuse(WV_INVALID_PARAMETER, "a completion queue has from 1 to MaxCqEntries entries");
}

}  // namespace

HRESULT CompletionQueue::open(SIZE_T* entries) {
  if (entries == nullptr) return null_argument();
  const int error = frontend::CompletionQueue::open(*device_, *entries);
  if (error == 0) *entries = capacity();
  return error == EINVAL ? bad_size() : status_of(error);
}

HRESULT CompletionQueue::Resize(SIZE_T* entries) {
  if (entries == nullptr) return null_argument();
  if (*entries == 0) return bad_size();
  return controlled([&] {
    const int error = resize(*entries);
    if (error == 0) *entries = capacity();
    if (error == EOVERFLOW) return refuse(WV_BUFFER_OVERFLOW, "the queue holds more than that");
    return error == EINVAL ? bad_size() : status_of(error);
  });
}

HRESULT CompletionQueue::Peek(SIZE_T* waiting) {
  if (waiting == nullptr) return null_argument();
  const std::lock_guard guard{mutex_};
  *waiting = count();
  return WV_SUCCESS;
}

SIZE_T CompletionQueue::Poll(WV_COMPLETION completions[], SIZE_T most) {
  if (completions == nullptr) return 0;
  const std::lock_guard guard{mutex_};
  return poll(most, [&](const ibv_wc& each) { translate(each, owner_of(each), *completions++); });
}

HRESULT CompletionQueue::Notify(WV_CQ_NOTIFY_TYPE type, OVERLAPPED* overlapped) {
  return request(overlapped, [&](OVERLAPPED& pending) {
    if (static_cast<unsigned>(type) > WvCqSolicited) {
      return refuse(WV_INVALID_PARAMETER_1, "the type of notification is unknown");
    }
    return await(type, 1, pending);
  });
}

HRESULT CompletionQueue::BatchNotify(SIZE_T at_least, OVERLAPPED* overlapped) {
  return request(overlapped, [&](OVERLAPPED& pending) {
    if (at_least == 0 || at_least > capacity()) {
      return refuse(WV_INVALID_PARAMETER_1, "a batch is from 1 entry to the queue's size");
    }
    return await(WvCqNextCompletion, at_least, pending);
  });
}

HRESULT CompletionQueue::await(WV_CQ_NOTIFY_TYPE type, std::size_t at_least,
                               OVERLAPPED& pending) try {
  const std::lock_guard guard{mutex_};
  if (has_overrun_) return refuse(WV_BUFFER_OVERFLOW, "the completion queue has overrun");
  if (type == WvCqError) return for_errors_.add(pending);

  fewest_wanted_ = for_completions_.empty() ? at_least : std::min(fewest_wanted_, at_least);
  for_completions_.add(pending);
  if (arm(type == WvCqSolicited, fewest_wanted_)) for_completions_.complete(*file(), WV_SUCCESS);
  return WV_PENDING;
} catch (const std::bad_alloc&) {
  return WV_NO_MEMORY;
}

void CompletionQueue::on_ready() {
  const std::lock_guard guard{mutex_};
  disarm();  // A request may have come since.
  for_completions_.complete(*file(), WV_SUCCESS);
}

void CompletionQueue::end_all(HRESULT status) {
  disarm();
  for_completions_.complete(*file(), status);
  for_errors_.complete(*file(), status);
}

void CompletionQueue::on_async_event(ibv_event_type /*type*/) {
  const std::lock_guard guard{mutex_};
  has_overrun_ = true;
  end_all(WV_BUFFER_OVERFLOW);
}

void CompletionQueue::cancel() {
  const std::lock_guard guard{mutex_};
  end_all(WV_CANCELLED);
}

}  // namespace anyverbs::winverbs
