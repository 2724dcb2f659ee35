/* Clocks, and timers that fire once. */
#ifndef ANYVERBS_COMPLIB_CL_TIMER_H
#define ANYVERBS_COMPLIB_CL_TIMER_H

#include <complib/cl_types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void(CL_API* cl_pfn_timer_callback_t)(void* context);

typedef struct _cl_timer {
  HANDLE h_timer;
  cl_pfn_timer_callback_t pfn_callback;
  const void* context;
  uint64_t timeout_time;
  CRITICAL_SECTION lock;
  CRITICAL_SECTION cb_lock;
} cl_timer_t;

CL_EXPORT void CL_API cl_timer_construct(cl_timer_t* timer);
CL_EXPORT cl_status_t CL_API cl_timer_init(cl_timer_t* timer, cl_pfn_timer_callback_t callback,
                                           const void* context);
/* Waits for a callback that is running, so it is not for the callback to call. */
CL_EXPORT void CL_API cl_timer_destroy(cl_timer_t* timer);
CL_EXPORT cl_status_t CL_API cl_timer_start(cl_timer_t* timer, uint32_t time_ms);
/* As cl_timer_start, unless the timer is due sooner. */
CL_EXPORT cl_status_t CL_API cl_timer_trim(cl_timer_t* timer, uint32_t time_ms);
/* Waits for a callback that is running on another thread. */
CL_EXPORT void CL_API cl_timer_stop(cl_timer_t* timer);

/* In microseconds. */
CL_EXPORT uint64_t CL_API cl_get_time_stamp(void);
CL_INLINE uint64_t CL_API cl_get_time_stamp_usec(void) { return cl_get_time_stamp(); }
CL_EXPORT uint32_t CL_API cl_get_time_stamp_sec(void);
CL_EXPORT uint64_t CL_API cl_get_tick_count(void);
CL_EXPORT uint64_t CL_API cl_get_tick_freq(void);

#ifdef __cplusplus
}
#endif

#endif
