#include "soft/relay/station.h"

#include <algorithm>
#include <optional>

#include "base/kernel_block.h"
#include "common/port.h"

namespace anyverbs::relay {
namespace {

static_assert(wire::kMaxDatagramBytes - wire::kIcrcBytes <= kMaxPacketBytes);

constexpr std::uint64_t kTcpServices = std::uint64_t{0x0106} << 16;  // RDMA_PS_TCP

// The driver would refuse a whole batch for one packet that is not.
bool is_fit_to_relay(wire::Bytes bytes, const wire::Route& route) {
  const auto is_one_host = [](const IpAddress& address) {
    return !address.is_unspecified() && !address.is_multicast();
  };
  return is_packet_size(bytes.size()) && route.source.is_v4() == route.destination.is_v4() &&
         is_one_host(route.source) && is_one_host(route.destination);
}

std::optional<soft::Letter> letter_in(const wire::Packet& packet, const wire::Route& route) {
  soft::Letter letter{.route = route, .qkey = packet.header.qkey};
  if (packet.header.opcode.transport() != wire::Transport::kUd || letter.qkey != cm::kQkey ||
      packet.payload.size() != letter.mad.size()) {
    return {};
  }
  std::ranges::copy(packet.payload, letter.mad.begin());
  return letter;
}

}  // namespace

Status Station::open() {
  if (const Status started = host_->start(); !started) return started;
  const Status claimed = links().hub.claim_kernel_block(std::bind_front(&Station::on_packet, this));
  if (!claimed) return claimed;
  has_block_ = true;
  links().interfaces.on_change = [this] {
    addresses_changed_ = true;
    bell_.ring(bell_.context);
  };
  if (links().port.is_open()) links().port.note_new_block();
  if (const Status opened = host_->open_port(); !opened) return opened;
  return agent().prepare_to_listen({});
}

void Station::close() {
  if (!std::exchange(has_block_, false)) return;
  for (const auto& [place, claim] : claims_) agent().stop_serving(claim->service_id);
  claims_.clear();
  links().interfaces.on_change = nullptr;
  links().hub.release_kernel_block();
}

std::size_t Station::addresses(std::span<Address, kMaxAddresses> into) {
  std::size_t count = 0;
  for (const os::Interface& interface : links().interfaces.all()) {
    if (!interface.up) continue;
    for (const IpAddress& address : interface.addresses) {
      const Address entry{address, interface.index, mtu_bytes(roce_mtu(interface.mtu))};
      if (!entry.is_valid()) continue;
      if (count != into.size()) {
        into[count++] = entry;
      } else if (refusals_.allows()) {
        log(LogLevel::kWarn, "the driver cannot use %s: it has the limit of %zu addresses",
            os::to_text(address).data(), into.size());
      }
    }
  }
  addresses_changed_ = false;
  return count;
}

Collected Station::collect(std::span<std::byte, kBatchBytes> into) {
  const std::size_t bytes = backlog_.take(into);
  return {bytes, !backlog_.empty(), addresses_changed_};
}

// A ring's writer can change `bytes` at any moment, so it is the copy that is judged.
void Station::on_packet(wire::Bytes bytes, const wire::Route& route,
                        soft::local::Inbound* stranger) {
  soft::Inbox& inbox = links().inbox;
  if (!is_fit_to_relay(bytes, route)) return inbox.drop_malformed();
  std::byte* const copy = backlog_.reserve(Route::from(route), bytes.size());
  if (copy == nullptr) {
    ++inbox.counters().unsent;
    if (overflows_.allows()) {
      log(LogLevel::kWarn, "packets come faster than the driver takes them, and some are dropped");
    }
    return;
  }
  std::ranges::copy(bytes, copy);
  if (!admits({copy, bytes.size()}, route, stranger)) return inbox.drop_malformed();
  const bool first = backlog_.empty();
  backlog_.commit();
  ++inbox.counters().forwarded;
  if (first) bell_.ring(bell_.context);
}

bool Station::admits(wire::Bytes bytes, const wire::Route& route, soft::local::Inbound* stranger) {
  wire::Packet packet;
  if (!wire::parse(bytes, packet)) return false;
  if (stranger != nullptr && !stranger->admits(packet.header, nullptr, &route)) return false;
  if (packet.header.destination_qp != soft::kManagementQp) {
    return soft::local::block_of(packet.header.destination_qp) == kKernelBlock;
  }
  const std::optional<soft::Letter> letter = letter_in(packet, route);
  return letter && agent().admits_for_driver(*letter, stranger);
}

Status Station::submit(std::span<const std::byte> batch) {
  Reader reader{batch};
  for (Record record; reader.next(record);) {
    if (record.kind == Kind::kPacket) {
      send(record.packet, record.route.as<wire::Route>());
    } else if (record.listener.listens != 0) {
      listen(record.listener.address, record.listener.port);
    } else {
      stop_listening(record.listener.address, record.listener.port);
    }
  }
  if (!reader.at_end()) return invalid("a batch from the driver is malformed");
  return {};
}

void Station::send(wire::Bytes bytes, const wire::Route& route) {
  wire::Packet packet;
  if (!is_fit_to_relay(bytes, route) || !wire::parse(bytes, packet)) {
    return links().inbox.drop_malformed();
  }
  if (packet.header.destination_qp == soft::kManagementQp) {
    const std::optional<soft::Letter> letter = letter_in(packet, route);
    return letter ? agent().send_for_driver(*letter) : links().inbox.drop_malformed();
  }
  if (!prepare_to_send(route)) {
    ++links().inbox.counters().unsent;
    return;
  }
  engine::Link& link = links().sender.datagram_link();
  const auto payload_bytes = static_cast<std::uint32_t>(packet.payload.size());
  std::ranges::copy(packet.payload, link.start_packet(route, packet.header, payload_bytes));
  link.finish_packet();
}

bool Station::prepare_to_send(const wire::Route& route) {
  const std::pair source{route.source, route.scope};
  if (prepared_sources_.contains(source)) return true;
  // Not every system refuses to bind another host's address.
  const Status prepared = links().hub.is_own_address(route.source)
                              ? links().sender.prepare(route)
                              : Error{Errc::kNoAddress, "it is not an address of this host"};
  if (prepared) {
    prepared_sources_.insert(source);
  } else if (refusals_.allows()) {
    log(LogLevel::kWarn, "the driver cannot send from %s: %s", os::to_text(route.source).data(),
        prepared.error().reason);
  }
  return static_cast<bool>(prepared);
}

void Station::listen(const IpAddress& address, std::uint16_t port) {
  if (claims_.contains({address, port})) return;
  table::Binding binding{.address = address, .v6_only = true};
  for (const os::Interface& interface : links().interfaces.all()) {
    if (std::ranges::count(interface.addresses, address) != 0) binding.interface = interface.index;
  }
  Result<std::unique_ptr<soft::Claim>> claim = agent().ports().claim(kTcpServices | port, binding);
  if (!claim) {
    log(LogLevel::kError, "the driver listens on port %u of %s, but will get no request: %s", port,
        os::to_text(address).data(), claim.error().reason);
    return;
  }
  (*claim)->for_driver = true;
  const auto held = claims_.emplace(std::pair{address, port}, std::move(*claim)).first;
  try {
    agent().serve(kTcpServices | port);
  } catch (const std::bad_alloc&) {
    claims_.erase(held);
    throw;
  }
  log(LogLevel::kInfo, "the driver listens on port %u of %s", port, os::to_text(address).data());
}

void Station::stop_listening(const IpAddress& address, std::uint16_t port) {
  if (claims_.erase({address, port}) != 0) agent().stop_serving(kTcpServices | port);
}

}  // namespace anyverbs::relay
