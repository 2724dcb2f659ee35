// Packets, and their ICRC worked out a bit at a time with none of src/wire.
#pragma once

#include <cstdint>
#include <vector>

#include "standin/network.h"

namespace anyverbs::wsk::test {

using Packet = std::vector<std::byte>;

inline constexpr std::uint16_t kPort = 4791;
inline constexpr IpAddress kHere = IpAddress::v4({192, 0, 2, 1});
inline constexpr IpAddress kThere = IpAddress::v4({192, 0, 2, 2});
inline constexpr IpAddress kHere6{{0xFD, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
inline constexpr IpAddress kThere6{{0xFD, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2}};

inline Packet numbered_packet(std::size_t bytes, std::size_t number) {
  Packet packet(bytes);
  for (std::size_t at = 0; at < bytes; ++at) {
    packet[at] = static_cast<std::byte>((number >> at % 4 * 8) + at * 7);
  }
  return packet;
}

// `packet` followed by the ICRC that it needs within `headers`.
inline Packet sealed(const standin::Datagram& headers, Packet packet) {
  std::vector<std::uint8_t> covered(8, 0xFF);
  const auto add_words = [&](std::initializer_list<std::size_t> words) {
    for (const std::size_t word : words) {
      covered.push_back(word >> 8);
      covered.push_back(word);
    }
  };
  const bool v4 = headers.source.is_v4();
  const std::size_t udp_bytes = 8 + packet.size() + 4;
  if (v4) {
    add_words({0x45FF, 20 + udp_bytes, headers.ipv4_id, headers.dont_fragment ? 0x4000U : 0U,
               0xFF11, 0xFFFF});
  } else {
    add_words({0x6FFF, 0xFFFF, udp_bytes, 0x11FF});
  }
  for (const IpAddress* address : {&headers.source, &headers.destination}) {
    covered.insert(covered.end(), address->bytes.begin() + (v4 ? 12 : 0), address->bytes.end());
  }
  add_words({headers.source_port, headers.destination_port, udp_bytes, 0xFFFF});
  for (std::size_t at = 0; at < packet.size(); ++at) {
    covered.push_back(at == 4 ? 0xFF : static_cast<std::uint8_t>(packet[at]));
  }
  std::uint32_t crc = ~0U;
  for (const std::uint8_t byte : covered) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0xEDB8'8320 : 0);
  }
  for (int shift = 0; shift < 32; shift += 8)
    packet.push_back(static_cast<std::byte>(~crc >> shift));
  return packet;
}

// As a card would send it.
inline standin::Datagram from_card(const IpAddress& source, const IpAddress& destination,
                                   const Packet& packet, std::uint16_t ipv4_id = 0xBEEF) {
  standin::Datagram datagram{source, destination, 49'999, kPort, ipv4_id, true};
  datagram.payload = sealed(datagram, packet);
  return datagram;
}

}  // namespace anyverbs::wsk::test
