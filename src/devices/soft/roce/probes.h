// Serves `anyverbs doctor`, as support/probe.h describes.
#pragma once

#include "engine/timers.h"
#include "os/local_socket.h"
#include "os/udp_receiver.h"
#include "support/probe.h"
#include "wire/bytes.h"

namespace anyverbs::soft::roce {

class Probes {
 public:
  Probes(std::uint16_t port, const os::UdpReceiver& receiver) : port_{port}, receiver_{receiver} {}

  // False if the datagram is no doctor's.
  bool take(const os::UdpReceiver::Arrival& arrival, wire::Bytes datagram);

 private:
  // False if none is running.
  bool tell_doctor(const probe::Sighting& sighting);
  void report(const os::UdpReceiver::Arrival& arrival, std::uint64_t nonce, std::size_t bytes);
  void echo(const os::UdpReceiver::Arrival& arrival, std::uint64_t nonce, std::size_t bytes) const;

  std::uint16_t port_;
  const os::UdpReceiver& receiver_;
  os::LocalSocket doctor_;
  engine::Nanoseconds period_ends_at_ = 0;
  std::uint32_t allowance_ = 0;
};

}  // namespace anyverbs::soft::roce
