// What each value of the BTH's opcode means, and which headers follow it.
#pragma once

#include <array>
#include <cstdint>

namespace anyverbs::wire {

// The top three bits of an opcode.
enum class Transport : std::uint8_t {
  kRc = 0x00,
  kUc = 0x20,
  kUd = 0x60,
  kCongestion = 0x80,
  kXrc = 0xA0,
};

// Requests come before responses.
enum class Operation : std::uint8_t {
  kUnknown,
  kSend,
  kWrite,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kReadResponse,
  kAck,
  kAtomicAck,
  kCongestionNotice,
};

constexpr bool is_atomic(Operation operation) {
  return operation == Operation::kCompareSwap || operation == Operation::kFetchAdd;
}

// Extended headers, in the order in which they follow the BTH.
inline constexpr std::uint8_t kDeth = 1 << 0;
inline constexpr std::uint8_t kReth = 1 << 1;
inline constexpr std::uint8_t kAtomicEth = 1 << 2;
inline constexpr std::uint8_t kAeth = 1 << 3;
inline constexpr std::uint8_t kAtomicAckEth = 1 << 4;
inline constexpr std::uint8_t kImmediate = 1 << 5;
inline constexpr std::uint8_t kInvalidate = 1 << 6;
inline constexpr std::uint8_t kXrcEth = 1 << 7;  // This one comes first.

inline constexpr std::uint32_t kBthBytes = 12;
inline constexpr std::uint32_t kMaxHeaderBytes = 44;

struct alignas(8) OpcodeTraits {
  Operation operation = Operation::kUnknown;
  std::uint8_t headers = 0;
  std::uint8_t header_bytes = 0;  // The BTH included.
  bool first = false;             // Of its message; an Only packet is both first and last.
  bool last = false;
  bool carries_payload = false;
};

namespace detail {

constexpr OpcodeTraits describe(Operation operation, bool first, bool last, unsigned headers) {
  constexpr std::array<unsigned, 8> kSizes{8, 16, 28, 4, 8, 4, 4, 4};
  unsigned bytes = kBthBytes;
  for (unsigned bit = 0; bit < kSizes.size(); ++bit) bytes += (headers >> bit & 1) * kSizes[bit];
  const bool payload = operation == Operation::kSend || operation == Operation::kWrite ||
                       operation == Operation::kReadResponse ||
                       operation == Operation::kCongestionNotice;
  return {
      operation, static_cast<std::uint8_t>(headers), static_cast<std::uint8_t>(bytes), first, last,
      payload};
}

inline constexpr auto kOpcodes = [] {
  using enum Operation;
  std::array<OpcodeTraits, 256> table{};
  for (const unsigned transport : {0x00U, 0x20U}) {
    for (const Operation operation : {kSend, kWrite}) {
      const unsigned base = transport + (operation == kSend ? 0 : 6);
      const unsigned target = operation == kWrite ? kReth : 0;
      table[base + 0] = describe(operation, true, false, target);
      table[base + 1] = describe(operation, false, false, 0);
      table[base + 2] = describe(operation, false, true, 0);
      table[base + 3] = describe(operation, false, true, kImmediate);
      table[base + 4] = describe(operation, true, true, target);
      table[base + 5] = describe(operation, true, true, target | kImmediate);
    }
  }
  table[0x0C] = describe(kRead, true, true, kReth);
  table[0x0D] = describe(kReadResponse, true, false, kAeth);
  table[0x0E] = describe(kReadResponse, false, false, 0);
  table[0x0F] = describe(kReadResponse, false, true, kAeth);
  table[0x10] = describe(kReadResponse, true, true, kAeth);
  table[0x11] = describe(kAck, true, true, kAeth);
  table[0x12] = describe(kAtomicAck, true, true, kAeth | kAtomicAckEth);
  table[0x13] = describe(kCompareSwap, true, true, kAtomicEth);
  table[0x14] = describe(kFetchAdd, true, true, kAtomicEth);
  table[0x16] = describe(kSend, false, true, kInvalidate);
  table[0x17] = describe(kSend, true, true, kInvalidate);
  for (unsigned low = 0; low < 0x20; ++low) {
    const OpcodeTraits& rc = table[low];
    if (rc.operation == kUnknown) continue;
    table[0xA0 + low] = describe(rc.operation, rc.first, rc.last,
                                 rc.headers | (rc.operation < kReadResponse ? kXrcEth : 0));
  }
  table[0x64] = describe(kSend, true, true, kDeth);
  table[0x65] = describe(kSend, true, true, kDeth | kImmediate);
  table[0x81] = describe(kCongestionNotice, true, true, 0);
  return table;
}();

}  // namespace detail

class Opcode {
 public:
  constexpr Opcode() = default;
  constexpr explicit Opcode(unsigned bits) : bits_{static_cast<std::uint8_t>(bits)} {}

  // A packet of a SEND or WRITE. Only a last packet carries the immediate data.
  static constexpr Opcode data(Transport transport, Operation operation, bool first, bool last,
                               bool immediate) {
    const unsigned base =
        static_cast<unsigned>(transport) + (operation == Operation::kSend ? 0 : 6);
    if (!last) return Opcode{base + (first ? 0 : 1)};
    return Opcode{base + (first ? 4 : 2) + (immediate ? 1 : 0)};
  }
  // These are RC's; on() makes them XRC's.
  static constexpr Opcode send_with_invalidate(bool first) { return Opcode{first ? 0x17U : 0x16U}; }
  static constexpr Opcode read() { return Opcode{0x0C}; }
  static constexpr Opcode read_response(bool first, bool last) {
    if (first) return Opcode{last ? 0x10U : 0x0DU};
    return Opcode{last ? 0x0FU : 0x0EU};
  }
  static constexpr Opcode ack() { return Opcode{0x11}; }
  static constexpr Opcode atomic_ack() { return Opcode{0x12}; }
  static constexpr Opcode atomic(Operation operation) {
    return Opcode{operation == Operation::kCompareSwap ? 0x13U : 0x14U};
  }
  static constexpr Opcode congestion_notice() { return Opcode{0x81}; }
  constexpr Opcode on(Transport transport) const {
    return Opcode{bits_ | static_cast<unsigned>(transport)};
  }

  constexpr std::uint8_t bits() const { return bits_; }
  constexpr Transport transport() const { return static_cast<Transport>(bits_ & 0xE0); }
  constexpr const OpcodeTraits& traits() const { return detail::kOpcodes[bits_]; }
  constexpr Operation operation() const { return traits().operation; }
  constexpr bool is_response() const { return operation() >= Operation::kReadResponse; }
  constexpr bool has(std::uint8_t header) const { return (traits().headers & header) != 0; }
  constexpr bool operator==(const Opcode&) const = default;

 private:
  std::uint8_t bits_ = 0;
};

}  // namespace anyverbs::wire
