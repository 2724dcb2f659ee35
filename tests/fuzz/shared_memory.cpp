// A program on the real local link, whose peer writes anything to their rings, its directory and
// their sockets, even between two loads.
#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

#include "../sim/world.h"
#include "forger.h"
#include "local_peer.h"
#include "mock_system.h"
#include "soft/local/hub.h"

namespace anyverbs::fuzz {
namespace {

using soft::local::Outbound;

class Neighbours {
 public:
  explicit Neighbours(Choices choices);
  void step(Choices choices);
  void finish();

 private:
  void connect(std::uint32_t lane, Choices choices);
  void forge(std::uint32_t lane, Choices& choices);
  void use_passage(std::uint32_t lane, Choices& choices);
  void withdraw_or_offer();
  void run_victim();

  Terms terms_;
  sim::World world_{{}, 0};
  const wire::Route route_in_ = world_.route_from(world_.right);
  os::Poller poller_;
  const std::unique_ptr<soft::Manager> no_manager_;
  soft::Inbox inbox_{world_.left.engine(), no_manager_};
  soft::local::Publisher publisher_;
  soft::local::Hub hub_{poller_, inbox_, publisher_};
  LocalPeer peer_;
  std::vector<std::shared_ptr<Outbound>> links_;  // The last is the present one.
  Program program_{world_.left, terms_, 0};
  Forger forger_{program_};

