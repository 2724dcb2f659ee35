#include <sys/socket.h>

#include "os/identity.h"
#include "os/posix.h"

namespace anyverbs::os {

std::string program_name() { return program_invocation_short_name; }

bool is_trusted(const LocalSocket& caller) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(fd(caller.handle()), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || caller.peer().same_user);
}

}  // namespace anyverbs::os
