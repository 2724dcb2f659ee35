// This process's end of the local link: its blocks of queue pair numbers, and its rings to and from
// the host's other processes. It reaches its own queue pairs in the same way.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/list.h"
#include "soft/inbox.h"
#include "soft/local/inbound.h"
#include "soft/local/outbound.h"
#include "soft/local/publisher.h"
#include "support/log_limit.h"

namespace anyverbs::soft::local {

class Hub {
 public:
  Hub(os::Poller& poller, Inbox& inbox, Publisher& publisher);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;
  ~Hub();

  Status claim_block();
  // Ours, by row.
  const std::vector<std::uint32_t>& blocks() const { return blocks_; }
  // The size of blocks() for a block that is not ours.
  std::uint32_t row_of(std::uint32_t block) const;
  bool owns(std::uint32_t block) const { return row_of(block) != blocks_.size(); }

  // For the relay. The block is not among blocks(), and all that comes for it goes to `sink`, with
  // its ring if that is another user's.
  using DriverSink = std::function<void(wire::Bytes, const wire::Route&, Inbound* stranger)>;
  Status claim_kernel_block(DriverSink sink);
  void release_kernel_block();
  // Empty unless we have that block.
  const DriverSink& driver() const { return driver_; }

  // Null if no process has the block. It may be retired in the next call of the poller.
  Outbound* find_link(std::uint32_t block);
  // For a connected queue pair. If no process has the block, the link loses every packet.
  Result<std::shared_ptr<Outbound>> hold_link(std::uint32_t block);
  template <class Visit>
  void for_each_link(Visit visit) const {
    for (const auto& [block, link] : outbound_) visit(*link);
  }

  // While a packet is being delivered, its ring, if that is another user's. Otherwise null.
  const Inbound* stranger() const { return stranger_; }

  // False if nothing had come.
  bool receive() {
    bool received = false;
    polled_.for_each([&](Inbound& inbound) { received |= inbound.receive(); });
    return received;
  }
  bool has_unflushed() const { return !unflushed_.empty(); }
  void flush() {
    while (Outbound* const link = unflushed_.pop()) link->flush();
  }

  // Asks peers for doorbells. False if there is something to read already; and a ring that was
  // full must be tried again before sleeping.
  bool announce_sleep();
  // For every millisecond or so while there is traffic, and when next_deadline() has come.
  void tidy(engine::Nanoseconds now);
  engine::Nanoseconds next_deadline() const { return listen_again_at_; }

  // When this returns, no peer still acts on what has been withdrawn from the directory.
  void wait_for_shortcuts() const;
  void forget_segment(std::uint32_t id);

  // Gets each Message::Kind::kPlace. True if it proves that its sender shares the port with us.
  std::function<bool(const Message&)> on_place;
  // Get the contents of Message::Kind::kGroupsChanged and kGroupsKnown.
  std::function<void(std::uint32_t block, std::uint32_t change)> on_groups_changed;
  std::function<void(std::uint32_t block, std::uint32_t change)> on_groups_known;
  // The process that had the block, and to which there was a link, has gone.
  std::function<void(std::uint32_t block)> on_peer_gone;
  // A process that had a link to us has gone.
  std::function<void()> on_caller_gone;
  // What some Passage leads to is about to go.
  std::function<void()> before_unmapping;
  // Whether packets from the wire come to us through that process of another user.
  std::function<bool(const os::PeerIdentity&)> holds_port;
  std::function<bool(const IpAddress&)> is_own_address;

 private:
  friend class Inbound;
  friend class Outbound;
  class Listener;

  Result<std::shared_ptr<Outbound>> connect(std::uint32_t block);
  Status listen(std::uint32_t block, std::uint32_t row);
  void accept(const Listener& listener);
  void retire(Outbound& link);
  void remove(Inbound& inbound);
  void limit_silent_callers();
  bool admit_caller(const os::PeerIdentity& peer);
  Status make_room_for(const os::PeerIdentity& peer);

  os::Poller& poller_;
  Inbox& inbox_;
  Publisher& publisher_;

  List<Inbound> polled_;
  List<Inbound> silent_;  // Those that have yet to say hello, oldest first.
  const Inbound* stranger_ = nullptr;
  LogLimit complaints_;
  List<Outbound> unflushed_;
  List<Outbound> full_;

  std::vector<std::uint32_t> blocks_;
  std::vector<std::unique_ptr<Listener>> listeners_;
  DriverSink driver_;
  engine::Nanoseconds listen_again_at_ = engine::kNever;
  std::unordered_map<const Inbound*, std::unique_ptr<Inbound>> inbound_;
  std::unordered_map<std::uint32_t, std::shared_ptr<Outbound>> outbound_;
  std::vector<std::shared_ptr<Outbound>> retired_;  // Until no queue pair waits for them.
};

}  // namespace anyverbs::soft::local
