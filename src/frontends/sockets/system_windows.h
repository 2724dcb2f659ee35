// What Windows lacks has the values that anyverbs::posix gives it.
#pragma once

#include "os/windows_sockets.h"

struct iovec {
  void* iov_base;
  size_t iov_len;
};

enum : int {
  SHUT_RD = SD_RECEIVE,
  SHUT_WR = SD_SEND,
  SHUT_RDWR = SD_BOTH,
  SOCK_NONBLOCK = 0x800,
  SOCK_CLOEXEC = 0x80000,
  MSG_DONTWAIT = 0x10000000,
  O_NONBLOCK = 0x800,
  F_GETFD = 1,
  F_SETFD = 2,
  F_GETFL = 3,
  F_SETFL = 4,
  FD_CLOEXEC = 1,
  PROT_WRITE = 2,
};

#ifndef TCP_KEEPIDLE
#define TCP_KEEPIDLE 3
#endif

namespace anyverbs::sockets {

using KernelSocket = os::Socket;
struct Polled {
  int fd;
  short events;
  short revents;
};

inline constexpr short kReadable = POLLIN;
inline constexpr short kWritable = POLLOUT;
inline constexpr short kPeerFinished = 0;
inline constexpr bool kUnicastHearsGroups = true;
inline constexpr int kByRdma = 0;
inline constexpr int kWholeSize = 0;
inline constexpr int kIgnoredFlags = 0;

}  // namespace anyverbs::sockets
