// Many queue pairs, or several threads, that are all busy.
#include <thread>

#include "common/timing.h"
#include "trial.h"

namespace anyverbs::bench {
namespace {

// Keeps `depth` requests on every queue pair for a while. Returns messages a second, from the first
// post to the last completion.
double stream(Endpoint& endpoint, const Connections& connections, std::uint32_t depth,
              ibv_wr_opcode opcode, std::uint32_t bytes) {
  const double start = now_seconds();
  std::size_t posted = 0;
  const auto post = [&](ibv_qp* qp) {
    endpoint.post(qp, opcode, bytes, connections.target);
    ++posted;
  };
  for (std::uint32_t entry = 0; entry < depth; ++entry)
    std::ranges::for_each(connections.qps, post);
  for (std::size_t completed = 0; completed < posted;) {
    const bool more = now_seconds() < start + 2 * kSliceSeconds;
    for (const ibv_wc& completion : endpoint.poll()) {
      ++completed;
      if (more) post(Endpoint::qp_of(completion));
    }
  }
  return static_cast<double>(posted) / (now_seconds() - start);
}

[[noreturn]] void serve_bandwidth(Side& side, int count, ibv_wr_opcode opcode) {
  const std::uint32_t depth = std::max(128 / count, 2);
  const bool receives = opcode == IBV_WR_SEND && !side.is_client;
  Endpoint endpoint;
  const Connections connections = connect_qps(endpoint, side.peer, count, 4 * depth);
  for (ibv_qp* const qp : connections.qps) {
    for (std::uint32_t entry = 0; receives && entry < 4 * depth; ++entry) endpoint.post_receive(qp);
  }
  side.serve([&] {
    if (side.is_client) {
      return stream(endpoint, connections, depth, opcode, Endpoint::kBufferBytes) *
             Endpoint::kBufferBytes * 8 / 1e9;
    }
    while (receives && side.client_is_busy()) {
      for (const ibv_wc& each : endpoint.poll()) endpoint.post_receive(Endpoint::qp_of(each));
    }
    return 0.0;
  });
}

}  // namespace

void write_bandwidth(Side& side, int count) { serve_bandwidth(side, count, IBV_WR_RDMA_WRITE); }
void send_bandwidth(Side& side, int count) { serve_bandwidth(side, count, IBV_WR_SEND); }

// WRITEs to mapped memory need no core at the target, so two cores are enough for two threads.
void threads_rate(Side& side, int count) {
  struct alignas(128) Lane {
    Endpoint endpoint;
    Connections connections;
    double rate = 0;
  };
  constexpr std::uint32_t kDepth = 64;
  ibv_context* const context = Endpoint::open_first_device();
  std::vector<Lane> lanes;
  for (int index = 0; index < count; ++index) {
    Lane& lane = lanes.emplace_back(Lane{Endpoint{Memory::kMapped, context}});
    lane.connections = connect_qps(lane.endpoint, side.peer, 1, kDepth);
  }
  side.serve([&] {
    std::vector<std::thread> threads;
    for (int core = 0; side.is_client && core < count; ++core) {
      // A thread starts on its creator's core, and must not wait there behind a busy one.
      pin_to_core(core);
      threads.emplace_back([&lane = lanes[core]] {
        lane.rate = stream(lane.endpoint, lane.connections, kDepth, IBV_WR_RDMA_WRITE, 8);
      });
    }
    for (std::thread& thread : threads) thread.join();
    double total = 0;
    for (const Lane& lane : lanes) total += lane.rate;
    return total / 1e6;
  });
}

}  // namespace anyverbs::bench
