#include "soft/local/outbound.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "soft/local/hub.h"

namespace anyverbs::soft::local {
namespace {

// Less is copied twice in the time that a system call takes.
constexpr std::uint32_t kShortestLoanBytes = 32 * 1024;
constexpr int kMostCalls = 3;

}  // namespace

Result<std::shared_ptr<Outbound>> Outbound::connect(Hub& hub, std::uint32_t block) {
  Result<os::LocalSocket> socket = os::LocalSocket::connect(block_name(block));
  if (!socket) return socket.error();
  if (const Status room = hub.make_room_for(socket->peer()); !room) return room.error();
  const Result<os::Handle> memory = os::create_shared_memory(sizeof(Ring));
  if (!memory) return memory.error();
  Result<os::Mapping> ring = os::Mapping::of(*memory, os::Mapping::Mode::kReadWrite);
  if (!ring) return ring.error();

  // No answer is needed: the ring fills while the peer gets round to it.
  for (int calls = 1; !send(*socket, {Message::Kind::kHello, kLayoutVersion}, &*memory); ++calls) {
    if (calls == kMostCalls) return Error{Errc::kUnreachable, "the peer process keeps hanging up"};
    // It has gone, or has had too many silent callers to wait for us.
    socket = os::LocalSocket::connect(block_name(block));
    if (!socket) return socket.error();
  }
  auto link = std::make_shared<Outbound>(hub, block, std::move(*socket), std::move(*ring));
  if (const Status watched = hub.poller_.watch(link->socket_.handle(), *link); !watched) {
    return watched.error();
  }
  return link;
}

Outbound::Outbound(Hub& hub, std::uint32_t block, os::LocalSocket socket, os::Mapping ring)
    : Link{{.packet_payload = Ring::kMaxPayloadBytes,
            .local = true,
            .shortest_loan = kShortestLoanBytes}},
      hub_{hub},
      block_{block},
      socket_{std::move(socket)},
      mapping_{std::move(ring)},
      writer_{this->ring()} {}

Outbound::~Outbound() { disconnect(); }

void Outbound::disconnect() {
  hub_.poller_.forget(socket_.handle());
  shortcuts_.reset();
  socket_ = {};
}

std::byte* Outbound::reserve(const wire::Route* route, std::uint32_t packet_bytes, bool urgent) {
  static_assert(sizeof(wire::Route) % 4 == 0);
  const std::uint32_t route_bytes = route != nullptr ? sizeof *route : 0;
  std::byte* record = writer_.reserve(route_bytes + packet_bytes, route != nullptr, urgent);
  if (record == nullptr) [[unlikely]] {
    if (connected()) {
      hub_.full_.push(full_);
      return nullptr;
    }
    // Nobody reads the ring any more, so what is in it is lost.
    ring().consumed.store(writer_.position());
    record = writer_.reserve(route_bytes + packet_bytes, route != nullptr, urgent);
    if (record == nullptr) return nullptr;
  }
  // Without its padding, which holds whatever was in our memory.
  constexpr std::size_t kRouteFieldBytes = offsetof(wire::Route, relayed) + 1;
  static_assert(sizeof(wire::Route) - kRouteFieldBytes < alignof(wire::Route));
  if (route != nullptr) std::memcpy(record, route, kRouteFieldBytes);
  return record + route_bytes;
}

[[gnu::flatten]] std::byte* Outbound::start_packet(const wire::Route& route,
                                                   const wire::Header& header,
                                                   std::uint32_t payload_bytes) {
  const wire::Opcode opcode = header.opcode;
  std::byte* const packet = reserve(opcode.transport() == wire::Transport::kUd ? &route : nullptr,
                                    wire::packet_bytes(opcode, payload_bytes),
                                    opcode.operation() == wire::Operation::kAck);
  return packet != nullptr ? wire::encode(header, payload_bytes, packet) : nullptr;
}

void Outbound::finish_packet() {
  writer_.commit();
  hub_.unflushed_.push(unflushed_);
}

bool Outbound::forward(const wire::Route& route, wire::Bytes packet) {
  std::byte* const room = reserve(&route, static_cast<std::uint32_t>(packet.size()), false);
  if (room == nullptr) return false;
  std::memcpy(room, packet.data(), packet.size());
  finish_packet();
  return true;
}

void Outbound::flush() {
  writer_.publish();
  if (needs_waking(ring().reader_sleeps)) [[unlikely]]
    tell({Message::Kind::kDoorbell});
}

// A peer that is reading is not behind, however much else we have sent it since.
bool Outbound::peer_is_behind() {
  const std::uint32_t consumed = ring().consumed.load();
  return std::exchange(consumed_when_asked_, consumed) == consumed && connected() &&
         consumed != writer_.position();
}

std::optional<Passage> Outbound::open_passage(const engine::OneSided& example, std::uint32_t gate) {
  if (!shortcuts_) return {};
  if (ring().reader_sees_gates.load() == 0) {
    has_sent_gates_ =
        has_sent_gates_ || send(socket_, {Message::Kind::kGates}, &hub_.publisher_.memory());
    return {};
  }
  note_gate_use({example.destination_qp, example.target.key});
  if (passages_at_gate_[gate]++ == 0) ring().gates_in_use |= std::uint64_t{1} << gate;
  const std::optional<Passage> passage = shortcuts_->find_passage(example);
  if (!passage) close_passage(gate);
  return passage;
}

// The list only grows while any passage is open, so the reader never misses that one's entry.
void Outbound::note_gate_use(Use use) {
  auto& uses = ring().gate_uses;
  const std::uint32_t count = ring().gates_in_use.load() == 0 ? 0 : ring().gate_use_count.load();
  if (count >= uses.size() || std::any_of(uses.begin(), uses.begin() + count,
                                          [&](const auto& known) { return known.load() == use; })) {
    return;
  }
  uses[count].store(count + 1 == uses.size() ? Use{Use::kAny, Use::kAny} : use);
  ring().gate_use_count.store(count + 1);
}

void Outbound::close_passage(std::uint32_t gate) {
  if (--passages_at_gate_[gate] == 0) ring().gates_in_use &= ~(std::uint64_t{1} << gate);
}

void Outbound::on_readable() {
  const auto handler = [this](const Message& message, const os::Handle& attachment) {
    return handle(message, attachment);
  };
  if (!receive_messages(socket_, handler)) hub_.retire(*this);
}

bool Outbound::handle(const Message& message, const os::Handle& attachment) {
  switch (message.kind) {
    case Message::Kind::kDoorbell: return true;
    case Message::Kind::kWelcome: {
      if (shortcuts_ || !peer_.same_user || message.first >= kMaxBlocksPerProcess) {
        return true;
      }
      Result<os::Mapping> directory = os::Mapping::of(attachment, os::Mapping::Mode::kReadOnly);
      if (directory && directory->size() >= sizeof(Directory)) {
        shortcuts_.emplace(std::move(*directory), message.first, ring(), socket_);
      }
      return true;
    }
    case Message::Kind::kSegment:
      if (shortcuts_) shortcuts_->add_segment(message.first, attachment);
      return true;
    case Message::Kind::kForget:
      hub_.before_unmapping();
      if (shortcuts_) shortcuts_->forget_segment(message.first);
      return true;
    default: return false;
  }
}

}  // namespace anyverbs::soft::local
