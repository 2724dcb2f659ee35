/* Posting work to a queue pair. */
#ifndef INFINIBAND_VERBS_WORK_REQUEST_H
#define INFINIBAND_VERBS_WORK_REQUEST_H

#include <infiniband/verbs/memory.h>
#include <infiniband/verbs/queue_pair.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ibv_wr_opcode {
  IBV_WR_RDMA_WRITE = 0,
  IBV_WR_RDMA_WRITE_WITH_IMM = 1,
  IBV_WR_SEND = 2,
  IBV_WR_SEND_WITH_IMM = 3,
  IBV_WR_RDMA_READ = 4,
  IBV_WR_ATOMIC_CMP_AND_SWP = 5,
  IBV_WR_ATOMIC_FETCH_AND_ADD = 6,
  IBV_WR_LOCAL_INV = 7,
  IBV_WR_BIND_MW = 8,
  IBV_WR_SEND_WITH_INV = 9,
  IBV_WR_TSO = 10,
  IBV_WR_DRIVER1 = 11,
  IBV_WR_FLUSH = 14,
  IBV_WR_ATOMIC_WRITE = 15,
};

enum ibv_send_flags {
  IBV_SEND_FENCE = 1 << 0,
  IBV_SEND_SIGNALED = 1 << 1,
  IBV_SEND_SOLICITED = 1 << 2,
  IBV_SEND_INLINE = 1 << 3,
  IBV_SEND_IP_CSUM = 1 << 4,
};

struct ibv_sge {
  uint64_t addr;
  uint32_t length;
  uint32_t lkey;
};

/* Named, because C++ allows no type to be declared inside an anonymous union. */
struct _ibv_send_bind_mw {
  struct ibv_mw* mw;
  uint32_t rkey;
  struct ibv_mw_bind_info bind_info;
};

struct _ibv_send_tso {
  void* hdr;
  uint16_t hdr_sz;
  uint16_t mss;
};

struct ibv_send_wr {
  uint64_t wr_id;
  struct ibv_send_wr* next;
  struct ibv_sge* sg_list;
  int num_sge;
  enum ibv_wr_opcode opcode;
  unsigned int send_flags;
  union {
    __be32 imm_data;
    uint32_t invalidate_rkey;
  };
  union {
    struct {
      uint64_t remote_addr;
      uint32_t rkey;
    } rdma;
    struct {
      uint64_t remote_addr;
      uint64_t compare_add;
      uint64_t swap;
      uint32_t rkey;
    } atomic;
    struct {
      struct ibv_ah* ah;
      uint32_t remote_qpn;
      uint32_t remote_qkey;
    } ud;
  } wr;
  union {
    struct {
      uint32_t remote_srqn;
    } xrc;
  } qp_type;
  union {
    struct _ibv_send_bind_mw bind_mw;
    struct _ibv_send_tso tso;
  };
};

struct ibv_recv_wr {
  uint64_t wr_id;
  struct ibv_recv_wr* next;
  struct ibv_sge* sg_list;
  int num_sge;
};

enum ibv_query_qp_data_in_order_flags {
  IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS = 1 << 0,
  IBV_QUERY_QP_DATA_IN_ORDER_DEVICE_ONLY = 1 << 1,
};

enum ibv_query_qp_data_in_order_caps {
  IBV_QUERY_QP_DATA_IN_ORDER_WHOLE_MSG = 1 << 0,
  IBV_QUERY_QP_DATA_IN_ORDER_ALIGNED_128_BYTES = 1 << 1,
};

/* Nonzero if all of a message's bytes become visible in address order. */
int ibv_query_qp_data_in_order(struct ibv_qp* qp, enum ibv_wr_opcode op, uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
