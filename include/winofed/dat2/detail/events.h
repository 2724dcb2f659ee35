/* Events, their dispatchers (EVD), and notification objects (CNO). Include <dat2/udat.h>, not this.
 */
#ifndef ANYVERBS_DAT2_DETAIL_EVENTS_H
#define ANYVERBS_DAT2_DETAIL_EVENTS_H

#include "connections.h"

typedef enum dat_event_number {
  DAT_DTO_COMPLETION_EVENT = 0x1,
  DAT_RMR_BIND_COMPLETION_EVENT = 0x1001,
  DAT_CONNECTION_REQUEST_EVENT = 0x2001,
  DAT_CONNECTION_EVENT_ESTABLISHED = 0x4001,
  DAT_CONNECTION_EVENT_PEER_REJECTED,
  DAT_CONNECTION_EVENT_NON_PEER_REJECTED,
  DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR,
  DAT_CONNECTION_EVENT_DISCONNECTED,
  DAT_CONNECTION_EVENT_BROKEN,
  DAT_CONNECTION_EVENT_TIMED_OUT,
  DAT_CONNECTION_EVENT_UNREACHABLE,
  DAT_ASYNC_ERROR_EVD_OVERFLOW = 0x8001,
  DAT_ASYNC_ERROR_IA_CATASTROPHIC,
  DAT_ASYNC_ERROR_EP_BROKEN,
  DAT_ASYNC_ERROR_TIMED_OUT,
  DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR,
  DAT_HA_DOWN_TO_1 = 0x8101,
  DAT_HA_UP_TO_MULTI_PATH,
  DAT_SOFTWARE_EVENT = 0x10001,
  DAT_EXTENSION_EVENT = 0x20000,
  DAT_IB_EXTENSION_RANGE_BASE = 0x40000,
  DAT_IW_EXTENSION_RANGE_BASE = 0x80000
} DAT_EVENT_NUMBER;

typedef struct dat_dto_completion_event_data {
  DAT_EP_HANDLE ep_handle;
  DAT_DTO_COOKIE user_cookie;
  DAT_DTO_COMPLETION_STATUS status;
  DAT_SEG_LENGTH transfered_length;
  DAT_DTOS operation;
  DAT_RMR_CONTEXT rmr_context; /* That the sender invalidated. */
} DAT_DTO_COMPLETION_EVENT_DATA;

typedef struct dat_rmr_bind_completion_event_data {
  DAT_RMR_HANDLE rmr_handle;
  DAT_RMR_COOKIE user_cookie;
  DAT_RMR_BIND_COMPLETION_STATUS status;
} DAT_RMR_BIND_COMPLETION_EVENT_DATA;

typedef union dat_sp_handle {
  DAT_RSP_HANDLE rsp_handle;
  DAT_PSP_HANDLE psp_handle;
  DAT_CSP_HANDLE csp_handle;
} DAT_SP_HANDLE;

typedef struct dat_cr_arrival_event_data {
  DAT_SP_HANDLE sp_handle;
  DAT_IA_ADDRESS_PTR local_ia_address_ptr;
  DAT_CONN_QUAL conn_qual;
  DAT_CR_HANDLE cr_handle;
  DAT_BOOLEAN truncate_flag;
} DAT_CR_ARRIVAL_EVENT_DATA;

/* The private data lasts until the endpoint connects again or is freed. */
typedef struct dat_connection_event_data {
  DAT_EP_HANDLE ep_handle;
  DAT_COUNT private_data_size;
  DAT_PVOID private_data;
} DAT_CONNECTION_EVENT_DATA;

/* The reason is of the enumeration for the handle's type. */
typedef struct dat_asynch_error_event_data {
  DAT_HANDLE dat_handle;
  DAT_COUNT reason;
} DAT_ASYNCH_ERROR_EVENT_DATA;

