// Which way a soft device's messages go.
#pragma once

#include <anyverbs/counters.h>

#include <string_view>

namespace anyverbs::cli {

// That of most messages between two readings. Empty if the queue pair has no link.
inline std::string_view route_between(const anyverbs_qp_counters& before,
                                      const anyverbs_qp_counters& now) {
  if (now.link == ANYVERBS_LINK_ROCE) return "udp";
  if (now.link != ANYVERBS_LINK_LOCAL) return {};
  const std::uint64_t half = (now.messages_sent - before.messages_sent) / 2;
  if (now.mapped_operations - before.mapped_operations > half) return "mapped";
  return now.kernel_copies - before.kernel_copies > half ? "kernel-copy" : "ring";
}

}  // namespace anyverbs::cli
