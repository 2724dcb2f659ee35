/*
 * The direct build: -DANYVERBS_DIRECT=soft or =netdirect. It picks the device's post and poll, and
 * tells libibverbs at start-up, which then lists that kind of device alone. Programs include
 * <infiniband/verbs.h>; nothing here is theirs to use.
 */
#ifndef ANYVERBS_DIRECT_SELECT_H
#define ANYVERBS_DIRECT_SELECT_H

#define _ANYVERBS_IS_soft 1
#define _ANYVERBS_IS_netdirect 2
#define _ANYVERBS_JOIN(left, right) left##right
#define _ANYVERBS_NUMBER_OF(device) _ANYVERBS_JOIN(_ANYVERBS_IS_, device)

#if _ANYVERBS_NUMBER_OF(ANYVERBS_DIRECT) == _ANYVERBS_IS_soft
#include <anyverbs/direct/soft.h>
#define _ANYVERBS_DIRECT_CALL(name) _anyverbs_soft_##name
#define _ANYVERBS_DIRECT_DEVICE "soft"
#elif _ANYVERBS_NUMBER_OF(ANYVERBS_DIRECT) == _ANYVERBS_IS_netdirect
#include <anyverbs/direct/netdirect.h>
#define _ANYVERBS_DIRECT_CALL(name) _anyverbs_netdirect_##name
#define _ANYVERBS_DIRECT_DEVICE "netdirect"
#else
#error "ANYVERBS_DIRECT must be soft or netdirect, in lower case and without quotes."
#define _ANYVERBS_DIRECT_CALL(name) ((struct ibv_context*)0)->ops.name /* For no second error. */
#define _ANYVERBS_DIRECT_DEVICE ""
#endif

#include <anyverbs/direct/start.h>

/* It runs before the module's own constructors, which may list the devices. */
#ifdef _MSC_VER
static void __cdecl _anyverbs_start_direct(void) {
  anyverbs_private_direct(_ANYVERBS_DIRECT_DEVICE, _ANYVERBS_DIRECT_LAYOUT);
}
#pragma section(".CRT$XCT", read)
typedef void(__cdecl* _anyverbs_direct_hook_t)(void);
#ifdef __cplusplus
extern "C" const _anyverbs_direct_hook_t _anyverbs_direct_hook;
#endif
__declspec(allocate(".CRT$XCT")) __declspec(selectany) const _anyverbs_direct_hook_t
    _anyverbs_direct_hook = _anyverbs_start_direct;
#pragma comment(linker, "/include:_anyverbs_direct_hook")
#else
__attribute__((constructor(101))) static void _anyverbs_start_direct(void) {
  anyverbs_private_direct(_ANYVERBS_DIRECT_DEVICE, _ANYVERBS_DIRECT_LAYOUT);
}
#endif

#endif
