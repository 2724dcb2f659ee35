#pragma once

#include "socket.h"

namespace anyverbs::preload {

// recvmsg or sendmsg, on a socket that may be diverted. It may change which parts `message` names.
Count transfer(int descriptor, Direction direction, msghdr& message, int flags);

}  // namespace anyverbs::preload
