// Queue pair numbers are handed to a host's processes in blocks. A block belongs to whoever listens
// on its name, so a number is enough to find its process.
#pragma once

#include <cstdint>
#include <string>

#include "base/kernel_block.h"

namespace anyverbs::soft::local {

inline constexpr std::uint32_t kBlockShift = 12;
inline constexpr std::uint32_t kBlockSize = 1U << kBlockShift;
// The first block has the management queue pairs, and the last two the driver's and the multicast
// one.
inline constexpr std::uint32_t kFirstBlock = 1;
inline constexpr std::uint32_t kLastBlock = kKernelBlock - 1;

inline constexpr std::uint32_t kMaxBlocksPerProcess = 16;
// The driver's block has no row in the relay's directory.
inline constexpr std::uint32_t kKernelRow = kMaxBlocksPerProcess;
// Numbers are drawn at random, which is quick while an eighth of them stay free.
inline constexpr std::uint32_t kQueuePairsPerBlock = kBlockSize / 8 * 7;
inline constexpr std::uint32_t kMaxQueuePairs = kMaxBlocksPerProcess * kQueuePairsPerBlock;

constexpr std::uint32_t block_of(std::uint32_t qp_number) { return qp_number >> kBlockShift; }

inline std::string block_name(std::uint32_t block) {
  return "anyverbs/qp/" + std::to_string(block);
}

}  // namespace anyverbs::soft::local
