// What the sockets need of the system's own sockets, in one shape.
#pragma once

#include <rdma/rsocket.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>

#ifdef _WIN32
#include "sockets/system_windows.h"
#else
#include "sockets/system_posix.h"
#endif

namespace anyverbs::sockets {

using Nanoseconds = std::uint64_t;
inline constexpr Nanoseconds kMillisecond = 1'000'000;
inline constexpr Nanoseconds kSecond = 1000 * kMillisecond;
inline constexpr Nanoseconds kNever = ~Nanoseconds{0};

// A count, or an errno value negated. What is usual, such as EAGAIN, is returned so.
using Count = std::ptrdiff_t;

// What is not usual is thrown, and the entry points turn it into errno.
struct Failure {
  int error;
};

inline void require(bool condition, int error) {
  if (!condition) throw Failure{error};
}
// For calls of verbs and librdmacm that set errno.
inline void must(int result) { require(result == 0, errno); }
template <class Object>
Object* made(Object* object) {
  require(object != nullptr, errno);
  return object;
}

// It keeps the number of an rsocket from being given to anything else.
KernelSocket open_placeholder();
KernelSocket open_udp(int family);
int number_of(const KernelSocket& socket);
// The errno value for the last failure of a call on a kernel socket.
int kernel_error();
inline void must_in_kernel(int result) {
  if (result != 0) throw Failure{kernel_error()};
}
void make_nonblocking(int descriptor);

// These two do not wait.
Count kernel_send(const KernelSocket& socket, std::span<const std::byte> bytes, const sockaddr* to,
                  socklen_t size);
Count kernel_receive(const KernelSocket& socket, std::span<std::byte> room, sockaddr* from,
                     socklen_t size);

// With a limit of zero it is no cancellation point.
Count kernel_poll(std::span<Polled> descriptors, Nanoseconds limit);

// SO_RCVTIMEO and SO_SNDTIMEO, for which zero is no limit.
Nanoseconds load_timeout(std::span<const std::byte> value);
socklen_t store_timeout(Nanoseconds timeout, std::span<std::byte> value);

void after_fork_in_child(void (*handler)());

}  // namespace anyverbs::sockets
