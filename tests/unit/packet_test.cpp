#include "wire/packet.h"

#include <algorithm>
#include <vector>

#include "property.h"
#include "random.h"

namespace anyverbs::wire {
namespace {

using sim::Data;

Data bytes_of(std::initializer_list<std::uint32_t> words) {
  Data data(4 * words.size());
  std::byte* to = data.data();
  for (const std::uint32_t word : words) store_big(std::exchange(to, to + 4), word);
  return data;
}

Data encoded(const Header& header, Bytes payload = {}) {
  const auto bytes = static_cast<std::uint32_t>(payload.size());
  Data data(packet_bytes(header.opcode, bytes), std::byte{0xEE});
  std::ranges::copy(payload, encode(header, bytes, data.data()));
  return data;
}

// Sets the fields that `opcode` carries, and no others.
Header random_header(Opcode opcode, sim::Random& random) {
  const auto if_has = [&](std::uint8_t headers) { return opcode.has(headers) ? random.next() : 0; };
  const auto word = [&](std::uint8_t headers) {
    return static_cast<std::uint32_t>(if_has(headers));
  };
  return {.opcode = opcode,
          .solicited = random.percent(50),
          .ack_request = random.percent(50),
          .syndrome = opcode.has(kAeth) ? static_cast<Syndrome>(random.below(256)) : Syndrome::kAck,
          .destination_qp = random.next32() & kQpNumberMask,
          .psn = Psn{random.next32()},
          .msn = word(kAeth) >> 8,
          .qkey = word(kDeth),
          .source_qp = word(kDeth) & kQpNumberMask,
          .rkey = word(kReth | kAtomicEth | kInvalidate),
          .length = word(kReth),
          .address = if_has(kReth | kAtomicEth),
          .operand = if_has(kAtomicEth | kAtomicAckEth),
          .compare = if_has(kAtomicEth),
          .immediate = word(kImmediate),
          .pkey = static_cast<std::uint16_t>(random.next()),
          .lent = random.percent(50)};
}

TEST(Packet, EveryKnownOpcodeParsesBackToWhatWasEncoded) {
  expect_always([] {
    sim::Random random{any_bits()};
    const std::uint32_t length = any_in(0, 70);
    for (unsigned bits = 0; bits < 256; ++bits) {
      const Opcode opcode{bits};
      if (opcode.operation() == Operation::kUnknown) continue;
      const Header header = random_header(opcode, random);
      const Data payload = random.data(opcode.traits().carries_payload ? length : 0);
      const Data bytes = encoded(header, payload);
      Packet packet;
      RC_ASSERT(parse(bytes, packet));
      RC_ASSERT(packet.header == header);
      RC_ASSERT(std::ranges::equal(packet.payload, payload));
    }
  });
}

TEST(Packet, FieldsLieWhereInfiniBandPutsThem) {
  const Header header{.solicited = true,
                      .ack_request = true,
                      .syndrome = Syndrome::kAccessError,
                      .destination_qp = 0x111213,
                      .psn = Psn{0x212223},
                      .msn = 0x313233,
                      .qkey = 0x41424344,
                      .source_qp = 0x515253,
                      .rkey = 0x61626364,
                      .length = 0x71727374,
                      .address = 0x81828384'85868788,
                      .operand = 0x91929394'95969798,
                      .compare = 0xA1A2A3A4'A5A6A7A8,
                      .immediate = byte_swapped(0xB1B2B3B4U)};
  const auto as = [&](unsigned opcode, Bytes payload = {}) {
    Header changed = header;
    changed.opcode = Opcode{opcode};
    return encoded(changed, payload);
  };
  const Data one_byte{std::byte{0xC1}};

  EXPECT_EQ(as(0x0B, one_byte), bytes_of({0x0BF0FFFF, 0x111213, 0x80212223, 0x81828384, 0x85868788,
                                          0x61626364, 0x71727374, 0xB1B2B3B4, 0xC1000000}));
  EXPECT_EQ(as(0x13), bytes_of({0x13C0FFFF, 0x111213, 0x80212223, 0x81828384, 0x85868788,
                                0x61626364, 0x91929394, 0x95969798, 0xA1A2A3A4, 0xA5A6A7A8}));
  EXPECT_EQ(as(0x12),
            bytes_of({0x12C0FFFF, 0x111213, 0x80212223, 0x62313233, 0x91929394, 0x95969798}));
  EXPECT_EQ(as(0x65),
            bytes_of({0x65C0FFFF, 0x111213, 0x80212223, 0x41424344, 0x515253, 0xB1B2B3B4}));
}

TEST(Packet, ACongestionNoticeHasTheBackwardBitAndNoOther) {
  EXPECT_EQ(encoded({.opcode = Opcode::congestion_notice(), .destination_qp = 0x118}, Data(16)),
            bytes_of({0x8100FFFF, 0x40000118, 0, 0, 0, 0, 0}));
}

TEST(Packet, MalformedOnesAreRefused) {
  const auto parses = [](const Data& bytes) {
    Packet packet;
    return parse(bytes, packet);
  };
  EXPECT_TRUE(parses(bytes_of({0x0400FFFF, 1, 2})));
  EXPECT_FALSE(parses(bytes_of({0x0400FFFF, 1}))) << "half a BTH";
  EXPECT_FALSE(parses(Data(13))) << "not padded";
  EXPECT_FALSE(parses(bytes_of({0x1500FFFF, 1, 2}))) << "unknown opcode";
  EXPECT_FALSE(parses(bytes_of({0x0401FFFF, 1, 2}))) << "header version 1";
  EXPECT_FALSE(parses(bytes_of({0x0410FFFF, 1, 2}))) << "a pad and no payload";
  EXPECT_FALSE(parses(bytes_of({0x0A00FFFF, 1, 2, 3, 4, 5}))) << "a short RETH";
  EXPECT_FALSE(parses(bytes_of({0x1100FFFF, 1, 2, 3, 4}))) << "an ACK with a payload";
}

TEST(Packet, PayloadOfAnyThatParsesLiesInsideIt) {
  expect_always([] {
    Data bytes = sim::Random{any_bits()}.data(4 * any_in(1, 14));
    bytes[1] &= std::byte{0xF0};
    for (unsigned opcode = 0; opcode < 256; ++opcode) {
      bytes[0] = static_cast<std::byte>(opcode);
      Packet packet;
      if (!parse(bytes, packet)) continue;
      RC_ASSERT(packet.payload.size() <= bytes.size() - kBthBytes);
      RC_ASSERT(packet_bytes(packet.header.opcode,
                             static_cast<std::uint32_t>(packet.payload.size())) == bytes.size());
    }
  });
}

TEST(Syndrome, RnrTimerCodes) {
  const std::vector<std::uint64_t> tens_of_microseconds{
      65536, 1,    2,    3,    4,    6,     8,     12,    16,    24,   32,
      48,    64,   96,   128,  192,  256,   384,   512,   768,   1024, 1536,
      2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152};
  for (std::uint8_t code = 0; code < 32; ++code) {
    EXPECT_EQ(not_ready_nanoseconds(not_ready(code)), tens_of_microseconds[code] * 10'000);
  }
}

}  // namespace
}  // namespace anyverbs::wire
