#include "parameters.h"

/* The driver kit has these in <ip2string.h>, which MinGW lacks. */
NTSYSAPI NTSTATUS NTAPI RtlIpv4StringToAddressExW(PCWSTR text, BOOLEAN strict, IN_ADDR* address,
                                                  USHORT* port);
NTSYSAPI NTSTATUS NTAPI RtlIpv6StringToAddressExW(PCWSTR text, IN6_ADDR* address, ULONG* scope,
                                                  USHORT* port);

typedef struct Reader {
  HANDLE key; /* Null if there is no such key. */
  NTSTATUS status;
  union {
    KEY_VALUE_PARTIAL_INFORMATION value;
    WCHAR room[80];
  };
} Reader;

static HANDLE open_key(Reader* reader, HANDLE parent, UNICODE_STRING* name) {
  OBJECT_ATTRIBUTES attributes;
  InitializeObjectAttributes(&attributes, name, OBJ_CASE_INSENSITIVE | OBJ_KERNEL_HANDLE, parent,
                             NULL);
  HANDLE key = NULL;
  const NTSTATUS status = ZwOpenKey(&key, KEY_READ, &attributes);
  if (NT_SUCCESS(status)) return key;
  if (status != STATUS_OBJECT_NAME_NOT_FOUND) reader->status = status;
  return NULL;
}

static void refuse(Reader* reader, PCWSTR name) {
  UNICODE_STRING string;
  RtlInitUnicodeString(&string, name);
  DbgPrint("block_server: the parameter %wZ is not valid\n", &string);
  reader->status = STATUS_INVALID_PARAMETER;
}

/* The value's data, with zeros after it; or null. */
static const void* read_value(Reader* reader, PCWSTR name, ULONG type) {
  if (!reader->key) return NULL;
  UNICODE_STRING string;
  RtlInitUnicodeString(&string, name);
  RtlZeroMemory(reader->room, sizeof reader->room);
  ULONG bytes = 0;
  const NTSTATUS status =
      ZwQueryValueKey(reader->key, &string, KeyValuePartialInformation, reader->room,
                      sizeof reader->room - sizeof(WCHAR), &bytes);
  if (NT_SUCCESS(status) && reader->value.Type == type) {
    return (UCHAR*)reader->room + FIELD_OFFSET(KEY_VALUE_PARTIAL_INFORMATION, Data);
  }
  if (status != STATUS_OBJECT_NAME_NOT_FOUND) refuse(reader, name);
  return NULL;
}

static ULONG read_number(Reader* reader, PCWSTR name, ULONG number, ULONG least, ULONG most) {
  const void* const data = read_value(reader, name, REG_DWORD);
  if (data) RtlCopyMemory(&number, data, sizeof number);
  if (number < least || number > most) refuse(reader, name);
  return number;
}

static void read_address(Reader* reader, PCWSTR name, ULONG port, SOCKADDR_INET* address) {
  const PCWSTR text = read_value(reader, name, REG_SZ);
  USHORT written_port = 0;
  if (text) {
    SOCKADDR_IN6* const v6 = &address->Ipv6;
    IN_ADDR v4;
    if (NT_SUCCESS(RtlIpv4StringToAddressExW(text, TRUE, &v4, &written_port))) {
      address->si_family = AF_INET;
      address->Ipv4.sin_addr = v4;
    } else if (NT_SUCCESS(RtlIpv6StringToAddressExW(text, &v6->sin6_addr, &v6->sin6_scope_id,
                                                    &written_port))) {
      address->si_family = AF_INET6;
    } else {
      refuse(reader, name);
    }
  }
  if (written_port != 0) refuse(reader, name);
  /* Both families have the port here. */
  address->Ipv4.sin_port = RtlUshortByteSwap((USHORT)port);
}

NTSTATUS read_parameters(UNICODE_STRING* service_key, Parameters* parameters) {
  Reader reader = {.status = STATUS_SUCCESS};
  HANDLE service = open_key(&reader, NULL, service_key);
  if (service) {
    UNICODE_STRING name;
    RtlInitUnicodeString(&name, L"Parameters");
    reader.key = open_key(&reader, service, &name);
    ZwClose(service);
  }

  RtlZeroMemory(parameters, sizeof *parameters);
  parameters->interface_index = read_number(&reader, L"InterfaceIndex", 0, 0, MAXULONG);
  parameters->idle_seconds = read_number(&reader, L"IdleSeconds", 60, 1, MAXULONG);
  parameters->peer_rounds = read_number(&reader, L"PeerRounds", 10, 1, MAXULONG);
  parameters->local.si_family = AF_INET;
  const ULONG port = read_number(&reader, L"Port", 7471, 1, 65535);
  read_address(&reader, L"Address", port, &parameters->local);
  const ULONG peer_port = read_number(&reader, L"PeerPort", 7174, 1, 65535);
  read_address(&reader, L"PeerAddress", peer_port, &parameters->peer);
  const ADDRESS_FAMILY peer_family = parameters->peer.si_family;
  if (peer_family != AF_UNSPEC && peer_family != parameters->local.si_family) {
    refuse(&reader, L"PeerAddress");
  }

  if (reader.key) ZwClose(reader.key);
  return reader.status;
}
