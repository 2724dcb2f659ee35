// A pcapng file of Ethernet frames, which any number of processes add to.
//
// Each frame is written at once, so a kill loses nothing. One that a kill or a full disk has left
// in part is removed by whoever writes next, since it would hide all that follow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "os/shared_file.h"

namespace anyverbs::capture {

// As pcapng numbers them.
enum class Direction : std::uint8_t { kIn = 1, kOut = 2 };

class File {
 public:
  static constexpr std::size_t kLongestFrame = 16 * 1024;

  // Starts a capture, or goes on with an earlier one. A file that holds anything else is refused.
  static Result<File> open(const std::string& path);

  bool had_frames() const { return had_frames_; }
  Status add(std::span<const std::byte> frame, Direction direction);

 private:
  class Turn;

  // The size of the block at `offset`, or zero unless it is whole and ends by `limit`.
  std::uint32_t block_at(std::uint64_t offset, std::uint64_t limit) const;
  void drop_torn_tail();

  os::SharedFile file_;
  std::uint64_t whole_bytes_ = 0;  // All before this is known to be whole blocks.
  bool had_frames_ = false;
  bool holder_is_stopped_ = false;
  std::vector<std::uint32_t> block_;
};

}  // namespace anyverbs::capture
