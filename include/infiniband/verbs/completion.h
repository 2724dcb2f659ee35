/* Completions, their queues, and channels to wait on. */
#ifndef INFINIBAND_VERBS_COMPLETION_H
#define INFINIBAND_VERBS_COMPLETION_H

#include <infiniband/verbs/context.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ibv_wc_status {
  IBV_WC_SUCCESS = 0,
  IBV_WC_LOC_LEN_ERR = 1,
  IBV_WC_LOC_QP_OP_ERR = 2,
  IBV_WC_LOC_EEC_OP_ERR = 3,
  IBV_WC_LOC_PROT_ERR = 4,
  IBV_WC_WR_FLUSH_ERR = 5,
  IBV_WC_MW_BIND_ERR = 6,
  IBV_WC_BAD_RESP_ERR = 7,
  IBV_WC_LOC_ACCESS_ERR = 8,
  IBV_WC_REM_INV_REQ_ERR = 9,
  IBV_WC_REM_ACCESS_ERR = 10,
  IBV_WC_REM_OP_ERR = 11,
  IBV_WC_RETRY_EXC_ERR = 12,
  IBV_WC_RNR_RETRY_EXC_ERR = 13,
  IBV_WC_LOC_RDD_VIOL_ERR = 14,
  IBV_WC_REM_INV_RD_REQ_ERR = 15,
  IBV_WC_REM_ABORT_ERR = 16,
  IBV_WC_INV_EECN_ERR = 17,
  IBV_WC_INV_EEC_STATE_ERR = 18,
  IBV_WC_FATAL_ERR = 19,
  IBV_WC_RESP_TIMEOUT_ERR = 20,
  IBV_WC_GENERAL_ERR = 21,
  IBV_WC_TM_ERR = 22,
  IBV_WC_TM_RNDV_INCOMPLETE = 23,
};

const char* ibv_wc_status_str(enum ibv_wc_status status);

/* `opcode & IBV_WC_RECV` tells a receive from a send. */
enum ibv_wc_opcode {
  IBV_WC_SEND = 0,
  IBV_WC_RDMA_WRITE = 1,
  IBV_WC_RDMA_READ = 2,
  IBV_WC_COMP_SWAP = 3,
  IBV_WC_FETCH_ADD = 4,
  IBV_WC_BIND_MW = 5,
  IBV_WC_LOCAL_INV = 6,
  IBV_WC_TSO = 7,
  IBV_WC_FLUSH = 8,
  IBV_WC_ATOMIC_WRITE = 9,
  IBV_WC_RECV = 128,
  IBV_WC_RECV_RDMA_WITH_IMM = 129,
  IBV_WC_TM_ADD = 130,
  IBV_WC_TM_DEL = 131,
  IBV_WC_TM_SYNC = 132,
  IBV_WC_TM_RECV = 133,
  IBV_WC_TM_NO_TAG = 134,
  IBV_WC_DRIVER1 = 135,
  IBV_WC_DRIVER2 = 136,
  IBV_WC_DRIVER3 = 137,
};

enum ibv_wc_flags {
  IBV_WC_GRH = 1 << 0,
  IBV_WC_WITH_IMM = 1 << 1,
  IBV_WC_IP_CSUM_OK = 1 << 2,
  IBV_WC_WITH_INV = 1 << 3,
  IBV_WC_TM_SYNC_REQ = 1 << 4,
  IBV_WC_TM_MATCH = 1 << 5,
  IBV_WC_TM_DATA_VALID = 1 << 6,
};

enum { IBV_WC_IP_CSUM_OK_SHIFT = 2 };

/* After a failure only wr_id, status, qp_num and vendor_err are valid. */
struct ibv_wc {
  uint64_t wr_id;
  enum ibv_wc_status status;
  enum ibv_wc_opcode opcode;
  uint32_t vendor_err;
  uint32_t byte_len;
  union {
    __be32 imm_data;
    uint32_t invalidated_rkey;
  };
  uint32_t qp_num;
  uint32_t src_qp;
  unsigned int wc_flags;
  uint16_t pkey_index;
  uint16_t slid;
  uint8_t sl;
  uint8_t dlid_path_bits;
};

struct ibv_comp_channel {
  struct ibv_context* context;
  int fd;
  int refcnt;
};

struct ibv_comp_channel* ibv_create_comp_channel(struct ibv_context* context);
int ibv_destroy_comp_channel(struct ibv_comp_channel* channel);

struct ibv_cq {
  struct ibv_context* context;
  struct ibv_comp_channel* channel;
  void* cq_context;
  uint32_t handle;
  int cqe;
  _ibv_mutex_t mutex;
  _ibv_cond_t cond;
  uint32_t comp_events_completed;
  uint32_t async_events_completed;
};

struct ibv_cq* ibv_create_cq(struct ibv_context* context, int cqe, void* cq_context,
                             struct ibv_comp_channel* channel, int comp_vector);
int ibv_resize_cq(struct ibv_cq* cq, int cqe);
int ibv_destroy_cq(struct ibv_cq* cq);

/* Asks for one event, when the next completion arrives. */
static inline int ibv_req_notify_cq(struct ibv_cq* cq, int solicited_only) {
  return cq->context->ops.req_notify_cq(cq, solicited_only);
}

/* Acknowledge every event: ibv_destroy_cq waits for that. */
int ibv_get_cq_event(struct ibv_comp_channel* channel, struct ibv_cq** cq, void** cq_context);
void ibv_ack_cq_events(struct ibv_cq* cq, unsigned int nevents);

enum ibv_cq_attr_mask {
  IBV_CQ_ATTR_MODERATE = 1 << 0,
  IBV_CQ_ATTR_RESERVED = 1 << 1,
};

struct ibv_moderate_cq {
  uint16_t cq_count;
  uint16_t cq_period;
};

struct ibv_modify_cq_attr {
  uint32_t attr_mask;
  struct ibv_moderate_cq moderate;
};

static inline int ibv_modify_cq(struct ibv_cq* cq, struct ibv_modify_cq_attr* attr) {
  struct verbs_context* extended = verbs_get_ctx_op(cq->context, modify_cq);
  return extended ? extended->modify_cq(cq, attr) : EOPNOTSUPP;
}

#ifdef __cplusplus
}
#endif

#endif
