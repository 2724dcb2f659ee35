// The calls of <rdma/rsocket.h> that are the same on every system.
#include <fcntl.h>

#include <cstdarg>

#include "sockets/call.h"
#include "sockets/datagram/socket.h"
#include "sockets/stream/socket.h"
#include "support/log.h"
#include "support/settings.h"

using namespace anyverbs;
using namespace anyverbs::sockets;

namespace {

constexpr int kMostParts = 1024;

StreamSocket& stream_of(const SocketCall& call) {
  return call.as<StreamSocket>(SOCK_STREAM, EOPNOTSUPP);
}

Connection& connection_of(const SocketCall& call) {
  Connection* const connection = stream_of(call).connection();
  require(connection != nullptr, ENOTCONN);
  return *connection;
}

// Goes on until all of `cursor` has passed, as a stream's calls do when they may wait.
Count transfer_all(SocketCall& call, const Cursor& cursor, short events, int flags, auto step) {
  Count total = 0;
  while (true) {
    // An error that comes midway is the next call's to report.
    bool stopped = false;
    const Count moved = call.persist(events, flags, [&] {
      stopped = total != 0 && (call.socket().readiness() & POLLERR) != 0;
      return stopped && events == kWritable ? 0 : step(total, stopped);
    });
    if (moved <= 0) return total != 0 ? total : moved;
    total += moved;
    Waiting::note_activity();
    if (cursor.left() == 0) return total;
  }
}

Count check_parts(const iovec* parts, int count) {
  return report([&] {
    return count < 0 || count > kMostParts ? -EINVAL : parts == nullptr && count != 0 ? -EFAULT : 0;
  });
}

}  // namespace

namespace anyverbs::sockets {

Count send_parts(int number, std::span<const iovec> parts, int flags, const sockaddr* to,
                 socklen_t size) {
  return with_socket(number, [&](SocketCall& call) {
    require((flags & ~(MSG_DONTWAIT | MSG_WAITALL | MSG_DONTROUTE | kByRdma | kIgnoredFlags)) == 0,
            EOPNOTSUPP);
    Socket& socket = call.socket();
    Cursor from{parts};
    if (socket.type == SOCK_STREAM) {
      return transfer_all(call, from, kWritable, flags,
                          [&](Count, bool) { return socket.send(from, flags, nullptr); });
    }
    const Place place = to != nullptr ? Place::given(to, size, socket.family) : Place{};
    Waiting::note_activity();
    return call.persist(kWritable, flags,
                        [&] { return socket.send(from, flags, to != nullptr ? &place : nullptr); });
  });
}

Count receive_parts(int number, std::span<const iovec> parts, int flags, sockaddr* from,
                    socklen_t* size, std::size_t* whole_bytes) {
  return with_socket(number, [&](SocketCall& call) {
    Socket& socket = call.socket();
    const bool is_stream = socket.type == SOCK_STREAM;
    const int known =
        MSG_DONTWAIT | MSG_WAITALL | MSG_PEEK | kIgnoredFlags | (is_stream ? 0 : kWholeSize);
    require((flags & ~known) == 0, EOPNOTSUPP);
    Cursor to{parts};
    const bool peek = (flags & MSG_PEEK) != 0;
    Received about;
    const auto step = [&] { return socket.receive(to, peek, about); };
    Count result = 0;
    if (is_stream && (flags & MSG_WAITALL) != 0 && !peek) {
      result = transfer_all(call, to, kReadable, flags, [&](Count, bool failed) {
        return failed && connection_of(call).info().bytes_unread == 0 ? 0 : step();
      });
    } else {
      result = call.persist(kReadable, flags, step);
      if (result > 0) Waiting::note_activity();
    }
    if (result < 0) return result;
    if (is_stream && result > 0)
      about = {connection_of(call).peer_place(), static_cast<std::size_t>(result)};
    if (about.source.port != 0) {
      about.source.show(socket.family, from, size);
    } else if (from != nullptr && size != nullptr) {
      *size = 0;
    }
    if (whole_bytes != nullptr) *whole_bytes = about.whole_bytes;
    return (flags & kWholeSize) != 0 ? static_cast<Count>(about.whole_bytes) : result;
  });
}

}  // namespace anyverbs::sockets

