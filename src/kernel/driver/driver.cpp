#include "driver/driver.h"

#include <anyverbs/ndk_device.h>

#include <cstring>
#include <new>

#include "driver/host.h"
#include "driver/nt.h"
#include "driver/relay_device.h"

namespace anyverbs::driver {
namespace {

// It lives in the extension of the provider's device, which is made first and deleted last.
struct Driver {
  explicit Driver(ndk::Provider& made) : provider{made} {}

  ndk::Provider& provider;
  PortKeeper port{provider};
  RelayDevice relay{provider, port};
  DEVICE_OBJECT* relay_device = nullptr;
  bool linked = false;
};

DEVICE_OBJECT* provider_device = nullptr;

Driver& the_driver() { return *static_cast<Driver*>(provider_device->DeviceExtension); }

NTSTATUS open_adapter(void* provider, ULONG interface_index, NDK_ADAPTER** adapter) {
  return static_cast<ndk::Provider*>(provider)->open_adapter(interface_index, adapter);
}

void close_adapter(void* provider, NDK_ADAPTER* adapter) {
  static_cast<ndk::Provider*>(provider)->close_adapter(adapter);
}

NTSTATUS NTAPI on_create(DEVICE_OBJECT* device, IRP* irp) {
  if (device != provider_device) {
    return complete(irp, the_driver().relay.open(IoGetCurrentIrpStackLocation(irp)->FileObject));
  }
  return complete(irp, irp->RequestorMode == KernelMode
                           ? STATUS_SUCCESS
                           : refused("only drivers may open the provider", STATUS_ACCESS_DENIED));
}

// Also for cleanup, which Wine never sends.
NTSTATUS NTAPI on_close(DEVICE_OBJECT* device, IRP* irp) {
  if (device != provider_device) {
    the_driver().relay.close(IoGetCurrentIrpStackLocation(irp)->FileObject);
  }
  return complete(irp, STATUS_SUCCESS);
}

NTSTATUS NTAPI on_control(DEVICE_OBJECT* device, IRP* irp) {
  if (device == provider_device) return complete(irp, STATUS_INVALID_DEVICE_REQUEST);
  return the_driver().relay.control(irp);
}

NTSTATUS NTAPI on_internal_control(DEVICE_OBJECT* device, IRP* irp) {
  const auto& request = IoGetCurrentIrpStackLocation(irp)->Parameters.DeviceIoControl;
  if (device != provider_device || request.IoControlCode != IOCTL_ANYVERBS_NDK_GET_TABLE) {
    return complete(irp, STATUS_INVALID_DEVICE_REQUEST);
  }
  ULONG version = 0;
  if (request.InputBufferLength >= sizeof version) {
    std::memcpy(&version, irp->AssociatedIrp.SystemBuffer, sizeof version);
  }
  if (version != ANYVERBS_NDK_VERSION) {
    return complete(irp, refused("a driver asked for another version", STATUS_REVISION_MISMATCH));
  }
  const ANYVERBS_NDK_TABLE table{version, &the_driver().provider, open_adapter, close_adapter};
  if (request.InputBufferLength < sizeof table || request.OutputBufferLength < sizeof table) {
    return complete(irp, refused("a driver gave no room for the table", STATUS_BUFFER_TOO_SMALL));
  }
  std::memcpy(irp->AssociatedIrp.SystemBuffer, &table, sizeof table);
  return complete(irp, STATUS_SUCCESS, sizeof table);
}

// Windows waits until every file is closed. Wine does not, so a relay may still be attached.
void NTAPI on_unload(DRIVER_OBJECT* /*object*/) {
  Driver& driver = the_driver();
  if (driver.linked) {
    UNICODE_STRING link = counted(relay::kLinkName);
    IoDeleteSymbolicLink(&link);
  }
  driver.relay.shut_down();
  driver.port.stop();
  if (driver.relay_device != nullptr) IoDeleteDevice(driver.relay_device);
  driver.provider.destroy();
  IoDeleteDevice(provider_device);
}

NTSTATUS open_for_business(DRIVER_OBJECT* object, const Settings& settings) {
  Driver& driver = the_driver();
  NTSTATUS status = create_guarded_device(object, relay::kDeviceName, FILE_DEVICE_UNKNOWN, 0,
                                          driver.relay_device);
  if (NT_SUCCESS(status) && settings.winsock_kernel) status = driver.port.start(settings.port);
  if (!NT_SUCCESS(status)) return status;
  UNICODE_STRING link = counted(relay::kLinkName);
  UNICODE_STRING name = counted(relay::kDeviceName);
  status = IoCreateSymbolicLink(&link, &name);
  driver.linked = NT_SUCCESS(status);
  return driver.linked ? status : refused("cannot name the relay's device", status);
}

}  // namespace

NTSTATUS NTAPI load(DRIVER_OBJECT* object, UNICODE_STRING* service_key) {
  Settings settings;
  ndk::Provider::Seed seed;
  NTSTATUS status = read_settings(service_key, settings);
  if (NT_SUCCESS(status)) status = draw_seed(seed);
  if (!NT_SUCCESS(status)) return status;

  ndk::Provider* const provider = ndk::Provider::create(seed);
  if (provider == nullptr) {
    return refused("no memory for the provider", STATUS_INSUFFICIENT_RESOURCES);
  }
  status = create_guarded_device(object, ANYVERBS_NDK_DEVICE_NAME, ANYVERBS_NDK_DEVICE_TYPE,
                                 sizeof(Driver), provider_device);
  if (!NT_SUCCESS(status)) {
    provider->destroy();
    return status;
  }
  new (provider_device->DeviceExtension) Driver{*provider};

  object->MajorFunction[IRP_MJ_CREATE] = on_create;
  object->MajorFunction[IRP_MJ_CLEANUP] = on_close;
  object->MajorFunction[IRP_MJ_CLOSE] = on_close;
  object->MajorFunction[IRP_MJ_DEVICE_CONTROL] = on_control;
  object->MajorFunction[IRP_MJ_INTERNAL_DEVICE_CONTROL] = on_internal_control;
  object->DriverUnload = on_unload;
  status = open_for_business(object, settings);
  if (!NT_SUCCESS(status)) on_unload(object);
  return status;
}

}  // namespace anyverbs::driver
