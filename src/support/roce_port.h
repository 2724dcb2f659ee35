// What the soft device and `anyverbs doctor` both know of the RoCEv2 port.
#pragma once

#include <cstdint>
#include <string>

namespace anyverbs {

// What may be in flight to one host, counted as its socket's buffer is. By default Linux lets an
// unprivileged socket have twice 208 KiB; some is left for ACKs.
inline constexpr std::uint32_t kWindowBytes = 396 * 1024;

// The local name of an AnyVerbs process that has the port bound.
inline std::string port_holders_name(std::uint16_t port) {
  return "anyverbs/port/" + std::to_string(port);
}

}  // namespace anyverbs
