// Drivers, devices, their names, and files.
#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "standin/host.h"
#include "standin/ledger.h"

namespace standin {
namespace {

struct Device : DEVICE_OBJECT {
  std::wstring name;
  std::vector<char> extension;
};

struct Names {
  std::mutex mutex;
  std::map<std::wstring, Device*> devices;
  std::map<std::wstring, std::wstring> links;
};

std::wstring text_of(const UNICODE_STRING& string) {
  return {string.Buffer, string.Length / sizeof(WCHAR)};
}

NTSTATUS refuse_request(DEVICE_OBJECT*, IRP* irp) {
  irp->IoStatus = {STATUS_INVALID_DEVICE_REQUEST, 0};
  IoCompleteRequest(irp, IO_NO_INCREMENT);
  return STATUS_INVALID_DEVICE_REQUEST;
}

NTSTATUS tell_driver(FILE_OBJECT* file, UCHAR function, MODE mode) {
  KEVENT done;
  KeInitializeEvent(&done, NotificationEvent, FALSE);
  IRP* irp = make_irp(file->DeviceObject->StackSize);
  irp->RequestorMode = mode;
  IoGetNextIrpStackLocation(irp)->MajorFunction = function;
  IoGetNextIrpStackLocation(irp)->FileObject = file;
  const auto signal = [](DEVICE_OBJECT*, IRP*, void* event) {
    KeSetEvent(static_cast<KEVENT*>(event), IO_NO_INCREMENT, FALSE);
    return STATUS_MORE_PROCESSING_REQUIRED;
  };
  IoSetCompletionRoutine(irp, signal, &done, TRUE, TRUE, TRUE);
  IoCallDriver(file->DeviceObject, irp);
  KeWaitForSingleObject(&done, Executive, KernelMode, FALSE, nullptr);
  const NTSTATUS status = irp->IoStatus.Status;
  IoFreeIrp(irp);
  return status;
}

void destroy_file(FILE_OBJECT* file) {
  InterlockedDecrement(&file->DeviceObject->ReferenceCount);
  ObDereferenceObject(file->DeviceObject);
  delete file;
}

void release_file(FILE_OBJECT* file) {
  const auto close = [file] {
    tell_driver(file, IRP_MJ_CLOSE, KernelMode);
    destroy_file(file);
  };
  if (KeGetCurrentIrql() == PASSIVE_LEVEL) return close();
  std::thread{close}.join();  // Windows also leaves this to a thread at PASSIVE_LEVEL.
}

NTSTATUS reference_device(const std::wstring& name, MODE mode, Device*& device) {
  auto& names = lasting<Names>();
  const std::lock_guard guard{names.mutex};
  const auto link = names.links.find(name);
  const auto found = names.devices.find(link != names.links.end() ? link->second : name);
  if (found == names.devices.end()) return STATUS_OBJECT_NAME_NOT_FOUND;
  device = found->second;
  if ((device->Flags & DO_DEVICE_INITIALIZING) != 0) return STATUS_NO_SUCH_DEVICE;
  if (mode == UserMode && !may_open(*device)) return STATUS_ACCESS_DENIED;
  if ((device->Flags & DO_EXCLUSIVE) != 0 && std::atomic_ref{device->ReferenceCount} != 0) {
    return STATUS_ACCESS_DENIED;
  }
  if (!may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  InterlockedIncrement(&device->ReferenceCount);
  ObReferenceObject(device);
  return STATUS_SUCCESS;
}

void destroy_driver(DRIVER_OBJECT* driver) {
  if (driver->DeviceObject != nullptr) violation("a driver has gone and left a device");
  while (driver->DeviceObject != nullptr) IoDeleteDevice(driver->DeviceObject);
  untrack(Kind::kOther, driver);
  delete driver;
}

}  // namespace

NTSTATUS load_driver(PDRIVER_INITIALIZE entry, DRIVER_OBJECT*& driver) {
  driver = new DRIVER_OBJECT{};
  track(Kind::kOther, driver, "a loaded driver");
  std::ranges::fill(driver->MajorFunction, refuse_request);
  UNICODE_STRING path = RTL_CONSTANT_STRING(L"\\Registry\\Machine\\System\\Driver");
  const NTSTATUS status = entry(driver, &path);
  require_irql(PASSIVE_LEVEL, "the return from DriverEntry");
  for (DEVICE_OBJECT* device = driver->DeviceObject; device != nullptr;
       device = device->NextDevice) {
    device->Flags &= ~DO_DEVICE_INITIALIZING;
  }
  if (!NT_SUCCESS(status)) destroy_driver(std::exchange(driver, nullptr));
  return status;
}

void unload_driver(DRIVER_OBJECT* driver) {
  for (DEVICE_OBJECT* device = driver->DeviceObject; device != nullptr;
       device = device->NextDevice) {
    if (std::atomic_ref{device->ReferenceCount} != 0) {
      return violation("a driver cannot unload while a file of its device is open");
    }
  }
  driver->DriverUnload(driver);
  require_irql(PASSIVE_LEVEL, "the return from DriverUnload");
  destroy_driver(driver);
}

NTSTATUS open_file(const std::wstring& name, FILE_OBJECT*& file, MODE mode) {
  require_irql(PASSIVE_LEVEL, "opening a file");
  file = nullptr;
  Device* device = nullptr;
  NTSTATUS status = reference_device(name, mode, device);
  if (!NT_SUCCESS(status)) return status;
  auto* opened = new FILE_OBJECT{.DeviceObject = device};
  status = tell_driver(opened, IRP_MJ_CREATE, mode);
  if (NT_SUCCESS(status)) {
    add_object(opened, "a file", [opened] { release_file(opened); });
    file = opened;
  } else {
    destroy_file(opened);
  }
  return status;
}

void close_file(FILE_OBJECT* file) {
  tell_driver(file, IRP_MJ_CLEANUP, KernelMode);
  ObDereferenceObject(file);
}

NTSTATUS start_control(FILE_OBJECT* file, ULONG code, const void* input, ULONG input_bytes,
                       void* output, ULONG output_bytes, KEVENT& done, IO_STATUS_BLOCK& result,
                       IRP** irp) {
  KeInitializeEvent(&done, NotificationEvent, FALSE);
  IRP* built =
      IoBuildDeviceIoControlRequest(code, file->DeviceObject, const_cast<void*>(input), input_bytes,
                                    output, output_bytes, FALSE, &done, &result);
  if (irp != nullptr) *irp = built;
  if (built == nullptr) {
    result = {STATUS_INSUFFICIENT_RESOURCES, 0};
    KeSetEvent(&done, IO_NO_INCREMENT, FALSE);
    return result.Status;
  }
  built->RequestorMode = UserMode;
  ObReferenceObject(file);
  built->Tail.Overlay.OriginalFileObject = file;
  IoGetNextIrpStackLocation(built)->FileObject = file;
  return IoCallDriver(file->DeviceObject, built);
}

}  // namespace standin

NTSTATUS IoCreateDevice(PDRIVER_OBJECT driver, ULONG extension_bytes, PUNICODE_STRING name,
                        DEVICE_TYPE type, ULONG characteristics, BOOLEAN exclusive,
                        PDEVICE_OBJECT* device) {
  standin::require_irql(APC_LEVEL, __func__);
  auto& names = standin::lasting<standin::Names>();
  const std::lock_guard guard{names.mutex};
  const std::wstring text = name != nullptr ? standin::text_of(*name) : L"";
  if (names.devices.contains(text)) return STATUS_OBJECT_NAME_COLLISION;
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;

  auto* made = new standin::Device{{}, text, std::vector<char>(extension_bytes)};
  made->DriverObject = driver;
  made->NextDevice = std::exchange(driver->DeviceObject, made);
  made->Flags = DO_DEVICE_INITIALIZING | (exclusive ? DO_EXCLUSIVE : 0);
  made->Characteristics = characteristics;
  made->DeviceExtension = made->extension.data();
  made->DeviceType = type;
  made->StackSize = 1;
  if (!text.empty()) names.devices[text] = made;
  standin::add_object(made, "a device", [made] {
    standin::forget_locks_in(made->extension.data(), made->extension.size());
    delete made;
  });
  *device = made;
  return STATUS_SUCCESS;
}

void IoDeleteDevice(PDEVICE_OBJECT device) {
  standin::require_irql(APC_LEVEL, __func__);
  {
    auto& names = standin::lasting<standin::Names>();
    const std::lock_guard guard{names.mutex};
    names.devices.erase(static_cast<standin::Device*>(device)->name);
    DEVICE_OBJECT** link = &device->DriverObject->DeviceObject;
    while (*link != nullptr && *link != device) link = &(*link)->NextDevice;
    if (*link == nullptr) return standin::violation("a device is deleted twice");
    *link = device->NextDevice;
  }
  ObDereferenceObject(device);
}

NTSTATUS IoCreateSymbolicLink(PUNICODE_STRING link, PUNICODE_STRING target) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  auto& names = standin::lasting<standin::Names>();
  const std::lock_guard guard{names.mutex};
  const auto [entry, added] =
      names.links.emplace(standin::text_of(*link), standin::text_of(*target));
  if (!added) return STATUS_OBJECT_NAME_COLLISION;
  standin::track(standin::Kind::kOther, &*entry, "a symbolic link");
  return STATUS_SUCCESS;
}

NTSTATUS IoDeleteSymbolicLink(PUNICODE_STRING link) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  auto& names = standin::lasting<standin::Names>();
  const std::lock_guard guard{names.mutex};
  const auto entry = names.links.find(standin::text_of(*link));
  if (entry == names.links.end()) return STATUS_OBJECT_NAME_NOT_FOUND;
  standin::untrack(standin::Kind::kOther, &*entry);
  names.links.erase(entry);
  return STATUS_SUCCESS;
}

NTSTATUS IoGetDeviceObjectPointer(PUNICODE_STRING name, ACCESS_MASK, PFILE_OBJECT* file,
                                  PDEVICE_OBJECT* device) {
  FILE_OBJECT* opened = nullptr;
  const NTSTATUS status = standin::open_file(standin::text_of(*name), opened, KernelMode);
  if (!NT_SUCCESS(status)) return status;
  standin::tell_driver(opened, IRP_MJ_CLEANUP, KernelMode);
  *file = opened;
  *device = opened->DeviceObject;
  return status;
}
