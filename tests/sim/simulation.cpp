#include "simulation.h"

#include <algorithm>
#include <deque>

#include "checkers.h"
#include "print.h"
#include "receive_pool.h"
#include "require.h"

#include "engine/plain_sends.h"

namespace anyverbs::sim {
namespace {

constexpr std::uint32_t kMaxSteps = 3'000'000;
// Fewer than the retry count, so that giving up is always the engine's fault and never bad luck.
constexpr std::uint64_t kTimeoutsBeforeMercy = 4;

// A flow, and what its two programs keep for it.
struct Stream : Flow {
  Host& host;
  ReceivePool& pool;
  std::vector<std::unique_ptr<Checker>> checkers;
  std::size_t local_used = 0;
  Nanoseconds visit_at = 0;
  std::uint64_t messages_seen = 0;
  std::uint64_t timeouts_seen = 0;  // When messages_sent last grew.
};

class Simulation {
 public:
  Simulation(const Scenario& scenario, std::uint64_t seed, std::ostream* trace)
      : scenario_{scenario}, random_{~seed}, world_{scenario.channel, seed}, trace_{trace} {}

  void run();
  void summarise(RunResult& result);

 private:
  struct Shared {
    engine::ReceiveQueue* queue = nullptr;
    ReceivePool* pool = nullptr;
  };

  void connect(const ConnectionPlan& plan);
  engine::QueuePair& add_queue_pair(Host& host, const ConnectionPlan& plan, const FlowPlan& flow);
  void add_stream(Host& host, const FlowPlan& plan, engine::QueuePair& sender,
                  engine::QueuePair& receiver);
  Shared& shared_on(Host& host);
  void watch(Channel& channel, const char* arrow);

  Nanoseconds run_programs();
  bool may_post(const Stream& stream) const;
  void post(Stream& stream);
  void poll_sends(Stream& stream);
  void poll_receives(Stream& stream);
  void show_mercy();
  template <class Call>
  void check(Stream& stream, Call call);

