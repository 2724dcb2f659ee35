#pragma once

#include <windows.h>

#include <new>

namespace anyverbs::frontend {

// Holds the front end's one lock for control calls and event handlers. A thread may take it again.
// Posting and polling take it only in IBAL's callbacks.
class Control {
 public:
  Control();
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control();
};

// The body of every call but posting and polling.
template <class Status, class Body>
Status under_control(Status if_out_of_memory, Body body) noexcept {
  try {
    const Control control;
    return body();
  } catch (const std::bad_alloc&) {
    return if_out_of_memory;
  }
}

// For one object. Take it after Control, if both are needed.
class Mutex {
 public:
  void lock() { AcquireSRWLockExclusive(&lock_); }
  void unlock() { ReleaseSRWLockExclusive(&lock_); }

  // Lets go of the mutex meanwhile, and may return early.
  void await(CONDITION_VARIABLE& condition, DWORD milliseconds) {
    SleepConditionVariableSRW(&condition, &lock_, milliseconds, 0);
  }

 private:
  SRWLOCK lock_ = SRWLOCK_INIT;
};

}  // namespace anyverbs::frontend
