#include "scenario.h"

#include <algorithm>
#include <sstream>

namespace anyverbs::sim {
namespace {

using wire::Operation;
using wire::Transport;

// Each feature is off in many runs, since one fault often hides the effects of another.
ChannelOptions choose_channel(Random& random) {
  ChannelOptions channel;
  channel.delay = random.pick({1U, 5U, 50U, 400U}) * kMicrosecond;
  channel.jitter = random.pick({0U, 2U, 100U}) * kMicrosecond;
  channel.full_percent = random.pick({0U, 0U, 2U, 30U});
  channel.ipv6 = random.percent(30);
  if (random.percent(25)) {
    channel.traits = {.packet_payload = random.pick({1024U, 8192U}), .local = true};
    channel.capacity_bytes = random.pick({1U, 16U << 10, 256U << 10});
    channel.shortcut_percent = random.pick({0U, 50U, 100U});
    channel.traits.shortest_loan = random.pick({1U, 5000U});
    return channel;
  }
  channel.traits.window_bytes = random.pick({4U << 10, 32U << 10, 200U << 10, 4U << 20});
  channel.traits.batch_bytes = random.pick({0U, 5000U, 65'000U});
  channel.mark_percent = random.pick({0U, 0U, 3U, 100U});
  if (random.percent(80)) {
    channel.faults = {.loss = random.pick({0U, 1U, 5U, 20U}),
                      .duplication = random.pick({0U, 2U, 20U}),
                      .reordering = random.pick({0U, 2U, 20U}),
                      .max_lateness = random.pick({20U, 1000U, 40'000U}) * kMicrosecond};
  }
  return channel;
}

// Runs the work on a model of the target, in posting order.
class FlowPlanner {
 public:
  FlowPlanner(Random& random, Transport transport, std::uint32_t max_bytes, FlowPlan& plan)
      : random_{random}, transport_{transport}, max_bytes_{max_bytes}, plan_{plan} {
    for (const Operation operation : {Operation::kSend, Operation::kWrite, Operation::kRead,
                                      Operation::kCompareSwap, Operation::kFetchAdd}) {
      const bool allowed = operation == Operation::kSend || transport == Transport::kRc ||
                           (operation == Operation::kWrite && transport == Transport::kUc);
      if (allowed) mix_.insert(mix_.end(), random.pick({0U, 1U, 4U}), operation);
    }
    if (mix_.empty()) mix_.push_back(Operation::kSend);
    if (transport == Transport::kRc) extend_target(max_bytes + 64);
  }

  void add_work() {
    Work work;
    engine::SendRequest& request = work.request;
    request.id = plan_.work.size();
    request.operation = mix_[random_.below(mix_.size())];
    request.signalled = random_.percent(signal_percent_);
    request.solicited = random_.percent(20);
    request.fenced = random_.percent(5);
    if (wire::is_atomic(request.operation)) {
      plan_atomic(work);
    } else if (work.is(Operation::kRead)) {
      plan_read(work);
    } else {
      plan_message(work);
    }
    work.bytes_written = bytes_written_;
    work.atomics = atomics_;
    plan_.work.push_back(std::move(work));
  }

 private:
  struct Range {
    std::size_t start;
    std::size_t end;
  };

  std::uint32_t choose_length() {
    const std::uint32_t mtu = plan_.options.mtu_bytes;
    const std::uint32_t near_edge = random_.pick({1U, 2U, 3U, 16U, 64U}) * mtu + random_.below(3);
    return std::min(max_bytes_,
                    random_.pick({random_.below(9), random_.below(200), random_.below(4 * mtu),
                                  near_edge - 1, random_.between(0, max_bytes_)}));
  }

  std::uint32_t extend_target(std::size_t bytes) {
    const auto offset = static_cast<std::uint32_t>(plan_.target_before.size());
    const Data more = random_.data(bytes);
    plan_.target_before.insert(plan_.target_before.end(), more.begin(), more.end());
    plan_.target_after.insert(plan_.target_after.end(), more.begin(), more.end());
    return offset;
  }

  // On RC the operations overlap, so their order shows. On UC any may be missing, so they do not.
  std::uint32_t choose_offset(std::uint32_t length) {
    if (transport_ != Transport::kRc) return extend_target(length + 1);
    return random_.below(random_.percent(50) ? 32 : plan_.target_after.size() - length + 1);
  }

  // A READ may see a later write unless that is fenced.
  void fence_if_needed(Work& work) {
    const Range written{work.target_offset, work.target_offset + work.data.size()};
    work.request.fenced |= std::ranges::any_of(unfenced_reads_, [&](const Range& read) {
      return read.start < written.end && written.start < read.end;
    });
    if (work.request.fenced) unfenced_reads_.clear();
  }

  void plan_message(Work& work) {
    work.data = random_.data(choose_length());
    work.request.has_immediate = random_.percent(30);
    work.request.immediate = work.request.has_immediate ? random_.next32() : 0;
    work.request.is_inline =
        work.data.size() <= plan_.sends.max_inline_bytes && random_.percent(50);
    if (work.is(Operation::kSend)) return;
    work.target_offset = choose_offset(static_cast<std::uint32_t>(work.data.size()));
    fence_if_needed(work);
    std::ranges::copy(work.data, plan_.target_after.begin() + work.target_offset);
    bytes_written_ += work.data.size();
  }

  void plan_read(Work& work) {
    const std::uint32_t length = choose_length();
    work.target_offset = choose_offset(length);
    const auto start = plan_.target_after.begin() + work.target_offset;
    work.data.assign(start, start + length);
    unfenced_reads_.push_back({work.target_offset, std::size_t{work.target_offset} + length});
  }

  void plan_atomic(Work& work) {
    work.target_offset = choose_offset(8) & ~7U;
    std::byte* const word = &plan_.target_after[work.target_offset];
    work.data.assign(word, word + 8);
    fence_if_needed(work);

    engine::SendRequest& request = work.request;
    const auto original = wire::load_little<std::uint64_t>(word);
    request.operand = random_.next();
    request.compare = original + random_.below(2);
    if (work.is(Operation::kFetchAdd)) {
      wire::store_little(word, original + request.operand);
    } else if (request.compare == original) {
      wire::store_little(word, request.operand);
    }
    ++atomics_;
  }

  Random& random_;
  Transport transport_;
  std::uint32_t max_bytes_;
  FlowPlan& plan_;
  std::uint32_t signal_percent_ = random_.pick({10U, 50U, 100U});
  std::vector<Operation> mix_;
  std::vector<Range> unfenced_reads_;
  std::uint64_t bytes_written_ = 0;
  std::uint64_t atomics_ = 0;
};

void choose_attributes(Random& random, std::uint32_t mtu, FlowPlan& flow, FlowPlan& reverse) {
  const wire::Psn psn{random.percent(50) ? 0 - random.below(100) : random.next32()};
  flow.options.send_psn = reverse.options.receive_psn = psn;
  flow.options.max_reads_out = reverse.options.max_reads_in =
      random.pick<std::uint8_t>({1, 2, 4, 16, 16});
  flow.options.mtu_bytes = mtu;
  flow.options.timeout = random.pick<std::uint8_t>({8, 14, 16});
  flow.options.rnr_timer = random.pick<std::uint8_t>({4, 12, 18});
  flow.sends.depth = random.pick({1U, 3U, 16U, 64U});
  flow.sends.max_segments = random.pick({1U, 3U, 32U});
  flow.sends.max_inline_bytes = random.pick({0U, 64U, 1024U});
  flow.signal_all = random.percent(20);
}

ConnectionPlan plan_connection(Random& random, std::uint32_t max_bytes) {
  ConnectionPlan connection;
  connection.transport =
      random.percent(75) ? Transport::kRc : random.pick({Transport::kUc, Transport::kUd});
  // UC keeps the receive of a message that it abandoned, which could be an SRQ's only one.
  connection.shares_receives = connection.transport != Transport::kUc && random.percent(30);
  const std::uint32_t mtu = 256U << random.below(5);
  if (connection.transport == Transport::kUd) max_bytes = std::min(max_bytes, mtu);

  auto& [out, back] = connection.flows;
  choose_attributes(random, mtu, out, back);
  choose_attributes(random, mtu, back, out);
  for (FlowPlan& flow : connection.flows) {
    FlowPlanner planner{random, connection.transport, max_bytes, flow};
    const std::uint32_t count = random.percent(15) ? 0 : random.below(max_bytes > 20'000 ? 12 : 80);
    while (flow.work.size() < count) planner.add_work();
    if (count != 0) flow.work.back().request.signalled = true;
  }
  return connection;
}

}  // namespace

Scenario::Scenario(std::uint64_t seed) {
  Random random{seed};
  channel = choose_channel(random);
  max_message_bytes = random.pick({64U, 64U, 1500U, 9000U, 20'000U, 150'000U});
  receive_depth = random.pick({1U, 2U, max_message_bytes > 20'000 ? 4U : 32U});
  receive_segments = random.pick({1U, 4U, 32U});
  late_receive_percent = random.pick({0U, 0U, 10U, 60U});
  paged_percent = random.pick({0U, 50U});
  max_think_time = random.pick({1U, 20U, 500U}) * kMicrosecond;
  ack_hold_time = random.pick({20 * kMicrosecond, kMillisecond});
  for (std::uint32_t count = random.pick({1U, 1U, 2U, 5U}); count != 0; --count) {
    connections.push_back(plan_connection(random, max_message_bytes));
  }
}

std::string Scenario::describe() const {
  std::ostringstream text;
  if (channel.traits.local) {
    text << "ring of " << channel.capacity_bytes << " bytes, " << channel.shortcut_percent
         << "% shortcuts";
  } else {
    text << "network with a window of " << channel.traits.window_bytes << " bytes, "
         << channel.faults.loss << "% lost, " << channel.faults.duplication << "% duplicated, "
         << channel.faults.reordering << "% reordered, " << channel.mark_percent << "% marked";
  }
  text << ", " << channel.full_percent << "% full; messages up to " << max_message_bytes
       << " bytes;";
  for (const ConnectionPlan& connection : connections) {
    const Transport transport = connection.transport;
    text << (transport == Transport::kRc   ? " RC"
             : transport == Transport::kUc ? " UC"
                                           : " UD")
         << "(MTU " << connection.flows[0].options.mtu_bytes << ", "
         << connection.flows[0].work.size() << '+' << connection.flows[1].work.size() << ')';
  }
  return text.str();
}

}  // namespace anyverbs::sim
