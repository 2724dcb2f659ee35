#include "queue.h"

#include <mutex>

namespace anyverbs::ibal {
namespace {

ib_wc_status_t outcome_of(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_SUCCESS: return IB_WCS_SUCCESS;
    case IBV_WC_LOC_LEN_ERR: return IB_WCS_LOCAL_LEN_ERR;
    case IBV_WC_LOC_QP_OP_ERR: return IB_WCS_LOCAL_OP_ERR;
    case IBV_WC_LOC_PROT_ERR: return IB_WCS_LOCAL_PROTECTION_ERR;
    case IBV_WC_WR_FLUSH_ERR: return IB_WCS_WR_FLUSHED_ERR;
    case IBV_WC_MW_BIND_ERR: return IB_WCS_MEM_WINDOW_BIND_ERR;
    case IBV_WC_BAD_RESP_ERR: return IB_WCS_BAD_RESP_ERR;
    case IBV_WC_LOC_ACCESS_ERR: return IB_WCS_LOCAL_ACCESS_ERR;
    case IBV_WC_REM_INV_REQ_ERR: return IB_WCS_REM_INVALID_REQ_ERR;
    case IBV_WC_REM_ACCESS_ERR: return IB_WCS_REM_ACCESS_ERR;
    case IBV_WC_REM_OP_ERR: return IB_WCS_REM_OP_ERR;
    case IBV_WC_RETRY_EXC_ERR: return IB_WCS_TIMEOUT_RETRY_ERR;
    case IBV_WC_RNR_RETRY_EXC_ERR: return IB_WCS_RNR_RETRY_ERR;
    case IBV_WC_REM_ABORT_ERR: return IB_WCS_REM_ABORT_ERR;
    default: return IB_WCS_GENERAL_ERR;
  }
}

// Both number the kinds of completion alike.
static_assert(int{IB_WC_MW_BIND} == IBV_WC_BIND_MW && int{IB_WC_FETCH_ADD} == IBV_WC_FETCH_ADD &&
              int{IB_WC_RECV_RDMA_WRITE} == IBV_WC_RECV_RDMA_WITH_IMM);

void fill(ib_wc_t& theirs, const ibv_wc& ours) {
  theirs.wr_id = ours.wr_id;
  theirs.wc_type = static_cast<ib_wc_type_t>(ours.opcode);
  theirs.length = ours.byte_len;
  theirs.vendor_specific = ours.vendor_err;
  theirs.status = ours.status == IBV_WC_SUCCESS ? IB_WCS_SUCCESS : outcome_of(ours.status);
  const ib_recv_opt_t options =
      ((ours.wc_flags & IBV_WC_WITH_IMM) != 0 ? IB_RECV_OPT_IMMEDIATE : 0) |
      ((ours.wc_flags & IBV_WC_GRH) != 0 ? IB_RECV_OPT_GRH_VALID : 0);
  // It begins as `conn` does.
  theirs.recv.ud = {.recv_opt = options,
                    .immediate_data = ours.imm_data,
                    .remote_qp = __builtin_bswap32(ours.src_qp)};
}

}  // namespace

Status Queue::take(ib_wc_t*& unused, ib_wc_t*& done) {
  // A long list is not walked to its end, since most polls find little.
  constexpr std::size_t kAtOnce = 16;
  ib_wc_t* const first = unused;
  ib_wc_t* last = nullptr;
  ib_wc_t* next = first;
  const std::lock_guard guard{mutex_};
  for (bool is_more = true; is_more && next != nullptr;) {
    std::size_t room = 0;
    for (const ib_wc_t* each = next; each != nullptr && room < kAtOnce; each = each->p_next) ++room;
    is_more = room == poll(room, [&](const ibv_wc& completion) {
                fill(*next, completion);
                last = std::exchange(next, next->p_next);
              });
  }
  unused = next;
  done = last != nullptr ? first : nullptr;
  if (last == nullptr) return IB_NOT_FOUND;
  last->p_next = nullptr;
  return IB_SUCCESS;
}

std::uint32_t Queue::waiting() {
  const std::lock_guard guard{mutex_};
  return static_cast<std::uint32_t>(count());
}

