// What a direct build (anyverbs/direct/select.h) asks of the list of devices.
#pragma once

#include "support/device_choice.h"

namespace anyverbs::verbs {

// False if the process has code that is built for another kind alone.
bool may_list(DeviceKind kind);
// A direct build for another kind that is loaded after this is refused.
void note_listed(DeviceKind kind);

}  // namespace anyverbs::verbs
