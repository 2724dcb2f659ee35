// Counts a connection's messages, in both directions together, and stops those past the last.
// Earlier ones may still be repeated and answered, so each of them completes at both ends.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/queue_pair.h"
#include "soft/tap/recorder.h"

namespace anyverbs::soft::tap {

class Cut {
 public:
  bool stops(const engine::QueuePair& qp, Direction direction, const wire::Header& header);

 private:
  struct Way {
    std::optional<wire::Psn> last_counted;
    std::optional<wire::Psn> first_stopped;
  };

  std::uint64_t messages_ = 0;
  Way in_;
  Way out_;
};

}  // namespace anyverbs::soft::tap
