// Runs a trial with many objects and with few, in alternate slices, and prints the median of each.
// It uses the public API alone. scripts/bench runs it on both links.
#include <deque>
#include <string>
#include <string_view>

#include "common/timing.h"
#include "trial.h"

namespace anyverbs::bench {
namespace {

constexpr int kSlices = 7;
constexpr unsigned kPatienceSeconds = 100;

struct Figure {
  std::string_view name;
  Trial trial;
  std::vector<int> counts;
  int slices;
};

const std::array kFigures{
    Figure{"idle-qps", latency_beside_qps, {10'000, 0}, kSlices},
    Figure{"idle-regions", latency_beside_regions, {10'000, 0}, kSlices},
    Figure{"idle-peers", latency_beside_peers, {50, 0}, kSlices},
    Figure{"idle-memory", idle_memory, {10'000}, 1},
    Figure{"idle-cpu", idle_cpu, {1000}, 1},
    Figure{"active-writes", write_bandwidth, {1000, 1}, kSlices},
    Figure{"active-sends", send_bandwidth, {1000, 1}, kSlices},
    Figure{"threads", threads_rate, {2, 1}, kSlices},
    Figure{"connect-verbs", connect_by_verbs, {10'000, 1000}, 1},
    Figure{"connect-rdmacm", connect_by_rdmacm, {10'000, 1000}, 1},
};

// A client on core 0 and a server on core 1, with a UDP port that no other pair has.
class Pair {
 public:
  Pair(Trial trial, int count, const Hosts& hosts, int udp_port) {
    const std::array between = Channel::pair();
    auto& slices_ended = make_shared_with_children<std::atomic<int>>();
    for (const int core : {0, 1}) {
      const std::array ends = Channel::pair();
      children_.emplace_back([&] {
        between[1 - core].close();
        setenv("ANYVERBS_PORT", std::to_string(udp_port).c_str(), 1);
        pin_to_core(core);
        Side side{core == 0, hosts, between[core], ends[1], slices_ended};
        (side.is_client ? hosts.client : hosts.server).enter();
        trial(side, count);
      });
      ends[1].close();
      sides_.push_back(ends[0]);
    }
    for (const Channel& end : between) end.close();
    for (const Channel& side : sides_) side.receive<bool>();
  }

  void run_slice() {
    for (const Channel& side : sides_) side.send(true);
    const auto clients = sides_[0].receive<double>();
    figures_.push_back(std::max(clients, sides_[1].receive<double>()));
  }

  double figure() const { return median(figures_); }

 private:
  std::deque<Child> children_;
  std::vector<Channel> sides_;
  std::vector<double> figures_;
};

void measure(const Figure& figure, const Hosts& hosts) {
  alarm(kPatienceSeconds);
  std::deque<Pair> pairs;
  int udp_port = 24800;
  for (const int count : figure.counts) pairs.emplace_back(figure.trial, count, hosts, udp_port++);
  for (int slice = 0; slice < figure.slices; ++slice) {
    for (Pair& pair : pairs) pair.run_slice();
  }
  for (const Pair& pair : pairs) std::printf("%g\n", pair.figure());
}

}  // namespace
}  // namespace anyverbs::bench

int main(int argc, char** argv) {
  using namespace anyverbs::bench;
  for (const Figure& figure : kFigures) {
    if ((argc != 2 && argc != 6) || figure.name != argv[1]) continue;
    measure(figure, Hosts{{argv + 2, argv + argc}});
    return 0;
  }
  std::fprintf(stderr, "usage: scale FIGURE %s\nFigures:", Hosts::kUsage);
  for (const Figure& figure : kFigures) std::fprintf(stderr, " %s", figure.name.data());
  std::fputc('\n', stderr);
  return 2;
}
