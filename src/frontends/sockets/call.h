// What the entry points share.
#pragma once

#include <new>

#include "sockets/table.h"
#include "support/caller_errno.h"

namespace anyverbs::sockets {

// Runs `body`, and gives its Count as C expects. Nothing broader may be caught: thread cancellation
// unwinds through here.
Count report(auto body) {
  Count result = 0;
  try {
    result = body();
  } catch (const Failure& failure) {
    result = -failure.error;
  } catch (const std::bad_alloc&) {
    result = -ENOMEM;
  }
  if (result >= 0) return result;
  set_errno(static_cast<int>(-result));
  return -1;
}

// One call on an rsocket. It holds the lock, except while it waits.
class SocketCall {
 public:
  explicit SocketCall(int number) : socket_{table_.at(number)} {}
  SocketCall(const SocketCall&) = delete;
  SocketCall& operator=(const SocketCall&) = delete;
  ~SocketCall() { table_.reactor().flush(); }

  Table& table() const { return table_; }
  Socket& socket() const { return *socket_; }
  template <class Kind>
  Kind& as(int type, int error) const {
    require(socket_->type == type, error);
    return static_cast<Kind&>(*socket_);
  }

  // Repeats `attempt` while it gives EAGAIN, waiting for `events` as far as the socket and `flags`
  // allow.
  Count persist(short events, int flags, auto attempt) {
    Count result = attempt();
    if (result != -EAGAIN) return result;
    if (socket_->nonblocking || (flags & MSG_DONTWAIT) != 0) {
      table_.reactor().poll();
      return attempt();
    }
    const Options& options = socket_->options;
    const Nanoseconds limit = events == kWritable ? options.send_timeout : options.receive_timeout;
    if (limit != 0 && deadline_ == kNever) deadline_ = deadline_after(limit);
    while (result == -EAGAIN) {
      if (const Count waited = wait(events, deadline_); waited < 0) return waited;
      result = attempt();
    }
    return result;
  }

  Count wait(short events, Nanoseconds deadline, std::function<bool()> done = {}) {
    const Interest interest{socket_, events};
    const Count waited = wait({{&interest, 1}, {}, deadline, true, std::move(done)});
    return socket_->is_closed() ? -EBADF : waited;
  }
  Count wait(const Waiting::Wish& wish) { return table_.waiting().wait(guard_, wish); }
  const std::shared_ptr<Socket>& shared() const { return socket_; }

 private:
  Table& table_ = Table::get();
  Reactor::Guard guard_{table_.reactor().lock()};
  std::shared_ptr<Socket> socket_;
  Nanoseconds deadline_ = kNever;
};

Count with_socket(int number, auto body) {
  return report([&] {
    SocketCall call{number};
    return static_cast<Count>(body(call));
  });
}

// Adds what `make` makes of the reactor, and returns its number.
int create(auto make) {
  return static_cast<int>(report([&] {
    Table& table = Table::get();
    const std::lock_guard guard{table.reactor().lock()};
    return table.add(make(table.reactor()));
  }));
}

// entry.cpp. `to` and `about` may be null.
Count send_parts(int number, std::span<const iovec> parts, int flags, const sockaddr* to,
                 socklen_t size);
Count receive_parts(int number, std::span<const iovec> parts, int flags, sockaddr* from,
                    socklen_t* size, std::size_t* whole_bytes = nullptr);

inline Nanoseconds from_milliseconds(int limit) {
  return limit < 0 ? kNever : limit * kMillisecond;
}

// Null is no limit.
inline Nanoseconds from_timeval(const timeval* limit) {
  if (limit == nullptr || limit->tv_sec >= INT32_MAX) return kNever;
  require(limit->tv_sec >= 0 && limit->tv_usec >= 0, EINVAL);
  return limit->tv_sec * kSecond + limit->tv_usec * Nanoseconds{1000};
}

}  // namespace anyverbs::sockets