typedef enum ia_async_error_reason {
  DAT_IA_CATASTROPHIC_ERROR,
  DAT_IA_OTHER_ERROR
} DAT_IA_ASYNC_ERROR_REASON;
typedef enum ep_async_error_reason {
  DAT_EP_TRANSFER_TO_ERROR,
  DAT_EP_OTHER_ERROR,
  DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT
} DAT_EP_ASYNC_ERROR_REASON;
typedef enum evd_async_error_reason {
  DAT_EVD_OVERFLOW_ERROR,
  DAT_EVD_OTHER_ERROR
} DAT_EVD_ASYNC_ERROR_REASON;
typedef enum srq_async_error_reason {
  DAT_SRQ_TRANSFER_TO_ERROR,
  DAT_SRQ_OTHER_ERROR,
  DAT_SRQ_LOW_WATERMARK_EVENT
} DAT_SRQ_ASYNC_ERROR_REASON;
typedef enum lmr_async_error_reason { DAT_LMR_OTHER_ERROR } DAT_LMR_ASYNC_ERROR_REASON;
typedef enum rmr_async_error_reason { DAT_RMR_OTHER_ERROR } DAT_RMR_ASYNC_ERROR_REASON;
typedef enum pz_async_error_reason { DAT_PZ_OTHER_ERROR } DAT_PZ_ASYNC_ERROR_REASON;

typedef struct dat_software_event_data {
  DAT_PVOID pointer;
} DAT_SOFTWARE_EVENT_DATA;

typedef union dat_event_data {
  DAT_DTO_COMPLETION_EVENT_DATA dto_completion_event_data;
  DAT_RMR_BIND_COMPLETION_EVENT_DATA rmr_completion_event_data;
  DAT_CR_ARRIVAL_EVENT_DATA cr_arrival_event_data;
  DAT_CONNECTION_EVENT_DATA connect_event_data;
  DAT_ASYNCH_ERROR_EVENT_DATA asynch_error_event_data;
  DAT_SOFTWARE_EVENT_DATA software_event_data;
} DAT_EVENT_DATA;

typedef struct dat_event {
  DAT_EVENT_NUMBER event_number;
  DAT_EVD_HANDLE evd_handle;
  DAT_EVENT_DATA event_data;
  DAT_UINT64 event_extension_data[8];
} DAT_EVENT;

typedef enum dat_evd_flags {
  DAT_EVD_SOFTWARE_FLAG = 0x001,
  DAT_EVD_CR_FLAG = 0x010,
  DAT_EVD_DTO_FLAG = 0x020,
  DAT_EVD_CONNECTION_FLAG = 0x040,
  DAT_EVD_RMR_BIND_FLAG = 0x080,
  DAT_EVD_ASYNC_FLAG = 0x100,
  DAT_EVD_DEFAULT_FLAG = 0x1F0,
  DAT_EVD_EXTENSION_BASE = 0x200
} DAT_EVD_FLAGS;

typedef enum dat_evd_state {
  DAT_EVD_STATE_ENABLED = 0x01,
  DAT_EVD_STATE_DISABLED = 0x02,
  DAT_EVD_STATE_WAITABLE = 0x04,
  DAT_EVD_STATE_UNWAITABLE = 0x08,
  DAT_EVD_STATE_CONFIG_NOTIFY = 0x10,
  DAT_EVD_STATE_CONFIG_SOLICITED = 0x20,
  DAT_EVD_STATE_CONFIG_THRESHOLD = 0x30
} DAT_EVD_STATE;

typedef struct dat_evd_param {
  DAT_IA_HANDLE ia_handle;
  DAT_COUNT evd_qlen;
  DAT_EVD_STATE evd_state;
  DAT_CNO_HANDLE cno_handle;
  DAT_EVD_FLAGS evd_flags;
} DAT_EVD_PARAM;

