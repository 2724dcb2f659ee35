#include "leftover.h"

#include <linux/sockios.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "own_descriptors.h"

namespace anyverbs::preload {
namespace {

// One direction of the relay. It allocates nothing, since its process is a bare copy.
struct Pump {
  int from;
  int to;
  std::span<const std::byte> pending;
  bool has_ended = false;
  std::array<std::byte, 32 * 1024> buffer;

  bool is_idle() const { return pending.empty() && !has_ended; }
  void read() {
    const ssize_t size = recv(from, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size > 0) pending = std::span{buffer}.first(size);
    has_ended = size == 0 || (size < 0 && errno != EAGAIN);
  }
  void write() {
    const ssize_t size = send(to, pending.data(), pending.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0) pending = pending.subspan(size);
    if (size >= 0 || errno == EAGAIN) return;
    pending = {};
    has_ended = true;
    shutdown(from, SHUT_RD);
  }
};

// No handler of the program's runs, and no SIGCHLD comes.
long bare_fork() { return syscall(SYS_clone, 0, 0, 0, 0, 0); }

}  // namespace

std::size_t scatter(std::span<const std::byte> bytes, const msghdr& message) {
  std::size_t done = 0;
  for (const iovec& part : std::span{message.msg_iov, message.msg_iovlen}) {
    const std::size_t size = std::min(part.iov_len, bytes.size() - done);
    std::copy_n(bytes.begin() + done, size, static_cast<std::byte*>(part.iov_base));
    done += size;
  }
  return done;
}

Leftover::Leftover(std::vector<std::byte> bytes)
    : bytes_{std::move(bytes)},
      taken_{static_cast<std::atomic<std::size_t>*>(mmap(
          nullptr, sizeof *taken_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))},
      readable_{anyverbs_guard_descriptor(eventfd(1, EFD_CLOEXEC))} {
  if (taken_ == MAP_FAILED) throw std::bad_alloc{};
}

Leftover::~Leftover() {
  munmap(taken_, sizeof *taken_);
  anyverbs_unguard_descriptor(readable_);
  close(readable_);
}

std::size_t Leftover::read(const msghdr& message, bool peek) {
  std::size_t start = *taken_;
  std::size_t end = 0;
  do {
    end = start + scatter(std::span{bytes_}.subspan(start), message);
  } while (!peek && !taken_->compare_exchange_strong(start, end));
  return end - start;
}

int Leftover::start_relay(int socket) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return -1;
  const long child = bare_fork();
  if (child == 0) {
    const long grandchild = bare_fork();
    if (grandchild == 0) relay(socket, ends[1]);
    syscall(SYS_exit_group, grandchild < 0);
  }
  int status = 1;
  while (child > 0 && waitpid(child, &status, __WCLONE) < 0 && errno == EINTR) {
  }
  close(ends[1]);
  if (status == 0) return ends[0];
  close(ends[0]);
  return -1;
}

// A program may inherit a socket and never read it. So nothing is taken from the others who have
// the socket until this one has read all of the leftover.
void Leftover::relay(int socket, int program) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  setsid();
  const auto [low, high] =
      std::minmax<unsigned>({static_cast<unsigned>(socket), static_cast<unsigned>(program)});
  if (low != 0) close_range(0, low - 1, 0);
  close_range(low + 1, high - 1, 0);
  close_range(high + 1, ~0U, 0);

  Pump in{socket, program, std::span{bytes_}.subspan(*taken_)};
  Pump out{program, socket};
  bool reads = false;
  bool program_has_gone = false;
  for (int pause = 1; !program_has_gone || !out.has_ended; pause = std::min(2 * pause, 50)) {
    int unread = 1;
    if (!reads && in.is_idle() && ioctl(program, SIOCOUTQ, &unread) == 0 && unread == 0) {
      // A program that closes discards what is unread, which is not reading.
      pollfd gone{program, 0, 0};
      reads = poll(&gone, 1, 0) == 0;
      if (reads) *taken_ = bytes_.size();
    }
    const bool inbound = !program_has_gone && !in.has_ended;
    const auto entry = [](bool wanted, int descriptor, short events) {
      return pollfd{wanted ? descriptor : -1, events, 0};
    };
    std::array entries{entry(inbound && reads && in.is_idle(), socket, POLLIN),
                       entry(inbound && !in.pending.empty(), program, POLLOUT),
                       entry(out.is_idle(), program, POLLIN),
                       entry(!out.pending.empty(), socket, POLLOUT),
                       entry(!program_has_gone, program, 0)};
    poll(entries.data(), entries.size(), reads || program_has_gone ? -1 : pause);
    program_has_gone |= entries[4].revents != 0;
    if (entries[0].revents != 0) in.read();
    if (entries[1].revents != 0) in.write();
    if (entries[2].revents != 0) out.read();
    if (entries[3].revents != 0) out.write();
    if (entries[0].revents != 0 && in.has_ended) shutdown(program, SHUT_WR);
    pollfd gone{program, 0, 0};
    if (entries[2].revents != 0 && out.has_ended && poll(&gone, 1, 0) == 0)
      shutdown(socket, SHUT_WR);
  }
  while (true) syscall(SYS_exit_group, 0);
}

}  // namespace anyverbs::preload
