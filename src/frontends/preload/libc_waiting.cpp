// poll, select and epoll.
#include <fcntl.h>

#include <filesystem>

#include "epoll.h"
#include "libc.h"
#include "os/select_posix.h"
#include "waiting.h"

using namespace anyverbs;
using namespace anyverbs::preload;

namespace {

Nanoseconds deadline_in(int milliseconds) {
  return deadline_after(milliseconds < 0 ? kNever : milliseconds * kMillisecond);
}

Nanoseconds deadline_in(const timespec* limit) {
  const bool never = limit == nullptr || limit->tv_sec >= INT32_MAX;
  return deadline_after(never ? kNever : limit->tv_sec * kSecond + limit->tv_nsec);
}

// The kernel gets the others, to refuse.
bool is_valid(const timespec* limit) {
  return limit == nullptr ||
         (limit->tv_sec >= 0 && static_cast<Nanoseconds>(limit->tv_nsec) < kSecond);
}

bool claims_any(std::span<const pollfd> entries) {
  return Registry::claims_any() && std::ranges::any_of(entries, [](const pollfd& entry) {
           return Registry::tracks(entry.fd);
         });
}

int highest_descriptor() {
  int highest = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd", ignored}) {
    highest = std::max(highest, std::stoi(entry.path().filename()));
  }
  return highest;
}

// Programs pass counts far beyond their sets, which the kernel cuts to the descriptors that exist.
// So beyond FD_SETSIZE we go only as far as the highest that is open.
int claimed_count(int count, const os::SelectSets& sets) {
  if (!Registry::claims_any()) return 0;
  if (count > FD_SETSIZE && fcntl(count - 1, F_GETFD) < 0) {
    count = std::min(count, std::max(highest_descriptor() + 1, FD_SETSIZE));
  }
  for (int descriptor = 0; descriptor < count; ++descriptor) {
    const auto has_it = [&](fd_set* set) { return os::is_in(set, descriptor); };
    if (Registry::tracks(descriptor) && std::ranges::any_of(sets, has_it)) return count;
  }
  return 0;
}

int select_entries(int count, const os::SelectSets& sets, Nanoseconds deadline,
                   const sigset_t* mask) {
  return returned(os::select_by_polling(count, sets, [&](std::span<pollfd> entries) {
    return poll_entries(entries, deadline, mask, [&] {
      timespec left{};
      return counted(
          interpose::Next<"ppoll", int(pollfd*, nfds_t, const timespec*, const sigset_t*)>::get()(
              entries.data(), entries.size(), time_until(deadline, left), mask));
    });
  }));
}

int wait_on_set(int descriptor, std::span<epoll_event> room, Nanoseconds deadline,
                const sigset_t* mask) {
  const auto in_kernel = [&] {
    return counted(
        interpose::Next<"epoll_pwait", int(int, epoll_event*, int, int, const sigset_t*)>::get()(
            descriptor, room.data(), static_cast<int>(room.size()), milliseconds_until(deadline),
            mask));
  };
  const auto wait = [&]() -> Count {
    TemporaryMask temporary{mask};
    Entered entered;
    // A round that brings nothing may have changed a socket's sources, which must then be asked.
    while (true) {
      const std::shared_ptr<Epoll> set = Registry::find<Epoll>(descriptor);
      if (!set) return (Outside{entered}, in_kernel());
      const std::uint64_t changes = set->changes();
      if (set->is_diverted()) temporary.set();
      const Count count = set->is_diverted()
                              ? set->wait_diverted(entered, room, milliseconds_until(deadline))
                              : set->wait_in_kernel(entered, room, std::ref(in_kernel));
      if (count != 0 || (milliseconds_until(deadline) == 0 && set->changes() == changes))
        return count;
    }
  };
  return returned(wait());
}

}  // namespace

ANYVERBS_INTERPOSE(int, poll, pollfd* entries, nfds_t count, int milliseconds) {
  const auto real = [&] { return ANYVERBS_NEXT(poll)(entries, count, milliseconds); };
  if (!claims_any({entries, count})) return real();
  return returned(poll_entries({entries, count}, deadline_in(milliseconds), nullptr,
                               [&] { return counted(real()); }));
}

