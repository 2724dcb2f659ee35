// What the consumer does with a connector.
#include "ndk/connector.h"

#include <algorithm>
#include <bit>

#include "base/ip_header.h"
#include "ndk/adapter.h"
#include "ndk/listener.h"
#include "ndk/queue_pair.h"

namespace anyverbs::ndk {
namespace {

// As Linux's rdma_cm has them.
constexpr std::uint8_t kHopLimit = 64;
constexpr cm::Exponent kPacketLifetime = 16;
constexpr cm::Exponent kResponseTime = 20;
constexpr std::uint8_t kMessageRetries = 15;
constexpr std::uint8_t kMostRetries = 7;

wire::Bytes bytes_at(const void* data, ULONG size) {
  return {static_cast<const std::byte*>(data), size};
}

}  // namespace

const NDK_CONNECTOR_DISPATCH Connector::kDispatch{close_entry,
                                                  no_extension,
                                                  Locked<&Connector::connect>::call,
                                                  Locked<&Connector::connect_shared>::call,
                                                  Locked<&Connector::complete_connect>::call,
                                                  Locked<&Connector::accept>::call,
                                                  Locked<&Connector::reject>::call,
                                                  Locked<&Connector::give_data>::call,
                                                  Locked<&Connector::give_local_address>::call,
                                                  Locked<&Connector::give_peer_address>::call,
                                                  Locked<&Connector::disconnect>::call};

Connector::Connector(Adapter& adapter) : Faced{adapter.host(), &adapter} {}

NTSTATUS Connector::wrong_state() const {
  return state_ == State::kAbandoned ? STATUS_CONNECTION_ABORTED : STATUS_CONNECTION_INVALID;
}

NTSTATUS Connector::check(const Wish& wish, ULONG most_data, QueuePair*& pair) const {
  pair = QueuePair::of(wish.qp, adapter());
  if (pair == nullptr || !wish.done || (wish.data.data() == nullptr && !wish.data.empty())) {
    return STATUS_INVALID_PARAMETER;
  }
  if (wish.data.size() > most_data) return STATUS_INVALID_BUFFER_SIZE;
  return pair->is_unused() ? STATUS_SUCCESS : STATUS_CONNECTION_ACTIVE;
}

void Connector::take(QueuePair& pair) {
  pair_ = &pair;
  pair.set_connector(this);
  succeed(pair);
}

cm::Offer Connector::offer(const QueuePair& pair, ULONG reads_in, ULONG reads_out) const {
  return {.qp_number = pair.number(),
          .starting_psn = wire::Psn{host().random()}.bits(),
          .responder_resources =
              static_cast<std::uint8_t>(std::min(reads_in, kLimits.MaxInboundReadLimit)),
          .initiator_depth =
              static_cast<std::uint8_t>(std::min(reads_out, kLimits.MaxOutboundReadLimit)),
          .retry_count = kMostRetries,
          .rnr_retry_count = kMostRetries,
          .flow_control = true,
          .srq = pair.setup().shared_queue != nullptr};
}

NTSTATUS Connector::call(const Endpoint& source, const SOCKADDR* peer, ULONG peer_bytes,
                         const Wish& wish) {
  QueuePair* pair = nullptr;
  if (const NTSTATUS status = check(wish, kLimits.MaxCallerData, pair)) return status;
  const std::optional<Endpoint> remote = Endpoint::from(peer, peer_bytes);
  if (!remote || remote->address.is_unspecified() || remote->address.is_multicast() ||
      remote->address.is_v4() != source.address.is_v4()) {
    return STATUS_INVALID_ADDRESS;
  }
  const Ports& ports = host().ports();
  std::uint32_t interface_index = adapter().interface_index();
  for (const Endpoint* const each : {&*remote, &source}) {
    if (interface_index == 0 && each->address.is_v6_link_local()) interface_index = each->scope;
  }
  const LocalAddress* const own = source.address.is_unspecified()
                                      ? ports.nearest(remote->address, interface_index)
                                      : ports.find(source.address, interface_index);
  if (own == nullptr) return STATUS_NETWORK_UNREACHABLE;

  std::array<std::byte, cm::private_bytes(cm::Kind::kReq)> data{};
  const IpHeader header{own->address, remote->address, source.port};
  std::ranges::copy(wish.data, std::ranges::copy(header.encode(), data.begin()).out);
  const bool is_scoped = own->address.is_v6_link_local() || remote->address.is_v6_link_local();
  const std::uint32_t scope = is_scoped ? own->interface_index : 0;
  const cm::Terms terms{.route = {own->address, remote->address, scope, 0, kHopLimit},
                        .service_id = kTcpServices + remote->port,
                        .mtu = static_cast<std::uint8_t>(std::countr_zero(own->roce_mtu / 128)),
                        .packet_lifetime = kPacketLifetime,
                        .response_time = kResponseTime,
                        .retries = kMessageRetries,
                        .awaits_listener = true};
  const Result<cm::Connection*> made = host().machine().connect(
      *this, terms, host().identity(), offer(*pair, wish.reads_in, wish.reads_out), data);
  if (!made) return status_of(made.error());
  connection_ = *made;
  take(*pair);
  local_ = {own->address, source.port, scope};
  remote_ = *remote;
  pending_ = wish.done;
  state_ = State::kConnecting;
  return STATUS_PENDING;
}

NTSTATUS Connector::connect(NDK_QP* qp, SOCKADDR* source, ULONG source_bytes, SOCKADDR* peer,
                            ULONG peer_bytes, ULONG reads_in, ULONG reads_out, void* data,
                            ULONG data_bytes, NDK_FN_REQUEST_COMPLETION done, void* context) {
  if (state_ != State::kIdle) return STATUS_INVALID_DEVICE_STATE;
  NTSTATUS status = claim_port(adapter(), source, source_bytes, claim_);
  if (status != STATUS_SUCCESS) return status;
  status = call(claim_.endpoint, peer, peer_bytes,
                {qp,
                 reads_in,
                 reads_out,
                 bytes_at(data, data_bytes),
                 {.with_status = done, .context = context}});
  if (status != STATUS_PENDING) claim_.hook.unlink();
  return status;
}

NTSTATUS Connector::connect_shared(NDK_QP* qp, NDK_SHARED_ENDPOINT* source, SOCKADDR* peer,
                                   ULONG peer_bytes, ULONG reads_in, ULONG reads_out, void* data,
                                   ULONG data_bytes, NDK_FN_REQUEST_COMPLETION done,
                                   void* context) {
  if (state_ != State::kIdle) return STATUS_INVALID_DEVICE_STATE;
  SharedEndpoint* const shared = SharedEndpoint::of(source, adapter());
  if (shared == nullptr) return STATUS_INVALID_PARAMETER;
  const std::optional<Endpoint> remote = Endpoint::from(peer, peer_bytes);
  bool is_taken = false;
  shared->callers().for_each([&](const Connector& each) { is_taken |= each.remote_ == remote; });
  if (is_taken) return STATUS_ADDRESS_ALREADY_EXISTS;
  const NTSTATUS status = call(shared->endpoint(), peer, peer_bytes,
                               {qp,
                                reads_in,
                                reads_out,
                                bytes_at(data, data_bytes),
                                {.with_status = done, .context = context}});
  if (status != STATUS_PENDING) return status;
  succeed(*shared);
  shared->callers().push(in_shared_endpoint_);
  return status;
}

NTSTATUS Connector::complete_connect(NDK_FN_DISCONNECT_EVENT_CALLBACK on_disconnect,
                                     void* disconnect_context, NDK_FN_REQUEST_COMPLETION, void*) {
  if (state_ != State::kReplied) return wrong_state();
  const cm::Offer& ours = connection_->local.offer;
  NTSTATUS status =
      pair_->connect(*connection_, ours.starting_psn, ours.responder_resources, reads_out_);
  if (status == STATUS_SUCCESS && !host().machine().confirm(*connection_, {})) {
    status = STATUS_CONNECTION_ABORTED;
  }
  if (status != STATUS_SUCCESS) {
    cancel();
    return status;
  }
  on_disconnect_ = {.plain = on_disconnect, .context = disconnect_context};
  state_ = State::kConnected;
  return STATUS_SUCCESS;
}

NTSTATUS Connector::accept(NDK_QP* qp, ULONG reads_in, ULONG reads_out, void* data,
                           ULONG data_bytes, NDK_FN_DISCONNECT_EVENT_CALLBACK on_disconnect,
                           void* disconnect_context, NDK_FN_REQUEST_COMPLETION done,
                           void* context) {
  if (state_ != State::kRequested) return wrong_state();
  const Wish wish{qp,
                  reads_in,
                  reads_out,
                  bytes_at(data, data_bytes),
                  {.with_status = done, .context = context}};
  QueuePair* pair = nullptr;
  if (const NTSTATUS status = check(wish, kLimits.MaxCalleeData, pair)) return status;
  const cm::Offer ours =
      offer(*pair, std::min<ULONG>(reads_in, reads_in_), std::min<ULONG>(reads_out, reads_out_));
  take(*pair);
  NTSTATUS status = pair->connect(*connection_, ours.starting_psn, ours.responder_resources,
                                  ours.initiator_depth);
  if (status == STATUS_SUCCESS &&
      !host().machine().accept(*connection_, host().identity(), ours, wish.data)) {
    status = STATUS_CONNECTION_ABORTED;
  }
  if (status != STATUS_SUCCESS) {
    cancel();
    return status;
  }
  on_disconnect_ = {.plain = on_disconnect, .context = disconnect_context};
  pending_ = wish.done;
  state_ = State::kAccepting;
  return STATUS_PENDING;
}

NTSTATUS Connector::reject(void* data, ULONG data_bytes) {
  if (state_ != State::kRequested && state_ != State::kReplied) return wrong_state();
  if (data == nullptr && data_bytes != 0) return STATUS_INVALID_PARAMETER;
  if (data_bytes > kLimits.MaxCalleeData) return STATUS_INVALID_BUFFER_SIZE;
  const Status sent =
      host().machine().reject(*connection_, cm::kRejectByConsumer, bytes_at(data, data_bytes));
  end(State::kAbandoned, STATUS_SUCCESS);
  return sent ? STATUS_SUCCESS : STATUS_CONNECTION_ABORTED;
}

// It fills a buffer that is too small. With none, it only gives the size.
NTSTATUS Connector::give_data(ULONG* reads_in, ULONG* reads_out, void* data, ULONG* data_bytes) {
  if (!has_heard_) return STATUS_CONNECTION_INVALID;
  if (data_bytes == nullptr || (data == nullptr && *data_bytes != 0))
    return STATUS_INVALID_PARAMETER;
  if (reads_in != nullptr) *reads_in = reads_in_;
  if (reads_out != nullptr) *reads_out = reads_out_;
  const ULONG room = std::exchange(*data_bytes, data_bytes_);
  if (data == nullptr) return STATUS_SUCCESS;
  std::memcpy(data, data_.data(), std::min(room, data_bytes_));
  return room < data_bytes_ ? STATUS_BUFFER_TOO_SMALL : STATUS_SUCCESS;
}

NTSTATUS Connector::give_local_address(SOCKADDR* address, ULONG* bytes) {
  return state_ != State::kIdle ? local_.give(address, bytes) : STATUS_CONNECTION_INVALID;
}

NTSTATUS Connector::give_peer_address(SOCKADDR* address, ULONG* bytes) {
  return state_ != State::kIdle ? remote_.give(address, bytes) : STATUS_CONNECTION_INVALID;
}

// The queue pair is flushed only once the peer has answered, so what is under way can still arrive.
NTSTATUS Connector::disconnect(NDK_FN_REQUEST_COMPLETION done, void* context) {
  if (state_ != State::kConnected && state_ != State::kPeerLeft) return STATUS_CONNECTION_INVALID;
  if (done == nullptr) return STATUS_INVALID_PARAMETER;
  const bool sent = static_cast<bool>(host().machine().disconnect(*connection_, {}));
  if (state_ == State::kPeerLeft || !sent) {
    end(State::kOver, STATUS_SUCCESS);
    return STATUS_SUCCESS;
  }
  pending_ = {.with_status = done, .context = context};
  state_ = State::kDisconnecting;
  return STATUS_PENDING;
}

}  // namespace anyverbs::ndk
