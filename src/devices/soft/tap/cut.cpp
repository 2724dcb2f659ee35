#include "soft/tap/cut.h"

#include <cinttypes>

#include "support/settings.h"

namespace anyverbs::soft::tap {

bool Cut::stops(const engine::QueuePair& qp, Direction direction, const wire::Header& header) {
  const std::optional<std::uint64_t>& limit = settings().faults.cut;
  if (!limit || header.opcode.is_response()) return false;
  const bool inward = direction == Direction::kIn;
  const bool repeats = qp.transport() != wire::Transport::kUc;
  Way& way = inward ? in_ : out_;
  if (way.first_stopped) return !repeats || header.psn.ahead_of(*way.first_stopped) >= 0;

  const wire::Psn next = inward ? qp.next_receive_psn() : qp.next_send_psn();
  // One that found no receive comes again.
  const bool is_new = header.opcode.traits().first && header.psn != way.last_counted &&
                      (!repeats || header.psn == next);
  if (!is_new) return false;
  if (messages_ != *limit) {
    ++messages_;
    way.last_counted = header.psn;
    return false;
  }
  if (!in_.first_stopped && !out_.first_stopped) {
    log(LogLevel::kWarn, "queue pair 0x%x is cut after %" PRIu64 " messages, by ANYVERBS_FAULTS",
        qp.number(), messages_);
  }
  way.first_stopped = header.psn;
  return true;
}

}  // namespace anyverbs::soft::tap
