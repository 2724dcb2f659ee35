#include "driver/host.h"

#include <array>
#include <cstring>

#include "driver/nt.h"

// <ntddk.h> declares none of these.
extern "C" {
NTSTATUS NTAPI BCryptGenRandom(void* algorithm, UCHAR* to, ULONG bytes, ULONG flags);
NTSTATUS NTAPI ObOpenObjectByPointer(void* object, ULONG attributes, PACCESS_STATE state,
                                     ACCESS_MASK access, POBJECT_TYPE type, KPROCESSOR_MODE mode,
                                     HANDLE* handle);
NTSTATUS NTAPI ZwSetSecurityObject(HANDLE handle, ULONG parts, void* descriptor);
}

namespace anyverbs::driver {
namespace {

constexpr ULONG kSystemPreferredRng = 2;

NTSTATUS open_key(HANDLE parent, UNICODE_STRING* name, HANDLE& key) {
  OBJECT_ATTRIBUTES attributes;
  InitializeObjectAttributes(&attributes, name, OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE, parent,
                             nullptr);
  return ZwOpenKey(&key, KEY_READ, &attributes);
}

NTSTATUS read_number(HANDLE key, const WCHAR* name, ULONG least, ULONG most, ULONG& number) {
  constexpr std::size_t kHeadBytes = offsetof(KEY_VALUE_PARTIAL_INFORMATION, Data);
  alignas(KEY_VALUE_PARTIAL_INFORMATION) std::array<std::byte, kHeadBytes + sizeof number> room{};
  UNICODE_STRING value_name = counted(name);
  ULONG bytes = 0;
  const NTSTATUS status = ZwQueryValueKey(key, &value_name, KeyValuePartialInformation, room.data(),
                                          room.size(), &bytes);
  if (status == STATUS_OBJECT_NAME_NOT_FOUND) return STATUS_SUCCESS;
  if (status == STATUS_BUFFER_OVERFLOW) return STATUS_INVALID_PARAMETER;
  if (!NT_SUCCESS(status)) return status;

  const auto& value = *reinterpret_cast<const KEY_VALUE_PARTIAL_INFORMATION*>(room.data());
  if (value.Type != REG_DWORD || value.DataLength != sizeof number) return STATUS_INVALID_PARAMETER;
  std::memcpy(&number, room.data() + kHeadBytes, sizeof number);
  return number >= least && number <= most ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;
}

NTSTATUS read_values(HANDLE key, Settings& settings) {
  ULONG port = settings.port;
  ULONG winsock_kernel = 1;
  NTSTATUS status = read_number(key, L"Port", 1, 0xFFFF, port);
  if (!NT_SUCCESS(status)) return refused("Port must be a DWORD from 1 to 65535", status);
  status = read_number(key, L"WinsockKernel", 0, 1, winsock_kernel);
  if (!NT_SUCCESS(status)) return refused("WinsockKernel must be a DWORD, 0 or 1", status);
  settings = {static_cast<std::uint16_t>(port), winsock_kernel != 0};
  return STATUS_SUCCESS;
}

// Wine's BCryptGenRandom for drivers aborts. Its UUIDs, unlike Windows', come from the system's
// random source, and their first words are wholly random.
NTSTATUS draw_seed_under_wine(ndk::Provider::Seed& seed) {
  for (std::uint32_t& word : seed) {
    UUID uuid;
    const NTSTATUS status = ExUuidCreate(&uuid);
    if (!NT_SUCCESS(status)) return status;
    word = uuid.Data1;
  }
  return STATUS_SUCCESS;
}

// A self-relative security descriptor: D:P(A;;FA;;;SY)(A;;FA;;;BA).
struct AdministratorsOnly {
  template <std::uint8_t kParts>
  struct Grant {
    std::uint8_t type = 0;  // Allowed.
    std::uint8_t flags = 0;
    std::uint16_t bytes = 16 + 4 * kParts;
    std::uint32_t rights = 0x1F'01FF;                                    // FILE_ALL_ACCESS.
    std::array<std::uint8_t, 8> authority{1, kParts, 0, 0, 0, 0, 0, 5};  // S-1-5.
    std::array<std::uint32_t, kParts> parts;
  };

  std::uint16_t revision = 1;
  std::uint16_t control = 0x9004;  // Self-relative, with a list that is protected.
  std::uint32_t owner = 0, group = 0, audit_list = 0;
  std::uint32_t access_list = 20;  // Its offset.

  std::uint16_t list_revision = 2;
  std::uint16_t list_bytes = 8 + sizeof(Grant<1>) + sizeof(Grant<2>);
  std::uint32_t entries = 2;
  Grant<1> system{.parts = {18}};
  Grant<2> administrators{.parts = {32, 544}};
};
static_assert(sizeof(AdministratorsOnly) == 72);

NTSTATUS guard(DEVICE_OBJECT* device) {
  HANDLE handle = nullptr;
  NTSTATUS status = ObOpenObjectByPointer(device, OBJ_KERNEL_HANDLE, nullptr, WRITE_DAC, nullptr,
                                          KernelMode, &handle);
  if (!NT_SUCCESS(status)) return status;
  AdministratorsOnly descriptor;
  status = ZwSetSecurityObject(handle, DACL_SECURITY_INFORMATION, &descriptor);
  ZwClose(handle);
  return status;
}

}  // namespace

NTSTATUS read_settings(UNICODE_STRING* service_key, Settings& settings) {
  HANDLE service = nullptr;
  HANDLE parameters = nullptr;
  NTSTATUS status = open_key(nullptr, service_key, service);
  if (NT_SUCCESS(status)) {
    UNICODE_STRING name = counted(L"Parameters");
    status = open_key(service, &name, parameters);
    ZwClose(service);
  }
  if (status == STATUS_OBJECT_NAME_NOT_FOUND) return STATUS_SUCCESS;
  if (!NT_SUCCESS(status)) return refused("cannot open the service's Parameters", status);
  status = read_values(parameters, settings);
  ZwClose(parameters);
  return status;
}

NTSTATUS draw_seed(ndk::Provider::Seed& seed) {
  UNICODE_STRING only_in_wine = counted(L"wine_ntoskrnl_main_loop");
  const NTSTATUS status = MmGetSystemRoutineAddress(&only_in_wine) != nullptr
                              ? draw_seed_under_wine(seed)
                              : BCryptGenRandom(nullptr, reinterpret_cast<UCHAR*>(seed.data()),
                                                sizeof seed, kSystemPreferredRng);
  return NT_SUCCESS(status) ? status : refused("the system gave no random numbers", status);
}

// IoCreateDeviceSecure does the same, but is in a static library of the driver kit's. Nobody can
// open the device in between, since it is still initialising until DriverEntry returns.
NTSTATUS create_guarded_device(DRIVER_OBJECT* driver, const WCHAR* name, ULONG type,
                               ULONG extension_bytes, DEVICE_OBJECT*& device) {
  UNICODE_STRING device_name = counted(name);
  DEVICE_OBJECT* created = nullptr;
  NTSTATUS status = IoCreateDevice(driver, extension_bytes, &device_name, type,
                                   FILE_DEVICE_SECURE_OPEN, FALSE, &created);
  if (!NT_SUCCESS(status)) return refused("cannot create a device", status);
  status = guard(created);
  if (!NT_SUCCESS(status)) {
    IoDeleteDevice(created);
    return refused("cannot restrict a device to administrators", status);
  }
  device = created;
  return STATUS_SUCCESS;
}

}  // namespace anyverbs::driver
