/* Endpoints (EP), service points (PSP, RSP, CSP) and connection requests (CR). Include
 * <dat2/udat.h>, not this. */
#ifndef ANYVERBS_DAT2_DETAIL_CONNECTIONS_H
#define ANYVERBS_DAT2_DETAIL_CONNECTIONS_H

#include "transfers.h"

/* A port of RDMA_PS_TCP. Greater numbers are folded into one, as on Linux. */
typedef DAT_UINT64 DAT_CONN_QUAL, DAT_PORT_QUAL;

typedef enum dat_qos {
  DAT_QOS_BEST_EFFORT = 0,
  DAT_QOS_HIGH_THROUGHPUT = 1,
  DAT_QOS_LOW_LATENCY = 2,
  DAT_QOS_ECONOMY = 4,
  DAT_QOS_PREMIUM = 8
} DAT_QOS;

typedef enum dat_connect_flags {
  DAT_CONNECT_DEFAULT_FLAG,
  DAT_CONNECT_MULTIPATH_FLAG,
  DAT_CONNECT_MULTIPATH_REQUIRED_FLAG
} DAT_CONNECT_FLAGS;
#define DAT_CONNECT_MULTIPATH_REQUESTED_FLAG DAT_CONNECT_MULTIPATH_FLAG

typedef enum dat_service_type {
  DAT_SERVICE_TYPE_RC,
  DAT_SERVICE_TYPE_EXTENSION_BASE
} DAT_SERVICE_TYPE;

typedef struct dat_ep_attr {
  DAT_SERVICE_TYPE service_type;
  DAT_SEG_LENGTH max_message_size, max_rdma_size;
  DAT_QOS qos;
  DAT_COMPLETION_FLAGS recv_completion_flags, request_completion_flags;
  DAT_COUNT max_recv_dtos, max_request_dtos;
  DAT_COUNT max_recv_iov, max_request_iov;
  DAT_COUNT max_rdma_read_in, max_rdma_read_out;
  DAT_COUNT srq_soft_hw;
  DAT_COUNT max_rdma_read_iov, max_rdma_write_iov;
  DAT_COUNT ep_transport_specific_count;
  DAT_NAMED_ATTR* ep_transport_specific;
  DAT_COUNT ep_provider_specific_count;
  DAT_NAMED_ATTR* ep_provider_specific;
} DAT_EP_ATTR;
#define max_mtu_size max_message_size /* Its name in DAPL 1. */

typedef enum dat_ep_state {
  DAT_EP_STATE_UNCONNECTED,
  DAT_EP_STATE_UNCONFIGURED_UNCONNECTED,
  DAT_EP_STATE_RESERVED,
  DAT_EP_STATE_UNCONFIGURED_RESERVED,
  DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
  DAT_EP_STATE_UNCONFIGURED_PASSIVE,
  DAT_EP_STATE_ACTIVE_CONNECTION_PENDING,
  DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING,
  DAT_EP_STATE_UNCONFIGURED_TENTATIVE,
  DAT_EP_STATE_CONNECTED,
  DAT_EP_STATE_DISCONNECT_PENDING,
  DAT_EP_STATE_DISCONNECTED,
  DAT_EP_STATE_COMPLETION_PENDING,
  DAT_EP_STATE_CONNECTED_SINGLE_PATH,
  DAT_EP_STATE_CONNECTED_MULTI_PATH
} DAT_EP_STATE;
#define DAT_EP_STATE_ERROR DAT_EP_STATE_DISCONNECTED

typedef struct dat_ep_param {
  DAT_IA_HANDLE ia_handle;
  DAT_EP_STATE ep_state;
  DAT_COMM comm;
  DAT_IA_ADDRESS_PTR local_ia_address_ptr;
  DAT_PORT_QUAL local_port_qual;
  DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
  DAT_PORT_QUAL remote_port_qual;
  DAT_PZ_HANDLE pz_handle;
  DAT_EVD_HANDLE recv_evd_handle, request_evd_handle, connect_evd_handle;
  DAT_SRQ_HANDLE srq_handle;
  DAT_EP_ATTR ep_attr;
} DAT_EP_PARAM;

