/*
 * Opens an NDKPI adapter in a driver: the card's if the interface has one, else AnyVerbs'.
 * Include <ntddk.h> first. Compile open_ndk.c into the driver, and link it with netio. The driver
 * imports nothing from anyverbs.sys, which needs to be running only where there is no card.
 */
#ifndef ANYVERBS_NDK_H
#define ANYVERBS_NDK_H

#include <ndkpi.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ANYVERBS_NDK_KIND { ANYVERBS_NDK_CARD = 1, ANYVERBS_NDK_SOFTWARE } ANYVERBS_NDK_KIND;

typedef struct ANYVERBS_NDK {
  NDK_ADAPTER* adapter; /* It has NDKPI 1.2. */
  ANYVERBS_NDK_KIND kind;
} ANYVERBS_NDK;

/* Both calls need PASSIVE_LEVEL, and must not be made from an NDKPI callback. */

/*
 * An index of zero is AnyVerbs, on every interface. On failure `*opened` is null:
 *   STATUS_NOT_SUPPORTED           There is no card, and anyverbs.sys is not running.
 *   STATUS_DEVICE_NOT_READY        The network stack did not start within ten seconds, so whether
 *                                  there is a card is unknown.
 *   STATUS_INSUFFICIENT_RESOURCES  There is no memory. A card is not passed over for that.
 *   STATUS_REVISION_MISMATCH       anyverbs.sys is of another version.
 */
NTSTATUS anyverbs_open_ndk(ULONG interface_index, ANYVERBS_NDK** opened);

/*
 * Close the adapter's objects first. Once this returns, every callback has returned, so the driver
 * may unload. Null is ignored.
 */
void anyverbs_close_ndk(ANYVERBS_NDK* opened);

#ifdef __cplusplus
}
#endif

#endif
