// What idle objects cost. Queue pairs and peers have all carried messages before they fall idle.
#include <ctime>
#include <deque>
#include <fstream>
#include <thread>

#include "common/timing.h"
#include "trial.h"

namespace anyverbs::bench {
namespace {

using namespace std::chrono_literals;

[[noreturn]] void serve_ping_pong(Side& side, Endpoint& endpoint) {
  ibv_qp* const qp = connect_qps(endpoint, side.peer, 1, kShortQueue).qps[0];
  for (std::uint32_t entry = 0; entry < kShortQueue; ++entry) endpoint.post_receive(qp);
  const auto received = [&] {
    bool any = false;
    for (const ibv_wc& completion : endpoint.poll()) any = any || completion.opcode == IBV_WC_RECV;
    return any;
  };
  const auto send = [&] { endpoint.post(qp, IBV_WR_SEND, 8); };
  side.serve([&] {
    if (side.is_client) {
      return 1e6 / 2 * seconds_per_step(kSliceSeconds, 20, [&] {
               send();
               while (!received()) {
               }
               endpoint.post_receive(qp);
             });
    }
    while (side.client_is_busy()) {
      if (!received()) continue;
      send();
      endpoint.post_receive(qp);
    }
    return 0.0;
  });
}

void add_idle_qps(Endpoint& endpoint, const Channel& peer, int count) {
  use_qps(endpoint, peer, connect_qps(endpoint, peer, count, kShortQueue));
}

double resident_kib() {
  long size = 0;
  long resident = 0;
  require(static_cast<bool>(std::ifstream{"/proc/self/statm"} >> size >> resident),
          "reading statm");
  return static_cast<double>(resident * sysconf(_SC_PAGESIZE)) / 1024;
}

double cpu_seconds() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

}  // namespace

void latency_beside_qps(Side& side, int count) {
  Endpoint endpoint;
  add_idle_qps(endpoint, side.peer, count);
  serve_ping_pong(side, endpoint);
}

void latency_beside_regions(Side& side, int count) {
  constexpr std::size_t kBytes = 256;
  Endpoint endpoint;
  std::vector<std::byte> memory(count * kBytes);
  for (int index = 0; index < count; ++index) {
    made(ibv_reg_mr(endpoint.pd(), &memory[index * kBytes], kBytes, Endpoint::kAccess),
         "ibv_reg_mr");
  }
  serve_ping_pong(side, endpoint);
}

void latency_beside_peers(Side& side, int count) {
  std::deque<Child> peers;
  std::vector<Channel> channels;
  for (int index = 0; index < count; ++index) {
    const std::array ends = Channel::pair();
    peers.emplace_back([&] {
      (side.is_client ? side.hosts.server : side.hosts.client).enter();
      pin_to_core(side.is_client ? 1 : 0);
      ends[1].meet();
      Endpoint endpoint;
      add_idle_qps(endpoint, ends[1], 1);
    });
    ends[1].close();
    channels.push_back(ends[0]);
  }

  // The sides take turns, since a side and its peer both spin.
  Endpoint endpoint;
  if (!side.is_client) side.peer.meet();
  for (const Channel& channel : channels) {
    channel.meet();
    add_idle_qps(endpoint, channel, 1);
  }
  if (side.is_client) side.peer.meet();
  serve_ping_pong(side, endpoint);
}

void idle_memory(Side& side, int count) {
  Endpoint endpoint;
  side.serve([&] {
    const double before = resident_kib();
    add_idle_qps(endpoint, side.peer, count);
    return (resident_kib() - before) / count;
  });
}

void idle_cpu(Side& side, int count) {
  Endpoint endpoint;
  add_idle_qps(endpoint, side.peer, count);
  side.serve([] {
    std::this_thread::sleep_for(100ms);  // For the last acknowledgements.
    const double start = now_seconds();
    const double before = cpu_seconds();
    std::this_thread::sleep_for(1s);
    return 100 * (cpu_seconds() - before) / (now_seconds() - start);
  });
}

}  // namespace anyverbs::bench
