// How a stream's bytes and signals look on a queue pair. Everything else is the Connection's.
#pragma once

#include <optional>

#include "sockets/addresses.h"
#include "sockets/options.h"
#include "sockets/queues.h"
#include "sockets/stream/inbound.h"

namespace anyverbs::sockets {

// Flow control: a window of messages in each direction. Only differences matter.
class Credits {
 public:
  std::uint32_t sent() const { return sent_; }
  std::int32_t to_send() const { return static_cast<std::int32_t>(limit_ - sent_); }
  void spend() { ++sent_; }
  void set_limit(std::uint32_t limit) { limit_ = limit; }

  std::uint32_t received() const { return received_; }
  // What the peer may still send, at most.
  std::int32_t peers() const { return static_cast<std::int32_t>(granted_ - received_); }
  // False if the peer had no credit for it.
  bool take_arrival() { return static_cast<std::int32_t>(granted_ - received_++) > 0; }
  // Whether the peer is down to half of `window`, and should hear of more.
  bool run_low(std::uint32_t window) const {
    return window != 0 && peers() <= static_cast<std::int32_t>(window / 2);
  }
  // Credit that was given is never taken back. Returns the peer's limit.
  std::uint32_t grant(std::uint32_t window) {
    if (peers() < static_cast<std::int32_t>(window)) granted_ = received_ + window;
    return granted_;
  }

 private:
  std::uint32_t sent_ = 0;
  std::uint32_t limit_ = 0;
  std::uint32_t received_ = 0;
  std::uint32_t granted_ = 0;
};

class Protocol {
 public:
  enum class Signal : std::uint8_t {
    kNone,
    kFinished,  // No more bytes will follow.
    kClosed,    // Nor will any be read.
    kMissed,    // As kClosed, and bytes of ours have come too late.
    kReset,
    kKeepAlive,
    kViolation,  // What came breaks the protocol.
  };
  using Greeting = std::vector<std::byte>;

  // Bytes leave this many requests free, for credits and signals.
  static constexpr std::uint32_t kSpareRequests = 6;

  virtual ~Protocol() = default;

  virtual Queues::Shape shape(const ibv_device_attr& limits) const = 0;
  virtual void attach(Queues& queues) { queues_ = &queues; }

  // The private data of a request or of its reply. The second is false for one that is not ours.
  virtual Greeting greeting(bool is_reply) = 0;
  virtual bool take_greeting(std::span<const std::byte> greeting, bool is_reply, Place& peer) = 0;
  // The connection is established, with a peer that is on this host or not.
  virtual void start(bool /*is_local*/) {}

  // How many bytes one send() can take now.
  virtual std::size_t room() const = 0;
  virtual void send(Cursor& from, std::size_t bytes) = 0;
  // False if it must wait.
  virtual bool send(Signal signal) = 0;
  virtual Signal on_message(const ibv_wc& completion, std::span<const std::byte> bytes) = 0;
  // Tells the peer of room that has come free, if that is due.
  virtual void give_credit() = 0;
  // Whether the peer can send no more until the ring is read or emptied.
  virtual bool ring_is_full() const { return false; }
  // Whether the side that closes first must stay until the other has finished too.
  virtual bool closes_together() const { return false; }

  // riomap, riounmap and riowrite.
  virtual void map(std::span<std::byte> /*memory*/, bool /*writable*/, std::uint64_t /*offset*/) {
    throw Failure{EOPNOTSUPP};
  }
  virtual void unmap(std::span<std::byte> /*memory*/) { throw Failure{EOPNOTSUPP}; }
  virtual Count write(Cursor& /*from*/, std::uint64_t /*offset*/) { return -EOPNOTSUPP; }

 protected:
  Protocol(const Options& options, Inbound& inbound) : options_{options}, inbound_{inbound} {}

  Queues& queues() const { return *queues_; }
  // The most that may be staged for a message that takes `requests`. Filling each scrap that comes
  // free would cut a stream into ever smaller messages.
  std::size_t staging_room(std::uint32_t requests) const {
    const std::size_t room = queues_->room();
    const bool is_worth_it = room >= queues_->shape().staging_bytes / 4;
    return is_worth_it && queues_->free_requests() >= kSpareRequests + requests ? room : 0;
  }

  const Options& options_;
  Inbound& inbound_;
  Credits credits_;

 private:
  Queues* queues_ = nullptr;
};

// What a receive buffer may grow to, like the top of Linux's tcp_rmem.
inline constexpr std::size_t kMostKeptBytes = 6 << 20;

std::unique_ptr<Protocol> make_rsockets_protocol(const Options& options, Inbound& inbound);
std::unique_ptr<Protocol> make_sdp_protocol(const Options& options, Inbound& inbound);

// SDP's service ids are this plus the port.
inline constexpr std::uint64_t kSdpServices = 0x1'0000;

}  // namespace anyverbs::sockets
