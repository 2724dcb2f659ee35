// A stream's bytes, and its way back to the kernel.
#include "stream.h"

#include <anyverbs/counters.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <span>

#include "epoll.h"
#include "os/clock.h"
#include "os/interfaces.h"
#include "support/log.h"
#include "support/settings.h"
#include "usher.h"

namespace anyverbs::preload {
namespace {

// By then the lane has failed by itself.
constexpr Nanoseconds kLongestWaitForCount = 10 * kSecond;
// Only a peer that is stopped or gone takes so long.
constexpr Nanoseconds kLongestWaitForDelivery = 250 * kMillisecond;
constexpr std::size_t kMostPeekedBytes = 1 << 20;

short kernel_events(int descriptor, short events) {
  pollfd entry{descriptor, events, 0};
  return poll(&entry, 1, 0) == 1 ? entry.revents : short{0};
}

std::size_t bytes_in(const msghdr& message) {
  std::size_t bytes = 0;
  for (const iovec& part : std::span{message.msg_iov, message.msg_iovlen}) bytes += part.iov_len;
  return bytes;
}

}  // namespace

bool Stream::is_diverted() const {
  return out_ == Out::kLane || (in_ != In::kKernel && in_ != In::kDone);
}

Sources Stream::sources(short events) const {
  Sources sources{.kernel_events = events};
  const auto add_lane = [&](int lane_events) {
    sources.lane = lane_;
    sources.other = lane_->number();
    sources.other_events = static_cast<short>(sources.other_events | lane_events);
  };
  if ((events & kWritable) != 0 && out_ == Out::kLane) {
    sources.kernel_events &= ~kWritable;
    add_lane(POLLOUT);
  }
  if ((events & kReadable) == 0) return sources;
  if (in_ == In::kUndecided || in_ == In::kLane) add_lane(POLLIN | POLLRDHUP);
  if (in_ == In::kLane && !lane_has_ended_ && !deaf_) {
    sources.kernel_events &= ~(kReadable | POLLRDHUP | POLLPRI | POLLRDBAND);
  }
  if (in_ == In::kLeftover) sources = {events, nullptr, leftover_->descriptor(), POLLIN};
  sources.are_unsettled = in_ == In::kUndecided || in_ == In::kKernelUntil || !gathered_.empty();
  return sources;
}

short Stream::readiness(short events, short from_kernel, short from_other) {
  const In in = in_;
  const Out out = out_;
  if (in_ == In::kUndecided) shake_hands(false);
  if ((from_other & (POLLRDHUP | POLLHUP | POLLERR)) != 0 && lane_) {
    note_lane_end();
    if (in_ == In::kLane && gathered_.empty() && lane_->info().bytes_unread == 0) end_lane_input(0);
  }
  // The kernel may know of the peer's death before the lane does.
  if ((from_kernel & POLLRDHUP) != 0) withdraw();
  if (in_ == In::kLeftover && leftover_->size() == 0) end_lane_input(0);
  if (in != in_ || out != out_) return 0;

  int ready = from_kernel;
  if (in_ == In::kLane && !deaf_) ready &= ~kReadable;
  if (out_ == Out::kLane)
    ready = (ready & ~kWritable) | ((from_other & POLLOUT) != 0 ? kWritable : 0);
  if ((in_ == In::kLane || in_ == In::kLeftover) && (from_other & POLLIN) != 0) ready |= kReadable;
  return static_cast<short>(ready & (events | POLLERR | POLLHUP));
}

Count Stream::transfer(Direction direction, msghdr& message, int flags) {
  if (direction == kOut) return send(message);
  // Those that have been gathered come first, and are about to become the leftover.
  if (!gathered_.empty()) return -EAGAIN;
  Count result = receive(message, flags);
  if (result > 0 && (flags & MSG_PEEK) != 0) result = std::max(result, peek_across_seams(message));
  if (result >= 0) message.msg_namelen = message.msg_controllen = message.msg_flags = 0;
  return result;
}

Count Stream::send(const msghdr& message) {
  if (out_ != Out::kLane) return kUseKernel;
  const msghdr bare{.msg_iov = message.msg_iov, .msg_iovlen = message.msg_iovlen};
  const Count sent = counted(rsendmsg(lane_->number(), &bare, MSG_DONTWAIT));
  if (sent > 0) by_lane_[kOut] += sent;
  if (sent >= 0 || sent == -EAGAIN || sent == -EINVAL || sent == -EFAULT || sent == -EMSGSIZE)
    return sent;
  // The kernel knows best what has become of the peer.
  if (sent == -ETIMEDOUT) note_silence();
  withdraw();
  return kUseKernel;
}

Count Stream::receive(msghdr& message, int flags) {
  flags = (flags & MSG_PEEK) | MSG_DONTWAIT;
  switch (in_) {
    case In::kKernel:
    case In::kDone: return kUseKernel;
    case In::kUndecided: return receive_undecided(message, flags);
    case In::kKernelUntil: {
      const Count taken = receive_from_kernel(message, flags, count_ - by_kernel_[kIn]);
      if (by_kernel_[kIn] == count_) {
        in_ = In::kLane;
        note_change();
      }
      return taken;
    }
    case In::kLane: {
      msghdr bare{.msg_iov = message.msg_iov, .msg_iovlen = message.msg_iovlen};
      const Count taken = counted(rrecvmsg(lane_->number(), &bare, flags));
      if (taken > 0 && (flags & MSG_PEEK) == 0) by_lane_[kIn] += taken;
      if (taken == -EAGAIN) return deaf_ ? 0 : taken;
      if (taken > 0 || taken == -EINVAL || taken == -EFAULT || taken == -EMSGSIZE) return taken;
      if (taken == 0 && bytes_in(message) == 0) return 0;
      end_lane_input(taken);
      return receive(message, flags);
    }
    case In::kLeftover: {
      const std::size_t taken = leftover_->read(message, (flags & MSG_PEEK) != 0);
      if (leftover_->size() != 0) return static_cast<Count>(taken);
      end_lane_input(0);
      return taken != 0 ? static_cast<Count>(taken) : kUseKernel;
    }
    case In::kSuspect: break;
  }
  const Count next = receive_from_kernel(message, MSG_PEEK | MSG_DONTWAIT, 1);
  if (next <= 0) return next;
  give_up();
  return kUseKernel;
}

// What TCP brings after the peer's lane has ended may overtake the COUNT. So we take only what was
// there before we last found no COUNT; withdraw() does the peer's part.
Count Stream::receive_undecided(msghdr& message, int flags) {
  const bool is_readable = kernel_events(descriptor(), POLLIN) != 0;
  int queued = 0;
  ioctl(descriptor(), FIONREAD, &queued);
  lane_->info();
  shake_hands(false);
  if (in_ != In::kUndecided) return receive(message, flags);
  return is_readable ? receive_from_kernel(message, flags, std::max(queued, 1)) : -EAGAIN;
}

// A program may peek until a whole header shows, which may have come by both ways.
Count Stream::peek_across_seams(const msghdr& message) {
  const bool in_lane = in_ == In::kKernelUntil || in_ == In::kLane;
  const bool goes_on_in_kernel =
      in_ == In::kLeftover || (in_lane && lane_has_ended_ && lane_->info().broken == 0);
  if (in_ != In::kKernelUntil && !goes_on_in_kernel) return 0;

  const std::size_t wanted = std::min(bytes_in(message), kMostPeekedBytes);
  const auto peeked = [&](auto peek) {
    std::vector<std::byte> bytes(wanted);
    iovec part{bytes.data(), wanted};
    msghdr into{.msg_iov = &part, .msg_iovlen = 1};
    bytes.resize(std::max<Count>(peek(into), 0));
    return bytes;
  };
  // With no bytes there, a peek would take the socket's error.
  std::vector<std::byte> bytes = peeked([&](msghdr& into) {
    int queued = 0;
    ioctl(descriptor(), FIONREAD, &queued);
    return queued != 0 ? recvmsg(descriptor(), &into, MSG_PEEK | MSG_DONTWAIT) : 0;
  });
  const std::size_t before = in_ == In::kKernelUntil ? count_ - by_kernel_[kIn] : 0;
  if (bytes.size() < before) return 0;
  if (!goes_on_in_kernel) bytes.resize(before);
  const std::vector<std::byte> between = peeked([&](msghdr& into) -> Count {
    if (!in_lane) return leftover_->read(into, true);
    return lane_->info().bytes_unread != 0
               ? rrecvmsg(lane_->number(), &into, MSG_PEEK | MSG_DONTWAIT)
               : 0;
  });
  bytes.insert(bytes.begin() + before, between.begin(), between.end());
  return scatter(std::span{bytes}.first(std::min(bytes.size(), wanted)), message);
}

Count Stream::receive_from_kernel(const msghdr& message, int flags, std::uint64_t most) {
  std::vector<iovec> parts{message.msg_iov, message.msg_iov + message.msg_iovlen};
  for (iovec& part : parts) {
    part.iov_len = std::min(part.iov_len, most);
    most -= part.iov_len;
  }
  msghdr limited{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const Count taken = counted(recvmsg(descriptor(), &limited, flags));
  if (taken > 0 && (flags & MSG_PEEK) == 0) by_kernel_[kIn] += taken;
  return taken;
}

int Stream::unread_bytes(int in_kernel_queue) {
  if (in_ == In::kUndecided) shake_hands(false);
  if (in_ == In::kLeftover) return in_kernel_queue + static_cast<int>(leftover_->size());
  const bool has_lanes = in_ == In::kLane || in_ == In::kKernelUntil;
  return in_kernel_queue + (has_lanes ? static_cast<int>(lane_->info().bytes_unread) : 0);
}

void Stream::end_lane_input(Count error) {
  const anyverbs_stream_info info = lane_ ? lane_->info() : anyverbs_stream_info{};
  // On this host a lane breaks only when the peer dies.
  in_ = info.broken != 0 && info.link != ANYVERBS_LINK_LOCAL ? In::kSuspect : In::kDone;
  const std::unique_ptr<Leftover> until_watchers_know = std::move(leftover_);
  if (error == -ETIMEDOUT) note_silence();
  withdraw();
  note_change();
}

// The peer goes back to TCP, or has gone, so we go back too.
void Stream::note_lane_end() {
  if (std::exchange(lane_has_ended_, true)) return;
  int error = 0;
  socklen_t size = sizeof error;
  rgetsockopt(lane_->number(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error == ETIMEDOUT) note_silence();
  withdraw();
  note_change();
}

// The peer's kernel has finished, and its process may be dead with nobody to say so.
void Stream::on_kernel_hang_up() {
  if (!lane_) return;
  lane_->set(IPPROTO_TCP, TCP_KEEPIDLE, 1);
  lane_->set(SOL_SOCKET, SO_KEEPALIVE, 1);
  withdraw();
}

void Stream::withdraw() {
  if (out_ == Out::kDone) return;
  const bool has_counted = std::exchange(out_, Out::kDone) == Out::kLane;
  if (in_ == In::kKernel) in_ = In::kDone;
  if (lane_) rshutdown(lane_->number(), SHUT_WR);
  // TCP must not overtake the COUNT. A ring on this host has it already.
  for (const Nanoseconds end = os::now() + kLongestWaitForCount; has_counted && os::now() < end;) {
    const anyverbs_stream_info info = lane_->info();
    if (info.bytes_delivered >= count_sent_at_ || info.sending == 0) break;
    if (info.link == ANYVERBS_LINK_LOCAL && !settings().taps_packets()) break;
    sched_yield();
  }
  note_change();
}

bool Stream::settle() {
  constexpr std::size_t kBytesPerRead = 64 * 1024;
  // What is in the kernel and before the lane's bytes is gathered too, to keep the order.
  if (in_ == In::kUndecided) shake_hands(false);
  std::vector<std::byte> bytes = std::exchange(gathered_, {});
  ++holds_;
  while (in_ == In::kKernelUntil || in_ == In::kLane) {
    const std::size_t had = bytes.size();
    bytes.resize(had + kBytesPerRead);
    iovec part{&bytes[had], kBytesPerRead};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1};
    const bool from_kernel = in_ == In::kKernelUntil;
    const Count taken = from_kernel ? receive(message, 0)
                                    : counted(rrecvmsg(lane_->number(), &message, MSG_DONTWAIT));
    bytes.resize(had + std::max<Count>(taken, 0));
    if (taken == -EAGAIN) break;
    if (taken > 0 && !from_kernel) by_lane_[kIn] += taken;
    if (taken <= 0) end_lane_input(taken);
  }
  const bool has_all = in_ == In::kDone || in_ == In::kSuspect || in_ == In::kLeftover;
  if (!has_all) {
    gathered_ = std::move(bytes);
  } else if (!bytes.empty()) {
    leftover_ = std::make_unique<Leftover>(std::move(bytes));
    in_ = In::kLeftover;
  }
  --holds_;
  note_change();
  return has_all;
}

// Bytes of ours may be lost. That is nothing to a peer that has gone.
void Stream::note_silence() {
  if ((kernel_events(descriptor(), POLLRDHUP) & POLLRDHUP) == 0) give_up();
}

// Both ends get a reset, instead of a stream with a hole.
void Stream::give_up() {
  log(LogLevel::kWarn, "a TCP connection is reset, since bytes that went by RDMA may be lost");
  const sockaddr nobody{.sa_family = AF_UNSPEC};
  static_cast<void>(connect(descriptor(), &nobody, sizeof nobody));
  const std::unique_ptr<Leftover> until_watchers_know = std::move(leftover_);
  gathered_.clear();
  in_ = In::kDone;
  out_ = Out::kDone;
  note_change();
}

void Stream::relay_leftover() {
  if (in_ == In::kLeftover && leftover_->size() != 0) {
    const int stand_in = leftover_->start_relay(descriptor());
    if (stand_in < 0) return give_up();
    fcntl(stand_in, F_SETFL, fcntl(descriptor(), F_GETFL));
    for (const auto& [set, number] : watchers) set->stop_mirroring(number);
    for (const int number : descriptors()) {
      dup3(stand_in, number, fcntl(number, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0);
    }
    close(stand_in);
  }
  const std::unique_ptr<Leftover> until_watchers_know = std::move(leftover_);
  in_ = In::kDone;
  note_change();
}

// TCP goes on sending when its process is killed, and a lane does not. What has been sent is within
// the peer's window, so this does not wait for its program.
void Stream::await_delivery() {
  if (!lane_ || by_lane_[kOut] == 0) return;
  for (const Nanoseconds end = os::now() + kLongestWaitForDelivery; os::now() < end;
       sched_yield()) {
    const anyverbs_stream_info info = lane_->info();
    if (info.bytes_delivered == info.bytes_sent || info.sending == 0 || info.connected == 0) return;
  }
}

void Stream::before_shutdown(int how) {
  if (is_listener()) {
    if (how != SHUT_WR) release_lane();
    return;
  }
  deaf_ |= how != SHUT_WR;
  ++holds_;
  // The peer answers by ending the lane, which wakes the threads that wait on it.
  withdraw();
  await_delivery();
  --holds_;
  note_change();
}

void Stream::on_closing(int descriptor, bool is_last) {
  Socket::on_closing(descriptor, is_last);
  if (!is_last) return;
  ++holds_;
  if (in_ == In::kUndecided) shake_hands(false);
  if (in_ == In::kLane && lane_->info().bytes_unread != 0) {
    const linger abortive{1, 0};
    setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive);
  }
  withdraw();
  await_delivery();
  in_ = In::kDone;
  leftover_.reset();
  release_lane();
}

void Stream::note_change() {
  if (holds_ != 0 || !is_tracked()) return;
  const bool uses_lane = in_ == In::kUndecided || in_ == In::kKernelUntil || in_ == In::kLane;
  const bool is_over = out_ == Out::kDone && !uses_lane;
  tell_watchers();
  if (is_over) release_lane();
  if (is_over && in_ == In::kDone) become_ordinary();
}

void Stream::release_lane() {
  if (role_ == Role::kServer && name_) Usher::get().stop_expecting(*name_, *this);
  if (!lane_) return;
  log_totals();
  Usher::get().forget(ticket_);
  // Threads that wait on it must wake, and a listener must give up its port.
  rshutdown(lane_->number(), SHUT_RDWR);
  lane_.reset();
}

void Stream::log_totals() {
  if (!lane_ || !name_ || !logs(LogLevel::kInfo)) return;
  using Number = unsigned long long;
  log(LogLevel::kInfo,
      "TCP connection from %s port %u to %s port %u: sent %llu bytes by RDMA and %llu by TCP, "
      "received %llu by RDMA and %llu by TCP",
      os::to_text(name_->client).data(), ntohs(name_->client_port),
      os::to_text(name_->server).data(), ntohs(name_->server_port), Number{by_lane_[kOut]},
      Number{by_kernel_[kOut]}, Number{by_lane_[kIn]}, Number{by_kernel_[kIn]});
}

void Stream::after_fork_in_child() {
  in_kernel = {};
  lane_.reset();
  has_tried_lane_ = false;
}

}  // namespace anyverbs::preload
