#include "soft/roce/port.h"

#include <chrono>
#include <thread>

#include "os/clock.h"
#include "os/udp_sender.h"
#include "support/roce_port.h"
#include "support/settings.h"

namespace anyverbs::soft::roce {
namespace {

using engine::kMillisecond;

// A holder takes the name a moment after the port, and at its exit may lose it a moment before.
constexpr int kTries = 20;
constexpr std::chrono::milliseconds kBetweenTries{5};
constexpr engine::Nanoseconds kLongestRetryPause = 1000 * kMillisecond;
constexpr std::uint32_t kDeparturesPerName = 256;

// Both kinds of probe start with this.
constexpr std::byte kNoOpcode{0xFF};

constexpr int kRunsPerTurn = 4;
constexpr int kIdleRunsPerTurn = 64;  // Those that reach none of our queue pairs.
constexpr std::uint32_t kSmallRunBytes = 1024;

}  // namespace

Port::Port(std::uint16_t number, os::Poller& poller, Inbox& inbox, local::Hub& hub)
    : number_{number},
      poller_{poller},
      inbox_{inbox},
      hub_{hub},
      steering_{number, receiver_, hub} {}

Port::~Port() { poller_.forget(name_.handle()); }

Status Port::open() {
  Status joined = join();
  for (int tries = 1; joined.error().code == Errc::kAddressInUse && tries < kTries && !complained_;
       ++tries) {
    std::this_thread::sleep_for(kBetweenTries);
    joined = join();
  }
  open_ = static_cast<bool>(joined);
  if (joined.error().code != Errc::kAddressInUse) return joined;

  if (!std::exchange(complained_, true)) {
    log(LogLevel::kError,
        "UDP port %u is held by %s, so soft devices reach only this host; ANYVERBS_PORT moves "
        "AnyVerbs "
        "peers to another port",
        number_, os::describe_port_holder(number_).c_str());
  }
  return Error{Errc::kAddressInUse, "another program holds the RoCEv2 port"};
}

Status Port::join() {
  retry_at_ = engine::kNever;
  if (!receiver_) {
    Result<os::UdpReceiver> receiver = os::UdpReceiver::open(number_, Steering::first_rules(),
                                                             settings().link == LinkChoice::kUdp);
    if (!receiver) {
      const bool shared = receiver.error().code == Errc::kAddressInUse && follow_holder();
      return shared ? Status{} : receiver.error();
    }
    receiver_ = std::move(*receiver);
    steering_.call_roll();
    on_bound();
  }
  if (Result<os::LocalSocket> name = os::LocalSocket::listen(port_holders_name(number_))) {
    name_ = std::move(*name);
    leads_ = true;
  } else if (!follow_holder()) {
    retry_at_ = os::now() + kLongestRetryPause;
  }
  return {};
}

// The holder never accepts the call, and need not be running for it to succeed.
bool Port::follow_holder() {
  Result<os::LocalSocket> name = os::LocalSocket::connect(port_holders_name(number_));
  if (name && !receiver_ && !settings().share_port && !name->peer().same_user) return false;
  if (name && poller_.watch(name->handle(), *this)) {
    holder_ = name->peer();
    name_ = std::move(*name);
    return true;
  }
  if (name.error().code != Errc::kWouldBlock) return false;
  retry_at_ = os::now() + kLongestRetryPause;
  return true;
}

// A call that is never accepted stays in the name's queue after its caller has gone. Taking the
// name anew empties the queue, and those who still follow us call again.
void Port::note_departure() {
  steering_.note_departure();
  if (!os::UdpReceiver::kIsShared || !leads_ || ++departures_ % kDeparturesPerName != 0) return;
  leads_ = false;
  name_ = {};
  retry_at_ = 0;
}

void Port::on_readable() {
  poller_.forget(name_.handle());
  name_ = {};
  retry_pause_ = kMillisecond;
  rejoin();
}

void Port::rejoin() {
  if (join()) return;
  retry_pause_ = std::clamp(2 * retry_pause_, kMillisecond, kLongestRetryPause);
  retry_at_ = os::now() + retry_pause_;
}

void Port::tidy(engine::Nanoseconds now) {
  if (now >= retry_at_) rejoin();
  if (receiver_) steering_.tidy(now);
}

bool Port::receive() {
  os::UdpReceiver::Arrival arrival;
  int runs = 0;
  int idle_runs = 0;
  while (receiver_ && receiver_.receive(buffer_.data(), arrival)) {
    if (arrival.overruns > inbox_.counters().overrun) [[unlikely]]
      note_overruns(arrival.overruns);
    const std::uint64_t steps = inbox_.steps();
    accept_run(arrival);
    // A program that polls seldom would never get through a flood to its own packets.
    if (inbox_.steps() == steps) [[unlikely]] {
      if (++idle_runs < kIdleRunsPerTurn) continue;
      flooded_ = true;
      break;
    }
    // A small message may be awaited, and looking for more would only delay it.
    if (++runs == kRunsPerTurn || arrival.bytes <= kSmallRunBytes) break;
  }
  return runs + idle_runs != 0;
}

[[gnu::cold, gnu::noinline]] void Port::note_overruns(std::uint32_t total) {
  if (std::exchange(inbox_.counters().overrun, total) != 0) return;
  log(LogLevel::kWarn,
      "packets came faster than they were read, and the socket dropped some. RC sends them again; "
      "UC and UD do not. Raising net.core.rmem_max gives the socket more room");
}

[[gnu::flatten, gnu::noinline]] void Port::accept_run(const os::UdpReceiver::Arrival& arrival) {
  const bool scoped = arrival.source.is_v6_link_local() || arrival.destination.is_multicast();
  const wire::Envelope envelope{
      {arrival.source, arrival.destination, scoped ? arrival.interface : 0, arrival.traffic_class,
       arrival.hop_limit},
      arrival.source_port,
      number_};
  wire::Bytes rest{buffer_.data(), arrival.bytes};
  std::uint32_t index = 0;
  do {
    const wire::Bytes datagram =
        rest.first(std::min<std::size_t>(arrival.segment_bytes, rest.size()));
    accept(arrival, envelope, index++, datagram);
    rest = rest.subspan(datagram.size());
  } while (!rest.empty());
}

[[gnu::cold, gnu::noinline]] bool Port::take_probe(const os::UdpReceiver::Arrival& arrival,
                                                   wire::Bytes datagram) {
  return steering_.take_probe(datagram, arrival.source) || probes_.take(arrival, datagram);
}

// A datagram's index in its run is our own sender's IPv4 ID.
void Port::accept(const os::UdpReceiver::Arrival& arrival, const wire::Envelope& envelope,
                  std::uint32_t index, wire::Bytes datagram) {
  if (datagram.size() < wire::kBthBytes + wire::kIcrcBytes || datagram.size() % 4 != 0 ||
      datagram.size() > wire::kMaxDatagramBytes) {
    inbox_.drop_malformed();
    receiver_.distrust_merging();
    return;
  }
  if (datagram[0] == kNoOpcode && take_probe(arrival, datagram)) return;
  const std::optional<std::uint16_t> ipv4_id =
      icrc_.find_id(envelope, static_cast<std::uint16_t>(index), datagram);
  if (!ipv4_id) {
    ++inbox_.counters().bad_icrc;
    log(LogLevel::kDebug, "dropped a packet whose ICRC is wrong");
    receiver_.distrust_merging();
    return;
  }
  if (*ipv4_id >= os::UdpSender::kMaxSegments && *ipv4_id != index) [[unlikely]] {
    on_other_implementation({envelope.route.destination, envelope.route.source});
  }

  const wire::Bytes packet = datagram.first(datagram.size() - wire::kIcrcBytes);
  const std::uint32_t qp_number = wire::load_big<std::uint32_t>(&packet[4]) & wire::kQpNumberMask;
  const std::uint32_t block = local::block_of(qp_number);
  // Every process that has the port gets what is sent to a group, and would forward it again.
  if (envelope.route.destination.is_multicast() != (qp_number == wire::kMulticastQp)) {
    inbox_.drop_malformed();
  } else if (hub_.owns(block) || qp_number == kManagementQp || qp_number == wire::kMulticastQp) {
    inbox_.deliver(packet, &envelope.route, true);
  } else if (block == kKernelBlock && hub_.driver()) {
    hub_.driver()(packet, envelope.route, nullptr);
  } else if (local::Outbound* const owner = hub_.find_link(block)) {
    ++(owner->forward(envelope.route, packet) ? inbox_.counters().forwarded
                                              : inbox_.counters().unsent);
    steering_.note_stray();
  } else {
    inbox_.drop_stray(qp_number);
  }
}

}  // namespace anyverbs::soft::roce
