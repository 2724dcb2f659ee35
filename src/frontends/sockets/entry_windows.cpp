// The calls whose types are Winsock's own, or that Windows has no types for.
#include "sockets/call.h"

using namespace anyverbs;
using namespace anyverbs::sockets;

namespace {

int not_on_windows() {
  return report([] { return -EOPNOTSUPP; });
}

// A set may be of any FD_SETSIZE.
std::span<SOCKET> members_of(fd_set* set) {
  if (set == nullptr) return {};
  return {reinterpret_cast<SOCKET*>(reinterpret_cast<char*>(set) + offsetof(fd_set, fd_array)),
          set->fd_count};
}

}  // namespace

_ibv_ssize_t rsendmsg(int, const msghdr*, int) { return not_on_windows(); }
_ibv_ssize_t rrecvmsg(int, msghdr*, int) { return not_on_windows(); }
int repoll_create(int) { return not_on_windows(); }
int repoll_ctl(int, int, int, epoll_event*) { return not_on_windows(); }
int repoll_wait(int, epoll_event*, int, int) { return not_on_windows(); }

int rpoll(pollfd* fds, _rdma_nfds_t nfds, int timeout) {
  return report([&] {
    std::vector<Polled> entries;
    // With anyverbs::posix only the low half of fd is set.
    for (const pollfd& given : std::span{fds, nfds}) {
      entries.push_back({static_cast<int>(given.fd), given.events, 0});
    }
    const Count ready = poll_sockets(entries, from_milliseconds(timeout));
    for (std::size_t i = 0; i < entries.size(); ++i) fds[i].revents = entries[i].revents;
    return ready;
  });
}

// As in POSIX, a connection that has failed is writable. Nothing is ever an exception.
int rselect(int /*nfds*/, fd_set* readfds, fd_set* writefds, fd_set* exceptfds, timeval* timeout) {
  return report([&]() -> Count {
    const std::pair<fd_set*, short> sets[] = {{readfds, kReadable}, {writefds, kWritable}};
    std::vector<Polled> entries;
    for (const auto& [set, events] : sets) {
      for (const SOCKET member : members_of(set))
        entries.push_back({static_cast<int>(member), events, 0});
    }
    const Count ready = poll_sockets(entries, from_timeval(timeout));
    if (ready < 0) return ready;
    for (const Polled& entry : entries) require((entry.revents & POLLNVAL) == 0, EBADF);

    auto entry = entries.begin();
    for (const auto& [set, events] : sets) {
      if (set == nullptr) continue;
      const std::span members = members_of(set);
      set->fd_count = 0;
      for (const SOCKET member : members) {
        if (entry++->revents != 0) members[set->fd_count++] = member;
      }
    }
    if (exceptfds != nullptr) exceptfds->fd_count = 0;
    return ready;
  });
}
