// This process's share in the host's RoCEv2 port.
//
// On Linux one user's processes each bind it, and on Windows just one. The others get their packets
// forwarded over the local link. One of those that have the port also listens on a name, which
// tells the others that the holder is AnyVerbs, and by hanging up, that they should try again.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "os/udp_receiver.h"
#include "soft/inbox.h"
#include "soft/local/hub.h"
#include "soft/roce/probes.h"
#include "soft/roce/steering.h"
#include "wire/icrc.h"

namespace anyverbs::soft::roce {

class Port final : public os::Watcher {
 public:
  Port(std::uint16_t number, os::Poller& poller, Inbox& inbox, local::Hub& hub);
  ~Port();

  // The hub must have a block. kAddressInUse if some other kind of program has the port.
  Status open();
  bool is_open() const { return open_; }
  // Whether we are the one that listens on the name.
  bool leads() const { return leads_; }
  // Until this is false, packets for us may take a detour and so arrive out of order.
  bool settling() const { return steering_.calling(); }
  Steering& steering() { return steering_; }
  // Whether we do without the port because that process, or its user, has it.
  bool is_held_by(const os::PeerIdentity& peer) const {
    return !receiver_ && (holder_.has_user_of(peer) || holder_.has_process_of(peer));
  }
  // Whether, since the last call, more packets for no queue pair have waited than a turn takes.
  bool take_flooded() { return std::exchange(flooded_, false); }
  void note_departure();
  void note_new_block() { steering_.note_stray(); }

  // Negative unless we have the port bound.
  os::Handle::Native socket() const { return receiver_.handle().native(); }
  // Delivers some of what is waiting. False if nothing had come.
  bool receive();

  void tidy(engine::Nanoseconds now);
  engine::Nanoseconds next_deadline() const {
    return std::min(retry_at_, steering_.next_deadline());
  }

  void on_readable() override;

  // For the holder of a port that cannot be shared.
  const os::UdpReceiver& receiver() const { return receiver_; }

  // We have bound the port.
  std::function<void()> on_bound;
  // A packet has come whose IPv4 ID no AnyVerbs would have chosen. The route leads back.
  std::function<void(const wire::Route&)> on_other_implementation;

 private:
  Status join();
  void rejoin();
  bool follow_holder();
  void note_overruns(std::uint32_t total);
  void accept_run(const os::UdpReceiver::Arrival& arrival);
  bool take_probe(const os::UdpReceiver::Arrival& arrival, wire::Bytes datagram);
  void accept(const os::UdpReceiver::Arrival& arrival, const wire::Envelope& envelope,
              std::uint32_t index, wire::Bytes datagram);

  std::uint16_t number_;
  os::Poller& poller_;
  Inbox& inbox_;
  local::Hub& hub_;
  wire::Icrc icrc_;

  bool open_ = false;
  bool leads_ = false;
  bool complained_ = false;
  bool flooded_ = false;
  os::UdpReceiver receiver_;
  os::LocalSocket name_;  // Listening on it, or else connected to it.
  os::PeerIdentity holder_;
  std::uint32_t departures_ = 0;
  engine::Nanoseconds retry_at_ = engine::kNever;
  engine::Nanoseconds retry_pause_ = 0;
  Steering steering_;
  Probes probes_{number_, receiver_};
  alignas(64) std::array<std::byte, os::UdpReceiver::kMaxBytes> buffer_;
};

}  // namespace anyverbs::soft::roce
