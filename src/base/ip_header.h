// The 36 bytes with which an rdma_cm request's private data begins, before the program's own.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/ip_address.h"

namespace anyverbs {

struct IpHeader {
  static constexpr std::size_t kBytes = 36;
  using Encoded = std::array<std::byte, kBytes>;

  IpAddress source;
  IpAddress destination;  // Its port is in the service id.
  std::uint16_t source_port = 0;

  static std::optional<IpHeader> parse(std::span<const std::byte> private_data) {
    if (private_data.size() < kBytes) return std::nullopt;
    Encoded bytes;
    std::copy_n(private_data.begin(), kBytes, bytes.begin());
    const auto layout = std::bit_cast<Layout>(bytes);
    const int ip_version = layout.ip_version >> 4;
    if (layout.version != 0 || (ip_version != 4 && ip_version != 6)) return std::nullopt;
    return IpHeader{from_field(layout.source, ip_version),
                    from_field(layout.destination, ip_version),
                    static_cast<std::uint16_t>(layout.source_port[0] << 8 | layout.source_port[1])};
  }

  Encoded encode() const {
    return std::bit_cast<Encoded>(
        Layout{.version = 0,
               .ip_version = static_cast<std::uint8_t>((source.is_v4() ? 4 : 6) << 4),
               .source_port = {static_cast<std::uint8_t>(source_port >> 8),
                               static_cast<std::uint8_t>(source_port)},
               .source = to_field(source),
               .destination = to_field(destination)});
  }

 private:
  // An IPv4 address follows twelve zero bytes, without the two 0xFF that a GID has.
  using AddressField = std::array<std::uint8_t, 16>;

  struct Layout {
    std::uint8_t version;
    std::uint8_t ip_version;  // In the upper half.
    std::array<std::uint8_t, 2> source_port;
    AddressField source;
    AddressField destination;
  };

  static AddressField to_field(const IpAddress& address) {
    AddressField field = address.bytes;
    if (address.is_v4()) std::fill_n(field.begin(), IpAddress::kV4Offset, 0);
    return field;
  }

  static IpAddress from_field(const AddressField& field, int ip_version) {
    return ip_version == 4 ? IpAddress::v4({field[12], field[13], field[14], field[15]})
                           : IpAddress{field};
  }
};

}  // namespace anyverbs
