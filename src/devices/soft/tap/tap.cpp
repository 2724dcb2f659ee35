#include "soft/tap/tap.h"

#include <new>

#include "cm/message.h"
#include "os/thread.h"
#include "soft/links.h"
#include "support/settings.h"

namespace anyverbs::soft::tap {
namespace {

using engine::kMillisecond;
using engine::kNever;
using engine::Nanoseconds;

constexpr Nanoseconds kReorderDelay = kMillisecond;
// Nothing holds a peer back, so what comes past this is lost, as in a switch.
constexpr std::size_t kMostDelayedBytes = 64 << 20;
constexpr std::uint32_t kRepeatsBeforeLostAck = 2;
constexpr Nanoseconds kPatienceAtExit = 20 * kMillisecond;

std::array<Dice, 4> next_dice(std::uint64_t seed, std::uint64_t& streams) {
  return {Dice{seed, streams++}, Dice{seed, streams++}, Dice{seed, streams++},
          Dice{seed, streams++}};
}

bool is_datagram(const wire::Header& header) {
  return header.opcode.transport() == wire::Transport::kUd;
}

bool is_letter(const wire::Header& header) {
  return is_datagram(header) && header.destination_qp == kManagementQp;
}

// A card's kernel repeats this after the program has gone. Here nobody would.
bool is_disconnect_request(const Parcel& parcel) {
  wire::Packet packet;
  cm::Mad mad;
  cm::Message message;
  if (!is_letter(parcel.header) || !wire::parse(parcel.bytes, packet) ||
      packet.payload.size() != mad.size()) {
    return false;
  }
  std::ranges::copy(packet.payload, mad.begin());
  return cm::parse(mad, message) && message.kind == cm::Kind::kDreq;
}

}  // namespace

Tap::Tap(engine::Engine& engine, Links& links)
    : engine_{engine},
      links_{links},
      faults_{settings().faults},
      datagram_dice_{next_dice(faults_.seed, streams_)} {}

Status Tap::open() {
  if (faults_.any()) log(LogLevel::kWarn, "faults are on: %s", to_text(faults_).c_str());
  return recorder_.open();
}

// Our callers cannot throw. To them, what goes wrong is a lost packet.
template <class Work>
void Tap::attempt(Work work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    ++links_.inbox.counters().faults_overflowed;
  }
}

std::byte* Tap::waste() {
  ++links_.inbox.counters().faults_overflowed;
  return waste_.data();
}

// Queue pairs that would share the real link, and so its window, share this one.
std::shared_ptr<engine::Link> Tap::wrap(std::shared_ptr<engine::Link> real) {
  std::weak_ptr<Link>& known = wrapped_[real.get()];
  std::shared_ptr<Link> link = known.lock();
  if (!link) {
    known = link = std::make_shared<Link>(*this, std::move(real));
    std::erase_if(wrapped_, [](const auto& entry) { return entry.second.expired(); });
  }
  return link;
}

engine::Link* Tap::datagram_link(bool local, std::uint32_t block) {
  engine::Link* found = nullptr;
  attempt([&] {
    std::shared_ptr<Link>& link = datagram_links_[local ? block + 1 : 0];
    if (!link) link = std::make_shared<Link>(*this, local, block);
    found = link.get();
  });
  return found;
}

engine::Link* Tap::real_link_to(const engine::Destination& destination, std::uint32_t qp_number) {
  return links_.real_link_to(destination, qp_number);
}

void Tap::on_change(const engine::QueuePair& qp) {
  const engine::QpAttributes& path = qp.attributes();
  const auto known = connections_.find(qp.number());
  attempt([&] {
    if (known == connections_.end() && path.link != nullptr) {
      const Connection::Peer peer{path.route.destination, path.remote_qp};
      connections_.emplace(qp.number(),
                           Connection{peer, static_cast<Link*>(path.link)->shared_from_this(),
                                      next_dice(faults_.seed, streams_)});
      numbers_[peer] = qp.number();
    } else if (known != connections_.end() && !qp.receives()) {
      send_lost_ack(known->second);
    }
  });
  if (known == connections_.end() || path.link != nullptr) return;
  const auto number = numbers_.find(known->second.peer);
  if (number != numbers_.end() && number->second == qp.number()) numbers_.erase(number);
  connections_.erase(known);
}

