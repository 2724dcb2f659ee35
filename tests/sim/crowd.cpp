#include "crowd.h"

#include <deque>

#include "require.h"
#include "world.h"

namespace anyverbs::sim {
namespace {

constexpr std::uint32_t kMessageBytes = 64 * 1024;
constexpr std::uint32_t kWritesInFlight = 16;
// As the soft device has them.
constexpr engine::Link::Traits kWire{.window_bytes = 396 * 1024, .batch_bytes = 65'000};

IpAddress address_of(std::uint32_t host) {
  return IpAddress::v4(
      {198, 18, static_cast<std::uint8_t>(host >> 8), static_cast<std::uint8_t>(host)});
}

struct Member {
  explicit Member(Host& host)
      : memory{host.add_memory({.bytes = kMessageBytes})},
        cq{host.add_completion_queue(kWritesInFlight)},
        qp{host.add_queue_pair({.domain = kDomain,
                                .send_cq = &cq,
                                .receive_cq = &cq,
                                .sends = {kWritesInFlight, 1, 0},
                                .signal_all = true})} {}

  Memory& memory;
  engine::CompletionQueue& cq;
  engine::QueuePair& qp;
};

// One of the many, and its connection to the sink.
struct Sender {
  Sender(const ChannelOptions& cable, const Nanoseconds& now, std::uint32_t number, Host& sink,
         Random& random)
      : out{cable, now, random.next()},
        back{cable, now, random.next()},
        host{address_of(number), out, random.next()},
        near{host},
        far{sink} {}

  Channel out;
  Channel back;
  Host host;
  Member near;
  Member far;
  Nanoseconds starts_at = 0;
  Nanoseconds runs_at = 0;
};

class Crowd {
 public:
  Crowd(const CrowdOptions& options, std::uint64_t seed);
  // The sink's queue pairs use the senders' channels to their end.
  ~Crowd() { sink_.reset(); }

  CrowdResult run();

 private:
  void run_for(Nanoseconds time);
  void fill_queue(Member& requester, Member& responder) const;
  bool reads() const { return options_.operation == wire::Operation::kRead; }

  CrowdOptions options_;
  Random random_;
  Nanoseconds now_ = kMillisecond;
  Channel nowhere_{{}, now_, 0};
  std::optional<Host> sink_{std::in_place, address_of(0), nowhere_, random_.next()};
  std::deque<Sender> senders_;
};

Crowd::Crowd(const CrowdOptions& options, std::uint64_t seed) : options_{options}, random_{seed} {
  // Without jitter, the same senders would always find the queue full.
  const ChannelOptions cable{.traits = kWire,
                             .delay = options.round_trip / 2,
                             .jitter = 4 * kMicrosecond,
                             .gigabits = options.bottleneck.gigabits};
  const QpOptions attributes{.mtu_bytes = options.mtu_bytes};
  for (std::uint32_t number = 0; number < options.senders; ++number) {
    Sender& sender = senders_.emplace_back(cable, now_, number + 1, *sink_, random_);
    sender.starts_at = now_ + options.joining * number / options.senders;
    sender.out.lead_to(sink_->engine());
    sender.out.bottleneck = &options_.bottleneck;
    sender.back.lead_to(sender.host.engine());
    connect(sender.near.qp, sender.out, {sender.host.address(), sink_->address()},
            sender.far.qp.number(), attributes);
    connect(sender.far.qp, sender.back, {sink_->address(), sender.host.address()},
            sender.near.qp.number(), attributes);
  }
}

void Crowd::fill_queue(Member& requester, Member& responder) const {
  for (; !requester.cq.empty(); requester.cq.pop()) {
    require(requester.cq.front().outcome == engine::Outcome::kSuccess, "a request failed");
  }
  if (requester.qp.send_queue_is_full()) return;
  const engine::Segment local = requester.memory.segment(0, kMessageBytes);
  const engine::Segment remote = responder.memory.segment(0, kMessageBytes);
  while (!requester.qp.send_queue_is_full()) {
    require(requester.qp.post_send({.operation = options_.operation,
                                    .remote_key = remote.key,
                                    .remote_address = remote.address},
                                   {&local, 1}));
  }
  requester.qp.start_sending();
}

void Crowd::run_for(Nanoseconds time) {
  for (const Nanoseconds end = now_ + time; now_ < end; now_ += kMicrosecond) {
    // Nobody is always first at the bottleneck.
    const std::size_t first = random_.below(senders_.size());
    for (std::size_t turn = 0; turn < senders_.size(); ++turn) {
      Sender& sender = senders_[(first + turn) % senders_.size()];
      if (now_ < sender.starts_at) continue;
      const bool woken = sender.out.deliver() + sender.back.deliver() != 0;
      if (!woken && now_ < sender.runs_at) continue;
      fill_queue(reads() ? sender.far : sender.near, reads() ? sender.near : sender.far);
      sender.host.run(now_);
      sender.runs_at = sender.host.next_event(now_);
    }
    sink_->run(now_);
  }
}

CrowdResult Crowd::run() {
  run_for(options_.joining + options_.settling);
  struct Before {
    std::uint64_t bytes;
    Channel::Counts packets;
  };
  std::vector<Before> befores;
  befores.reserve(senders_.size());
  for (const Sender& sender : senders_) {
    befores.push_back({sender.far.memory.tally().bytes_written, sender.out.counts()});
  }
  run_for(options_.measuring);

  double sum = 0;
  double squares = 0;
  double sent = 0;
  double lost = 0;
  for (auto before = befores.begin(); const Sender& sender : senders_) {
    const auto bytes = static_cast<double>(sender.far.memory.tally().bytes_written - before->bytes);
    sum += bytes;
    squares += bytes * bytes;
    sent += static_cast<double>(sender.out.counts().sent - before->packets.sent);
    lost += static_cast<double>(sender.out.counts().lost - before->packets.lost);
    ++before;
  }
  const auto per_packet = static_cast<double>(time_on_cable(
      wire::kBthBytes + options_.mtu_bytes + wire::kIcrcBytes, options_.bottleneck.gigabits));
  return {.use = sum / options_.mtu_bytes * per_packet / static_cast<double>(options_.measuring),
          .fairness = sum * sum / (options_.senders * squares),
          .lost = lost / sent};
}

}  // namespace

CrowdResult simulate_crowd(const CrowdOptions& options, std::uint64_t seed) {
  return Crowd{options, seed}.run();
}

}  // namespace anyverbs::sim
