#pragma once

#include <cstdint>

namespace anyverbs {

// The driver's queue pair numbers, of 24 bits, and its communication ids, of 32, begin with these
// 12 bits. No process has the block but the relay, and its peers always use RoCEv2.
inline constexpr std::uint32_t kKernelBlock = 0xFFE;

}  // namespace anyverbs
