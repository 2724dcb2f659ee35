/* Messages for a debugger. The macros print only in a build with _DEBUG. */
#ifndef ANYVERBS_COMPLIB_CL_DEBUG_H
#define ANYVERBS_COMPLIB_CL_DEBUG_H

#include <complib/cl_types.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PRIdSIZE_T PRId64

#define CL_DBG_DISABLE 0
#define CL_DBG_ERROR 0x80000000
#define CL_DBG_ALL 0xFFFFFFFF

CL_EXPORT void cl_msg_out(const char* format, ...);

/* `arguments` are those of printf, in their own parentheses. */
#ifdef _DEBUG_
#define cl_dbg_out cl_msg_out
#define CL_PRINT(level, enabled, arguments)                                     \
  do {                                                                          \
    if (((level) & (enabled)) == (level) || ((level) & (enabled)&CL_DBG_ERROR)) \
      cl_msg_out arguments;                                                     \
  } while (0)
#else
#define cl_dbg_out(...) ((void)0)
#define CL_PRINT(level, enabled, arguments) ((void)0)
#endif
#define CL_ENTER(level, enabled) CL_PRINT(level, enabled, ("%s() [\n", __FUNCTION__))
#define CL_EXIT(level, enabled) CL_PRINT(level, enabled, ("%s() ]\n", __FUNCTION__))
#define CL_TRACE(level, enabled, arguments)             \
  do {                                                  \
    CL_PRINT(level, enabled, ("%s(): ", __FUNCTION__)); \
    CL_PRINT(level, enabled, arguments);                \
  } while (0)
#define CL_TRACE_EXIT(level, enabled, arguments) \
  do {                                           \
    CL_TRACE(level, enabled, arguments);         \
    CL_EXIT(level, enabled);                     \
  } while (0)

#ifdef __cplusplus
}
#endif

#endif