typedef DAT_UINT64 DAT_EP_PARAM_MASK;
#define DAT_EP_FIELD_IA_HANDLE (UINT64_C(1) << 0)
#define DAT_EP_FIELD_EP_STATE (UINT64_C(1) << 1)
#define DAT_EP_FIELD_COMM (UINT64_C(1) << 2)
#define DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR (UINT64_C(1) << 3)
#define DAT_EP_FIELD_LOCAL_PORT_QUAL (UINT64_C(1) << 4)
#define DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR (UINT64_C(1) << 5)
#define DAT_EP_FIELD_REMOTE_PORT_QUAL (UINT64_C(1) << 6)
#define DAT_EP_FIELD_PZ_HANDLE (UINT64_C(1) << 7)
#define DAT_EP_FIELD_RECV_EVD_HANDLE (UINT64_C(1) << 8)
#define DAT_EP_FIELD_REQUEST_EVD_HANDLE (UINT64_C(1) << 9)
#define DAT_EP_FIELD_CONNECT_EVD_HANDLE (UINT64_C(1) << 10)
#define DAT_EP_FIELD_SRQ_HANDLE (UINT64_C(1) << 11)
#define DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE (UINT64_C(1) << 12)
#define DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE (UINT64_C(1) << 13)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE (UINT64_C(1) << 14)
#define DAT_EP_FIELD_EP_ATTR_QOS (UINT64_C(1) << 15)
#define DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS (UINT64_C(1) << 16)
#define DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS (UINT64_C(1) << 17)
#define DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS (UINT64_C(1) << 18)
#define DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS (UINT64_C(1) << 19)
#define DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV (UINT64_C(1) << 20)
#define DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV (UINT64_C(1) << 21)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN (UINT64_C(1) << 22)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT (UINT64_C(1) << 23)
#define DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW (UINT64_C(1) << 24)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV (UINT64_C(1) << 25)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV (UINT64_C(1) << 26)
#define DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR (UINT64_C(1) << 27)
#define DAT_EP_FIELD_EP_ATTR_TRANSPORT_SPECIFIC_ATTR (UINT64_C(1) << 28)
#define DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR (UINT64_C(1) << 29)
#define DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 30)
#define DAT_EP_FIELD_EP_ATTR_ALL UINT64_C(0x7FFFF000)
#define DAT_EP_FIELD_ALL UINT64_C(0x7FFFFFFF)

/* A dispatcher may be null if its events are not wanted, and `attributes` for the defaults. */
ANYVERBS_DAT_CALL dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receives,
                                DAT_EVD_HANDLE requests, DAT_EVD_HANDLE connections,
                                const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep);
ANYVERBS_DAT_CALL dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz,
                                         DAT_EVD_HANDLE receives, DAT_EVD_HANDLE requests,
                                         DAT_EVD_HANDLE connections, DAT_SRQ_HANDLE srq,
                                         const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep);
ANYVERBS_DAT_CALL dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param);
ANYVERBS_DAT_CALL dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask,
                                const DAT_EP_PARAM* param);
ANYVERBS_DAT_CALL dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state,
                                    DAT_BOOLEAN* receives_idle, DAT_BOOLEAN* requests_idle);
ANYVERBS_DAT_CALL dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span);
ANYVERBS_DAT_CALL dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard);
ANYVERBS_DAT_CALL dat_ep_reset(DAT_EP_HANDLE ep);
ANYVERBS_DAT_CALL dat_ep_free(DAT_EP_HANDLE ep);

ANYVERBS_DAT_CALL dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR peer, DAT_CONN_QUAL qualifier,
                                 DAT_TIMEOUT timeout, DAT_COUNT data_size, const void* data,
                                 DAT_QOS qos, DAT_CONNECT_FLAGS flags);
/* To where `model` has connected. */
ANYVERBS_DAT_CALL dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE model, DAT_TIMEOUT timeout,
                                     DAT_COUNT data_size, const void* data, DAT_QOS qos);
/* The port is in the address. */
ANYVERBS_DAT_CALL dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR peer,
                                        DAT_TIMEOUT timeout, DAT_COUNT data_size, const void* data);
ANYVERBS_DAT_CALL dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags);

typedef enum dat_psp_flags { DAT_PSP_CONSUMER_FLAG, DAT_PSP_PROVIDER_FLAG } DAT_PSP_FLAGS;

