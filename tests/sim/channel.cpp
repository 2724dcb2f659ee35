#include "channel.h"

#include <algorithm>

#include "engine/queue_pair.h"
#include "memory.h"

namespace anyverbs::sim {
namespace {

constexpr std::uint16_t kRocePort = 4791;

}  // namespace

Channel::Channel(const ChannelOptions& channel, const Nanoseconds& now, std::uint64_t seed)
    : Link{channel.traits}, options{channel}, now_{now}, random_{seed} {}

bool Channel::is_full() {
  if (full_until_ <= now_ && random_.percent(options.full_percent)) {
    full_until_ = now_ + 1 + random_.below(50 * kMicrosecond);
  }
  return blocked || full_until_ > now_ || bytes_on_the_way_ >= options.capacity_bytes;
}

std::byte* Channel::start_packet(const wire::Route& route, const wire::Header& header,
                                 std::uint32_t payload_bytes) {
  if (is_full()) {
    ++counts_.refused;
    return nullptr;
  }
  route_ = route;
  header_ = header;
  packet_.assign(wire::packet_bytes(header.opcode, payload_bytes), std::byte{0xA5});
  return wire::encode(header, payload_bytes, packet_.data());
}

// It stops short, as a sender does whose batch is full.
std::uint32_t Channel::send_run(const wire::Route& route, const wire::Header& first,
                                std::uint32_t payload_bytes, std::uint32_t count,
                                const std::byte* source) {
  wire::Header header = first;
  std::uint32_t sent = 0;
  for (; sent < std::min(count, 5U); ++sent, source += payload_bytes) {
    std::byte* const payload = start_packet(route, header, payload_bytes);
    if (payload == nullptr) break;
    std::copy_n(source, payload_bytes, payload);
    finish_packet();
    header.psn = header.psn + 1;
    header.address += payload_bytes;
  }
  return sent;
}

void Channel::finish_packet() {
  ++counts_.sent;
  const Faults& faults = options.faults;
  if ((filter && !filter(header_, packet_)) || random_.percent(faults.loss)) {
    ++counts_.lost;
    return;
  }
  Datagram datagram = seal(route_, std::move(packet_));
  if (options.mark_percent != 0 && route_.is_ecn_capable() &&
      random_.percent(options.mark_percent)) {
    datagram.envelope.route.traffic_class |= wire::Route::kEcnMarked;
  }
  if (random_.percent(faults.duplication)) launch(datagram, lateness());
  launch(std::move(datagram), random_.percent(faults.reordering) ? lateness() : 0);
}

void Channel::inject(const wire::Route& route, Data packet) {
  launch(seal(route, std::move(packet)), 0);
}

void Channel::inject(const wire::Route& route, const wire::Header& header, wire::Bytes payload) {
  const auto payload_bytes = static_cast<std::uint32_t>(payload.size());
  Data packet(wire::packet_bytes(header.opcode, payload_bytes));
  std::ranges::copy(payload, wire::encode(header, payload_bytes, packet.data()));
  inject(route, std::move(packet));
}

// The IPv4 ID is often not the one that the receiver expects, as from a card or from Windows.
Channel::Datagram Channel::seal(const wire::Route& route, Data packet) {
  const wire::Envelope envelope{route, kRocePort, kRocePort};
  if (!traits().local && packet.size() >= wire::kBthBytes) {
    const auto id = static_cast<std::uint16_t>(random_.percent(50) ? random_.next() : 0);
    const std::uint32_t icrc = icrc_.compute(envelope, id, packet);
    packet.resize(packet.size() + wire::kIcrcBytes);
    wire::store_little(&packet[packet.size() - wire::kIcrcBytes], icrc);
  }
  return {envelope, std::move(packet)};
}

void Channel::launch(Datagram datagram, Nanoseconds lateness) {
  last_departure_ = std::max(last_departure_, now_);
  if (options.gigabits != 0)
    last_departure_ += time_on_cable(datagram.bytes.size(), options.gigabits);
  last_arrival_ =
      std::max(last_arrival_, last_departure_ + options.delay + random_.below(options.jitter + 1));
  bytes_on_the_way_ += datagram.bytes.size();
  on_the_way_.emplace(last_arrival_ + lateness, std::move(datagram));
}

Nanoseconds Channel::next_event() const {
  return std::min(on_the_way_.empty() ? kNever : on_the_way_.begin()->first,
                  full_until_ > now_ ? full_until_ : kNever);
}

std::uint32_t Channel::deliver() {
  std::uint32_t delivered = 0;
  while (!on_the_way_.empty() && on_the_way_.begin()->first <= now_) {
    auto node = on_the_way_.extract(on_the_way_.begin());
    Datagram& datagram = node.mapped();
    const std::size_t bytes = datagram.bytes.size();
    if (bottleneck == nullptr || std::exchange(datagram.queued, true)) {
      arrive(datagram);
      ++delivered;
    } else if (const auto leaves = bottleneck->admit(now_, bytes, datagram.envelope.route)) {
      node.key() = *leaves;
      on_the_way_.insert(std::move(node));
      continue;
    } else {
      ++counts_.lost;
    }
    bytes_on_the_way_ -= bytes;
  }
  return delivered;
}

void Channel::arrive(const Datagram& datagram) {
  static const wire::CrcKernel kCrc = wire::fastest_crc32_kernel();
  wire::Bytes bytes = datagram.bytes;
  digest_ = Random{digest_ ^ now_ ^ std::uint64_t{kCrc.feed(0, {}, bytes)} << 32}.next();

  if (!traits().local) {
    if (!icrc_.verify(datagram.envelope, 0, bytes)) {
      ++counts_.bad_icrc;
      return;
    }
    bytes = bytes.first(bytes.size() - wire::kIcrcBytes);
  }
  const wire::Route* const route = &datagram.envelope.route;
  if (receiver_->receive_plain(bytes, traits().local ? nullptr : route)) return;
  wire::Packet packet;
  if (!wire::parse(bytes, packet)) {
    ++counts_.malformed;
    return;
  }
  const bool addressed = !traits().local || packet.header.opcode.has(wire::kDeth);
  if (!receiver_->receive(packet, addressed ? route : nullptr)) {
    ++counts_.unknown_qp;
  }
}

bool Channel::offers_shortcut(const engine::OneSided& operation) {
  const engine::QueuePair* const qp = receiver_->queue_pair(operation.destination_qp);
  const bool recalled = operation.operation == wire::Operation::kSend && !qp->receives();
  return options.shortcut_percent != 0 && !recalled &&
         !failed(receiver_->regions().check(operation.target, kDomain,
                                            engine::access_for(operation.operation)));
}

engine::Shortcut Channel::take_shortcut(const engine::OneSided& operation,
                                        engine::ShortcutWork& work) {
  using engine::Shortcut;
  if (!offers_shortcut(operation) || !random_.percent(options.shortcut_percent)) {
    return Shortcut::kNone;
  }
  const engine::Regions& regions = receiver_->regions();
  if (wire::is_atomic(operation.operation)) {
    const bool refused =
        failed(regions.apply(work.atomic, operation.target, kDomain, work.original));
    return refused ? Shortcut::kNone : Shortcut::kMapped;
  }

  engine::Transfer remote{
      {&operation.target, 1}, work.offset, kDomain, engine::access_for(operation.operation)};
  for (const engine::Piece& piece : work.local) {
    const std::span<std::byte> local{piece.data, piece.size};
    const bool last = remote.offset + piece.size == operation.target.length;
    const engine::Reason refused = operation.operation != wire::Operation::kWrite
                                       ? regions.gather(remote, local)
                                       : regions.scatter(local, remote, last);
    if (failed(refused)) return Shortcut::kNone;
    remote.offset += static_cast<std::uint32_t>(piece.size);
  }
  return random_.percent(50) ? Shortcut::kMapped : Shortcut::kKernelCopy;
}

bool Channel::borrow_together(const engine::OneSided& loan, std::span<const engine::Segment> parts,
                              std::span<const engine::Piece> into) {
  for (std::size_t place = 0; place < parts.size(); ++place) {
    engine::OneSided one = loan;
    one.target = parts[place];
    engine::ShortcutWork work{.length = one.target.length, .local = into.subspan(place, 1)};
    if (take_shortcut(one, work) == engine::Shortcut::kNone) return false;
  }
  return true;
}

}  // namespace anyverbs::sim
