// Two hosts, the channels between them, and a clock that jumps to the next event.
#pragma once

#include <cstdint>

#include "channel.h"
#include "host.h"

namespace anyverbs::sim {

inline constexpr std::uint32_t kQkey = 0x1111'2222;

// One end's attributes.
struct QpOptions {
  std::uint32_t mtu_bytes = 1024;
  wire::Psn send_psn;
  wire::Psn receive_psn;
  std::uint8_t timeout = 14;
  std::uint8_t retries = 7;
  std::uint8_t rnr_retries = 7;
  std::uint8_t rnr_timer = 12;
  std::uint8_t max_reads_out = 16;
  std::uint8_t max_reads_in = 16;
  engine::Access access = engine::kRemoteAccess;
};

// Takes `qp` from RESET to RTS.
void connect(engine::QueuePair& qp, Channel& link, const wire::Route& route,
             std::uint32_t remote_qp, const QpOptions& options);

class World {
  Nanoseconds now_ = kMillisecond;

 public:
  World(const ChannelOptions& options, std::uint64_t seed);

  Nanoseconds now() const { return now_; }
  Host& peer_of(const Host& host) { return &host == &left ? right : left; }
  wire::Route route_from(const Host& host) {
    return {.source = host.address(), .destination = peer_of(host).address(), .hop_limit = 64};
  }

  void connect(Host& host, engine::QueuePair& qp, std::uint32_t remote_qp,
               const QpOptions& options) {
    sim::connect(qp, host.out(), route_from(host), remote_qp, options);
  }

  // Goes to the next event, or to `limit` if that is sooner. False if both are never.
  bool step(Nanoseconds limit = kNever);
  void run_for(Nanoseconds time);
  void run_until_idle();

  Channel rightward;
  Channel leftward;
  Host left;
  Host right;
};

}  // namespace anyverbs::sim
