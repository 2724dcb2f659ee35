#pragma once

#include <anyverbs/sockets.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/uio.h>

#include "os/handle.h"

namespace anyverbs::sockets {

using KernelSocket = os::Handle;
using Polled = pollfd;

inline constexpr short kReadable = POLLIN | POLLRDNORM;
inline constexpr short kWritable = POLLOUT | POLLWRNORM;
inline constexpr short kPeerFinished = POLLRDHUP;
// Whether a socket that is bound to a unicast address gets the datagrams of its groups.
inline constexpr bool kUnicastHearsGroups = false;
inline constexpr int kByRdma = ANYVERBS_MSG_RDMA;
// Asks for the size that a datagram had.
inline constexpr int kWholeSize = MSG_TRUNC;
// Flags that only advise.
inline constexpr int kIgnoredFlags =
    MSG_NOSIGNAL | MSG_MORE | MSG_EOR | MSG_CONFIRM | MSG_CMSG_CLOEXEC;

}  // namespace anyverbs::sockets
