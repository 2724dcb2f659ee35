/* The types that all of DAPL is built from, on Windows. */
#ifndef ANYVERBS_DAT2_PLATFORM_SPECIFIC_H
#define ANYVERBS_DAT2_PLATFORM_SPECIFIC_H

#ifndef _WIN32
#error "This DAPL is for Windows. On Linux the distribution's runs on AnyVerbs."
#endif

#include <stdint.h>
#include <winsock2.h>
#include <ws2tcpip.h>

#define DAT_API __stdcall
#ifdef __cplusplus
#define ANYVERBS_DAT_LINKAGE extern "C"
#else
#define ANYVERBS_DAT_LINKAGE extern
#endif
#ifdef EXPORT_DAT_SYMBOLS
#define DAT_EXPORT ANYVERBS_DAT_LINKAGE __declspec(dllexport)
#else
#define DAT_EXPORT ANYVERBS_DAT_LINKAGE
#endif
#define ANYVERBS_DAT_CALL DAT_EXPORT DAT_RETURN DAT_API

/* Programs annotate their own parameters with it. Windows defines IN and OUT. */
#ifndef INOUT
#define INOUT
#endif

#define DAT_VERSION_MAJOR 2
#define DAT_VERSION_MINOR 0
#ifndef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE /* What dat_ia_open asks for. It gets a safe one anyway. */
#endif
#ifndef DAT_EXTENSIONS
#define DAT_EXTENSIONS 1
#endif
#define DAT_OPTIMAL_ALIGNMENT 256
#define DAT_NAME_MAX_LENGTH 256
#define DAT_AF_INET AF_INET
#define DAT_AF_INET6 AF_INET6

typedef uint32_t DAT_UINT32, DAT_RETURN, DAT_SEG_LENGTH, DAT_TIMEOUT;
typedef uint64_t DAT_UINT64, DAT_VADDR, DAT_PADDR, DAT_VLEN;
typedef unsigned long DAT_UVERYLONG;
typedef int DAT_COUNT, DAT_FD;
typedef void* DAT_PVOID;
typedef char* DAT_NAME_PTR;
typedef struct sockaddr DAT_SOCK_ADDR, *DAT_IA_ADDRESS_PTR;
typedef struct sockaddr_in6 DAT_SOCK_ADDR6;
typedef enum dat_boolean { DAT_FALSE, DAT_TRUE } DAT_BOOLEAN;

#define DAT_TIMEOUT_INFINITE ((DAT_TIMEOUT)~0) /* Others are in microseconds. */
#define DAT_VALUE_UNKNOWN ((DAT_COUNT)-2)

typedef void *DAT_HANDLE, *DAT_CNO_HANDLE, *DAT_CR_HANDLE, *DAT_CSP_HANDLE, *DAT_EP_HANDLE,
    *DAT_EVD_HANDLE, *DAT_IA_HANDLE, *DAT_LMR_HANDLE, *DAT_PSP_HANDLE, *DAT_PZ_HANDLE,
    *DAT_RMR_HANDLE, *DAT_RSP_HANDLE, *DAT_SRQ_HANDLE;
#define DAT_HANDLE_NULL ((DAT_HANDLE)0)

typedef union dat_context {
  DAT_PVOID as_ptr;
  DAT_UINT64 as_64;
  DAT_UVERYLONG as_index;
} DAT_CONTEXT, DAT_DTO_COOKIE, DAT_RMR_COOKIE;

typedef struct dat_named_attr {
  const char *name, *value;
} DAT_NAMED_ATTR;

typedef struct dat_comm {
  int domain, type, protocol;
} DAT_COMM;

typedef enum dat_close_flags { DAT_CLOSE_ABRUPT_FLAG, DAT_CLOSE_GRACEFUL_FLAG } DAT_CLOSE_FLAGS;
#define DAT_CLOSE_DEFAULT DAT_CLOSE_ABRUPT_FLAG

#endif
