// The two links, and the choice between them.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "os/poller.h"
#include "soft/inbox.h"
#include "soft/interface_watch.h"
#include "soft/local/hub.h"
#include "soft/multicast/groups.h"
#include "soft/roce/port.h"
#include "soft/roce/sender.h"

namespace anyverbs::soft {

namespace tap {
class Tap;
}

class Links final : public engine::Network {
 public:
  Links(engine::Engine& engine, local::Publisher& publisher);
  ~Links();

  // Whether packets for `address` go through shared memory.
  bool is_local(const IpAddress& address);
  // For a connected queue pair. A destination on the wire must have been prepared.
  Result<std::shared_ptr<engine::Link>> hold(const engine::Destination& destination,
                                             std::uint32_t qp_number);
  engine::Link* link_to(const engine::Destination& destination, std::uint32_t qp_number) override;
  // The same, but past the tap.
  engine::Link* real_link_to(const engine::Destination& destination, std::uint32_t qp_number);
  // What to send a datagram by, in place of `real`, which leads to the wire or else to `block`.
  engine::Link& through_tap(engine::Link& real, std::uint32_t block = 0);

  // Handles what has happened on the sockets between this host's processes.
  void serve_sockets();

  bool has_unflushed() const { return hub.has_unflushed() || sender.has_unflushed(); }
  void flush() {
    if (!groups.backlogs().empty()) [[unlikely]]
      groups.backlogs().drain();
    hub.flush();
    sender.flush();
  }

  void tidy(engine::Nanoseconds now);
  engine::Nanoseconds next_deadline() const;

  os::Poller poller;
  InterfaceWatch interfaces{poller};
  Inbox inbox;
  local::Hub hub;
  roce::Sender sender;
  roce::Port port;
  multicast::Groups groups;
  std::unique_ptr<tap::Tap> tap;     // Null unless there are faults or a capture.
  std::unique_ptr<Manager> manager;  // Null until the host starts.
};

}  // namespace anyverbs::soft
