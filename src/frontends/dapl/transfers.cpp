// What is posted to an endpoint, and the events that come of it.
#include <cerrno>
#include <cstdarg>
#include <cstring>
#include <mutex>

#include "endpoint.h"

namespace anyverbs::dapl {
namespace {

DAT_DTO_COMPLETION_STATUS outcome_of(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_SUCCESS: return DAT_DTO_SUCCESS;
    case IBV_WC_WR_FLUSH_ERR: return DAT_DTO_ERR_FLUSHED;
    case IBV_WC_LOC_LEN_ERR: return DAT_DTO_ERR_LOCAL_LENGTH;
    case IBV_WC_LOC_QP_OP_ERR: return DAT_DTO_ERR_LOCAL_EP;
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR: return DAT_DTO_ERR_LOCAL_PROTECTION;
    case IBV_WC_MW_BIND_ERR: return DAT_RMR_OPERATION_FAILED;
    case IBV_WC_BAD_RESP_ERR: return DAT_DTO_ERR_BAD_RESPONSE;
    case IBV_WC_REM_ACCESS_ERR: return DAT_DTO_ERR_REMOTE_ACCESS;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR: return DAT_DTO_ERR_REMOTE_RESPONDER;
    case IBV_WC_RNR_RETRY_EXC_ERR: return DAT_DTO_ERR_RECEIVER_NOT_READY;
    default: return DAT_DTO_ERR_TRANSPORT;
  }
}

constexpr DAT_DTOS extended(DAT_IB_DTOS operation) { return static_cast<DAT_DTOS>(operation); }

unsigned send_flags_of(int flags) {
  return ((flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0 ? 0 : IBV_SEND_SIGNALED) |
         ((flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0 ? IBV_SEND_SOLICITED : 0) |
         ((flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0 ? IBV_SEND_FENCE : 0);
}

[[gnu::cold]] void extend(DAT_EVENT& event, std::uint32_t immediate) {
  const DAT_DTO_COMPLETION_EVENT_DATA& transfer = event.event_data.dto_completion_event_data;
  constexpr DAT_IB_EXT_TYPE kByOperation[] = {DAT_IB_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA,
                                              DAT_IB_FETCH_AND_ADD, DAT_IB_CMP_AND_SWAP,
                                              DAT_IB_RECV_IMMED_DATA};
  event.event_number = DAT_IB_EXTENSION_RANGE_BASE;
  const DAT_IB_EXTENSION_EVENT_DATA data{
      kByOperation[transfer.operation - DAT_DTO_EXTENSION_BASE],
      transfer.status == DAT_DTO_SUCCESS ? DAT_OP_SUCCESS : DAT_IB_OP_ERR,
      {{immediate}}};
  static_assert(sizeof data <= sizeof event.event_extension_data);
  std::memcpy(event.event_extension_data, &data, sizeof data);
}

DAT_DTOS receive_operation(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) return DAT_DTO_RECEIVE;
  if ((completion.wc_flags & IBV_WC_WITH_INV) != 0) return DAT_DTO_RECEIVE_WITH_INVALIDATE;
  if ((completion.wc_flags & IBV_WC_WITH_IMM) == 0) return DAT_DTO_RECEIVE;
  return extended(completion.opcode == IBV_WC_RECV ? DAT_IB_DTO_RECV_MSG_IMMED
                                                   : DAT_IB_DTO_RECV_IMMED);
}

bool are_valid(DAT_COUNT count, const void* segments) {
  return count == 0 || (count > 0 && segments != nullptr);
}

DAT_RETURN refusal_of_post(int error) {
  return error == ENOMEM ? failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP) : status_of(error);
}

DAT_RETURN bad_segments() { return bad_argument(2, "the count is negative, or the list is null"); }

// Counts first, since another thread may see the completion before `post` returns.
template <class Post>
int post_receive(std::atomic<DAT_COUNT>& pending, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                 DAT_DTO_COOKIE cookie, Post post) {
  ibv_recv_wr request{cookie.as_64, nullptr, frontend::as_verbs(segments), count};
  ibv_recv_wr* unused = nullptr;
  pending.fetch_add(1, std::memory_order_relaxed);
  const int error = post(&request, &unused);
  if (error != 0) pending.fetch_sub(1, std::memory_order_relaxed);
  return error;
}

}  // namespace

DAT_RETURN Endpoint::receive(DAT_COUNT count, DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie) {
  if (!are_valid(count, segments)) return bad_segments();
  if (receive_queue_ == nullptr) {
    return bad_state(DAT_INVALID_STATE_EP_EVD_RECV, "the endpoint has no receive queue");
  }
  const int error = post_receive(pending_receives_, count, segments, cookie, [&](auto... request) {
    return ibv_post_recv(receive_queue_, request...);
  });
  return error == 0 ? 0 : refusal_of_post(error);
}

template <class Post>
DAT_RETURN Endpoint::record(const Request& request, bool is_signalled, DAT_COUNT spare, Post post) {
  const DAT_EP_STATE state = state_.load(std::memory_order_relaxed);
  if (state != DAT_EP_STATE_CONNECTED && state != DAT_EP_STATE_DISCONNECTED &&
      state != DAT_EP_STATE_COMPLETION_PENDING) {
    return wrong_state();
  }
  if (request_queue_ == nullptr) {
    return bad_state(DAT_INVALID_STATE_EP_EVD_REQUEST, "the endpoint has no request dispatcher");
  }
  const std::lock_guard guard{posting_};
  const std::uint64_t room = attributes_.max_request_dtos + spare;
  if (posted_ - retired_.load(std::memory_order_acquire) >= room) return refusal_of_post(ENOMEM);
  requests_[posted_ & (requests_.size() - 1)] = request;
  if (const int error = post(posted_)) return refusal_of_post(error);
  ++posted_;
  last_is_signalled_ = is_signalled;
  return DAT_SUCCESS;
}

// As on Linux, the local segments alone give a transfer's length, whatever the remote buffer's is.
DAT_RETURN Endpoint::post(ibv_send_wr& request, DAT_DTOS operation, DAT_DTO_COOKIE cookie,
                          int flags) {
  if (!are_valid(request.num_sge, request.sg_list)) return bad_segments();
  std::uint64_t bytes = 0;
  for (int at = 0; at < request.num_sge; ++at) bytes += request.sg_list[at].length;
  if (bytes > UINT32_MAX) {
    return frontend::refuse(failure(DAT_LENGTH_ERROR), "the segments hold 4 GiB or more");
  }
  request.send_flags = send_flags_of(flags);
  return record({cookie, nullptr, static_cast<DAT_SEG_LENGTH>(bytes), operation},
                (request.send_flags & IBV_SEND_SIGNALED) != 0,
                operation == kOwnRequest ? kSpareRequests : 0, [&](std::uint64_t serial) {
                  request.wr_id = serial;
                  ibv_send_wr* unused = nullptr;
                  return ibv_post_send(request_queue_, &request, &unused);
                });
}

DAT_RETURN Endpoint::bind(ibv_mw& window, const ibv_mw_bind_info& range, DAT_RMR_HANDLE rmr,
                          DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  if (parts_.zone != nullptr && window.pd != &parts_.zone->verbs()) {
    return frontend::refuse(failure(DAT_PROTECTION_VIOLATION), "the endpoint is in another zone");
  }
  const Request binding{cookie, rmr, 0, DAT_DTO_BIND_MW};
  const unsigned send_flags = send_flags_of(flags);
  const bool is_signalled = (send_flags & IBV_SEND_SIGNALED) != 0;
  if (window.type == IBV_MW_TYPE_1) {
    return record(binding, is_signalled, 0, [&](std::uint64_t serial) {
      ibv_mw_bind request{serial, send_flags, range};
      return ibv_bind_mw(request_queue_, &window, &request);
    });
  }

  // The other type must be unbound before it is bound.
  ibv_send_wr request{.opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = window.rkey};
  const auto post_request = [&](std::uint64_t serial) {
    request.wr_id = serial;
    ibv_send_wr* unused = nullptr;
    return ibv_post_send(request_queue_, &request, &unused);
  };
  if (range.length == 0) {
    request.send_flags = send_flags;
    return record(binding, is_signalled, 0, post_request);
  }
  DAT_RETURN status = record({.operation = kOwnRequest}, false, 0, post_request);
  if (status != DAT_SUCCESS) return status;
  request = {.opcode = IBV_WR_BIND_MW,
             .send_flags = send_flags,
             .bind_mw = {&window, ibv_inc_rkey(window.rkey), range}};
  status = record(binding, is_signalled, 1, post_request);
  if (status == DAT_SUCCESS) window.rkey = request.bind_mw.rkey;
  return status;
}

// Our devices name the operation of a failed request too.
bool Endpoint::complete(const ibv_wc& completion, DAT_EVENT& event) {
  DAT_DTO_COMPLETION_EVENT_DATA& transfer = event.event_data.dto_completion_event_data;
  const bool succeeded = completion.status == IBV_WC_SUCCESS;
  const DAT_DTO_COMPLETION_STATUS status =
      succeeded ? DAT_DTO_SUCCESS : outcome_of(completion.status);
  event.event_number = DAT_DTO_COMPLETION_EVENT;
  if ((completion.opcode & IBV_WC_RECV) != 0) {
    (parts_.shared_queue != nullptr ? parts_.shared_queue->outstanding() : pending_receives_)
        .fetch_sub(1, std::memory_order_relaxed);
    const DAT_DTOS operation = receive_operation(completion);
    transfer = {
        handle(),  {.as_64 = completion.wr_id},
        status,    succeeded ? completion.byte_len : 0,
        operation, operation == DAT_DTO_RECEIVE_WITH_INVALIDATE ? completion.invalidated_rkey : 0};
  } else {
    const Request request = requests_[completion.wr_id & (requests_.size() - 1)];
    retired_.store(completion.wr_id + 1, std::memory_order_release);
    if (request.operation == kOwnRequest) return false;
    if (request.operation == DAT_DTO_BIND_MW) {
      event.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
      event.event_data.rmr_completion_event_data = {request.window, request.cookie, status};
      return true;
    }
    transfer = {handle(), request.cookie, status, succeeded ? request.bytes : 0, request.operation};
  }
  if (transfer.operation >= DAT_DTO_EXTENSION_BASE) extend(event, completion.imm_data);
  return true;
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

namespace {

// Fills in only what every request has, since zeroing the rest costs as much as posting.
DAT_RETURN post_to(DAT_EP_HANDLE ep, ibv_send_wr& request, ibv_wr_opcode opcode, DAT_DTOS operation,
                   DAT_COUNT count, const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                   int flags) {
  auto* const endpoint = Resource::find<Endpoint>(ep);
  if (endpoint == nullptr) return bad_handle(DAT_INVALID_HANDLE_EP);
  request.next = nullptr;
  request.sg_list = anyverbs::frontend::as_verbs(segments);
  request.num_sge = count;
  request.opcode = opcode;
  return endpoint->post(request, operation, cookie, flags);
}

DAT_RETURN no_target() { return bad_argument(5, "the remote buffer is null"); }

DAT_RETURN post_write(DAT_EP_HANDLE ep, std::optional<DAT_UINT32> immediate, DAT_COUNT count,
                      const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                      const DAT_RMR_TRIPLET* remote, int flags) {
  if (remote == nullptr) return no_target();
  ibv_send_wr request;
  request.imm_data = immediate.value_or(0);
  request.wr.rdma = {remote->virtual_address, remote->rmr_context};
  return post_to(ep, request, immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
                 immediate ? extended(DAT_IB_DTO_RDMA_WRITE_IMMED) : DAT_DTO_RDMA_WRITE, count,
                 segments, cookie, flags);
}

DAT_RETURN post_atomic(DAT_EP_HANDLE ep, bool swaps, std::va_list& rest) {
  ibv_send_wr request{};
  request.wr.atomic.compare_add = va_arg(rest, DAT_UINT64);
  if (swaps) request.wr.atomic.swap = va_arg(rest, DAT_UINT64);
  const auto* const old = va_arg(rest, DAT_LMR_TRIPLET*);
  const auto cookie = va_arg(rest, DAT_DTO_COOKIE);
  const auto* const remote = va_arg(rest, DAT_RMR_TRIPLET*);
  if (remote == nullptr) return no_target();
  request.wr.atomic.remote_addr = remote->virtual_address;
  request.wr.atomic.rkey = remote->rmr_context;
  return post_to(ep, request, swaps ? IBV_WR_ATOMIC_CMP_AND_SWP : IBV_WR_ATOMIC_FETCH_AND_ADD,
                 extended(swaps ? DAT_IB_DTO_CMP_SWAP : DAT_IB_DTO_FETCH_ADD), 1, old, cookie,
                 va_arg(rest, int));
}

DAT_RETURN post_immediate(DAT_EP_HANDLE ep, std::va_list& rest) {
  const auto count = va_arg(rest, DAT_COUNT);
  const auto* const segments = va_arg(rest, DAT_LMR_TRIPLET*);
  const auto cookie = va_arg(rest, DAT_DTO_COOKIE);
  const auto* const remote = va_arg(rest, DAT_RMR_TRIPLET*);
  const auto immediate = va_arg(rest, DAT_UINT32);
  return post_write(ep, immediate, count, segments, cookie, remote, va_arg(rest, int));
}

}  // namespace

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS /*flags*/) {
  auto* const endpoint = Resource::find<Endpoint>(ep);
  if (endpoint == nullptr) return bad_handle(DAT_INVALID_HANDLE_EP);
  return endpoint->receive(count, segments, cookie);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie) {
  auto* const queue = Resource::find<SharedQueue>(srq);
  if (queue == nullptr) return bad_handle(DAT_INVALID_HANDLE_SRQ);
  if (!are_valid(count, segments)) return bad_segments();
  return status_of(
      post_receive(queue->outstanding(), count, segments, cookie,
                   [&](auto... request) { return ibv_post_srq_recv(queue->verbs(), request...); }));
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  ibv_send_wr request;
  return post_to(ep, request, IBV_WR_SEND, DAT_DTO_SEND, count, segments, cookie, flags);
}

DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count,
                                            DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                            DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
                                            DAT_RMR_CONTEXT peers_window) {
  ibv_send_wr request;
  request.invalidate_rkey = peers_window;
  return post_to(ep, request, invalidate ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND, DAT_DTO_SEND, count,
                 segments, cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
  return post_write(ep, {}, count, segments, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
  if (remote == nullptr) return no_target();
  ibv_send_wr request;
  request.wr.rdma = {remote->virtual_address, remote->rmr_context};
  return post_to(ep, request, IBV_WR_RDMA_READ, DAT_DTO_RDMA_READ, count, segments, cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local,
                                        DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                        DAT_COMPLETION_FLAGS flags) {
  return with<Endpoint>(ep, [&](Endpoint& endpoint) {
    if (endpoint.zone() == nullptr) return endpoint.wrong_state();
    const std::optional<DAT_LMR_CONTEXT> key =
        local != nullptr ? endpoint.zone()->local_key_of(local->rmr_context) : std::nullopt;
    if (!key) return bad_argument(2, "nothing in the endpoint's zone has that context");
    DAT_LMR_TRIPLET sink{local->virtual_address, local->segment_length, *key};
    return dat_ep_post_rdma_read(ep, 1, &sink, cookie, remote, flags);
  });
}

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...) {
  std::va_list rest;
  va_start(rest, operation);
  DAT_RETURN status = failure(DAT_NOT_IMPLEMENTED);
  if (operation == DAT_IB_RDMA_WRITE_IMMED_OP) {
    status = post_immediate(handle, rest);
  } else if (operation == DAT_IB_FETCH_AND_ADD_OP || operation == DAT_IB_CMP_AND_SWAP_OP) {
    status = post_atomic(handle, operation == DAT_IB_CMP_AND_SWAP_OP, rest);
  }
  va_end(rest);
  return status;
}
