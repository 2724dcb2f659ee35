/* What a driver asks of the system as it loads: the registry, security and random numbers. */
#pragma once

#include "wdm.h"

EXTERN_C_START

#define KEY_READ 0x20019
#define REG_SZ 1
#define REG_DWORD 4

typedef enum { KeyValuePartialInformation = 2 } KEY_VALUE_INFORMATION_CLASS;
typedef struct _KEY_VALUE_PARTIAL_INFORMATION {
  ULONG TitleIndex, Type, DataLength;
  UCHAR Data[1];
} KEY_VALUE_PARTIAL_INFORMATION, *PKEY_VALUE_PARTIAL_INFORMATION;

NTSTATUS ZwOpenKey(PHANDLE key, ACCESS_MASK access, POBJECT_ATTRIBUTES attributes);
NTSTATUS ZwQueryValueKey(HANDLE key, PUNICODE_STRING name, KEY_VALUE_INFORMATION_CLASS kind,
                         PVOID to, ULONG room, PULONG bytes);

#define WRITE_DAC 0x40000
#define DACL_SECURITY_INFORMATION 4
typedef struct _ACCESS_STATE* PACCESS_STATE;

void KeEnterCriticalRegion(void);
void KeLeaveCriticalRegion(void);

typedef GUID UUID;
NTSTATUS ExUuidCreate(UUID* uuid);
/* Finds nothing. */
PVOID MmGetSystemRoutineAddress(PUNICODE_STRING name);

EXTERN_C_END
