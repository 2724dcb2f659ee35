// What two `anyverbs doctor`s say to each other, on the RoCEv2 port itself.
//
// Whichever process gets a probe answers it, but only while a doctor on its host holds the name
// below, and then tells that doctor. An answer is never longer than its probe, and draws no answer.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/ip_address.h"

namespace anyverbs::probe {

inline std::string doctors_name(std::uint16_t port) {
  return "anyverbs/doctor/" + std::to_string(port);
}

enum class Kind : std::uint8_t {
  kAsk,      // For a kReport, to the port that it came from.
  kAskEcho,  // For a kEcho of its own size, to the RoCEv2 port, as a packet of a connection goes.
  kReport,
  kEcho,
};

// No opcode starts so. The zeroes are no queue pair's number, so they lead to the newest process.
inline constexpr std::array<std::uint8_t, 8> kMark{0xFF, 'A', 'V', 'd', 0, 0, 0, 0};

// The start of each datagram, in little-endian order. Zeroes fill the rest.
struct Head {
  std::array<std::uint8_t, 8> mark = kMark;
  std::uint64_t nonce = 0;  // The asker's.
  Kind kind = Kind::kAsk;
  std::array<std::uint8_t, 3> unused{};

  // In a kReport: the probe as it arrived, and the interface that it came by.
  // In a kEcho: its own addresses and port, as it left.
  std::uint16_t bytes = 0;
  std::uint16_t source_port = 0;
  IpAddress source;
  IpAddress destination;
  std::uint32_t interface_mtu = 0;
  std::uint32_t path_mtu = 0;
};
static_assert(sizeof(Head) == 64);

// From the process that got a datagram to its host's doctor.
struct Sighting {
  IpAddress source;
  std::uint64_t nonce = 0;
  std::uint32_t bytes = 0;
  Kind kind = Kind::kAsk;
  bool translated = false;  // A kEcho did not arrive as it left.
  std::array<std::uint8_t, 2> unused{};
};

}  // namespace anyverbs::probe
