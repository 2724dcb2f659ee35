// An endpoint's life and its attributes.
#include "endpoint.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <mutex>

#include "adapter.h"

namespace anyverbs::dapl {
namespace {

constexpr DAT_EP_PARAM_MASK kChangeable =
    DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE |
    DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_ALL;

DAT_HANDLE handle_of(const Resource* object) {
  return object != nullptr ? object->handle() : DAT_HANDLE_NULL;
}

DAT_RETURN check_attributes(const Adapter& adapter, const DAT_EP_ATTR& wanted) {
  if (wanted.service_type != DAT_SERVICE_TYPE_RC) return unsupported("endpoints are connected");
  const ibv_device_attr& limits = adapter.device().limits();
  const std::pair<DAT_COUNT, int> sizes[] = {
      {wanted.max_recv_dtos, limits.max_qp_wr},
      {wanted.max_request_dtos, limits.max_qp_wr - Endpoint::kSpareRequests},
      {wanted.max_recv_iov, limits.max_sge},
      {wanted.max_request_iov, limits.max_sge},
      {wanted.max_rdma_read_in, limits.max_qp_rd_atom},
      {wanted.max_rdma_read_out, limits.max_qp_init_rd_atom}};
  for (const auto& [size, most] : sizes) {
    if (size < 0 || size > most) return bad_argument(6, "an attribute is past the adapter's limit");
  }
  return DAT_SUCCESS;
}

// The attributes that are numbers have the order of their bits, and one size.
void merge_attributes(DAT_EP_PARAM_MASK mask, const DAT_EP_ATTR& changes, DAT_EP_ATTR& into) {
  constexpr std::size_t kFieldBytes = sizeof(DAT_COUNT);
  DAT_EP_PARAM_MASK field = DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE;
  for (std::size_t at = 0; at <= offsetof(DAT_EP_ATTR, max_rdma_write_iov); at += kFieldBytes) {
    if ((mask & std::exchange(field, field << 1)) == 0) continue;
    std::memcpy(reinterpret_cast<std::byte*>(&into) + at,
                reinterpret_cast<const std::byte*>(&changes) + at, kFieldBytes);
  }
}

}  // namespace

DAT_EP_ATTR Endpoint::default_attributes(const Adapter& adapter) {
  const ibv_device_attr& limits = adapter.device().limits();
  const std::uint32_t message_bytes = adapter.device().port().max_msg_sz;
  const DAT_COUNT depth = std::min(limits.max_qp_wr - kSpareRequests, 64);
  const DAT_COUNT segments = std::min(limits.max_sge, 4);
  return {.max_message_size = message_bytes,
          .max_rdma_size = message_bytes,
          .max_recv_dtos = depth,
          .max_request_dtos = depth,
          .max_recv_iov = segments,
          .max_request_iov = segments,
          .max_rdma_read_in = std::min(limits.max_qp_rd_atom, 4),
          .max_rdma_read_out = std::min(limits.max_qp_init_rd_atom, 4),
          .srq_soft_hw = DAT_HW_DEFAULT,
          .max_rdma_read_iov = std::min(limits.max_sge_rd, segments),
          .max_rdma_write_iov = segments};
}

DAT_RETURN Endpoint::find_parts(const Adapter& adapter, const DAT_EP_PARAM& wanted, Parts& parts) {
  parts = {object_of<Zone>(adapter, wanted.pz_handle),
           Dispatcher::taking(DAT_EVD_DTO_FLAG, adapter, wanted.recv_evd_handle),
           Dispatcher::taking(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, adapter,
                              wanted.request_evd_handle),
           Dispatcher::taking(DAT_EVD_CONNECTION_FLAG, adapter, wanted.connect_evd_handle),
           object_of<SharedQueue>(adapter, wanted.srq_handle)};
  const std::pair<DAT_HANDLE, DAT_RETURN_SUBTYPE> given[] = {
      {wanted.pz_handle, DAT_INVALID_HANDLE_PZ},
      {wanted.recv_evd_handle, DAT_INVALID_HANDLE_EVD_RECV},
      {wanted.request_evd_handle, DAT_INVALID_HANDLE_EVD_REQUEST},
      {wanted.connect_evd_handle, DAT_INVALID_HANDLE_EVD_CONN},
      {wanted.srq_handle, DAT_INVALID_HANDLE_SRQ}};
  for (std::size_t at = 0; at < std::size(given); ++at) {
    if (handle_of(parts.all()[at]) != given[at].first) return bad_handle(given[at].second);
  }
  if (parts.shared_queue != nullptr) {
    if (&parts.shared_queue->zone() != parts.zone) return unsupported("the SRQ is in another zone");
    if (parts.receives == nullptr) return bad_handle(DAT_INVALID_HANDLE_EVD_RECV);
  }
  return check_attributes(adapter, wanted.ep_attr);
}

DAT_RETURN Endpoint::create(Adapter& adapter, const DAT_EP_PARAM& wanted, DAT_EP_HANDLE& handle) {
  Parts parts;
  if (const DAT_RETURN status = find_parts(adapter, wanted, parts)) return status;
  Endpoint& endpoint = adapter.adopt(std::make_shared<Endpoint>(adapter));
  endpoint.local_ = adapter.address();
  const DAT_RETURN status = endpoint.configure(parts, wanted.ep_attr);
  if (status == DAT_SUCCESS) {
    handle = endpoint.handle();
  } else {
    endpoint.destroy();
  }
  return status;
}

// Makes a new queue pair, and changes nothing if it cannot.
DAT_RETURN Endpoint::configure(const Parts& parts, const DAT_EP_ATTR& attributes) {
  const auto at_least_one = [](DAT_COUNT size) {
    return static_cast<std::uint32_t>(std::max(size, 1));
  };
  const std::uint32_t depth = attributes.max_request_dtos + kSpareRequests;
  // Verbs has one limit for all requests. Programs often leave those for RDMA unset.
  const DAT_COUNT segments =
      std::min(std::max({attributes.max_request_iov, attributes.max_rdma_read_iov,
                         attributes.max_rdma_write_iov}),
               adapter().device().limits().max_sge);
  std::vector<Request> requests(std::bit_ceil(depth));
  std::unique_ptr<frontend::QueuePair> pair;
  if (parts.zone != nullptr) {
    Dispatcher* const sends = parts.requests ? parts.requests : adapter().idle_dispatcher();
    Dispatcher* const receives = parts.receives ? parts.receives : adapter().idle_dispatcher();
    if (sends == nullptr || receives == nullptr) return status_of(ENOMEM);
    ibv_qp_init_attr shape{
        .qp_context = static_cast<EventTarget*>(this),
        .srq = parts.shared_queue != nullptr ? parts.shared_queue->verbs() : nullptr,
        .cap = {depth, at_least_one(attributes.max_recv_dtos), at_least_one(segments),
                at_least_one(attributes.max_recv_iov)},
        .qp_type = IBV_QPT_RC};
    pair = std::make_unique<frontend::QueuePair>();
    int error = pair->open(parts.zone->verbs(), shape, *sends, *receives, this);
    if (error == 0) {
      error = pair->modify({.qp_state = IBV_QPS_INIT, .port_num = frontend::kPort}, IBV_QP_STATE);
    }
    if (error != 0) return status_of(error);
    if ((parts.requests == nullptr || parts.receives == nullptr) && !holds_idle_dispatcher_) {
      depend_on(*adapter().idle_dispatcher());
      holds_idle_dispatcher_ = true;
    }
  }

  absorb();
  pair_ = std::move(pair);
  for (Resource* const part : parts.all()) {
    if (part != nullptr) depend_on(*part);
  }
  for (Resource* const part : parts_.all()) {
    if (part != nullptr) stop_depending_on(*part);
  }
  count_queues(-1);
  parts_ = parts;
  attributes_ = attributes;
  count_queues(1);
  attributes_.ep_transport_specific_count = attributes_.ep_provider_specific_count = 0;
  attributes_.ep_transport_specific = attributes_.ep_provider_specific = nullptr;
  ibv_qp* const queues = pair_ ? pair_->verbs() : nullptr;
  receive_queue_ = parts.receives != nullptr && parts.shared_queue == nullptr ? queues : nullptr;
  request_queue_ = parts.requests != nullptr ? queues : nullptr;
  requests_ = std::move(requests);
  retired_ = posted_;
  last_is_signalled_ = true;
  pending_receives_ = 0;
  return DAT_SUCCESS;
}

void Endpoint::count_queues(int change) const {
  const bool is_solicited = attributes_.recv_completion_flags == DAT_COMPLETION_SOLICITED_WAIT_FLAG;
  if (parts_.receives != nullptr) parts_.receives->count_queue(is_solicited, change);
  if (parts_.requests != nullptr) parts_.requests->count_queue(false, change);
}

DAT_RETURN Endpoint::modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& changes) {
  if ((mask & ~kChangeable) != 0) return bad_argument(2, "a field cannot be changed");
  if (connection_ || state_ == DAT_EP_STATE_DISCONNECTED) return wrong_state();
  DAT_EP_PARAM wanted;
  describe(wanted);
  const DAT_EP_PARAM before = wanted;
  if ((mask & DAT_EP_FIELD_PZ_HANDLE) != 0) wanted.pz_handle = changes.pz_handle;
  if ((mask & DAT_EP_FIELD_RECV_EVD_HANDLE) != 0) wanted.recv_evd_handle = changes.recv_evd_handle;
  if ((mask & DAT_EP_FIELD_REQUEST_EVD_HANDLE) != 0) {
    wanted.request_evd_handle = changes.request_evd_handle;
  }
  if ((mask & DAT_EP_FIELD_CONNECT_EVD_HANDLE) != 0) {
    wanted.connect_evd_handle = changes.connect_evd_handle;
  }
  merge_attributes(mask, changes.ep_attr, wanted.ep_attr);
  Parts parts;
  if (const DAT_RETURN status = find_parts(adapter(), wanted, parts)) return status;
  if (pending_receives_ == 0) return configure(parts, wanted.ep_attr);

  // A new queue pair would lose the receives, so only what the connection goes by can change.
  DAT_EP_ATTR kept = before.ep_attr;
  kept.max_rdma_read_in = wanted.ep_attr.max_rdma_read_in;
  kept.max_rdma_read_out = wanted.ep_attr.max_rdma_read_out;
  if (parts.all() != parts_.all() ||
      std::memcmp(&kept, &wanted.ep_attr, offsetof(DAT_EP_ATTR, ep_transport_specific_count)) !=
          0) {
    return bad_state(DAT_INVALID_STATE_EP_EVD_RECV, "receives have been posted");
  }
  attributes_ = kept;
  return DAT_SUCCESS;
}

