// The connection manager: its parser, and two machines whose owners, network and clock do as they
// like, among messages that neither of them made.
#include <iostream>

#include "../cm/world.h"
#include "steps.h"

namespace anyverbs::fuzz {
namespace {

using cm::Kind;
using cm::Mad;
using cm::Message;
using cm::State;
using cm::sim::End;
using cm::sim::Flight;
using cm::sim::Node;

// No input has steps enough to need more, with all their retries.
constexpr std::size_t kMostMessages = 50'000;
constexpr std::size_t kMadHeaderBytes = 24;

Kind choose_kind(Choices& choices) {
  constexpr auto kFirst = static_cast<unsigned>(Kind::kReq);
  return static_cast<Kind>(kFirst + choices.below(static_cast<unsigned>(Kind::kApr) - kFirst + 1));
}

void check_parser(const Mad& mad) {
  Message message;
  if (!parse(mad, message)) return;
  require(message.private_data.data() + message.private_data.size() == mad.data() + mad.size() &&
              message.private_data.size() <= mad.size() - kMadHeaderBytes,
          "the private data is not the end of the message");
  const Mad encoded = encode(message);
  Message again;
  require(parse(encoded, again) && encode(again) == encoded && again.offer == message.offer &&
              again.transport == message.transport && again.status == message.status &&
              std::equal(again.private_data.begin(), again.private_data.end(),
                         message.private_data.begin()),
          "a message changed on its way through encode() and parse()");
}

void check_parser_on(wire::Bytes input) {
  Mad mad{};
  std::copy_n(input.begin(), std::min(input.size(), mad.size()), mad.begin());
  check_parser(mad);
  Choices choices{input};
  std::copy_n(cm::encode({.kind = choose_kind(choices)}).begin(), kMadHeaderBytes, mad.begin());
  check_parser(mad);
}

void damage(Mad& mad, Choices& choices) {
  for (auto changes = choices.pick({0U, 0U, 0U, 1U, 2U, 6U}); changes != 0; --changes) {
    const std::size_t at = choices.below(128);
    mad[at] ^= std::byte{choices.byte()};
  }
}

void check_story(const End& end, const End::Told& latest) {
  using enum cm::Event::Kind;
  require(end.connection != nullptr, "an owner that had let go got an event");
  for (const End::Told& earlier : std::span{end.told}.first(end.told.size() - 1)) {
    require(earlier.kind != latest.kind, "an owner was told the same thing twice");
    require(earlier.kind != kTimewaitOver && earlier.kind != kUnreachable &&
                earlier.kind != kLookupReply,
            "an event came after the last");
    require(earlier.kind != kRejected || latest.kind == kTimewaitOver,
            "a rejected connection went on");
  }
}

class Conversation {
 public:
  Conversation();
  void step(Choices choices);
  void finish();

 private:
  Node& peer_of(const Node& node) { return world_.nodes[&node == &world_.nodes[0] ? 1 : 0]; }
  static End* choose_end(Node& node, Choices& choices);
  void start(Node& node, Choices& choices);
  static void act(End& end, Choices& choices);
  Flight forge(Node& node, const End* end, Choices& choices);
  void hand_over(const Flight& flight);