typedef struct dat_psp_param {
  DAT_IA_HANDLE ia_handle;
  DAT_CONN_QUAL conn_qual;
  DAT_EVD_HANDLE evd_handle;
  DAT_PSP_FLAGS psp_flags;
} DAT_PSP_PARAM;

typedef enum dat_psp_param_mask {
  DAT_PSP_FIELD_IA_HANDLE = 1 << 0,
  DAT_PSP_FIELD_CONN_QUAL = 1 << 1,
  DAT_PSP_FIELD_EVD_HANDLE = 1 << 2,
  DAT_PSP_FIELD_PSP_FLAGS = 1 << 3,
  DAT_PSP_FIELD_ALL = 0xF
} DAT_PSP_PARAM_MASK;

ANYVERBS_DAT_CALL dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                                 DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp);
ANYVERBS_DAT_CALL dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* chosen, DAT_EVD_HANDLE evd,
                                     DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp);
ANYVERBS_DAT_CALL dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param);
ANYVERBS_DAT_CALL dat_psp_free(DAT_PSP_HANDLE psp);

typedef struct dat_rsp_param {
  DAT_IA_HANDLE ia_handle;
  DAT_CONN_QUAL conn_qual;
  DAT_EVD_HANDLE evd_handle;
  DAT_EP_HANDLE ep_handle;
} DAT_RSP_PARAM;

typedef enum dat_rsp_param_mask {
  DAT_RSP_FIELD_IA_HANDLE = 1 << 0,
  DAT_RSP_FIELD_CONN_QUAL = 1 << 1,
  DAT_RSP_FIELD_EVD_HANDLE = 1 << 2,
  DAT_RSP_FIELD_EP_HANDLE = 1 << 3,
  DAT_RSP_FIELD_ALL = 0xF
} DAT_RSP_PARAM_MASK;

/* Hears one request, for `ep`. */
ANYVERBS_DAT_CALL dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                                 DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp);
ANYVERBS_DAT_CALL dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param);
ANYVERBS_DAT_CALL dat_rsp_free(DAT_RSP_HANDLE rsp);

typedef struct dat_csp_param {
  DAT_IA_HANDLE ia_handle;
  DAT_COMM* comm;
  DAT_IA_ADDRESS_PTR address_ptr;
  DAT_EVD_HANDLE evd_handle;
} DAT_CSP_PARAM;

typedef enum dat_csp_param_mask {
  DAT_CSP_FIELD_IA_HANDLE = 1 << 0,
  DAT_CSP_FIELD_COMM = 1 << 1,
  DAT_CSP_FIELD_IA_ADDRESS = 1 << 2,
  DAT_CSP_FIELD_EVD_HANDLE = 1 << 3,
  DAT_CSP_FIELD_ALL = 0xF
} DAT_CSP_PARAM_MASK;

ANYVERBS_DAT_CALL dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                                 DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* csp);
ANYVERBS_DAT_CALL dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* param);
ANYVERBS_DAT_CALL dat_csp_free(DAT_CSP_HANDLE csp);

/* What the pointers show lasts until the request is answered. */
typedef struct dat_cr_param {
  DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
  DAT_PORT_QUAL remote_port_qual;
  DAT_COUNT private_data_size;
  DAT_PVOID private_data;
  DAT_EP_HANDLE local_ep_handle;
} DAT_CR_PARAM;

typedef enum dat_cr_param_mask {
  DAT_CR_FIELD_REMOTE_IA_ADDRESS_PTR = 1 << 0,
  DAT_CR_FIELD_REMOTE_PORT_QUAL = 1 << 1,
  DAT_CR_FIELD_PRIVATE_DATA_SIZE = 1 << 2,
  DAT_CR_FIELD_PRIVATE_DATA = 1 << 3,
  DAT_CR_FIELD_LOCAL_EP_HANDLE = 1 << 4,
  DAT_CR_FIELD_ALL = 0x1F
} DAT_CR_PARAM_MASK;

ANYVERBS_DAT_CALL dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param);
ANYVERBS_DAT_CALL dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT data_size,
                                const void* data);
ANYVERBS_DAT_CALL dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT data_size, const void* data);
/* To another service point of the same open adapter. */
ANYVERBS_DAT_CALL dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier);

#endif
