// The link to the process that owns one block of queue pair numbers.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "base/list.h"
#include "engine/link.h"
#include "os/poller.h"
#include "soft/local/control.h"
#include "soft/local/ring.h"
#include "soft/local/shortcuts.h"

namespace anyverbs::soft::local {

class Hub;

class Outbound final : public engine::Link, public os::Watcher {
 public:
  // kUnreachable if no process has the block.
  static Result<std::shared_ptr<Outbound>> connect(Hub& hub, std::uint32_t block);

  // With no socket it loses all packets, as it does once the peer has gone.
  Outbound(Hub& hub, std::uint32_t block, os::LocalSocket socket, os::Mapping ring);
  ~Outbound();

  std::uint32_t block() const { return block_; }
  bool connected() const { return static_cast<bool>(socket_); }
  void disconnect();
  const os::PeerIdentity& peer() const { return peer_; }
  // Whether `caller` is the process at the other end; or, where no process ids are visible, of its
  // user. A process may change its user, but once it has gone its id may pass to anyone.
  bool leads_to(const os::PeerIdentity& caller) const {
    return caller.process == peer_.process &&
           (caller.has_user_of(peer_) || (caller.process != 0 && connected()));
  }

  // Passes on a packet from the wire, unless the ring is full.
  bool forward(const wire::Route& route, wire::Bytes packet);
  void tell(const Message& message) const { send(socket_, message); }
  void flush();
  void announce_sleep() { local::announce_sleep(ring().writer_sleeps); }

  std::byte* start_packet(const wire::Route& route, const wire::Header& header,
                          std::uint32_t payload_bytes) override;
  void finish_packet() override;
  bool peer_is_behind() override;
  bool offers_shortcut(const engine::OneSided& operation) override {
    return shortcuts_ && shortcuts_->offers(operation);
  }
  engine::Shortcut take_shortcut(const engine::OneSided& operation,
                                 engine::ShortcutWork& work) override {
    return shortcuts_ ? shortcuts_->take(operation, work) : engine::Shortcut::kNone;
  }
  bool takes_loans() override { return shortcuts_ && shortcuts_->copies_in_kernel(); }
  bool borrow_together(const engine::OneSided& loan, std::span<const engine::Segment> parts,
                       std::span<const engine::Piece> into) override {
    return shortcuts_ && shortcuts_->borrow_together(loan, parts, into);
  }
  // For operations like `example` that will hold our gate number `gate`.
  std::optional<Passage> open_passage(const engine::OneSided& example, std::uint32_t gate);
  // The peer then no longer waits at the gate for what we do to others.
  void close_passage(std::uint32_t gate);

  void on_readable() override;

 private:
  Ring& ring() const { return *reinterpret_cast<Ring*>(mapping_.data()); }
  std::byte* reserve(const wire::Route* route, std::uint32_t packet_bytes, bool urgent);
  void note_gate_use(Use use);
  bool handle(const Message& message, const os::Handle& attachment);

  Hub& hub_;
  std::uint32_t block_;
  os::LocalSocket socket_;
  const os::PeerIdentity peer_ = socket_.peer();
  os::Mapping mapping_;
  RingWriter writer_;
  std::uint32_t consumed_when_asked_ = 0;
  bool has_sent_gates_ = false;
  std::array<std::uint32_t, Directory::kGates> passages_at_gate_{};
  Hook<Outbound> unflushed_{this};
  Hook<Outbound> full_{this};
  std::optional<Shortcuts> shortcuts_;
};

}  // namespace anyverbs::soft::local
