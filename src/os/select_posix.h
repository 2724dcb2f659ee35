// select, for those who have only a poll.
#pragma once

#include <poll.h>
#include <sys/select.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <span>
#include <vector>

namespace anyverbs::os {

// Read, write and except; each may be null.
using SelectSets = std::array<fd_set*, 3>;

// A set may be longer than FD_SETSIZE, which the macros refuse.
inline fd_mask& word_of(fd_set& set, int descriptor) {
  return reinterpret_cast<fd_mask*>(&set)[descriptor / NFDBITS];
}
inline fd_mask bit_of(int descriptor) { return static_cast<fd_mask>(1UL << descriptor % NFDBITS); }
inline bool is_in(fd_set* set, int descriptor) {
  return set != nullptr && (word_of(*set, descriptor) & bit_of(descriptor)) != 0;
}

// Both this and `poll` return a count, or an errno value negated. `poll` may be called again, and
// must keep to the one deadline.
std::ptrdiff_t select_by_polling(int count, const SelectSets& sets, auto poll) {
  constexpr std::array<short, 3> kAsks{POLLIN, POLLOUT, POLLPRI};
  constexpr std::array<short, 3> kShows{POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
  if (count < 0) return -EINVAL;
  std::vector<pollfd> entries;
  for (int descriptor = 0; descriptor < count; ++descriptor) {
    int events = 0;
    for (std::size_t set = 0; set < sets.size(); ++set) {
      if (is_in(sets[set], descriptor)) events |= kAsks[set];
    }
    if (events != 0) entries.push_back({descriptor, static_cast<short>(events), 0});
  }
  const auto shows = [&](const pollfd& entry, std::size_t set) {
    return (entry.events & kAsks[set]) != 0 && (entry.revents & kShows[set]) != 0;
  };

  std::ptrdiff_t ready = 0;
  for (std::ptrdiff_t polled = 1; polled != 0 && ready == 0;) {
    polled = poll(std::span{entries});
    if (polled < 0) return polled;
    for (pollfd& entry : entries) {
      if ((entry.revents & POLLNVAL) != 0) return -EBADF;
      const int shown = shows(entry, 0) + shows(entry, 1) + shows(entry, 2);
      // A hang-up that select does not show would end every poll at once.
      if (shown == 0 && entry.revents != 0) entry.fd = ~entry.fd;
      ready += shown;
    }
  }
  for (const pollfd& entry : entries) {
    const int descriptor = entry.fd < 0 ? ~entry.fd : entry.fd;
    for (std::size_t set = 0; set < sets.size(); ++set) {
      if (sets[set] != nullptr && !shows(entry, set)) {
        word_of(*sets[set], descriptor) &= ~bit_of(descriptor);
      }
    }
  }
  return ready;
}

}  // namespace anyverbs::os
