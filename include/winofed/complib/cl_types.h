/* The types that the component library and IBAL are built from. */
#ifndef ANYVERBS_COMPLIB_CL_TYPES_H
#define ANYVERBS_COMPLIB_CL_TYPES_H

#ifndef _WIN64
#error "The component library and IBAL are for 64-bit Windows."
#endif

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#ifndef _WINDOWS_
#include <winsock2.h> /* It cannot follow windows.h, which it includes. */
#endif

#define CL_API __stdcall
/* The DLL has a copy of each inline call too, because old programs import them. */
#ifdef EXPORT_CL_SYMBOLS
#define CL_EXPORT __declspec(dllexport)
#define CL_INLINE __declspec(dllexport) inline
#else
#define CL_EXPORT __declspec(dllimport)
#define CL_INLINE static __inline
#endif

#if !defined(_DEBUG_) && (defined(_DEBUG) || (defined(DBG) && DBG))
#define _DEBUG_
#endif
#ifndef CL_ASSERT
#ifdef _DEBUG_
#define CL_ASSERT(condition) ((condition) ? (void)0 : DebugBreak())
#else
#define CL_ASSERT(condition) ((void)0)
#endif
#endif
#define UNUSED_PARAM(name) ((void)(name))
#define PARENT_STRUCT(pointer, type, member) ((type*)((char*)(pointer)-offsetof(type, member)))
#define CL_CONST64(number) number##ULL
#define cl_panic abort

/* For lists that give both an enum and its names. */
#define ANYVERBS_ENUMERATOR(name) name,

#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned char uchar_t;
typedef int boolean_t;
typedef intptr_t intn_t;
typedef uintptr_t uintn_t;
typedef volatile int32_t atomic32_t;
typedef uint16_t net16_t;
typedef uint32_t net32_t;
typedef uint64_t net64_t;

/* clang-format off */
#define ANYVERBS_CL_STATUSES(X) \
  X(CL_SUCCESS) X(CL_ERROR) X(CL_INVALID_STATE) X(CL_INVALID_OPERATION) X(CL_INVALID_SETTING) \
  X(CL_INVALID_PARAMETER) X(CL_INSUFFICIENT_RESOURCES) X(CL_INSUFFICIENT_MEMORY) \
  X(CL_INVALID_PERMISSION) X(CL_COMPLETED) X(CL_NOT_DONE) X(CL_PENDING) X(CL_TIMEOUT) \
  X(CL_CANCELED) X(CL_REJECT) X(CL_OVERRUN) X(CL_NOT_FOUND) X(CL_UNAVAILABLE) X(CL_BUSY) \
  X(CL_DISCONNECT) X(CL_DUPLICATE) X(CL_INVALID_REQUEST)
/* clang-format on */
typedef enum _cl_status { ANYVERBS_CL_STATUSES(ANYVERBS_ENUMERATOR) CL_STATUS_COUNT } cl_status_t;

extern CL_EXPORT const char* cl_status_text[CL_STATUS_COUNT];
#define CL_STATUS_MSG(status) \
  ((unsigned)(status) < CL_STATUS_COUNT ? cl_status_text[status] : "invalid status code")

typedef enum _cl_state {
  CL_UNINITIALIZED = 1,
  CL_INITIALIZED,
  CL_DESTROYING,
  CL_DESTROYED
} cl_state_t;

CL_INLINE boolean_t CL_API cl_is_state_valid(cl_state_t state) {
  return state >= CL_UNINITIALIZED && state <= CL_DESTROYED;
}

#ifdef __cplusplus
}
#endif

#endif
