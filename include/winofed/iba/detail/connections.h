/* The connection manager. What a callback's record points to lasts until it returns. */
#ifndef ANYVERBS_IBA_DETAIL_CONNECTIONS_H
#define ANYVERBS_IBA_DETAIL_CONNECTIONS_H

#include <iba/detail/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _al_listen* ib_listen_handle_t;

typedef struct _ib_cm_handle {
  ib_al_handle_t h_al;
  ib_qp_handle_t h_qp;
  net32_t cid;
} ib_cm_handle_t;

typedef struct _ib_ari {
  uint8_t data[IB_ARI_SIZE];
} ib_ari_t;

typedef struct _ib_apr_info {
  uint8_t data[IB_APR_INFO_SIZE];
} ib_apr_info_t;

typedef struct _ib_cm_req_rec {
  const void* context;
  ib_cm_handle_t h_cm_req;
  ib_listen_handle_t h_cm_listen;
  const uint8_t* p_req_pdata;
  ib_qp_type_t qp_type;
  uint8_t resp_res;
  boolean_t flow_ctrl;
  uint8_t rnr_retry_cnt;
  ib_path_rec_t primary_path, alt_path;
  ib_net16_t pkey;
  const void* sidr_context;
} ib_cm_req_rec_t;

typedef struct _ib_cm_rep_rec {
  const uint8_t* p_rep_pdata;
  ib_qp_type_t qp_type;
  ib_cm_handle_t h_cm_rep;
  const void* qp_context;
  uint8_t resp_res;
  boolean_t flow_ctrl;
  ib_apr_status_t apr_status;
  /* The rest is for datagrams. */
  const void* sidr_context;
  ib_sidr_status_t status;
  ib_net32_t remote_qp, remote_qkey;
  ib_class_port_info_t class_info;
} ib_cm_rep_rec_t;

typedef struct _ib_cm_rtu_rec {
  const uint8_t* p_rtu_pdata;
  ib_qp_handle_t h_qp;
  const void* qp_context;
} ib_cm_rtu_rec_t;

typedef struct _ib_cm_rej_rec {
  ib_rej_status_t rej_status;
  const uint8_t* p_ari;
  uint8_t ari_length;
  const uint8_t* p_rej_pdata;
  ib_qp_handle_t h_qp;
  const void* qp_context;
} ib_cm_rej_rec_t;

typedef struct _ib_cm_mra_rec {
  const uint8_t* p_mra_pdata;
  ib_qp_handle_t h_qp;
  const void* qp_context;
} ib_cm_mra_rec_t;

typedef struct _ib_cm_lap_rec {
  ib_cm_handle_t h_cm_lap;
  ib_path_rec_t alt_path;
  const uint8_t* p_lap_pdata;
  const void* qp_context;
} ib_cm_lap_rec_t;

typedef struct _ib_cm_apr_rec {
  ib_api_status_t cm_status;
  ib_apr_status_t apr_status;
  const uint8_t* p_info;
  uint8_t info_length;
  const uint8_t* p_apr_pdata;
  ib_qp_handle_t h_qp;
  const void* qp_context;
} ib_cm_apr_rec_t;

typedef struct _ib_cm_dreq_rec {
  ib_cm_handle_t h_cm_dreq;
  const uint8_t* p_dreq_pdata;
  const void* qp_context;
} ib_cm_dreq_rec_t;

typedef struct _ib_cm_drep_rec {
  ib_api_status_t cm_status;
  const uint8_t* p_drep_pdata;
  ib_qp_handle_t h_qp;
  const void* qp_context;
} ib_cm_drep_rec_t;

