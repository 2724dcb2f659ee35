// Giving TCP connections back to the kernel, before they go where we cannot follow.
#pragma once

#include "registry.h"

namespace anyverbs::preload {

// For code that does not call us: stdio, splice, another program. Any descriptor will do. The lock
// is free for a while, until the peer has answered.
void hand_over(Entered& entered, int descriptor);
inline void hand_over(int descriptor) {
  if (!Registry::claims(descriptor)) return;
  Entered entered;
  hand_over(entered, descriptor);
}

// Before another program is started, and before this one is replaced.
void hand_over_inheritable();
void before_exec();
// For an end that runs no destructor.
void before_quick_exit();

void watch_forks();

}  // namespace anyverbs::preload
