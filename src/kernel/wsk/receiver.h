// Checks the datagrams that Winsock Kernel indicates, and gives their packets to the provider.
#pragma once

#include <array>
#include <atomic>

#include "ndk/provider.h"
#include "wire/icrc.h"
#include "wsk/complaint.h"
#include "wsk/socket_address.h"

namespace anyverbs::wsk {

class Receiver {
 public:
  // Their context is the Receiver. They may run on several processors, and within each other.
  static const WSK_CLIENT_DATAGRAM_DISPATCH kCallbacks;

  Receiver(ndk::Provider& provider, std::uint16_t port, wire::Icrc icrc)
      : provider_{provider}, port_{port}, icrc_{icrc} {}

  bool has_failed() const { return has_failed_; }

 private:
  // Where a datagram that came in pieces is put together. The stack is too small for it.
  struct Room {
    std::atomic<bool> taken = false;
    std::array<std::byte, wire::kMaxDatagramBytes> bytes;
  };

  struct Arrival {
    wire::Route route;
    wire::Bytes bytes;
    Room* room = nullptr;
  };

  static NTSTATUS WSKAPI on_datagrams(void* self, ULONG flags, WSK_DATAGRAM_INDICATION* list);
  void receive(const WSK_DATAGRAM_INDICATION* list);
  bool check(const WSK_DATAGRAM_INDICATION& datagram, Arrival& arrival);
  bool gather(const WSK_BUF& buffer, Arrival& arrival);
  Room* take_room();
  static void release(const Arrival& arrival);

  ndk::Provider& provider_;
  const std::uint16_t port_;
  const wire::Icrc icrc_;
  std::atomic<bool> has_failed_ = false;
  Complaint malformed_;
  Complaint unreadable_;
  Complaint corrupt_;
  std::array<Room, 32> rooms_;
};

}  // namespace anyverbs::wsk
