/* Adapters, queues and memory. Destroying an object destroys those made from it. */
#ifndef ANYVERBS_IBA_DETAIL_VERBS_H
#define ANYVERBS_IBA_DETAIL_VERBS_H

#include <complib/cl_waitobj.h>
#include <iba/ib_types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint32_t ib_al_flags_t;
#define IB_FLAGS_SYNC 0x1 /* The call returns once its callback has. */

/* Gets the object's context once the object's last callback has returned. It may be null. */
typedef void(AL_API* ib_pfn_destroy_cb_t)(void* context);
/* In its place, makes the call itself wait for that. */
#define ib_sync_destroy ((ib_pfn_destroy_cb_t)(LONG_PTR)-1)

typedef struct _ib_async_event_rec {
  ib_async_event_t code;
  uint64_t vendor_specific;
  void* context;
  union _handle_t {
    ib_ca_handle_t h_ca;
    ib_cq_handle_t h_cq;
    ib_qp_handle_t h_qp;
    ib_srq_handle_t h_srq;
  } handle;
  uint8_t port_number;
} ib_async_event_rec_t;

typedef void(AL_API* ib_pfn_event_cb_t)(ib_async_event_rec_t* event);
typedef void(AL_API* ib_pfn_comp_cb_t)(ib_cq_handle_t cq, void* context);

ANYVERBS_AL_CALL ib_open_al(ib_al_handle_t* opened);
ANYVERBS_AL_CALL ib_open_al_trk(const wchar_t* tag, ib_al_handle_t* opened);
ANYVERBS_AL_CALL ib_close_al(ib_al_handle_t al);

/* With too little room, these give IB_INSUFFICIENT_MEMORY and how much they need. */
ANYVERBS_AL_CALL ib_get_ca_guids(ib_al_handle_t al, ib_net64_t* guids, size_t* count);
ANYVERBS_AL_CALL ib_query_ca(ib_ca_handle_t ca, ib_ca_attr_t* attributes, uint32_t* bytes);
ANYVERBS_AL_CALL ib_query_ca_by_guid(ib_al_handle_t al, ib_net64_t guid, ib_ca_attr_t* attributes,
                                     uint32_t* bytes);

ANYVERBS_AL_CALL ib_get_ca_by_gid(ib_al_handle_t al, const ib_gid_t* gid, ib_net64_t* guid);
ANYVERBS_AL_CALL ib_get_port_by_gid(ib_al_handle_t al, const ib_gid_t* gid, ib_net64_t* guid);
ANYVERBS_AL_CALL ib_open_ca(ib_al_handle_t al, ib_net64_t guid, ib_pfn_event_cb_t on_event,
                            const void* context, ib_ca_handle_t* opened);
ANYVERBS_AL_CALL ib_close_ca(ib_ca_handle_t ca, ib_pfn_destroy_cb_t on_destroyed);

ANYVERBS_AL_CALL ib_alloc_pd(ib_ca_handle_t ca, ib_pd_type_t type, const void* context,
                             ib_pd_handle_t* created);
ANYVERBS_AL_CALL ib_dealloc_pd(ib_pd_handle_t pd, ib_pfn_destroy_cb_t on_destroyed);

ANYVERBS_AL_CALL ib_create_av(ib_pd_handle_t pd, const ib_av_attr_t* attributes,
                              ib_av_handle_t* created);
ANYVERBS_AL_CALL ib_query_av(ib_av_handle_t av, ib_av_attr_t* attributes, ib_pd_handle_t* pd);
ANYVERBS_AL_CALL ib_modify_av(ib_av_handle_t av, const ib_av_attr_t* attributes);
ANYVERBS_AL_CALL ib_destroy_av(ib_av_handle_t av);

/* An lkey is in host order, whatever its type says. */
ANYVERBS_AL_CALL ib_reg_mem(ib_pd_handle_t pd, const ib_mr_create_t* wanted, net32_t* lkey,
                            net32_t* rkey, ib_mr_handle_t* created);
ANYVERBS_AL_CALL ib_query_mr(ib_mr_handle_t mr, ib_mr_attr_t* attributes);
ANYVERBS_AL_CALL ib_rereg_mem(ib_mr_handle_t mr, ib_mr_mod_t changes, const ib_mr_create_t* wanted,
                              net32_t* lkey, net32_t* rkey, ib_pd_handle_t pd);
