// Posts 8-byte WRITEs to another process's mapped memory, and polls each one's completion. Under
// `valgrind --tool=callgrind --collect-atstart=no` only that loop is counted. Prints how often it
// ran.
#include <valgrind/callgrind.h>

#include <chrono>
#include <thread>

#include "common/endpoint.h"
#include "common/process.h"

namespace anyverbs::bench {
namespace {

constexpr int kWrites = 100'000;

struct End {
  explicit End(const Channel& peer) : target{peer.exchange(endpoint.address_of(qp))} {
    endpoint.connect(qp, target);
    peer.meet();
  }

  Endpoint endpoint{Memory::kMapped};
  ibv_qp* qp = endpoint.create_qp(16);
  QpAddress target;
};

[[gnu::noinline]] void write_and_complete(ibv_qp* qp, ibv_send_wr& request, int count) {
  ibv_cq* const cq = qp->send_cq;
  for (; count > 0; --count) {
    ibv_send_wr* refused;
    require(ibv_post_send(qp, &request, &refused) == 0, "ibv_post_send");
    ibv_wc completion;
    int polled = 0;
    while (polled == 0) polled = ibv_poll_cq(cq, 1, &completion);
    require(polled == 1 && completion.status == IBV_WC_SUCCESS, "the WRITE");
  }
}

}  // namespace
}  // namespace anyverbs::bench

int main() {
  using namespace anyverbs::bench;
  const std::array ends = Channel::pair();
  const Child target{[&] {
    const End end{ends[1]};
    ends[1].meet();
    ends[1].send(*reinterpret_cast<const std::uint64_t*>(end.endpoint.segment(8).addr));
  }};
  ends[1].close();

  const End end{ends[0]};
  ibv_sge source = end.endpoint.segment(8);
  auto& word = *reinterpret_cast<std::uint64_t*>(source.addr);
  ibv_send_wr request{.sg_list = &source,
                      .num_sge = 1,
                      .opcode = IBV_WR_RDMA_WRITE,
                      .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE};
  request.wr.rdma = {end.target.buffer, end.target.key};
  // The background threads must first map the target's memory, and valgrind runs one at a time.
  for (int round = 0; round < 10; ++round) {
    write_and_complete(end.qp, request, kWrites / 100);
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }

  word = 0x0123'4567'89AB'CDEF;
  CALLGRIND_TOGGLE_COLLECT;
  write_and_complete(end.qp, request, kWrites);
  CALLGRIND_TOGGLE_COLLECT;

  ends[0].meet();
  require(ends[0].receive<std::uint64_t>() == word, "finding the data at the target");
  std::printf("%d\n", kWrites);
}
