/* How a Winsock Kernel client opens a card's NDKPI adapter. Include <ntddk.h> first. */
#ifndef ANYVERBS_WSKNDK_H
#define ANYVERBS_WSKNDK_H

#include <ndkpi.h>
#include <wsk.h>

/* For WskControlClient, whose output is the table below. It is 'NDKD'. */
#define WSKNDK_GET_WSK_PROVIDER_NDK_DISPATCH ((ULONG)0x4E444B44)

/* Both need PASSIVE_LEVEL. */
typedef NTSTATUS(WSKAPI* PFN_WSK_NDK_OPEN_ADAPTER)(PWSK_CLIENT client, NDK_VERSION version,
                                                   ULONG interface_index, NDK_ADAPTER** adapter);
typedef void(WSKAPI* PFN_WSK_NDK_CLOSE_ADAPTER)(PWSK_CLIENT client, NDK_ADAPTER* adapter);

typedef struct _WSK_PROVIDER_NDK_DISPATCH {
  PFN_WSK_NDK_OPEN_ADAPTER WskOpenNdkAdapter;
  PFN_WSK_NDK_CLOSE_ADAPTER WskCloseNdkAdapter;
} WSK_PROVIDER_NDK_DISPATCH, *PWSK_PROVIDER_NDK_DISPATCH;

#endif
