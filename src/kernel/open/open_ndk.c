/* <anyverbs/ndk.h>. Other drivers compile this file in, so it is plain C and stands alone. */
#include <ntddk.h>
/* After it. */
#include <wsk.h>
/* After those. */
#include <anyverbs/ndk.h>
#include <anyverbs/ndk_device.h>
#include <wskndk.h>

/* The kernel exports it, and <ntddk.h> does not declare it. */
NTKERNELAPI NTSTATUS NTAPI ObReferenceObjectByName(UNICODE_STRING* name, ULONG attributes,
                                                   PACCESS_STATE state, ACCESS_MASK access,
                                                   POBJECT_TYPE type, KPROCESSOR_MODE mode,
                                                   void* context, void** object);

enum { kOpenedTag = 0x6F4E5641, kNetworkStartMs = 10000 };

typedef struct Opened {
  ANYVERBS_NDK visible;
  /* For a card. */
  WSK_CLIENT_NPI client;
  WSK_REGISTRATION registration;
  WSK_PROVIDER_NPI provider;
  WSK_PROVIDER_NDK_DISPATCH card;
  /* For ours. */
  void* holder; /* The reference that keeps anyverbs.sys loaded. */
  ANYVERBS_NDK_TABLE table;
} Opened;

static NTSTATUS ask_for_card(Opened* opened, ULONG interface_index) {
  const NDK_VERSION version = {1, 2};
  const NTSTATUS status = opened->provider.Dispatch->WskControlClient(
      opened->provider.Client, WSKNDK_GET_WSK_PROVIDER_NDK_DISPATCH, 0, NULL, sizeof opened->card,
      &opened->card, NULL, NULL);
  if (!NT_SUCCESS(status)) return status;
  return opened->card.WskOpenNdkAdapter(opened->provider.Client, version, interface_index,
                                        &opened->visible.adapter);
}

static NTSTATUS open_card(Opened* opened, ULONG interface_index) {
  static const WSK_CLIENT_DISPATCH kDispatch = {MAKE_WSK_VERSION(1, 0), 0, NULL};
  opened->visible.kind = ANYVERBS_NDK_CARD;
  opened->client.Dispatch = &kDispatch;
  NTSTATUS status = WskRegister(&opened->client, &opened->registration);
  if (!NT_SUCCESS(status)) return status;
  status = WskCaptureProviderNPI(&opened->registration, kNetworkStartMs, &opened->provider);
  if (NT_SUCCESS(status)) {
    status = ask_for_card(opened, interface_index);
    if (NT_SUCCESS(status)) return status;
    WskReleaseProviderNPI(&opened->registration);
  }
  WskDeregister(&opened->registration);
  return status;
}

/* A card takes RoCE's packets for itself, so ours would be deaf on an interface that has one. */
static BOOLEAN leaves_card_in_doubt(NTSTATUS status) {
  return status == STATUS_INSUFFICIENT_RESOURCES || status == STATUS_NO_MEMORY ||
         status == STATUS_DEVICE_NOT_READY;
}

/* For a kernel that opens no device by its name, as <anyverbs/ndk_device.h> tells. */
static NTSTATUS find_device_by_driver(Opened* opened, DEVICE_OBJECT** device) {
  UNICODE_STRING name;
  RtlInitUnicodeString(&name, ANYVERBS_NDK_DRIVER_NAME);
  if (!NT_SUCCESS(ObReferenceObjectByName(&name, OBJ_CASE_INSENSITIVE, NULL, 0, NULL, KernelMode,
                                          NULL, &opened->holder))) {
    return STATUS_NOT_SUPPORTED;
  }
  for (*device = ((DRIVER_OBJECT*)opened->holder)->DeviceObject; *device;
       *device = (*device)->NextDevice) {
    if ((*device)->DeviceType == ANYVERBS_NDK_DEVICE_TYPE) return STATUS_SUCCESS;
  }
  ObDereferenceObject(opened->holder);
  return STATUS_NOT_SUPPORTED;
}

