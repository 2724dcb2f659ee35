/* Atomic counters. Sums give the new value, and exchanges the old one. */
#ifndef ANYVERBS_COMPLIB_CL_ATOMIC_H
#define ANYVERBS_COMPLIB_CL_ATOMIC_H

#include <complib/cl_types.h>

#ifdef __cplusplus
extern "C" {
#endif

CL_INLINE int32_t CL_API cl_atomic_add(atomic32_t* value, int32_t amount) {
  return InterlockedAdd((volatile LONG*)value, amount);
}
CL_INLINE int32_t CL_API cl_atomic_sub(atomic32_t* value, int32_t amount) {
  return cl_atomic_add(value, (int32_t)(0U - (uint32_t)amount));
}
CL_INLINE int32_t CL_API cl_atomic_inc(atomic32_t* value) { return cl_atomic_add(value, 1); }
CL_INLINE int32_t CL_API cl_atomic_dec(atomic32_t* value) { return cl_atomic_add(value, -1); }
CL_INLINE int32_t CL_API cl_atomic_xchg(atomic32_t* value, int32_t next) {
  return InterlockedExchange((volatile LONG*)value, next);
}
CL_INLINE int32_t CL_API cl_atomic_comp_xchg(atomic32_t* value, int32_t expected, int32_t next) {
  return InterlockedCompareExchange((volatile LONG*)value, next, expected);
}

#ifdef __cplusplus
}
#endif

#endif
