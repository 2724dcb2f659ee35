// An InfiniBand transport packet, from the BTH to the pad. Both links carry this form.
#pragma once

#include <cstdint>

#include "wire/bytes.h"
#include "wire/opcode.h"
#include "wire/psn.h"
#include "wire/syndrome.h"

namespace anyverbs::wire {

inline constexpr std::uint32_t kQpNumberMask = 0xFF'FFFF;
inline constexpr std::uint32_t kMulticastQp = 0xFF'FFFF;
inline constexpr std::uint16_t kDefaultPkey = 0xFFFF;
inline constexpr std::uint32_t kMaxRoceMtu = 4096;

// Every header's fields; the opcode says which count.
struct Header {
  Opcode opcode;
  bool solicited = false;
  bool ack_request = false;
  Syndrome syndrome = Syndrome::kAck;  // AETH
  std::uint32_t destination_qp = 0;
  Psn psn;
  std::uint32_t msn = 0;        // AETH
  std::uint32_t qkey = 0;       // DETH
  std::uint32_t source_qp = 0;  // DETH
  std::uint32_t rkey = 0;       // RETH, AtomicETH, IETH
  std::uint32_t length = 0;     // RETH
  std::uint64_t address = 0;    // RETH, AtomicETH
  std::uint64_t operand = 0;    // What an atomic swaps in or adds; in its ACK, what it found.
  std::uint64_t compare = 0;    // AtomicETH
  std::uint32_t immediate = 0;  // In network order, as verbs keeps it.
  std::uint32_t srq = 0;        // XRCETH
  std::uint16_t pkey = kDefaultPkey;
  // The sender's path MTU in units of 256 bytes, in bits of the BTH that are reserved on the wire.
  // It is for links whose packets have another size.
  std::uint8_t path_mtu = 0;
  // In another such bit, and only for local links: the payload says where the data is.
  bool lent = false;

  bool operator==(const Header&) const = default;
};

struct Packet {
  Header header;
  Bytes payload;
};

constexpr std::uint32_t packet_bytes(Opcode opcode, std::uint32_t payload_bytes) {
  return opcode.traits().header_bytes + ((payload_bytes + 3) & ~3U);
}

// Writes the headers and the pad into packet_bytes() at `to`. Returns where the payload goes.
std::byte* encode(const Header& header, std::uint32_t payload_bytes, std::byte* to);

// False if malformed. Each field is a copy that was checked, so `bytes` may be memory that a peer
// can change.
[[nodiscard]] bool parse(Bytes bytes, Packet& packet);
// False for any other opcode too.
[[nodiscard]] bool parse_as(Opcode opcode, Bytes bytes, Packet& packet);

}  // namespace anyverbs::wire
