/* What a program learns of its network: ports, paths and multicast groups. */
#ifndef ANYVERBS_IBA_DETAIL_SUBNET_H
#define ANYVERBS_IBA_DETAIL_SUBNET_H

#include <iba/detail/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _al_pnp* ib_pnp_handle_t;
typedef struct _al_query* ib_query_handle_t;

/* One class, and any flags. */
typedef uint32_t ib_pnp_class_t;
#define IB_PNP_CA 0x1
#define IB_PNP_PORT 0x2
#define IB_PNP_IOU 0x4
#define IB_PNP_IOC 0x8
#define IB_PNP_CLASS_MASK 0xFF
#define IB_PNP_FLAG_REG_SYNC 0x40000000
#define IB_PNP_FLAG_REG_COMPLETE 0x80000000
#define IB_PNP_FLAG_MASK 0xF0000000

typedef uint32_t ib_pnp_event_t;
#define IB_PNP_EVENT_PATH 0x000800
#define IB_PNP_EVENT_ADD 0x001000
#define IB_PNP_EVENT_REMOVE 0x002000
#define IB_PNP_EVENT_CHANGE 0x004000
#define IB_PNP_EVENT_INIT 0x008000
#define IB_PNP_EVENT_ARMED 0x010000
#define IB_PNP_EVENT_ACTIVE 0x020000
#define IB_PNP_EVENT_DOWN 0x040000
#define IB_PNP_EVENT_PKEY 0x080000
#define IB_PNP_EVENT_SM 0x100000
#define IB_PNP_EVENT_GID 0x200000
#define IB_PNP_EVENT_LID 0x400000
#define IB_PNP_EVENT_SUBNET 0x800000
#define IB_PNP_CA_ADD (IB_PNP_CA | IB_PNP_EVENT_ADD)
#define IB_PNP_CA_REMOVE (IB_PNP_CA | IB_PNP_EVENT_REMOVE)
#define IB_PNP_PORT_ADD (IB_PNP_PORT | IB_PNP_EVENT_ADD)
#define IB_PNP_PORT_REMOVE (IB_PNP_PORT | IB_PNP_EVENT_REMOVE)
#define IB_PNP_PORT_INIT (IB_PNP_PORT | IB_PNP_EVENT_INIT)
#define IB_PNP_PORT_ARMED (IB_PNP_PORT | IB_PNP_EVENT_ARMED)
#define IB_PNP_PORT_ACTIVE (IB_PNP_PORT | IB_PNP_EVENT_ACTIVE)
#define IB_PNP_PORT_DOWN (IB_PNP_PORT | IB_PNP_EVENT_DOWN)
#define IB_PNP_PKEY_CHANGE (IB_PNP_PORT | IB_PNP_EVENT_PKEY)
#define IB_PNP_SM_CHANGE (IB_PNP_PORT | IB_PNP_EVENT_SM)
#define IB_PNP_GID_CHANGE (IB_PNP_PORT | IB_PNP_EVENT_GID)
#define IB_PNP_LID_CHANGE (IB_PNP_PORT | IB_PNP_EVENT_LID)
#define IB_PNP_SUBNET_TIMEOUT_CHANGE (IB_PNP_PORT | IB_PNP_EVENT_SUBNET)
#define IB_PNP_REG_COMPLETE IB_PNP_FLAG_REG_COMPLETE

typedef struct _ib_pnp_rec {
  ib_pnp_event_t pnp_event;
  ib_pnp_handle_t h_pnp, h_ioc_event;
  void* pnp_context;
  void* context; /* What a callback stores here comes with later events of the same GUID. */
  ib_net64_t guid, ca_guid;
} ib_pnp_rec_t;

/* The attributes are null in a removal. */
typedef struct _ib_pnp_ca_rec {
  ib_pnp_rec_t pnp_rec;
  ib_ca_attr_t* p_ca_attr;
} ib_pnp_ca_rec_t;

typedef struct _ib_pnp_port_rec {
  ib_pnp_rec_t pnp_rec;
  ib_ca_attr_t* p_ca_attr;
  ib_port_attr_t* p_port_attr;
} ib_pnp_port_rec_t;

