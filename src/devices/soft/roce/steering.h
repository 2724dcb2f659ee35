// Has the system give each packet straight to the process that it concerns, among those that share
// the port. A packet that goes astray is forwarded, but only by a process that is running.
//
// The system tells nobody their place in the group. So whoever sees the need holds a roll call: it
// sends a probe to each place, the process there answers over the local link with its blocks and
// services, and the caller installs the rules. Each then checks that its own packets reach it.
// Nobody is in charge, so nobody's exit or pause stops the others.
#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <vector>

#include "os/udp_receiver.h"
#include "soft/local/hub.h"

namespace anyverbs::soft::roce {

class Steering {
 public:
  // For a group that has had no roll call.
  static os::UdpReceiver::Steering first_rules();

  Steering(std::uint16_t port, const os::UdpReceiver& receiver, local::Hub& hub);

  void call_roll();
  bool calling() const { return deadline_ != engine::kNever; }
  // Packets for other processes keep coming here.
  void note_stray() { stray_seen_ = true; }
  // Some process has gone. If it had a place, the last one has moved there, and that one's packets
  // may now go to a process that is stopped and will not notice.
  void note_departure();

  // The ids on which this process listens for connection requests.
  void add_service(std::uint64_t service_id);
  void remove_service(std::uint64_t service_id);

  // False if the datagram is no probe.
  bool take_probe(wire::Bytes datagram, const IpAddress& source);

  void tidy(engine::Nanoseconds now);
  engine::Nanoseconds next_deadline() const {
    return calling() ? deadline_ : has_late_answers_ ? 0 : std::min(recall_at_, check_at_);
  }

 private:
  using Rules = std::vector<os::UdpReceiver::Steering::Rule>;

  void answer(std::uint32_t call, std::uint32_t place, std::uint32_t caller);
  bool take_answer(const local::Message& answer);
  void recall_after(engine::Nanoseconds pause);
  void finish(engine::Nanoseconds now);
  void install();
  void check(engine::Nanoseconds now);

  std::uint16_t port_;
  const os::UdpReceiver& receiver_;
  local::Hub& hub_;

  std::multiset<std::uint32_t> services_;
  std::deque<std::uint32_t> former_services_;  // Their requests may still be repeated.

  std::uint32_t call_ = 0;
  std::uint32_t last_call_answered_ = 0;
  Rules block_rules_;
  Rules id_rules_;
  Rules service_rules_;
  Rules former_service_rules_;
  std::uint64_t places_heard_ = 0;
  std::uint32_t own_place_ = 0;
  bool newest_ = false;  // Nobody has a later place, so we know how many answers to expect.
  bool has_late_answers_ = false;
  engine::Nanoseconds deadline_ = engine::kNever;

  engine::Nanoseconds check_at_ = engine::kNever;
  bool check_is_out_ = false;
  std::uint32_t failed_checks_ = 0;

  bool has_company_ = false;
  engine::Nanoseconds recall_at_ = engine::kNever;
  bool stray_seen_ = false;
  engine::Nanoseconds last_call_at_ = 0;
  engine::Nanoseconds pause_ = 0;
};

}  // namespace anyverbs::soft::roce