void Tap::send_lost_ack(Connection& connection) {
  if (std::optional<Parcel> ack = std::exchange(connection.our_lost_ack, {})) {
    pass(connection.link, std::move(*ack), faults_.delay);
  }
}

// The connection manager also uses the local link to lodge wills, and to pass on what has come from
// the wire. Neither would be on a network.
bool Tap::is_between_processes(const Parcel& parcel, bool local) const {
  return local && is_letter(parcel.header) &&
         (parcel.header.qkey != cm::kQkey || !links_.is_local(parcel.route.source));
}

void Tap::on_departure(Link& link, Parcel parcel) {
  attempt([&] { depart(link, std::move(parcel)); });
}

void Tap::depart(Link& link, Parcel parcel) {
  if (is_between_processes(parcel, link.traits().local)) {
    return release(link.shared_from_this(), std::move(parcel));
  }
  recorder_.record(Direction::kOut, parcel.route, parcel.bytes);

  const wire::Header& header = parcel.header;
  const auto number = numbers_.find({parcel.route.destination, header.destination_qp});
  if (is_datagram(header) || number == numbers_.end()) {
    return apply_chance(nullptr, link.shared_from_this(), std::move(parcel));
  }
  Connection& connection = connections_.at(number->second);
  const engine::QueuePair& qp = *engine_.queue_pair(number->second);
  if (connection.their_lost_ack && !header.opcode.is_response() &&
      header.psn != qp.next_send_psn() && ++connection.repeats == kRepeatsBeforeLostAck) {
    put_off(nullptr, *std::exchange(connection.their_lost_ack, {}), faults_.delay);
  }
  if (connection.cut.stops(qp, Direction::kOut, header)) {
    ++links_.inbox.counters().faults_cut;
  } else {
    apply_chance(&connection, link.shared_from_this(), std::move(parcel));
  }
}

void Tap::on_arrival(wire::Bytes bytes, const wire::Route* route, bool from_wire) {
  attempt([&] {
    arrive({.route = route != nullptr ? *route : wire::Route{},
            .bytes = {bytes.begin(), bytes.end()},
            .routed = route != nullptr,
            .from_wire = from_wire});
  });
}

wire::Bytes Tap::keep_copy(wire::Bytes bytes) {
  if (bytes.size() > copy_.size()) return {};
  return {copy_.data(), std::ranges::copy(bytes, copy_.data()).out};
}

void Tap::arrive(Parcel parcel) {
  wire::Packet packet;
  if (!wire::parse(parcel.bytes, packet)) return deliver(parcel);
  const wire::Header& header = parcel.header = packet.header;
  if (!parcel.from_wire && is_letter(header) && header.qkey != cm::kQkey) {
    return links_.inbox.deliver_untapped(parcel.bytes, parcel.routed ? &parcel.route : nullptr);
  }
  const auto known = connections_.find(header.destination_qp);
  apply_chance(known != connections_.end() ? &known->second : nullptr, nullptr, std::move(parcel));
}

void Tap::apply_chance(Connection* connection, const std::shared_ptr<Link>& link, Parcel parcel) {
  // How many answers there are depends on timing, so they must not share the requests' dice.
  const wire::Header& header = parcel.header;
  const bool second_kind = connection != nullptr ? header.opcode.is_response() : is_letter(header);
  std::array<Dice, 4>& dice = connection != nullptr ? connection->dice : datagram_dice_;
  const Fate fate = dice[(link ? 2 : 0) + (second_kind ? 1 : 0)].roll(faults_);
  const bool lost = fate.lost && !is_disconnect_request(parcel);

  if (connection != nullptr && header.opcode.operation() == wire::Operation::kAck &&
      wire::is_ack(header.syndrome)) {
    std::optional<Parcel>& kept = link ? connection->our_lost_ack : connection->their_lost_ack;
    kept = lost ? std::optional{parcel} : std::nullopt;
    if (!link) connection->repeats = 0;
  }
  anyverbs_device_counters& counters = links_.inbox.counters();
  if (lost) {
    ++counters.faults_lost;
    return;
  }
  counters.faults_reordered += fate.reordered ? 1 : 0;
  counters.faults_duplicated += fate.duplicated ? 1 : 0;
  const Nanoseconds delay = faults_.delay + (fate.reordered ? kReorderDelay : 0);
  if (fate.duplicated) pass(link, parcel, delay);
  pass(link, std::move(parcel), delay);
}

