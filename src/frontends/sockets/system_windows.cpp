#include <algorithm>
#include <cstring>
#include <vector>

#include "sockets/system.h"

namespace anyverbs::sockets {

KernelSocket open_placeholder() { return open_udp(AF_INET); }

KernelSocket open_udp(int family) {
  KernelSocket socket = os::Socket::open_udp(family);
  if (!socket) throw Failure{kernel_error()};
  make_nonblocking(number_of(socket));
  return socket;
}

int number_of(const KernelSocket& socket) { return static_cast<int>(socket.native()); }

int kernel_error() {
  switch (WSAGetLastError()) {
    case WSAEWOULDBLOCK: return EAGAIN;
    case WSAEACCES: return EACCES;
    case WSAEADDRINUSE: return EADDRINUSE;
    case WSAEADDRNOTAVAIL: return EADDRNOTAVAIL;
    case WSAEAFNOSUPPORT: return EAFNOSUPPORT;
    case WSAEFAULT:
    case WSAEINVAL: return EINVAL;
    case WSAEHOSTUNREACH: return EHOSTUNREACH;
    case WSAEMFILE: return EMFILE;
    case WSAEMSGSIZE: return EMSGSIZE;
    case WSAENETUNREACH: return ENETUNREACH;
    case WSAENOBUFS: return ENOBUFS;
    case WSAENOPROTOOPT: return ENOPROTOOPT;
    case WSAENOTCONN: return ENOTCONN;
    case WSAENOTSOCK: return EBADF;
    default: return EIO;
  }
}

void make_nonblocking(int descriptor) {
  u_long on = 1;
  must_in_kernel(ioctlsocket(descriptor, static_cast<long>(FIONBIO), &on));
}

Count kernel_send(const KernelSocket& socket, std::span<const std::byte> bytes, const sockaddr* to,
                  socklen_t size) {
  const int sent = sendto(socket.native(), reinterpret_cast<const char*>(bytes.data()),
                          static_cast<int>(bytes.size()), 0, to, size);
  return sent >= 0 ? sent : -kernel_error();
}

Count kernel_receive(const KernelSocket& socket, std::span<std::byte> room, sockaddr* from,
                     socklen_t size) {
  const int received = recvfrom(socket.native(), reinterpret_cast<char*>(room.data()),
                                static_cast<int>(room.size()), 0, from, &size);
  return received >= 0 ? received : -kernel_error();
}

Count kernel_poll(std::span<Polled> descriptors, Nanoseconds limit) {
  require(static_cast<bool>(os::start_sockets()), EIO);
  const int milliseconds =
      limit == kNever ? -1
                      : std::min<Nanoseconds>((limit + kMillisecond - 1) / kMillisecond, INT_MAX);
  std::vector<WSAPOLLFD> native;
  for (const Polled& entry : descriptors) {
    // WSAPoll refuses the other flags.
    native.push_back({static_cast<SOCKET>(entry.fd),
                      static_cast<SHORT>(entry.events & (POLLRDNORM | POLLWRNORM))});
  }
  const int ready = WSAPoll(native.data(), native.size(), milliseconds);
  if (ready == SOCKET_ERROR) return -kernel_error();
  for (std::size_t i = 0; i < native.size(); ++i) {
    // POLLIN is two flags, and programs compare revents with it.
    const int also = (native[i].revents & POLLRDNORM) != 0 ? descriptors[i].events & POLLIN : 0;
    descriptors[i].revents = static_cast<short>(native[i].revents | also);
  }
  return ready;
}

// Winsock's is a count of milliseconds, and a ported program's is a timeval.
Nanoseconds load_timeout(std::span<const std::byte> value) {
  if (value.size() == sizeof(DWORD)) {
    DWORD milliseconds = 0;
    std::memcpy(&milliseconds, value.data(), sizeof milliseconds);
    return milliseconds * kMillisecond;
  }
  timeval time{};
  require(value.size() >= sizeof time, EINVAL);
  std::memcpy(&time, value.data(), sizeof time);
  require(time.tv_sec >= 0 && time.tv_usec >= 0 && time.tv_usec < 1'000'000, EDOM);
  return time.tv_sec * kSecond + time.tv_usec * Nanoseconds{1000};
}

socklen_t store_timeout(Nanoseconds timeout, std::span<std::byte> value) {
  const timeval time{static_cast<long>(timeout / kSecond),
                     static_cast<long>(timeout % kSecond / 1000)};
  if (value.size() >= sizeof time) {
    std::memcpy(value.data(), &time, sizeof time);
    return sizeof time;
  }
  const auto milliseconds = static_cast<DWORD>(timeout / kMillisecond);
  require(value.size() >= sizeof milliseconds, EINVAL);
  std::memcpy(value.data(), &milliseconds, sizeof milliseconds);
  return sizeof milliseconds;
}

void after_fork_in_child(void (*)()) {}

}  // namespace anyverbs::sockets
