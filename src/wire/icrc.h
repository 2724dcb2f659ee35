// The invariant CRC that ends every RoCEv2 packet. It covers the IP and UDP headers too.
#pragma once

#include <cstdint>
#include <optional>

#include "wire/bytes.h"
#include "wire/crc32.h"
#include "wire/network_header.h"
#include "wire/packet.h"

namespace anyverbs::wire {

inline constexpr std::uint32_t kMaxDatagramBytes = kMaxHeaderBytes + kMaxRoceMtu + kIcrcBytes;

struct Envelope {
  Route route;
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
};

class Icrc {
 public:
  explicit Icrc(CrcKernel kernel = fastest_crc32_kernel()) : kernel_{kernel} {}

  // `packet` holds at least a BTH. The result follows it on the wire, low byte first.
  std::uint32_t compute(const Envelope& envelope, std::uint16_t ipv4_id, Bytes packet) const;
  // The same, while it fills `payload`, the packet's end, from `source`. There must be no pad.
  std::uint32_t compute_and_fill(const Envelope& envelope, std::uint16_t ipv4_id, Bytes packet,
                                 std::byte* payload, const std::byte* source) const;
  // The same for datagrams of one size that lie end to end, one for each ID; it also stores their
  // ICRCs. Their payloads follow each other in `source`.
  void fill_and_seal_run(const Envelope& envelope, std::span<const std::uint16_t> ipv4_ids,
                         std::byte* datagrams, std::size_t header_bytes, std::size_t payload_bytes,
                         const std::byte* source) const;

  // Checks a UDP payload, ICRC included. A socket hides the IPv4 ID, so if `likely_id` is wrong
  // this asks whether any other ID would do, which leaves a check of 16 bits.
  // Returns the ID that makes it right, if there is one.
  [[nodiscard]] std::optional<std::uint16_t> find_id(const Envelope& envelope,
                                                     std::uint16_t likely_id, Bytes datagram) const;
  [[nodiscard]] bool verify(const Envelope& envelope, std::uint16_t likely_id,
                            Bytes datagram) const {
    return find_id(envelope, likely_id, datagram).has_value();
  }

 private:
  CrcKernel kernel_;
};

}  // namespace anyverbs::wire
