#include "epoll.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "own_descriptors.h"

namespace anyverbs::preload {

Epoll::Epoll() : spare_{has_descriptors_to_spare() ? Lane::own(repoll_create(0)) : nullptr} {}

Count Epoll::control(int operation, int number, const std::shared_ptr<Socket>& socket,
                     epoll_event* event) {
  if (event == nullptr && operation != EPOLL_CTL_DEL) return -EFAULT;
  if (!socket->is_stream() && operation == EPOLL_CTL_ADD) socket->on_use();
  const auto known = members_.find(number);
  const bool is_mirrored = known != members_.end() && !known->second.in_kernel;
  const bool is_new = known == members_.end() && operation == EPOLL_CTL_ADD;
  if (is_mirrored && operation != EPOLL_CTL_MOD && operation != EPOLL_CTL_DEL) return -EEXIST;
  const bool skips_kernel = is_mirrored || (is_new && socket->is_diverted());
  if (!skips_kernel && epoll_ctl(descriptor(), operation, number, event) != 0) return -errno;
  if (operation == EPOLL_CTL_DEL) {
    forget(number);
    return 0;
  }
  Member& member = members_[number];
  if (!member.socket) {
    member = {.socket = socket, .in_kernel = !skips_kernel};
    mirrored_ += skips_kernel ? 1 : 0;
    socket->watchers.emplace_back(this, number);
  }
  member.wish = *event;
  member.enabled = true;
  follow(number);
  if ((event->events & EPOLLONESHOT) == 0 || !member.in_kernel) return 0;

  // Only here is its state known. If it has fired since, it is reported once too often.
  member.just_armed = true;
  socket->on_use();
  if (const auto still = members_.find(number); still != members_.end())
    still->second.just_armed = false;
  return 0;
}

bool Epoll::can_take_over(int number) {
  const Member& member = members_.at(number);
  return !member.in_kernel ||
         ((member.just_armed || (member.wish.events & EPOLLONESHOT) == 0) && open_mirror());
}

void Epoll::follow(int number) {
  Member& member = members_.at(number);
  const bool diverted = member.socket->is_diverted();
  ++changes_;
  if (diverted && member.in_kernel) {
    epoll_ctl(descriptor(), EPOLL_CTL_DEL, number, nullptr);
    ++mirrored_;
  }
  if (diverted) {
    member.in_kernel = false;
    mirror(number, member);
    rouse_sleepers();
  } else if (!std::exchange(member.in_kernel, true)) {
    unmirror(number, member);
    --mirrored_;
    epoll_event wish{member.enabled ? member.wish.events : EPOLLONESHOT, member.wish.data};
    epoll_ctl(descriptor(), EPOLL_CTL_ADD, number, &wish);
  }
}

void Epoll::stop_mirroring(int number) { unmirror(number, members_.at(number)); }

void Epoll::forget(int number) {
  const auto member = members_.find(number);
  if (member == members_.end()) return;
  unmirror(number, member->second);
  if (!member->second.in_kernel) --mirrored_;
  std::erase(member->second.socket->watchers, std::pair{this, number});
  members_.erase(member);
}

bool Epoll::open_mirror() {
  if (mirror_) return true;
  mirror_ = spare_ ? std::move(spare_) : Lane::own(repoll_create(0));
  epoll_event event{EPOLLIN, {.u64 = kKernelsSet}};
  if (mirror_) repoll_ctl(mirror_->number(), EPOLL_CTL_ADD, descriptor(), &event);
  return mirror_ != nullptr;
}

// Adding them anew also gives an edge-triggered member the edge that a change of source would hide.
void Epoll::mirror(int number, Member& member) {
  unmirror(number, member);
  if (!member.enabled || !open_mirror()) return;
  member.mirror = member.socket->sources(static_cast<short>(member.wish.events));
  member.mirrors_kernel = member.mirror.has_kernel();
  const auto add = [&](int source, std::uint16_t events, std::uint64_t mark) {
    epoll_event event{events | (member.wish.events & EPOLLET),
                      {.u64 = mark | static_cast<unsigned>(number)}};
    repoll_ctl(mirror_->number(), EPOLL_CTL_ADD, source, &event);
  };
  if (member.mirrors_kernel) add(number, member.mirror.kernel_events, 0);
  if (member.mirror.other >= 0) add(member.mirror.other, member.mirror.other_events, kFromOther);
}

void Epoll::unmirror(int number, Member& member) {
  if (std::exchange(member.mirrors_kernel, false)) {
    repoll_ctl(mirror_->number(), EPOLL_CTL_DEL, number, nullptr);
  }
  if (member.mirror.other >= 0)
    repoll_ctl(mirror_->number(), EPOLL_CTL_DEL, member.mirror.other, nullptr);
  member.mirror = {};
}

void Epoll::rouse_sleepers() {
  if (sleepers_ == 0 || alarm_ >= 0) return;
  alarm_ = eventfd(1, EFD_CLOEXEC);
  epoll_event event{EPOLLIN, {.ptr = this}};
  epoll_ctl(descriptor(), EPOLL_CTL_ADD, alarm_, &event);
}

Count Epoll::wait_in_kernel(Entered& entered, std::span<epoll_event> room, const KernelWait& wait) {
  struct Sleeping {
    explicit Sleeping(Epoll& in) : set{in} { ++set.sleepers_; }
    ~Sleeping() {
      if (--set.sleepers_ != 0 || set.alarm_ < 0) return;
      epoll_ctl(set.descriptor(), EPOLL_CTL_DEL, set.alarm_, nullptr);
      close(std::exchange(set.alarm_, -1));
    }
    Epoll& set;
  } const sleeping{*this};
  const Count count = (Outside{entered}, wait());
  return count <= 0 ? count : without_alarm(room.first(count));
}

Count Epoll::without_alarm(std::span<epoll_event> events) const {
  const auto is_alarm = [this](const epoll_event& event) { return event.data.ptr == this; };
  return std::remove_if(events.begin(), events.end(), is_alarm) - events.begin();
}

Count Epoll::wait_diverted(Entered& entered, std::span<epoll_event> room, int milliseconds) {
  if (!mirror_) {
    if (!open_mirror()) return -errno;
    for (const std::shared_ptr<Socket>& socket : sockets()) {
      if (!socket->is_stream()) socket->on_use();
    }
    for (auto& [number, member] : members_) follow(number);
  }
  std::array<epoll_event, 128> hits;
  const std::shared_ptr<Lane> set = mirror_;
  const int most = static_cast<int>(std::min(hits.size(), room.size()));
  const Count count = (Unlocked{entered.guard()},
                       counted(repoll_wait(set->number(), hits.data(), most, milliseconds)));
  return count <= 0 ? count : translate(std::span{hits}.first(count), room);
}

Count Epoll::translate(std::span<epoll_event> hits, std::span<epoll_event> room) {
  std::size_t count = 0;
  bool kernel_has_some = false;
  for (auto hit = hits.begin(); hit != hits.end(); ++hit) {
    kernel_has_some |= hit->data.u64 == kKernelsSet;
    const int number = static_cast<int>(hit->data.u64);
    auto found = members_.find(number);
    if (hit->events == 0 || found == members_.end() || found->second.in_kernel ||
        !found->second.enabled)
      continue;

    std::array<short, 2> from{};  // The kernel, and the other source.
    const bool has_two = found->second.mirrors_kernel && found->second.mirror.other >= 0;
    for (auto same = hit; same != (has_two ? hits.end() : hit + 1); ++same) {
      if (static_cast<int>(same->data.u64) != number) continue;
      from[(same->data.u64 & kFromOther) != 0 ? 1 : 0] = static_cast<short>(same->events);
      same->events = 0;
    }
    const epoll_event wish = found->second.wish;
    const std::shared_ptr<Socket> socket = found->second.socket;
    const auto ready = static_cast<std::uint16_t>(
        socket->readiness(static_cast<short>(wish.events), from[0], from[1]));
    if (ready == 0) continue;
    room[count++] = {ready, wish.data};
    found = members_.find(number);
    if ((wish.events & EPOLLONESHOT) == 0 || found == members_.end()) continue;
    found->second.enabled = false;
    unmirror(number, found->second);
  }
  if (!kernel_has_some) return static_cast<Count>(count);
  const std::span rest = room.subspan(count);
  const int ordinary = epoll_wait(descriptor(), rest.data(), static_cast<int>(rest.size()), 0);
  return static_cast<Count>(count) + without_alarm(rest.first(std::max(ordinary, 0)));
}

std::vector<std::shared_ptr<Socket>> Epoll::sockets() const {
  std::vector<std::shared_ptr<Socket>> all;
  all.reserve(members_.size());
  for (const auto& [number, member] : members_) all.push_back(member.socket);
  return all;
}

void Epoll::on_closing(int /*descriptor*/, bool is_last) {
  if (!is_last) return;
  while (!members_.empty()) forget(members_.begin()->first);
  mirror_.reset();
}

void Epoll::after_fork_in_child() {
  mirror_.reset();
  spare_.reset();
  sleepers_ = 0;
  for (auto& [number, member] : members_) {
    member.mirrors_kernel = false;
    member.mirror = {};
  }
}

}  // namespace anyverbs::preload
