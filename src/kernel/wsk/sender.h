// Seals packets and sends them, from buffers that are all allocated beforehand.
//
// Its thread does what would keep a caller too long at DISPATCH_LEVEL, and what follows from a
// completion: Winsock Kernel is not to be called from a completion routine.
#pragma once

#include <array>
#include <atomic>

#include "ndk/pool.h"
#include "ndk/provider.h"
#include "wire/icrc.h"
#include "wsk/complaint.h"
#include "wsk/socket_address.h"
#include "wsk/thread.h"

namespace anyverbs::wsk {

// The last two may be null.
struct SocketSet {
  WSK_SOCKET* ipv4 = nullptr;
  WSK_SOCKET* ipv6 = nullptr;
  WSK_SOCKET* raw = nullptr;
};

class Sender : public ndk::Pooled {
 public:
  static constexpr std::size_t kBuffers = 256;

  Sender(ndk::Provider& provider, const SocketSet& sockets, std::uint16_t port, wire::Icrc icrc);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  // Waits for the sends in flight, so close the sockets first.
  ~Sender();

  NTSTATUS start();
  // Also after a start that failed. No call on a socket is running once it returns, unless flush()
  // is.
  void stop();
  bool has_failed() const { return has_failed_; }

  // As ndk::Transport's.
  std::byte* reserve(const wire::Route& route, std::uint32_t bytes);
  void commit();
  void flush();

 private:
  static constexpr std::uint32_t kRawHeaderBytes = wire::kIpv4Bytes + wire::kUdpBytes;

  // Winsock Kernel may read any of it until the IRP completes.
  struct Buffer {
    Sender* sender = nullptr;
    Buffer* next = nullptr;
    IRP* irp = nullptr;
    WSK_BUF data{};
    wire::Route route;
    std::uint32_t packet_bytes = 0;
    bool raw = false;
    bool was_refused_raw = false;
    SOCKADDR_INET remote;
    struct {
      CMSGHDR header;
      union {
        IN_PKTINFO ipv4;
        IN6_PKTINFO ipv6;
      };
    } source;
    std::array<std::byte, kRawHeaderBytes + wire::kMaxDatagramBytes> bytes;

    std::byte* packet() { return &bytes[kRawHeaderBytes]; }
    void write_raw_headers(std::uint16_t port);
    ULONG write_source();
  };

  static NTSTATUS NTAPI on_sent(DEVICE_OBJECT*, IRP* irp, void* buffer);
  void work();
  void enqueue(Buffer& buffer);
  Buffer* take_committed(bool is_sending);
  void send_committed(bool is_sending);
  void send(Buffer& buffer);
  void finish(Buffer& buffer, NTSTATUS status);
  void give_back(Buffer& buffer);

  ndk::Provider& provider_;
  const SocketSet sockets_;
  const std::uint16_t port_;
  const wire::Icrc icrc_;
  Buffer* reserved_ = nullptr;  // Under the provider's lock.

  KSPIN_LOCK lock_;
  Buffer* free_ = nullptr;
  Buffer* committed_ = nullptr;
  Buffer** committed_end_ = &committed_;
  bool owes_room_ = false;
  bool sending_ = false;  // One processor sends for all, which keeps the order.

  Thread thread_;
  std::atomic<bool> made_room_ = false;
  std::atomic<bool> handed_over_ = false;  // The thread is the one that is sending.
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> has_failed_ = false;

  enum class Raw : std::uint8_t { kUntried, kWorks, kRefused };
  std::atomic<Raw> raw_;
  // The sends in flight, and one until the destructor.
  std::atomic<std::uint32_t> holds_ = 1;
  KEVENT released_;
  Complaint raw_refused_;
  Complaint unsent_;
  std::array<Buffer, kBuffers> buffers_;
};

}  // namespace anyverbs::wsk
