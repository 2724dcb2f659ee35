// The provider's packets, on their way to the relay's pending fetches.
#pragma once

#include <ntddk.h>

#include "driver/outbox.h"
#include "ndk/provider.h"

namespace anyverbs::driver {

class RelayTransport final : public ndk::Transport {
 public:
  explicit RelayTransport(ndk::Provider& provider);

  // False if there is no room. The other calls are for between this and close().
  [[nodiscard]] bool open();
  // Cancels the fetches. No other call may be running.
  void close();

  // Takes the request, which has room for a batch, and returns what a dispatch routine should.
  NTSTATUS fetch(IRP* irp);

  std::byte* reserve(const wire::Route& route, std::uint32_t bytes) override;
  void commit() override;
  void flush() override;
  void on_listener(const IpAddress& address, std::uint16_t port, bool listens) override;

 private:
  static void NTAPI on_cancel(DEVICE_OBJECT* device, IRP* irp);
  // Under the lock. Null if none waits.
  IRP* oldest_fetch();
  // False if there was nothing to do.
  bool answer_a_fetch();

  ndk::Provider& provider_;
  KSPIN_LOCK lock_;
  LIST_ENTRY fetches_;
  Outbox* outbox_ = nullptr;
  bool owes_room_ = false;
  bool lost_a_notice_ = false;
  // One caller answers for all. That keeps the order, and stops on_room() and flush() recursing.
  bool answering_ = false;
};

}  // namespace anyverbs::driver
