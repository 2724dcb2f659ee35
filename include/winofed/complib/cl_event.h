/* Events, which are those of Windows. */
#ifndef ANYVERBS_COMPLIB_CL_EVENT_H
#define ANYVERBS_COMPLIB_CL_EVENT_H

#include <complib/cl_types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EVENT_NO_TIMEOUT 0xFFFFFFFF

typedef HANDLE cl_event_t;

CL_EXPORT void CL_API cl_event_construct(cl_event_t* event);
CL_EXPORT cl_status_t CL_API cl_event_init(cl_event_t* event, boolean_t manual_reset);
CL_EXPORT void CL_API cl_event_destroy(cl_event_t* event);
CL_EXPORT cl_status_t CL_API cl_event_signal(cl_event_t* event);
CL_EXPORT cl_status_t CL_API cl_event_reset(cl_event_t* event);
/* Gives CL_TIMEOUT, or CL_NOT_DONE if an asynchronous procedure call interrupted it. */
CL_EXPORT cl_status_t CL_API cl_event_wait_on(cl_event_t* event, uint32_t wait_us,
                                              boolean_t interruptible);

#ifdef __cplusplus
}
#endif

#endif
