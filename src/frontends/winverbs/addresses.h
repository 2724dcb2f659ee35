// WinVerbs' ways to name a host.
#pragma once

#include <bit>
#include <optional>

#include "common/device.h"
#include "object.h"

namespace anyverbs::winverbs {

using frontend::Address;

// The interface gives no lengths, so the family decides how much is read.
inline std::optional<Address> address_at(const SOCKADDR* address) {
  return address != nullptr ? Address::from(address, sizeof(WV_SOCKADDR)) : std::nullopt;
}

inline HRESULT bad_address() {
  return refuse(WV_INVALID_ADDRESS, "the address is null, or neither IPv4 nor IPv6");
}

inline HRESULT no_route() {
  return refuse(WV_INVALID_ADDRESS, "the device has no address of the destination's family");
}

inline WV_DEVICE_ADDRESS place_on(NET64 device) {
  return {device, frontend::kOnlyPkey, frontend::kPort};
}

inline frontend::Destination destination_of(const WV_ADDRESS_VECTOR& vector) {
  const WV_NETWORK_ROUTE& route = vector.Route;
  if (route.Valid == 0) return {.lid = turn(vector.DLid)};
  return {.gid = std::bit_cast<ibv_gid>(route.DGid),
          .source = std::bit_cast<ibv_gid>(route.SGid),
          .flow_label = turn(route.FlowLabel),
          .hop_limit = route.HopLimit,
          .traffic_class = route.TrafficClass};
}

inline WV_ADDRESS_VECTOR vector_of(const frontend::Destination& destination) {
  return {.Route = {.Valid = destination.gid.has_value(),
                    .HopLimit = destination.hop_limit,
                    .TrafficClass = destination.traffic_class,
                    .FlowLabel = turn(destination.flow_label),
                    .SGid = std::bit_cast<WV_GID>(destination.source),
                    .DGid = std::bit_cast<WV_GID>(destination.gid.value_or(ibv_gid{}))},
          .DLid = turn(destination.lid),
          .PortNumber = frontend::kPort};
}

}  // namespace anyverbs::winverbs
