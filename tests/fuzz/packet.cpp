// The packet parser and the ICRC. An input is an envelope, and then a UDP payload.
#include "wire/packet.h"

#include "../unit/bitwise_crc.h"
#include "steps.h"
#include "wire/icrc.h"

namespace anyverbs::fuzz {
namespace {

using wire::Bytes;

void check_parser(Bytes bytes, wire::Opcode expected) {
  wire::Packet packet;
  wire::Packet again;
  const bool parsed = wire::parse(bytes, packet);
  require(wire::parse_as(expected, bytes, again) == (parsed && packet.header.opcode == expected),
          "parse() and parse_as() disagree");
  if (!parsed) return;

  const wire::Header& header = packet.header;
  const std::uint32_t header_bytes = header.opcode.traits().header_bytes;
  const auto payload_bytes = static_cast<std::uint32_t>(packet.payload.size());
  require(packet.payload.data() == bytes.data() + header_bytes &&
              packet.payload.size() <= bytes.size() &&
              wire::packet_bytes(header.opcode, payload_bytes) == bytes.size(),
          "the headers, the payload and the pad do not add up to the packet");
  require(payload_bytes == 0 || header.opcode.traits().carries_payload,
          "an opcode that has no payload came with one");

  Data encoded(bytes.size());
  std::copy_n(packet.payload.data(), payload_bytes,
              wire::encode(header, payload_bytes, encoded.data()));
  require(wire::parse(encoded, again) && again.header == header &&
              again.payload.size() == payload_bytes,
          "a packet changed on its way through encode() and parse()");
  // Whatever came, we say that the path has migrated, and a notice of congestion has BECN.
  encoded[1] &= ~std::byte{0x40};
  if (header.opcode.transport() == wire::Transport::kCongestion) encoded[4] &= ~std::byte{0x40};
  for (std::uint32_t at = 0; at < header_bytes; ++at) {
    require((encoded[at] & ~bytes[at]) == std::byte{}, "encode() set a bit that had not come");
  }
}

// As the RoCEv2 annex defines it: over the real headers, with ones for what routers may change.
std::uint32_t icrc_by_definition(const wire::Envelope& envelope, std::uint16_t id, Bytes packet) {
  constexpr std::size_t kLocalRouteBytes = 8;
  Data all(kLocalRouteBytes + wire::kIpv6Bytes + wire::kUdpBytes + packet.size(), std::byte{0xFF});
  const auto size = static_cast<std::uint32_t>(packet.size());
  std::byte* const ip = &all[kLocalRouteBytes];
  std::byte* const udp = ip + wire::write_ip_header(envelope.route, size, ip);
  if (envelope.route.source.is_v4()) {
    wire::store_big(ip + 4, id);
    ip[1] = ip[8] = ip[10] = ip[11] = std::byte{0xFF};
  } else {
    ip[0] |= std::byte{0x0F};
    ip[1] = ip[2] = ip[3] = ip[7] = std::byte{0xFF};
  }
  wire::store_big(udp, envelope.source_port);
  wire::store_big(udp + 2, envelope.destination_port);
  wire::store_big(udp + 4, static_cast<std::uint16_t>(wire::kUdpBytes + size + wire::kIcrcBytes));
  const std::byte* const end = std::copy_n(packet.data(), size, udp + wire::kUdpBytes);
  udp[wire::kUdpBytes + 4] = std::byte{0xFF};  // FECN, BECN and reserved bits.
  return ~wire::bitwise_crc(~0U, {all.data(), end});
}

wire::Envelope choose_envelope(Choices& choices) {
  wire::Envelope envelope{.source_port = choices.any<std::uint16_t>(),
                          .destination_port = choices.any<std::uint16_t>()};
  const bool v6 = choices.one_in(2);
  for (IpAddress* const address : {&envelope.route.source, &envelope.route.destination}) {
    *address = IpAddress::v4(choices.any<std::array<std::uint8_t, 4>>());
    if (v6) address->bytes[choices.below(10)] = choices.byte() | 1;
  }
  envelope.route.traffic_class = choices.byte();
  envelope.route.hop_limit = choices.byte();
  return envelope;
}

void check_icrc(Bytes datagram, Choices& choices) {
  const wire::CrcKernel* const kernel = choices.pick(
      {wire::crc32_table_kernel(), wire::crc32_pclmul_kernel(), wire::crc32_avx2_kernel(),
       wire::crc32_avx512_kernel(), wire::crc32_aarch64_kernel()});
  const wire::Icrc icrc{kernel != nullptr ? *kernel : wire::fastest_crc32_kernel()};
  const wire::Envelope envelope = choose_envelope(choices);
  const auto id = choices.any<std::uint16_t>();
  const auto guess = choices.pick({id, choices.any<std::uint16_t>()});
  if (datagram.size() < wire::kBthBytes + wire::kIcrcBytes ||
      datagram.size() > wire::kMaxDatagramBytes) {
    return require(!icrc.verify(envelope, guess, datagram), "a datagram of no valid size passed");
  }

  Data sealed(datagram.begin(), datagram.end());
  const std::span packet{sealed.data(), sealed.size() - wire::kIcrcBytes};
  std::byte* const trailer = packet.data() + packet.size();
  const auto check_any_id_found = [&] {
    const std::optional found = icrc.find_id(envelope, guess, sealed);
    require(!found || icrc_by_definition(envelope, *found, packet) ==
                          wire::load_little<std::uint32_t>(trailer),
            "a datagram passed with an ID that does not make its ICRC right");
  };
  check_any_id_found();

  const std::uint32_t right = icrc_by_definition(envelope, id, packet);
  require(icrc.compute(envelope, id, packet) == right, "the ICRC is wrong");
  const std::size_t header_bytes = wire::kBthBytes + 4 * choices.below(9);
  if (packet.size() % 4 == 0 && header_bytes <= packet.size()) {
    std::fill(packet.begin() + header_bytes, packet.end(), std::byte{});
    require(icrc.compute_and_fill(envelope, id, packet, packet.data() + header_bytes,
                                  datagram.data() + header_bytes) == right &&
                std::equal(sealed.begin(), sealed.end(), datagram.begin()),
            "the ICRC or the payload is wrong when both are made in one pass");
  }
  wire::store_little(trailer, right);
  require(icrc.find_id(envelope, guess, sealed) == (envelope.route.source.is_v4() ? id : guess),
          "the sender's ID was not found");

  sealed[choices.below(sealed.size())] ^= std::byte{choices.byte()};
  check_any_id_found();
}

}  // namespace

void run(Bytes input) {
  Choices all{input};
  Choices choices = all.step();
  check_parser(all.rest(), wire::Opcode{choices.byte()});
  check_icrc(all.rest(), choices);
}

void vary(Data& input, Random& random) {
  const wire::Opcode opcode{random.pick({0x00U, 0x20U, 0x60U, 0x80U, 0xA0U}) + random.below(0x18)};
  const std::uint32_t payload_bytes =
      opcode.traits().carries_payload ? random.below(random.pick({8U, 600U, 4200U})) : 0;
  input = random.data(kStepBytes +
                      std::max(wire::packet_bytes(opcode, payload_bytes), wire::kBthBytes));
  input[0] = input[kStepBytes] = std::byte{opcode.bits()};
  input[kStepBytes + 1] &= std::byte{0xC0};
  input[kStepBytes + 1] |= static_cast<std::byte>((0 - payload_bytes) % 4 << 4);
}

}  // namespace anyverbs::fuzz
