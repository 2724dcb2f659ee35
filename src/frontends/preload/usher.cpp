#include "usher.h"

#include "os/clock.h"
#include "os/thread.h"
#include "own_descriptors.h"

namespace anyverbs::preload {
namespace {

// For an offer to be answered, and for a lane's connection to be accepted.
constexpr Nanoseconds kPatience = 3 * kSecond;
constexpr std::size_t kMostUnmatched = 1024;
constexpr std::size_t kMostServers = 4096;
constexpr Nanoseconds kLongestPause = 60 * kSecond;

Usher* usher = nullptr;
const Usher* inherited_usher = nullptr;

}  // namespace

Usher& Usher::get() {
  if (usher == nullptr) usher = new Usher{inherited_usher};
  return *usher;
}

void Usher::after_fork_in_child() {
  if (usher != nullptr) inherited_usher = std::exchange(usher, nullptr);
}

std::uint64_t Usher::add(Watch watch, std::uint32_t events, bool expires) {
  if (!set_ && (set_ = Lane::own(repoll_create(0)))) {
    Result<std::thread> thread = os::start_background_thread([this] { run(); });
    thread ? thread->detach() : set_.reset();
  }
  const std::uint64_t ticket = ++last_ticket_;
  epoll_event event{events | EPOLLET, {.u64 = ticket}};
  if (!set_ || repoll_ctl(set_->number(), EPOLL_CTL_ADD, watch.lane->number(), &event) != 0) {
    // With nobody to answer for it, it must not be used.
    rshutdown(watch.lane->number(), SHUT_RDWR);
    return 0;
  }
  watches_.emplace(ticket, std::move(watch));
  if (expires) expiries_[ticket] = os::now() + kPatience;
  return ticket;
}

std::uint64_t Usher::watch_listener(const std::shared_ptr<Lane>& lane) {
  return add({Kind::kListener, lane}, EPOLLIN, false);
}

std::uint64_t Usher::watch(const std::shared_ptr<Stream>& stream, bool is_offer) {
  const std::uint32_t events = EPOLLRDHUP | (is_offer ? EPOLLIN | EPOLLOUT : 0U);
  return add({Kind::kStream, stream->lane(), stream}, events, is_offer);
}

void Usher::watch_only_the_end(std::uint64_t ticket, int socket) {
  const auto watch = watches_.find(ticket);
  if (watch == watches_.end()) return;
  epoll_event event{EPOLLRDHUP | EPOLLET, {.u64 = ticket}};
  repoll_ctl(set_->number(), EPOLL_CTL_MOD, watch->second.lane->number(), &event);
  event = {EPOLLRDHUP | EPOLLONESHOT, {.u64 = ticket | kFromKernel}};
  if (socket >= 0) repoll_ctl(set_->number(), EPOLL_CTL_ADD, socket, &event);
}

void Usher::forget(std::uint64_t ticket) {
  const auto watch = watches_.find(ticket);
  if (watch == watches_.end()) return;
  repoll_ctl(set_->number(), EPOLL_CTL_DEL, watch->second.lane->number(), nullptr);
  if (const std::optional<Hello>& name = watch->second.name) strangers_.erase(*name);
  expiries_.erase(ticket);
  watches_.erase(watch);
}

void Usher::expect(const Hello& name, const std::shared_ptr<Stream>& stream) {
  expected_[name] = stream;
  if (const auto early = strangers_.find(name); early != strangers_.end()) {
    introduce(early->second, *stream);
  }
}

void Usher::stop_expecting(const Hello& name, const Stream& stream) {
  const auto expected = expected_.find(name);
  if (expected != expected_.end() && expected->second.lock().get() == &stream)
    expected_.erase(expected);
}

void Usher::introduce(std::uint64_t ticket, Stream& stream) {
  std::shared_ptr<Lane> lane = watches_.at(ticket).lane;
  forget(ticket);
  stream.attach(std::move(lane));
}

bool Usher::may_offer(const Hello& name) {
  if (servers_.size() == kMostServers) servers_.clear();
  Server& server = servers_[{name.server, name.server_port}];
  if (server.has_lanes) return true;
  if (os::now() < server.ask_at) return false;
  server.pause = std::clamp(2 * server.pause, kMillisecond, kLongestPause);
  server.ask_at = os::now() + server.pause;
  return true;
}

void Usher::note_answer(const Hello& name, bool has_lanes) {
  Server& server = servers_[{name.server, name.server_port}];
  server.has_lanes = has_lanes;
  if (has_lanes) server.pause = 0;
}

void Usher::run() {
  Inside::enter();
  std::array<epoll_event, 32> events{};
  for (Registry::Guard guard{Registry::lock()};;) {
    const int limit = expire();
    const int set = set_->number();
    guard.unlock();
    const int count = repoll_wait(set, events.data(), events.size(), limit);
    guard.lock();
    for (int index = 0; index < count; ++index) serve(events[index]);
  }
}

void Usher::serve(const epoll_event& event) {
  const std::uint64_t ticket = event.data.u64 & ~kFromKernel;
  const auto found = watches_.find(ticket);
  if (found == watches_.end()) return;
  Watch& watch = found->second;
  if (watch.kind == Kind::kStranger) return greet(ticket, watch, event.events);
  if (watch.kind == Kind::kListener) {
    while (const std::shared_ptr<Lane> lane =
               Lane::own(raccept(watch.lane->number(), nullptr, nullptr))) {
      if (expiries_.size() < kMostUnmatched && has_descriptors_to_spare())
        add({Kind::kStranger, lane}, EPOLLIN | EPOLLRDHUP, true);
    }
  } else if (const std::shared_ptr<Stream> stream = watch.stream.lock()) {
    ticket == event.data.u64 ? stream->on_lane_event(event.events) : stream->on_kernel_hang_up();
  }
}

void Usher::greet(std::uint64_t ticket, Watch& stranger, std::uint32_t events) {
  if ((events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0) return forget(ticket);
  if (stranger.name) return;
  Hello name;
  const Count taken = stranger.lane->take(&name, sizeof name);
  if (taken == -EAGAIN) return;
  if (taken == 0 || name.mark != Hello::kMark || strangers_.contains(name)) return forget(ticket);
  if (const auto expected = expected_.find(name); expected != expected_.end()) {
    if (const std::shared_ptr<Stream> stream = expected->second.lock())
      return introduce(ticket, *stream);
  }
  stranger.name = name;
  strangers_[name] = ticket;
}

// Returns the milliseconds until the next time.
int Usher::expire() {
  while (!expiries_.empty()) {
    const auto [ticket, due] = *expiries_.begin();
    if (const Nanoseconds now = os::now(); due > now)
      return static_cast<int>((due - now) / kMillisecond + 1);
    expiries_.erase(ticket);
    const Watch& watch = watches_.at(ticket);
    if (watch.kind == Kind::kStranger) {
      forget(ticket);
    } else if (const std::shared_ptr<Stream> stream = watch.stream.lock()) {
      stream->give_up_unless_connected();
    }
  }
  // An offer that is made meanwhile does not wake the thread.
  return static_cast<int>(kPatience / kMillisecond);
}

}  // namespace anyverbs::preload
