#include "soft/cm/agent.h"

#include <algorithm>
#include <new>

#include "cm/compose.h"
#include "os/clock.h"
#include "support/settings.h"

namespace anyverbs::soft {
namespace {

// Our callers can neither throw nor be cancelled. To a peer, what goes wrong is a lost message.
template <class Work>
void attempt(Work work) {
  const os::NoCancellation while_working;
  try {
    work();
  } catch (const std::bad_alloc&) {
    static LogLimit limit;
    if (limit.allows())
      log(LogLevel::kWarn, "the connection manager lost a message: out of memory");
  }
}

bool is_unicast(const IpAddress& address) {
  return !address.is_unspecified() && !address.is_multicast();
}

}  // namespace

std::unique_ptr<Manager> make_manager(Host& host) { return std::make_unique<Agent>(host); }

Agent::Agent(Host& host)
    : host_{host},
      links_{host.links()},
      outbox_{links_},
      ports_{links_.poller, outbox_},
      router_{links_, outbox_, ports_},
      machine_{services_, services_, *this},
      wills_{links_, outbox_, machine_} {}

Status Agent::prepare_to_reach(const wire::Route& route) {
  if (!is_unicast(route.destination) || route.source.is_v4() != route.destination.is_v4()) {
    return invalid("the peer's address is not a unicast one of our own address's family");
  }
  const Result<engine::Destination> destination = host_.reach(route);
  if (destination && !destination->local) wills_.join();
  return destination.error();
}

Status Agent::prepare_to_listen(const IpAddress& address) {
  const bool wire_only = settings().link == LinkChoice::kUdp;
  if (address.is_loopback() && !wire_only) return {};
  const Status opened = host_.open_port();
  if (opened) wills_.join();
  // The log has named the port's holder, and this host's processes can still connect.
  return opened.error().code == Errc::kAddressInUse && !wire_only ? Status{} : opened;
}

void Agent::on_packet(const wire::Packet& packet, const wire::Route& route, bool from_wire) {
  Letter letter{.route = route, .qkey = packet.header.qkey};
  if (from_wire) letter.route.relayed = 1;
  cm::Message message;
  if (packet.payload.size() != letter.mad.size()) return links_.inbox.drop_malformed();
  std::ranges::copy(packet.payload, letter.mad.begin());
  if (!cm::parse(letter.mad, message)) return links_.inbox.drop_malformed();
  attempt([&] { receive(letter, message, from_wire); });
}

// Otherwise another user could end others' connections, or aim our queue pair at a third party's.
bool Agent::speaks_for_itself(const local::Inbound& stranger, const Letter& letter,
                              const cm::Message& message) {
  if (letter.qkey != cm::kQkey) return false;
  if (letter.route.relayed != 0) return true;  // Its ring has checked that it holds the port.
  const auto is_anothers = [&](std::uint32_t block) {
    if (block == 0) return false;
    const local::Outbound* const link = links_.hub.find_link(block);
    return link != nullptr && !link->leads_to(stranger.peer());
  };
  const bool offers = message.kind == cm::Kind::kReq || message.kind == cm::Kind::kRep;
  if (!is_anothers(block_of_id(message.sender_id)) &&
      !(offers && is_anothers(local::block_of(message.offer.qp_number))) &&
      !(message.kind == cm::Kind::kRep && is_anothers(local::block_of(message.qp_number)))) {
    return true;
  }
  if (complaints_.allows()) {
    log(LogLevel::kWarn,
        "dropped a connection message in which another user's process, %u, posed as a third",
        stranger.peer().process);
  }
  return false;
}

// The wire does not say which of this host's processes is speaking. Only two messages can harm a
// connection whose ids the sender does not know.
bool Agent::refuse_detour(const wire::Route& route, const cm::Message& message) {
  const bool request = message.kind == cm::Kind::kReq;
  const bool withdrawal = message.kind == cm::Kind::kRej && message.receiver_id == 0;
  if (route.relayed == 0 || !(request || withdrawal) || !links_.is_local(route.source))
    return false;
  if (!request) return true;
  if (find_listener(message.service_id, route) != nullptr && complaints_.allows()) {
    log(LogLevel::kWarn,
        "refused a request that came from this host over RoCEv2: ANYVERBS_LINK must be the same "
        "for both programs");
  }
  send({route.destination, route.source, route.scope},
       cm::encode(cm::answer_to(message, cm::Kind::kRej, cm::kRejectNoListener)));
  return true;
}

// What comes over the local link has been routed already.
void Agent::receive(const Letter& letter, const cm::Message& message, bool from_wire) {
  const wire::Route& route = letter.route;
  const local::Inbound* const stranger = links_.hub.stranger();
  if (stranger != nullptr && !speaks_for_itself(*stranger, letter, message)) {
    return links_.inbox.drop_malformed();
  }
  if (!from_wire && wills_.take(letter, message)) return;
  if (letter.qkey != cm::kQkey || !is_unicast(route.source) || !is_unicast(route.destination)) {
    return links_.inbox.drop_malformed();
  }
  if (cm::says_nobody_listens(message)) router_.forget(route.destination, message.receiver_id);
  if (from_wire && router_.pass_on(letter, message)) return;
  if (refuse_detour(route, message)) return;
  // Every connection within this host starts with one of these, and ends if its sender does.
  const bool first_word = cm::is_request(message.kind) || message.kind == cm::Kind::kRep;
  if (!from_wire && first_word && links_.is_local(route.source)) {
    outbox_.watch(block_of_id(message.sender_id));
    if (block_of_id(message.sender_id) == kKernelBlock) wills_.join();
  }
  machine_.receive(route, message);
}

void Agent::send(const wire::Route& route, const cm::Mad& mad) {
  attempt([&] {
    const Letter letter{route, mad};
    if (!links_.is_local(route.destination)) return outbox_.to_wire(letter);
    send_within_host(letter);
  });
}

void Agent::send_within_host(const Letter& letter) {
  cm::Message message;
  if (!cm::parse(letter.mad, message)) return;
  // The driver's connections are on the wire, and their end must not overtake their last ACKs.
  const bool with_driver = block_of_id(message.sender_id) == kKernelBlock ||
                           block_of_id(message.receiver_id) == kKernelBlock;
  if (with_driver && message.kind == cm::Kind::kDreq) return outbox_.to_wire(letter);
  if (!router_.pass_on(letter, message)) outbox_.to_block(outbox_.own_block(), letter);
}

bool Agent::admits_for_driver(const Letter& letter, const local::Inbound* stranger) {
  cm::Message message;
  if (!cm::parse(letter.mad, message)) return false;
  if (stranger != nullptr && !speaks_for_itself(*stranger, letter, message)) return false;
  if (cm::says_nobody_listens(message))
    router_.forget(letter.route.destination, message.receiver_id);
  return true;
}

// Whatever ANYVERBS_LINK says here, since listeners refuse this host's requests from the wire.
void Agent::send_for_driver(const Letter& letter) {
  attempt([&] {
    if (!links_.hub.is_own_address(letter.route.destination)) return outbox_.to_wire(letter);
    send_within_host(letter);
  });
}

cm::Listener* Agent::find_listener(std::uint64_t service_id, const wire::Route& route) {
  const Claim* claim = nullptr;
  attempt([&] { claim = ports_.find(service_id, route); });
  return claim != nullptr ? claim->listener : nullptr;
}

std::uint32_t Agent::propose_id() {
  return first_id_of(outbox_.own_block()) | services_.next_random() % first_id_of(1);
}

void Agent::on_change(const cm::Connection& connection) {
  attempt([&] { wills_.update(connection); });
}

void Agent::on_overload(const char* reason) {
  if (complaints_.allows()) log(LogLevel::kWarn, "a connection request has to wait: %s", reason);
}

void Agent::on_peer_gone(std::uint32_t block) {
  attempt([&] { outbox_.note_departure(block); });
}

void Agent::on_departure(std::uint32_t block) {
  wills_.on_departure(block);
  machine_.for_each([&](cm::Connection& connection) {
    const wire::Route& route = connection.terms.route;
    const std::optional<std::uint32_t> peer =
        connection.remote.id != 0 ? block_of_id(connection.remote.id)
                                  : router_.whereabouts(route.source, connection.local.id);
    if (peer == block && links_.is_local(route.destination)) machine_.on_peer_death(connection);
  });
}

void Agent::tidy(engine::Nanoseconds now) {
  if (now < next_deadline()) return;
  attempt([&] {
    for (const std::uint32_t block : outbox_.take_departures(now)) on_departure(block);
    machine_.advance(now);
    router_.tidy(now);
    ports_.tidy(now);
    outbox_.send_waiting(now);
  });
}

engine::Nanoseconds Agent::next_deadline() const {
  return std::min({machine_.next_deadline(), outbox_.next_deadline(), router_.next_deadline(),
                   ports_.next_deadline()});
}

void Agent::before_exit() {
  attempt([&] {
    outbox_.send_waiting(os::now());
    machine_.for_each([&](cm::Connection& connection) { machine_.hang_up(connection); });
  });
}

}  // namespace anyverbs::soft
