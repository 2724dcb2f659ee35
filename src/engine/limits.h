// Errors are literals, so those that refuse a limit repeat its number.
#pragma once

#include <cstdint>

namespace anyverbs::engine {

inline constexpr std::uint32_t kMaxMessageBytes = 1U << 30;
inline constexpr std::uint32_t kMaxInlineBytes = 1024;
inline constexpr std::uint32_t kMaxSegments = 32;
inline constexpr std::uint32_t kMaxQueueDepth = 1U << 16;
inline constexpr std::uint32_t kMaxCompletions = 1U << 22;
inline constexpr std::uint32_t kMaxRegions = 1U << 20;
inline constexpr std::uint32_t kMaxSharedQueues = 1U << 20;
// READs and atomics that a queue pair may have unanswered, in each direction. Programs ask for as
// many as their peer's device offers, and rxe offers this many.
inline constexpr std::uint32_t kMaxReads = 128;

}  // namespace anyverbs::engine
