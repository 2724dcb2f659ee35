// Events, waits, fast mutexes and clocks.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "standin/ledger.h"

namespace standin {
namespace {

using Ticks = std::chrono::duration<LONGLONG, std::ratio<1, 10'000'000>>;
constexpr std::chrono::seconds kFrom1601To1970{11'644'473'600};
constexpr ULONG kEventSignature = 0x746E7645;

// One for all events, since a waiter may free its event as soon as it is set.
struct Dispatcher {
  std::mutex mutex;
  std::condition_variable changed;
};

Ticks time_until(const LARGE_INTEGER& time) {
  if (time.QuadPart <= 0) return Ticks{-time.QuadPart};
  LARGE_INTEGER now;
  KeQuerySystemTime(&now);
  return Ticks{time.QuadPart - now.QuadPart};
}

bool check_event(const KEVENT* event, const char* routine) {
  const bool valid = event->Signature == kEventSignature;
  if (!valid) violation("%s is given an object that was not initialised", routine);
  return valid;
}

LONG change_event(KEVENT* event, LONG state, const char* routine) {
  require_irql(DISPATCH_LEVEL, routine);
  auto& dispatcher = lasting<Dispatcher>();
  const std::lock_guard guard{dispatcher.mutex};
  check_event(event, routine);
  const LONG old = std::exchange(event->State, state);
  if (state > old) dispatcher.changed.notify_all();
  return old;
}

// A thread object begins with an event.
NTSTATUS wait_for_any(std::span<void*> objects, const LARGE_INTEGER* timeout, const char* routine) {
  const bool only_looks = timeout != nullptr && timeout->QuadPart == 0;
  require_irql(only_looks ? DISPATCH_LEVEL : APC_LEVEL, routine);
  auto& dispatcher = lasting<Dispatcher>();
  std::unique_lock lock{dispatcher.mutex};
  for (void* each : objects) {
    if (!check_event(static_cast<KEVENT*>(each), routine)) return STATUS_INVALID_PARAMETER;
  }
  auto first = objects.end();
  const auto one_is_set = [&] {
    first = std::ranges::find_if(objects,
                                 [](void* each) { return static_cast<KEVENT*>(each)->State != 0; });
    return first != objects.end();
  };
  if (timeout == nullptr) {
    dispatcher.changed.wait(lock, one_is_set);
  } else {
    // A longer one would overflow the clock.
    const auto time = std::min<Ticks>(time_until(*timeout), std::chrono::years{1});
    if (!dispatcher.changed.wait_for(lock, time, one_is_set)) return STATUS_TIMEOUT;
  }
  auto* event = static_cast<KEVENT*>(*first);
  if (event->Type == SynchronizationEvent) event->State = 0;
  return STATUS_WAIT_0 + static_cast<NTSTATUS>(first - objects.begin());
}

}  // namespace
}  // namespace standin

void KeInitializeEvent(PKEVENT event, EVENT_TYPE type, BOOLEAN state) {
  *event = {standin::kEventSignature, type, state != 0};
}

LONG KeSetEvent(PKEVENT event, KPRIORITY, BOOLEAN wait) {
  if (wait) standin::require_irql(APC_LEVEL, "KeSetEvent with Wait");
  return standin::change_event(event, 1, __func__);
}

LONG KeResetEvent(PKEVENT event) { return standin::change_event(event, 0, __func__); }
void KeClearEvent(PKEVENT event) { standin::change_event(event, 0, __func__); }

LONG KeReadStateEvent(PKEVENT event) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  const std::lock_guard guard{standin::lasting<standin::Dispatcher>().mutex};
  return event->State;
}

NTSTATUS KeWaitForSingleObject(PVOID object, KWAIT_REASON, KPROCESSOR_MODE, BOOLEAN,
                               PLARGE_INTEGER timeout) {
  return standin::wait_for_any({&object, 1}, timeout, __func__);
}

NTSTATUS KeWaitForMultipleObjects(ULONG count, PVOID objects[], WAIT_TYPE, KWAIT_REASON,
                                  KPROCESSOR_MODE, BOOLEAN, PLARGE_INTEGER timeout,
                                  PVOID wait_blocks) {
  if (count > 3 && wait_blocks == nullptr) standin::violation("a thread has only 3 wait blocks");
  return standin::wait_for_any({objects, count}, timeout, __func__);
}

NTSTATUS KeDelayExecutionThread(KPROCESSOR_MODE, BOOLEAN, PLARGE_INTEGER interval) {
  standin::require_irql(APC_LEVEL, __func__);
  std::this_thread::yield();
  std::this_thread::sleep_for(standin::time_until(*interval));
  return STATUS_SUCCESS;
}

ULONGLONG KeQueryInterruptTime() {
  return duration_cast<standin::Ticks>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

LARGE_INTEGER KeQueryPerformanceCounter(PLARGE_INTEGER frequency) {
  if (frequency != nullptr) frequency->QuadPart = standin::Ticks::period::den;
  return {.QuadPart = static_cast<LONGLONG>(KeQueryInterruptTime())};
}

void KeQuerySystemTime(PLARGE_INTEGER time) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  time->QuadPart = (duration_cast<standin::Ticks>(now) + standin::kFrom1601To1970).count();
}

void ExInitializeFastMutex(PFAST_MUTEX mutex) {
  *mutex = {};
  KeInitializeEvent(&mutex->Free, SynchronizationEvent, TRUE);
}

void ExAcquireFastMutex(PFAST_MUTEX mutex) {
  standin::require_irql(APC_LEVEL, __func__);
  const std::atomic_ref owner{mutex->Owner};
  if (owner == KeGetCurrentThread()) return standin::violation("fast mutex recursion");
  KeWaitForSingleObject(&mutex->Free, Executive, KernelMode, FALSE, nullptr);
  KeRaiseIrql(APC_LEVEL, &mutex->OldIrql);
  owner = KeGetCurrentThread();
}

void ExReleaseFastMutex(PFAST_MUTEX mutex) {
  standin::require_irql(APC_LEVEL, __func__);
  if (std::atomic_ref{mutex->Owner}.exchange(nullptr) != KeGetCurrentThread()) {
    standin::violation("a fast mutex is released by a thread that does not hold it");
  }
  KeLowerIrql(mutex->OldIrql);
  KeSetEvent(&mutex->Free, IO_NO_INCREMENT, FALSE);
}
