#include "sockets/stream/socket.h"

#include "support/failure.h"

namespace anyverbs::sockets {

using State = Connection::State;

Connection* StreamSocket::connection() const {
  return connection_ && connection_->state() == State::kOpen ? connection_.get() : nullptr;
}

short StreamSocket::readiness() {
  if (listener_) return listener_->has_connection() ? kReadable : 0;
  if (!connection_) return kWritable | POLLHUP;
  return connection_->state() == State::kOpening ? 0 : connection_->readiness();
}

void StreamSocket::bind(const Place& own) {
  require(!id_ && !connection_, EINVAL);
  Owned<rdma_cm_id> id = create_stream_id(reactor_, *this, options);
  os::SocketAddress native = own.in_family(family);
  const ExpectedFailures of_ports_in_use;
  if (rdma_bind_addr(id.get(), &native.any) != 0) {
    // The connection manager says so too when a wildcard holds the port.
    const int error = errno;
    require(error != EADDRNOTAVAIL || own.port == 0 || !is_this_hosts(own.address), EADDRINUSE);
    throw Failure{error};
  }
  bound_ = Place::of(id->route.addr.src_addr);
  id_ = std::move(id);
}

void StreamSocket::listen(int backlog) {
  require(!connection_, EINVAL);
  if (!id_) bind(bound_.value_or(Place::wildcard(family)));
  std::unique_ptr<Listener> fresh =
      listener_ ? nullptr : std::make_unique<Listener>(reactor_, *id_, *this);
  try {
    (fresh ? fresh : listener_)->listen(backlog);
  } catch (const Failure& failure) {
    throw Failure{failure.error == EADDRNOTAVAIL ? EADDRINUSE : failure.error};
  }
  if (fresh) listener_ = std::move(fresh);
}

std::shared_ptr<StreamSocket> StreamSocket::accept() {
  require(listener_ != nullptr, EINVAL);
  if (!listener_->has_connection()) return nullptr;
  auto accepted = std::make_shared<StreamSocket>(reactor_, family);
  accepted->options = options;
  accepted->connection_ = listener_->take();
  accepted->connection_->report_to(*accepted);
  return accepted;
}

Count StreamSocket::connect(const Place& peer) {
  if (listener_) return -EISCONN;
  if (connection_) {
    if (connection_->state() == State::kOpening) return -EALREADY;
    if (connection_->state() == State::kOpen) {
      return std::exchange(outcome_is_due_, false) ? 0 : -EISCONN;
    }
    const int error = connection_->take_error();
    connection_.reset();
    return error != 0 ? -error : -ECONNABORTED;
  }
  if (!id_ && bound_) bind(*bound_);
  auto connection = std::make_unique<Connection>(
      reactor_, id_ ? std::move(id_) : create_stream_id(reactor_, *this, options), options,
      static_cast<Observer&>(*this));
  connection->connect(bound_ ? peer.in_family(family) : peer.native());
  connection_ = std::move(connection);
  outcome_is_due_ = true;
  return -EINPROGRESS;
}

Place StreamSocket::own_place() {
  return connection_ ? connection_->own_place() : bound_.value_or(Place::wildcard(family));
}

Place StreamSocket::peer_place() {
  require(connection() != nullptr && !connection_->has_ended(), ENOTCONN);
  return connection_->peer_place();
}

Count StreamSocket::shutdown(int how) {
  if (listener_ && how != SHUT_WR) {
    // Threads in accept() then get EINVAL, as in Linux.
    release();
    announce();
    return 0;
  }
  if (connection() == nullptr) return listener_ ? 0 : -ENOTCONN;
  const bool had_ended = connection_->has_ended();
  connection_->shutdown(how);
  return had_ended ? -ENOTCONN : 0;
}

Count StreamSocket::why_unconnected(int usually) {
  if (connection_ && connection_->state() == State::kOpening) return -EAGAIN;
  const int error = take_error();
  return error != 0 ? -error : -usually;
}

Count StreamSocket::send(Cursor& from, int /*flags*/, const Place* /*to*/) {
  return connection() != nullptr ? connection_->send(from) : why_unconnected(EPIPE);
}

Count StreamSocket::receive(Cursor& to, bool peek, Received& /*about*/) {
  return connection() != nullptr ? connection_->receive(to, peek) : why_unconnected(ENOTCONN);
}

void StreamSocket::set_option(int level, int name, OptionValue value) {
  require(level != ANYVERBS_SOL_SOCKET || (!bound_ && !connection_), EINVAL);
  require(level != SOL_RDMA || !connection_, EINVAL);
  require(options.set(level, name, value), ENOPROTOOPT);
  if (connection_) connection_->set_options(options);
}

socklen_t StreamSocket::get_option(int level, int name, std::span<std::byte> room) {
  if (level == SOL_SOCKET && name == SO_ACCEPTCONN) return store_option(listener_ ? 1 : 0, room);
  if (level == ANYVERBS_SOL_SOCKET && name == ANYVERBS_SO_INFO) {
    require(connection() != nullptr, ENOTCONN);
    return store_option(connection_->info(), room);
  }
  const std::optional<socklen_t> size = options.get(level, name, room);
  require(size.has_value(), ENOPROTOOPT);
  return size.value_or(0);
}

void StreamSocket::release() {
  listener_.reset();
  id_.reset();
  if (connection_) Connection::close(std::move(connection_));
}

}  // namespace anyverbs::sockets