typedef enum dat_evd_param_mask {
  DAT_EVD_FIELD_IA_HANDLE = 1 << 0,
  DAT_EVD_FIELD_EVD_QLEN = 1 << 1,
  DAT_EVD_FIELD_EVD_STATE = 1 << 2,
  DAT_EVD_FIELD_CNO = 1 << 3,
  DAT_EVD_FIELD_EVD_FLAGS = 1 << 4,
  DAT_EVD_FIELD_ALL = 0x1F
} DAT_EVD_PARAM_MASK;

ANYVERBS_DAT_CALL dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT length, DAT_CNO_HANDLE cno,
                                 DAT_EVD_FLAGS flags, DAT_EVD_HANDLE* evd);
ANYVERBS_DAT_CALL dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param);
ANYVERBS_DAT_CALL dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT length);
ANYVERBS_DAT_CALL dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno);
/* Whether its events trigger its notification object. */
ANYVERBS_DAT_CALL dat_evd_enable(DAT_EVD_HANDLE evd);
ANYVERBS_DAT_CALL dat_evd_disable(DAT_EVD_HANDLE evd);
/* Ends a wait, and refuses further ones. */
ANYVERBS_DAT_CALL dat_evd_set_unwaitable(DAT_EVD_HANDLE evd);
ANYVERBS_DAT_CALL dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd);
ANYVERBS_DAT_CALL dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event);
/* These two give DAT_QUEUE_EMPTY and DAT_TIMEOUT_EXPIRED bare, with no class, as on Linux. */
ANYVERBS_DAT_CALL dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event);
ANYVERBS_DAT_CALL dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                               DAT_EVENT* event, DAT_COUNT* more);
ANYVERBS_DAT_CALL dat_evd_free(DAT_EVD_HANDLE evd);

/* An agent is called once, on a thread of ours. dat_cno_modify_agent asks for the next call. */
typedef void(DAT_API* DAT_AGENT_FUNC)(DAT_PVOID instance_data, DAT_EVD_HANDLE evd);
typedef struct dat_os_wait_proxy_agent {
  DAT_PVOID instance_data;
  DAT_AGENT_FUNC proxy_agent_func;
} DAT_OS_WAIT_PROXY_AGENT;
/* clang-format off */
#ifdef __cplusplus
#define DAT_OS_WAIT_PROXY_AGENT_NULL DAT_OS_WAIT_PROXY_AGENT()
#else
#define DAT_OS_WAIT_PROXY_AGENT_NULL (DAT_OS_WAIT_PROXY_AGENT){0, 0}
#endif
/* clang-format on */

typedef enum dat_proxy_type {
  DAT_PROXY_TYPE_NONE,
  DAT_PROXY_TYPE_AGENT,
  DAT_PROXY_TYPE_FD
} DAT_PROXY_TYPE;

typedef struct dat_cno_param {
  DAT_IA_HANDLE ia_handle;
  DAT_PROXY_TYPE proxy_type;
  union {
    DAT_OS_WAIT_PROXY_AGENT agent;
    DAT_FD fd;
    DAT_PVOID none;
  } proxy;
} DAT_CNO_PARAM;

/* Not bits, though the others are. */
typedef enum dat_cno_param_mask {
  DAT_CNO_FIELD_IA_HANDLE = 1,
  DAT_CNO_FIELD_PROXY_TYPE,
  DAT_CNO_FIELD_PROXY,
  DAT_CNO_FIELD_ALL
} DAT_CNO_PARAM_MASK;

ANYVERBS_DAT_CALL dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent,
                                 DAT_CNO_HANDLE* cno);
/* DAT_MODEL_NOT_SUPPORTED: Windows has no such descriptors. */
ANYVERBS_DAT_CALL dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD* fd, DAT_CNO_HANDLE* cno);
ANYVERBS_DAT_CALL dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent);
ANYVERBS_DAT_CALL dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* param);
ANYVERBS_DAT_CALL dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd);
/* The dispatcher that triggered it last. */
ANYVERBS_DAT_CALL dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE* evd);
ANYVERBS_DAT_CALL dat_cno_free(DAT_CNO_HANDLE cno);

#endif