  const Scenario& scenario_;
  Random random_;
  World world_;
  std::ostream* trace_;
  std::array<Shared, 2> shared_;
  std::deque<ReceivePool> pools_;
  std::deque<Stream> streams_;
  std::uint64_t psn_wraps_ = 0;
};

Simulation::Shared& Simulation::shared_on(Host& host) {
  Shared& shared = shared_[&host == &world_.left ? 0 : 1];
  if (shared.queue == nullptr) {
    shared.queue = &host.add_shared_queue(scenario_.receive_depth, scenario_.receive_segments);
    shared.pool = &pools_.emplace_back(host, scenario_, random_, nullptr, shared.queue);
  }
  return shared;
}

engine::QueuePair& Simulation::add_queue_pair(Host& host, const ConnectionPlan& plan,
                                              const FlowPlan& flow) {
  return host.add_queue_pair(
      {.transport = plan.transport,
       .domain = kDomain,
       .send_cq = &host.add_completion_queue(128),
       .receive_cq = &host.add_completion_queue(scenario_.receive_depth),
       .shared_queue = plan.shares_receives ? shared_on(host).queue : nullptr,
       .sends = flow.sends,
       .receive_depth = scenario_.receive_depth,
       .receive_segments = scenario_.receive_segments,
       .datagram_mtu = flow.options.mtu_bytes,
       .signal_all = flow.signal_all});
}

void Simulation::add_stream(Host& host, const FlowPlan& plan, engine::QueuePair& sender,
                            engine::QueuePair& receiver) {
  Host& peer = world_.peer_of(host);
  world_.connect(host, sender, receiver.number(), plan.options);

  std::size_t local_bytes = 0;
  for (const Work& work : plan.work) local_bytes += room_for(work.data.size());
  Memory& local = host.add_memory({.bytes = local_bytes,
                                   .access = engine::kLocalWrite,
                                   .paged = random_.percent(scenario_.paged_percent)});
  Memory& target = peer.add_memory(
      {.bytes = plan.target_before.size(), .paged = random_.percent(scenario_.paged_percent)});
  target.write(0, plan.target_before);

  ReceivePool& pool = receiver.setup().shared_queue != nullptr
                          ? *shared_on(peer).pool
                          : pools_.emplace_back(peer, scenario_, random_, &receiver, nullptr);
  streams_.push_back(
      {{plan, sender, receiver, local, target}, host, pool, make_checkers(scenario_.channel)});
}

void Simulation::connect(const ConnectionPlan& plan) {
  engine::QueuePair& left = add_queue_pair(world_.left, plan, plan.flows[0]);
  engine::QueuePair& right = add_queue_pair(world_.right, plan, plan.flows[1]);
  add_stream(world_.left, plan.flows[0], left, right);
  add_stream(world_.right, plan.flows[1], right, left);
}

void Simulation::watch(Channel& channel, const char* arrow) {
  channel.filter = [this, arrow](const wire::Header& header, wire::Bytes) {
    if (header.psn == wire::Psn{0} - 1) ++psn_wraps_;
    if (trace_ != nullptr) *trace_ << world_.now() << " ns " << arrow << ' ' << header << '\n';
    return true;
  };
}

template <class Call>
void Simulation::check(Stream& stream, Call call) {
  for (const std::unique_ptr<Checker>& checker : stream.checkers) {
    try {
      call(*checker);
    } catch (const Violation& violation) {
      throw Violation{std::string{checker->name()} + " checker, queue pair " +
                      std::to_string(stream.sender.number()) + ": " + violation.what()};
    }
  }
}

bool Simulation::may_post(const Stream& stream) const {
  return stream.posted.size() < stream.plan.work.size() && !stream.sender.send_queue_is_full();
}

void Simulation::post(Stream& stream) {
  const Work& work = stream.plan.work[stream.posted.size()];
  engine::SendRequest request = work.request;
  request.remote_address = stream.target.segment(work.target_offset, 0).address;
  request.remote_key = stream.datagrams() ? kQkey : stream.target.key();
  request.remote_qp = stream.receiver.number();

  Segments segments = scatter_over(stream.local, stream.local_used, work.data.size(),
                                   stream.plan.sends.max_segments, random_);
  stream.local_used += room_for(work.data.size());
  stream.posted.push_back(segments);

  Data inline_data;  // Gone before the first packet leaves.
  if (request.is_inline) {
    inline_data = work.data;
    auto address = reinterpret_cast<std::uintptr_t>(inline_data.data());
    for (engine::Segment& segment : segments) {
      segment = {std::exchange(address, address + segment.length), segment.length, 0};
    }
  } else if (!request.fetches()) {
    stream.local.write(segments, work.data);
  }
  const engine::Destination destination{world_.route_from(stream.host)};
  const engine::SegmentList list{segments.data(), static_cast<std::uint32_t>(segments.size())};
  if (stream.sender.run_at_once(request, list)) return;
  if (request.operation == wire::Operation::kSend && !request.has_immediate && !request.fenced &&
      request.keying == engine::Keying::kNone && list.size() == 1 &&
      stream.sender.sends_plainly()) {
    engine::Link& link = *stream.sender.attributes().link;
    if (stream.sender.send_at_once(request, list[0], link)) {
      stream.sender.finish_sending(link);
      return;
    }
  }
  require(stream.sender.post_send(request, list, stream.datagrams() ? &destination : nullptr));
}

void Simulation::poll_sends(Stream& stream) {
  for (engine::CompletionQueue& cq = *stream.sender.setup().send_cq; !cq.empty(); cq.pop()) {
    const engine::Completion& completion = cq.front();
    if (trace_ != nullptr) *trace_ << world_.now() << " ns " << completion << '\n';
    check(stream, [&](Checker& checker) { checker.on_sent(stream, completion); });
    // The buffers are the program's again, and it uses them for something else.
    for (; stream.finished <= completion.id; ++stream.finished) {
      stream.local.write(stream.posted[stream.finished],
                         Data(stream.plan.work[stream.finished].data.size()));
    }
  }
}

void Simulation::poll_receives(Stream& stream) {
  for (engine::CompletionQueue& cq = *stream.receiver.setup().receive_cq; !cq.empty(); cq.pop()) {
    if (trace_ != nullptr) *trace_ << world_.now() << " ns " << cq.front() << '\n';
    const Arrival arrival = stream.pool.take(cq.front(), world_.now());
    check(stream, [&](Checker& checker) { checker.on_received(stream, arrival); });
    ++stream.received;
  }
}

// Returns when a program next wants to run. They poll at once, to catch a completion that is early.
Nanoseconds Simulation::run_programs() {
  const Nanoseconds now = world_.now();
  Nanoseconds next = kNever;
  for (Stream& stream : streams_) {
    if (stream.visit_at <= now && may_post(stream)) {
      for (auto count = random_.pick({1, 1, 4, 64}); count != 0 && may_post(stream); --count) {
        post(stream);
      }
      stream.sender.start_sending();
      stream.visit_at = now + 1 + random_.below(scenario_.max_think_time);
    }
    poll_sends(stream);
    poll_receives(stream);
    if (may_post(stream)) next = std::min(next, stream.visit_at);
  }
  for (ReceivePool& pool : pools_) next = std::min(next, pool.refill(now));
  return next;
}

// The network behaves for as long as some queue pair is close to giving up.
void Simulation::show_mercy() {
  bool mercy = false;
  for (Stream& stream : streams_) {
    const engine::QpCounters& counters = stream.sender.counters();
    if (std::exchange(stream.messages_seen, counters.messages_sent) != counters.messages_sent) {
      stream.timeouts_seen = counters.ack_timeouts;
    }
    mercy |= counters.ack_timeouts - stream.timeouts_seen >= kTimeoutsBeforeMercy;
  }
  world_.leftward.options.faults = world_.rightward.options.faults =
      mercy ? Faults{} : scenario_.channel.faults;
}

void Simulation::run() {
  watch(world_.rightward, "->");
  watch(world_.leftward, "<-");
  world_.left.ack_hold_time = world_.right.ack_hold_time = scenario_.ack_hold_time;
  for (const ConnectionPlan& plan : scenario_.connections) connect(plan);
  const std::uint64_t allocations = world_.left.allocations() + world_.right.allocations();

  for (std::uint32_t steps = 0; world_.step(run_programs()); ++steps) {
    require(steps < kMaxSteps, "completion checker: the work goes on for ever");
    show_mercy();
  }

  for (Stream& stream : streams_) check(stream, [&](Checker& checker) { checker.on_end(stream); });
  require(world_.left.strays() + world_.right.strays() == 0, "an access left its grant");
  require(world_.left.allocations() + world_.right.allocations() == allocations,
          "the engine allocated while it worked");
  for (const Channel* channel : {&world_.rightward, &world_.leftward}) {
    const Channel::Counts& counts = channel->counts();
    require(counts.malformed + counts.bad_icrc + counts.unknown_qp == 0,
            "an engine sent a packet that its peer could not read");
    require(channel->window().used() == 0, "a window is not empty when all is answered");
  }
}

void Simulation::summarise(RunResult& result) {
  result.digest = world_.rightward.digest() * 3 + world_.leftward.digest();
  auto& seen = result.seen;
  seen["PSN wraps"] = psn_wraps_;
  for (Host* host : {&world_.left, &world_.right}) {
    seen["packets"] += host->out().counts().sent;
    seen["packets lost"] += host->out().counts().lost;
    seen["full links"] += host->out().counts().refused;
    seen["held ACKs"] += host->acks_held();
    if (result.failure.empty()) continue;
    for (const std::string& reason : host->reports().failures) result.failure += "\n  " + reason;
  }
  for (const Stream& stream : streams_) {
    const engine::QpCounters& counters = stream.sender.counters();
    seen["requests"] += counters.messages_sent;
    seen["bytes borrowed"] += counters.bytes_borrowed;
    seen["shortcuts"] += counters.mapped_operations + counters.kernel_copies;
    seen["duplicates"] += counters.packets_duplicate;
    seen["timeouts"] += counters.ack_timeouts;
    seen["loss probes"] += counters.loss_probes;
    seen["CNPs"] += counters.cnps_received;
    seen["sequence NAKs"] += counters.sequence_naks_received;
    seen["RNR NAKs"] += counters.rnr_naks_received;
    seen["atomics"] += stream.target.tally().atomics;
    seen["UC and UD messages"] += stream.reliable() ? 0 : stream.received;
    seen["SRQ messages"] += stream.receiver.setup().shared_queue != nullptr ? stream.received : 0;
  }
}

}  // namespace

RunResult simulate(std::uint64_t seed, std::ostream* trace) {
  const Scenario scenario{seed};
  if (trace != nullptr) *trace << scenario.describe() << '\n';
  Simulation simulation{scenario, seed, trace};
  RunResult result;
  try {
    simulation.run();
  } catch (const Violation& violation) {
    result.failure = std::string{violation.what()} + "\n  " + scenario.describe();
  }
  simulation.summarise(result);
  return result;
}

}  // namespace anyverbs::sim
