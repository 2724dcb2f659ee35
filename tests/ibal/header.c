/* The headers must be C too, in a debug build as well. */
#define _DEBUG 1 /* NOLINT(bugprone-reserved-identifier) */
#include <complib/comp_lib.h>
#include <iba/ib_al.h>

ib_api_status_t close_from_c(ib_ca_handle_t ca) {
  CL_ASSERT(ca != NULL);
  CL_TRACE_EXIT(CL_DBG_ERROR, CL_DBG_ALL, ("closing %p\n", (void*)ca));
  return ib_close_ca(ca, ib_sync_destroy);
}