  // Memory of the victim's that peers of its own user may map.
  std::array<std::byte, 64> offered_bytes_{};
  soft::local::Segment segment_{1, std::move(*os::create_shared_memory(4096)), offered_bytes_};
  engine::Region region_{{.length = offered_bytes_.size(), .key = 0x100}, offered_bytes_.data()};
};

Neighbours::Neighbours(Choices choices) : terms_{Terms::choose(choices)} {
  mock_system.peer_is_stranger = choices.one_in(4);
  require(poller_.open());
  require(publisher_.open(true));
  require(hub_.claim_block());
  mock_system.maps_for_peer = true;
  inbox_.on_multicast = [](auto&&...) {};
  hub_.on_groups_changed = hub_.on_groups_known = [](auto...) {};
  hub_.on_peer_gone = [](auto) {};
  hub_.on_caller_gone = hub_.before_unmapping = [] {};
  hub_.holds_port = [holds = choices.one_in(2)](auto&&) { return holds; };
  hub_.is_own_address = [own = choices.one_in(2)](auto&&) { return own; };

  withdraw_or_offer();
  peer_.publish(program_, terms_.path_mtu);
  peer_.call(hub_.blocks()[0], choices);
  for (std::uint32_t lane = 0; lane < kLanes; ++lane) connect(lane, choices);
  if (!choices.one_in(8)) peer_.serve(true);
  run_victim();
}

void Neighbours::connect(std::uint32_t lane, Choices choices) {
  // Both queue pairs have one link, so a new one is for both.
  const bool afresh = links_.empty() || !links_.back()->connected();
  if (afresh) {
    const Result<std::shared_ptr<Outbound>> link = hub_.hold_link(peer_.block());
    require(link.error());
    links_.push_back(*link);
  }
  const Peer peer{links_.back().get(),
                  world_.route_from(world_.left),
                  {peer_.qp_number(0), peer_.qp_number(1)}};
  program_.connect(lane, peer, choices);
  program_.post_receives(lane, choices);
  if (afresh) connect(1 - lane, choices);
}

void Neighbours::forge(std::uint32_t lane, Choices& choices) {
  const bool routed = (terms_.transport == wire::Transport::kUd) != choices.one_in(16);
  const bool holds_back = choices.one_in(8);
  const bool scribbles = choices.one_in(6);
  const auto copies = choices.mostly(1U, {2U, 8U, 40U});
  forger_.lent = LocalPeer::choose_target(0, choices);
  const Data packet = forger_.forge(lane, choices);
  for (std::uint32_t copy = 0; copy < copies; ++copy) {
    peer_.write_packet(routed ? &route_in_ : nullptr, packet, holds_back);
  }
  if (scribbles) peer_.scribble(choices);
}

// The express path copies anywhere in a passage's range with no further check.
void Neighbours::use_passage(std::uint32_t lane, Choices& choices) {
  const engine::OneSided example{wire::Operation::kWrite, program_.qp(lane).number(),
                                 peer_.qp_number(lane), LocalPeer::choose_target(8, choices),
                                 terms_.path_mtu};
  const std::uint32_t gate = choices.below(soft::local::Directory::kGates);
  const std::optional passage = links_.back()->open_passage(example, gate);
  if (!passage) return;
  require(!mock_system.peer_is_stranger, "a passage leads to another user");
  require(
      passage->peer != nullptr || is_in_peers_memory(passage->range.base, passage->range.length),
      "a passage reaches memory that is not the peer's");
  links_.back()->close_passage(gate);
}

void Neighbours::withdraw_or_offer() {
  if (publisher_.offered(segment_.id()) == nullptr) return publisher_.publish(region_, &segment_);
  publisher_.withdraw(region_, &segment_);
  mock_system.ends_waits = true;
  hub_.wait_for_shortcuts();
  mock_system.ends_waits = false;
  hub_.forget_segment(segment_.id());
}

void Neighbours::run_victim() {
  for (int turns = 0; os::Watcher* const watcher = poller_.next_readable(); ++turns) {
    require(turns < 100, "a socket keeps the poller awake");
    watcher->on_readable();
  }
  hub_.receive();
  world_.left.run(world_.now());
  hub_.flush();
  hub_.tidy(world_.now());
}

void Neighbours::step(Choices choices) {
  const std::uint32_t where = choices.byte();
  const std::uint32_t lane = (where & 3) == 3 ? 1 : 0;
  if (program_.is_broken(lane) && where < 0xE0) connect(lane, choices);
  const sim::Nanoseconds pause = choices.pick({0U, 0U, 0U, 1U, 70U}) * sim::kMillisecond;
  const Race next_race{choices.below(48), choices.pick({0U, 0U, 1U, 2U}),
                       choices.pick<std::uint64_t>({1, 0x1000, ~0ULL << 12, ~0ULL})
                           << choices.pick({0U, choices.below(64)})};

  race = next_race;
  const std::uint32_t action = choices.below(32);
  if (action < 8) {
    const std::uint32_t bytes =
        choices.pick({program_.choose_length(choices), Program::kLargeBytes});
    program_.post_send(lane, LocalPeer::choose_target(bytes, choices), 0, choices);
  } else if (action < 11) {
    use_passage(lane, choices);
  } else if (action < 12) {
    withdraw_or_offer();
  } else if (action < 13) {
    program_.post_receives(lane, choices);
    program_.change_window(lane, choices);
  } else if (action < 14) {
    hub_.announce_sleep();
    links_.back()->forward(route_in_, Data(4 * choices.below(1024) + wire::kBthBytes));
    mock_system.kernel_copy_error = choices.pick({0, 0, EFAULT, EPERM});
  } else {
    race = {};
    if (action < 22) {
      forge(lane, choices);
    } else if (action < 27) {
      peer_.scribble(choices);
    } else if (action < 30) {
      peer_.say_something(choices);
    } else if (action < 31) {
      peer_.call(hub_.blocks()[0], choices);
    } else {
      peer_.hang_up(choices);
    }
    race = next_race;
  }
  run_victim();
  world_.run_for(pause);
  race = {};

  if ((where & 0x1C) != 0x1C) peer_.serve((where & 0x10) == 0);
  run_victim();
  program_.poll();
}

void Neighbours::finish() {
  program_.finish();
  if (!mock_system.peer_is_stranger) return;
  require(mock_system.waits_ended == 0, "another user made us wait");
  for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
    require(program_.qp(lane).counters().mapped_operations + mock_system.kernel_copies == 0,
            "a shortcut led to another user");
  }
}

// The lowest numbers are given out first, so a leak shows among these.
int count_descriptors() {
  int open = 0;
  for (int descriptor = 0; descriptor < 32; ++descriptor) open += fcntl(descriptor, F_GETFD) >= 0;
  return open;
}

}  // namespace

void run(std::span<const std::byte> input) {
  setenv("ANYVERBS_LOG", tracing ? "debug" : "off", 0);
  mock_system = {};
  const int descriptors = count_descriptors();
  {
    Choices all{input};
    Neighbours neighbours{all.step()};
    while (!all.empty()) neighbours.step(all.step());
    neighbours.finish();
  }
  require(count_shared_mappings() == 0, "a mapping was left behind");
  require(count_descriptors() == descriptors, "a descriptor was left behind");
}

void vary(Data& input, Random& random) { vary_steps(input, random); }

}  // namespace anyverbs::fuzz
