#include "sockets/epoll_posix.h"

#include "os/posix.h"

namespace anyverbs::sockets {

Epoll::Epoll() : Socket{KernelSocket{epoll_create1(EPOLL_CLOEXEC)}, AF_UNSPEC, kType} {
  require(!is_closed(), errno);
}

void Epoll::Member::on_change(short events) {
  if (suspect.linked() || (events & (wish.events | POLLERR | POLLHUP)) == 0) return;
  set.suspects_.push(suspect);
  set.announce(kReadable);
}

std::uint32_t Epoll::Member::ready() const {
  if (!enabled || socket->is_closed()) return 0;
  return static_cast<std::uint16_t>(socket->readiness()) & (wish.events | EPOLLERR | EPOLLHUP);
}

Count Epoll::control(int operation, int number, const std::shared_ptr<Socket>& socket,
                     epoll_event* event) {
  if (!socket) {
    must(epoll_ctl(this->number(), operation, number, event));
    // Threads that sleep must wake, to watch the kernel's set too.
    if (!std::exchange(has_ordinary_, true)) announce();
    return 0;
  }
  require(socket->type != kType, EINVAL);
  require(event != nullptr || operation == EPOLL_CTL_DEL, EFAULT);
  auto member = members_.find(number);
  if (member != members_.end() && member->second.socket != socket) {
    members_.erase(std::exchange(member, members_.end()));
  }
  const bool known = member != members_.end();
  switch (operation) {
    case EPOLL_CTL_ADD:
      if (known) return -EEXIST;
      member = members_.try_emplace(number, *this, socket).first;
      break;
    case EPOLL_CTL_MOD:
      if (!known) return -ENOENT;
      break;
    case EPOLL_CTL_DEL: return members_.erase(number) != 0 ? 0 : -ENOENT;
    default: return -EINVAL;
  }
  member->second.wish = *event;
  member->second.enabled = true;
  member->second.on_change(kAnything);
  return 0;
}

short Epoll::readiness() {
  while (Member* const first = suspects_.front()) {
    if (first->ready() != 0) return kReadable;
    first->suspect.unlink();
    if (first->socket->is_closed()) members_.erase(int{first->number});
  }
  return 0;
}

// One that stays ready goes to the back, so that all get their turns.
std::size_t Epoll::collect(std::span<epoll_event> room) {
  List<Member> still_ready;
  std::size_t count = 0;
  while (count < room.size() && readiness() != 0) {
    Member& member = *suspects_.pop();
    room[count++] = {member.ready(), member.wish.data};
    member.enabled = (member.wish.events & EPOLLONESHOT) == 0;
    if ((member.wish.events & EPOLLET) == 0) still_ready.push(member.suspect);
  }
  while (Member* const member = still_ready.pop()) suspects_.push(member->suspect);
  return count;
}

Count Epoll::wait(SocketCall& call, std::span<epoll_event> room, Nanoseconds deadline) {
  const Interest interest{call.shared(), kReadable};
  for (std::size_t count = 0;;) {
    Polled kernels{number(), POLLIN, 0};
    const bool had_ordinary = has_ordinary_;
    const auto done = [&] { return interest.ready() != 0 || has_ordinary_ != had_ordinary; };
    const Count waited = call.wait(
        {{&interest, 1}, {&kernels, had_ordinary ? 1U : 0U}, deadline, false, std::ref(done)});
    if (is_closed()) return -EBADF;
    if (waited < 0) return waited == -EAGAIN ? 0 : waited;

    // The two kinds take turns at going first, in case there is room for only one.
    ordinary_first_ = !ordinary_first_;
    if (!ordinary_first_) count = collect(room);
    if (kernels.revents != 0 && count < room.size()) {
      count += std::max(
          syscall(SYS_epoll_pwait, number(), &room[count], room.size() - count, 0, nullptr, 0), 0L);
    }
    if (ordinary_first_) count += collect(room.subspan(count));
    if (count != 0) return static_cast<Count>(count);
  }
}

}  // namespace anyverbs::sockets
