/* IRQL, locks, waits, threads, objects, pool and MDLs. */
#pragma once

#include "ntdef.h"

EXTERN_C_START

#define DPFLTR_IHVNETWORK_ID 80
#define DPFLTR_IHVDRIVER_ID 77
#define DPFLTR_ERROR_LEVEL 0
#define DPFLTR_WARNING_LEVEL 1
#define DPFLTR_TRACE_LEVEL 2
#define DPFLTR_INFO_LEVEL 3
ULONG DbgPrint(PCSTR format, ...);
ULONG DbgPrintEx(ULONG component, ULONG level, PCSTR format, ...);
ULONG vDbgPrintEx(ULONG component, ULONG level, PCSTR format, va_list arguments);
void RtlInitUnicodeString(PUNICODE_STRING string, PCWSTR text);
SIZE_T RtlCompareMemory(const void* left, const void* right, SIZE_T bytes);

typedef UCHAR KIRQL, *PKIRQL;
#define PASSIVE_LEVEL 0
#define APC_LEVEL 1
#define DISPATCH_LEVEL 2
#define HIGH_LEVEL 15
KIRQL KeGetCurrentIrql(void);
void KeRaiseIrql(KIRQL irql, PKIRQL old);
KIRQL KeRaiseIrqlToDpcLevel(void);
void KeLowerIrql(KIRQL irql);
void KeFlushQueuedDpcs(void);

typedef ULONG_PTR KSPIN_LOCK, *PKSPIN_LOCK;
void KeInitializeSpinLock(PKSPIN_LOCK lock);
void KeAcquireSpinLock(PKSPIN_LOCK lock, PKIRQL old);
KIRQL KeAcquireSpinLockRaiseToDpc(PKSPIN_LOCK lock);
void KeReleaseSpinLock(PKSPIN_LOCK lock, KIRQL old);
void KeAcquireSpinLockAtDpcLevel(PKSPIN_LOCK lock);
void KeReleaseSpinLockFromDpcLevel(PKSPIN_LOCK lock);

typedef LONG KPRIORITY;
typedef CCHAR KPROCESSOR_MODE;
typedef enum _MODE { KernelMode, UserMode } MODE;
typedef enum _KWAIT_REASON { Executive, UserRequest = 6 } KWAIT_REASON;
typedef enum _EVENT_TYPE { NotificationEvent, SynchronizationEvent } EVENT_TYPE;
#define IO_NO_INCREMENT 0
#define IO_NETWORK_INCREMENT 2
#define LOW_REALTIME_PRIORITY 16

typedef struct _KEVENT {
  ULONG Signature;
  EVENT_TYPE Type;
  LONG State;
} KEVENT, *PKEVENT, *PRKEVENT;
void KeInitializeEvent(PKEVENT event, EVENT_TYPE type, BOOLEAN state);
LONG KeSetEvent(PKEVENT event, KPRIORITY increment, BOOLEAN wait);
LONG KeResetEvent(PKEVENT event);
void KeClearEvent(PKEVENT event);
LONG KeReadStateEvent(PKEVENT event);
/* Times are in units of 100 ns: negative from now, positive from 1601. */
NTSTATUS KeWaitForSingleObject(PVOID object, KWAIT_REASON reason, KPROCESSOR_MODE mode,
                               BOOLEAN alertable, PLARGE_INTEGER timeout);
typedef enum _WAIT_TYPE { WaitAny = 1 } WAIT_TYPE;
NTSTATUS KeWaitForMultipleObjects(ULONG count, PVOID objects[], WAIT_TYPE type, KWAIT_REASON reason,
                                  KPROCESSOR_MODE mode, BOOLEAN alertable, PLARGE_INTEGER timeout,
                                  PVOID wait_blocks);
NTSTATUS KeDelayExecutionThread(KPROCESSOR_MODE mode, BOOLEAN alertable, PLARGE_INTEGER interval);
LARGE_INTEGER KeQueryPerformanceCounter(PLARGE_INTEGER frequency);
ULONGLONG KeQueryInterruptTime(void);
void KeQuerySystemTime(PLARGE_INTEGER time);

typedef struct _FAST_MUTEX {
  KEVENT Free;
  PVOID Owner;
  KIRQL OldIrql;
} FAST_MUTEX, *PFAST_MUTEX;
void ExInitializeFastMutex(PFAST_MUTEX mutex);
void ExAcquireFastMutex(PFAST_MUTEX mutex);
void ExReleaseFastMutex(PFAST_MUTEX mutex);

#define SYNCHRONIZE 0x100000
#define THREAD_ALL_ACCESS 0x1FFFFF
typedef struct _KTHREAD *PKTHREAD, *PRKTHREAD, *PETHREAD;
typedef struct _EPROCESS* PEPROCESS;
typedef struct _OBJECT_TYPE* POBJECT_TYPE;
typedef struct _CLIENT_ID* PCLIENT_ID;
typedef struct _OBJECT_HANDLE_INFORMATION* POBJECT_HANDLE_INFORMATION;
typedef void KSTART_ROUTINE(PVOID context);
typedef KSTART_ROUTINE* PKSTART_ROUTINE;
NTSTATUS PsCreateSystemThread(PHANDLE handle, ULONG access, POBJECT_ATTRIBUTES attributes,
                              HANDLE process, PCLIENT_ID id, PKSTART_ROUTINE start, PVOID context);
