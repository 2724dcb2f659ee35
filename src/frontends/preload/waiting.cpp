#include "waiting.h"

#include "epoll.h"
#include "hand_over.h"
#include "os/clock.h"

namespace anyverbs::preload {
namespace {

constexpr Nanoseconds kLookAgain = 50 * kMillisecond;

Count poll_unlocked(Entered& entered, std::span<pollfd> entries, Nanoseconds deadline,
                    bool briefly) {
  timespec storage{};
  if (briefly) deadline = std::min(deadline, deadline_after(kLookAgain));
  const Unlocked unlocked{entered.guard()};
  return counted(anyverbs_rppoll(entries.data(), entries.size(), time_until(deadline, storage)));
}

std::array<pollfd, 2> entries_for(const Socket& socket, const Sources& sources) {
  return {{{sources.has_kernel() ? socket.descriptor() : -1, sources.kernel_events, 0},
           {sources.other, sources.other_events, 0}}};
}

struct Polled {
  pollfd* entry;
  std::shared_ptr<Socket> socket;
  Sources sources;
};

// One round. Each socket's kernel source takes its entry's place, and the others follow.
Count poll_once(Entered& entered, std::span<pollfd> entries, std::span<Polled> sockets,
                Nanoseconds deadline) {
  std::vector<pollfd> all;
  all.reserve(entries.size() + sockets.size());
  all.assign(entries.begin(), entries.end());
  bool briefly = false;
  for (Polled& each : sockets) {
    each.sources = each.socket->sources(each.entry->events);
    briefly |= each.sources.are_unsettled;
    pollfd& own = all[each.entry - entries.data()];
    own = {each.sources.has_kernel() ? own.fd : -1, each.sources.kernel_events, 0};
    all.push_back({each.sources.other, each.sources.other_events, 0});
  }
  if (const Count polled = poll_unlocked(entered, all, deadline, briefly); polled < 0)
    return polled;

  for (std::size_t index = 0; index < entries.size(); ++index)
    entries[index].revents = all[index].revents;
  for (std::size_t index = 0; index < sockets.size(); ++index) {
    const auto& [entry, socket, sources] = sockets[index];
    if (!socket->is_tracked()) continue;
    entry->revents =
        socket->readiness(entry->events, entry->revents, all[entries.size() + index].revents);
  }
  return std::ranges::count_if(entries, [](const pollfd& entry) { return entry.revents != 0; });
}

}  // namespace

Nanoseconds deadline_after(Nanoseconds limit) {
  return limit == kNever || limit == 0 ? limit : os::now() + limit;
}

const timespec* time_until(Nanoseconds deadline, timespec& storage) {
  if (deadline == kNever) return nullptr;
  const Nanoseconds left = deadline == 0 ? 0 : deadline - std::min(deadline, os::now());
  storage = {static_cast<time_t>(left / kSecond), static_cast<long>(left % kSecond)};
  return &storage;
}

int milliseconds_until(Nanoseconds deadline) {
  timespec left{};
  if (time_until(deadline, left) == nullptr) return -1;
  return static_cast<int>(
      std::min<long>(left.tv_sec * 1000 + (left.tv_nsec + 999'999) / 1'000'000, INT32_MAX));
}

Count await(Entered& entered, Socket& socket, Direction direction, Nanoseconds deadline) {
  const Sources sources = socket.sources(direction == kIn ? POLLIN : POLLOUT);
  std::array entries = entries_for(socket, sources);
  const Count polled = poll_unlocked(entered, entries, deadline, sources.are_unsettled);
  return polled == 0 && milliseconds_until(deadline) == 0 ? -EAGAIN : polled;
}

Count poll_entries(std::span<pollfd> entries, Nanoseconds deadline, const sigset_t* mask,
                   const std::function<Count()>& in_kernel) {
  TemporaryMask temporary{mask};
  Entered entered;
  for (bool is_first = true;; is_first = false) {
    std::vector<Polled> diverted;
    std::vector<InKernel> waits;
    for (pollfd& entry : entries) {
      if (!Registry::tracks(entry.fd)) continue;
      const std::shared_ptr<Socket> socket = Registry::find<Socket>(entry.fd);
      if (!socket) {
        hand_over(entered,
                  entry.fd);  // An epoll set, which only the kernel's own can be polled as.
        continue;
      }
      socket->on_use();
      if (socket->is_diverted()) diverted.push_back({&entry, socket});
      if ((entry.events & kReadable) != 0) waits.emplace_back(socket, kIn);
      if ((entry.events & kWritable) != 0) waits.emplace_back(socket, kOut);
    }
    if (is_first && diverted.empty()) return (Outside{entered}, in_kernel());

    temporary.set();
    const auto generations = [&] {
      std::uint64_t sum = 0;
      for (const Polled& each : diverted) sum += each.socket->changes();
      return sum;
    };
    const std::uint64_t before = generations();
    const Count ready = poll_once(entered, entries, diverted, deadline);
    // Sources that have changed have yet to be asked.
    if (ready != 0 || (milliseconds_until(deadline) == 0 && generations() == before)) return ready;
  }
}

}  // namespace anyverbs::preload
