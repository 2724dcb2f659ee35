// The calls whose types are POSIX's own.
#include <climits>

#include "os/clock.h"
#include "os/select_posix.h"
#include "sockets/call.h"
#include "sockets/datagram/socket.h"
#include "sockets/epoll_posix.h"

using namespace anyverbs;
using namespace anyverbs::sockets;

namespace {

Count check_message(const msghdr* message) {
  return report([&] {
    return message == nullptr ? -EFAULT : message->msg_iovlen > IOV_MAX ? -EMSGSIZE : 0;
  });
}

}  // namespace

_ibv_ssize_t rsendmsg(int socket, const msghdr* msg, int flags) {
  if (check_message(msg) != 0) return -1;
  if (msg->msg_controllen != 0) return report([] { return -EOPNOTSUPP; });
  return send_parts(socket, {msg->msg_iov, msg->msg_iovlen}, flags,
                    msg->msg_namelen != 0 ? static_cast<const sockaddr*>(msg->msg_name) : nullptr,
                    msg->msg_namelen);
}

_ibv_ssize_t rrecvmsg(int socket, msghdr* msg, int flags) {
  if (check_message(msg) != 0) return -1;
  const std::span parts{msg->msg_iov, msg->msg_iovlen};
  std::size_t whole_bytes = 0;
  const Count result = receive_parts(socket, parts, flags, static_cast<sockaddr*>(msg->msg_name),
                                     &msg->msg_namelen, &whole_bytes);
  if (result < 0) return result;
  msg->msg_flags = whole_bytes > Cursor{parts}.left() ? MSG_TRUNC : 0;
  msg->msg_controllen = 0;
  return result;
}

int rpoll(pollfd* fds, nfds_t nfds, int timeout) {
  return report([&] { return poll_sockets({fds, nfds}, from_milliseconds(timeout)); });
}

int anyverbs_rppoll(pollfd* fds, nfds_t nfds, const timespec* timeout) {
  return report([&] {
    if (timeout == nullptr || timeout->tv_sec >= INT32_MAX)
      return poll_sockets({fds, nfds}, kNever);
    require(timeout->tv_sec >= 0 && static_cast<Nanoseconds>(timeout->tv_nsec) < kSecond, EINVAL);
    return poll_sockets({fds, nfds}, timeout->tv_sec * kSecond + timeout->tv_nsec);
  });
}

int rselect(int nfds, fd_set* readfds, fd_set* writefds, fd_set* exceptfds, timeval* timeout) {
  return report([&] {
    const Nanoseconds deadline = deadline_after(from_timeval(timeout));
    const auto left = [&] { return deadline - std::min(deadline, os::now()); };
    const Count result =
        os::select_by_polling(nfds, {readfds, writefds, exceptfds}, [&](std::span<pollfd> entries) {
          return poll_sockets(entries, deadline == kNever ? kNever : left());
        });
    if (deadline != kNever) store_timeout(left(), std::as_writable_bytes(std::span{timeout, 1}));
    return result;
  });
}

int repoll_create(int flags) {
  return create([&](Reactor& /*reactor*/) {
    require(flags >= 0, EINVAL);
    return std::make_shared<Epoll>();
  });
}

int repoll_ctl(int epfd, int op, int fd, epoll_event* event) {
  return with_socket(epfd, [&](SocketCall& call) {
    return call.as<Epoll>(Epoll::kType, EINVAL).control(op, fd, call.table().find(fd), event);
  });
}

int repoll_wait(int epfd, epoll_event* events, int maxevents, int timeout) {
  return with_socket(epfd, [&](SocketCall& call) {
    require(maxevents > 0, EINVAL);
    require(events != nullptr, EFAULT);
    return call.as<Epoll>(Epoll::kType, EINVAL)
        .wait(call, {events, events + maxevents}, deadline_after(from_milliseconds(timeout)));
  });
}

int anyverbs_adopt_udp_socket(int fd) {
  return create([&](Reactor& reactor) {
    const auto option = [&](int name) {
      int value = 0;
      socklen_t size = sizeof value;
      must(getsockopt(fd, SOL_SOCKET, name, &value, &size));
      return value;
    };
    require(option(SO_PROTOCOL) == IPPROTO_UDP, EPROTONOSUPPORT);
    KernelSocket copy{fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    require(static_cast<bool>(copy), errno);
    return std::make_shared<DatagramSocket>(reactor, std::move(copy), option(SO_DOMAIN), true);
  });
}

void anyverbs_interrupt_rsockets(int on) { Waiting::interrupt(on != 0); }
