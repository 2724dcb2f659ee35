// The descriptors of our own libraries. They keep to high numbers, and the program cannot close
// them. None of this takes a lock.
#pragma once

#include "os/descriptor_guard_posix.h"

namespace anyverbs::preload {

bool is_own_descriptor(int descriptor);
// The lowest of ours from `first` to `last`, or -1.
int first_own_descriptor(unsigned first, unsigned last);
// Whether the program can spare the descriptors of another lane.
bool has_descriptors_to_spare();

}  // namespace anyverbs::preload
