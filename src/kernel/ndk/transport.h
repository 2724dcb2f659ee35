// How the provider's packets come and go. Here a packet runs from its BTH to the end of its padded
// payload: the ICRC is the transport's affair.
#pragma once

#include <cstddef>
#include <cstdint>

#include "wire/network_header.h"

namespace anyverbs::ndk {

// One of the host's own.
struct LocalAddress {
  IpAddress address;
  std::uint32_t interface_index = 0;
  std::uint32_t roce_mtu = 1024;  // A power of two, from 256 to 4096.
};

// Unless it says otherwise, each is called at DISPATCH_LEVEL under the provider's lock, and must
// not call the provider.
class Transport {
 public:
  // Room for a packet, which stays the caller's until commit() or the next reserve(). After null,
  // the transport owes a call of Provider::on_room().
  virtual std::byte* reserve(const wire::Route& route, std::uint32_t bytes) = 0;
  virtual void commit() = 0;
  // Sends what has been committed, in order. It is called without the lock, at DISPATCH_LEVEL or
  // below, and perhaps on several processors at once.
  virtual void flush() = 0;

  // A listener on a port of RDMA_PS_TCP has begun or ended. The address may be a wildcard:
  // IpAddress::v4({}) for IPv4, IpAddress{} for IPv6. A flush() follows.
  virtual void on_listener(const IpAddress& /*address*/, std::uint16_t /*port*/, bool /*listens*/) {
  }

 protected:
  ~Transport() = default;
};

}  // namespace anyverbs::ndk
