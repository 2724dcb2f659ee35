#include "wire/icrc.h"

#include <algorithm>

#include "bitwise_crc.h"
#include "property.h"
#include "random.h"

namespace anyverbs::wire {
namespace {

using sim::Data;

struct Sample {
  Envelope envelope;
  std::uint16_t id;
  Data packet;
};

Sample any_sample(bool ipv6) {
  sim::Random random{any_bits()};
  const auto address = [&] {
    IpAddress any;
    for (std::uint8_t& byte : any.bytes) byte = static_cast<std::uint8_t>(random.next());
    return ipv6 ? any : IpAddress::v4({any.bytes[0], any.bytes[1], any.bytes[2], any.bytes[3]});
  };
  const auto half = [&] { return static_cast<std::uint16_t>(random.next()); };
  const auto octet = [&] { return static_cast<std::uint8_t>(random.next()); };
  const std::uint32_t most = kMaxDatagramBytes - kIcrcBytes;
  const std::uint32_t bytes = random.pick({kBthBytes, most, 4 * random.between(3, most / 4)});
  return {
      {{address(), address(), 0, octet(), octet()}, half(), half()}, half(), random.data(bytes)};
}

// The frame as the ICRC sees it, byte by byte.
std::uint32_t icrc_by_definition(const Sample& sample) {
  Data masked(8, std::byte{0xFF});
  const auto add = [&](std::initializer_list<std::size_t> halves) {
    for (const std::size_t half : halves) {
      masked.insert(masked.end(),
                    {static_cast<std::byte>(half >> 8), static_cast<std::byte>(half)});
    }
  };
  const Route& route = sample.envelope.route;
  const bool v4 = route.source.is_v4();
  const std::size_t udp_bytes = 8 + sample.packet.size() + 4;
  if (v4) {
    add({0x45FF, 20 + udp_bytes, sample.id, 0x4000, 0xFF11, 0xFFFF});
  } else {
    add({0x6FFF, 0xFFFF, udp_bytes, 0x11FF});
  }
  for (const IpAddress& address : {route.source, route.destination}) {
    const Bytes bytes = std::as_bytes(std::span{address.bytes}).last(v4 ? 4 : 16);
    masked.insert(masked.end(), bytes.begin(), bytes.end());
  }
  add({sample.envelope.source_port, sample.envelope.destination_port, udp_bytes, 0xFFFF});
  masked.insert(masked.end(), sample.packet.begin(), sample.packet.end());
  masked[masked.size() - sample.packet.size() + 4] = std::byte{0xFF};
  return ~bitwise_crc(~0U, masked);
}

Data datagram_of(const Sample& sample) {
  Data datagram = sample.packet;
  datagram.resize(datagram.size() + kIcrcBytes);
  store_little(&datagram[sample.packet.size()], icrc_by_definition(sample));
  return datagram;
}

TEST(Icrc, IsTheCrcOfTheMaskedFrame) {
  expect_always([](bool ipv6) {
    const Sample sample = any_sample(ipv6);
    RC_ASSERT(Icrc{}.compute(sample.envelope, sample.id, sample.packet) ==
              icrc_by_definition(sample));
  });
}

TEST(Icrc, VerifiesWhateverTheHiddenIpv4IdWas) {
  expect_always([] {
    const Sample sample = any_sample(false);
    const Data datagram = datagram_of(sample);
    RC_ASSERT(Icrc{}.verify(sample.envelope, sample.id, datagram));
    const std::optional<std::uint16_t> found =
        Icrc{}.find_id(sample.envelope, static_cast<std::uint16_t>(any_bits()), datagram);
    RC_ASSERT(found.has_value());
    RC_ASSERT(*found == sample.id || !sample.envelope.route.source.is_v4());
  });
}

// On IPv4 one damaged packet in 65,536 looks like another ID, so other seeds may find such a case.
TEST(Icrc, CatchesAFlippedBitOrAWrongAddress) {
  expect_always([](bool ipv6) {
    Sample sample = any_sample(ipv6);
    const Data datagram = datagram_of(sample);
    Data damaged = datagram;
    const std::uint32_t at = any_in(0, static_cast<std::uint32_t>(datagram.size()));
    damaged[at] ^= std::byte{1} << any_in(0, 8);
    // Switches may mark congestion in byte 4.
    RC_ASSERT(Icrc{}.verify(sample.envelope, sample.id, damaged) == (at == 4));
    sample.envelope.route.destination.bytes.back() ^= 1;
    RC_ASSERT(!Icrc{}.verify(sample.envelope, sample.id, datagram));
  });
}

TEST(Icrc, IsTheSameWhileItFillsThePayload) {
  expect_always([](bool ipv6) {
    const Sample sample = any_sample(ipv6);
    const auto size = static_cast<std::uint32_t>(sample.packet.size());
    const std::uint32_t headers = std::min(kBthBytes + 4 * any_in(0, 9), size & ~3U);
    Data filled = sample.packet;
    std::fill(filled.begin() + headers, filled.end(), std::byte{0});
    RC_ASSERT(Icrc{}.compute_and_fill(sample.envelope, sample.id, filled, filled.data() + headers,
                                      sample.packet.data() + headers) ==
              Icrc{}.compute(sample.envelope, sample.id, sample.packet));
    RC_ASSERT(std::ranges::equal(filled, sample.packet));
  });
}

TEST(Icrc, IsTheSameInARun) {
  expect_always([](bool ipv6) {
    const Sample sample = any_sample(ipv6);
    const std::size_t header_bytes = kBthBytes + 4 * any_in(0, 9);
    const std::size_t payload_bytes = std::size_t{256} << any_in(0, 3);
    std::vector<std::uint16_t> ids(any_in(1, 40));
    Data expected;
    Data source;
    Data run;
    for (std::size_t index = 0; index < ids.size(); ++index) {
      Data packet(header_bytes + payload_bytes);
      for (std::size_t at = 0; at < packet.size(); ++at) {
        packet[at] = sample.packet[(at + index) % sample.packet.size()];
      }
      ids[index] = sample.id + index;
      const Data datagram = datagram_of({sample.envelope, ids[index], packet});
      expected.insert(expected.end(), datagram.begin(), datagram.end());
      source.insert(source.end(), packet.data() + header_bytes, packet.data() + packet.size());
      run.insert(run.end(), packet.data(), packet.data() + header_bytes);
      run.resize(expected.size());
    }
    Icrc{}.fill_and_seal_run(sample.envelope, ids, run.data(), header_bytes, payload_bytes,
                             source.data());
    RC_ASSERT(std::ranges::equal(run, expected));
  });
}

TEST(Icrc, RefusesDatagramsOfImpossibleLengths) {
  const IpAddress address = IpAddress::v4({192, 0, 2, 1});
  const Envelope envelope{{address, address}};
  EXPECT_FALSE(Icrc{}.verify(envelope, 0, Data(kBthBytes + kIcrcBytes - 1)));
  EXPECT_FALSE(Icrc{}.verify(envelope, 0, datagram_of({envelope, 0, Data(kMaxDatagramBytes)})));
}

TEST(Grh, Ipv4HeaderFillsTheSecondHalfAndItsChecksumHolds) {
  expect_always([] {
    const Route route = any_sample(false).envelope.route;
    const Grh grh = make_grh(route, 100);
    std::uint32_t sum = 0;
    for (std::size_t at = 20; at < 40; at += 2) sum += load_big<std::uint16_t>(&grh[at]);
    RC_ASSERT(sum % 0xFFFF == 0U);
    RC_ASSERT(load_big<std::uint32_t>(&grh[20]) == (0x45000000U | route.traffic_class << 16 | 132));
    RC_ASSERT(std::ranges::count(Bytes{grh}.first(20), std::byte{0}) == 20);
  });
}

}  // namespace
}  // namespace anyverbs::wire
