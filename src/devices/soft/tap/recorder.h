// Writes packets to a capture as they would look on an Ethernet.
#pragma once

#include <array>
#include <optional>

#include "capture/file.h"
#include "wire/icrc.h"

namespace anyverbs::soft::tap {

using capture::Direction;

class Recorder {
 public:
  // Starts the capture that the settings ask for, if any.
  Status open();
  // `packet` goes from its BTH to its pad. A peer may be changing it.
  void record(Direction direction, wire::Route route, wire::Bytes packet);

 private:
  std::optional<capture::File> file_;
  std::uint32_t process_ = 0;
  wire::Icrc icrc_;
  std::array<std::byte, capture::File::kLongestFrame> frame_;
};

}  // namespace anyverbs::soft::tap