ANYVERBS_INTERPOSE(int, ppoll, pollfd* entries, nfds_t count, const timespec* limit,
                   const sigset_t* mask) {
  const auto real = [&] { return ANYVERBS_NEXT(ppoll)(entries, count, limit, mask); };
  if (!claims_any({entries, count}) || !is_valid(limit)) return real();
  return returned(
      poll_entries({entries, count}, deadline_in(limit), mask, [&] { return counted(real()); }));
}

ANYVERBS_INTERPOSE(int, __poll_chk, pollfd* entries, nfds_t count, int milliseconds, size_t room) {
  if (room / sizeof *entries < count) __chk_fail();
  return our_poll(entries, count, milliseconds);
}

ANYVERBS_INTERPOSE(int, __ppoll_chk, pollfd* entries, nfds_t count, const timespec* limit,
                   const sigset_t* mask, size_t room) {
  if (room / sizeof *entries < count) __chk_fail();
  return our_ppoll(entries, count, limit, mask);
}

ANYVERBS_INTERPOSE(int, select, int count, fd_set* readable, fd_set* writable, fd_set* urgent,
                   timeval* limit) {
  const int claimed = claimed_count(count, {readable, writable, urgent});
  if (claimed == 0 || (limit != nullptr && (limit->tv_sec < 0 || limit->tv_usec < 0))) {
    return ANYVERBS_NEXT(select)(count, readable, writable, urgent, limit);
  }
  timespec left = limit != nullptr ? timespec{limit->tv_sec, limit->tv_usec * 1000} : timespec{};
  const Nanoseconds deadline = deadline_in(limit != nullptr ? &left : nullptr);
  const int result = select_entries(claimed, {readable, writable, urgent}, deadline, nullptr);
  if (time_until(deadline, left) != nullptr) *limit = {left.tv_sec, left.tv_nsec / 1000};
  return result;
}

ANYVERBS_INTERPOSE(int, pselect, int count, fd_set* readable, fd_set* writable, fd_set* urgent,
                   const timespec* limit, const sigset_t* mask) {
  const int claimed = claimed_count(count, {readable, writable, urgent});
  return claimed == 0 || !is_valid(limit)
             ? ANYVERBS_NEXT(pselect)(count, readable, writable, urgent, limit, mask)
             : select_entries(claimed, {readable, writable, urgent}, deadline_in(limit), mask);
}

ANYVERBS_INTERPOSE(int, epoll_ctl, int set_number, int operation, int number, epoll_event* event) {
  const auto ours = [&]() -> std::optional<Count> {
    Entered entered;
    const std::shared_ptr<Epoll> set = Registry::find<Epoll>(set_number);
    const std::shared_ptr<Socket> socket = Registry::find<Socket>(number);
    // With no descriptor for the mirror, the socket goes back to the kernel.
    if (set && socket && socket->is_diverted() && !set->open_mirror()) {
      hand_over(entered, number);
      if (!socket->is_tracked()) return {};
    }
    if (set && socket) return set->control(operation, number, socket, event);
    // A set inside a set, or a set that is not ours.
    hand_over(entered, number);
    return {};
  };
  if (const std::optional<Count> result = Registry::claims(number) ? ours() : std::nullopt)
    return returned(*result);
  return ANYVERBS_NEXT(epoll_ctl)(set_number, operation, number, event);
}

ANYVERBS_INTERPOSE(int, epoll_wait, int set, epoll_event* events, int room, int milliseconds) {
  return Registry::claims(set) && room > 0 && events != nullptr
             ? wait_on_set(set, {events, events + room}, deadline_in(milliseconds), nullptr)
             : ANYVERBS_NEXT(epoll_wait)(set, events, room, milliseconds);
}

ANYVERBS_INTERPOSE(int, epoll_pwait, int set, epoll_event* events, int room, int milliseconds,
                   const sigset_t* mask) {
  return Registry::claims(set) && room > 0 && events != nullptr
             ? wait_on_set(set, {events, events + room}, deadline_in(milliseconds), mask)
             : ANYVERBS_NEXT(epoll_pwait)(set, events, room, milliseconds, mask);
}

ANYVERBS_INTERPOSE(int, epoll_pwait2, int set, epoll_event* events, int room, const timespec* limit,
                   const sigset_t* mask) {
  return Registry::claims(set) && room > 0 && events != nullptr && is_valid(limit)
             ? wait_on_set(set, {events, events + room}, deadline_in(limit), mask)
             : ANYVERBS_NEXT(epoll_pwait2)(set, events, room, limit, mask);
}
