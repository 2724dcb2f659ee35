// One process's way to one of our blocks of queue pair numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "base/list.h"
#include "engine/queue_pair.h"
#include "os/poller.h"
#include "os/shared_memory.h"
#include "soft/local/control.h"
#include "soft/local/publisher.h"
#include "soft/local/ring.h"

namespace anyverbs::soft::local {

class Hub;

class Inbound final : public os::Watcher {
 public:
  Inbound(Hub& hub, os::LocalSocket socket, std::uint32_t row);
  ~Inbound();

  const os::Handle& handle() const { return socket_.handle(); }
  // Known after the hello.
  const os::PeerIdentity& peer() const { return peer_; }
  // Whether it may pass on packets from the wire, and so speak under any address.
  bool forwards() const;
  // For another user's packet. The queue pair may be null.
  bool admits(const wire::Header& header, const engine::QueuePair* qp, const wire::Route* route);

  // Delivers some of what is in the ring. False if that was nothing.
  bool receive() {
    if (!reader_->has_frame()) return false;
    read_frames(kFramesPerTurn);
    return true;
  }
  void return_room();
  // False if there is something to read already.
  bool announce_sleep();
  // Stops being polled, if nothing has come since the last call. A doorbell ends that.
  void rest_if_idle();

  // Returns once the peer is no longer inside a shortcut that it had begun with what is withdrawn.
  void wait_for_shortcut(const Withdrawal& withdrawal) const;
  void forget_segment(std::uint32_t id);

  void on_readable() override;

 private:
  friend class Hub;

  static constexpr std::uint32_t kFramesPerTurn = 32;

  Ring& ring() const { return *reinterpret_cast<Ring*>(mapping_.data()); }
  void read_frames(std::uint32_t limit);
  void read_strangers_frames(std::uint32_t limit);
  void read_drivers_frames(std::uint32_t limit);
  void read_records(std::uint32_t limit, auto deliver);
  bool refuse(const char* what);
  bool handle(const Message& message, const os::Handle& attachment);
  bool greet(const Message& hello, const os::Handle& memory);
  void send_segment(std::uint32_t id);
  void wake();
  void watch_gates(const os::Handle& directory);
  void wait_until_left(auto load_count, auto matters) const;

  Hub& hub_;
  os::LocalSocket socket_;
  std::uint32_t row_;
  os::Mapping mapping_;
  os::Mapping peers_directory_;
  std::optional<RingReader> reader_;  // After the hello.
  os::PeerIdentity peer_;
  bool shares_port_ = false;
  IpAddress own_address_ = IpAddress::v4({127, 0, 0, 1});  // The last source that proved to be one.
  bool ordinary_ = false;  // It is our user's, and leads to our own queue pairs.
  bool has_directory_ = false;
  bool busy_ = false;
  Hook<Inbound> polled_{this};
  Hook<Inbound> silent_{this};
  std::set<std::uint32_t> segments_sent_;
};

}  // namespace anyverbs::soft::local