int rsocket(int domain, int type, int protocol) {
  return create([&](Reactor& reactor) {
    if (!settings().error.empty()) log(LogLevel::kError, "%s", settings().error.c_str());
    require(settings().error.empty(), EINVAL);
    const int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    require(domain == AF_INET || domain == AF_INET6, EAFNOSUPPORT);
    require(kind == SOCK_STREAM || kind == SOCK_DGRAM, EOPNOTSUPP);
    require(protocol == 0 || protocol == (kind == SOCK_STREAM ? +IPPROTO_TCP : +IPPROTO_UDP),
            EPROTONOSUPPORT);
    std::shared_ptr<Socket> socket;
    if (kind == SOCK_STREAM) {
      socket = std::make_shared<StreamSocket>(reactor, domain);
    } else {
      socket = std::make_shared<DatagramSocket>(reactor, open_udp(domain), domain, false);
    }
    socket->nonblocking = (type & SOCK_NONBLOCK) != 0;
    socket->close_on_exec = (type & SOCK_CLOEXEC) != 0;
    return socket;
  });
}

int rbind(int socket, const sockaddr* addr, socklen_t addrlen) {
  return with_socket(socket, [&](SocketCall& call) {
    call.socket().bind(Place::given(addr, addrlen, call.socket().family));
    return 0;
  });
}

int rlisten(int socket, int backlog) {
  return with_socket(socket, [&](SocketCall& call) {
    stream_of(call).listen(backlog);
    return 0;
  });
}

int raccept(int socket, sockaddr* addr, socklen_t* addrlen) {
  return with_socket(socket, [&](SocketCall& call) {
    require(addr == nullptr || addrlen != nullptr, EFAULT);
    return call.persist(kReadable, 0, [&]() -> Count {
      const std::shared_ptr<StreamSocket> accepted = stream_of(call).accept();
      if (!accepted) return -EAGAIN;
      Table::finish_streams_at_exit();
      accepted->connection()->peer_place().show(accepted->family, addr, addrlen);
      return call.table().add(accepted);
    });
  });
}

int rconnect(int socket, const sockaddr* addr, socklen_t addrlen) {
  return with_socket(socket, [&](SocketCall& call) -> Count {
    Socket& self = call.socket();
    if (self.type == SOCK_DGRAM && addr != nullptr && addr->sa_family == AF_UNSPEC) {
      static_cast<DatagramSocket&>(self).disconnect();
      return 0;
    }
    const Place peer = Place::given(addr, addrlen, self.family);
    const Count result = self.connect(peer);
    if (result != -EINPROGRESS && result != -EALREADY) return result;
    Table::finish_streams_at_exit();
    if (self.nonblocking) return result;
    const Nanoseconds limit = self.options.send_timeout;
    const Count waited = call.wait(kWritable, limit != 0 ? deadline_after(limit) : kNever);
    return waited == 0 ? self.connect(peer) : waited == -EAGAIN ? result : waited;
  });
}

int rgetsockname(int socket, sockaddr* addr, socklen_t* addrlen) {
  return with_socket(socket, [&](SocketCall& call) {
    call.socket().own_place().show(call.socket().family, addr, addrlen);
    return addr != nullptr ? 0 : -EFAULT;
  });
}

int rgetpeername(int socket, sockaddr* addr, socklen_t* addrlen) {
  return with_socket(socket, [&](SocketCall& call) {
    call.table().reactor().drain();
    call.socket().peer_place().show(call.socket().family, addr, addrlen);
    return addr != nullptr ? 0 : -EFAULT;
  });
}

int rshutdown(int socket, int how) {
  return with_socket(socket, [&](SocketCall& call) {
    require(how == SHUT_RD || how == SHUT_WR || how == SHUT_RDWR, EINVAL);
    call.table().reactor().drain();
    return call.socket().shutdown(how);
  });
}

int rclose(int socket) {
  return with_socket(socket, [&](SocketCall& call) {
    // What has arrived decides between an orderly end and a reset.
    call.table().reactor().drain();
    const linger& wish = call.socket().options.lingering;
    if (call.socket().type == SOCK_STREAM && stream_of(call).connection() != nullptr &&
        wish.l_onoff != 0 && wish.l_linger > 0) {
      call.socket().shutdown(SHUT_WR);
      const Count waited = call.wait(kDrained, deadline_after(wish.l_linger * kSecond), [&] {
        return stream_of(call).connection() == nullptr || connection_of(call).is_drained();
      });
      require(waited != -EBADF, EBADF);
    }
    call.table().close(socket);
    return 0;
  });
}

_ibv_ssize_t rrecvfrom(int socket, void* buf, size_t len, int flags, sockaddr* src_addr,
                       socklen_t* addrlen) {
  const iovec part{buf, len};
  return receive_parts(socket, {&part, 1}, flags, src_addr, addrlen);
}

_ibv_ssize_t rrecv(int socket, void* buf, size_t len, int flags) {
  const iovec part{buf, len};
  return receive_parts(socket, {&part, 1}, flags, nullptr, nullptr);
}

