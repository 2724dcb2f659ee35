/* Calls that need a subnet manager or a kernel driver. Each gives IB_UNSUPPORTED. */
#ifndef ANYVERBS_IBA_DETAIL_MANAGEMENT_H
#define ANYVERBS_IBA_DETAIL_MANAGEMENT_H

#include <iba/detail/subnet.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _al_reg_svc* ib_reg_svc_handle_t;
typedef struct _al_mad_svc* ib_mad_svc_handle_t;
typedef struct _al_sub* ib_sub_handle_t;
typedef struct _al_ioc* ib_ioc_handle_t;
typedef struct _al_svc_entry* ib_svc_handle_t;
typedef struct _al_pool_key* ib_pool_key_t;
typedef struct _al_pool* ib_pool_handle_t;
typedef uint8_t ib_shmid_t[64];

/* These have no fields here, so code that fills one in learns at once that it cannot work. */
typedef struct _ib_ci_op ib_ci_op_t;
typedef struct _ib_ioc_profile ib_ioc_profile_t;
typedef struct _ib_mad_svc ib_mad_svc_t;
typedef struct _ib_phys_create ib_phys_create_t;
typedef struct _ib_reg_svc_req ib_reg_svc_req_t;
typedef struct _ib_sub_req ib_sub_req_t;
typedef struct _ib_svc_entry ib_svc_entry_t;

ANYVERBS_AL_CALL ib_modify_ca(ib_ca_handle_t, uint8_t, ib_ca_mod_t, const ib_port_attr_mod_t*);
ANYVERBS_AL_CALL ib_ci_call(ib_ca_handle_t, const void**, uint32_t, ib_ci_op_t*);
ANYVERBS_AL_CALL ib_get_spl_qp(ib_pd_handle_t, ib_net64_t, const ib_qp_create_t*, const void*,
                               ib_pfn_event_cb_t, ib_pool_key_t*, ib_qp_handle_t*);
ANYVERBS_AL_CALL ib_join_mcast_no_qp(const ib_mcast_req_t*, ib_mcast_handle_t*);

ANYVERBS_AL_CALL ib_local_mad(ib_ca_handle_t, uint8_t, const void*, void*);
ANYVERBS_AL_CALL ib_reg_mad_svc(ib_qp_handle_t, const ib_mad_svc_t*, ib_mad_svc_handle_t*);
ANYVERBS_AL_CALL ib_send_mad(ib_mad_svc_handle_t, ib_mad_element_t*, ib_mad_element_t**);
ANYVERBS_AL_CALL ib_cancel_mad(ib_mad_svc_handle_t, ib_mad_element_t*);
ANYVERBS_AL_CALL ib_create_mad_pool(ib_al_handle_t, size_t, size_t, size_t, ib_pool_handle_t*);
ANYVERBS_AL_CALL ib_destroy_mad_pool(ib_pool_handle_t);
ANYVERBS_AL_CALL ib_reg_mad_pool(ib_pool_handle_t, ib_pd_handle_t, ib_pool_key_t*);
ANYVERBS_AL_CALL ib_dereg_mad_pool(ib_pool_key_t);
ANYVERBS_AL_CALL ib_get_mad(ib_pool_key_t, size_t, ib_mad_element_t**);

ANYVERBS_AL_CALL ib_reg_svc(ib_al_handle_t, const ib_reg_svc_req_t*, ib_reg_svc_handle_t*);
ANYVERBS_AL_CALL ib_dereg_svc(ib_reg_svc_handle_t, ib_pfn_destroy_cb_t);
ANYVERBS_AL_CALL ib_subscribe(ib_al_handle_t, const ib_sub_req_t*, ib_sub_handle_t*);
ANYVERBS_AL_CALL ib_unsubscribe(ib_sub_handle_t, ib_pfn_destroy_cb_t);

ANYVERBS_AL_CALL ib_create_ioc(ib_ca_handle_t, const ib_ioc_profile_t*, ib_ioc_handle_t*);
ANYVERBS_AL_CALL ib_destroy_ioc(ib_ioc_handle_t);
ANYVERBS_AL_CALL ib_reg_ioc(ib_ioc_handle_t);
ANYVERBS_AL_CALL ib_reject_ioc(ib_al_handle_t, ib_pnp_handle_t);
ANYVERBS_AL_CALL ib_add_svc_entry(ib_ioc_handle_t, const ib_svc_entry_t*, ib_svc_handle_t*);
ANYVERBS_AL_CALL ib_remove_svc_entry(ib_svc_handle_t);

ANYVERBS_AL_CALL ib_reg_phys(ib_pd_handle_t, const ib_phys_create_t*, uint64_t*, net32_t*, net32_t*,
                             ib_mr_handle_t*);
ANYVERBS_AL_CALL ib_rereg_phys(ib_mr_handle_t, ib_mr_mod_t, const ib_phys_create_t*, uint64_t*,
                               net32_t*, net32_t*, ib_pd_handle_t);
ANYVERBS_AL_CALL ib_reg_shared(ib_mr_handle_t, ib_pd_handle_t, ib_access_t, uint64_t*, net32_t*,
                               net32_t*, ib_mr_handle_t*);
ANYVERBS_AL_CALL ib_reg_shmid(ib_pd_handle_t, const ib_shmid_t, const ib_mr_create_t*, uint64_t*,
                              net32_t*, net32_t*, ib_mr_handle_t*);

#ifdef __cplusplus
}
#endif

#endif
