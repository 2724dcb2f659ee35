// IRQL and spin locks. Taking one lock alone touches nothing shared but the lock, so that
// ThreadSanitizer sees no order that the driver did not make.
#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "standin/ledger.h"

namespace standin {
namespace {

struct HeldLock {
  KSPIN_LOCK* lock;
  std::optional<KIRQL> raised_from;
};

thread_local KIRQL current_irql = PASSIVE_LEVEL;
thread_local std::vector<HeldLock> held_locks;

struct LockOrder {
  std::mutex mutex;
  // For each lock, those that have been taken under it.
  std::map<const KSPIN_LOCK*, std::set<const KSPIN_LOCK*>> under;

  bool leads(const KSPIN_LOCK* from, const KSPIN_LOCK* to) {
    return from == to ||
           std::ranges::any_of(under[from], [&](const auto* next) { return leads(next, to); });
  }
  void forget(const KSPIN_LOCK* lock) {
    if (under.erase(lock) == 0) return;
    for (auto& [outer, inner] : under) inner.erase(lock);
  }
};

bool holds(const KSPIN_LOCK* lock) {
  return std::ranges::find(held_locks, lock, &HeldLock::lock) != held_locks.end();
}

void check_order(const KSPIN_LOCK* lock) {
  auto& order = lasting<LockOrder>();
  const std::lock_guard guard{order.mutex};
  for (const HeldLock& outer : held_locks) {
    if (order.under[outer.lock].contains(lock)) continue;
    if (order.leads(lock, outer.lock)) {
      violation("lock order cycle: %p is taken under %p, and has been taken before it",
                static_cast<const void*>(lock), static_cast<void*>(outer.lock));
    } else {
      order.under[outer.lock].insert(lock);
    }
  }
}

void acquire_lock(KSPIN_LOCK* lock, std::optional<KIRQL> raised_from) {
  const std::atomic_ref word{*lock};
  if (holds(lock)) {
    violation("spin lock recursion: this thread already holds %p", static_cast<void*>(lock));
  } else {
    if (!held_locks.empty()) check_order(lock);
    if (word.load(std::memory_order_relaxed) > 1) {
      violation("spin lock %p was not initialised", static_cast<void*>(lock));
      word = 0;
    }
    while (word.exchange(1, std::memory_order_acquire) != 0) std::this_thread::yield();
  }
  held_locks.push_back({lock, raised_from});
}

void release_lock(KSPIN_LOCK* lock, std::optional<KIRQL> lowers_to) {
  const auto held =
      std::ranges::find(held_locks.rbegin(), held_locks.rend(), lock, &HeldLock::lock);
  if (held == held_locks.rend()) {
    violation("spin lock %p is released by a thread that does not hold it",
              static_cast<void*>(lock));
    return;
  }
  if (held->raised_from != lowers_to) {
    violation("spin lock %p is released with another IRQL or routine than it was taken with",
              static_cast<void*>(lock));
  }
  held_locks.erase(std::next(held).base());
  if (!holds(lock)) std::atomic_ref{*lock}.store(0, std::memory_order_release);
}

}  // namespace

void require_irql(KIRQL most, const char* routine) {
  if (current_irql > most) {
    violation("%s is called at IRQL %d, and allows at most %d", routine, current_irql, most);
  }
}

std::size_t spin_locks_held() { return held_locks.size(); }

void forget_locks_in(const void* memory, std::size_t bytes) {
  const auto* begin = static_cast<const KSPIN_LOCK*>(memory);
  const auto* end = begin + bytes / sizeof(KSPIN_LOCK);
  bool held = std::erase_if(held_locks, [&](const HeldLock& one) {
                return std::less_equal{}(begin, one.lock) && std::less{}(one.lock, end);
              }) != 0;
  auto& order = lasting<LockOrder>();
  const std::lock_guard guard{order.mutex};
  for (auto next = order.under.lower_bound(begin); next != order.under.lower_bound(end);) {
    const KSPIN_LOCK* lock = (next++)->first;
    held |= __atomic_load_n(lock, __ATOMIC_RELAXED) == 1;
    order.forget(lock);
  }
  if (held) violation("memory at %p is freed while a spin lock in it is held", memory);
}

}  // namespace standin

KIRQL KeGetCurrentIrql() { return standin::current_irql; }

void KeRaiseIrql(KIRQL irql, PKIRQL old) {
  standin::require_irql(irql, "KeRaiseIrql");
  *old = standin::current_irql;
  standin::current_irql = irql;
}

KIRQL KeRaiseIrqlToDpcLevel() {
  KIRQL old = PASSIVE_LEVEL;
  KeRaiseIrql(DISPATCH_LEVEL, &old);
  return old;
}

void KeLowerIrql(KIRQL irql) {
  if (irql > standin::current_irql) standin::violation("KeLowerIrql would raise the IRQL");
  if (irql < DISPATCH_LEVEL && !standin::held_locks.empty()) {
    standin::violation("the IRQL is lowered to %d while a spin lock is held", irql);
  }
  standin::current_irql = irql;
}

// The stand-in has no DPCs to wait for.
void KeFlushQueuedDpcs() { standin::require_irql(PASSIVE_LEVEL, __func__); }

void KeInitializeSpinLock(PKSPIN_LOCK lock) {
  *lock = 0;
  auto& order = standin::lasting<standin::LockOrder>();
  const std::lock_guard guard{order.mutex};
  order.forget(lock);
  order.under[lock];
}

KIRQL KeAcquireSpinLockRaiseToDpc(PKSPIN_LOCK lock) {
  const KIRQL old = KeRaiseIrqlToDpcLevel();
  standin::acquire_lock(lock, old);
  return old;
}

void KeAcquireSpinLock(PKSPIN_LOCK lock, PKIRQL old) { *old = KeAcquireSpinLockRaiseToDpc(lock); }

void KeReleaseSpinLock(PKSPIN_LOCK lock, KIRQL old) {
  standin::release_lock(lock, old);
  KeLowerIrql(old);
}

void KeAcquireSpinLockAtDpcLevel(PKSPIN_LOCK lock) {
  if (standin::current_irql < DISPATCH_LEVEL) {
    standin::violation("KeAcquireSpinLockAtDpcLevel is called below DISPATCH_LEVEL");
  }
  standin::acquire_lock(lock, std::nullopt);
}

void KeReleaseSpinLockFromDpcLevel(PKSPIN_LOCK lock) { standin::release_lock(lock, std::nullopt); }
