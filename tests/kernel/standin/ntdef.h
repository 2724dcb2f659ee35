/* Basic types, lists and the inline routines. WCHAR is Linux's, so that L"" literals serve. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#define EXTERN_C extern "C"
#define EXTERN_C_START extern "C" {
#define EXTERN_C_END }
#else
#define EXTERN_C extern
#define EXTERN_C_START
#define EXTERN_C_END
#endif

#define NTAPI
#define NTKERNELAPI
#define NTSYSAPI
#define CONST const
#define VOID void
#define TRUE 1
#define FALSE 0
#define ANYSIZE_ARRAY 1
#define MAXUSHORT 0xFFFF
#define MAXLONG 0x7FFFFFFF
#define MAXULONG 0xFFFFFFFFu

typedef void *PVOID, *HANDLE, **PHANDLE, *PSECURITY_DESCRIPTOR;
typedef char CHAR, CCHAR, *PCHAR, *PSTR;
typedef const char* PCSTR;
typedef wchar_t WCHAR, *PWCH, *PWSTR;
typedef const wchar_t* PCWSTR;
typedef uint8_t UCHAR, *PUCHAR, UINT8, BOOLEAN, *PBOOLEAN;
typedef int16_t SHORT, CSHORT;
typedef uint16_t USHORT, *PUSHORT, UINT16;
typedef int32_t INT, INT32, LONG, *PLONG, NTSTATUS;
typedef uint32_t UINT, UINT32, ULONG, *PULONG, ACCESS_MASK;
typedef int64_t LONGLONG, LONG64, INT64;
typedef uint64_t ULONGLONG, ULONG64, UINT64;
typedef intptr_t LONG_PTR;
typedef uintptr_t ULONG_PTR, *PULONG_PTR, KAFFINITY;
typedef size_t SIZE_T, *PSIZE_T;

#define NT_SUCCESS(status) ((NTSTATUS)(status) >= 0)
#define NT_ERROR(status) ((ULONG)(status) >> 30 == 3)
#define UNREFERENCED_PARAMETER(name) ((void)(name))
#define FIELD_OFFSET(type, field) ((LONG)offsetof(type, field))
#define RTL_NUMBER_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ARRAYSIZE RTL_NUMBER_OF
#define CONTAINING_RECORD(address, type, field) ((type*)((char*)(address)-offsetof(type, field)))

typedef union _LARGE_INTEGER {
  __extension__ struct {
    ULONG LowPart;
    LONG HighPart;
  };
  LONGLONG QuadPart;
} LARGE_INTEGER, *PLARGE_INTEGER, PHYSICAL_ADDRESS, *PPHYSICAL_ADDRESS;

typedef struct _GUID {
  ULONG Data1;
  USHORT Data2, Data3;
  UCHAR Data4[8];
} GUID;
typedef const GUID* LPCGUID;

typedef struct _GROUP_AFFINITY {
  KAFFINITY Mask;
  USHORT Group;
  USHORT Reserved[3];
} GROUP_AFFINITY, *PGROUP_AFFINITY;

typedef struct _UNICODE_STRING {
  USHORT Length, MaximumLength; /* In bytes. */
  PWSTR Buffer;
} UNICODE_STRING, *PUNICODE_STRING;
typedef const UNICODE_STRING* PCUNICODE_STRING;
#define RTL_CONSTANT_STRING(text) \
  { sizeof(text) - sizeof((text)[0]), sizeof(text), (PWSTR)(text) }

#define OBJ_CASE_INSENSITIVE 0x40
#define OBJ_KERNEL_HANDLE 0x200
typedef struct _OBJECT_ATTRIBUTES {
  ULONG Length;
  HANDLE RootDirectory;
  PUNICODE_STRING ObjectName;
  ULONG Attributes;
  PVOID SecurityDescriptor, SecurityQualityOfService;
} OBJECT_ATTRIBUTES, *POBJECT_ATTRIBUTES;

static inline void InitializeObjectAttributes(POBJECT_ATTRIBUTES to, PUNICODE_STRING name,
                                              ULONG attributes, HANDLE root, PVOID security) {
  const OBJECT_ATTRIBUTES filled = {sizeof filled, root, name, attributes, security, NULL};
  *to = filled;
}

typedef struct _LIST_ENTRY {
  struct _LIST_ENTRY *Flink, *Blink;
} LIST_ENTRY, *PLIST_ENTRY;

static inline void InitializeListHead(PLIST_ENTRY head) { head->Flink = head->Blink = head; }
static inline BOOLEAN IsListEmpty(const LIST_ENTRY* head) { return head->Flink == head; }
static inline void InsertHeadList(PLIST_ENTRY head, PLIST_ENTRY entry) {
  entry->Blink = head;
  entry->Flink = head->Flink;
  entry->Flink->Blink = entry;
  head->Flink = entry;
}
static inline void InsertTailList(PLIST_ENTRY head, PLIST_ENTRY entry) {
  InsertHeadList(head->Blink, entry);
}
static inline BOOLEAN RemoveEntryList(PLIST_ENTRY entry) {
  PLIST_ENTRY before = entry->Blink, after = entry->Flink;
  before->Flink = after;
  after->Blink = before;
  return before == after;
}
static inline PLIST_ENTRY RemoveHeadList(PLIST_ENTRY head) {
  PLIST_ENTRY first = head->Flink;
  RemoveEntryList(first);
  return first;
}
static inline PLIST_ENTRY RemoveTailList(PLIST_ENTRY head) {
  PLIST_ENTRY last = head->Blink;
  RemoveEntryList(last);
  return last;
}

#define RtlCopyMemory(to, from, bytes) memcpy(to, from, bytes)
#define RtlMoveMemory(to, from, bytes) memmove(to, from, bytes)
#define RtlFillMemory(to, bytes, value) memset(to, value, bytes)
#define RtlZeroMemory(to, bytes) memset(to, 0, bytes)
#define RtlSecureZeroMemory RtlZeroMemory
#define RtlEqualMemory(left, right, bytes) (memcmp(left, right, bytes) == 0)
#define RtlUshortByteSwap(value) __builtin_bswap16(value)
#define RtlUlongByteSwap(value) __builtin_bswap32(value)
#define RtlUlonglongByteSwap(value) __builtin_bswap64(value)

#define InterlockedIncrement(at) __atomic_add_fetch(at, 1, __ATOMIC_SEQ_CST)
#define InterlockedDecrement(at) __atomic_sub_fetch(at, 1, __ATOMIC_SEQ_CST)
#define InterlockedAdd(at, value) __atomic_add_fetch(at, value, __ATOMIC_SEQ_CST)
#define InterlockedExchangeAdd(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define InterlockedOr(at, value) __atomic_fetch_or(at, value, __ATOMIC_SEQ_CST)
#define InterlockedAnd(at, value) __atomic_fetch_and(at, value, __ATOMIC_SEQ_CST)
#define InterlockedExchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
#define InterlockedCompareExchange(at, value, expected) \
  __sync_val_compare_and_swap(at, expected, value)
#define InterlockedIncrement64 InterlockedIncrement
#define InterlockedDecrement64 InterlockedDecrement
#define InterlockedExchangeAdd64 InterlockedExchangeAdd
#define InterlockedExchange64 InterlockedExchange
#define InterlockedCompareExchange64 InterlockedCompareExchange
#define InterlockedExchangePointer InterlockedExchange
#define InterlockedCompareExchangePointer InterlockedCompareExchange
#define KeMemoryBarrier() __atomic_thread_fence(__ATOMIC_SEQ_CST)