typedef void(AL_API* ib_pfn_cm_req_cb_t)(ib_cm_req_rec_t* record);
typedef void(AL_API* ib_pfn_cm_rep_cb_t)(ib_cm_rep_rec_t* record);
typedef void(AL_API* ib_pfn_cm_rtu_cb_t)(ib_cm_rtu_rec_t* record);
typedef void(AL_API* ib_pfn_cm_rej_cb_t)(ib_cm_rej_rec_t* record);
typedef void(AL_API* ib_pfn_cm_mra_cb_t)(ib_cm_mra_rec_t* record);
typedef void(AL_API* ib_pfn_cm_lap_cb_t)(ib_cm_lap_rec_t* record);
typedef void(AL_API* ib_pfn_cm_apr_cb_t)(ib_cm_apr_rec_t* record);
typedef void(AL_API* ib_pfn_cm_dreq_cb_t)(ib_cm_dreq_rec_t* record);
typedef void(AL_API* ib_pfn_cm_drep_cb_t)(ib_cm_drep_rec_t* record);

#define IB_ALL_CAS 0
#define IB_ALL_PORTS 0
#define IB_ALL_LIDS 0
#define IB_ALL_PKEYS 0

typedef struct _ib_cm_listen {
  ib_net64_t svc_id, ca_guid, port_guid;
  ib_net16_t lid, pkey;
  uint8_t* p_compare_buffer; /* If not null, what a request's private data must hold. */
  uint8_t compare_offset, compare_length;
  ib_pfn_cm_req_cb_t pfn_cm_req_cb;
  ib_qp_type_t qp_type;
  const void* sidr_context;
} ib_cm_listen_t;

typedef struct _ib_cm_req {
  ib_net64_t svc_id;
  ib_al_flags_t flags;
  uint8_t max_cm_retries;
  ib_path_rec_t* p_primary_path;
  ib_pfn_cm_rep_cb_t pfn_cm_rep_cb;
  const uint8_t* p_req_pdata;
  uint8_t req_length;
  ib_qp_type_t qp_type;
  ib_qp_handle_t h_qp;
  uint8_t* p_compare_buffer;
  uint8_t compare_offset, compare_length, resp_res, init_depth, remote_resp_timeout;
  boolean_t flow_ctrl;
  uint8_t local_resp_timeout, rnr_nak_timeout, rnr_retry_cnt, retry_cnt;
  ib_path_rec_t* p_alt_path;
  ib_pfn_cm_req_cb_t pfn_cm_req_cb;
  ib_pfn_cm_mra_cb_t pfn_cm_mra_cb;
  ib_pfn_cm_rej_cb_t pfn_cm_rej_cb;
  /* The rest is for datagrams. */
  ib_al_handle_t h_al;
  const void* sidr_context;
  uint32_t timeout_ms;
  ib_net16_t pkey;
} ib_cm_req_t;

typedef uint8_t ib_cm_failover_t;
#define IB_FAILOVER_ACCEPT_SUCCESS 0
#define IB_FAILOVER_ACCEPT_UNSUPPORTED 1
#define IB_FAILOVER_ACCEPT_ERROR 2

typedef struct _ib_cm_rep {
  ib_al_flags_t flags;
  const uint8_t* p_rep_pdata;
  uint8_t rep_length;
  ib_qp_handle_t h_qp;
  ib_qp_type_t qp_type;
  ib_access_t access_ctrl;
  uint32_t sq_depth, rq_depth;
  uint8_t init_depth, target_ack_delay;
  ib_cm_failover_t failover_accepted;
  boolean_t flow_ctrl;
  uint8_t rnr_nak_timeout, rnr_retry_cnt;
  ib_pfn_cm_rej_cb_t pfn_cm_rej_cb;
  ib_pfn_cm_mra_cb_t pfn_cm_mra_cb;
  ib_pfn_cm_rtu_cb_t pfn_cm_rtu_cb;
  ib_pfn_cm_lap_cb_t pfn_cm_lap_cb;
  ib_pfn_cm_dreq_cb_t pfn_cm_dreq_cb;
  ib_recv_wr_t* p_recv_wr; /* Posted before the reply leaves. */
  ib_recv_wr_t** pp_recv_failure;
  /* The rest is for datagrams. */
  ib_sidr_status_t status;
  ib_class_port_info_t class_info;
} ib_cm_rep_t;

