// What the files that replace the C library's functions share. Each function sends a descriptor
// that is not ours straight on, with no lock and no further system call.
#pragma once

#include "hand_over.h"
#include "interpose/interpose.h"
#include "socket.h"

namespace anyverbs::preload {

// A Count as C expects it.
inline long returned(Count result) {
  return result >= 0 ? result : interpose::failure<long>(static_cast<int>(-result));
}

// Calls `visit` with the lock, if the descriptor is such a one of ours.
template <class Kind = Socket>
void with(int descriptor, auto visit) {
  if (!Registry::claims(descriptor)) return;
  const Entered entered;
  if (const std::shared_ptr<Kind> found = Registry::find<Kind>(descriptor)) visit(*found);
}

}  // namespace anyverbs::preload

// What the checking versions of functions call, when a buffer is too short.
extern "C" [[noreturn]] void __chk_fail();
