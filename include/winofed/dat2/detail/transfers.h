/* Data transfer operations (DTO), and shared receive queues (SRQ). Include <dat2/udat.h>, not this.
 */
#ifndef ANYVERBS_DAT2_DETAIL_TRANSFERS_H
#define ANYVERBS_DAT2_DETAIL_TRANSFERS_H

#include "memory.h"

typedef enum dat_completion_flags {
  DAT_COMPLETION_DEFAULT_FLAG = 0,
  DAT_COMPLETION_SUPPRESS_FLAG = 1 << 0,
  DAT_COMPLETION_SOLICITED_WAIT_FLAG = 1 << 1,
  DAT_COMPLETION_UNSIGNALLED_FLAG = 1 << 2,
  DAT_COMPLETION_BARRIER_FENCE_FLAG = 1 << 3,
  DAT_COMPLETION_EVD_THRESHOLD_FLAG = 1 << 4,
  DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG = 1 << 5
} DAT_COMPLETION_FLAGS;

typedef enum dat_dtos {
  DAT_DTO_SEND,
  DAT_DTO_RDMA_WRITE,
  DAT_DTO_RDMA_READ,
  DAT_DTO_RECEIVE,
  DAT_DTO_RECEIVE_WITH_INVALIDATE,
  DAT_DTO_BIND_MW,
  DAT_DTO_LMR_FMR,
  DAT_DTO_LMR_INVALIDATE,
  DAT_DTO_EXTENSION_BASE
} DAT_DTOS;

typedef enum dat_dto_completion_status {
  DAT_DTO_SUCCESS,
  DAT_DTO_ERR_FLUSHED,
  DAT_DTO_ERR_LOCAL_LENGTH,
  DAT_DTO_ERR_LOCAL_EP,
  DAT_DTO_ERR_LOCAL_PROTECTION,
  DAT_DTO_ERR_BAD_RESPONSE,
  DAT_DTO_ERR_REMOTE_ACCESS,
  DAT_DTO_ERR_REMOTE_RESPONDER,
  DAT_DTO_ERR_TRANSPORT,
  DAT_DTO_ERR_RECEIVER_NOT_READY,
  DAT_DTO_ERR_PARTIAL_PACKET,
  DAT_RMR_OPERATION_FAILED,
  DAT_DTO_ERR_LOCAL_MM_ERROR
} DAT_DTO_COMPLETION_STATUS,
    DAT_RMR_BIND_COMPLETION_STATUS;
#define DAT_DTO_FAILURE DAT_DTO_ERR_FLUSHED
#define DAT_DTO_LENGTH_ERROR DAT_DTO_ERR_LOCAL_LENGTH
#define DAT_RMR_BIND_SUCCESS DAT_DTO_SUCCESS
#define DAT_RMR_BIND_FAILURE DAT_DTO_ERR_FLUSHED

ANYVERBS_DAT_CALL dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                   DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
ANYVERBS_DAT_CALL dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                   DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
ANYVERBS_DAT_CALL dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count,
                                                   DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                                   DAT_COMPLETION_FLAGS flags,
                                                   DAT_BOOLEAN invalidate,
                                                   DAT_RMR_CONTEXT peers_window);
ANYVERBS_DAT_CALL dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count,
                                         DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                         const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
ANYVERBS_DAT_CALL dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count,
                                        DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                        const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
ANYVERBS_DAT_CALL dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local,
                                               DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                               DAT_COMPLETION_FLAGS flags);
/* A range of no bytes unbinds. */
ANYVERBS_DAT_CALL dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range,
                               DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
                               DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                               DAT_RMR_CONTEXT* context);

/* Use the macros of <dat2/dat_ib_extensions.h>. */
typedef int DAT_EXTENDED_OP;
ANYVERBS_DAT_CALL dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...);

#define DAT_WATERMARK_INFINITE ((DAT_COUNT)-1)
#define DAT_HW_DEFAULT DAT_WATERMARK_INFINITE
#define DAT_SRQ_LW_DEFAULT 0

typedef enum dat_srq_state { DAT_SRQ_STATE_OPERATIONAL, DAT_SRQ_STATE_ERROR } DAT_SRQ_STATE;

typedef struct dat_srq_attr {
  DAT_COUNT max_recv_dtos, max_recv_iov, low_watermark;
} DAT_SRQ_ATTR;

typedef struct dat_srq_param {
  DAT_IA_HANDLE ia_handle;
  DAT_SRQ_STATE srq_state;
  DAT_PZ_HANDLE pz_handle;
  DAT_COUNT max_recv_dtos, max_recv_iov, low_watermark;
  DAT_COUNT available_dto_count, outstanding_dto_count;
} DAT_SRQ_PARAM;

typedef enum dat_srq_param_mask {
  DAT_SRQ_FIELD_IA_HANDLE = 1 << 0,
  DAT_SRQ_FIELD_SRQ_STATE = 1 << 1,
  DAT_SRQ_FIELD_PZ_HANDLE = 1 << 2,
  DAT_SRQ_FIELD_MAX_RECV_DTO = 1 << 3,
  DAT_SRQ_FIELD_MAX_RECV_IOV = 1 << 4,
  DAT_SRQ_FIELD_LOW_WATERMARK = 1 << 5,
  DAT_SRQ_FIELD_AVAILABLE_DTO_COUNT = 1 << 6,
  DAT_SRQ_FIELD_OUTSTANDING_DTO_COUNT = 1 << 7,
  DAT_SRQ_FIELD_ALL = 0xFF
} DAT_SRQ_PARAM_MASK;

ANYVERBS_DAT_CALL dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                                 DAT_SRQ_HANDLE* srq);
ANYVERBS_DAT_CALL dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                    DAT_DTO_COOKIE cookie);
ANYVERBS_DAT_CALL dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param);
ANYVERBS_DAT_CALL dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos);
ANYVERBS_DAT_CALL dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark);
ANYVERBS_DAT_CALL dat_srq_free(DAT_SRQ_HANDLE srq);

#endif
