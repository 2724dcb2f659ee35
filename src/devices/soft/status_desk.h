// Answers `anyverbs stat`, as support/status.h describes, for this user and root.
#pragma once

#include <list>

#include "os/local_socket.h"
#include "os/poller.h"
#include "os/shared_memory.h"
#include "soft/links.h"
#include "soft/troubles.h"
#include "support/status.h"

namespace anyverbs::soft {

class StatusDesk final : public os::Watcher {
 public:
  StatusDesk(engine::Engine& engine, Links& links, const Troubles& troubles)
      : engine_{engine}, links_{links}, troubles_{troubles} {}
  ~StatusDesk() { links_.poller.forget(listener_.handle()); }

  // The hub must have a block. If this fails, the process merely cannot be seen.
  void open();
  void on_readable() override;

 private:
  struct Caller final : os::Watcher {
    Caller(StatusDesk& its_desk, os::LocalSocket its_socket)
        : desk{its_desk}, socket{std::move(its_socket)} {}
    ~Caller() { desk.links_.poller.forget(socket.handle()); }
    void on_readable() override;

    StatusDesk& desk;
    os::LocalSocket socket;
    os::Mapping page;
  };

  // False if the call is over.
  bool serve(Caller& caller);
  // Returns the next cursor.
  std::uint32_t fill(status::Page& page, std::uint32_t cursor);

  engine::Engine& engine_;
  Links& links_;
  const Troubles& troubles_;
  os::LocalSocket listener_;
  std::list<Caller> callers_;
};

}  // namespace anyverbs::soft
