/* WinVerbs: verbs and rdma_cm as COM-style interfaces. Link with -lwinverbs. */
#ifndef ANYVERBS_WINOFED_RDMA_WINVERBS_H
#define ANYVERBS_WINOFED_RDMA_WINVERBS_H

#ifndef _WIN64
#error "This WinVerbs is for 64-bit Windows."
#endif

#include "detail/wv_interfaces.h"
#include "wvstatus.h"

#ifdef EXPORT_WV_SYMBOLS
#define WV_EXPORT __declspec(dllexport)
#else
#define WV_EXPORT __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Makes a provider, from which all else comes. `iid` is IID_IWVProvider. */
WV_EXPORT HRESULT WvGetObject(REFIID iid, void** object);

#ifdef __cplusplus
}
#endif

#endif
