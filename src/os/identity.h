// Who this process is, and who calls it.
#pragma once

#include <string>

#include "os/local_socket.h"

namespace anyverbs::os {

// The name of this program's file, without its folder.
std::string program_name();

// Whether the peer is this user's or root's, and so could read this process's memory anyway.
// On Windows it is false until the peer has sent something.
bool is_trusted(const LocalSocket& caller);

}  // namespace anyverbs::os
