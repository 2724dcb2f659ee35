#include "trial.h"

#include <algorithm>

namespace anyverbs::bench {

Connections connect_qps(const Endpoint& endpoint, const Channel& peer, int count,
                        std::uint32_t depth) {
  // In batches, so that the time is not that of waking each other.
  constexpr int kBatch = 250;
  Connections made;
  for (int first = 0; first < count; first += kBatch) {
    const int batch = std::min(kBatch, count - first);
    std::array<QpAddress, kBatch> addresses{};
    for (int index = 0; index < batch; ++index) {
      addresses[index] = endpoint.address_of(made.qps.emplace_back(endpoint.create_qp(depth)));
    }
    addresses = peer.exchange(addresses);
    for (int index = 0; index < batch; ++index) {
      endpoint.connect(made.qps[first + index], addresses[index]);
    }
    made.target = addresses[0];
  }
  peer.meet();
  return made;
}

void use_qps(Endpoint& endpoint, const Channel& peer, const Connections& connections) {
  constexpr std::size_t kBatch = 64;
  const auto fill_receive_queues = [&] {
    for (ibv_qp* const qp : connections.qps) {
      for (std::uint32_t entry = 0; entry < kShortQueue; ++entry) endpoint.post_receive(qp);
    }
  };
  fill_receive_queues();
  for (std::span rest{connections.qps}; !rest.empty();) {
    const std::span batch = rest.first(std::min(kBatch, rest.size()));
    rest = rest.subspan(batch.size());
    peer.meet();
    for (ibv_qp* const qp : batch) {
      for (std::uint32_t entry = 0; entry < kShortQueue; ++entry) {
        endpoint.post(qp, IBV_WR_SEND, Endpoint::kInlineBytes);
      }
    }
    endpoint.await(2 * batch.size() * kShortQueue);
  }
  fill_receive_queues();
  peer.meet();
}

}  // namespace anyverbs::bench