NTSTATUS PsTerminateSystemThread(NTSTATUS status);
PKTHREAD KeGetCurrentThread(void);
#define PsGetCurrentThread KeGetCurrentThread
KPRIORITY KeSetPriorityThread(PKTHREAD thread, KPRIORITY priority);
NTSTATUS ObReferenceObjectByHandle(HANDLE handle, ACCESS_MASK access, POBJECT_TYPE type,
                                   KPROCESSOR_MODE mode, PVOID* object,
                                   POBJECT_HANDLE_INFORMATION information);
void ObReferenceObject(PVOID object);
void ObDereferenceObject(PVOID object);
NTSTATUS ZwClose(HANDLE handle);
NTSTATUS ZwWaitForSingleObject(HANDLE handle, BOOLEAN alertable, PLARGE_INTEGER timeout);

typedef enum _POOL_TYPE {
  NonPagedPool,
  PagedPool,
  NonPagedPoolCacheAligned = 4,
  NonPagedPoolNx = 512,
  NonPagedPoolNxCacheAligned = 516
} POOL_TYPE;
PVOID ExAllocatePoolWithTag(POOL_TYPE type, SIZE_T bytes, ULONG tag);
void ExFreePoolWithTag(PVOID memory, ULONG tag);
void ExFreePool(PVOID memory);

#define PAGE_SHIFT 12
#undef PAGE_SIZE
#define PAGE_SIZE 0x1000
#define BYTE_OFFSET(address) ((ULONG)((ULONG_PTR)(address) & (PAGE_SIZE - 1)))
#define PAGE_ALIGN(address) ((PVOID)((ULONG_PTR)(address) & ~(ULONG_PTR)(PAGE_SIZE - 1)))
#define ROUND_TO_PAGES(bytes) (((ULONG_PTR)(bytes) + PAGE_SIZE - 1) & ~(ULONG_PTR)(PAGE_SIZE - 1))
#define BYTES_TO_PAGES(bytes) (ROUND_TO_PAGES(bytes) >> PAGE_SHIFT)
#define ADDRESS_AND_SIZE_TO_SPAN_PAGES(address, bytes) \
  ((ULONG)BYTES_TO_PAGES(BYTE_OFFSET(address) + (SIZE_T)(bytes)))

/* Its page numbers follow it. Here a physical address is the same as the virtual one. */
typedef struct _MDL {
  struct _MDL* Next;
  CSHORT Size, MdlFlags;
  PEPROCESS Process;
  PVOID MappedSystemVa, StartVa;
  ULONG ByteCount, ByteOffset;
} MDL, *PMDL;
typedef ULONG_PTR PFN_NUMBER, *PPFN_NUMBER;
#define MDL_MAPPED_TO_SYSTEM_VA 0x1
#define MDL_PAGES_LOCKED 0x2
#define MDL_SOURCE_IS_NONPAGED_POOL 0x4
#define MDL_PARTIAL 0x10
#define MmGetMdlBaseVa(mdl) ((mdl)->StartVa)
#define MmGetMdlByteCount(mdl) ((mdl)->ByteCount)
#define MmGetMdlByteOffset(mdl) ((mdl)->ByteOffset)
#define MmGetMdlVirtualAddress(mdl) ((PVOID)((ULONG_PTR)(mdl)->StartVa + (mdl)->ByteOffset))
#define MmGetMdlPfnArray(mdl) ((PPFN_NUMBER)((mdl) + 1))

typedef enum _LOCK_OPERATION { IoReadAccess, IoWriteAccess, IoModifyAccess } LOCK_OPERATION;
typedef enum _MM_PAGE_PRIORITY {
  LowPagePriority,
  NormalPagePriority = 16,
  HighPagePriority = 32
} MM_PAGE_PRIORITY;
#define MdlMappingNoExecute 0x40000000

struct _IRP;
PMDL IoAllocateMdl(PVOID address, ULONG bytes, BOOLEAN secondary, BOOLEAN charge, struct _IRP* irp);
void IoFreeMdl(PMDL mdl);
void IoBuildPartialMdl(PMDL source, PMDL target, PVOID address, ULONG bytes);
void MmBuildMdlForNonPagedPool(PMDL mdl);
void MmProbeAndLockPages(PMDL mdl, KPROCESSOR_MODE mode, LOCK_OPERATION operation);
void MmUnlockPages(PMDL mdl);
/* Only the first mapping of locked pages can fail, as on Windows. */
PVOID MmGetSystemAddressForMdlSafe(PMDL mdl, ULONG priority);
PHYSICAL_ADDRESS MmGetPhysicalAddress(PVOID address);

EXTERN_C_END