static NTSTATUS find_device(Opened* opened, DEVICE_OBJECT** device) {
  UNICODE_STRING name;
  RtlInitUnicodeString(&name, ANYVERBS_NDK_DEVICE_NAME);
  FILE_OBJECT* file = NULL;
  const NTSTATUS status = IoGetDeviceObjectPointer(&name, FILE_READ_DATA, &file, device);
  if (status == STATUS_OBJECT_NAME_NOT_FOUND) return STATUS_NOT_SUPPORTED;
  if (!NT_SUCCESS(status)) return status;
  opened->holder = file;
  return file ? STATUS_SUCCESS : find_device_by_driver(opened, device);
}

static NTSTATUS fetch_table(DEVICE_OBJECT* device, ANYVERBS_NDK_TABLE* table) {
  table->version = ANYVERBS_NDK_VERSION;
  KEVENT done;
  KeInitializeEvent(&done, NotificationEvent, FALSE);
  IO_STATUS_BLOCK outcome;
  RtlZeroMemory(&outcome, sizeof outcome);
  IRP* const irp =
      IoBuildDeviceIoControlRequest(IOCTL_ANYVERBS_NDK_GET_TABLE, device, table, sizeof *table,
                                    table, sizeof *table, TRUE, &done, &outcome);
  if (!irp) return STATUS_INSUFFICIENT_RESOURCES;
  NTSTATUS status = IoCallDriver(device, irp);
  if (status == STATUS_PENDING) { /* A filter above the device may do that. */
    KeWaitForSingleObject(&done, Executive, KernelMode, FALSE, NULL);
    status = outcome.Status;
  }
  return status;
}

static NTSTATUS open_software(Opened* opened, ULONG interface_index) {
  opened->visible.kind = ANYVERBS_NDK_SOFTWARE;
  DEVICE_OBJECT* device = NULL;
  NTSTATUS status = find_device(opened, &device);
  if (status == STATUS_NOT_SUPPORTED) DbgPrint("anyverbs: no card, and no anyverbs.sys\n");
  if (!NT_SUCCESS(status)) return status;
  status = fetch_table(device, &opened->table);
  if (NT_SUCCESS(status)) {
    status = opened->table.open_adapter(opened->table.context, interface_index,
                                        &opened->visible.adapter);
  }
  if (!NT_SUCCESS(status)) ObDereferenceObject(opened->holder);
  return status;
}

static NTSTATUS open_either(Opened* opened, ULONG interface_index) {
  if (interface_index != 0) {
    const NTSTATUS status = open_card(opened, interface_index);
    if (NT_SUCCESS(status) || leaves_card_in_doubt(status)) return status;
  }
  return open_software(opened, interface_index);
}

NTSTATUS anyverbs_open_ndk(ULONG interface_index, ANYVERBS_NDK** opened) {
  *opened = NULL;
  Opened* const made = ExAllocatePoolWithTag(NonPagedPoolNx, sizeof *made, kOpenedTag);
  if (!made) return STATUS_INSUFFICIENT_RESOURCES;
  RtlZeroMemory(made, sizeof *made);
  const NTSTATUS status = open_either(made, interface_index);
  if (!NT_SUCCESS(status)) {
    DbgPrint("anyverbs: cannot open an adapter for interface %u: %08X\n", (unsigned)interface_index,
             (unsigned)status);
    ExFreePoolWithTag(made, kOpenedTag);
    return status == STATUS_NO_MEMORY ? STATUS_INSUFFICIENT_RESOURCES : status;
  }
  *opened = &made->visible;
  return STATUS_SUCCESS;
}

void anyverbs_close_ndk(ANYVERBS_NDK* opened) {
  if (!opened) return;
  Opened* const whole = (Opened*)opened;
  if (opened->kind == ANYVERBS_NDK_CARD) {
    whole->card.WskCloseNdkAdapter(whole->provider.Client, opened->adapter);
    WskReleaseProviderNPI(&whole->registration);
    WskDeregister(&whole->registration);
  } else {
    whole->table.close_adapter(whole->table.context, opened->adapter);
    ObDereferenceObject(whole->holder);
  }
  ExFreePoolWithTag(whole, kOpenedTag);
}
