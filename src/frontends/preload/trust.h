#pragma once

#include "lane.h"

namespace anyverbs::preload {

// Whether the far end of `lane` may speak for the far end of the TCP connection `socket`. On this
// host it must be that socket's user. Another host is trusted as a whole.
bool is_peers_lane(const Lane& lane, int socket);

}  // namespace anyverbs::preload
