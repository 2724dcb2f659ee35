/* Work requests and their completions. */
#ifndef ANYVERBS_IBA_DETAIL_WORK_TYPES_H
#define ANYVERBS_IBA_DETAIL_WORK_TYPES_H

#include <iba/detail/queue_types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* clang-format off */
#define ANYVERBS_IB_WR_TYPES(X) \
  X(WR_SEND) X(WR_RDMA_WRITE) X(WR_RDMA_READ) X(WR_COMPARE_SWAP) X(WR_FETCH_ADD) X(WR_LSO) \
  X(WR_NOP) X(WR_LOCAL_INV) X(WR_FAST_REG_MR)
/* clang-format on */
typedef enum _ib_wr_type_t { ANYVERBS_IB_WR_TYPES(ANYVERBS_ENUMERATOR) WR_UNKNOWN } ib_wr_type_t;

typedef uint32_t ib_send_opt_t;
#define IB_SEND_OPT_IMMEDIATE 0x01
#define IB_SEND_OPT_FENCE 0x02
#define IB_SEND_OPT_SIGNALED 0x04
#define IB_SEND_OPT_SOLICITED 0x08
#define IB_SEND_OPT_INLINE 0x10
#define IB_SEND_OPT_LOCAL 0x20
#define IB_SEND_OPT_TX_IP_CSUM 0x40
#define IB_SEND_OPT_TX_TCP_UDP_CSUM 0x80
#define IB_SEND_OPT_VEND_MASK 0xFFFF0000

typedef struct _ib_local_ds {
  uint64_t vaddr;
  uint32_t length, lkey;
} ib_local_ds_t;

typedef struct _ib_send_wr {
  uint64_t wr_id;
  struct _ib_send_wr* p_next;
  ib_local_ds_t* ds_array;
  uint32_t num_ds;
  ib_wr_type_t wr_type;
  ib_send_opt_t send_opt;
  union {
    ib_net32_t immediate_data;
    net32_t invalidate_rkey;
  };
  union {
    union {
      struct {
        ib_av_handle_t h_av;
        ib_net32_t remote_qp, remote_qkey;
        void* rsvd;
        uint16_t pkey_index;
        void* header;
        int hlen, mss;
      } ud;
    } dgrm;
    struct {
      uint64_t vaddr;
      net32_t rkey;
      ib_net64_t atomic1; /* What to compare with, or to add. */
      ib_net64_t atomic2; /* What to swap in. */
    } remote_ops;
  };
} ib_send_wr_t;

typedef struct _ib_recv_wr {
  struct _ib_recv_wr* p_next;
  uint64_t wr_id;
  uint32_t num_ds;
  ib_local_ds_t* ds_array;
} ib_recv_wr_t;

typedef struct _ib_bind_wr {
  uint64_t wr_id;
  ib_send_opt_t send_opt;
  ib_mr_handle_t h_mr;
  ib_access_t access_ctrl;
  net32_t current_rkey;
  ib_local_ds_t local_ds;
} ib_bind_wr_t;

/* clang-format off */
#define ANYVERBS_IB_WC_STATUSES(X) \
  X(IB_WCS_SUCCESS) X(IB_WCS_LOCAL_LEN_ERR) X(IB_WCS_LOCAL_OP_ERR) X(IB_WCS_LOCAL_PROTECTION_ERR) \
  X(IB_WCS_WR_FLUSHED_ERR) X(IB_WCS_MEM_WINDOW_BIND_ERR) X(IB_WCS_REM_ACCESS_ERR) \
  X(IB_WCS_REM_OP_ERR) X(IB_WCS_RNR_RETRY_ERR) X(IB_WCS_TIMEOUT_RETRY_ERR) \
  X(IB_WCS_REM_INVALID_REQ_ERR) X(IB_WCS_BAD_RESP_ERR) X(IB_WCS_LOCAL_ACCESS_ERR) \
  X(IB_WCS_GENERAL_ERR) X(IB_WCS_UNMATCHED_RESPONSE) X(IB_WCS_CANCELED) X(IB_WCS_REM_ABORT_ERR)
/* clang-format on */
typedef enum _ib_wc_status_t {
  ANYVERBS_IB_WC_STATUSES(ANYVERBS_ENUMERATOR) IB_WCS_UNKNOWN
} ib_wc_status_t;

typedef enum _ib_wc_type_t {
  IB_WC_SEND,
  IB_WC_RDMA_WRITE,
  IB_WC_RDMA_READ,
  IB_WC_COMPARE_SWAP,
  IB_WC_FETCH_ADD,
  IB_WC_MW_BIND,
  IB_WC_NOP,
  IB_WC_UNKNOWN1,
  IB_WC_RECV = 0x80,
  IB_WC_RECV_RDMA_WRITE,
  IB_WC_LSO,
  IB_WC_LOCAL_INV,
  IB_WC_FAST_REG_MR,
  IB_WC_UNKNOWN2
} ib_wc_type_t;

typedef uint32_t ib_recv_opt_t;
#define IB_RECV_OPT_IMMEDIATE 0x1
#define IB_RECV_OPT_FORWARD 0x2
#define IB_RECV_OPT_GRH_VALID 0x4
#define IB_RECV_OPT_INVALIDATE 0x8
#define IB_RECV_OPT_VEND_MASK 0xFFFF0000

typedef struct _ib_wc {
  struct _ib_wc* p_next;
  uint64_t wr_id;
  ib_wc_type_t wc_type;
  uint32_t length;
  uint64_t vendor_specific;
  ib_wc_status_t status;
  union _wc_recv {
    struct _wc_conn {
      ib_recv_opt_t recv_opt;
      ib_net32_t immediate_data;
    } conn;
    struct _wc_ud {
      ib_recv_opt_t recv_opt;
      ib_net32_t immediate_data, remote_qp;
      uint16_t pkey_index;
      ib_net16_t remote_lid;
      uint8_t remote_sl, path_bits;
    } ud;
  } recv;
} ib_wc_t;

AL_EXPORT const char* AL_API ib_get_wr_type_str(uint8_t type);
AL_EXPORT const char* AL_API ib_get_wc_status_str(ib_wc_status_t status);
AL_EXPORT const char* AL_API ib_get_wc_type_str(ib_wc_type_t type);

#ifdef __cplusplus
}
#endif

#endif
