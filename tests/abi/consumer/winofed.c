/* Calls each of WinOFED's DLLs. Its exit status is the line that went wrong. */
#include <complib/cl_timer.h>
#include <dat2/udat.h>
#include <iba/ib_al.h>
#include <rdma/winverbs.h>

int main(void) {
  DAT_COUNT adapters = 0;
  if (dat_registry_list_providers(0, &adapters, NULL) != DAT_SUCCESS) return __LINE__;
  if (adapters == 0) return __LINE__;

  IWVProvider* provider = NULL;
  if (WvGetObject(&IID_IWVProvider, (void**)&provider) != WV_SUCCESS) return __LINE__;
  if (provider->lpVtbl->Release(provider) != 0) return __LINE__;

  ib_al_handle_t layer = NULL;
  size_t guids = 0;
  if (ib_open_al(&layer) != IB_SUCCESS) return __LINE__;
  if (ib_get_ca_guids(layer, NULL, &guids) != IB_INSUFFICIENT_MEMORY) return __LINE__;
  if (guids == 0 || ib_close_al(layer) != IB_SUCCESS) return __LINE__;

  return cl_get_time_stamp() != 0 ? 0 : __LINE__;
}
