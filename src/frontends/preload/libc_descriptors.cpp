// Making, setting up, copying and closing sockets.
#include <fcntl.h>
#include <linux/close_range.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>

#include "datagrams.h"
#include "epoll.h"
#include "libc.h"
#include "own_descriptors.h"
#include "stream.h"
#include "support/settings.h"

using namespace anyverbs;
using namespace anyverbs::preload;

namespace {

// What our own libraries make is not the program's. They may hold locks that our calls would need.
bool is_program(const void* caller) {
  const auto base_of = [](const void* address) {
    Dl_info found{};
    dladdr(address, &found);
    return found.dli_fbase;
  };
  static const std::array ours{base_of(reinterpret_cast<const void*>(&ibv_alloc_pd)),
                               base_of(reinterpret_cast<const void*>(&anyverbs_rppoll))};
  return !Inside::now() && std::ranges::count(ours, base_of(caller)) == 0;
}

template <class Kind>
int tracked(int descriptor) {
  // stdio would use these behind our back.
  if (descriptor <= STDERR_FILENO) return descriptor;
  const Entered entered;
  Registry::add(descriptor, std::make_shared<Kind>());
  return descriptor;
}

int accepted_from(int listener, int accepted) {
  if (accepted >= 0) with<Stream>(listener, [&](Stream& stream) { stream.after_accept(accepted); });
  return accepted;
}

void before_closing(int descriptor) {
  with<Tracked>(descriptor, [&](Tracked&) { Registry::before_closing(descriptor); });
}

void before_closing(unsigned first, unsigned last) {
  if (!Registry::claims_any()) return;
  const Entered entered;
  for (const unsigned descriptor : Registry::numbers()) {
    if (descriptor >= first && descriptor <= last)
      Registry::before_closing(static_cast<int>(descriptor));
  }
}

int copied(int original, int copy) {
  if (copy < 0 || copy == original) return copy;
  with<Tracked>(original, [&](Tracked& what) { Registry::add(copy, what.shared_from_this()); });
  if (copy <= STDERR_FILENO || static_cast<unsigned>(copy) >= Registry::kDescriptors)
    hand_over(original);
  return copy;
}

// Calls `close_some` for each range between our own descriptors, until one fails.
int around_own(unsigned first, unsigned last, auto close_some) {
  for (int own = 0; (own = first_own_descriptor(first, last)) >= 0; first = own + 1) {
    if (static_cast<unsigned>(own) != first && close_some(first, own - 1U) != 0) return -1;
    if (static_cast<unsigned>(own) == last) return 0;
  }
  return close_some(first, last);
}

int copy_onto(int original, int copy, auto real) {
  if (is_own_descriptor(copy)) return returned(-EBUSY);
  if (original != copy && Registry::claims(copy) && fcntl(original, F_GETFD) >= 0)
    before_closing(copy);
  return copied(original, real());
}

}  // namespace

ANYVERBS_INTERPOSE(int, socket, int family, int type, int protocol) {
  const int created = ANYVERBS_NEXT(socket)(family, type, protocol);
  if (created < 0 || (family != AF_INET && family != AF_INET6) || Inside::now()) return created;
  const int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (kind == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP))
    return tracked<Stream>(created);
  const bool is_udp = kind == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP);
  return is_udp && !settings().datagrams.empty() && is_program(__builtin_return_address(0))
             ? tracked<Datagrams>(created)
             : created;
}

ANYVERBS_INTERPOSE(int, epoll_create, int size) {
  const int created = ANYVERBS_NEXT(epoll_create)(size);
  return is_program(__builtin_return_address(0)) ? tracked<Epoll>(created) : created;
}

ANYVERBS_INTERPOSE(int, epoll_create1, int flags) {
  const int created = ANYVERBS_NEXT(epoll_create1)(flags);
  return is_program(__builtin_return_address(0)) ? tracked<Epoll>(created) : created;
}

ANYVERBS_INTERPOSE(int, bind, int descriptor, const sockaddr* own, socklen_t size) {
  const int result = ANYVERBS_NEXT(bind)(descriptor, own, size);
  if (result == 0) with(descriptor, [](Socket& socket) { socket.after_bind(); });
  return result;
}

ANYVERBS_INTERPOSE(int, connect, int descriptor, const sockaddr* peer, socklen_t size) {
  const int result = ANYVERBS_NEXT(connect)(descriptor, peer, size);
  if (result == 0 || errno == EINPROGRESS || errno == EINTR) {
    with(descriptor, [&](Socket& socket) { socket.after_connect(*peer); });
  }
  return result;
}

ANYVERBS_INTERPOSE(int, listen, int descriptor, int backlog) {
  const int result = ANYVERBS_NEXT(listen)(descriptor, backlog);
  if (result == 0) with<Stream>(descriptor, [](Stream& stream) { stream.listen(); });
  return result;
}

