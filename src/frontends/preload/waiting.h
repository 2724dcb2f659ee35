// Waiting on diverted sockets, beside ordinary descriptors.
#pragma once

#include <functional>
#include <span>

#include "socket.h"

namespace anyverbs::preload {

// `limit` from now; kNever stays so.
Nanoseconds deadline_after(Nanoseconds limit);
// Null if there is no deadline.
const timespec* time_until(Nanoseconds deadline, timespec& storage);
// As poll takes them, rounded up.
int milliseconds_until(Nanoseconds deadline);

// Until a transfer on `socket` is worth trying again. EAGAIN at the deadline.
Count await(Entered& entered, Socket& socket, Direction direction, Nanoseconds deadline);

// A mask that holds from set() until after the handlers of the signals that it has let in.
class TemporaryMask {
 public:
  explicit TemporaryMask(const sigset_t* mask) : mask_{mask} {}
  TemporaryMask(const TemporaryMask&) = delete;
  TemporaryMask& operator=(const TemporaryMask&) = delete;
  ~TemporaryMask() {
    if (is_set_) pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

  void set() {
    if (mask_ != nullptr && !std::exchange(is_set_, true))
      pthread_sigmask(SIG_SETMASK, mask_, &before_);
  }

 private:
  const sigset_t* mask_;
  sigset_t before_;
  bool is_set_ = false;
};

// ppoll. `in_kernel` is the program's own call, for when no socket is diverted.
Count poll_entries(std::span<pollfd> entries, Nanoseconds deadline, const sigset_t* mask,
                   const std::function<Count()>& in_kernel);

}  // namespace anyverbs::preload
