#include "world.h"

#include <algorithm>

#include "require.h"

namespace anyverbs::sim {
namespace {

IpAddress address_of(std::uint8_t host, bool ipv6) {
  if (!ipv6) return IpAddress::v4({192, 0, 2, host});
  return {{0x20, 0x01, 0x0D, 0xB8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, host}};
}

}  // namespace

World::World(const ChannelOptions& options, std::uint64_t seed)
    : rightward{options, now_, Random{seed + 1}.next()},
      leftward{options, now_, Random{seed + 2}.next() + 1},
      left{address_of(1, options.ipv6), rightward, Random{seed + 3}.next() + 2},
      right{address_of(2, options.ipv6), leftward, Random{seed + 4}.next() + 3} {
  rightward.lead_to(right.engine());
  leftward.lead_to(left.engine());
}

void connect(engine::QueuePair& qp, Channel& link, const wire::Route& route,
             std::uint32_t remote_qp, const QpOptions& options) {
  using namespace engine::field;
  const bool connected = qp.transport() != wire::Transport::kUd;
  const bool reliable = connected && qp.transport() != wire::Transport::kUc;
  engine::QpAttributes values{.timeout = options.timeout,
                              .retries = options.retries,
                              .rnr_retries = options.rnr_retries,
                              .rnr_timer = options.rnr_timer,
                              .max_reads_out = options.max_reads_out,
                              .max_reads_in = options.max_reads_in,
                              .access = options.access,
                              .qkey = kQkey,
                              .path_mtu = options.mtu_bytes,
                              .remote_qp = remote_qp,
                              .receive_psn = options.receive_psn,
                              .send_psn = options.send_psn,
                              .link = &link,
                              .route = route};
  const auto enter = [&](engine::QpState state, std::uint32_t fields) {
    values.state = state;
    require(qp.modify({kState | fields, values}));
  };
  enter(engine::QpState::kInit, kPkeyIndex | kPort | (connected ? kAccess : engine::field::kQkey));
  enter(engine::QpState::kReadyToReceive,
        (connected ? kPath | kPathMtu | kRemoteQp | kReceivePsn : 0) |
            (reliable ? kMaxReadsIn | kRnrTimer : 0));
  enter(engine::QpState::kReadyToSend,
        kSendPsn | (reliable ? kTimeout | kRetries | kRnrRetries | kMaxReadsOut : 0));
}

bool World::step(Nanoseconds limit) {
  const Nanoseconds next = std::min({limit, rightward.next_event(), leftward.next_event(),
                                     left.next_event(now_), right.next_event(now_)});
  if (next == kNever) return false;
  now_ = std::max(now_, next);
  rightward.deliver();
  leftward.deliver();
  left.run(now_);
  right.run(now_);
  return true;
}

void World::run_for(Nanoseconds time) {
  for (const Nanoseconds end = now_ + time; now_ < end;) step(end);
}

void World::run_until_idle() {
  step(now_);
  for (std::uint32_t steps = 0; step(); ++steps) require(steps < 1'000'000, "it never goes idle");
}

}  // namespace anyverbs::sim
