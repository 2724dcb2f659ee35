// Holds the RoCEv2 port through Winsock Kernel whenever no relay does.
#pragma once

#include <ntddk.h>

#include <cstdint>

#include "driver/nt.h"
#include "ndk/provider.h"
#include "wsk/sockets.h"
#include "wsk/thread.h"

namespace anyverbs::driver {

// Each call needs PASSIVE_LEVEL. Without start(), the others do nothing.
class PortKeeper {
 public:
  explicit PortKeeper(ndk::Provider& provider) : provider_{provider} {}

  // A port that cannot be had is no failure: a thread goes on trying. It also replaces sockets
  // that have stopped working.
  NTSTATUS start(std::uint16_t port);
  void stop();

  // The port is free when this returns.
  void give_up();
  void take_again();

 private:
  void run();
  // These two are called under the mutex, once there is a thread. True if it is worth looking
  // again.
  bool try_to_take();
  void release();

  ndk::Provider& provider_;
  std::uint16_t port_ = 0;
  wsk::Thread thread_;

  PassiveLock mutex_;
  wsk::Sockets* sockets_ = nullptr;
  NTSTATUS last_status_ = STATUS_SUCCESS;
  bool wanted_ = true;
  bool stopping_ = false;
};

}  // namespace anyverbs::driver
