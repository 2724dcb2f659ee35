// How an endpoint connects and disconnects.
#include <algorithm>
#include <cerrno>

#include "adapter.h"
#include "endpoint.h"

namespace anyverbs::dapl {
namespace {

using frontend::Connection;

constexpr std::chrono::milliseconds kDrainPeriod{1};

}  // namespace

frontend::Terms Endpoint::terms() const {
  return {.responder_resources = static_cast<std::uint8_t>(attributes_.max_rdma_read_in),
          .initiator_depth = static_cast<std::uint8_t>(attributes_.max_rdma_read_out)};
}

DAT_RETURN Endpoint::connect(const frontend::Address& peer, DAT_TIMEOUT timeout,
                             frontend::Bytes data) {
  if (state() != DAT_EP_STATE_UNCONNECTED) return wrong_state();
  if (parts_.connections == nullptr) return bad_handle(DAT_INVALID_HANDLE_EVD_CONN);
  const std::optional<frontend::Address> source =
      adapter().device().address_toward(peer, adapter().address().gid());
  if (!source) {
    return frontend::refuse(failure(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                            "the adapter has no address of that family");
  }
  std::unique_ptr<frontend::Watch> alarm;
  if (const DWORD patience = Deadline{timeout}.milliseconds_left(); patience != INFINITE) {
    alarm = frontend::Watch::after(std::chrono::milliseconds{patience},
                                   [this] { end(DAT_CONNECTION_EVENT_TIMED_OUT); });
    if (!alarm) return status_of(ENOMEM);
  }
  std::unique_ptr<Connection> connection;
  int error = adapter().create_connection(connection);
  if (error == 0) error = connection->connect(source, peer, pair_.get(), terms(), data);
  if (error != 0) return status_of(error);

  connection_ = std::move(connection);
  connection_->on_news([this](Connection::News news) { on_news(news); });
  alarm_ = std::move(alarm);
  local_ = connection_->local();
  remote_ = peer;
  state_ = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
  return DAT_SUCCESS;
}

DAT_RETURN Endpoint::check_ready_to_accept(bool is_its_request) const {
  if (!pair_ || (state_ != DAT_EP_STATE_UNCONNECTED && !is_its_request)) return wrong_state();
  return parts_.connections != nullptr ? 0 : bad_handle(DAT_INVALID_HANDLE_EVD_CONN);
}

void Endpoint::accept(std::unique_ptr<Connection> request, frontend::Bytes data) {
  connection_ = std::move(request);
  connection_->on_news([this](Connection::News news) { on_news(news); });
  local_ = connection_->local();
  remote_ = connection_->remote();
  state_ = DAT_EP_STATE_COMPLETION_PENDING;
  if (connection_->accept(*pair_, terms(), {}, data) != 0) {
    end(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
  }
}

void Endpoint::on_news(Connection::News news) {
  using News = Connection::News;
  if (news == News::kReplied) return on_replied();
  if (news == News::kEstablished) {
    state_ = DAT_EP_STATE_CONNECTED;
    return tell(DAT_CONNECTION_EVENT_ESTABLISHED);
  }
  if (news == News::kPeerLeft) return end(DAT_CONNECTION_EVENT_DISCONNECTED);
  if (state_ == DAT_EP_STATE_COMPLETION_PENDING) {
    return end(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
  }
  if (state_ != DAT_EP_STATE_ACTIVE_CONNECTION_PENDING) return end(DAT_CONNECTION_EVENT_BROKEN);
  if (news == News::kRefused) return on_refused();
  end(news == News::kFailed ? DAT_CONNECTION_EVENT_NON_PEER_REJECTED
                            : DAT_CONNECTION_EVENT_UNREACHABLE);
}

void Endpoint::on_replied() {
  alarm_.reset();
  if (connection_->confirm(*pair_, {}) != 0) return end(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  local_ = connection_->local();
  state_ = DAT_EP_STATE_CONNECTED;
  tell(DAT_CONNECTION_EVENT_ESTABLISHED, connection_->their_data());
}

// A request that the peer's program never saw is refused with no mark.
void Endpoint::on_refused() {
  const std::vector<std::byte> data = connection_->their_data();
  if (connection_->reason() != Connection::kRefusedByProgram || data.size() < kRefusalMark.size() ||
      data.front() == std::byte{}) {
    return end(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  }
  end(DAT_CONNECTION_EVENT_PEER_REJECTED, frontend::Bytes{data}.subspan(kRefusalMark.size()));
}

// A failure that the program sees late may be of an earlier connection.
void Endpoint::on_broken() {
  if (connection_ && pair_->state() == IBV_QPS_ERR) {
    end(DAT_CONNECTION_EVENT_BROKEN);
  }
}

void Endpoint::tell(DAT_EVENT_NUMBER what, frontend::Bytes data) {
  std::ranges::copy(data, their_data_.begin());
  parts_.connections->post(what,
                           {.connect_event_data = {handle(), static_cast<DAT_COUNT>(data.size()),
                                                   data.empty() ? nullptr : their_data_.data()}});
}

// The peer's answer is not awaited: the connection manager repeats the farewell by itself.
void Endpoint::end(DAT_EVENT_NUMBER why, frontend::Bytes data) {
  alarm_.reset();
  pair_->flush();
  connection_->disconnect();
  connection_.reset();
  state_ = DAT_EP_STATE_DISCONNECTED;
  tell(why, data);
}

void Endpoint::end_once_drained() {
  if (has_pending_requests() && pair_->state() != IBV_QPS_ERR) {
    alarm_ = frontend::Watch::after(kDrainPeriod, [this] { end_once_drained(); });
    if (alarm_) return;
  }
  end(DAT_CONNECTION_EVENT_DISCONNECTED);
}

DAT_RETURN Endpoint::disconnect(bool graceful) {
  if (state_ == DAT_EP_STATE_DISCONNECTED) return DAT_SUCCESS;
  if (!connection_) return wrong_state();
  if (!graceful || state_ == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING ||
      state_ == DAT_EP_STATE_COMPLETION_PENDING) {
    end(DAT_CONNECTION_EVENT_DISCONNECTED);
  } else if (state_ == DAT_EP_STATE_CONNECTED) {
    // Only a later completion shows that a request which asked for none is done.
    ibv_send_wr nothing{.opcode = IBV_WR_RDMA_WRITE};
    if (!last_is_signalled_) post(nothing, kOwnRequest, {}, DAT_COMPLETION_DEFAULT_FLAG);
    state_ = DAT_EP_STATE_DISCONNECT_PENDING;
    last_is_signalled_ ? end_once_drained() : end(DAT_CONNECTION_EVENT_DISCONNECTED);
  }
  return DAT_SUCCESS;
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

namespace {

// `position` is that of the timeout among the call's arguments.
DAT_RETURN connect_to(DAT_EP_HANDLE ep, const sockaddr* address,
                      std::optional<DAT_CONN_QUAL> qualifier, int position, DAT_TIMEOUT timeout,
                      DAT_COUNT data_size, const void* data) {
  using anyverbs::frontend::Address;
  return with<Endpoint>(ep, [&](Endpoint& endpoint) -> DAT_RETURN {
    const std::optional<Address> peer = Address::from(address, sizeof(sockaddr_in6));
    if (!peer) {
      return anyverbs::frontend::refuse(failure(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED),
                                        "the address is neither IPv4 nor IPv6");
    }
    if (timeout == 0) return bad_argument(position, "the timeout is zero");
    const DAT_RETURN status = check_private_data(position + 1, data_size, data, kRequestDataBytes);
    if (status != DAT_SUCCESS) return status;
    return endpoint.connect(qualifier ? peer->with_port(port_of(*qualifier)) : *peer, timeout,
                            anyverbs::frontend::bytes_at(data, data_size));
  });
}

}  // namespace

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR peer, DAT_CONN_QUAL qualifier,
                          DAT_TIMEOUT timeout, DAT_COUNT data_size, const void* data,
                          DAT_QOS /*qos*/, DAT_CONNECT_FLAGS flags) {
  if ((flags & DAT_CONNECT_MULTIPATH_REQUIRED_FLAG) != 0) return unsupported("there is one path");
  return connect_to(ep, peer, qualifier, 4, timeout, data_size, data);
}

DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR peer, DAT_TIMEOUT timeout,
                                 DAT_COUNT data_size, const void* data) {
  return connect_to(ep, peer, {}, 3, timeout, data_size, data);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE model, DAT_TIMEOUT timeout,
                              DAT_COUNT data_size, const void* data, DAT_QOS /*qos*/) {
  return with<Endpoint>(model, [&](Endpoint& connected) {
    if (connected.state() != DAT_EP_STATE_CONNECTED) return connected.wrong_state();
    return connect_to(ep, connected.peer().native(), {}, 3, timeout, data_size, data);
  });
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
  return with<Endpoint>(ep, [&](Endpoint& endpoint) {
    if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG) {
      return bad_argument(2, "the flags are unknown");
    }
    return endpoint.disconnect(flags == DAT_CLOSE_GRACEFUL_FLAG);
  });
}