Status Queue::rearm(bool solicited_only, std::uint32_t at_least) {
  {
    const std::lock_guard guard{mutex_};
    if (!arm(solicited_only, at_least)) return IB_SUCCESS;
  }
  if (wait_object_ != nullptr) {
    SetEvent(wait_object_);
    return IB_SUCCESS;
  }
  return frontend::under_control(IB_INSUFFICIENT_MEMORY, [this] {
    on_ready();
    return IB_SUCCESS;
  });
}

void Queue::on_ready() {
  if (wait_object_ != nullptr) {
    SetEvent(wait_object_);
  } else {
    call_back([this, cq = as<ib_cq_handle_t>()] { on_completion_(cq, context()); });
  }
}

void Queue::close() {
  const std::lock_guard guard{mutex_};
  close_queue();
}

}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_create_cq(ib_ca_handle_t ca, ib_cq_create_t* wanted, const void* context,
                    ib_pfn_event_cb_t on_event, ib_cq_handle_t* created) {
  return with<Adapter>(ca, {wanted, created}, [&](Adapter& adapter) {
    if ((wanted->pfn_comp_cb == nullptr) == (wanted->h_wait_obj == nullptr))
      return refuse(IB_INVALID_SETTING, "a queue needs a callback or a wait object, not both");
    auto queue = std::make_shared<Queue>(*wanted, on_event);
    if (const int error = queue->open(*adapter.device, std::max(wanted->size, 1U)))
      return fail(error, "make a completion queue", IB_INVALID_CQ_SIZE);
    wanted->size = static_cast<std::uint32_t>(queue->capacity());
    *created = Object::adopt(adapter, std::move(queue), context).as<ib_cq_handle_t>();
    return IB_SUCCESS;
  });
}

Status ib_modify_cq(ib_cq_handle_t cq, uint32_t* size) {
  return with<Queue>(cq, {size}, [&](Queue& queue) {
    if (const int error = queue.resize(*size))
      return fail(error, "resize a completion queue", IB_INVALID_CQ_SIZE);
    return ib_query_cq(cq, size);
  });
}

Status ib_query_cq(ib_cq_handle_t cq, uint32_t* size) {
  return with<Queue>(cq, {size}, [&](Queue& queue) {
    *size = static_cast<std::uint32_t>(queue.capacity());
    return IB_SUCCESS;
  });
}

// WinOFED's header says that queue pairs make this fail, but its code destroys them.
Status ib_destroy_cq(ib_cq_handle_t cq, ib_pfn_destroy_cb_t on_destroyed) {
  return Object::dispose<Queue>(cq, on_destroyed);
}

Status ib_poll_cq(ib_cq_handle_t cq, ib_wc_t** unused, ib_wc_t** done) {
  const CallbackGuard guard;
  Queue* const queue = Resource::find<Queue>(cq);
  if (queue == nullptr) return refuse_handle<Queue>();
  if (unused == nullptr || done == nullptr) return refuse_null();
  return queue->take(*unused, *done);
}

Status ib_peek_cq(ib_cq_handle_t cq, uint32_t* count) {
  const CallbackGuard guard;
  Queue* const queue = Resource::find<Queue>(cq);
  if (queue == nullptr) return refuse_handle<Queue>();
  if (count == nullptr) return refuse_null();
  *count = queue->waiting();
  return IB_SUCCESS;
}

Status ib_rearm_cq(ib_cq_handle_t cq, boolean_t solicited) {
  const CallbackGuard guard;
  Queue* const queue = Resource::find<Queue>(cq);
  return queue != nullptr ? queue->rearm(solicited != FALSE, 1) : refuse_handle<Queue>();
}

Status ib_rearm_n_cq(ib_cq_handle_t cq, uint32_t count) {
  const CallbackGuard guard;
  Queue* const queue = Resource::find<Queue>(cq);
  if (queue == nullptr) return refuse_handle<Queue>();
  if (count == 0 || count > queue->capacity())
    return refuse(IB_INVALID_PARAMETER, "the queue can never hold that many entries");
  return queue->rearm(false, count);
}
