#include "soft/local/inbound.h"

#include <bit>
#include <chrono>
#include <cstring>
#include <thread>

#include "os/thread.h"
#include "soft/local/hub.h"

namespace anyverbs::soft::local {

Inbound::Inbound(Hub& hub, os::LocalSocket socket, std::uint32_t row)
    : hub_{hub}, socket_{std::move(socket)}, row_{row} {}

Inbound::~Inbound() { hub_.poller_.forget(handle()); }

[[gnu::flatten]] void Inbound::read_frames(std::uint32_t limit) {
  Inbox& inbox = hub_.inbox_;
  const auto deliver = [&](wire::Bytes record, bool routed) {
    if (!routed) return inbox.deliver(record, nullptr);
    wire::Route route;
    if (record.size() < sizeof route) return inbox.drop_malformed();
    std::memcpy(&route, record.data(), sizeof route);
    inbox.deliver(record.subspan(sizeof route), &route);
  };
  busy_ = true;
  do {
    if (!reader_->read_frame(deliver)) inbox.drop_malformed();
    if (reader_->owes_much_room()) return_room();
  } while (--limit != 0 && reader_->has_frame());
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

void Inbound::wait_for_shortcut() const {
  if (!has_directory_) return;
  wait_until_left([this] { return ring().shortcuts.load(); });
  if (peers_directory_.data() == nullptr) return;
  const auto& gates = reinterpret_cast<const Directory*>(peers_directory_.data())->gates;
  for (std::uint64_t used = ring().gates_in_use.load(); used != 0; used &= used - 1) {
    const Gate& gate = gates[std::countr_zero(used)];
    wait_until_left([&] { return __atomic_load_n(&gate.count, __ATOMIC_SEQ_CST); });
  }
}

void Inbound::wait_until_left(auto load_count) const {
  const std::uint32_t count = load_count();
  for (int spins = 0; count % 2 != 0 && load_count() == count; ++spins) {
    if (spins < 256) {
      os::relax();
      continue;
    }
    if (socket_.peer_has_closed()) return;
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
      if (hub_.on_place) hub_.on_place(message.first, message.second, message.third);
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
    log(LogLevel::kError,
        "a peer on this host has shared-memory layout %u, and we have %u: run both programs with "
        "one release of AnyVerbs, or with ANYVERBS_LINK=udp",
        hello.first, kLayoutVersion);
    return false;
  }
  Result<os::Mapping> ring = os::Mapping::of(memory, os::Mapping::Mode::kReadWrite);
  if (!ring || ring->size() < sizeof(Ring)) {
    log(LogLevel::kWarn, "the ring of a peer on this host is unusable, or no descriptor is free");
    return false;
  }
  mapping_ = std::move(*ring);
  reader_.emplace(this->ring());
  wake();
  has_directory_ = socket_.peer().same_user &&
                   send(socket_, {Message::Kind::kWelcome, row_}, &hub_.publisher_.memory());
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
