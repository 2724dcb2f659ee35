#include "soft/local/inbound.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <thread>

#include "os/clock.h"
#include "os/thread.h"
#include "soft/local/hub.h"

namespace anyverbs::soft::local {
namespace {

// Mappings are rounded up to pages, of which these are the largest.
constexpr std::size_t kLongestRingBytes = sizeof(Ring) + std::size_t{64} * 1024;
constexpr engine::Nanoseconds kLongWait = 2000 * engine::kMillisecond;

}  // namespace

Inbound::Inbound(Hub& hub, os::LocalSocket socket, std::uint32_t row)
    : hub_{hub}, socket_{std::move(socket)}, row_{row} {}

Inbound::~Inbound() { hub_.poller_.forget(handle()); }

void Inbound::read_records(std::uint32_t limit, auto deliver) {
  Inbox& inbox = hub_.inbox_;
  const auto unwrap = [&](wire::Bytes record, bool routed) {
    if (!routed) return deliver(record, nullptr);
    wire::Route route;
    if (record.size() < sizeof route) return inbox.drop_malformed();
    std::memcpy(&route, record.data(), sizeof route);
    deliver(record.subspan(sizeof route), &route);
  };
  busy_ = true;
  do {
    if (!reader_->read_frame(unwrap)) inbox.drop_malformed();
    if (reader_->owes_much_room()) return_room();
  } while (--limit != 0 && reader_->has_frame());
}

[[gnu::flatten]] void Inbound::read_frames(std::uint32_t limit) {
  if (!ordinary_) [[unlikely]]
    return row_ == kKernelRow ? read_drivers_frames(limit) : read_strangers_frames(limit);
  read_records(limit, [&inbox = hub_.inbox_](wire::Bytes packet, const wire::Route* route) {
    inbox.deliver(packet, route);
  });
}

[[gnu::noinline]] void Inbound::read_strangers_frames(std::uint32_t limit) {
  struct Reading {
    ~Reading() { hub.stranger_ = nullptr; }
    Hub& hub;
  } const reading{hub_};
  hub_.stranger_ = this;
  read_records(limit, [this](wire::Bytes packet, const wire::Route* route) {
    hub_.inbox_.deliver_from_stranger(packet, route,
                                      [&](const wire::Header& header, const engine::QueuePair* qp) {
                                        return admits(header, qp, route);
                                      });
  });
}

[[gnu::noinline]] void Inbound::read_drivers_frames(std::uint32_t limit) {
  read_records(limit, [this](wire::Bytes packet, const wire::Route* route) {
    if (route == nullptr) return hub_.inbox_.drop_malformed();
    hub_.driver_(packet, *route, peer_.same_user ? nullptr : this);
  });
}

bool Inbound::forwards() const {
  return shares_port_ || peer_.is_root() || (hub_.holds_port && hub_.holds_port(peer_));
}

// Another user's process speaks for itself alone: on its own connections, and as this host.
bool Inbound::admits(const wire::Header& header, const engine::QueuePair* qp,
                     const wire::Route* route) {
  if (route == nullptr) {
    const engine::Link* const link = qp != nullptr ? qp->attributes().link : nullptr;
    // The engine drops a packet with no address unless its queue pair is on the local link.
    return link == nullptr || !link->traits().local ||
           static_cast<const Outbound&>(link->carrier()).leads_to(peer_) ||
           refuse("for a queue pair that is connected to another process");
  }
  if (forwards()) return true;
  if (header.opcode.transport() == wire::Transport::kUd && route->relayed == 0) {
    if (route->source != own_address_ && hub_.is_own_address &&
        hub_.is_own_address(route->source)) {
      own_address_ = route->source;
    }
    if (route->source == own_address_) return true;
  }
  return refuse("as if from the wire, though it does not hold the RoCEv2 port");
}

[[gnu::cold]] bool Inbound::refuse(const char* what) {
  if (hub_.complaints_.allows()) {
    log(LogLevel::kWarn, "dropped a packet that another user's process, %u, sent %s", peer_.process,
        what);
  }
  return false;
}

void Inbound::return_room() {
  if (!reader_->owes_room()) return;
  reader_->return_room();
  if (needs_waking(ring().writer_sleeps)) send(socket_, {Message::Kind::kDoorbell});
}

bool Inbound::announce_sleep() {
  return_room();
  local::announce_sleep(ring().reader_sleeps);
  return !reader_->has_frame();
}

void Inbound::rest_if_idle() {
  if (!std::exchange(busy_, false) && announce_sleep()) polled_.unlink();
}

void Inbound::wake() {
  busy_ = true;
  hub_.polled_.push(polled_);
}

void Inbound::wait_for_shortcut(const Withdrawal& withdrawal) const {
  if (!has_directory_) return;
  const auto concerned = [&](const std::atomic<Use>& use) {
    return withdrawal.concerns(use.load());
  };
  wait_until_left([this] { return ring().shortcuts.load(); },
                  [&] { return concerned(ring().use); });
  if (peers_directory_.data() == nullptr) return;
  const auto gates_matter = [&] {
    const auto& uses = ring().gate_uses;
    const std::size_t count = std::min<std::size_t>(ring().gate_use_count.load(), uses.size());
    return std::any_of(uses.begin(), uses.begin() + count, concerned);
  };
  const auto& gates = reinterpret_cast<const Directory*>(peers_directory_.data())->gates;
  for (std::uint64_t used = ring().gates_in_use.load(); used != 0; used &= used - 1) {
    const Gate& gate = gates[std::countr_zero(used)];
    wait_until_left([&] { return __atomic_load_n(&gate.count, __ATOMIC_SEQ_CST); }, gates_matter);
  }
}

void Inbound::wait_until_left(auto load_count, auto matters) const {
  const std::uint32_t count = load_count();
  if (count % 2 == 0 || !matters()) return;
  for (int spins = 0; spins < 256 && load_count() == count; ++spins) os::relax();
  engine::Nanoseconds explain_at = os::now() + kLongWait;
  while (load_count() == count && !socket_.peer_has_closed()) {
    if (os::now() > explain_at) {
      explain_at = engine::kNever;
      log(LogLevel::kWarn,
          "waiting for process %u, which has stopped in the middle of a copy to or from our memory",
          peer_.process);
    }
    const os::NoCancellation while_sleeping;
    std::this_thread::sleep_for(std::chrono::microseconds{50});
  }
}

void Inbound::watch_gates(const os::Handle& directory) {
  Result<os::Mapping> mapping = os::Mapping::of(directory, os::Mapping::Mode::kReadOnly);
  if (!mapping || mapping->size() < sizeof(Directory)) return;
  peers_directory_ = std::move(*mapping);
  ring().reader_sees_gates.store(1);
}

void Inbound::forget_segment(std::uint32_t id) {
  if (segments_sent_.erase(id) != 0) send(socket_, {Message::Kind::kForget, id});
}

void Inbound::on_readable() {
  const auto handler = [this](const Message& message, const os::Handle& attachment) {
    return handle(message, attachment);
  };
  if (receive_messages(socket_, handler)) return;
  // What the peer sent before it went still counts.
  if (reader_ && reader_->has_frame()) read_frames(Ring::kLines);
  hub_.remove(*this);
}

bool Inbound::handle(const Message& message, const os::Handle& attachment) {
  if (!reader_) return greet(message, attachment);
  switch (message.kind) {
    case Message::Kind::kDoorbell: wake(); return true;
    case Message::Kind::kWantSegment:
      if (has_directory_) send_segment(message.first);
      return true;
    case Message::Kind::kGates:
      if (has_directory_) watch_gates(attachment);
      return true;
    case Message::Kind::kPlace:
      shares_port_ |= hub_.on_place && hub_.on_place(message);
      return true;
    case Message::Kind::kGroupsChanged:
      hub_.on_groups_changed(message.first, message.second);
      return true;
    case Message::Kind::kGroupsKnown:
      hub_.on_groups_known(message.first, message.second);
      return true;
    default: return false;
  }
}

bool Inbound::greet(const Message& hello, const os::Handle& memory) {
  if (hello.kind != Message::Kind::kHello) return false;
  if (hello.first != kLayoutVersion) {
    if (!hub_.complaints_.allows()) return false;
    log(LogLevel::kError,
        "a peer on this host has shared-memory layout %u, and we have %u: run both programs with "
        "one release of AnyVerbs, or with ANYVERBS_LINK=udp",
        hello.first, kLayoutVersion);
    return false;
  }
  const os::PeerIdentity peer = socket_.peer();
  if (!hub_.admit_caller(peer)) return false;
  Result<os::Mapping> ring = os::Mapping::of(memory, os::Mapping::Mode::kReadWrite);
  if (!ring || ring->size() < sizeof(Ring) || ring->size() > kLongestRingBytes) {
    if (!hub_.complaints_.allows()) return false;
    log(LogLevel::kWarn, "the ring of a peer on this host is unusable, or no descriptor is free");
    return false;
  }
  peer_ = peer;
  ordinary_ = peer_.same_user && row_ != kKernelRow;
  silent_.unlink();
  mapping_ = std::move(*ring);
  reader_.emplace(this->ring());
  wake();
  has_directory_ =
      ordinary_ && send(socket_, {Message::Kind::kWelcome, row_}, &hub_.publisher_.memory());
  return true;
}

void Inbound::send_segment(std::uint32_t id) {
  const Segment* const segment = hub_.publisher_.offered(id);
  if (segment == nullptr) {
    send(socket_, {Message::Kind::kForget, id});
    return;
  }
  segments_sent_.insert(id);
  send(socket_, {Message::Kind::kSegment, id}, &segment->memory());
}

}  // namespace anyverbs::soft::local