DAT_RETURN Endpoint::reset() {
  if (state_ == DAT_EP_STATE_UNCONNECTED) return DAT_SUCCESS;
  if (state_ != DAT_EP_STATE_DISCONNECTED) return wrong_state();
  const DAT_RETURN status = configure(Parts{parts_}, DAT_EP_ATTR{attributes_});
  if (status == DAT_SUCCESS) state_ = DAT_EP_STATE_UNCONNECTED;
  return status;
}

DAT_EP_STATE Endpoint::state() const {
  const DAT_EP_STATE state = state_;
  // Each state that an endpoint with no zone can be in is followed by its twin.
  return pair_ ? state : static_cast<DAT_EP_STATE>(state + 1);
}

DAT_RETURN Endpoint::wrong_state() const {
  constexpr DAT_RETURN_SUBTYPE kByState[] = {
      DAT_INVALID_STATE_EP_UNCONNECTED,     DAT_INVALID_STATE_EP_UNCONFIGURED,
      DAT_INVALID_STATE_EP_RESERVED,        DAT_INVALID_STATE_EP_UNCONFRESERVED,
      DAT_INVALID_STATE_EP_PASSCONNPENDING, DAT_INVALID_STATE_EP_UNCONFPASSIVE,
      DAT_INVALID_STATE_EP_ACTCONNPENDING,  DAT_INVALID_STATE_EP_TENTCONNPENDING,
      DAT_INVALID_STATE_EP_UNCONFTENTATIVE, DAT_INVALID_STATE_EP_CONNECTED,
      DAT_INVALID_STATE_EP_DISCPENDING,     DAT_INVALID_STATE_EP_DISCONNECTED,
      DAT_INVALID_STATE_EP_COMPLPENDING};
  return bad_state(kByState[state()], "the endpoint is not in a state for that");
}