_ibv_ssize_t rread(int socket, void* buf, size_t count) { return rrecv(socket, buf, count, 0); }

_ibv_ssize_t rreadv(int socket, const iovec* iov, int iovcnt) {
  if (check_parts(iov, iovcnt) != 0) return -1;
  return receive_parts(socket, {iov, iov + iovcnt}, 0, nullptr, nullptr);
}

_ibv_ssize_t rsendto(int socket, const void* buf, size_t len, int flags, const sockaddr* dest_addr,
                     socklen_t addrlen) {
  const iovec part{const_cast<void*>(buf), len};
  return send_parts(socket, {&part, 1}, flags, dest_addr, addrlen);
}

_ibv_ssize_t rsend(int socket, const void* buf, size_t len, int flags) {
  const iovec part{const_cast<void*>(buf), len};
  return send_parts(socket, {&part, 1}, flags, nullptr, 0);
}

_ibv_ssize_t rwrite(int socket, const void* buf, size_t count) {
  return rsend(socket, buf, count, 0);
}

_ibv_ssize_t rwritev(int socket, const iovec* iov, int iovcnt) {
  if (check_parts(iov, iovcnt) != 0) return -1;
  return send_parts(socket, {iov, iov + iovcnt}, 0, nullptr, 0);
}

int rsetsockopt(int socket, int level, int optname, const void* optval, socklen_t optlen) {
  return with_socket(socket, [&](SocketCall& call) {
    require(optval != nullptr, EFAULT);
    require(static_cast<int>(optlen) >= 0, EINVAL);
    call.socket().set_option(level, optname,
                             {static_cast<const std::byte*>(optval), static_cast<size_t>(optlen)});
    return 0;
  });
}

int rgetsockopt(int socket, int level, int optname, void* optval, socklen_t* optlen) {
  return with_socket(socket, [&](SocketCall& call) {
    require(optval != nullptr && optlen != nullptr, EFAULT);
    require(static_cast<int>(*optlen) >= 0, EINVAL);
    const std::span room{static_cast<std::byte*>(optval), static_cast<size_t>(*optlen)};
    Socket& self = call.socket();
    call.table().reactor().drain();
    if (level == SOL_SOCKET && (optname == SO_ERROR || optname == SO_TYPE)) {
      *optlen = store_option(optname == SO_ERROR ? self.take_error() : self.type, room);
    } else {
      *optlen = self.get_option(level, optname, room);
    }
    return 0;
  });
}

int rfcntl(int socket, int cmd, ...) {
  std::va_list rest;
  va_start(rest, cmd);
  const int argument = cmd == F_SETFL || cmd == F_SETFD ? va_arg(rest, int) : 0;
  va_end(rest);
  return with_socket(socket, [&](SocketCall& call) -> int {
    Socket& self = call.socket();
    switch (cmd) {
      case F_GETFL: return O_RDWR | (self.nonblocking ? O_NONBLOCK : 0);
      case F_SETFL: self.nonblocking = (argument & O_NONBLOCK) != 0; return 0;
      case F_GETFD: return self.close_on_exec ? FD_CLOEXEC : 0;
      case F_SETFD: self.close_on_exec = (argument & FD_CLOEXEC) != 0; return 0;
      default: return -EINVAL;
    }
  });
}

_rdma_off_t riomap(int socket, void* buf, size_t len, int prot, int /*flags*/, _rdma_off_t offset) {
  if (offset == -1) offset = reinterpret_cast<std::intptr_t>(buf);
  const Count result = with_socket(socket, [&](SocketCall& call) {
    require((prot & ~PROT_WRITE) == 0 && offset >= 0, EINVAL);
    connection_of(call).map({static_cast<std::byte*>(buf), len}, prot != 0, offset);
    return 0;
  });
  return result == 0 ? offset : -1;
}

int riounmap(int socket, void* buf, size_t len) {
  return with_socket(socket, [&](SocketCall& call) {
    connection_of(call).unmap({static_cast<std::byte*>(buf), len});
    return 0;
  });
}

size_t riowrite(int socket, const void* buf, size_t count, _rdma_off_t offset, int flags) {
  return with_socket(socket, [&](SocketCall& call) {
    const iovec part{const_cast<void*>(buf), count};
    Cursor from{{&part, 1}};
    return transfer_all(call, from, kWritable, flags, [&](Count done, bool) {
      Connection& connection = connection_of(call);
      const Count written = connection.write(from, offset + done);
      if (written != -EINVAL) return written;
      // The word of a mapping may be waiting in the completion queue.
      call.table().reactor().drain();
      return connection.write(from, offset + done);
    });
  });
}
