#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstring>

#include "os/posix.h"
#include "sockets/system.h"

namespace anyverbs::sockets {
namespace {

KernelSocket owned(int descriptor) {
  KernelSocket socket{descriptor};
  require(static_cast<bool>(socket), errno);
  return socket;
}

Count counted(long result) { return result >= 0 ? result : -errno; }

}  // namespace

KernelSocket open_placeholder() { return owned(eventfd(0, EFD_CLOEXEC)); }

KernelSocket open_udp(int family) { return owned(socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

int number_of(const KernelSocket& socket) { return os::fd(socket); }

int kernel_error() { return errno; }

void make_nonblocking(int descriptor) { must(fcntl(descriptor, F_SETFL, O_NONBLOCK)); }

Count kernel_send(const KernelSocket& socket, std::span<const std::byte> bytes, const sockaddr* to,
                  socklen_t size) {
  return counted(
      syscall(SYS_sendto, os::fd(socket), bytes.data(), bytes.size(), MSG_DONTWAIT, to, size));
}

Count kernel_receive(const KernelSocket& socket, std::span<std::byte> room, sockaddr* from,
                     socklen_t size) {
  return counted(
      syscall(SYS_recvfrom, os::fd(socket), room.data(), room.size(), MSG_DONTWAIT, from, &size));
}

Count kernel_poll(std::span<Polled> descriptors, Nanoseconds limit) {
  timespec time{static_cast<time_t>(limit / kSecond), static_cast<long>(limit % kSecond)};
  if (limit == 0) {
    return counted(syscall(SYS_ppoll, descriptors.data(), descriptors.size(), &time, nullptr, 0));
  }
  return counted(
      ppoll(descriptors.data(), descriptors.size(), limit == kNever ? nullptr : &time, nullptr));
}

Nanoseconds load_timeout(std::span<const std::byte> value) {
  timeval time{};
  require(value.size() >= sizeof time, EINVAL);
  std::memcpy(&time, value.data(), sizeof time);
  require(time.tv_usec >= 0 && time.tv_usec < 1'000'000, EDOM);
  if (time.tv_sec < 0) return 1;
  return time.tv_sec > INT32_MAX ? 0 : time.tv_sec * kSecond + time.tv_usec * 1000;
}

socklen_t store_timeout(Nanoseconds timeout, std::span<std::byte> value) {
  const timeval time{static_cast<time_t>(timeout / kSecond),
                     static_cast<suseconds_t>(timeout % kSecond / 1000)};
  const std::size_t size = std::min(value.size(), sizeof time);
  std::memcpy(value.data(), &time, size);
  return size;
}

void after_fork_in_child(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

}  // namespace anyverbs::sockets
