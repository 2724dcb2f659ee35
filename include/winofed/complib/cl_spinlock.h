/* A lock that spins for a while before it sleeps. */
#ifndef ANYVERBS_COMPLIB_CL_SPINLOCK_H
#define ANYVERBS_COMPLIB_CL_SPINLOCK_H

#include <complib/cl_types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _cl_spinlock {
  CRITICAL_SECTION crit_sec;
  boolean_t initialized;
} cl_spinlock_t;

CL_EXPORT void CL_API cl_spinlock_construct(cl_spinlock_t* lock);
CL_EXPORT cl_status_t CL_API cl_spinlock_init(cl_spinlock_t* lock);
CL_EXPORT void CL_API cl_spinlock_destroy(cl_spinlock_t* lock);
CL_INLINE void CL_API cl_spinlock_acquire(cl_spinlock_t* lock) {
  EnterCriticalSection(&lock->crit_sec);
}
CL_INLINE void CL_API cl_spinlock_release(cl_spinlock_t* lock) {
  LeaveCriticalSection(&lock->crit_sec);
}

#ifdef __cplusplus
}
#endif

#endif
