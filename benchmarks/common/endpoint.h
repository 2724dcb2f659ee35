// The verbs objects of one end, on the first device. They last as long as the process.
#pragma once

#include <anyverbs/memory.h>
#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <span>

#include "require.h"

namespace anyverbs::bench {

// What a peer needs to connect to a queue pair, and to write to its buffer.
struct QpAddress {
  ibv_gid gid;
  std::uint32_t number;
  std::uint32_t key;
  std::uint64_t buffer;
};

enum class Memory { kPrivate, kMapped };

class Endpoint {
 public:
  static constexpr std::uint32_t kBufferBytes = 64 * 1024;
  static constexpr std::uint32_t kInlineBytes = 64;
  static constexpr int kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

  static ibv_context* open_first_device() {
    ibv_device** const list = made(ibv_get_device_list(nullptr), "listing the devices");
    ibv_context* const context = made(ibv_open_device(made(*list, "finding a device")), "opening");
    ibv_free_device_list(list);
    return context;
  }

  explicit Endpoint(Memory memory = Memory::kPrivate, ibv_context* context = open_first_device())
      : pd_{made(ibv_alloc_pd(context), "ibv_alloc_pd")},
        cq_{made(ibv_create_cq(context, kCompletions, nullptr, nullptr, 0), "ibv_create_cq")} {
    void* const buffer = made(memory == Memory::kMapped ? anyverbs_alloc(kBufferBytes)
                                                        : std::aligned_alloc(4096, kBufferBytes),
                              "allocating");
    std::memset(buffer, 1, kBufferBytes);
    region_ = made(ibv_reg_mr(pd_, buffer, kBufferBytes, kAccess), "ibv_reg_mr");
    require(
        ibv_query_port(context, 1, &port_) == 0 && ibv_query_gid(context, 1, kGidIndex, &gid_) == 0,
        "asking about the port");
  }

  ibv_pd* pd() const { return pd_; }
  ibv_cq* cq() const { return cq_; }

  ibv_qp_init_attr qp_attributes(std::uint32_t depth) const {
    return {.send_cq = cq_,
            .recv_cq = cq_,
            .cap = {depth, depth, 1, 1, kInlineBytes},
            .qp_type = IBV_QPT_RC};
  }

  ibv_qp* create_qp(std::uint32_t depth) const {
    ibv_qp_init_attr attributes = qp_attributes(depth);
    return made(ibv_create_qp(pd_, &attributes), "ibv_create_qp");
  }

  QpAddress address_of(const ibv_qp* qp) const {
    return {gid_, qp->qp_num, region_->rkey, buffer()};
  }

  void connect(ibv_qp* qp, const QpAddress& peer) const {
    ibv_qp_attr to{.path_mtu = port_.active_mtu,
                   .dest_qp_num = peer.number,
                   .qp_access_flags = kAccess,
                   .ah_attr = {.grh = {.dgid = peer.gid, .sgid_index = kGidIndex, .hop_limit = 1},
                               .is_global = 1,
                               .port_num = 1},
                   .min_rnr_timer = 1,
                   .port_num = 1,
                   .timeout = 14,
                   .retry_cnt = 7,
                   .rnr_retry = 7};
    const auto move = [&](ibv_qp_state state, int mask) {
      to.qp_state = state;
      require(ibv_modify_qp(qp, &to, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
    };
    move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                          IBV_QP_MAX_QP_RD_ATOMIC);
  }

  ibv_sge segment(std::uint32_t bytes) const { return {buffer(), bytes, region_->lkey}; }

  // A completion's wr_id is its queue pair; see qp_of().
  void post_receive(ibv_qp* qp) const {
    ibv_sge whole = segment(kBufferBytes);
    ibv_recv_wr request{
        .wr_id = reinterpret_cast<std::uintptr_t>(qp), .sg_list = &whole, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    require(ibv_post_recv(qp, &request, &refused) == 0, "ibv_post_recv");
  }

  void post(ibv_qp* qp, ibv_wr_opcode opcode, std::uint32_t bytes,
            const QpAddress& target = {}) const {
    ibv_sge source = segment(bytes);
    ibv_send_wr request{.wr_id = reinterpret_cast<std::uintptr_t>(qp),
                        .sg_list = &source,
                        .num_sge = 1,
                        .opcode = opcode,
                        .send_flags = IBV_SEND_SIGNALED};
    if (bytes <= kInlineBytes) request.send_flags |= IBV_SEND_INLINE;
    request.wr.rdma = {target.buffer, target.key};
    ibv_send_wr* refused = nullptr;
    require(ibv_post_send(qp, &request, &refused) == 0, "ibv_post_send");
  }

  // The completions that are ready, all of them successful. They last until the next call.
  std::span<const ibv_wc> poll() {
    const int count = ibv_poll_cq(cq_, static_cast<int>(polled_.size()), polled_.data());
    require(count >= 0, "ibv_poll_cq");
    const std::span ready{polled_.data(), static_cast<std::size_t>(count)};
    for (const ibv_wc& each : ready) {
      if (each.status != IBV_WC_SUCCESS) require(false, ibv_wc_status_str(each.status));
    }
    return ready;
  }

  void await(std::size_t completions) {
    for (std::size_t seen = 0; seen < completions;) seen += poll().size();
  }

  static ibv_qp* qp_of(const ibv_wc& completion) {
    return reinterpret_cast<ibv_qp*>(completion.wr_id);
  }

 private:
  static constexpr int kCompletions = 8192;
  static constexpr std::uint8_t kGidIndex = 1;

  std::uint64_t buffer() const { return reinterpret_cast<std::uintptr_t>(region_->addr); }

  ibv_pd* pd_;
  ibv_cq* cq_;
  ibv_mr* region_ = nullptr;
  ibv_port_attr port_{};
  ibv_gid gid_{};
  std::array<ibv_wc, 16> polled_{};
};

}  // namespace anyverbs::bench
