// The way to one peer. Links differ only in how bytes move; what they mean is the engine's affair.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/list.h"
#include "engine/limits.h"
#include "engine/regions.h"
#include "engine/timers.h"
#include "engine/window.h"
#include "wire/network_header.h"
#include "wire/packet.h"

namespace anyverbs::engine {

// A WRITE, READ or atomic on an RC queue pair, or one part of a long one. Or, as a SEND, the
// reading of a loan from its sender.
struct OneSided {
  wire::Operation operation = wire::Operation::kWrite;
  std::uint32_t source_qp = 0;
  std::uint32_t destination_qp = 0;
  Segment target;  // All of it, so that a range which is partly wrong changes nothing.
  std::uint32_t path_mtu = 0;
};

// Contiguous memory. Unlike a span, an array of these costs nothing to declare.
struct Piece {
  std::byte* data;
  std::size_t size;
};

// Contiguous pieces of one's own memory, for a shortcut.
class Pieces {
 public:
  void add(std::byte* data, std::size_t size) { pieces_[count_++] = {data, size}; }
  // False if the access is refused, or the bytes are in too many pieces.
  bool collect(const Regions& regions, const Transfer& transfer, std::size_t bytes) {
    return !failed(regions.for_each_piece(transfer, bytes, [this](std::span<std::byte> piece) {
      if (count_ == pieces_.size()) return false;
      add(piece.data(), piece.size());
      return true;
    }));
  }
  std::span<const Piece> all() const { return {pieces_.data(), count_}; }

 private:
  std::array<Piece, kMaxSegments> pieces_;
  std::size_t count_ = 0;
};

// What a shortcut is to do.
struct ShortcutWork {
  std::uint32_t offset = 0;  // Into the target.
  std::uint32_t length = 0;
  std::span<const Piece> local;  // The source of a WRITE, the sink of the rest.
  Atomic atomic;
  std::uint64_t original = 0;  // What the atomic found.
};

// A long copy goes in parts, so that other queue pairs get their turns.
inline constexpr std::uint32_t kShortcutPartBytes = 1U << 20;

inline constexpr std::uint32_t kMostLoansTogether = 8;

enum class Shortcut : std::uint8_t { kNone, kMapped, kKernelCopy };

class Link {
 public:
  struct Traits {
    // Payload bytes per packet between connected queue pairs; zero for their path MTU.
    std::uint32_t packet_payload = 0;
    // Zero if the link loses nothing, and instead refuses packets while it is full.
    std::uint32_t window_bytes = 0;
    // Packets of one size, up to this many bytes, cost little more than one; see batches.cpp.
    std::uint32_t batch_bytes = 0;
    // Reaches this host only, and carries no addresses for connected queue pairs.
    bool local = false;
    // The least of a SEND that is worth lending; see loans.cpp.
    std::uint32_t shortest_loan = ~0U;
  };

  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  const Traits& traits() const { return traits_; }
  const Window& window() const { return window_; }
  bool has_waiters() const { return !room_waiters_.empty() || !window_waiters_.empty(); }

  // Starts a packet and returns where its payload goes, or null if the link is full. The packet is
  // sent only if finish_packet() comes next, and may then wait until the host flushes the link.
  virtual std::byte* start_packet(const wire::Route& route, const wire::Header& header,
                                  std::uint32_t payload_bytes) = 0;
  virtual void finish_packet() = 0;
  // Instead, on a link that reads every byte anyway: fills the payload from registered memory, and
  // finishes. After false the packet is still to be filled.
  virtual bool finish_packet_from(const std::byte* /*source*/) { return false; }

  // Sends up to `count` packets like `first`, each `payload_bytes` further on in `source` and at
  // the peer, if that is cheaper than one by one. Returns how many.
  virtual std::uint32_t send_run(const wire::Route& /*route*/, const wire::Header& /*first*/,
                                 std::uint32_t /*payload_bytes*/, std::uint32_t /*count*/,
                                 const std::byte* /*source*/) {
    return 0;
  }

  // A link with a window has a clock, by which the engine times a few of its round trips. Any other
  // says zero.
  virtual Nanoseconds now() { return 0; }

  // What carries its packets, if it only stands in for that.
  virtual const Link& carrier() const { return *this; }

  // True if the peer is known to be alive and has yet to read what was sent: silence is no loss.
  virtual bool peer_is_behind() { return false; }

  // A shortcut does a one-sided operation without the peer's help. Whenever it cannot, for
  // whatever cause, it answers kNone, and the operation goes as packets to meet its error there.
  virtual bool offers_shortcut(const OneSided& /*operation*/) { return false; }
  virtual Shortcut take_shortcut(const OneSided& /*operation*/, ShortcutWork& /*work*/) {
    return Shortcut::kNone;
  }
  // Whether the peer can probably take a shortcut into our memory, to copy a SEND from there.
  virtual bool takes_loans() { return false; }
  // Copies each of `parts`, which stand in for the target of `loan`, if that is cheaper in one go.
  virtual bool borrow_together(const OneSided& /*loan*/, std::span<const Segment> /*parts*/,
                               std::span<const Piece> /*into*/) {
    return false;
  }

 protected:
  explicit Link(const Traits& traits) : traits_{traits}, window_{traits.window_bytes} {}
  ~Link() = default;

 private:
  friend class Engine;
  friend class Requester;

  Traits traits_;
  Window window_;
  // Two lines, because the packets that would open the window must not queue behind it.
  List<QueuePair> room_waiters_;
  List<QueuePair> window_waiters_;
  Hook<Link> congested_{this};
  Nanoseconds moved_at_ = 0;
  bool moved_ = false;    // A waiter for room has sent since the engine last looked.
  bool stalled_ = false;  // None has for long: datagrams are dropped instead of waiting.
};

}  // namespace anyverbs::engine
