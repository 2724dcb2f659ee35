#include "ndk/ports.h"

#include <algorithm>
#include <bit>

namespace anyverbs::ndk {
namespace {

constexpr std::uint16_t kFirstEphemeralPort = 49152;
constexpr std::uint16_t kEphemeralPorts = 16384;
constexpr int kTriesForPort = 64;

bool is_on(const LocalAddress& own, std::uint32_t interface_index) {
  return interface_index == 0 || own.interface_index == interface_index;
}

int common_bits(const IpAddress& one, const IpAddress& other) {
  int bits = 0;
  for (std::size_t at = 0; at < one.bytes.size() && bits == static_cast<int>(8 * at); ++at) {
    bits += std::countl_zero(static_cast<std::uint8_t>(one.bytes[at] ^ other.bytes[at]));
  }
  return bits;
}

}  // namespace

void Ports::set_addresses(std::span<const LocalAddress> addresses) {
  address_count_ = std::min(addresses.size(), addresses_.size());
  std::copy_n(addresses.begin(), address_count_, addresses_.begin());
}

const LocalAddress* Ports::find(const IpAddress& address, std::uint32_t interface_index) const {
  for (const LocalAddress& own : addresses()) {
    if (own.address == address && is_on(own, interface_index)) return &own;
  }
  return nullptr;
}

const LocalAddress* Ports::nearest(const IpAddress& peer, std::uint32_t interface_index) const {
  const LocalAddress* best = nullptr;
  for (const LocalAddress& own : addresses()) {
    const bool fits = own.address.is_v4() == peer.is_v4() && is_on(own, interface_index) &&
                      own.address.is_loopback() == peer.is_loopback();
    if (fits && (!best || common_bits(own.address, peer) > common_bits(best->address, peer))) {
      best = &own;
    }
  }
  return best;
}

bool Ports::is_taken(const Endpoint& endpoint) const {
  bool taken = false;
  claims_.for_each([&](const Claim& each) { taken |= each.endpoint.clashes_with(endpoint); });
  return taken;
}

NTSTATUS Ports::claim(Claim& claim) {
  Endpoint& endpoint = claim.endpoint;
  if (!endpoint.address.is_unspecified() && !find(endpoint.address, claim.interface_index)) {
    return STATUS_INVALID_ADDRESS;
  }
  const bool takes_any = endpoint.port == 0;
  for (int tries = takes_any ? kTriesForPort : 1; tries != 0; --tries) {
    if (takes_any)
      endpoint.port = kFirstEphemeralPort + randomness_.next_random() % kEphemeralPorts;
    if (is_taken(endpoint)) continue;
    claims_.push(claim.hook);
    return STATUS_SUCCESS;
  }
  return takes_any ? STATUS_TOO_MANY_ADDRESSES : STATUS_SHARING_VIOLATION;
}

Listener* Ports::listener_for(std::uint64_t service_id, const IpAddress& address) const {
  Listener* found = nullptr;
  claims_.for_each([&](const Claim& each) {
    if (each.listener != nullptr && service_id == kTcpServices + each.endpoint.port &&
        each.endpoint.covers(address) &&
        (each.interface_index == 0 || find(address, each.interface_index) != nullptr)) {
      found = each.listener;
    }
  });
  return found;
}

}  // namespace anyverbs::ndk
