#pragma once

#include <deque>
#include <list>

#include "sockets/stream/connection.h"

namespace anyverbs::sockets {

// Opens the connections that peers ask for, as far as the backlog goes, and queues them.
class Listener final : public EventTarget {
 public:
  // `id` is bound, and must outlast this. New connections get the socket's options of the moment.
  Listener(Reactor& reactor, rdma_cm_id& id, Socket& socket)
      : reactor_{reactor}, id_{id}, socket_{socket} {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  void listen(int backlog);
  bool has_connection() const { return open_count_ != 0; }
  std::unique_ptr<Connection> take();
  void on_event(const rdma_cm_event& event) override;

 private:
  struct Child final : Observer {
    explicit Child(Listener& parent) : listener{parent} {}
    void on_change(short events) override;

    Listener& listener;
    std::unique_ptr<Connection> connection;
    bool counted = false;
  };
  struct Request {
    Owned<rdma_cm_id> id;
    std::vector<std::byte> greeting;
  };

  void admit();

  Reactor& reactor_;
  rdma_cm_id& id_;
  Socket& socket_;
  std::size_t backlog_ = 0;
  std::list<Child> children_;
  std::size_t open_count_ = 0;
  std::deque<Request> waiting_;  // As TCP's clients do, these wait for room in the backlog.
  Reactor::Timer tidying_{reactor_, [this] { admit(); }};
};

}  // namespace anyverbs::sockets
