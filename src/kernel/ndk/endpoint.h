#pragma once

#include <optional>

#include "ndk/provider.h"

namespace anyverbs::ndk {

// An address and a port.
struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;
  std::uint32_t scope = 0;

  // Nothing if the family is unknown, or `bytes` is too few for it.
  static std::optional<Endpoint> from(const SOCKADDR* given, ULONG bytes);
  // As NDKPI's calls for an address do.
  NTSTATUS give(SOCKADDR* into, ULONG* bytes) const;

  bool operator==(const Endpoint&) const = default;
  bool covers(const IpAddress& other) const {
    return address == other || (address.is_unspecified() && address.is_v4() == other.is_v4());
  }
  bool clashes_with(const Endpoint& other) const {
    return port == other.port && (covers(other.address) || other.covers(address));
  }
};

}  // namespace anyverbs::ndk
