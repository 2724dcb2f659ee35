#include "common/connection.h"

#include <algorithm>
#include <cerrno>

namespace anyverbs::frontend {
namespace {

constexpr int kResolveTimeoutMs = 2000;

int errno_if(int result) { return result != 0 ? errno : 0; }

// One channel serves every id, for as long as there is any.
std::shared_ptr<CmEvents> shared_events() {
  static auto* const current = new std::weak_ptr<CmEvents>;
  std::shared_ptr<CmEvents> events = current->lock();
  if (!events) *current = events = std::make_shared<CmEvents>();
  return events;
}

rdma_conn_param offer(const QueuePair* pair, const Terms& terms, Bytes data) {
  return {.private_data = data.data(),
          .private_data_len = static_cast<std::uint8_t>(data.size()),
          .responder_resources = terms.responder_resources,
          .initiator_depth = terms.initiator_depth,
          .flow_control = terms.flow_control,
          .retry_count = terms.retry_count,
          .rnr_retry_count = terms.rnr_retry_count,
          .srq = pair != nullptr && pair->verbs()->srq != nullptr,
          .qp_num = pair != nullptr ? pair->verbs()->qp_num : 0};
}

}  // namespace

int Connection::create(const IdOptions& options, std::unique_ptr<Connection>& created) {
  auto connection = std::make_unique<Connection>();
  connection->events_ = shared_events();
  connection->is_raw_ = options.raw_service.has_value();
  const int error = connection->events_->create_id(*connection, options, connection->id_);
  if (error == 0) created = std::move(connection);
  return error;
}

std::uint64_t Connection::device_guid() const {
  return id_->verbs != nullptr ? ibv_get_device_guid(id_->verbs->device) : 0;
}

ibv_mtu Connection::mtu() const {
  const ibv_sa_path_rec* const path = id_->route.path_rec;
  return path != nullptr ? static_cast<ibv_mtu>(path->mtu) : IBV_MTU_1024;
}

int Connection::bind(Address address) {
  return errno_if(rdma_bind_addr(id_.get(), address.native()));
}

int Connection::listen(int backlog, RequestHandler handler) {
  if (rdma_listen(id_.get(), backlog) != 0) return errno;
  on_request_ = std::move(handler);
  state_ = State::kListening;
  return 0;
}

int Connection::connect(std::optional<Address> source, Address peer, const QueuePair* pair,
                        Terms terms, Bytes data) {
  if (state_ != State::kIdle || data.size() > UINT8_MAX) return EINVAL;
  our_data_.assign(data.begin(), data.end());
  if (rdma_resolve_addr(id_.get(), source ? source->native() : nullptr, peer.native(),
                        kResolveTimeoutMs) != 0) {
    return errno;
  }
  ours_ = within_device(terms);
  request_ = offer(pair, ours_, our_data_);
  state_ = State::kConnecting;
  return 0;
}

Terms Connection::within_device(Terms terms) const {
  ibv_device_attr limits{};
  if (id_->verbs == nullptr || ibv_query_device(id_->verbs, &limits) != 0) return terms;
  terms.responder_resources = std::min<int>(terms.responder_resources, limits.max_qp_rd_atom);
  terms.initiator_depth = std::min<int>(terms.initiator_depth, limits.max_qp_init_rd_atom);
  return terms;
}

int Connection::start(QueuePair& pair, Terms terms, Reception reception) {
  ibv_device_attr limits{};
  if (const int error = ibv_query_device(pair.verbs()->context, &limits)) return error;
  if (limits.atomic_cap == IBV_ATOMIC_NONE) reception.access &= ~IBV_ACCESS_REMOTE_ATOMIC;
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attributes{.qp_state = state};
    int mask = 0;
    if (rdma_init_qp_attr(id_.get(), &attributes, &mask) != 0) return errno;
    attributes.qp_access_flags = reception.access;
    attributes.max_dest_rd_atomic = terms.responder_resources;
    attributes.max_rd_atomic = terms.initiator_depth;
    attributes.min_rnr_timer = reception.rnr_timer;
    if (const int error = ibv_modify_qp(pair.verbs(), &attributes, mask)) return error;
  }
  return 0;
}

int Connection::send(anyverbs_cm_message message, Bytes data) {
  if (data.size() > UINT8_MAX) return EINVAL;
  message.private_data = data.data();
  message.private_data_len = static_cast<std::uint8_t>(data.size());
  return errno_if(anyverbs_cm_send(id_.get(), &message));
}

int Connection::finish_if(int error) {
  if (error == 0) state_ = State::kOver;
  return error;
}

int Connection::confirm(QueuePair& pair, Reception reception, Bytes data) {
  if (state_ != State::kReplied) return EINVAL;
  Terms agreed = ours_;
  agreed.initiator_depth = std::min(ours_.initiator_depth, theirs_.initiator_depth);
  int error = start(pair, agreed, reception);
  if (error == 0) {
    error = is_raw_ ? send({ANYVERBS_CM_RTU}, data) : errno_if(rdma_establish(id_.get()));
  }
  if (error == 0) state_ = State::kConnected;
  return error;
}

int Connection::accept(QueuePair& pair, Terms terms, Reception reception, Bytes data) {
  if (state_ != State::kRequested || data.size() > UINT8_MAX) return EINVAL;
  terms.responder_resources = std::min(terms.responder_resources, theirs_.responder_resources);
  terms.initiator_depth = std::min(terms.initiator_depth, theirs_.initiator_depth);
  ours_ = within_device(terms);
  if (const int error = start(pair, ours_, reception)) return error;
  rdma_conn_param reply = offer(&pair, ours_, data);
  if (rdma_accept(id_.get(), &reply) != 0) return errno;
  state_ = State::kAccepting;
  return 0;
}

