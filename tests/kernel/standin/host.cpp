// The registry, access lists and random numbers.
#include "standin/host.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <set>

#include "standin/ledger.h"

namespace standin {
namespace {

using Sid = std::vector<UCHAR>;

thread_local bool is_ordinary_user = false;
thread_local int critical_regions = 0;

Sid make_sid(UCHAR authority, const std::vector<ULONG>& parts) {
  Sid sid{1, static_cast<UCHAR>(parts.size()), 0, 0, 0, 0, 0, authority};
  for (const ULONG part : parts) {
    for (int shift = 0; shift < 32; shift += 8) sid.push_back(part >> shift & 0xFF);
  }
  return sid;
}

bool is_in_token(const Sid& sid) {
  const bool is_anyones = sid == make_sid(1, {0}) || sid == make_sid(5, {4}) ||
                          sid == make_sid(5, {11}) || sid == make_sid(5, {32, 545});
  return is_anyones || (!is_ordinary_user && sid == make_sid(5, {32, 544}));
}

template <class Number>
Number number_at(const UCHAR* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

// Those whom a self-relative descriptor's list allows anything. False if it is malformed.
bool read_grantees(const UCHAR* descriptor, std::vector<Sid>& grantees) {
  constexpr USHORT kSelfRelativeWithList = 0x8004;
  const auto list_offset = number_at<ULONG>(descriptor + 16);
  if (descriptor[0] != 1 || list_offset == 0 ||
      (number_at<USHORT>(descriptor + 2) & kSelfRelativeWithList) != kSelfRelativeWithList) {
    return false;
  }
  const UCHAR* const list = descriptor + list_offset;
  const UCHAR* entry = list + 8;
  for (auto left = number_at<USHORT>(list + 4); left != 0; --left) {
    const auto bytes = number_at<USHORT>(entry + 2);
    if (entry[0] != 0 || bytes != 16 + 4 * entry[9]) return false;
    if (number_at<ULONG>(entry + 4) != 0) grantees.emplace_back(entry + 8, entry + bytes);
    entry += bytes;
  }
  return list[0] == 2 && entry == list + number_at<USHORT>(list + 2);
}

std::wstring name_in(const UNICODE_STRING& string) {
  return {string.Buffer, string.Length / sizeof(WCHAR)};
}

}  // namespace

Value::Value(ULONG number) : bytes(sizeof number) { std::memcpy(bytes.data(), &number, 4); }

void set_parameters(Parameters parameters) { lasting<Parameters>() = std::move(parameters); }

AsOrdinaryUser::AsOrdinaryUser() { is_ordinary_user = true; }
AsOrdinaryUser::~AsOrdinaryUser() { is_ordinary_user = false; }

bool may_open(const DEVICE_OBJECT& device) {
  const auto* grantees = static_cast<const std::vector<Sid>*>(device.SecurityDescriptor);
  return grantees == nullptr || std::ranges::any_of(*grantees, is_in_token);
}

}  // namespace standin

NTSTATUS ZwOpenKey(PHANDLE key, ACCESS_MASK, POBJECT_ATTRIBUTES attributes) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  if ((attributes->Attributes & OBJ_KERNEL_HANDLE) == 0) standin::violation("a key's handle leaks");
  const bool is_service = attributes->RootDirectory == nullptr;
  const auto& parameters = standin::lasting<standin::Parameters>();
  if (!is_service &&
      (parameters.empty() || standin::name_in(*attributes->ObjectName) != L"Parameters")) {
    return STATUS_OBJECT_NAME_NOT_FOUND;
  }
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  auto* values = new standin::Parameters{is_service ? standin::Parameters{} : parameters};
  standin::add_object(values, "a key", [values] { delete values; });
  *key = standin::add_handle(values);
  return STATUS_SUCCESS;
}

NTSTATUS ZwQueryValueKey(HANDLE key, PUNICODE_STRING name, KEY_VALUE_INFORMATION_CLASS, PVOID to,
                         ULONG room, PULONG bytes) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  void* object = nullptr;
  NTSTATUS status = ObReferenceObjectByHandle(key, 0, nullptr, KernelMode, &object, nullptr);
  if (!NT_SUCCESS(status)) return status;
  const standin::Parameters values = *static_cast<standin::Parameters*>(object);
  ObDereferenceObject(object);

  const auto found = values.find(standin::name_in(*name));
  if (found == values.end()) return STATUS_OBJECT_NAME_NOT_FOUND;
  const std::vector<UCHAR>& content = found->second.bytes;
  const ULONG head[] = {0, found->second.type, static_cast<ULONG>(content.size())};
  *bytes = sizeof head + content.size();
  if (room < sizeof head) return STATUS_BUFFER_TOO_SMALL;
  std::memcpy(to, head, sizeof head);
  std::copy_n(content.begin(), std::min(room, *bytes) - sizeof head,
              static_cast<UCHAR*>(to) + sizeof head);
  return room < *bytes ? STATUS_BUFFER_OVERFLOW : STATUS_SUCCESS;
}

void KeEnterCriticalRegion() {
  standin::require_irql(APC_LEVEL, __func__);
  ++standin::critical_regions;
}

void KeLeaveCriticalRegion() {
  if (--standin::critical_regions < 0) standin::violation("a critical region is left twice");
}

NTSTATUS ExUuidCreate(UUID*) {
  standin::violation("Windows' UUIDs are not random");
  return STATUS_RETRY;
}

PVOID MmGetSystemRoutineAddress(PUNICODE_STRING) { return nullptr; }

// The driver kit declares these three outside <ntddk.h>.

extern "C" NTSTATUS BCryptGenRandom(void*, UCHAR* to, ULONG bytes, ULONG) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  if (!standin::may_allocate()) return STATUS_NO_MEMORY;
  std::random_device source;
  std::generate_n(to, bytes, std::ref(source));
  return STATUS_SUCCESS;
}

extern "C" NTSTATUS ObOpenObjectByPointer(void* object, ULONG, PACCESS_STATE, ACCESS_MASK,
                                          POBJECT_TYPE, KPROCESSOR_MODE, HANDLE* handle) {
  standin::require_irql(APC_LEVEL, __func__);
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  ObReferenceObject(object);
  *handle = standin::add_handle(object);
  return STATUS_SUCCESS;
}

// For devices only.
extern "C" NTSTATUS ZwSetSecurityObject(HANDLE handle, ULONG parts, void* descriptor) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  std::vector<standin::Sid> grantees;
  if (parts != DACL_SECURITY_INFORMATION ||
      !standin::read_grantees(static_cast<UCHAR*>(descriptor), grantees)) {
    return STATUS_INVALID_PARAMETER;
  }
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  void* device = nullptr;
  const NTSTATUS status =
      ObReferenceObjectByHandle(handle, 0, nullptr, KernelMode, &device, nullptr);
  if (!NT_SUCCESS(status)) return status;
  // Windows also keeps one copy of each descriptor.
  auto& lists = standin::lasting<std::set<std::vector<standin::Sid>>>();
  static_cast<DEVICE_OBJECT*>(device)->SecurityDescriptor =
      const_cast<std::vector<standin::Sid>*>(&*lists.insert(grantees).first);
  ObDereferenceObject(device);
  return STATUS_SUCCESS;
}
