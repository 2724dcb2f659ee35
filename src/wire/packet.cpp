#include "wire/packet.h"

namespace anyverbs::wire {
namespace {

using std::uint32_t;
using std::uint64_t;

// In the BTH's three words.
constexpr uint32_t kSolicited = 1U << 23;
constexpr uint32_t kMigrated = 1U << 22;
constexpr uint32_t kPadShift = 20;
constexpr uint32_t kVersionMask = 0xFU << 16;
constexpr uint32_t kBackwardCongestion = 1U << 30;
constexpr uint32_t kAckRequest = 1U << 31;
constexpr uint32_t kLent = 1U << 24;

template <class T>
void put(std::byte*& to, T value) {
  store_big(to, value);
  to += sizeof value;
}

template <class T>
T take(const std::byte*& from) {
  const T value = load_big<T>(from);
  from += sizeof value;
  // Forbids the compiler to drop this copy and read the peer's memory again later.
  T copy = value;
  asm("" : "+r"(copy));
  return copy;
}

void encode_extended(const Header& header, std::byte* to) {
  const Opcode opcode = header.opcode;
  if (opcode.has(kXrcEth)) put(to, header.srq & kQpNumberMask);
  if (opcode.has(kDeth)) {
    put(to, header.qkey);
    put(to, header.source_qp & kQpNumberMask);
  }
  if (opcode.has(kReth | kAtomicEth)) {
    put(to, header.address);
    put(to, header.rkey);
  }
  if (opcode.has(kReth)) put(to, header.length);
  if (opcode.has(kAeth))
    put(to, static_cast<uint32_t>(header.syndrome) << 24 | (header.msn & 0xFF'FFFF));
  if (opcode.has(kAtomicEth | kAtomicAckEth)) put(to, header.operand);
  if (opcode.has(kAtomicEth)) put(to, header.compare);
  if (opcode.has(kImmediate)) put(to, byte_swapped(header.immediate));
  if (opcode.has(kInvalidate)) put(to, header.rkey);
}

void parse_extended(const std::byte* from, Header& header) {
  const Opcode opcode = header.opcode;
  if (opcode.has(kXrcEth)) header.srq = take<uint32_t>(from) & kQpNumberMask;
  if (opcode.has(kDeth)) {
    header.qkey = take<uint32_t>(from);
    header.source_qp = take<uint32_t>(from) & kQpNumberMask;
  }
  if (opcode.has(kReth | kAtomicEth)) {
    header.address = take<uint64_t>(from);
    header.rkey = take<uint32_t>(from);
  }
  if (opcode.has(kReth)) header.length = take<uint32_t>(from);
  if (opcode.has(kAeth)) {
    const auto word = take<uint32_t>(from);
    header.syndrome = static_cast<Syndrome>(word >> 24);
    header.msn = word & 0xFF'FFFF;
  }
  if (opcode.has(kAtomicEth | kAtomicAckEth)) header.operand = take<uint64_t>(from);
  if (opcode.has(kAtomicEth)) header.compare = take<uint64_t>(from);
  if (opcode.has(kImmediate)) header.immediate = byte_swapped(take<uint32_t>(from));
  if (opcode.has(kInvalidate)) header.rkey = take<uint32_t>(from);
}

}  // namespace

std::byte* encode(const Header& header, uint32_t payload_bytes, std::byte* to) {
  const uint32_t pad = (0 - payload_bytes) & 3;
  std::byte* const payload = to + header.opcode.traits().header_bytes;
  if (pad != 0) store_little<uint32_t>(payload + (payload_bytes & ~3U), 0);

  const bool notice = header.opcode == Opcode::congestion_notice();
  put(to, uint32_t{header.opcode.bits()} << 24 | (header.solicited ? kSolicited : 0) |
              (notice ? 0 : kMigrated) | pad << kPadShift | header.pkey);
  put(to, (notice ? kBackwardCongestion : 0) | uint32_t{header.path_mtu} << 24 |
              (header.destination_qp & kQpNumberMask));
  put(to, (header.ack_request ? kAckRequest : 0) | (header.lent ? kLent : 0) | header.psn.bits());
  if (to != payload) encode_extended(header, to);
  return payload;
}

bool parse(Bytes bytes, Packet& packet) {
  const std::byte* from = bytes.data();
  return bytes.size() >= kBthBytes && parse_as(Opcode{take<uint32_t>(from) >> 24}, bytes, packet);
}

bool parse_as(Opcode opcode, Bytes bytes, Packet& packet) {
  if (bytes.size() < kBthBytes || bytes.size() % 4 != 0) return false;
  const std::byte* from = bytes.data();
  const auto flags = take<uint32_t>(from);
  const auto destination = take<uint32_t>(from);
  const auto sequence = take<uint32_t>(from);

  if (flags >> 24 != opcode.bits()) return false;
  const OpcodeTraits& traits = opcode.traits();
  const uint32_t pad = flags >> kPadShift & 3;
  if (traits.operation == Operation::kUnknown || (flags & kVersionMask) != 0) return false;
  if (bytes.size() < traits.header_bytes + pad) return false;
  if (!traits.carries_payload && bytes.size() != traits.header_bytes) return false;

  packet.header = {.opcode = opcode,
                   .solicited = (flags & kSolicited) != 0,
                   .ack_request = (sequence & kAckRequest) != 0,
                   .destination_qp = destination & kQpNumberMask,
                   .psn = Psn{sequence},
                   .pkey = static_cast<std::uint16_t>(flags),
                   .path_mtu = static_cast<std::uint8_t>(destination >> 24 & 0x1F),
                   .lent = (sequence & kLent) != 0};
  if (traits.headers != 0) parse_extended(from, packet.header);
  packet.payload = bytes.subspan(traits.header_bytes, bytes.size() - traits.header_bytes - pad);
  return true;
}

}  // namespace anyverbs::wire