int Connection::answer(std::uint32_t pair_number, std::uint32_t qkey, Bytes data) {
  if (state_ != State::kRequested) return EINVAL;
  return finish_if(send({ANYVERBS_CM_SIDR_REP, 0, pair_number, qkey}, data));
}

int Connection::reject(Bytes data, std::uint16_t reason) {
  if ((state_ != State::kRequested && state_ != State::kReplied) || data.size() > UINT8_MAX) {
    return EINVAL;
  }
  if (is_raw_) {
    const bool is_lookup = id_->qp_type == IBV_QPT_UD;
    return finish_if(send({is_lookup ? ANYVERBS_CM_SIDR_REP : ANYVERBS_CM_REJ, reason}, data));
  }
  return finish_if(
      errno_if(rdma_reject(id_.get(), data.data(), static_cast<std::uint8_t>(data.size()))));
}

int Connection::delay(std::uint8_t service_timeout, Bytes data) {
  return send({ANYVERBS_CM_MRA, service_timeout}, data);
}

int Connection::disconnect(Bytes data) {
  if (state_ != State::kConnected && state_ != State::kPeerLeft) return ENOTCONN;
  // A raw id fails this if the peer is no more, which is no failure to disconnect.
  const bool sent =
      is_raw_ ? send({ANYVERBS_CM_DISCONNECT}, data) == 0 : rdma_disconnect(id_.get()) == 0;
  state_ = state_ == State::kConnected && sent ? State::kDisconnecting : State::kOver;
  return 0;
}

int Connection::join(Address group) {
  return errno_if(rdma_join_multicast(id_.get(), group.native(), nullptr));
}

int Connection::leave(Address group) {
  return errno_if(rdma_leave_multicast(id_.get(), group.native()));
}

void Connection::hear(const rdma_cm_event& event) {
  const rdma_conn_param& peer = event.param.conn;
  const Bytes data = bytes_at(peer.private_data, peer.private_data_len);
  their_data_.assign(data.begin(), data.end());
  reason_ = event.status;
  if (id_->qp_type == IBV_QPT_UD) {
    datagram_peer_ = event.param.ud;
    datagram_peer_.private_data = nullptr;
  } else if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST ||
             event.event == RDMA_CM_EVENT_CONNECT_RESPONSE) {
    theirs_ = {peer.responder_resources, peer.initiator_depth, peer.retry_count,
               peer.rnr_retry_count, peer.flow_control != 0};
  }
}

void Connection::tell(News news) const {
  if (const Handler handler = handler_) handler(news);
}

void Connection::on_request(const rdma_cm_event& event) {
  Owned<rdma_cm_id> id{event.id};
  auto request = std::make_unique<Connection>();
  id->context = static_cast<EventTarget*>(request.get());
  request->events_ = events_;
  request->id_ = std::move(id);
  request->is_raw_ = is_raw_;
  request->state_ = State::kRequested;
  request->hear(event);
  const RequestHandler handler = on_request_;
  handler(std::move(request));
}

void Connection::on_cm_event(const rdma_cm_event& event) {
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) return on_request(event);
  if (event.event == RDMA_CM_EVENT_TIMEWAIT_EXIT || event.event == RDMA_CM_EVENT_ADDR_CHANGE)
    return;
  hear(event);
  if (event.event == RDMA_CM_EVENT_MULTICAST_JOIN) return tell(News::kJoined);
  if (event.event == RDMA_CM_EVENT_MULTICAST_ERROR) return tell(News::kNotJoined);
  if (event.event == RDMA_CM_EVENT_USER) return tell(News::kDelayed);

  const bool has_left = event.event == RDMA_CM_EVENT_DISCONNECTED;
  // A peer can only disconnect from a connection that it counts as made.
  if (state_ == State::kAccepting && (has_left || event.event == RDMA_CM_EVENT_ESTABLISHED)) {
    state_ = State::kConnected;
    const std::weak_ptr<bool> lifeline = lifeline_;
    tell(News::kEstablished);
    if (!has_left || lifeline.expired()) return;
  }
  std::optional<News> news;
  if (state_ == State::kConnecting) {
    news = on_connect_event(event);
  } else if (state_ == State::kConnected && has_left) {
    state_ = State::kPeerLeft;
    news = News::kPeerLeft;
  } else if (state_ == State::kDisconnecting) {
    state_ = State::kOver;
    news = News::kDisconnected;
  } else if (state_ != State::kIdle && state_ != State::kOver) {
    news = on_failure(event);
  }
  if (news) tell(*news);
}

std::optional<Connection::News> Connection::on_connect_event(const rdma_cm_event& event) {
  switch (event.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      if (rdma_resolve_route(id_.get(), kResolveTimeoutMs) == 0) return {};
      return on_failure({.event = RDMA_CM_EVENT_ROUTE_ERROR});
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      if (rdma_connect(id_.get(), &request_) == 0) return {};
      return on_failure({.event = RDMA_CM_EVENT_CONNECT_ERROR});
    case RDMA_CM_EVENT_CONNECT_RESPONSE: state_ = State::kReplied; return News::kReplied;
    case RDMA_CM_EVENT_ESTABLISHED: state_ = State::kOver; return News::kEstablished;
    default: return on_failure(event);
  }
}

std::optional<Connection::News> Connection::on_failure(const rdma_cm_event& event) {
  state_ = State::kOver;
  switch (event.event) {
    case RDMA_CM_EVENT_REJECTED: return News::kRefused;
    // A lookup's refusal comes this way, with the status that the peer gave.
    case RDMA_CM_EVENT_UNREACHABLE: return event.status > 0 ? News::kRefused : News::kNoAnswer;
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR: return News::kNoRoute;
    default: return News::kFailed;
  }
}

}  // namespace anyverbs::frontend
