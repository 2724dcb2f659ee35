/* The attributes of queue pairs, address vectors and memory. */
#ifndef ANYVERBS_IBA_DETAIL_QUEUE_TYPES_H
#define ANYVERBS_IBA_DETAIL_QUEUE_TYPES_H

#include <iba/detail/records.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint32_t ib_access_t;
#define IB_AC_RDMA_READ 0x01
#define IB_AC_RDMA_WRITE 0x02
#define IB_AC_ATOMIC 0x04
#define IB_AC_LOCAL_WRITE 0x08
#define IB_AC_MW_BIND 0x10
#define IB_AC_NOT_CACHABLE 0x80000000

typedef uint32_t ib_mr_mod_t;
#define IB_MR_MOD_ADDR 0x1
#define IB_MR_MOD_PD 0x2
#define IB_MR_MOD_ACCESS 0x4

typedef struct _ib_mr_create {
  void* vaddr;
  uint64_t length;
  ib_access_t access_ctrl;
} ib_mr_create_t;

typedef struct _ib_mr_attr {
  ib_pd_handle_t h_pd;
  uint64_t local_lb, local_ub, remote_lb, remote_ub;
  ib_access_t access_ctrl;
  net32_t lkey, rkey;
} ib_mr_attr_t;

typedef struct _ib_av_attr {
  uint8_t port_num, sl;
  ib_net16_t dlid;
  boolean_t grh_valid;
  ib_grh_t grh;
  uint8_t static_rate, path_bits;
  struct _av_conn {
    uint8_t path_mtu, local_ack_timeout, seq_err_retry_cnt, rnr_retry_cnt;
  } conn;
} ib_av_attr_t;

typedef enum _ib_srq_attr_mask { IB_SRQ_MAX_WR = 1, IB_SRQ_LIMIT = 2 } ib_srq_attr_mask_t;

typedef struct _ib_srq_attr {
  uint32_t max_wr, max_sge, srq_limit;
} ib_srq_attr_t;

/* clang-format off */
#define ANYVERBS_IB_QP_TYPES(X) \
  X(IB_QPT_RELIABLE_CONN) X(IB_QPT_UNRELIABLE_CONN) X(IB_QPT_RELIABLE_DGRM) \
  X(IB_QPT_UNRELIABLE_DGRM) X(IB_QPT_QP0) X(IB_QPT_QP1) X(IB_QPT_RAW_IPV6) X(IB_QPT_RAW_ETHER) \
  X(IB_QPT_MAD) X(IB_QPT_QP0_ALIAS) X(IB_QPT_QP1_ALIAS)
/* clang-format on */
typedef enum _ib_qp_type { ANYVERBS_IB_QP_TYPES(ANYVERBS_ENUMERATOR) IB_QPT_UNKNOWN } ib_qp_type_t;

AL_EXPORT const char* AL_API ib_get_qp_type_str(uint8_t type);

typedef uint32_t ib_qp_state_t;
#define IB_QPS_RESET 0x001
#define IB_QPS_INIT 0x002
#define IB_QPS_RTR 0x004
#define IB_QPS_RTS 0x008
#define IB_QPS_SQD 0x010
#define IB_QPS_SQD_DRAINING 0x030
#define IB_QPS_SQD_DRAINED 0x050
#define IB_QPS_SQERR 0x080
#define IB_QPS_ERROR 0x100
#define IB_QPS_TIME_WAIT 0xDEAD0000

typedef enum _ib_apm_state { IB_APM_MIGRATED = 1, IB_APM_REARM, IB_APM_ARMED } ib_apm_state_t;

typedef struct _ib_qp_create {
  ib_qp_type_t qp_type;
  uint32_t sq_max_inline, sq_depth, rq_depth, sq_sge, rq_sge;
  ib_cq_handle_t h_sq_cq, h_rq_cq;
  ib_srq_handle_t h_srq;
  boolean_t sq_signaled;
} ib_qp_create_t;

typedef struct _ib_qp_attr {
  ib_pd_handle_t h_pd;
  ib_qp_type_t qp_type;
  ib_access_t access_ctrl;
  uint16_t pkey_index;
  uint32_t sq_max_inline, sq_depth, rq_depth, sq_sge, rq_sge;
  uint8_t init_depth, resp_res;
  ib_cq_handle_t h_sq_cq, h_rq_cq;
  ib_srq_handle_t h_srq;
  boolean_t sq_signaled;
  ib_qp_state_t state;
  ib_net32_t num, dest_num, qkey, sq_psn, rq_psn;
  uint8_t primary_port, alternate_port;
  ib_av_attr_t primary_av, alternate_av;
  ib_apm_state_t apm_state;
} ib_qp_attr_t;

/* Which of the fields that follow `opts` count. */
typedef uint32_t ib_qp_opts_t;
#define IB_MOD_QP_ALTERNATE_AV 0x0001
#define IB_MOD_QP_PKEY 0x0002
#define IB_MOD_QP_APM_STATE 0x0004
#define IB_MOD_QP_PRIMARY_AV 0x0008
#define IB_MOD_QP_RNR_NAK_TIMEOUT 0x0010
#define IB_MOD_QP_RESP_RES 0x0020
#define IB_MOD_QP_INIT_DEPTH 0x0040
#define IB_MOD_QP_PRIMARY_PORT 0x0080
#define IB_MOD_QP_ACCESS_CTRL 0x0100
#define IB_MOD_QP_QKEY 0x0200
#define IB_MOD_QP_SQ_DEPTH 0x0400
#define IB_MOD_QP_RQ_DEPTH 0x0800
#define IB_MOD_QP_CURRENT_STATE 0x1000
#define IB_MOD_QP_RETRY_CNT 0x2000
#define IB_MOD_QP_LOCAL_ACK_TIMEOUT 0x4000
#define IB_MOD_QP_RNR_RETRY_CNT 0x8000

typedef struct _ib_qp_mod {
  ib_qp_state_t req_state;
  union _qp_state {
    struct _qp_init {
      uint8_t primary_port;
      ib_net32_t qkey;
      uint16_t pkey_index;
      ib_access_t access_ctrl;
    } init;
    struct _qp_rtr {
      ib_net32_t rq_psn, dest_qp;
      ib_av_attr_t primary_av;
      uint8_t resp_res, rnr_nak_timeout;
      ib_qp_opts_t opts;
      ib_av_attr_t alternate_av;
      ib_net32_t qkey;
      uint16_t pkey_index;
      ib_access_t access_ctrl;
      uint32_t sq_depth, rq_depth;
    } rtr;
    struct _qp_rts {
      ib_net32_t sq_psn;
      uint8_t retry_cnt, rnr_retry_cnt, local_ack_timeout, init_depth;
      ib_qp_opts_t opts;
      uint8_t rnr_nak_timeout;
      ib_qp_state_t current_state;
      ib_net32_t qkey;
      ib_access_t access_ctrl;
      uint8_t resp_res;
      ib_av_attr_t primary_av, alternate_av;
      uint32_t sq_depth, rq_depth;
      ib_apm_state_t apm_state;
      uint8_t primary_port;
      uint16_t pkey_index;
    } rts;
    struct _qp_sqd {
      boolean_t sqd_event;
    } sqd;
  } state;
} ib_qp_mod_t;

#ifdef __cplusplus
}
#endif

#endif
