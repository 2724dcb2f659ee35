// What befalls a connector: the peer's messages, its queue pair's failure, and its close.
#include <algorithm>

#include "ndk/adapter.h"
#include "ndk/connector.h"
#include "ndk/queue_pair.h"

namespace anyverbs::ndk {

void Connector::adopt(cm::Connection& request, std::uint16_t own_port, std::uint16_t peers_port,
                      wire::Bytes data) {
  const wire::Route& route = request.terms.route;
  connection_ = &request;
  local_ = {route.source, own_port, route.scope};
  remote_ = {route.destination, peers_port, route.scope};
  state_ = State::kRequested;
  hear(data);
}

// Consumers size their buffers by MaxCalleeData. Only a peer of another kind fills a reply beyond
// it.
void Connector::hear(wire::Bytes data) {
  if (data.size() > kLimits.MaxCalleeData &&
      std::ranges::all_of(data.subspan(kLimits.MaxCalleeData),
                          [](std::byte each) { return each == std::byte{}; })) {
    data = data.first(kLimits.MaxCalleeData);
  }
  data_bytes_ = static_cast<ULONG>(std::min(data.size(), data_.size()));
  std::copy_n(data.begin(), data_bytes_, data_.begin());
  const cm::Offer& theirs = connection_->remote.offer;
  const cm::Offer& ours = connection_->local.offer;
  const bool has_offered = !connection_->passive;
  reads_in_ = std::min<ULONG>(theirs.initiator_depth,
                              has_offered ? ours.responder_resources : kLimits.MaxInboundReadLimit);
  reads_out_ = std::min<ULONG>(theirs.responder_resources,
                               has_offered ? ours.initiator_depth : kLimits.MaxOutboundReadLimit);
  has_heard_ = true;
}

void Connector::complete(NTSTATUS status) {
  if (!pending_) return;
  pending_.status = status;
  completed_[completed_[0] ? 1 : 0] = std::exchange(pending_, {});
  owe_callback();
}

// A queue pair that has never been told of the peer can serve another connector.
void Connector::end(State next, NTSTATUS status) {
  state_ = next;
  in_shared_endpoint_.unlink();
  complete(status);
  if (pair_ == nullptr) return;
  QueuePair& pair = *std::exchange(pair_, nullptr);
  pair.set_connector(nullptr);
  if (!pair.is_unused()) pair.flush();
}

// The consumer decides when to flush.
void Connector::on_peer_left() {
  state_ = State::kPeerLeft;
  owes_disconnect_ = true;
  owe_callback();
}

// This comes from inside the engine, so the farewell must wait.
void Connector::on_broken() {
  owes_farewell_ = true;
  owe_callback();
}

// The peer counts the connection as made, so its RTU is late or lost.
void Connector::on_data() {
  if (state_ == State::kAccepting) static_cast<void>(host().machine().establish(*connection_));
}

void Connector::on_rejected(const cm::Message* rejection) {
  switch (state_) {
    case State::kConnected: return on_peer_left();
    case State::kPeerLeft: return;
    case State::kDisconnecting: return end(State::kOver, STATUS_SUCCESS);
    default:
      if (rejection != nullptr) hear(rejection->private_data);
      return end(State::kAbandoned, state_ == State::kConnecting ? STATUS_CONNECTION_REFUSED
                                                                 : STATUS_CONNECTION_ABORTED);
  }
}

void Connector::on_event(const cm::Event& event) {
  using enum cm::Event::Kind;
  switch (event.kind) {
    case kReply:
      hear(event.message->private_data);
      state_ = State::kReplied;
      return complete(STATUS_SUCCESS);
    case kEstablished: state_ = State::kConnected; return complete(STATUS_SUCCESS);
    case kRejected: return on_rejected(event.message);
    case kUnreachable: return end(State::kAbandoned, STATUS_IO_TIMEOUT);
    case kDisconnectRequest:
      // A peer can only disconnect from a connection that it counts as made.
      if (state_ == State::kAccepting) complete(STATUS_SUCCESS);
      if (state_ == State::kAccepting || state_ == State::kConnected) return on_peer_left();
      return state_ == State::kDisconnecting ? end(State::kOver, STATUS_SUCCESS) : void();
    case kDisconnectReply:
    case kDisconnectTimedOut:
      // The machine itself ends a connection that the peer has forgotten.
      if (state_ == State::kConnected) return on_peer_left();
      if (state_ != State::kDisconnecting) return;
      return end(State::kOver, event.kind == kDisconnectReply ? STATUS_SUCCESS : STATUS_IO_TIMEOUT);
    case kDelayed:
    case kTimewaitOver:
    case kLookupReply: return;
  }
}

Callback Connector::take_callback() {
  if (std::exchange(owes_farewell_, false) &&
      (state_ == State::kConnected || state_ == State::kAccepting)) {
    host().machine().hang_up(*connection_);
    state_ == State::kConnected ? on_peer_left()
                                : end(State::kAbandoned, STATUS_CONNECTION_ABORTED);
  }
  if (completed_[0]) return std::exchange(completed_[0], std::exchange(completed_[1], {}));
  return std::exchange(owes_disconnect_, false) ? std::exchange(on_disconnect_, {}) : Callback{};
}

void Connector::cancel() {
  if (connection_ != nullptr) host().machine().destroy(*std::exchange(connection_, nullptr));
  on_disconnect_ = {};
  end(State::kAbandoned, STATUS_CANCELLED);
}

}  // namespace anyverbs::ndk