/* Failing an addition ends the events of that adapter or port. */
typedef ib_api_status_t(AL_API* ib_pfn_pnp_cb_t)(ib_pnp_rec_t* record);

typedef struct _ib_pnp_req {
  ib_pnp_class_t pnp_class;
  const void* pnp_context;
  ib_pfn_pnp_cb_t pfn_pnp_cb;
} ib_pnp_req_t;

ANYVERBS_AL_CALL ib_reg_pnp(ib_al_handle_t al, const ib_pnp_req_t* wanted,
                            ib_pnp_handle_t* created);
ANYVERBS_AL_CALL ib_dereg_pnp(ib_pnp_handle_t pnp, ib_pfn_destroy_cb_t on_destroyed);
AL_EXPORT const char* AL_API ib_get_pnp_event_str(ib_pnp_event_t event);

#define IB_ANY_INDEX (-1)
#define IB_DEV_PORT_ACTIVE 0x1
ANYVERBS_AL_CALL ib_get_guid(ib_al_handle_t al, uint32_t index, ib_pnp_class_t kind,
                             uint64_t conditions, ib_net64_t* guid);

#define MAD_BLOCK_SIZE 256
#define IB_SA_DATA_SIZE 200
#define IB_SA_MAD_HDR_SIZE (sizeof(ib_sa_mad_t) - IB_SA_DATA_SIZE)
#define IB_MCLASS_SUBN_ADM 0x03
#define IB_MAD_ATTR_PATH_RECORD CL_HTON16(0x0035)
#define IB_MAD_METHOD_GET 0x01
#define IB_MAD_METHOD_SET 0x02
#define IB_MAD_METHOD_GETTABLE 0x12
#define IB_MAD_METHOD_RESP_MASK 0x80
#define IB_MAD_METHOD_GET_RESP 0x81
#define IB_MAD_METHOD_GETTABLE_RESP 0x92
#define IB_SA_MAD_STATUS_SUCCESS 0
#define IB_SA_MAD_STATUS_NO_RECORDS CL_HTON16(0x0300)

#pragma pack(push, 1)
typedef struct _ib_mad {
  uint8_t base_ver, mgmt_class, class_ver, method;
  ib_net16_t status, class_spec;
  ib_net64_t trans_id;
  ib_net16_t attr_id, resv;
  ib_net32_t attr_mod;
} ib_mad_t;

typedef struct _ib_sa_mad {
  uint8_t base_ver, mgmt_class, class_ver, method;
  ib_net16_t status, resv;
  ib_net64_t trans_id;
  ib_net16_t attr_id, resv1;
  ib_net32_t attr_mod;
  uint8_t rmpp_version, rmpp_type, rmpp_flags, rmpp_status;
  ib_net32_t seg_num, paylen_newwin;
  ib_net64_t sm_key;
  ib_net16_t attr_offset, resv3;
  ib_net64_t comp_mask;
  uint8_t data[IB_SA_DATA_SIZE];
} ib_sa_mad_t;
#pragma pack(pop)

typedef struct _ib_mad_element {
  struct _ib_mad_element* p_next;
  const void *context1, *context2;
  ib_mad_t* p_mad_buf;
  uint32_t size, immediate_data;
  ib_net32_t remote_qp;
  ib_av_handle_t h_av;
  ib_send_opt_t send_opt;
  ib_net32_t remote_qkey;
  boolean_t resp_expected;
  uint32_t timeout_ms, retry_cnt;
  uint8_t rmpp_version;
  ib_wc_status_t status;
  boolean_t grh_valid;
  ib_grh_t* p_grh;
  uint32_t recv_opt;
  ib_net16_t remote_lid;
  uint8_t remote_sl;
  uint16_t pkey_index;
  uint8_t path_bits;
  void *send_context1, *send_context2;
} ib_mad_element_t;

/* Only paths can be asked for. */
typedef enum _ib_query_type {
  IB_QUERY_USER_DEFINED,
  IB_QUERY_ALL_SVC_RECS,
  IB_QUERY_SVC_REC_BY_NAME,
  IB_QUERY_SVC_REC_BY_ID,
  IB_QUERY_CLASS_PORT_INFO,
  IB_QUERY_NODE_REC_BY_NODE_GUID,
  IB_QUERY_PORT_REC_BY_LID,
  IB_QUERY_VLARB_BY_LID_PORT_BLOCK,
  IB_QUERY_SLVL_BY_LID_AND_PORTS,
  IB_QUERY_PATH_REC_BY_PORT_GUIDS,
  IB_QUERY_PATH_REC_BY_GIDS,
  IB_QUERY_PATH_REC_BY_LIDS
} ib_query_type_t;

