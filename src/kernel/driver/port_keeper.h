// Holds the RoCEv2 port through Winsock Kernel whenever no relay does.
#pragma once

#include <ntddk.h>

#include <cstdint>

#include "driver/nt.h"
#include "ndk/provider.h"
#include "wsk/sockets.h"

namespace anyverbs::driver {

// Each call needs PASSIVE_LEVEL. Without start(), the others do nothing.
class PortKeeper {
 public:
  explicit PortKeeper(ndk::Provider& provider);

  // A port that cannot be had is no failure: a thread goes on trying.
  NTSTATUS start(std::uint16_t port);
  void stop();

  // The port is free when this returns.
  void give_up();
  void take_again();

 private:
  static void NTAPI run(void* self);
  // These two are called under the mutex, once there is a thread. True if it is worth trying again.
  bool try_to_take();
  void release();

  ndk::Provider& provider_;
  std::uint16_t port_ = 0;
  void* thread_ = nullptr;
  KEVENT changed_;

  PassiveLock mutex_;
  wsk::Sockets* sockets_ = nullptr;
  NTSTATUS last_status_ = STATUS_SUCCESS;
  bool wanted_ = true;
  bool stopping_ = false;
};

}  // namespace anyverbs::driver
