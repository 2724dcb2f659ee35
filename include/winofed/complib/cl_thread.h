/* Threads. */
#ifndef ANYVERBS_COMPLIB_CL_THREAD_H
#define ANYVERBS_COMPLIB_CL_THREAD_H

#include <complib/cl_timer.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void(CL_API* cl_pfn_thread_callback_t)(void* context);

typedef struct _cl_thread_osd {
  HANDLE h_thread;
  DWORD thread_id;
} cl_thread_osd_t;

typedef struct _cl_thread {
  cl_thread_osd_t osd;
  cl_pfn_thread_callback_t pfn_callback;
  const void* context;
  char name[16];
} cl_thread_t;

CL_EXPORT void CL_API cl_thread_construct(cl_thread_t* thread);
CL_EXPORT cl_status_t CL_API cl_thread_init(cl_thread_t* thread, cl_pfn_thread_callback_t body,
                                            const void* context, const char* name);
/* Waits for the thread to end. */
CL_EXPORT void CL_API cl_thread_destroy(cl_thread_t* thread);
CL_EXPORT void CL_API cl_thread_suspend(uint32_t pause_ms);
/* Spins. */
CL_EXPORT void CL_API cl_thread_stall(uint32_t pause_us);
CL_EXPORT uint32_t CL_API cl_proc_count(void);
CL_EXPORT boolean_t CL_API cl_is_current_thread(const cl_thread_t* thread);
CL_INLINE boolean_t CL_API cl_is_blockable(void) { return TRUE; }

#ifdef __cplusplus
}
#endif

#endif
