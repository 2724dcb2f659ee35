/* A mutex of Windows. Its holder may take it again. */
#ifndef ANYVERBS_COMPLIB_CL_MUTEX_H
#define ANYVERBS_COMPLIB_CL_MUTEX_H

#include <complib/cl_types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef HANDLE cl_mutex_t;

CL_EXPORT void CL_API cl_mutex_construct(cl_mutex_t* mutex);
CL_EXPORT cl_status_t CL_API cl_mutex_init(cl_mutex_t* mutex);
CL_EXPORT void CL_API cl_mutex_destroy(cl_mutex_t* mutex);
CL_EXPORT void CL_API cl_mutex_acquire(cl_mutex_t* mutex);
CL_EXPORT void CL_API cl_mutex_release(cl_mutex_t* mutex);

#ifdef __cplusplus
}
#endif

#endif
