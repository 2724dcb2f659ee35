#include "sockets/datagram/formats.h"

#include "wire/bytes.h"

namespace anyverbs::sockets {
namespace {

constexpr std::uint32_t kIntroductionTag = 0x5555'5555;
// With the IP version, it starts our pieces. Linux drops what starts with neither 4 nor 6.
constexpr std::uint8_t kPieceMark = 0xA0;
constexpr std::size_t kPieceFixedBytes = 12;

std::uint8_t octet(std::span<const std::byte> bytes, std::size_t at) {
  return std::to_integer<std::uint8_t>(bytes[at]);
}

std::uint8_t version_of(const IpAddress& address) { return address.is_v4() ? 4 : 6; }
std::size_t address_bytes(std::uint8_t version) { return version == 4 ? 4 : 16; }

IpAddress load_address(const std::byte* from, std::uint8_t version) {
  IpAddress address = IpAddress::v4({});
  std::memcpy(&address.bytes[16 - address_bytes(version)], from, address_bytes(version));
  return address;
}

void store_address(std::byte* to, const IpAddress& address, std::uint8_t version) {
  std::memcpy(to, &address.bytes[16 - address_bytes(version)], address_bytes(version));
}

std::size_t piece_bytes(bool is_linux, std::uint8_t version) {
  if (is_linux) return version == 4 ? 8 : 24;
  return kPieceFixedBytes + 2 * address_bytes(version);
}

}  // namespace

std::optional<Introduction> Introduction::take(std::span<const std::byte>& bytes) {
  if (bytes.size() < 16 || wire::load_big<std::uint32_t>(bytes.data()) != kIntroductionTag)
    return {};
  const std::uint8_t version = octet(bytes, 4);
  const std::size_t size = 12 + address_bytes(version);
  if ((version != 4 && version != 6) || octet(bytes, 6) != size || bytes.size() < size) return {};
  const Introduction introduction{static_cast<Kind>(octet(bytes, 5)),
                                  wire::load_big<std::uint32_t>(&bytes[8]) & 0xFF'FFFF,
                                  load_address(&bytes[12], version), (octet(bytes, 7) & 1) != 0};
  bytes = bytes.subspan(size);
  return introduction;
}

std::size_t Introduction::store(std::byte* to) const {
  const std::uint8_t version = version_of(address);
  const std::size_t size = 12 + address_bytes(version);
  wire::store_big(to, kIntroductionTag);
  to[4] = std::byte{version};
  to[5] = static_cast<std::byte>(kind);
  to[6] = static_cast<std::byte>(size);
  to[7] = static_cast<std::byte>(takes_pieces);
  wire::store_big(to + 8, qp_number);
  store_address(to + 12, address, version);
  return size;
}

std::optional<Piece> Piece::take(std::span<const std::byte>& bytes) {
  if (bytes.empty()) return {};
  Piece piece{.is_linux = (octet(bytes, 0) & kPieceMark) != kPieceMark};
  const std::uint8_t version = octet(bytes, 0) & ~(piece.is_linux ? 0 : kPieceMark);
  const std::size_t size = piece_bytes(piece.is_linux, version);
  if ((version != 4 && version != 6) || bytes.size() < size) return {};

  const auto half_word = [&](std::size_t at) { return wire::load_big<std::uint16_t>(&bytes[at]); };
  piece.source.port = half_word(2);
  if (piece.is_linux) {
    if (octet(bytes, 1) != size) return {};
    piece.source.address = load_address(&bytes[size - address_bytes(version)], version);
    piece.whole_bytes = bytes.size() - size;
  } else {
    piece.loops = (octet(bytes, 1) & 1) != 0;
    piece.destination.port = half_word(4);
    piece.serial = half_word(6);
    piece.offset = half_word(8);
    piece.whole_bytes = half_word(10);
    piece.source.address = load_address(&bytes[kPieceFixedBytes], version);
    piece.destination.address = load_address(&bytes[size - address_bytes(version)], version);
    if (piece.offset + (bytes.size() - size) > piece.whole_bytes) return {};
  }
  bytes = bytes.subspan(size);
  return piece;
}

std::size_t Piece::size() const { return piece_bytes(is_linux, version_of(source.address)); }

void Piece::store(std::byte* to) const {
  const std::uint8_t version = version_of(source.address);
  std::byte* const last_address = to + size() - address_bytes(version);
  wire::store_big(to + 2, source.port);
  if (is_linux) {
    to[0] = std::byte{version};
    to[1] = static_cast<std::byte>(size());
    wire::store_big<std::uint32_t>(to + 4, 0);  // IPv6's flow label.
    store_address(last_address, source.address, version);
    return;
  }
  to[0] = static_cast<std::byte>(kPieceMark | version);
  to[1] = static_cast<std::byte>(loops);
  wire::store_big(to + 4, destination.port);
  wire::store_big(to + 6, serial);
  wire::store_big(to + 8, offset);
  wire::store_big(to + 10, whole_bytes);
  store_address(to + kPieceFixedBytes, source.address, version);
  store_address(last_address, destination.address, version);
}

}  // namespace anyverbs::sockets