DAT_COUNT Endpoint::pending_receives() const {
  absorb();
  return parts_.shared_queue != nullptr ? DAT_VALUE_UNKNOWN : pending_receives_.load();
}

bool Endpoint::has_pending_requests() {
  absorb();
  const std::lock_guard guard{posting_};
  return posted_ != retired_;
}

void Endpoint::describe(DAT_EP_PARAM& param) {
  param = {.ia_handle = adapter().handle(),
           .ep_state = state(),
           .comm = {local_.native()->sa_family, SOCK_STREAM, IPPROTO_TCP},
           .local_ia_address_ptr = local_.native(),
           .local_port_qual = local_.port(),
           .remote_ia_address_ptr = remote_.native(),
           .remote_port_qual = remote_.port(),
           .pz_handle = handle_of(parts_.zone),
           .recv_evd_handle = handle_of(parts_.receives),
           .request_evd_handle = handle_of(parts_.requests),
           .connect_evd_handle = handle_of(parts_.connections),
           .srq_handle = handle_of(parts_.shared_queue),
           .ep_attr = attributes_};
}

void Endpoint::absorb() const {
  for (Dispatcher* const each : {parts_.requests, parts_.receives}) {
    if (each != nullptr) each->absorb();
  }
}

// Receives that a shared queue has given it complete, and so are not lost.
void Endpoint::close() {
  alarm_.reset();
  if (connection_) pair_->flush();
  connection_.reset();
  absorb();
  pair_.reset();
  count_queues(-1);
}

