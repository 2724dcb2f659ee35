// Addresses from text, and objects by name. The driver kit declares these outside <ntddk.h>.
#include <arpa/inet.h>

#include <cwchar>
#include <string>

#include "standin/ledger.h"

namespace standin {
namespace {

// Unlike Windows, this takes no port and no scope.
NTSTATUS parse_address(const wchar_t* text, bool is_v4, void* address) {
  constexpr int kLinuxIpv6 = 10;  // <ws2def.h> gives AF_INET6 Windows' number.
  const std::string narrow(text, text + std::wcslen(text));
  return inet_pton(is_v4 ? AF_INET : kLinuxIpv6, narrow.c_str(), address) == 1
             ? STATUS_SUCCESS
             : STATUS_INVALID_PARAMETER;
}

}  // namespace
}  // namespace standin

extern "C" {

NTSTATUS RtlIpv4StringToAddressExW(PCWSTR text, BOOLEAN, void* address, USHORT* port) {
  *port = 0;
  return standin::parse_address(text, true, address);
}

NTSTATUS RtlIpv6StringToAddressExW(PCWSTR text, void* address, ULONG* scope, USHORT* port) {
  *scope = *port = 0;
  return standin::parse_address(text, false, address);
}

// Drivers have no names here.
NTSTATUS ObReferenceObjectByName(PUNICODE_STRING, ULONG, PACCESS_STATE, ACCESS_MASK, POBJECT_TYPE,
                                 KPROCESSOR_MODE, PVOID, PVOID*) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  return STATUS_OBJECT_NAME_NOT_FOUND;
}
}