typedef struct _ib_cm_rtu {
  ib_access_t access_ctrl;
  uint32_t sq_depth, rq_depth;
  const uint8_t* p_rtu_pdata;
  uint8_t rtu_length;
  ib_pfn_cm_apr_cb_t pfn_cm_apr_cb;
  ib_pfn_cm_dreq_cb_t pfn_cm_dreq_cb;
} ib_cm_rtu_t;

typedef struct _ib_cm_rej {
  ib_rej_status_t rej_status;
  ib_ari_t* p_ari;
  uint8_t ari_length;
  const uint8_t* p_rej_pdata;
  uint8_t rej_length;
} ib_cm_rej_t;

typedef struct _ib_cm_mra {
  uint8_t svc_timeout;
  const uint8_t* p_mra_pdata;
  uint8_t mra_length;
} ib_cm_mra_t;

typedef struct _ib_cm_dreq {
  ib_al_flags_t flags;
  uint8_t* p_dreq_pdata;
  uint8_t dreq_length;
  ib_qp_type_t qp_type;
  ib_qp_handle_t h_qp;
  ib_pfn_cm_drep_cb_t pfn_cm_drep_cb;
} ib_cm_dreq_t;

typedef struct _ib_cm_drep {
  uint8_t* p_drep_pdata;
  uint8_t drep_length;
} ib_cm_drep_t;

ANYVERBS_AL_CALL ib_cm_listen(ib_al_handle_t al, const ib_cm_listen_t* wanted, const void* context,
                              ib_listen_handle_t* created);
ANYVERBS_AL_CALL ib_cm_cancel(ib_listen_handle_t listen, ib_pfn_destroy_cb_t on_destroyed);
ANYVERBS_AL_CALL ib_cm_req(const ib_cm_req_t* request);
ANYVERBS_AL_CALL ib_cm_rep(ib_cm_handle_t request, const ib_cm_rep_t* reply);
ANYVERBS_AL_CALL ib_cm_rtu(ib_cm_handle_t reply, const ib_cm_rtu_t* ready);
ANYVERBS_AL_CALL ib_cm_rej(ib_cm_handle_t message, const ib_cm_rej_t* rejection);
ANYVERBS_AL_CALL ib_cm_mra(ib_cm_handle_t message, const ib_cm_mra_t* delay);
ANYVERBS_AL_CALL ib_cm_dreq(const ib_cm_dreq_t* request);
ANYVERBS_AL_CALL ib_cm_drep(ib_cm_handle_t request, const ib_cm_drep_t* reply);
/* Gives a request to a listener of this process on another service id. */
ANYVERBS_AL_CALL ib_cm_handoff(ib_cm_handle_t request, ib_net64_t svc_id);

/* Alternate paths. The calls give IB_UNSUPPORTED. */
typedef struct _ib_cm_lap {
  ib_al_flags_t flags;
  const uint8_t* p_lap_pdata;
  uint8_t lap_length;
  ib_qp_type_t qp_type;
  ib_qp_handle_t h_qp;
  uint8_t remote_resp_timeout;
  ib_path_rec_t* p_alt_path;
  ib_pfn_cm_apr_cb_t pfn_cm_apr_cb;
} ib_cm_lap_t;

typedef struct _ib_cm_apr {
  const uint8_t* p_apr_pdata;
  uint8_t apr_length;
  ib_qp_type_t qp_type;
  ib_qp_handle_t h_qp;
  ib_apr_status_t apr_status;
  uint8_t info_length;
  const ib_apr_info_t* p_info;
} ib_cm_apr_t;

ANYVERBS_AL_CALL ib_cm_lap(const ib_cm_lap_t* request);
ANYVERBS_AL_CALL ib_cm_apr(ib_cm_handle_t request, const ib_cm_apr_t* reply);
ANYVERBS_AL_CALL ib_force_apm(ib_qp_handle_t qp);

#ifdef __cplusplus
}
#endif

#endif
