// A UDP socket that talks to one port of one host, for `anyverbs doctor`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/ip_address.h"
#include "base/result.h"
#include "os/handle.h"

namespace anyverbs::os {

class UdpCall {
 public:
  enum class Heard : std::uint8_t { kNothing, kAnswer, kPortClosed, kRejected };

  // Sends nothing. kUnreachable if there is no route.
  static Result<UdpCall> open(const IpAddress& address, std::uint16_t port, std::uint32_t scope);
  // How large a receive buffer the system grants to a socket that asks for `wanted`.
  static Result<std::size_t> granted_receive_buffer(int wanted);

  const IpAddress& own_address() const { return own_address_; }
  std::uint16_t own_port() const { return own_port_; }

  // kNothing, unless this host refuses it or an earlier one has been refused.
  Heard send(std::span<const std::byte> bytes) const;
  // Does not wait. An answer is a datagram that fills `bytes`.
  Heard receive(std::span<std::byte> bytes) const;

 private:
  Handle socket_;
  IpAddress own_address_;
  std::uint16_t own_port_ = 0;
};

}  // namespace anyverbs::os
