#pragma once

#include <map>

#include "base/list.h"
#include "sockets/call.h"

namespace anyverbs::sockets {

// repoll. A wait looks only at the rsockets that have changed. Ordinary descriptors are in an epoll
// set of the kernel's.
class Epoll final : public Socket {
 public:
  static constexpr int kType = -1;

  Epoll();

  // `socket` is null for an ordinary descriptor.
  Count control(int operation, int number, const std::shared_ptr<Socket>& socket,
                epoll_event* event);
  Count wait(SocketCall& call, std::span<epoll_event> room, Nanoseconds deadline);

  // Only of its rsockets.
  short readiness() override;
  void release() override { members_.clear(); }

 private:
  struct Member final : Observer {
    Member(Epoll& owner, std::shared_ptr<Socket> watched) : set{owner}, socket{std::move(watched)} {
      socket->watch(*this);
    }
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member() { socket->forget(*this); }

    void on_change(short events) override;
    std::uint32_t ready() const;

    Epoll& set;
    std::shared_ptr<Socket> socket;
    int number = socket->number();
    epoll_event wish{};
    bool enabled = true;
    Hook<Member> suspect{this};
  };

  std::size_t collect(std::span<epoll_event> room);

  std::map<int, Member> members_;
  List<Member> suspects_;  // Those that may be ready.
  bool has_ordinary_ = false;
  bool ordinary_first_ = false;
};

}  // namespace anyverbs::sockets
