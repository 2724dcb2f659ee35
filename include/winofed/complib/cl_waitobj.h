/* Events that a completion queue can signal. */
#ifndef ANYVERBS_COMPLIB_CL_WAITOBJ_H
#define ANYVERBS_COMPLIB_CL_WAITOBJ_H

#include <complib/cl_event.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef cl_event_t cl_waitobj_handle_t;

CL_EXPORT cl_status_t CL_API cl_waitobj_create(boolean_t manual_reset,
                                               cl_waitobj_handle_t* created);
CL_EXPORT cl_status_t CL_API cl_waitobj_destroy(cl_waitobj_handle_t object);
CL_EXPORT cl_status_t CL_API cl_waitobj_signal(cl_waitobj_handle_t object);
CL_EXPORT cl_status_t CL_API cl_waitobj_reset(cl_waitobj_handle_t object);
CL_EXPORT cl_status_t CL_API cl_waitobj_wait_on(cl_waitobj_handle_t object, uint32_t wait_us,
                                                boolean_t interruptible);

#ifdef __cplusplus
}
#endif

#endif
