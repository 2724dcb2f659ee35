/* Byte order. The forms in capitals are constant expressions. */
#ifndef ANYVERBS_COMPLIB_CL_BYTESWAP_H
#define ANYVERBS_COMPLIB_CL_BYTESWAP_H

#include <complib/cl_memory.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CPU_LE 1
#define CPU_BE 0

#define CL_NTOH16(x) ((uint16_t)((uint16_t)(x) << 8 | (uint16_t)(x) >> 8))
#define CL_NTOH32(x) ((uint32_t)CL_NTOH16(x) << 16 | CL_NTOH16((uint32_t)(x) >> 16))
#define CL_NTOH64(x) ((uint64_t)CL_NTOH32(x) << 32 | CL_NTOH32((uint64_t)(x) >> 32))
#define CL_HTON16 CL_NTOH16
#define CL_HTON32 CL_NTOH32
#define CL_HTON64 CL_NTOH64

#define cl_ntoh16 _byteswap_ushort
#define cl_ntoh32(x) ((uint32_t)_byteswap_ulong(x))
#define cl_ntoh64 _byteswap_uint64
#define cl_hton16 cl_ntoh16
#define cl_hton32 cl_ntoh32
#define cl_hton64 cl_ntoh64

/* Reverses `size` bytes, in place if the two are the same. */
CL_EXPORT void CL_API cl_ntoh(char* to, const char* from, uint8_t size);

#ifdef __cplusplus
}
#endif

#endif
