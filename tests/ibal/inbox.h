#pragma once

#include <complib/cl_types.h>

#include <deque>
#include <stdexcept>

namespace ibal_tests {

// Takes what a callback has to say to the thread that waits for it.
template <class Item>
class Inbox {
 public:
  void put(Item item) {
    AcquireSRWLockExclusive(&lock_);
    items_.push_back(std::move(item));
    WakeAllConditionVariable(&arrived_);
    ReleaseSRWLockExclusive(&lock_);
  }

  Item take() {
    AcquireSRWLockExclusive(&lock_);
    while (items_.empty()) {
      if (SleepConditionVariableSRW(&arrived_, &lock_, kPatienceMs, 0)) continue;
      ReleaseSRWLockExclusive(&lock_);
      throw std::runtime_error{"a callback of IBAL's did not come"};
    }
    Item item = std::move(items_.front());
    items_.pop_front();
    ReleaseSRWLockExclusive(&lock_);
    return item;
  }

  bool is_empty() {
    AcquireSRWLockExclusive(&lock_);
    const bool empty = items_.empty();
    ReleaseSRWLockExclusive(&lock_);
    return empty;
  }

 private:
  static constexpr DWORD kPatienceMs = 60'000;

  SRWLOCK lock_ = SRWLOCK_INIT;
  CONDITION_VARIABLE arrived_ = CONDITION_VARIABLE_INIT;
  std::deque<Item> items_;
};

}  // namespace ibal_tests
