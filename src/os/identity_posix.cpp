#include <cerrno>

#include "os/identity.h"

namespace anyverbs::os {

std::string program_name() { return program_invocation_short_name; }

bool is_trusted(const LocalSocket& caller) {
  const PeerIdentity peer = caller.peer();
  return peer.same_user || peer.is_root();
}

}  // namespace anyverbs::os
