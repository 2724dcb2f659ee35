// An epoll set of the program's. A diverted socket leaves the kernel's set, and its sources are
// mirrored in a repoll set, which also holds the kernel's set.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "socket.h"

namespace anyverbs::preload {

class Epoll final : public Tracked {
 public:
  using KernelWait = std::function<Count()>;

  Epoll();

  Count control(int operation, int number, const std::shared_ptr<Socket>& socket,
                epoll_event* event);
  bool is_diverted() const { return mirrored_ != 0; }
  bool open_mirror();
  // How often the sources of its sockets have changed.
  std::uint64_t changes() const { return changes_; }
  // Each may give zero early, when the other is needed.
  Count wait_in_kernel(Entered& entered, std::span<epoll_event> room, const KernelWait& wait);
  Count wait_diverted(Entered& entered, std::span<epoll_event> room, int milliseconds);

  // For the sockets, by the numbers under which they were added.
  bool can_take_over(int number);
  void follow(int number);
  void stop_mirroring(int number);
  void forget(int number);

  std::vector<std::shared_ptr<Socket>> sockets() const;
  void on_closing(int descriptor, bool is_last) override;
  void after_fork_in_child() override;

 private:
  struct Member {
    std::shared_ptr<Socket> socket;
    epoll_event wish{};
    bool in_kernel = true;
    bool enabled = true;
    bool just_armed = false;  // The kernel does not say whether a one-shot member has fired.
    bool mirrors_kernel = false;
    Sources mirror;
  };
  // A mirror's event carries the member's number, and this if it is not from the kernel's socket.
  static constexpr std::uint64_t kFromOther = std::uint64_t{1} << 32;
  static constexpr std::uint64_t kKernelsSet = ~std::uint64_t{0};

  void mirror(int number, Member& member);
  void unmirror(int number, Member& member);
  void rouse_sleepers();
  Count without_alarm(std::span<epoll_event> events) const;
  Count translate(std::span<epoll_event> hits, std::span<epoll_event> room);

  std::map<int, Member> members_;
  std::size_t mirrored_ = 0;
  std::uint64_t changes_ = 0;
  std::shared_ptr<Lane> mirror_;
  std::shared_ptr<Lane> spare_;  // To become the mirror, when no descriptor may be left.
  int sleepers_ = 0;             // In the kernel's set alone.
  int alarm_ = -1;               // What is in that set to wake them.
};

}  // namespace anyverbs::preload
