// What the parts of the stand-in share.
#pragma once

#include <cstring>
#include <functional>
#include <string>

#include "standin/control.h"

namespace standin {

// Never destroyed, since a thread that a test leaks may outlive main().
template <class State>
State& lasting() {
  static State& state = *new State;
  return state;
}

[[gnu::format(printf, 1, 2)]] void violation(const char* format, ...);
// A violation if this thread is above `most`.
void require_irql(KIRQL most, const char* routine);

// Counts an allocation. False if it is the one to fail.
bool may_allocate();
void track(Kind kind, const void* thing, std::string description);
// False if it was not live.
bool untrack(Kind kind, const void* thing);
bool is_tracked(Kind kind, const void* thing);

// Gives `object` its first reference. `release` runs when the last has gone.
void add_object(void* object, const char* description, std::function<void()> release);
HANDLE add_handle(void* object);

// For memory that is about to be freed.
void forget_locks_in(const void* memory, std::size_t bytes);

bool is_in_completion_routine();

// Allocates as IoAllocateIrp does, but cannot fail.
IRP* make_irp(CCHAR stack_size);

}  // namespace standin
