#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/ip_address.h"
#include "base/result.h"
#include "os/handle.h"

namespace anyverbs::os {

// Sends from one address, with DF set.
class UdpSender {
 public:
  static constexpr std::uint32_t kMaxSegments = 64;
  static constexpr std::uint32_t kMaxBytes = 65'000;

  struct Target {
    IpAddress address;
    std::uint16_t port = 0;
    std::uint32_t scope = 0;
    std::uint8_t traffic_class = 0;
    std::uint8_t hop_limit = 0;  // Zero for the system's default.
  };
  enum class Sent : std::uint8_t {
    kYes,
    kNotTogether,  // The datagrams must be sent one by one.
    kTooLong,      // For the path's MTU.
    kNoRoute,
    kNo,
  };

  struct Options {
    bool loop;  // Multicast reaches this host's sockets too.
    bool raw;   // A raw socket may be used where that is the only way to choose IPv4 IDs.
  };

  // Multicast leaves by the interface `scope`.
  static Result<UdpSender> open(const IpAddress& source, std::uint32_t scope, Options options = {});
  std::uint16_t port() const { return port_; }

  // The IPv4 ID of a datagram, by its place in one call. Always less than kMaxSegments.
  std::uint16_t ipv4_id(std::uint32_t index) const {
    return static_cast<std::uint16_t>(first_id_ + index * id_step_);
  }
  // False if the system sets IDs of its own, which we cannot learn.
  bool knows_ipv4_ids() const { return first_id_ != 0 || id_step_ != 0; }

  // Cuts `bytes` into datagrams of `segment_bytes`, of which the last may be shorter. May wait
  // briefly for the interface to drain.
  Sent send(const Target& target, std::span<const std::byte> bytes,
            std::uint32_t segment_bytes) const;

 private:
  Handle socket_;
  std::uint16_t port_ = 0;
  std::uint8_t first_id_ = 0;
  std::uint8_t id_step_ = 0;
  mutable std::uint8_t unicast_hop_limit_ = 0;  // What the socket is set to.
  mutable std::uint8_t traffic_class_ = 0;
};

}  // namespace anyverbs::os
