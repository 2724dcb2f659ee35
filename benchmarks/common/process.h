// Child processes, where they run, and how they talk.
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <new>
#include <span>

#include "require.h"

namespace anyverbs::bench {

inline void pin_to_core(int core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  require(sched_setaffinity(0, sizeof cores, &cores) == 0, "pinning to a core");
}

struct Host {
  const char* network_namespace = nullptr;  // Its file, unless it is our own.
  const char* ipv4 = "127.0.0.1";

  void enter() const {
    if (network_namespace == nullptr) return;
    const int file = open(network_namespace, O_RDONLY);
    require(file >= 0 && setns(file, CLONE_NEWNET) == 0, "entering the namespace");
    close(file);
  }

  sockaddr_in address(std::uint16_t port = 0) const {
    sockaddr_in result{.sin_family = AF_INET, .sin_port = htons(port)};
    require(inet_pton(AF_INET, ipv4, &result.sin_addr) == 1, "reading the address");
    return result;
  }
};

struct Hosts {
  static constexpr const char* kUsage = "[CLIENT-NETNS CLIENT-IPV4 SERVER-NETNS SERVER-IPV4]";

  explicit Hosts(std::span<char*> words) {
    if (words.size() != 4) return;
    client = {words[0], words[1]};
    server = {words[2], words[3]};
  }

  Host client;
  Host server;
};

// An object that children forked later share.
template <class T>
T& make_shared_with_children() {
  void* const memory =
      mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "mmap");
  return *new (memory) T{};
}

// One end of a stream of plain values. Whoever waits at it sleeps.
class Channel {
 public:
  static std::array<Channel, 2> pair() {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "socketpair");
    return {Channel{ends[0]}, Channel{ends[1]}};
  }

  template <class T>
  void send(const T& value) const {
    require(write(socket_, &value, sizeof value) == sizeof value, "writing to a process");
  }

  template <class T>
  T receive() const {
    T value;
    require(recv(socket_, &value, sizeof value, MSG_WAITALL) == sizeof value,
            "hearing from a process");
    return value;
  }

  template <class T>
  T exchange(const T& value) const {
    send(value);
    return receive<T>();
  }

  // Returns once the other end has called it too.
  void meet() const { exchange(true); }

  void close() const { ::close(socket_); }

 private:
  explicit Channel(int socket) : socket_{socket} {}

  int socket_;
};

// Runs `work` in a process that ends with this object, or with its parent.
class Child {
 public:
  template <class Work>
  explicit Child(Work work) : pid_{fork()} {
    require(pid_ >= 0, "fork");
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    work();
    for (;;) pause();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

}  // namespace anyverbs::bench
