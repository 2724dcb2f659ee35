#include "soft/links.h"

#include <new>

#include "soft/tap/tap.h"
#include "support/settings.h"

namespace anyverbs::soft {
namespace {

constexpr int kSocketsPerTurn = 64;

}  // namespace

Links::Links(engine::Engine& engine, local::Publisher& publisher)
    : inbox{engine, manager},
      hub{poller, inbox, publisher},
      sender{settings().port, inbox.counters()},
      port{settings().port, poller, inbox, hub},
      groups{engine, inbox, hub, sender, port} {
  inbox.on_multicast = std::bind_front(&multicast::Groups::on_packet, &groups);
  port.on_bound = [this] { groups.on_port_bound(); };
  port.on_other_implementation = std::bind_front(&roce::Sender::suspect_ipv4_id, &sender);
  hub.holds_port = std::bind_front(&roce::Port::is_held_by, &port);
  hub.is_own_address = [this](const IpAddress& address) {
    return address.is_loopback() || interfaces.is_own(address);
  };
  hub.on_caller_gone = [this] { port.note_departure(); };
  hub.on_peer_gone = [this](std::uint32_t block) {
    port.note_departure();
    groups.on_peer_gone(block);
    if (tap) return tap->on_peer_gone(block);
    if (manager) manager->on_peer_gone(block);
  };
  if (settings().taps_packets()) {
    tap = std::make_unique<tap::Tap>(engine, *this);
    inbox.divert_to(*tap);
  }
}

Links::~Links() = default;

bool Links::is_local(const IpAddress& address) {
  if (settings().link == LinkChoice::kUdp) return false;
  return address.is_loopback() || interfaces.is_own(address);
}

Result<std::shared_ptr<engine::Link>> Links::hold(const engine::Destination& destination,
                                                  std::uint32_t qp_number) {
  const auto tapped = [this](std::shared_ptr<engine::Link> real) {
    return tap ? tap->wrap(std::move(real)) : std::move(real);
  };
  if (!destination.local) return tapped(sender.hold_link(destination.route.destination));
  // The block may have passed to a new process since we last looked.
  serve_sockets();
  const Result<std::shared_ptr<local::Outbound>> link = hub.hold_link(local::block_of(qp_number));
  if (!link) return link.error();
  if (!(*link)->connected()) {
    log(LogLevel::kWarn,
        "no process on this host has queue pair 0x%x; a peer on another host needs a path with a "
        "GRH "
        "and its GID",
        qp_number);
  }
  return tapped(*link);
}

engine::Link* Links::link_to(const engine::Destination& destination, std::uint32_t qp_number) {
  if (tap) [[unlikely]]
    return tap->datagram_link(destination.local, local::block_of(qp_number));
  return real_link_to(destination, qp_number);
}

engine::Link& Links::through_tap(engine::Link& real, std::uint32_t block) {
  engine::Link* const tapped = tap ? tap->datagram_link(real.traits().local, block) : nullptr;
  return tapped != nullptr ? *tapped : real;
}

engine::Link* Links::real_link_to(const engine::Destination& destination, std::uint32_t qp_number) {
  if (destination.route.destination.is_multicast()) [[unlikely]] {
    return qp_number == wire::kMulticastQp ? &groups.link_to(destination) : nullptr;
  }
  if (destination.local) return hub.find_link(local::block_of(qp_number));
  return &sender.datagram_link();
}

void Links::serve_sockets() {
  try {
    for (int served = 0; served < kSocketsPerTurn; ++served) {
      os::Watcher* const watcher = poller.next_readable();
      if (watcher == nullptr) return;
      watcher->on_readable();
    }
  } catch (const std::bad_alloc&) {
    log(LogLevel::kWarn, "a peer on this host was not served: out of memory");
  }
}

engine::Nanoseconds Links::next_deadline() const {
  return std::min({hub.next_deadline(), port.next_deadline(),
                   tap ? tap->next_deadline() : engine::kNever,
                   manager ? manager->next_deadline() : engine::kNever});
}

void Links::tidy(engine::Nanoseconds now) {
  if (tap) tap->tidy(now);
  hub.tidy(now);
  if (manager) {
    manager->tidy(now);
    flush();
  }
  try {
    port.tidy(now);
  } catch (const std::bad_alloc&) {
    log(LogLevel::kWarn, "the RoCEv2 port could not be shared: out of memory");
  }
}

}  // namespace anyverbs::soft
