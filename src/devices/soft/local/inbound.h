// One process's way to one of our blocks of queue pair numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "base/list.h"
#include "os/poller.h"
#include "os/shared_memory.h"
#include "soft/local/control.h"
#include "soft/local/ring.h"

namespace anyverbs::soft::local {

class Hub;

class Inbound final : public os::Watcher {
 public:
  Inbound(Hub& hub, os::LocalSocket socket, std::uint32_t row);
  ~Inbound();

  const os::Handle& handle() const { return socket_.handle(); }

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

  // Returns once the peer is no longer inside a shortcut that it had begun.
  void wait_for_shortcut() const;
  void forget_segment(std::uint32_t id);

  void on_readable() override;

 private:
  static constexpr std::uint32_t kFramesPerTurn = 32;

  Ring& ring() const { return *reinterpret_cast<Ring*>(mapping_.data()); }
  void read_frames(std::uint32_t limit);
  bool handle(const Message& message, const os::Handle& attachment);
  bool greet(const Message& hello, const os::Handle& memory);
  void send_segment(std::uint32_t id);
  void wake();
  void watch_gates(const os::Handle& directory);
  void wait_until_left(auto load_count) const;

  Hub& hub_;
  os::LocalSocket socket_;
  std::uint32_t row_;
  os::Mapping mapping_;
  os::Mapping peers_directory_;
  std::optional<RingReader> reader_;  // After the hello.
  bool has_directory_ = false;
  bool busy_ = false;
  Hook<Inbound> polled_{this};
  std::set<std::uint32_t> segments_sent_;
};

}  // namespace anyverbs::soft::local