void Tap::pass(const std::shared_ptr<Link>& link, Parcel parcel, Nanoseconds delay) {
  if (delay == 0) return release(link, std::move(parcel));
  put_off(link, std::move(parcel), delay);
}

void Tap::put_off(const std::shared_ptr<Link>& link, Parcel parcel, Nanoseconds delay) {
  const std::size_t weight = parcel.weight();
  if (delayed_bytes_ + weight > kMostDelayedBytes) {
    ++links_.inbox.counters().faults_overflowed;
    return;
  }
  const Nanoseconds due = os::now() + delay;
  wake_by(due);
  delayed_.emplace(due, Delayed{link, std::move(parcel)});
  delayed_bytes_ += weight;
  if (link) link->delayed_bytes += weight;
}

void Tap::release(const std::shared_ptr<Link>& link, Parcel parcel) {
  if (!link) return deliver(parcel);
  if (link->send(std::move(parcel)) || !blocked_.insert(link).second) return;
  const Nanoseconds soon = os::now() + kMillisecond;
  wake_by(soon);
  retry_at_ = std::min(retry_at_, soon);
}

void Tap::deliver(const Parcel& parcel) {
  wire::Route route = parcel.route;
  const auto known = connections_.find(parcel.header.destination_qp);
  if (known != connections_.end()) {
    const engine::QueuePair& qp = *engine_.queue_pair(known->first);
    if (qp.receives() && known->second.cut.stops(qp, Direction::kIn, parcel.header)) {
      ++links_.inbox.counters().faults_cut;
      return;
    }
    const wire::Route& back = qp.attributes().route;
    if (!parcel.routed) route = {back.destination, back.source};
  }
  // Nothing tells where a stray packet on the local link was from.
  if (route.destination == IpAddress{}) route.source = route.destination = IpAddress::v4({});
  recorder_.record(Direction::kIn, route, parcel.bytes);
  links_.inbox.deliver_untapped(parcel.bytes, parcel.routed ? &route : nullptr, parcel.from_wire);
}

void Tap::on_peer_gone(std::uint32_t block) {
  attempt([&] {
    const Nanoseconds due = os::now() + faults_.delay + kReorderDelay;
    wake_by(due);
    peers_gone_.emplace(due, block);
  });
}

// The thread has chosen how long to sleep by the deadline that we had.
void Tap::wake_by(Nanoseconds time) {
  if (time < next_deadline()) links_.poller.wake();
}

Nanoseconds Tap::next_deadline() const {
  return std::min({retry_at_, delayed_.empty() ? kNever : delayed_.begin()->first,
                   peers_gone_.empty() ? kNever : peers_gone_.begin()->first});
}

void Tap::tidy(Nanoseconds now) {
  while (!delayed_.empty() && delayed_.begin()->first <= now) {
    Delayed due = std::move(delayed_.extract(delayed_.begin()).mapped());
    delayed_bytes_ -= due.parcel.weight();
    if (due.link) due.link->delayed_bytes -= due.parcel.weight();
    attempt([&] { release(due.link, std::move(due.parcel)); });
  }
  while (!peers_gone_.empty() && peers_gone_.begin()->first <= now) {
    const std::uint32_t block = peers_gone_.extract(peers_gone_.begin()).mapped();
    if (links_.manager) links_.manager->on_peer_gone(block);
  }
  std::erase_if(blocked_, [](const auto& link) { return link->send_waiting(); });
  retry_at_ = blocked_.empty() ? kNever : os::now() + kMillisecond;
}

void Tap::hand_over() {
  // What has yet to arrive is for a program that no longer looks.
  std::erase_if(delayed_, [](const auto& entry) { return !entry.second.link; });
  peers_gone_.clear();
  faults_ = {};
  tidy(kNever);
  delayed_bytes_ = 0;
  for (auto& [number, connection] : connections_) {
    attempt([&, &ending = connection] { send_lost_ack(ending); });
  }
  links_.flush();
  for (const Nanoseconds end = os::now() + kPatienceAtExit; !blocked_.empty() && os::now() < end;
       os::yield()) {
    tidy(kNever);
    links_.flush();
  }
}

}  // namespace anyverbs::soft::tap
