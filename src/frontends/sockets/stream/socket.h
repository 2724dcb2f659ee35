#pragma once

#include "sockets/stream/listener.h"

namespace anyverbs::sockets {

// SOCK_STREAM: fresh, then perhaps bound, and then a listener or a connection.
class StreamSocket final : public Socket, EventTarget, Observer {
 public:
  StreamSocket(Reactor& reactor, int domain)
      : Socket{open_placeholder(), domain, SOCK_STREAM}, reactor_{reactor} {}

  void release() override;
  short readiness() override;
  void bind(const Place& own) override;
  // EINPROGRESS at first. Once it is writable, a further call gives the outcome.
  Count connect(const Place& peer) override;
  Place own_place() override;
  Place peer_place() override;
  Count shutdown(int how) override;
  Count send(Cursor& from, int flags, const Place* to) override;
  Count receive(Cursor& to, bool peek, Received& about) override;
  int take_error() override { return connection_ ? connection_->take_error() : 0; }
  void set_option(int level, int name, OptionValue value) override;
  socklen_t get_option(int level, int name, std::span<std::byte> room) override;

  void listen(int backlog);
  // Null if none waits.
  std::shared_ptr<StreamSocket> accept();
  // Null unless it has opened.
  Connection* connection() const;

 private:
  void on_event(const rdma_cm_event& /*event*/) override {}
  void on_change(short events) override { announce(events); }
  // What a transfer gives while there is no connection.
  Count why_unconnected(int usually);

  Reactor& reactor_;
  std::optional<Place> bound_;
  Owned<rdma_cm_id> id_;  // Until a connection takes it.
  std::unique_ptr<Listener> listener_;
  std::unique_ptr<Connection> connection_;
  bool outcome_is_due_ = false;  // Of connect().
};

}  // namespace anyverbs::sockets
