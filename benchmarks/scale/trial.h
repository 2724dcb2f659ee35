// A trial is a function that a client and a server both run, each in a process of its own.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "common/endpoint.h"
#include "common/process.h"

namespace anyverbs::bench {

inline constexpr double kSliceSeconds = 0.02;
inline constexpr std::uint32_t kShortQueue = 16;

struct Side {
  bool is_client;
  Hosts hosts;
  Channel peer;
  Channel driver;
  // How many slices the client has ended. Reading it costs a polling server no system call.
  std::atomic<int>& slices_ended;

  // Runs `slice` whenever the driver asks, and sleeps in between. Of the two sides' figures, the
  // larger counts.
  [[noreturn]] void serve(const std::function<double()>& slice) {
    driver.send(true);
    for (;; ++slices_served) {
      driver.receive<bool>();
      peer.meet();
      const double figure = slice();
      if (is_client) ++slices_ended;
      driver.send(figure);
    }
  }

  bool client_is_busy() const { return slices_ended.load() == slices_served; }

  int slices_served = 0;
};

struct Connections {
  std::vector<ibv_qp*> qps;
  QpAddress target{};
};

// Whoever is at the other end of `peer` does the same.
Connections connect_qps(const Endpoint& endpoint, const Channel& peer, int count,
                        std::uint32_t depth);

// Sends a message through every entry of the short queues, and leaves the receive queues full.
void use_qps(Endpoint& endpoint, const Channel& peer, const Connections& connections);

using Trial = void (*)(Side& side, int count);

// Microseconds for half a round trip, beside `count` idle objects.
void latency_beside_qps(Side& side, int count);
void latency_beside_regions(Side& side, int count);
void latency_beside_peers(Side& side, int count);

// What `count` idle queue pairs cost: KiB for each, and percent of a core for all.
void idle_memory(Side& side, int count);
void idle_cpu(Side& side, int count);

// Gbit/s over `count` queue pairs, and millions of messages a second from `count` threads.
void write_bandwidth(Side& side, int count);
void send_bandwidth(Side& side, int count);
void threads_rate(Side& side, int count);

// Milliseconds to create and connect `count` queue pairs.
void connect_by_verbs(Side& side, int count);
void connect_by_rdmacm(Side& side, int count);

}  // namespace anyverbs::bench
