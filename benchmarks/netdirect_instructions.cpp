// Counts the instructions that the netdirect device adds to a provider's post and poll, by
// single-stepping. It runs on the first device, which must be a NetworkDirect one, on x86-64.
// It fails if a request or a completion costs more than the budget, or a second call out.
#include <infiniband/verbs.h>
#include <windows.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "common/single_step.h"

namespace {

constexpr int kBudget = 100;

bool over_budget = false;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "netdirect-instructions: %s failed\n", what);
  std::exit(1);
}

void measure(const char* name, int expected, auto call) {
  int result = 0;
  const auto trace = anyverbs::bench::count_steps("libibverbs.dll", [&] { result = call(); });
  require(result == expected, name);
  std::printf("%-32s %12d %15d\n", name, trace.instructions, trace.calls);
  require(trace.instructions != 0, "single-stepping");
  over_budget |= trace.instructions > kBudget * std::max(expected, 1) || trace.calls != 1;
}

void connect(ibv_qp* qp, const ibv_qp* peer) {
  ibv_qp_attr to{.qp_state = IBV_QPS_INIT,
                 .path_mtu = IBV_MTU_1024,
                 .dest_qp_num = peer->qp_num,
                 .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
                 .ah_attr = {.is_global = 1, .port_num = 1},
                 .max_rd_atomic = 1,
                 .max_dest_rd_atomic = 1,
                 .port_num = 1,
                 .timeout = 18};
  require(ibv_query_gid(qp->context, 1, 0, &to.ah_attr.grh.dgid) == 0, "ibv_query_gid");
  constexpr std::pair<ibv_qp_state, int> kSteps[] = {
      {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
      {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
      {IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC}};
  for (const auto& [state, mask] : kSteps) {
    to.qp_state = state;
    require(ibv_modify_qp(qp, &to, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
  }
}

}  // namespace

int main() {
  ibv_device** const devices = ibv_get_device_list(nullptr);
  require(devices != nullptr && *devices != nullptr && std::strncmp(devices[0]->name, "nd", 2) == 0,
          "finding a NetworkDirect device");
  ibv_context* const context = ibv_open_device(devices[0]);
  require(context != nullptr, "ibv_open_device");
  ibv_pd* const pd = ibv_alloc_pd(context);
  ibv_cq* const cq = ibv_create_cq(context, 64, nullptr, nullptr, 0);
  static std::array<char, 64> memory;
  ibv_mr* const mr =
      ibv_reg_mr(pd, memory.data(), memory.size(),
                 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
  ibv_qp_init_attr shape{.send_cq = cq,
                         .recv_cq = cq,
                         .cap = {32, 32, 2, 1, 8},
                         .qp_type = IBV_QPT_RC,
                         .sq_sig_all = 1};
  ibv_qp* const sender = ibv_create_qp(pd, &shape);
  ibv_qp* const receiver = ibv_create_qp(pd, &shape);
  require(mr != nullptr && sender != nullptr && receiver != nullptr, "creating the queue pairs");
  connect(sender, receiver);
  connect(receiver, sender);

  const ibv_sge segment{reinterpret_cast<std::uintptr_t>(memory.data()), 8, mr->lkey};
  std::array segments{segment, segment};
  ibv_send_wr request{
      .sg_list = segments.data(), .num_sge = 1, .wr = {.rdma = {segment.addr + 32, mr->rkey}}};
  ibv_recv_wr receive{.sg_list = segments.data(), .num_sge = 1};
  ibv_send_wr* bad_request = nullptr;
  ibv_recv_wr* bad_receive = nullptr;
  std::array<ibv_wc, 16> completions{};
  const auto post = [&] { return ibv_post_send(sender, &request, &bad_request); };
  const auto post_receive = [&] { return ibv_post_recv(receiver, &receive, &bad_receive); };
  const auto poll = [&](int room) {
    return [&, room] { return ibv_poll_cq(cq, room, completions.data()); };
  };

  // The first request waits for the connection.
  require(post() == 0, "ibv_post_send");
  while (poll(1)() == 0) Sleep(1);
  require(completions[0].status == IBV_WC_SUCCESS, "connecting");

  std::printf("%-32s %12s %15s\n", "call", "instructions", "provider calls");
  measure("ibv_poll_cq, empty", 0, poll(1));
  measure("ibv_post_recv", 0, post_receive);
  require(post_receive() == 0, "ibv_post_recv");
  measure("ibv_post_send, WRITE", 0, post);
  request.opcode = IBV_WR_RDMA_READ;
  measure("ibv_post_send, READ", 0, post);
  request.opcode = IBV_WR_SEND;
  measure("ibv_post_send, SEND", 0, post);
  request.opcode = IBV_WR_RDMA_WRITE;
  request.num_sge = 2;
  measure("ibv_post_send, 2 segments", 0, post);
  request.num_sge = 1;
  request.opcode = IBV_WR_SEND;
  request.send_flags = IBV_SEND_INLINE;
  measure("ibv_post_send, inline SEND", 0, post);
  request.opcode = IBV_WR_RDMA_WRITE;
  for (int count = 0; count < 11; ++count) require(post() == 0, "ibv_post_send");
  Sleep(500);
  measure("ibv_poll_cq, 1 completion", 1, poll(1));
  measure("ibv_poll_cq, 16 completions", 16, poll(16));
  require(!over_budget, "keeping to the budget");
  return ibv_close_device(context);
}
