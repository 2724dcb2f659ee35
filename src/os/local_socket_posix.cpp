#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <fstream>

#include "os/local_socket.h"
#include "os/posix.h"
#include "os/thread.h"

namespace anyverbs::os {
namespace {

constexpr int kFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

// In the abstract namespace, which belongs to the network namespace.
struct Name {
  explicit Name(std::string_view name)
      : size{static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                    name.copy(address.sun_path + 1, sizeof address.sun_path - 1))} {
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size;
};

struct alignas(cmsghdr) Attachments {
  std::array<std::byte, CMSG_SPACE(sizeof(int))> bytes{};
};

// Users whom a user namespace does not map all appear as "nobody".
bool names_one_user(uid_t uid) {
  constexpr uid_t kNobody = 65534;
  if (uid != kNobody) return true;
  const NoCancellation while_reading;
  std::uint64_t inside = 0;
  std::uint64_t outside = 0;
  std::uint64_t mapped = 0;
  std::ifstream{"/proc/self/uid_map"} >> inside >> outside >> mapped;
  return mapped == 0xFFFF'FFFF;
}

}  // namespace

Result<LocalSocket> LocalSocket::listen(std::string_view name) {
  Handle handle{socket(AF_UNIX, SOCK_SEQPACKET | kFlags, 0)};
  const Name address{name};
  if (!handle || bind(fd(handle), address.get(), address.size) != 0 ||
      ::listen(fd(handle), SOMAXCONN) != 0) {
    return last_error("a local socket could not listen");
  }
  return LocalSocket{std::move(handle)};
}

Result<LocalSocket> LocalSocket::connect(std::string_view name) {
  Handle handle{socket(AF_UNIX, SOCK_SEQPACKET | kFlags, 0)};
  const Name address{name};
  if (!handle || syscall(SYS_connect, fd(handle), address.get(), address.size) != 0) {
    return last_error("the peer process takes no connection");
  }
  return LocalSocket{std::move(handle)};
}

Result<std::set<std::string>> LocalSocket::names(std::string_view prefix) {
  constexpr std::string_view kListening = " 00010000 ";
  const std::string start = " @" + std::string{prefix};
  const NoCancellation while_reading;
  std::set<std::string> found;
  // The kernel writes the table in pieces, and may skip a line if a socket closes in between.
  for (int pass = 0; pass < 2; ++pass) {
    std::ifstream table{"/proc/thread-self/net/unix"};
    if (!table) return last_error("/proc/net/unix cannot be read");
    for (std::string line; std::getline(table, line);) {
      const std::size_t name = line.find(start);
      if (name != std::string::npos && name == line.find(" @") && line.find(kListening) < name) {
        found.insert(line.substr(name + start.size()));
      }
    }
  }
  return found;
}

std::size_t LocalSocket::most_handles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

Result<LocalSocket> LocalSocket::accept() const {
  Handle handle{syscall(SYS_accept4, fd(handle_), nullptr, nullptr, kFlags)};
  if (!handle) return last_error("a local connection could not be accepted");
  return LocalSocket{std::move(handle)};
}

PeerIdentity LocalSocket::peer() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(fd(handle_), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  return {peer.uid == geteuid() && names_one_user(peer.uid), static_cast<std::uint32_t>(peer.pid),
          peer.uid};
}

bool LocalSocket::peer_has_closed() const {
  pollfd source{fd(handle_), 0, 0};
  timespec no_wait{};
  return syscall(SYS_ppoll, &source, 1, &no_wait, nullptr, 0) == 1;
}

bool LocalSocket::send(std::span<const std::byte> message, const Handle* attachment) const {
  iovec data{const_cast<std::byte*>(message.data()), message.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  Attachments attachments;
  if (attachment != nullptr) {
    header.msg_control = &attachments;
    header.msg_controllen = sizeof attachments;
    cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    const int descriptor = fd(*attachment);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }
  return syscall(SYS_sendmsg, fd(handle_), &header, MSG_NOSIGNAL) >= 0;
}

LocalSocket::Received LocalSocket::receive(std::span<std::byte> message, Handle& attachment) const {
  iovec data{message.data(), message.size()};
  Attachments attachments;
  // Room for exactly one descriptor: the kernel closes any others.
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = &attachments,
                .msg_controllen = CMSG_LEN(sizeof(int))};
  long bytes = 0;
  // A peer that closed with our messages unread causes one error, ahead of what it had sent.
  do {
    bytes = syscall(SYS_recvmsg, fd(handle_), &header, MSG_CMSG_CLOEXEC | MSG_TRUNC);
  } while (bytes < 0 && errno == ECONNRESET);
  if (bytes < 0) return errno == EAGAIN ? Received::kNothing : Received::kClosed;

  int descriptor = -1;
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  }
  attachment = Handle{descriptor};
  return static_cast<std::size_t>(bytes) == message.size() ? Received::kMessage : Received::kClosed;
}

}  // namespace anyverbs::os
