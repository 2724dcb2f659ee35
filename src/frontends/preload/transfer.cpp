#include "transfer.h"

#include <sys/ioctl.h>

#include <span>

#include "hand_over.h"
#include "interpose/interpose.h"
#include "waiting.h"

namespace anyverbs::preload {
namespace {

// So that one long call does not keep a stream from its lane.
constexpr std::size_t kMostKernelBytes = 1 << 20;
constexpr int kFlagsThatWeKnow = MSG_DONTWAIT | MSG_WAITALL | MSG_PEEK | MSG_NOSIGNAL | MSG_MORE |
                                 MSG_EOR | MSG_CONFIRM | MSG_DONTROUTE | MSG_CMSG_CLOEXEC;

ssize_t in_kernel(int descriptor, Direction direction, msghdr& message, int flags) {
  using interpose::Next;
  return direction == kIn ? Next<"recvmsg", decltype(recvmsg)>::get()(descriptor, &message, flags)
                          : Next<"sendmsg", decltype(sendmsg)>::get()(descriptor, &message, flags);
}

// One of the program's calls. For a stream it may take several steps, by the lane or the kernel.
class Transfer {
 public:
  Transfer(int descriptor, Direction direction, msghdr& message, int flags)
      : descriptor_{descriptor}, direction_{direction}, message_{message}, flags_{flags} {}

  Count run() {
    Count result = 0;
    do {
      Entered entered;
      result = steps(entered);
      if (result != -EINTR || done_ != 0 || deadline_ != kNever || !Inside::restarts()) break;
    } while (true);
    return done_ != 0 ? static_cast<Count>(done_) : result;
  }

 private:
  Count steps(Entered& entered) {
    std::shared_ptr<Socket> socket = Registry::find<Socket>(descriptor_);
    if (socket && is_beyond_us(*socket)) {
      if (socket->is_stream()) hand_over(entered, descriptor_);
      socket.reset();
    }
    if (!socket) return note(by_kernel(entered, message_));
    const bool goes_on = socket->is_stream() &&
                         (direction_ == kOut || (flags_ & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL);
    while (true) {
      socket->on_use();
      bool is_short = false;
      Count result = socket->transfer(direction_, message_, flags_);
      if (result == Socket::kUseKernel)
        result = step_in_kernel(entered, socket, goes_on, is_short);
      else if (result == -EAGAIN && (result = wait(entered, *socket)) >= 0)
        continue;
      if (note(result) <= 0 || !goes_on || is_short || !advance(result)) return result;
    }
  }

  bool is_beyond_us(const Socket& socket) const {
    const int known = kFlagsThatWeKnow | (socket.is_stream() ? 0 : MSG_TRUNC);
    return (flags_ & ~known) != 0 || (direction_ == kOut && message_.msg_controllen != 0);
  }

  Count by_kernel(Entered& entered, msghdr& message) const {
    const Outside outside{entered};
    return counted(in_kernel(descriptor_, direction_, message, flags_));
  }

  Count step_in_kernel(Entered& entered, const std::shared_ptr<Socket>& socket, bool goes_on,
                       bool& is_short) {
    // An error that comes midway is the next call's to report.
    if (pollfd entry{descriptor_, 0, 0}; done_ != 0 && poll(&entry, 1, 0) == 1 &&
                                         (entry.revents & POLLERR) != 0 &&
                                         (direction_ == kOut || !has_bytes())) {
      return 0;
    }
    const InKernel counted_in{socket, direction_};
    const bool is_cut =
        goes_on && message_.msg_iovlen != 0 && message_.msg_iov->iov_len > kMostKernelBytes;
    iovec first{is_cut ? message_.msg_iov->iov_base : nullptr, kMostKernelBytes};
    msghdr cut{.msg_iov = &first, .msg_iovlen = 1};
    const Count result = by_kernel(entered, is_cut ? cut : message_);
    if (result > 0 && (flags_ & MSG_PEEK) == 0) socket->note_kernel_bytes(direction_, result);
    is_short = !is_cut || result != kMostKernelBytes;
    return result;
  }

  bool has_bytes() const {
    int bytes = 0;
    return ioctl(descriptor_, FIONREAD, &bytes) == 0 && bytes != 0;
  }

  Count wait(Entered& entered, Socket& socket) {
    if ((flags_ & MSG_DONTWAIT) != 0 || !socket.mode().blocks) return -EAGAIN;
    const Nanoseconds limit = socket.mode().timeouts[direction_];
    if (limit != 0 && deadline_ == kNever) deadline_ = deadline_after(limit);
    const Count waited = await(entered, socket, direction_, deadline_);
    // Another thread has closed it, and its number may be something else's by now.
    return socket.is_closed() ? -EBADF : waited;
  }

  Count note(Count result) {
    if (result > 0) done_ += result;
    return result;
  }

  // False if nothing is left.
  bool advance(std::size_t bytes) {
    std::span<const iovec> parts{message_.msg_iov, message_.msg_iovlen};
    for (; !parts.empty() && bytes >= parts.front().iov_len; parts = parts.subspan(1)) {
      bytes -= parts.front().iov_len;
    }
    if (parts.empty()) return false;
    rest_ = std::vector<iovec>{parts.begin(), parts.end()};
    rest_.front() = {static_cast<std::byte*>(rest_.front().iov_base) + bytes,
                     rest_.front().iov_len - bytes};
    message_.msg_iov = rest_.data();
    message_.msg_iovlen = rest_.size();
    return true;
  }

  const int descriptor_;
  const Direction direction_;
  msghdr& message_;
  const int flags_;
  std::size_t done_ = 0;
  Nanoseconds deadline_ = kNever;
  std::vector<iovec> rest_;
};

}  // namespace

Count transfer(int descriptor, Direction direction, msghdr& message, int flags) {
  return Transfer{descriptor, direction, message, flags}.run();
}

}  // namespace anyverbs::preload
