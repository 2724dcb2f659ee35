// The requests of `anyverbs relay`; base/relay_protocol.h has their rules.
#pragma once

#include <ntddk.h>

#include <array>
#include <span>

#include "driver/port_keeper.h"
#include "driver/relay_transport.h"

namespace anyverbs::driver {

// Each call needs PASSIVE_LEVEL.
class RelayDevice {
 public:
  RelayDevice(ndk::Provider& provider, PortKeeper& port);

  NTSTATUS open(FILE_OBJECT* file);
  // Does nothing unless `file` is the relay's.
  void close(FILE_OBJECT* file);
  // Closes the relay's file, if there is one, and lets no other open.
  void shut_down();

  // Takes the request, and returns what a dispatch routine should.
  NTSTATUS control(IRP* irp);

 private:
  using Input = std::span<const std::byte>;

  NTSTATUS greet(FILE_OBJECT* file, std::span<std::byte> buffer, std::size_t output_bytes);
  NTSTATUS set_addresses(FILE_OBJECT* file, Input input);
  NTSTATUS deliver(Input batch);
  NTSTATUS check_caller(FILE_OBJECT* file) const;
  // A request that has entered keeps the transport open until it leaves.
  NTSTATUS enter(FILE_OBJECT* file);
  void leave();
  void end_session();

  ndk::Provider& provider_;
  PortKeeper& port_;
  RelayTransport transport_;

  PassiveLock mutex_;  // For all but packets.
  bool shut_ = false;
  std::array<ndk::LocalAddress, relay::kMaxAddresses> addresses_;  // Too large for the stack.

  // These two change under both locks.
  KSPIN_LOCK lock_;
  FILE_OBJECT* relay_ = nullptr;
  bool greeted_ = false;
  std::size_t inside_ = 0;
  KEVENT all_left_;
};

}  // namespace anyverbs::driver