ANYVERBS_AL_CALL ib_dereg_mr(ib_mr_handle_t mr);

ANYVERBS_AL_CALL ib_create_mw(ib_pd_handle_t pd, net32_t* rkey, ib_mw_handle_t* created);
ANYVERBS_AL_CALL ib_query_mw(ib_mw_handle_t mw, ib_pd_handle_t* pd, net32_t* rkey);
ANYVERBS_AL_CALL ib_bind_mw(ib_mw_handle_t mw, ib_qp_handle_t qp, ib_bind_wr_t* request,
                            net32_t* rkey);
ANYVERBS_AL_CALL ib_destroy_mw(ib_mw_handle_t mw);

/* Give the callback or the wait object, and not both. */
typedef struct _ib_cq_create {
  uint32_t size;
  ib_pfn_comp_cb_t pfn_comp_cb;
  cl_waitobj_handle_t h_wait_obj;
} ib_cq_create_t;

ANYVERBS_AL_CALL ib_create_cq(ib_ca_handle_t ca, ib_cq_create_t* wanted, const void* context,
                              ib_pfn_event_cb_t on_event, ib_cq_handle_t* created);
ANYVERBS_AL_CALL ib_modify_cq(ib_cq_handle_t cq, uint32_t* size);
ANYVERBS_AL_CALL ib_query_cq(ib_cq_handle_t cq, uint32_t* size);
ANYVERBS_AL_CALL ib_destroy_cq(ib_cq_handle_t cq, ib_pfn_destroy_cb_t on_destroyed);
ANYVERBS_AL_CALL ib_peek_cq(ib_cq_handle_t cq, uint32_t* count);
/* Moves entries from one list to the other as it fills them. IB_NOT_FOUND if there is none. */
ANYVERBS_AL_CALL ib_poll_cq(ib_cq_handle_t cq, ib_wc_t** unused, ib_wc_t** done);
ANYVERBS_AL_CALL ib_rearm_cq(ib_cq_handle_t cq, boolean_t solicited);
ANYVERBS_AL_CALL ib_rearm_n_cq(ib_cq_handle_t cq, uint32_t count);

ANYVERBS_AL_CALL ib_create_srq(ib_pd_handle_t pd, const ib_srq_attr_t* wanted, const void* context,
                               ib_pfn_event_cb_t on_event, ib_srq_handle_t* created);
ANYVERBS_AL_CALL ib_query_srq(ib_srq_handle_t srq, ib_srq_attr_t* attributes);
ANYVERBS_AL_CALL ib_modify_srq(ib_srq_handle_t srq, const ib_srq_attr_t* attributes,
                               ib_srq_attr_mask_t changes);
ANYVERBS_AL_CALL ib_destroy_srq(ib_srq_handle_t srq, ib_pfn_destroy_cb_t on_destroyed);

ANYVERBS_AL_CALL ib_create_qp(ib_pd_handle_t pd, const ib_qp_create_t* wanted, const void* context,
                              ib_pfn_event_cb_t on_event, ib_qp_handle_t* created);
ANYVERBS_AL_CALL ib_query_qp(ib_qp_handle_t qp, ib_qp_attr_t* attributes);
ANYVERBS_AL_CALL ib_modify_qp(ib_qp_handle_t qp, const ib_qp_mod_t* change);
ANYVERBS_AL_CALL ib_destroy_qp(ib_qp_handle_t qp, ib_pfn_destroy_cb_t on_destroyed);

typedef struct _ib_dgrm_info {
  ib_net64_t port_guid;
  uint32_t qkey; /* In network order. */
  uint16_t pkey_index;
} ib_dgrm_info_t;

/* Takes a datagram queue pair to IB_QPS_RTS. */
ANYVERBS_AL_CALL ib_init_dgrm_svc(ib_qp_handle_t qp, const ib_dgrm_info_t* info);

/* `failed` may be null. It gets the first request that was not posted. */
ANYVERBS_AL_CALL ib_post_send(ib_qp_handle_t qp, ib_send_wr_t* requests, ib_send_wr_t** failed);
ANYVERBS_AL_CALL ib_post_recv(ib_qp_handle_t qp, ib_recv_wr_t* requests, ib_recv_wr_t** failed);
ANYVERBS_AL_CALL ib_post_srq_recv(ib_srq_handle_t srq, ib_recv_wr_t* requests,
                                  ib_recv_wr_t** failed);

#ifdef __cplusplus
}
#endif

#endif