typedef struct _ib_user_query {
  uint8_t method;
  ib_net16_t attr_id;
  uint32_t attr_size;
  ib_net64_t comp_mask;
  void* p_attr;
} ib_user_query_t;

typedef struct _ib_gid_pair {
  ib_gid_t src_gid, dest_gid;
} ib_gid_pair_t;

typedef struct _ib_lid_pair {
  ib_net16_t src_lid, dest_lid;
} ib_lid_pair_t;

typedef struct _ib_guid_pair {
  ib_net64_t src_guid, dest_guid;
} ib_guid_pair_t;

typedef struct _ib_query_rec {
  const void* query_context;
  ib_api_status_t status;
  ib_query_type_t query_type;
  uint32_t result_cnt;
  ib_mad_element_t* p_result_mad; /* The program's, until ib_put_mad. */
} ib_query_rec_t;

typedef void(AL_API* ib_pfn_query_cb_t)(ib_query_rec_t* record);

typedef struct _ib_query_req {
  ib_query_type_t query_type;
  const void* p_query_input;
  ib_net64_t port_guid;
  uint32_t timeout_ms, retry_cnt;
  ib_al_flags_t flags;
  const void* query_context;
  ib_pfn_query_cb_t pfn_query_cb;
} ib_query_req_t;

ANYVERBS_AL_CALL ib_query(ib_al_handle_t al, const ib_query_req_t* request,
                          ib_query_handle_t* created);
/* If the callback has yet to run, it gets IB_CANCELED. */
AL_EXPORT void AL_API ib_cancel_query(ib_al_handle_t al, ib_query_handle_t query);
ANYVERBS_AL_CALL ib_put_mad(const ib_mad_element_t* list);

/* A record's size travels in units of eight bytes. */
AL_INLINE uint32_t AL_API ib_get_attr_size(ib_net16_t offset) { return cl_ntoh16(offset) * 8U; }
AL_INLINE ib_net16_t AL_API ib_get_attr_offset(uint32_t size) {
  return cl_hton16((uint16_t)(size / 8));
}
AL_INLINE void* AL_API ib_get_mad_buf(const ib_mad_element_t* element) {
  return element->p_mad_buf;
}
AL_INLINE void* AL_API ib_sa_mad_get_payload_ptr(const ib_sa_mad_t* mad) {
  return (void*)mad->data;
}
AL_EXPORT void* AL_API ib_get_query_result(ib_mad_element_t* result, uint32_t index);
AL_EXPORT ib_path_rec_t* AL_API ib_get_query_path_rec(ib_mad_element_t* result, uint32_t index);

typedef struct _ib_mcast_rec {
  const void* mcast_context;
  ib_api_status_t status;
  ib_net16_t error_status;
  ib_mcast_handle_t h_mcast;
  ib_member_rec_t* p_member_rec;
} ib_mcast_rec_t;

typedef void(AL_API* ib_pfn_mcast_cb_t)(ib_mcast_rec_t* record);

typedef struct _ib_mcast_req {
  boolean_t create;
  ib_member_rec_t member_rec;
  const void* mcast_context;
  ib_pfn_mcast_cb_t pfn_mcast_cb;
  uint32_t timeout_ms, retry_cnt;
  ib_al_flags_t flags;
  ib_net64_t port_guid;
  uint16_t pkey_index;
} ib_mcast_req_t;

/* `created` may be null, since the callback gets the handle too. */
ANYVERBS_AL_CALL ib_join_mcast(ib_qp_handle_t qp, const ib_mcast_req_t* request,
                               ib_mcast_handle_t* created);
ANYVERBS_AL_CALL ib_leave_mcast(ib_mcast_handle_t mcast, ib_pfn_destroy_cb_t on_destroyed);

#ifdef __cplusplus
}
#endif

#endif
