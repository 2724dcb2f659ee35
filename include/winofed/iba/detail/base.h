/* Handles, statuses and events. A "net" type is in network order. */
#ifndef ANYVERBS_IBA_DETAIL_BASE_H
#define ANYVERBS_IBA_DETAIL_BASE_H

#include <complib/cl_byteswap.h>
#include <complib/cl_types.h>

#define AL_API __stdcall
/* The DLL has a copy of each inline call too, because old programs import them. */
#ifdef EXPORT_AL_SYMBOLS
#define AL_EXPORT __declspec(dllexport)
#define AL_INLINE __declspec(dllexport) inline
#else
#define AL_EXPORT __declspec(dllimport)
#define AL_INLINE static __inline
#endif
#define ANYVERBS_AL_CALL AL_EXPORT ib_api_status_t AL_API

#ifdef __cplusplus
extern "C" {
#endif

typedef uint16_t ib_net16_t;
typedef uint32_t ib_net32_t;
typedef uint64_t ib_net64_t;

typedef struct _ib_al* ib_al_handle_t;
typedef struct _ib_ca* ib_ca_handle_t;
typedef struct _ib_pd* ib_pd_handle_t;
typedef struct _ib_mr* ib_mr_handle_t;
typedef struct _ib_mw* ib_mw_handle_t;
typedef struct _ib_qp* ib_qp_handle_t;
typedef struct _ib_srq* ib_srq_handle_t;
typedef struct _ib_cq* ib_cq_handle_t;
typedef struct _ib_av* ib_av_handle_t;
typedef struct _ib_mcast* ib_mcast_handle_t;

/* clang-format off */
#define ANYVERBS_IB_STATUSES(X) \
  X(IB_SUCCESS) X(IB_INSUFFICIENT_RESOURCES) X(IB_INSUFFICIENT_MEMORY) X(IB_INVALID_PARAMETER) \
  X(IB_INVALID_SETTING) X(IB_NOT_FOUND) X(IB_TIMEOUT) X(IB_CANCELED) X(IB_INTERRUPTED) \
  X(IB_INVALID_PERMISSION) X(IB_UNSUPPORTED) X(IB_OVERFLOW) X(IB_MAX_MCAST_QPS_REACHED) \
  X(IB_INVALID_QP_STATE) X(IB_INVALID_APM_STATE) X(IB_INVALID_PORT_STATE) X(IB_INVALID_STATE) \
  X(IB_RESOURCE_BUSY) X(IB_INVALID_PKEY) X(IB_INVALID_LKEY) X(IB_INVALID_RKEY) \
  X(IB_INVALID_MAX_WRS) X(IB_INVALID_MAX_SGE) X(IB_INVALID_CQ_SIZE) X(IB_INVALID_SRQ_SIZE) \
  X(IB_INVALID_SERVICE_TYPE) X(IB_INVALID_GID) X(IB_INVALID_LID) X(IB_INVALID_GUID) \
  X(IB_INVALID_GUID_MASK) X(IB_INVALID_CA_HANDLE) X(IB_INVALID_AV_HANDLE) X(IB_INVALID_CQ_HANDLE) \
  X(IB_INVALID_QP_HANDLE) X(IB_INVALID_SRQ_HANDLE) X(IB_INVALID_PD_HANDLE) X(IB_INVALID_MR_HANDLE) \
  X(IB_INVALID_FMR_HANDLE) X(IB_INVALID_MW_HANDLE) X(IB_INVALID_MCAST_HANDLE) \
  X(IB_INVALID_CALLBACK) X(IB_INVALID_AL_HANDLE) X(IB_INVALID_HANDLE) X(IB_ERROR) \
  X(IB_REMOTE_ERROR) X(IB_VERBS_PROCESSING_DONE) X(IB_INVALID_WR_TYPE) X(IB_QP_IN_TIMEWAIT) \
  X(IB_EE_IN_TIMEWAIT) X(IB_INVALID_PORT) X(IB_NOT_DONE) X(IB_INVALID_INDEX) X(IB_NO_MATCH) \
  X(IB_PENDING)
/* clang-format on */
typedef enum _ib_api_status_t {
  ANYVERBS_IB_STATUSES(ANYVERBS_ENUMERATOR) IB_UNKNOWN_ERROR
} ib_api_status_t;

/* clang-format off */
#define ANYVERBS_IB_EVENTS(X) \
  X(IB_AE_SQ_ERROR) X(IB_AE_SQ_DRAINED) X(IB_AE_RQ_ERROR) X(IB_AE_CQ_ERROR) X(IB_AE_QP_FATAL) \
  X(IB_AE_QP_COMM) X(IB_AE_QP_APM) X(IB_AE_LOCAL_FATAL) X(IB_AE_PKEY_TRAP) X(IB_AE_QKEY_TRAP) \
  X(IB_AE_MKEY_TRAP) X(IB_AE_PORT_TRAP) X(IB_AE_SYSIMG_GUID_TRAP) X(IB_AE_BUF_OVERRUN) \
  X(IB_AE_LINK_INTEGRITY) X(IB_AE_FLOW_CTRL_ERROR) X(IB_AE_BKEY_TRAP) X(IB_AE_QP_APM_ERROR) \
  X(IB_AE_WQ_REQ_ERROR) X(IB_AE_WQ_ACCESS_ERROR) X(IB_AE_PORT_ACTIVE) X(IB_AE_PORT_DOWN) \
  X(IB_AE_CLIENT_REREGISTER) X(IB_AE_SRQ_LIMIT_REACHED) X(IB_AE_SRQ_CATAS_ERROR) \
  X(IB_AE_SRQ_QP_LAST_WQE_REACHED) X(IB_AE_RESET_DRIVER) X(IB_AE_RESET_CLIENT) X(IB_AE_RESET_END) \
  X(IB_AE_RESET_FAILED) X(IB_AE_LID_CHANGE) X(IB_AE_PKEY_CHANGE) X(IB_AE_SM_CHANGE) \
  X(IB_AE_GID_CHANGE) X(IB_AE_RESET_4_RMV) X(IB_AE_CQ_OVERFLOW)
/* clang-format on */
typedef enum _ib_async_event_t {
  ANYVERBS_IB_NO_EVENT,
  ANYVERBS_IB_EVENTS(ANYVERBS_ENUMERATOR) IB_AE_UNKNOWN
} ib_async_event_t;

AL_EXPORT const char* AL_API ib_get_err_str(ib_api_status_t status);
AL_EXPORT const char* AL_API ib_get_async_event_str(ib_async_event_t event);

#ifdef __cplusplus
}
#endif

#endif
