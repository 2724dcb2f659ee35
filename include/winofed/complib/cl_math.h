/* Arithmetic macros. */
#ifndef ANYVERBS_COMPLIB_CL_MATH_H
#define ANYVERBS_COMPLIB_CL_MATH_H

#include <complib/cl_types.h>

#ifndef MAX
#define MAX(a, b) ((a) < (b) ? (b) : (a))
#endif
#ifndef MIN
#define MIN(a, b) ((b) < (a) ? (b) : (a))
#endif
#ifndef ROUNDUP
#define ROUNDUP(value, unit) ((value) + ((unit) - (value) % (unit)) % (unit))
#endif

#endif
