// The stand-in kernel's checks do fire.
#include <thread>

#include "standin/checks.h"

namespace standin {
namespace {

constexpr ULONG kTag = 'T' | 'e' << 8 | 's' << 16 | 't' << 24;

class StandIn : public KernelTest {
 protected:
  StandIn() {
    KeInitializeSpinLock(&first_);
    KeInitializeSpinLock(&second_);
    KeInitializeEvent(&event_, SynchronizationEvent, FALSE);
  }

  static testing::AssertionResult broke(const char* rule) {
    const std::vector<std::string> found = take_violations();
    if (found.size() == 1 && found[0].find(rule) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << testing::PrintToString(found);
  }

  static void nest(KSPIN_LOCK& outer, KSPIN_LOCK& inner) {
    const AtDispatchLevel raised;
    KeAcquireSpinLockAtDpcLevel(&outer);
    KeAcquireSpinLockAtDpcLevel(&inner);
    EXPECT_EQ(spin_locks_held(), 2U);
    KeReleaseSpinLockFromDpcLevel(&inner);
    KeReleaseSpinLockFromDpcLevel(&outer);
  }

  NTSTATUS wait(LONGLONG ticks) {
    LARGE_INTEGER timeout{.QuadPart = -ticks};
    return KeWaitForSingleObject(&event_, Executive, KernelMode, FALSE, &timeout);
  }

  static void run_thread(PKSTART_ROUTINE start) {
    HANDLE handle = nullptr;
    if (!NT_SUCCESS(PsCreateSystemThread(&handle, 0, nullptr, nullptr, nullptr, start, nullptr)))
      return;
    void* thread = nullptr;
    EXPECT_EQ(ObReferenceObjectByHandle(handle, 0, nullptr, KernelMode, &thread, nullptr), 0);
    ZwClose(handle);
    EXPECT_EQ(KeWaitForSingleObject(thread, Executive, KernelMode, FALSE, nullptr), 0);
    EXPECT_EQ(live_count(Kind::kThread), 0U);
    EXPECT_EQ(live_count(Kind::kReference), 1U);
    ObDereferenceObject(thread);
  }

  KSPIN_LOCK first_;
  KSPIN_LOCK second_;
  KEVENT event_;
};

TEST_F(StandIn, ASynchronizationEventIsTakenOnce) {
  KeSetEvent(&event_, IO_NO_INCREMENT, FALSE);
  EXPECT_EQ(wait(1), STATUS_SUCCESS);
  EXPECT_EQ(wait(1), STATUS_TIMEOUT);
}

TEST_F(StandIn, DispatchLevelAllowsNoWaitAndNoPagedPool) {
  void* paged = nullptr;
  {
    const AtDispatchLevel raised;
    wait(0);
    EXPECT_TRUE(take_violations().empty());
    wait(1);
    EXPECT_TRUE(broke("KeWaitForSingleObject is called at IRQL 2"));
    paged = ExAllocatePoolWithTag(PagedPool, 8, kTag);
    EXPECT_TRUE(broke("paged pool"));
  }
  ExFreePoolWithTag(paged, kTag);
}

TEST_F(StandIn, FindsLockRecursion) {
  nest(first_, first_);
  EXPECT_TRUE(broke("recursion"));
}

TEST_F(StandIn, FindsACycleOfThreeLocks) {
  KSPIN_LOCK third;
  KeInitializeSpinLock(&third);
  nest(first_, second_);
  nest(second_, third);
  EXPECT_TRUE(take_violations().empty());
  nest(third, first_);
  EXPECT_TRUE(broke("lock order"));
}

TEST_F(StandIn, OnlyTheHolderReleasesALockAndAtItsIrql) {
  KIRQL irql;
  KeAcquireSpinLock(&first_, &irql);
  std::thread{KeReleaseSpinLockFromDpcLevel, &first_}.join();
  EXPECT_TRUE(broke("does not hold"));
  KeReleaseSpinLock(&first_, APC_LEVEL);
  EXPECT_TRUE(broke("another IRQL"));
  KeLowerIrql(irql);
}

TEST_F(StandIn, FindsAHeldLockInFreedMemory) {
  auto* lock = static_cast<KSPIN_LOCK*>(ExAllocatePoolWithTag(NonPagedPoolNx, 8, kTag));
  KeInitializeSpinLock(lock);
  const AtDispatchLevel raised;
  KeAcquireSpinLockAtDpcLevel(lock);
  ExFreePoolWithTag(lock, kTag);
  EXPECT_TRUE(broke("while a spin lock in it is held"));
}

TEST_F(StandIn, ListsPoolAndChecksItsTag) {
  void* memory = ExAllocatePoolWithTag(NonPagedPoolNx, 24, kTag);
  EXPECT_EQ(live_list(), std::vector<std::string>{"24 bytes of pool tagged Test"});
  ExFreePoolWithTag(memory, kTag + 1);
  EXPECT_TRUE(broke("freed with tag Uest"));
  ExFreePoolWithTag(memory, kTag);
  EXPECT_TRUE(broke("not allocated"));
}

TEST_F(StandIn, FindsAThreadThatEndsRaised) {
  run_thread([](void*) {
    KeRaiseIrqlToDpcLevel();
    PsTerminateSystemThread(STATUS_SUCCESS);
    KeLowerIrql(PASSIVE_LEVEL);
  });
  EXPECT_TRUE(broke("a thread ends at IRQL 2"));
}

TEST_F(StandIn, FindsADoubleCompletion) {
  IRP* irp = IoAllocateIrp(1, FALSE);
  int completions = 0;
  const auto count = [](DEVICE_OBJECT*, IRP*, void* counter) {
    ++*static_cast<int*>(counter);
    return STATUS_MORE_PROCESSING_REQUIRED;
  };
  IoSetCompletionRoutine(irp, count, &completions, TRUE, TRUE, TRUE);
  IoSetNextIrpStackLocation(irp);
  IoFreeIrp(irp);
  EXPECT_TRUE(broke("freed before it completes"));
  IoCompleteRequest(irp, IO_NO_INCREMENT);
  IoCompleteRequest(irp, IO_NO_INCREMENT);
  EXPECT_TRUE(broke("completed twice"));
  EXPECT_EQ(completions, 1);
  IoFreeIrp(irp);
}

TEST_F(StandIn, FailsEveryKindOfAllocationInTurn) {
  const auto scenario = [] {
    if (void* memory = ExAllocatePoolWithTag(NonPagedPoolNx, 8, kTag)) ExFreePool(memory);
    if (IRP* irp = IoAllocateIrp(1, FALSE)) IoFreeIrp(irp);
    run_thread([](void*) {});
    char bytes[8];
    MDL* mdl = IoAllocateMdl(bytes, sizeof bytes, FALSE, FALSE, nullptr);
    if (mdl == nullptr) return;
    MmProbeAndLockPages(mdl, KernelMode, IoWriteAccess);
    const bool failed_earlier = allocation_failed();
    void* mapped = MmGetSystemAddressForMdlSafe(mdl, NormalPagePriority);
    EXPECT_EQ(mapped, allocation_failed() && !failed_earlier ? nullptr : bytes);
    MmUnlockPages(mdl);
    IoFreeMdl(mdl);
  };
  EXPECT_EQ(fail_each_allocation(scenario), 5U);
}

TEST_F(StandIn, DbgPrintTakesWindowsSizes) {
  DbgPrint("%08lx %I64u %s%%", ULONG{0xC0000001}, ULONG64{1} << 32, "text");
  EXPECT_EQ(take_debug_output(), "c0000001 4294967296 text%");
}

}  // namespace
}  // namespace standin