  cm::sim::World world_;
  std::uint32_t losses_ = 0;  // A bit for each of the next messages.
  bool cut_ = false;
};

Conversation::Conversation() {
  world_.add_node();
  world_.add_node();
  if (tracing) world_.trace = &std::cerr;
  world_.on_event = check_story;
  world_.network = [this](const Flight& flight) {
    require(world_.sent.size() < kMostMessages, "the machines never stop talking");
    const Message message = flight.message();
    require(flight.route.source == world_.nodes[0].address ||
                flight.route.source == world_.nodes[1].address,
            "a machine sent from an address that is not its own");
    require(message.kind != Kind::kReq || message.sender_id != 0, "a REQ has no id");
    if (!cut_ && (losses_ & 1) == 0) world_.deliver(flight);
    losses_ >>= 1;
  };
  world_.on_request = [](const End& end) {
    const cm::Terms& terms = end.connection->terms;
    require(end.state() == State::kSidrReqReceived ||
                (cm::is_mtu(terms.mtu) && terms.transport != cm::Transport::kOther),
            "a listener got a request that no queue pair can serve");
  };
}

// The newest are the likeliest.
End* Conversation::choose_end(Node& node, Choices& choices) {
  std::deque<End>& ends = node.passive.empty() || (choices.one_in(2) && !node.active.empty())
                              ? node.active
                              : node.passive;
  if (ends.empty()) return nullptr;
  End& end = ends[ends.size() - 1 - choices.pick({0U, 0U, choices.below(ends.size())})];
  return end.connection != nullptr ? &end : nullptr;
}

void Conversation::start(Node& node, Choices& choices) {
  cm::Terms terms = node.terms_to(peer_of(node));
  terms.service_id += choices.one_in(8) ? 1 : 0;
  terms.transport = static_cast<cm::Transport>(choices.pick({0, 0, 1, 2}));
  terms.mtu = choices.mostly(terms.mtu, {0, 5, 6});
  terms.packet_lifetime = choices.mostly(terms.packet_lifetime, {0, 31, 32});
  terms.response_time = choices.mostly(terms.response_time, {0, 31});
  terms.retries = choices.pick<std::uint8_t>({2, 2, 2, 0, 15, 16});
  terms.awaits_listener = choices.one_in(4);
  cm::Offer offer = node.offer();
  offer.qp_number = choices.mostly(offer.qp_number, {offer.qp_number - 1, 0, 1U << 24});
  const std::string text(choices.mostly(4U, {92U, 93U, 217U}), 'x');
  choices.one_in(4) ? node.try_look_up(terms, text) : node.try_connect(terms, offer, text);
}

// A call that does not suit the state is refused, which is the machine's affair.
void Conversation::act(End& end, Choices& choices) {
  cm::Machine& machine = end.machine();
  cm::Connection& connection = *end.connection;
  const std::string text(choices.mostly(4U, {136U, 148U, 196U, 224U, 225U}), 'y');
  const wire::Bytes data = cm::sim::bytes_of(text);
  const State before = end.state();
  Status status;
  switch (choices.below(20)) {
    case 0: status = end.accept(text); break;
    case 1: status = end.confirm(text); break;
    case 2: status = end.reject(choices.below(32), text); break;
    case 3: status = end.disconnect(text); break;
    case 4: status = machine.establish(connection); break;
    case 5: status = machine.delay(connection, choices.below(33), data); break;
    case 6: status = machine.answer_lookup(connection, choices.below(3), 5, 6, data); break;
    case 7: return machine.hang_up(connection);
    case 8: return machine.on_peer_death(connection);
    case 9: return machine.on_first_data(connection.local.offer.qp_number);
    case 10: return cm::Machine::dequeue(connection);
    case 11: return end.destroy();
    default:
      status = before == State::kReqReceived   ? end.accept(text)
               : before == State::kRepReceived ? end.confirm(text)
                                               : end.disconnect(text);
  }
  require(status || end.state() == before, "a call that was refused changed the state");
}

// What `end`'s peer might say, if it knew no rules.
Flight Conversation::forge(Node& node, const End* end, Choices& choices) {
  const cm::Connection unknown{.local = {.id = 1}, .remote = {.id = choices.byte()}};
  const cm::Connection& connection = end != nullptr ? *end->connection : unknown;
  wire::Route route = peer_of(node).terms_to(node).route;
  if (choices.one_in(16)) route.source = IpAddress::v4({198, 18, 0, 99});

  const Message message{
      .kind = choose_kind(choices),
      .transaction = connection.transaction + choices.pick({0U, 0U, 1U}),
      .sender_id = choices.mostly(connection.remote.id, {0U, 7U}),
      .receiver_id = choices.mostly(connection.local.id, {0U, 0U, 7U}),
      .service_id = cm::sim::kService,
      .guid = connection.remote.adapter.guid,
      .offer = {.qp_number = connection.remote.offer.qp_number + choices.below(2)},
      .qp_number = connection.local.offer.qp_number,
      .status = choices.pick<std::uint16_t>({cm::kRejectByConsumer, cm::kRejectNoListener,
                                             cm::kRejectStale, cm::kRejectTimeout, 0, 1}),
      .subject = static_cast<cm::Subject>(choices.below(4)),
      .service_timeout = choices.byte(),
      .ack_delay = choices.byte(),
      .transport = static_cast<cm::Transport>(choices.mostly(0, {1, 2, 3})),
      .mtu = choices.mostly<std::uint8_t>(3, {0, 6}),
      .sender_gid = route.source,
      .receiver_gid = route.destination,
      .ack_timeout = choices.byte(),
      .sender_response_time = choices.byte(),
      .retries = choices.byte()};
  return {route, encode(message)};
}

void Conversation::hand_over(const Flight& flight) {
  check_parser(flight.mad);
  Message message;
  if (!parse(flight.mad, message)) return;
  world_.note(std::string{"forged "} + cm::sim::name_of(message.kind));
  for (Node& node : world_.nodes) {
    if (node.address != flight.route.destination) continue;
    const std::size_t sent = world_.sent.size();
    const std::size_t requests = node.passive.size();
    node.machine.receive(flight.route, message);

    // A stale connection gets a DREQ, and the new one a REJ.
    require(world_.sent.size() - sent <= 2, "one message drew a flood");
    for (const Flight& answer : std::span{world_.sent}.subspan(sent)) {
      require(answer.route.destination == flight.route.source, "an answer went to a third party");
    }
    require(node.passive.size() == requests || message.kind != Kind::kReq ||
                message.sender_gid == flight.route.source,
            "a listener got a request in another's name");
  }
}

void Conversation::step(Choices choices) {
  Node& node = world_.nodes[choices.below(2)];
  const cm::Nanoseconds pause = choices.pick<cm::Nanoseconds>(
      {0, 0, 15'000, 15'000, 50'000, 50'000, 5 * engine::kMillisecond, 5 * cm::sim::kSecond});
  End* const end = choose_end(node, choices);
  const std::uint32_t action = choices.below(16);
  if (action < 3) {
    start(node, choices);
  } else if (action < 9) {
    if (end != nullptr) act(*end, choices);
  } else if (action < 15) {
    const std::size_t sent = world_.sent.size();
    Flight flight = action < 13 || sent == 0
                        ? forge(node, end, choices)
                        : world_.sent[sent - 1 - choices.below(std::min<std::size_t>(sent, 8))];
    damage(flight.mad, choices);
    hand_over(flight);
  } else {
    losses_ = choices.byte();
    cut_ = choices.one_in(3);
    node.listening = !choices.one_in(6);
    node.refusing = choices.one_in(6);
    node.backlog = choices.pick({1024U, 1U});
    node.failing_allocations_percent = choices.pick({0U, 0U, 40U});
  }
  world_.run_for(pause);
}

void Conversation::finish() {
  world_.run_out();
  for (Node& node : world_.nodes) {
    node.listening = false;
    for (std::deque<End>* const ends : {&node.active, &node.passive}) {
      for (End& end : *ends) {
        if (end.connection == nullptr) continue;
        for (const State waiting : {State::kReqSent, State::kRepSent, State::kDreqSent,
                                    State::kTimewait, State::kSidrReqSent}) {
          require(end.state() != waiting, "a connection waits, and has no timer");
        }
      }
    }
  }
  for (Node& node : world_.nodes) {
    for (std::deque<End>* const ends : {&node.active, &node.passive}) {
      for (End& end : *ends) {
        if (end.connection != nullptr) end.destroy();
      }
    }
  }
  world_.run_out();
  for (const Node& node : world_.nodes) {
    require(node.machine.connection_count() == 0, "a connection outlives its owner for ever");
  }
}

}  // namespace

void run(wire::Bytes input) {
  check_parser_on(input);
  Conversation conversation;
  for (Choices all{input}; !all.empty();) conversation.step(all.step());
  conversation.finish();
}

void vary(Data& input, Random& random) { vary_steps(input, random); }

}  // namespace anyverbs::fuzz
