#pragma once

#include "base/ip_address.h"

namespace anyverbs {

// A bind to this address always chooses the loopback device. No program means "any device" by it.
inline constexpr IpAddress kLoopbackDevice = IpAddress::v4({127, 0, 0, 2});

}  // namespace anyverbs
