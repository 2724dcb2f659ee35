/* Memory. Allocations are not tracked. */
#ifndef ANYVERBS_COMPLIB_CL_MEMORY_H
#define ANYVERBS_COMPLIB_CL_MEMORY_H

#include <complib/cl_types.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

CL_EXPORT void* CL_API __cl_malloc_ntrk(size_t bytes, boolean_t pageable);
CL_EXPORT void* CL_API __cl_zalloc_ntrk(size_t bytes, boolean_t pageable);
CL_EXPORT void CL_API __cl_free_ntrk(void* memory);
/* What old debug builds import. They do the same. */
CL_EXPORT void* CL_API __cl_malloc_trk(const char* file, int32_t line, size_t bytes,
                                       boolean_t pageable);
CL_EXPORT void* CL_API __cl_zalloc_trk(const char* file, int32_t line, size_t bytes,
                                       boolean_t pageable);
CL_EXPORT void CL_API __cl_free_trk(void* memory);

#define cl_malloc(bytes) __cl_malloc_ntrk(bytes, FALSE)
#define cl_zalloc(bytes) __cl_zalloc_ntrk(bytes, FALSE)
#define cl_palloc(bytes) __cl_malloc_ntrk(bytes, TRUE)
#define cl_pzalloc(bytes) __cl_zalloc_ntrk(bytes, TRUE)
#define cl_free(memory) __cl_free_ntrk(memory)

CL_INLINE void CL_API cl_memset(void* memory, uint8_t fill, size_t bytes) {
  memset(memory, fill, bytes);
}
CL_INLINE void CL_API cl_memclr(void* memory, size_t bytes) { memset(memory, 0, bytes); }
CL_INLINE void* CL_API cl_memcpy(void* to, const void* from, size_t bytes) {
  return memcpy(to, from, bytes);
}
CL_INLINE int32_t CL_API cl_memcmp(const void* left, const void* right, size_t bytes) {
  return memcmp(left, right, bytes);
}

#ifdef __cplusplus
}
#endif

#endif
