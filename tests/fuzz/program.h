// The program on one simulated host: two queue pairs that share a link, a completion queue, regions
// and a window. It does what it is told by Choices, and checks what the engine does to it.
#pragma once

#include <array>
#include <deque>
#include <map>

#include "../sim/host.h"
#include "steps.h"

namespace anyverbs::fuzz {

inline constexpr std::uint32_t kLanes = 2;
inline constexpr std::uint32_t kQkey = 0x1357'2468;

// What the ends of a connection agree on.
struct Terms {
  static Terms choose(Choices& choices);

  wire::Transport transport;
  std::uint32_t path_mtu;
  wire::Psn first_psn;
  bool shared_queue;
  bool paged;
  engine::Region::Kind window;
  std::uint32_t completions;
};

// Where requests go.
struct Peer {
  engine::Link* link = nullptr;
  wire::Route route;
  std::array<std::uint32_t, kLanes> qp_numbers{};
  std::uint32_t xrc_queue = 0;
};

class Program {
 public:
  static constexpr std::uint32_t kLargeBytes = 40 * 1024;

  struct Request : engine::SendRequest {
    std::uint32_t length = 0;
    wire::Psn psn;  // If none before it takes a shortcut.
    std::uint32_t packets = 0;
  };

  // On XRC, lane `sending_lane` has the sending half and the other the receiving one.
  Program(sim::Host& host, const Terms& terms, std::uint32_t sending_lane);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  const engine::QueuePair& qp(std::uint32_t lane) const { return *lanes_[lane].qp; }
  // Those that have not been seen to complete.
  const std::deque<Request>& requests(std::uint32_t lane) const { return lanes_[lane].requests; }
  std::uint32_t packet_payload() const;
  // This program as its peer sees it.
  Peer seen_through(engine::Link& link, const wire::Route& route) const;
  // `bytes` at one of its keys, which a peer may or may not use.
  engine::Segment choose_target(std::uint32_t bytes, Choices& choices) const;
  std::uint32_t choose_length(Choices& choices) const;
  engine::Segment lendable() const { return local_.segment(0, kLargeBytes); }
  std::uint32_t window_key() const { return window_.grant.key; }
  std::uint32_t xrc_queue() const { return shared_ != nullptr ? shared_->xrc.number : 0; }

  // From any state, by way of RESET.
  void connect(std::uint32_t lane, const Peer& peer, Choices& choices);
  bool is_broken(std::uint32_t lane) const;
  // `target` has the length too.
  void post_send(std::uint32_t lane, engine::Segment target, std::uint32_t peers_window,
                 Choices& choices);
  void post_receives(std::uint32_t lane, Choices& choices);
  void change_window(std::uint32_t lane, Choices& choices);
  void change_state(std::uint32_t lane, Choices& choices);
  void take_something_away(Choices& choices);
  void poll();

  // Lets what has been posted go on.
  void resume();
  // For when the engine has nothing more to do.
  void require_requests_done();
  // Flushes all, and makes the last checks.
  void finish();

 private:
  struct Lane {
    engine::QueuePair* qp = nullptr;
    std::deque<Request> requests;
    std::map<std::uint64_t, std::uint32_t> receives;  // Their room, by id.
  };

  void enter(Lane& lane, engine::QpState state);
  void post(Lane& lane, Request request, std::span<const engine::Segment> local, Choices& choices);
  std::vector<engine::Segment> choose_local(std::uint32_t bytes, Choices& choices) const;
  void on_request_done(Lane& lane, const engine::Completion& completion);
  void on_receive_done(Lane& lane, const engine::Completion& completion);
  bool lost_completions() const { return host_.reports().overflows != 0; }
  void check_window();
  void check_memory() const;

  sim::Host& host_;
  Terms terms_;
  Peer peer_;
  sim::Memory& local_;                  // For its own requests.
  sim::Memory& open_;                   // Peers may do anything here,
  sim::Memory& read_only_;              // READ here,
  sim::Memory& windowed_;               // use this through the window alone,
  std::array<sim::Memory*, 3> closed_;  // and nothing here.
  engine::CompletionQueue& cq_;
  engine::ReceiveQueue* shared_;
  std::map<std::uint64_t, std::uint32_t> shared_receives_;
  std::array<Lane, kLanes> lanes_;
  std::uint64_t last_id_ = 0;
  std::uint64_t allocations_ = 0;
  engine::Access ever_allowed_ = 0;  // By a queue pair.
  bool has_xrc_queue_ = false;

  engine::Region window_;
  engine::Access ever_bound_with_ = 0;
  bool window_may_be_open_ = false;
  std::uint64_t window_uses_ = 0;
};

}  // namespace anyverbs::fuzz