void Endpoint::on_async_event(ibv_event_type type) {
  if (type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
      type == IBV_EVENT_QP_ACCESS_ERR) {
    on_broken();
  }
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

namespace {

DAT_RETURN create_endpoint(DAT_IA_HANDLE ia, DAT_EP_PARAM wanted, const DAT_EP_ATTR* attributes,
                           DAT_EP_HANDLE* ep) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    if (ep == nullptr) return bad_argument(7, "there is nowhere to put the handle");
    wanted.ep_attr = attributes != nullptr ? *attributes : Endpoint::default_attributes(adapter);
    return Endpoint::create(adapter, wanted, *ep);
  });
}

}  // namespace

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receives,
                         DAT_EVD_HANDLE requests, DAT_EVD_HANDLE connections,
                         const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep) {
  return create_endpoint(ia,
                         {.pz_handle = pz,
                          .recv_evd_handle = receives,
                          .request_evd_handle = requests,
                          .connect_evd_handle = connections},
                         attributes, ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receives,
                                  DAT_EVD_HANDLE requests, DAT_EVD_HANDLE connections,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                  DAT_EP_HANDLE* ep) {
  if (srq == DAT_HANDLE_NULL) return bad_handle(DAT_INVALID_HANDLE_SRQ);
  return create_endpoint(ia,
                         {.pz_handle = pz,
                          .recv_evd_handle = receives,
                          .request_evd_handle = requests,
                          .connect_evd_handle = connections,
                          .srq_handle = srq},
                         attributes, ep);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param) {
  return query<Endpoint>(ep, mask, DAT_EP_FIELD_ALL, param);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
  return with<Endpoint>(ep, [&](Endpoint& endpoint) {
    return param != nullptr ? endpoint.modify(mask, *param) : bad_argument(3, "it is null");
  });
}

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle,
                             DAT_BOOLEAN* requests_idle) {
  return with<Endpoint>(ep, [&](Endpoint& endpoint) -> DAT_RETURN {
    if (state != nullptr) *state = endpoint.state();
    if (receives_idle != nullptr) *receives_idle = DAT_BOOLEAN(endpoint.pending_receives() <= 0);
    if (requests_idle != nullptr) *requests_idle = DAT_BOOLEAN(!endpoint.has_pending_requests());
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span) {
  return with<Endpoint>(ep, [&](Endpoint& endpoint) -> DAT_RETURN {
    const DAT_COUNT pending = endpoint.pending_receives();
    if (buffers != nullptr) *buffers = pending;
    if (span != nullptr) *span = pending;
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard) {
  return with<Endpoint>(ep, [&](Endpoint&) -> DAT_RETURN {
    const bool sets_none = soft == DAT_WATERMARK_INFINITE && hard == DAT_WATERMARK_INFINITE;
    return sets_none ? 0 : unsupported("verbs has no high watermarks");
  });
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep) {
  return with<Endpoint>(ep, [](Endpoint& endpoint) { return endpoint.reset(); });
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep) {
  return free_unused<Endpoint>(ep, DAT_INVALID_STATE_EP_RESERVED);
}
