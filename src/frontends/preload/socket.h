// A socket of the program's whose bytes may pass the kernel by.
#pragma once

#include <optional>

#include "lane.h"
#include "registry.h"

namespace anyverbs::preload {

class Epoll;

enum Direction : std::uint8_t { kIn, kOut };

inline constexpr short kReadable = POLLIN | POLLRDNORM;
inline constexpr short kWritable = POLLOUT | POLLWRNORM;

// What to wait on, for the events that the program wants of a socket.
struct Sources {
  short kernel_events = 0;
  std::shared_ptr<Lane> lane;
  int other = -1;  // The lane's number, or another descriptor.
  short other_events = 0;
  // Another thread may change these, and nothing would tell.
  bool are_unsettled = false;

  bool has_kernel() const { return kernel_events != 0 || other < 0; }
};

class Socket : public Tracked {
 public:
  // For an operation that must go to the kernel after all.
  static constexpr Count kUseKernel = -0x10000;

  struct Mode {
    bool blocks = true;
    std::array<Nanoseconds, 2> timeouts{};  // Zero for none.
  };

  // The program is calling, so now is a time to change the socket's ways.
  virtual void on_use() {}
  // Whether the kernel's idea of its readiness is wrong.
  virtual bool is_diverted() const = 0;
  virtual Sources sources(short events) const = 0;
  // From what those have shown. Zero may mean that the sources have changed.
  virtual short readiness(short events, short from_kernel, short from_other) = 0;
  // It does not wait.
  virtual Count transfer(Direction direction, msghdr& message, int flags) = 0;
  virtual void note_kernel_bytes(Direction /*direction*/, std::size_t /*bytes*/) {}
  // FIONREAD.
  virtual int unread_bytes(int in_kernel) = 0;
  virtual bool is_stream() const = 0;

  // These follow the kernel's call, if that has succeeded.
  virtual void after_bind() {}
  virtual void after_connect(const sockaddr& /*peer*/) {}
  virtual void after_option(int /*level*/, int /*name*/, const void* /*value*/,
                            socklen_t /*size*/) {}
  // This precedes it.
  virtual void before_shutdown(int /*how*/) {}

  bool is_closed() const { return is_closed_; }
  // How often its sources have changed.
  std::uint64_t changes() const { return changes_; }
  const Mode& mode();
  void forget_mode() { mode_.reset(); }

  void on_closing(int descriptor, bool is_last) override;

  std::array<int, 2> in_kernel{};  // Threads that are in a call that only the kernel can end.
  std::vector<std::pair<Epoll*, int>> watchers;  // With the number that each knows it by.

 protected:
  bool watchers_can_follow() const;
  void tell_watchers();
  void become_ordinary();

 private:
  std::optional<Mode> mode_;
  std::uint64_t changes_ = 0;
  bool is_closed_ = false;
};

// Counts a thread among those in the kernel for the rest of a scope. It needs the lock at both
// ends.
class InKernel {
 public:
  InKernel(std::shared_ptr<Socket> socket, Direction direction)
      : socket_{std::move(socket)}, direction_{direction} {
    ++socket_->in_kernel[direction_];
  }
  InKernel(InKernel&&) = default;
  ~InKernel() {
    if (socket_) --socket_->in_kernel[direction_];
  }

 private:
  std::shared_ptr<Socket> socket_;
  Direction direction_;
};

// Leaves our code for the rest of a scope, for a call of the kernel's that may block.
class Outside {
 public:
  explicit Outside(Entered& entered) : guard_{entered.guard()} {
    guard_.unlock();
    Inside::leave();
  }
  Outside(const Outside&) = delete;
  Outside& operator=(const Outside&) = delete;
  ~Outside() {
    Inside::enter();
    guard_.lock();
  }

 private:
  Registry::Guard& guard_;
};

}  // namespace anyverbs::preload
