#include "wire/icrc.h"

#include <algorithm>
#include <array>
#include <utility>

namespace anyverbs::wire {
namespace {

constexpr std::uint32_t kIdOffset = 4;

// The ICRC starts with eight bytes of ones, where InfiniBand has its local route header.
constexpr std::uint32_t kStartState = crc_multiply(~0U, crc_power(kCrcX, 32));

// x^(-8 * step * n): multiplying by it undoes the CRC's progress over step * n bytes.
template <std::size_t kCount>
constexpr std::array<std::uint32_t, kCount> rewinders(std::uint32_t step) {
  constexpr std::uint32_t kInverseX = kCrcPolynomial << 1 | 1;
  std::array<std::uint32_t, kCount> powers{};
  for (std::uint32_t n = 0; n < kCount; ++n) powers[n] = crc_power(kInverseX, 8 * step * n);
  return powers;
}

std::uint32_t rewind(std::uint32_t state, std::size_t bytes) {
  static constexpr auto kFine = rewinders<64>(1);
  static constexpr auto kCoarse =
      rewinders<(kIpv4Bytes + kUdpBytes + kMaxDatagramBytes) / 64 + 1>(64);
  return crc_multiply(crc_multiply(state, kFine[bytes % 64]), kCoarse[bytes / 64]);
}

using Headers = std::array<std::byte, kIpv6Bytes + kUdpBytes + kMaxHeaderBytes>;

// Writes the headers up to the BTH as the ICRC sees them, and returns their end.
[[gnu::always_inline]] inline std::byte* mask_headers(const Envelope& envelope,
                                                      std::uint16_t ipv4_id, Bytes packet,
                                                      Headers& headers) {
  const Route& route = envelope.route;
  const std::uint64_t udp_bytes = kUdpBytes + packet.size() + kIcrcBytes;
  const std::uint64_t ports = std::uint64_t{envelope.source_port} << 16 | envelope.destination_port;
  const std::uint64_t length_and_checksum = udp_bytes << 16 | 0xFFFF;
  const auto opcode_and_pkey = std::uint64_t{load_big<std::uint32_t>(packet.data())};
  const std::uint64_t qp_and_psn = load_big<std::uint64_t>(&packet[4]) | std::uint64_t{0xFF} << 56;

  // In words that are read as they were stored. What routers may change is all ones.
  std::byte* end = headers.data();
  const auto append = [&](auto word) { store_big(std::exchange(end, end + sizeof word), word); };
  if (route.source.is_v4()) {
    const std::uint64_t source = byte_swapped(route.source.words()[3]);
    const std::uint64_t destination = byte_swapped(route.destination.words()[3]);
    append(0x45FF'0000'0000'4000 | (kIpv4Bytes + udp_bytes) << 32 | std::uint64_t{ipv4_id} << 16);
    append(0xFF11'FFFF'0000'0000 | source);
    append(destination << 32 | ports);
    append(length_and_checksum << 32 | opcode_and_pkey);
    append(qp_and_psn);
  } else {
    append(0x6FFF'FFFF'0000'11FF | udp_bytes << 16);
    std::memcpy(std::exchange(end, end + 16), route.source.bytes.data(), 16);
    std::memcpy(std::exchange(end, end + 16), route.destination.bytes.data(), 16);
    append(ports << 32 | length_and_checksum);
    append(opcode_and_pkey << 32 | qp_and_psn >> 32);
    append(static_cast<std::uint32_t>(qp_and_psn));
  }
  return end;
}

// The same, up to `payload`.
[[gnu::always_inline]] inline Bytes mask_all_headers(const Envelope& envelope,
                                                     std::uint16_t ipv4_id, Bytes packet,
                                                     const std::byte* payload, Headers& headers) {
  std::byte* end = mask_headers(envelope, ipv4_id, packet, headers);
  for (const std::byte* word = packet.data() + kBthBytes; word != payload; word += 4, end += 4) {
    std::memcpy(end, word, 4);
  }
  return {headers.data(), end};
}

}  // namespace

std::uint32_t Icrc::compute(const Envelope& envelope, std::uint16_t ipv4_id, Bytes packet) const {
  Headers headers;
  const std::byte* const end = mask_headers(envelope, ipv4_id, packet, headers);
  return ~kernel_.feed(kStartState, {headers.data(), end}, packet.subspan(kBthBytes));
}

std::uint32_t Icrc::compute_and_fill(const Envelope& envelope, std::uint16_t ipv4_id, Bytes packet,
                                     std::byte* payload, const std::byte* source) const {
  Headers headers;
  const Bytes head = mask_all_headers(envelope, ipv4_id, packet, payload, headers);
  const auto bytes = static_cast<std::size_t>(packet.data() + packet.size() - payload);
  return ~kernel_.feed_and_copy(kStartState, head, {source, bytes}, payload);
}

// A wide load of what narrow stores have just written waits for every store before them, which is
// the last payload. So the headers of several are masked first.
void Icrc::fill_and_seal_run(const Envelope& envelope, std::span<const std::uint16_t> ipv4_ids,
                             std::byte* datagrams, std::size_t header_bytes,
                             std::size_t payload_bytes, const std::byte* source) const {
  constexpr std::size_t kTogether = 16;
  const std::size_t packet_bytes = header_bytes + payload_bytes;
  while (!ipv4_ids.empty()) {
    const std::size_t count = std::min(ipv4_ids.size(), kTogether);
    std::array<Headers, kTogether> headers;
    std::size_t head_bytes = 0;
    for (std::size_t index = 0; index < count; ++index) {
      const std::byte* const packet = datagrams + index * (packet_bytes + kIcrcBytes);
      head_bytes = mask_all_headers(envelope, ipv4_ids[index], {packet, packet_bytes},
                                    packet + header_bytes, headers[index])
                       .size();
    }
    for (std::size_t index = 0; index < count; ++index) {
      store_little(datagrams + packet_bytes,
                   ~kernel_.feed_and_copy(kStartState, {headers[index].data(), head_bytes},
                                          {source, payload_bytes}, datagrams + header_bytes));
      datagrams += packet_bytes + kIcrcBytes;
      source += payload_bytes;
    }
    ipv4_ids = ipv4_ids.subspan(count);
  }
}

std::optional<std::uint16_t> Icrc::find_id(const Envelope& envelope, std::uint16_t likely_id,
                                           Bytes datagram) const {
  if (datagram.size() < kBthBytes + kIcrcBytes || datagram.size() > kMaxDatagramBytes) return {};
  const Bytes packet = datagram.first(datagram.size() - kIcrcBytes);
  const std::uint32_t difference = compute(envelope, likely_id, packet) ^
                                   load_little<std::uint32_t>(packet.data() + packet.size());
  if (difference == 0) return likely_id;
  if (!envelope.route.source.is_v4()) return {};

  // A CRC is linear. Wound back to the ID, the difference is that of the four bytes which start
  // there, and only the ID's own two may differ.
  const std::uint32_t at_id =
      rewind(difference, kIpv4Bytes - kIdOffset + kUdpBytes + packet.size());
  if (at_id >> 16 != 0) return {};
  return likely_id ^ byte_swapped(static_cast<std::uint16_t>(at_id));
}

}  // namespace anyverbs::wire
