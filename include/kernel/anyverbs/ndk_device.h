/*
 * How a driver reaches anyverbs.sys. Most need only <anyverbs/ndk.h>, which does this for them.
 * Include <ntddk.h> first.
 *
 * Open ANYVERBS_NDK_DEVICE_NAME with IoGetDeviceObjectPointer, and send it the internal control
 * request below. Hold the file object while an adapter is open: it keeps anyverbs.sys loaded.
 * No user-mode program can open the device.
 *
 * Wine's IoGetDeviceObjectPointer succeeds for any name, with a null file object and a device that
 * is of no use. There, find ANYVERBS_NDK_DRIVER_NAME with ObReferenceObjectByName, and among its
 * devices the one of ANYVERBS_NDK_DEVICE_TYPE.
 */
#ifndef ANYVERBS_NDK_DEVICE_H
#define ANYVERBS_NDK_DEVICE_H

#include <ndkpi.h>

#define ANYVERBS_NDK_DEVICE_NAME L"\\Device\\AnyVerbsNdk"
#define ANYVERBS_NDK_DRIVER_NAME L"\\Driver\\anyverbs"
#define ANYVERBS_NDK_DEVICE_TYPE 0xA4E1U

/*
 * For IRP_MJ_INTERNAL_DEVICE_CONTROL; buffered, and never pending. Give one ANYVERBS_NDK_TABLE as
 * both input and output, with its version set to ANYVERBS_NDK_VERSION. A version that the driver
 * does not have gets STATUS_REVISION_MISMATCH.
 */
#define IOCTL_ANYVERBS_NDK_GET_TABLE ((ANYVERBS_NDK_DEVICE_TYPE << 16) | (0x800U << 2))
#define ANYVERBS_NDK_VERSION 1U

/* Both calls need PASSIVE_LEVEL, and must not be made from an NDKPI callback. */
typedef struct ANYVERBS_NDK_TABLE {
  ULONG version;
  void* context;
  /* An index of zero is every interface. */
  NTSTATUS (*open_adapter)(void* context, ULONG interface_index, NDK_ADAPTER** adapter);
  /* Ends whatever is left on the adapter. No callback runs once it has returned. */
  void (*close_adapter)(void* context, NDK_ADAPTER* adapter);
} ANYVERBS_NDK_TABLE;

#endif
