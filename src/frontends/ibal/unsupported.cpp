// Calls that need what no device of ours has.
#include "object.h"

namespace {

ib_api_status_t lacks(const char* call, const char* what) {
  anyverbs::log(anyverbs::LogLevel::kWarn, "%s is not supported: it needs %s", call, what);
  return IB_UNSUPPORTED;
}

ib_api_status_t no_management(const char* call) { return lacks(call, "subnet management"); }
ib_api_status_t no_driver(const char* call) { return lacks(call, "a kernel driver"); }
ib_api_status_t no_alternate(const char* call) { return lacks(call, "an alternate path"); }

}  // namespace

ib_api_status_t ib_modify_ca(ib_ca_handle_t, uint8_t, ib_ca_mod_t, const ib_port_attr_mod_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_ci_call(ib_ca_handle_t, const void**, uint32_t, ib_ci_op_t*) {
  return no_driver(__func__);
}
ib_api_status_t ib_get_spl_qp(ib_pd_handle_t, ib_net64_t, const ib_qp_create_t*, const void*,
                              ib_pfn_event_cb_t, ib_pool_key_t*, ib_qp_handle_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_join_mcast_no_qp(const ib_mcast_req_t*, ib_mcast_handle_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_local_mad(ib_ca_handle_t, uint8_t, const void*, void*) {
  return no_management(__func__);
}
ib_api_status_t ib_reg_mad_svc(ib_qp_handle_t, const ib_mad_svc_t*, ib_mad_svc_handle_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_send_mad(ib_mad_svc_handle_t, ib_mad_element_t*, ib_mad_element_t**) {
  return no_management(__func__);
}
ib_api_status_t ib_cancel_mad(ib_mad_svc_handle_t, ib_mad_element_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_create_mad_pool(ib_al_handle_t, size_t, size_t, size_t, ib_pool_handle_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_destroy_mad_pool(ib_pool_handle_t) { return no_management(__func__); }
ib_api_status_t ib_reg_mad_pool(ib_pool_handle_t, ib_pd_handle_t, ib_pool_key_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_dereg_mad_pool(ib_pool_key_t) { return no_management(__func__); }
ib_api_status_t ib_get_mad(ib_pool_key_t, size_t, ib_mad_element_t**) {
  return no_management(__func__);
}
ib_api_status_t ib_reg_svc(ib_al_handle_t, const ib_reg_svc_req_t*, ib_reg_svc_handle_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_dereg_svc(ib_reg_svc_handle_t, ib_pfn_destroy_cb_t) {
  return no_management(__func__);
}
ib_api_status_t ib_subscribe(ib_al_handle_t, const ib_sub_req_t*, ib_sub_handle_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_unsubscribe(ib_sub_handle_t, ib_pfn_destroy_cb_t) {
  return no_management(__func__);
}
ib_api_status_t ib_create_ioc(ib_ca_handle_t, const ib_ioc_profile_t*, ib_ioc_handle_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_destroy_ioc(ib_ioc_handle_t) { return no_management(__func__); }
ib_api_status_t ib_reg_ioc(ib_ioc_handle_t) { return no_management(__func__); }
ib_api_status_t ib_reject_ioc(ib_al_handle_t, ib_pnp_handle_t) { return no_management(__func__); }
ib_api_status_t ib_add_svc_entry(ib_ioc_handle_t, const ib_svc_entry_t*, ib_svc_handle_t*) {
  return no_management(__func__);
}
ib_api_status_t ib_remove_svc_entry(ib_svc_handle_t) { return no_management(__func__); }
ib_api_status_t ib_reg_phys(ib_pd_handle_t, const ib_phys_create_t*, uint64_t*, net32_t*, net32_t*,
                            ib_mr_handle_t*) {
  return no_driver(__func__);
}
ib_api_status_t ib_rereg_phys(ib_mr_handle_t, ib_mr_mod_t, const ib_phys_create_t*, uint64_t*,
                              net32_t*, net32_t*, ib_pd_handle_t) {
  return no_driver(__func__);
}
ib_api_status_t ib_reg_shared(ib_mr_handle_t, ib_pd_handle_t, ib_access_t, uint64_t*, net32_t*,
                              net32_t*, ib_mr_handle_t*) {
  return no_driver(__func__);
}
ib_api_status_t ib_reg_shmid(ib_pd_handle_t, const ib_shmid_t, const ib_mr_create_t*, uint64_t*,
                             net32_t*, net32_t*, ib_mr_handle_t*) {
  return no_driver(__func__);
}
ib_api_status_t ib_cm_lap(const ib_cm_lap_t*) { return no_alternate(__func__); }
ib_api_status_t ib_cm_apr(ib_cm_handle_t, const ib_cm_apr_t*) { return no_alternate(__func__); }
ib_api_status_t ib_force_apm(ib_qp_handle_t) { return no_alternate(__func__); }
