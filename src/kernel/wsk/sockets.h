// RoCEv2 through Winsock Kernel, for a host where no program has the port.
#pragma once

#include <cstdint>

#include "ndk/provider.h"
#include "ndk/transport.h"

namespace anyverbs::wsk {

// Its own calls need PASSIVE_LEVEL, and are not for callbacks.
class Sockets : public ndk::Transport {
 public:
  // Takes `port` on every address, and from then on gives `provider` its packets and the host's
  // addresses. The caller attaches it. STATUS_NOT_IMPLEMENTED means that the system has no UDP for
  // drivers, as under Wine. The caller logs a failure, since it may be trying again and again.
  static NTSTATUS open(ndk::Provider& provider, std::uint16_t port, Sockets*& opened);
  // Whether a socket has stopped working for good, and so all must be closed.
  virtual bool has_failed() const = 0;
  // Detach it first. Once this returns it is freed, and no call of the provider is running.
  virtual void close() = 0;

 protected:
  ~Sockets() = default;
};

}  // namespace anyverbs::wsk
