#include "ndk/endpoint.h"

#include <cstring>

namespace anyverbs::ndk {

std::optional<Endpoint> Endpoint::from(const SOCKADDR* given, ULONG bytes) {
  if (given == nullptr || bytes < sizeof(SOCKADDR_IN)) return {};
  if (given->sa_family == AF_INET) {
    const auto& v4 = *reinterpret_cast<const SOCKADDR_IN*>(given);
    return Endpoint{IpAddress::v4(std::bit_cast<std::array<std::uint8_t, 4>>(v4.sin_addr)),
                    __builtin_bswap16(v4.sin_port)};
  }
  if (given->sa_family != AF_INET6 || bytes < sizeof(SOCKADDR_IN6)) return {};
  const auto& v6 = *reinterpret_cast<const SOCKADDR_IN6*>(given);
  return Endpoint{std::bit_cast<IpAddress>(v6.sin6_addr), __builtin_bswap16(v6.sin6_port),
                  v6.sin6_scope_id};
}

NTSTATUS Endpoint::give(SOCKADDR* into, ULONG* bytes) const {
  if (bytes == nullptr) return STATUS_INVALID_PARAMETER;
  const ULONG room = *bytes;
  *bytes = address.is_v4() ? sizeof(SOCKADDR_IN) : sizeof(SOCKADDR_IN6);
  if (into == nullptr || room < *bytes) return STATUS_BUFFER_TOO_SMALL;
  std::memset(into, 0, *bytes);
  if (address.is_v4()) {
    auto& v4 = *reinterpret_cast<SOCKADDR_IN*>(into);
    v4.sin_family = AF_INET;
    v4.sin_port = __builtin_bswap16(port);
    std::memcpy(&v4.sin_addr, &address.bytes[IpAddress::kV4Offset], sizeof v4.sin_addr);
  } else {
    auto& v6 = *reinterpret_cast<SOCKADDR_IN6*>(into);
    v6.sin6_family = AF_INET6;
    v6.sin6_port = __builtin_bswap16(port);
    std::memcpy(&v6.sin6_addr, &address, sizeof v6.sin6_addr);
    v6.sin6_scope_id = scope;
  }
  return STATUS_SUCCESS;
}

}  // namespace anyverbs::ndk
