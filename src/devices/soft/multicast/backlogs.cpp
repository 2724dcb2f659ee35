#include "soft/multicast/backlogs.h"

#include <new>

#include "os/clock.h"
#include "os/thread.h"

namespace anyverbs::soft::multicast {
namespace {

constexpr std::size_t kMaxBytes = 4 << 20;
constexpr std::size_t kMaxMembers = 64;
constexpr std::size_t kBookkeepingBytes = 96;
constexpr engine::Nanoseconds kPatienceAtExit = 20 * engine::kMillisecond;

}  // namespace

bool Backlogs::send(local::Outbound& link, const wire::Route& route, wire::Bytes packet) {
  if (!by_block_.contains(link.block()) && link.forward(route, packet)) return true;
  if (by_block_.size() == kMaxMembers && !by_block_.contains(link.block())) return false;
  try {
    Backlog& backlog = by_block_[link.block()];
    if (backlog.bytes >= kMaxBytes) return false;
    backlog.packets.push_back({route, {packet.begin(), packet.end()}});
    backlog.bytes += kBookkeepingBytes + packet.size();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

[[gnu::noinline]] bool Backlogs::drain() {
  bool moved = false;
  for (auto entry = by_block_.begin(); entry != by_block_.end();) {
    auto& [packets, bytes] = entry->second;
    local::Outbound* const link = hub_.find_link(entry->first);
    while (link != nullptr && !packets.empty() &&
           link->forward(packets.front().route, packets.front().packet)) {
      bytes -= kBookkeepingBytes + packets.front().packet.size();
      packets.pop_front();
      moved = true;
    }
    entry = link == nullptr || packets.empty() ? by_block_.erase(entry) : std::next(entry);
  }
  return moved;
}

void Backlogs::hand_over() {
  for (engine::Nanoseconds moved_at = os::now(); !empty() && os::now() < moved_at + kPatienceAtExit;
       os::yield()) {
    if (drain()) moved_at = os::now();
    hub_.flush();
  }
}

}  // namespace anyverbs::soft::multicast
