// Two programs with connected queue pairs, and a network between them that loses, marks, repeats
// and forges packets.
#include <iostream>

#include "../sim/print.h"
#include "../sim/world.h"
#include "forger.h"

namespace anyverbs::fuzz {
namespace {

using sim::kMicrosecond;

constexpr std::size_t kPacketsKept = 16;
constexpr std::uint8_t kCongestionExperienced = 3;

sim::ChannelOptions choose_channel(Choices& choices) {
  sim::ChannelOptions options;
  if (choices.one_in(3)) {
    options.traits = {.packet_payload = 2048, .local = true, .shortest_loan = 2048};
    options.capacity_bytes = choices.pick({64U, 4U}) * 1024;
    options.shortcut_percent = choices.pick({0U, 60U, 100U});
  } else {
    options.traits = {.window_bytes = choices.pick({1024U, 128U}) * 1024,
                      .batch_bytes = choices.pick({0U, 8U, 64U}) * 1024};
    options.faults.reordering = choices.mostly(0U, {20U});
    options.ipv6 = choices.one_in(4);
  }
  options.full_percent = choices.mostly(0U, {30U});
  return options;
}

// A program, and the network's state on the way to it.
struct Side {
  Side(sim::World& world, sim::Host& host, const Terms& terms, std::uint32_t sending_lane)
      : program{host, terms, sending_lane},
        way_in{world.peer_of(host).out()},
        route_in{world.route_from(world.peer_of(host))} {
    way_in.filter = [this](const wire::Header& header, wire::Bytes packet) {
      return lets_through(header, packet);
    };
  }
  ~Side() { way_in.filter = nullptr; }

  bool lets_through(const wire::Header& header, wire::Bytes packet) {
    if (seen.size() == kPacketsKept) seen.pop_back();
    seen.emplace_front(packet.begin(), packet.end());
    const bool lost = cut || (losses & 1) != 0;
    const bool marked = !lost && (marks & 1) != 0;
    losses >>= 1;
    marks >>= 1;
    if (tracing) std::cerr << header << (lost ? ", lost" : marked ? ", marked" : "") << '\n';
    if (marked) inject(seen.front(), kCongestionExperienced);
    return !lost && !marked;
  }

  void inject(Data packet, std::uint8_t traffic_class, bool from_stranger = false) {
    wire::Route route = route_in;
    route.traffic_class = traffic_class;
    route.source.bytes.back() += from_stranger ? 100 : 0;
    way_in.inject(route, std::move(packet));
  }

  Program program;
  Forger forger{program};
  sim::Channel& way_in;
  wire::Route route_in;
  std::deque<Data> seen;  // The newest first.
  // A bit for each of the next packets.
  std::uint64_t losses = 0;
  std::uint64_t marks = 0;
  bool cut = false;
};

class Conversation {
 public:
  explicit Conversation(Choices choices)
      : terms_{Terms::choose(choices)}, world_{choose_channel(choices), choices.byte()} {
    for (std::uint32_t lane = 0; lane < kLanes; ++lane) connect(lane, choices);
  }

  void step(Choices choices);
  void finish();

 private:
  void connect(std::uint32_t lane, Choices choices);
  void change_network(Side& side, Choices& choices);

  Terms terms_;
  sim::World world_;
  std::array<Side, 2> sides_{{{world_, world_.left, terms_, 0}, {world_, world_.right, terms_, 1}}};
};

void Conversation::connect(std::uint32_t lane, Choices choices) {
  for (std::uint32_t index = 0; index < sides_.size(); ++index) {
    const Side& other = sides_[1 - index];
    sides_[index].program.connect(lane, other.program.seen_through(other.way_in, other.route_in),
                                  choices);
  }
  if (choices.one_in(4)) return;
  for (Side& side : sides_) side.program.post_receives(lane, choices);
}

void Conversation::change_network(Side& side, Choices& choices) {
  side.cut = choices.one_in(3);
  side.way_in.blocked = choices.one_in(6);
  side.losses = choices.any<std::uint64_t>();
  side.losses &= choices.any<std::uint64_t>();
  side.marks = choices.any<std::uint64_t>();
}

void Conversation::step(Choices choices) {
  const std::uint32_t where = choices.byte();
  Side& side = sides_[where & 1];
  Program& program = side.program;
  const Program& other = sides_[1 - (where & 1)].program;
  const std::uint32_t lane = (where & 6) == 6 ? 1 : 0;
  const bool polls = (where & 0x18) != 0x18;
  if ((program.is_broken(lane) || other.is_broken(lane)) && where < 0xE0) connect(lane, choices);
  const sim::Nanoseconds pause = choices.pick({0U, 0U, 0U, 6U, 6U, 20U, 1500U, 70'000U});

  const std::uint32_t action = choices.below(32);
  if (action < 10) {
    const engine::Segment target = other.choose_target(program.choose_length(choices), choices);
    program.post_send(lane, target, other.window_key(), choices);
  } else if (action < 20) {
    side.forger.lent = other.lendable();
    const std::uint8_t traffic_class = choices.byte();
    const bool from_stranger = choices.one_in(32);
    const Data packet = side.forger.forge(lane, choices);
    for (auto copies = choices.mostly(1U, {2U, 3U, 10U}); copies != 0; --copies) {
      side.inject(packet, traffic_class, from_stranger);
    }
  } else if (action < 23 && !side.seen.empty()) {
    Data packet = side.seen[choices.below(side.seen.size())];
    damage(packet, choices);
    side.inject(std::move(packet), choices.byte());
  } else if (action < 25) {
    program.post_receives(lane, choices);
  } else if (action < 27) {
    change_network(side, choices);
  } else if (action < 29) {
    program.change_window(lane, choices);
  } else if (action < 31) {
    program.change_state(lane, choices);
  } else if (choices.one_in(2)) {
    program.take_something_away(choices);
  } else {
    connect(lane, choices);
  }

  world_.run_for(pause * kMicrosecond);
  if (tracing) std::cerr << "it is " << world_.now() << " ns\n";
  if (polls) program.poll();
}

void Conversation::finish() {
  for (Side& side : sides_) {
    side.way_in.blocked = false;
    side.program.resume();
  }
  world_.run_until_idle();
  for (Side& side : sides_) side.program.require_requests_done();
  for (Side& side : sides_) side.program.finish();
  world_.run_until_idle();
}

}  // namespace

void run(std::span<const std::byte> input) {
  Choices all{input};
  Conversation conversation{all.step()};
  while (!all.empty()) conversation.step(all.step());
  conversation.finish();
}

void vary(Data& input, Random& random) { vary_steps(input, random); }

}  // namespace anyverbs::fuzz
