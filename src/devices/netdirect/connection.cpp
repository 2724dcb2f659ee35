#include "netdirect/connection.h"

#include <algorithm>

#include "common/port.h"
#include "netdirect/qp.h"
#include "private/ip_header.h"
#include "support/log.h"

namespace anyverbs::netdirect {
namespace {

using Kind = table::Event::Kind;

// The provider's own retries are not ours to choose or to see. These are what queries report.
constexpr std::uint8_t kNominalRetries = 7;
constexpr std::uint8_t kNominalTimeout = 14;

}  // namespace

// Releasing the connector ends a connection, but need not answer a request.
Connection::~Connection() {
  if (state_ == State::kRequested || state_ == State::kReplied) static_cast<void>(reject({}));
  // Else it would hold its sends for ever.
  if (Qp* const pair = qp(); pair != nullptr && state_ == State::kCompleting) pair->fail();
}

Qp* Connection::qp() const {
  return adapter_.switchboard().with_context(std::bit_cast<void*>(qp_));
}

table::Offer Connection::peer_offer() const {
  const auto depth = [](ULONG limit) { return static_cast<std::uint8_t>(std::min(limit, 255UL)); };
  return {.qp_number = kUnknownQp,
          .responder_resources = depth(reads_.inbound),
          .initiator_depth = depth(reads_.outbound)};
}

// Returns the private data to send.
Result<std::vector<std::byte>> Connection::adopt(std::uint32_t qp_number, Greeting kind,
                                                 table::PrivateData data) {
  const ND2_ADAPTER_INFO& info = adapter_.info();
  const ULONG room = kind == Greeting::kRequest ? info.MaxCallerData : info.MaxCalleeData;
  if (data.size() > room) {
    log(LogLevel::kWarn, "%s carries %lu bytes of private data here", adapter_.verbs()->name, room);
    return invalid("the private data is longer than the adapter carries");
  }
  Qp* const pair = adapter_.switchboard().with_number(qp_number);
  if (pair == nullptr || pair->rendezvous() != nullptr) {
    return invalid("NetworkDirect connects only an unconnected queue pair of the same device");
  }
  qp_ = pair->tag();
  if (kind == Greeting::kReply) pair->agree(terms_);
  return pair->greeting(kind, data);
}

Status Connection::connect(const os::SocketAddress& peer, const table::Offer& offer,
                           table::PrivateData data, table::Handler handler) {
  const auto greeting = adopt(offer.qp_number, Greeting::kRequest, data);
  if (!greeting) return greeting.error();
  handler_ = handler;
  if (path_.traffic_class != 0) log(LogLevel::kWarn, "NetworkDirect cannot set a type of service");
  connector_->connect(qp()->sender(), peer, {offer.responder_resources, offer.initiator_depth},
                      *greeting, [this](HRESULT status) { on_reply(status); });
  return {};
}

void Connection::on_reply(HRESULT status) {
  if (status != ND_SUCCESS) return on_failure(status);
  std::vector<std::byte> data = connector_->private_data(table::kReplyPrivateBytes);
  const Terms terms = Terms::take(Greeting::kReply, data);
  if (Qp* const pair = qp()) pair->agree(terms);
  reads_ = connector_->read_limits();
  state_ = State::kReplied;
  report({.kind = Kind::kReply, .offer = peer_offer(), .private_data = data});
}

// One status stands for every reason to reject. Only a program's refusal can have brought data.
void Connection::on_failure(HRESULT status) {
  const bool was_answered = std::exchange(state_, State::kOver) != State::kConnecting;
  if (Qp* const pair = qp(); pair != nullptr && was_answered) pair->fail();
  if (status != ND_CONNECTION_REFUSED && status != ND_CONNECTION_ABORTED) {
    log(LogLevel::kWarn, "the connection to %s failed: NetworkDirect status 0x%08lX",
        os::to_text(path_.remote).data(), status);
    return report({.kind = Kind::kUnreachable});
  }
  const std::vector<std::byte> data = status == ND_CONNECTION_ABORTED
                                          ? std::vector<std::byte>(table::kRejectPrivateBytes)
                                          : connector_->private_data(table::kRejectPrivateBytes);
  const bool by_program =
      was_answered || std::ranges::any_of(data, [](std::byte one) { return one != std::byte{}; });
  report({.kind = Kind::kRejected,
          .status = by_program ? table::kRejectByConsumer : table::kRejectNoListener,
          .private_data = data});
}

Status Connection::confirm() {
  if (state_ != State::kReplied) return invalid("the connection has no reply to confirm");
  connector_->complete([this](HRESULT status) { on_completed(status); });
  state_ = State::kCompleting;
  return {};
}

void Connection::on_request(Adapter& adapter, const os::SocketAddress& local,
                            std::uint64_t service_id, table::Listener listener,
                            std::unique_ptr<Connector> request) {
  const Result<os::SocketAddress> peer = request->peer();
  std::vector<std::byte> data =
      request->private_data(table::kRequestPrivateBytes - table::IpHeader::kBytes);
  const table::Path path{.local = local.address(),
                         .remote = peer->address(),
                         .mtu = adapter.description().port().active_mtu};
  auto connection = std::make_unique<Connection>(adapter, std::move(request), path);
  connection->state_ = State::kRequested;
  if (!peer) return;
  connection->owes_established_ = true;
  connection->terms_ = Terms::take(Greeting::kRequest, data);
  connection->reads_ = connection->connector_->read_limits();

  // The provider has taken off the header that librdmacm expects.
  const std::vector<std::byte> whole = table::behind({path.remote, path.local, peer->port()}, data);
  connection->handler_ =
      listener.on_request(listener.user, reinterpret_cast<table::Connection*>(connection.get()),
                          {.service_id = service_id,
                           .interface = local.is_v4() ? 0 : local.v6.sin6_scope_id,
                           .path = path,
                           .offer = connection->peer_offer(),
                           .private_data = whole});
  if (connection->handler_.on_event != nullptr) static_cast<void>(connection.release());
}

Status Connection::accept(const table::Offer& offer, table::PrivateData data) {
  if (state_ != State::kRequested) return invalid("the connection has no request to accept");
  const auto greeting = adopt(offer.qp_number, Greeting::kReply, data);
  if (!greeting) return greeting.error();
  reads_ = {offer.responder_resources, offer.initiator_depth};
  connector_->accept(qp()->receiver(), reads_, *greeting,
                     [this](HRESULT status) { on_completed(status); });
  state_ = State::kCompleting;
  return {};
}

void Connection::on_completed(HRESULT status) {
  if (state_ != State::kCompleting) return;
  if (status != ND_SUCCESS) return on_failure(status);
  state_ = State::kEstablished;
  if (Qp* const pair = qp()) pair->connected();
  connector_->await_disconnect([this](HRESULT /*however*/) {
    if (state_ != State::kEstablished) return;
    state_ = State::kPeerHasLeft;
    report({.kind = Kind::kDisconnectRequest});
  });
  if (std::exchange(owes_established_, false)) report({.kind = Kind::kEstablished});
}

// The provider cannot be told, so sends stay held until it sees for itself.
Status Connection::notify_established() {
  if (state_ != State::kCompleting && state_ != State::kEstablished) {
    return invalid("the connection has not been accepted");
  }
  if (!std::exchange(owes_established_, false))
    return Error{Errc::kBusy, "it is established already"};
  report({.kind = Kind::kEstablished});
  return {};
}

Status Connection::reject(table::PrivateData data) {
  if (state_ != State::kRequested && state_ != State::kReplied) {
    return invalid("the connection has no request or reply to reject");
  }
  if (data.size() > adapter_.info().MaxCalleeData) {
    return invalid("the private data is longer than the adapter carries");
  }
  const Status rejected = connector_->reject(data);
  if (rejected) state_ = State::kOver;
  return rejected;
}

Result<table::QpAttributes> Connection::qp_attributes(ibv_qp_state state) const {
  if (state_ > State::kEstablished) return invalid("the connection has ended");
  if (state != IBV_QPS_INIT && state_ == State::kConnecting) {
    return invalid("the peer has not replied yet");
  }
  const table::Offer agreed = peer_offer();
  table::QpAttributes change{.values = {.qp_state = state}, .mask = IBV_QP_STATE};
  ibv_qp_attr& values = change.values;
  switch (state) {
    case IBV_QPS_INIT:
      change.mask |= IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
      values.port_num = kOnlyPort;
      values.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
      if (agreed.responder_resources != 0) values.qp_access_flags |= IBV_ACCESS_REMOTE_READ;
      return change;
    case IBV_QPS_RTR:
      change.mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
      values.ah_attr = {.grh = {.dgid = std::bit_cast<ibv_gid>(path_.remote),
                                .sgid_index = *adapter_.description().index_of(path_.local),
                                .hop_limit = path_.hop_limit},
                        .is_global = 1,
                        .port_num = kOnlyPort};
      values.path_mtu = path_.mtu;
      values.dest_qp_num = kUnknownQp;
      values.max_dest_rd_atomic = agreed.responder_resources;
      return change;
    case IBV_QPS_RTS:
      change.mask |= IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                     IBV_QP_MAX_QP_RD_ATOMIC;
      values.timeout = kNominalTimeout;
      values.retry_cnt = kNominalRetries;
      values.max_rd_atomic = agreed.initiator_depth;
      return change;
    default: return invalid("a connection implies attributes for INIT, RTR and RTS only");
  }
}

Status Connection::disconnect() {
  if (state_ < State::kCompleting || state_ == State::kOver) {
    return invalid("the connection is not established");
  }
  const bool peer_was_first = state_ == State::kPeerHasLeft;
  connector_->disconnect(
      [this, peer_was_first](HRESULT status) { on_disconnected(status, peer_was_first); });
  state_ = State::kOver;
  return {};
}

// NetworkDirect keeps its time-wait to itself.
void Connection::on_disconnected(HRESULT status, bool peer_was_first) {
  if (Qp* const pair = qp()) pair->fail();
  if (!peer_was_first) {
    report({.kind = status == ND_IO_TIMEOUT ? Kind::kDisconnectTimedOut : Kind::kDisconnectReply});
  }
  report({.kind = Kind::kTimewaitOver});
}

}  // namespace anyverbs::netdirect
