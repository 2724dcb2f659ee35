// Stands in for the driver among this host's processes: it has the driver's block and its ports.
//
// All that is for the driver comes from the port, or by a ring to kKernelBlock. This process too
// reaches that block by a ring, so its connection manager routes to the driver as any other does.
// Every call needs the host's lock.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <utility>

#include "private/relay.h"
#include "soft/cm/agent.h"
#include "soft/host.h"
#include "soft/relay/backlog.h"
#include "support/log_limit.h"

namespace anyverbs::relay {

struct Station {
 public:
  Station(std::shared_ptr<soft::Host> host, Bell bell) : host_{std::move(host)}, bell_{bell} {}

  const std::shared_ptr<soft::Host>& host() const { return host_; }

  Status open();
  // Also after open() has failed.
  void close();

  std::size_t addresses(std::span<Address, kMaxAddresses> into);
  Collected collect(std::span<std::byte, kBatchBytes> into);
  Status submit(std::span<const std::byte> batch);

 private:
  soft::Links& links() const { return host_->links(); }
  soft::Agent& agent() const { return soft::Agent::of(*host_); }

  void on_packet(wire::Bytes bytes, const wire::Route& route, soft::local::Inbound* stranger);
  bool admits(wire::Bytes bytes, const wire::Route& route, soft::local::Inbound* stranger);
  void send(wire::Bytes bytes, const wire::Route& route);
  bool prepare_to_send(const wire::Route& route);
  void listen(const IpAddress& address, std::uint16_t port);
  void stop_listening(const IpAddress& address, std::uint16_t port);

  std::shared_ptr<soft::Host> host_;
  Bell bell_;
  bool has_block_ = false;
  bool addresses_changed_ = false;
  Backlog backlog_;
  std::set<std::pair<IpAddress, std::uint32_t>> prepared_sources_;
  std::map<std::pair<IpAddress, std::uint16_t>, std::unique_ptr<soft::Claim>> claims_;
  LogLimit overflows_;
  LogLimit refusals_;
};

}  // namespace anyverbs::relay
