#include "socket.h"

#include <fcntl.h>

#include "epoll.h"

namespace anyverbs::preload {

const Socket::Mode& Socket::mode() {
  if (mode_) return *mode_;
  Mode mode{.blocks = (fcntl(descriptor(), F_GETFL) & O_NONBLOCK) == 0};
  for (const Direction direction : {kIn, kOut}) {
    timeval limit{};
    socklen_t size = sizeof limit;
    getsockopt(descriptor(), SOL_SOCKET, direction == kIn ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
               &size);
    if (limit.tv_sec < INT32_MAX)
      mode.timeouts[direction] = limit.tv_sec * kSecond + limit.tv_usec * 1000;
  }
  return mode_.emplace(mode);
}

void Socket::on_closing(int descriptor, bool is_last) {
  is_closed_ = is_last;
  for (const auto& [set, number] : std::vector{watchers}) {
    if (number == descriptor) set->forget(number);
  }
}

bool Socket::watchers_can_follow() const {
  return std::ranges::all_of(
      watchers, [](const auto& watcher) { return watcher.first->can_take_over(watcher.second); });
}

void Socket::tell_watchers() {
  ++changes_;
  for (const auto& [set, number] : watchers) set->follow(number);
}

void Socket::become_ordinary() {
  tell_watchers();
  for (const auto& [set, number] : std::vector{watchers}) set->forget(number);
  Registry::drop(*this);
}

}  // namespace anyverbs::preload