ANYVERBS_INTERPOSE(int, accept, int descriptor, sockaddr* peer, socklen_t* size) {
  return accepted_from(descriptor, ANYVERBS_NEXT(accept)(descriptor, peer, size));
}

ANYVERBS_INTERPOSE(int, accept4, int descriptor, sockaddr* peer, socklen_t* size, int flags) {
  return accepted_from(descriptor, ANYVERBS_NEXT(accept4)(descriptor, peer, size, flags));
}

ANYVERBS_INTERPOSE(int, shutdown, int descriptor, int how) {
  if (how == SHUT_RD || how == SHUT_WR || how == SHUT_RDWR) {
    with(descriptor, [&](Socket& socket) { socket.before_shutdown(how); });
  }
  return ANYVERBS_NEXT(shutdown)(descriptor, how);
}

ANYVERBS_INTERPOSE(int, setsockopt, int descriptor, int level, int name, const void* value,
                   socklen_t size) {
  // The kernel does the work of these on the bytes, or on their count.
  if ((level == IPPROTO_TCP &&
       (name == TCP_ULP || name == TCP_FASTOPEN_CONNECT || name == TCP_REPAIR)) ||
      (level == SOL_SOCKET && (name == SO_RCVLOWAT || name == SO_PEEK_OFF))) {
    hand_over(descriptor);
  }
  const int result = ANYVERBS_NEXT(setsockopt)(descriptor, level, name, value, size);
  if (result != 0 || value == nullptr) return result;
  with(descriptor, [&](Socket& socket) {
    socket.forget_mode();
    socket.after_option(level, name, value, size);
  });
  return result;
}

// The argument is an int or a pointer, or missing, and is passed on as it is.
ANYVERBS_INTERPOSE(int, fcntl, int descriptor, int command, ...) {
  std::va_list rest;
  va_start(rest, command);
  const long argument = va_arg(rest, long);
  va_end(rest);
  if (command == F_SETFL && (argument & O_ASYNC) != 0) hand_over(descriptor);
  const int result = ANYVERBS_NEXT(fcntl)(descriptor, command, argument);
  if (command == F_SETFL) with(descriptor, std::mem_fn(&Socket::forget_mode));
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? copied(descriptor, result) : result;
}
ANYVERBS_TWIN(fcntl64, fcntl);

ANYVERBS_INTERPOSE(int, ioctl, int descriptor, unsigned long request, ...) {
  std::va_list rest;
  va_start(rest, request);
  int* const argument = va_arg(rest, int*);
  va_end(rest);
  if (request == FIOASYNC) hand_over(descriptor);
  const int result = ANYVERBS_NEXT(ioctl)(descriptor, request, argument);
  if (request == FIONBIO) with(descriptor, std::mem_fn(&Socket::forget_mode));
  if (request == FIONREAD && result == 0) {
    with(descriptor, [&](Socket& socket) { *argument = socket.unread_bytes(*argument); });
  }
  return result;
}

ANYVERBS_INTERPOSE(int, dup, int original) {
  return copied(original, ANYVERBS_NEXT(dup)(original));
}

ANYVERBS_INTERPOSE(int, dup2, int original, int copy) {
  return copy_onto(original, copy, [&] { return ANYVERBS_NEXT(dup2)(original, copy); });
}

ANYVERBS_INTERPOSE(int, dup3, int original, int copy, int flags) {
  return copy_onto(original, copy, [&] { return ANYVERBS_NEXT(dup3)(original, copy, flags); });
}

ANYVERBS_INTERPOSE(int, close, int descriptor) {
  if (is_own_descriptor(descriptor)) return returned(-EBADF);
  before_closing(descriptor);
  return ANYVERBS_NEXT(close)(descriptor);
}

ANYVERBS_INTERPOSE(int, close_range, unsigned first, unsigned last, int flags) {
  const auto real = [&](unsigned from, unsigned to) {
    return ANYVERBS_NEXT(close_range)(from, to, flags);
  };
  // The relay, which is inside, must keep none of ours.
  if ((flags & CLOSE_RANGE_CLOEXEC) != 0 || Inside::now()) return real(first, last);
  before_closing(first, last);
  return around_own(first, last, real);
}

ANYVERBS_INTERPOSE(void, closefrom, int first) {
  before_closing(std::max(first, 0), ~0U);
  around_own(std::max(first, 0), ~0U, [](unsigned from, unsigned to) {
    if (to == ~0U) ANYVERBS_NEXT(closefrom)(static_cast<int>(from));
    for (; to != ~0U && from <= to; ++from) ANYVERBS_NEXT(close)(static_cast<int>(from));
    return 0;
  });
}

ANYVERBS_INTERPOSE(std::FILE*, fdopen, int descriptor, const char* mode) {
  hand_over(descriptor);
  return ANYVERBS_NEXT(fdopen)(descriptor, mode);
}
