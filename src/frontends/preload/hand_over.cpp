#include "hand_over.h"

#include <anyverbs/memory.h>
#include <fcntl.h>
#include <pthread.h>

#include "datagrams.h"
#include "epoll.h"
#include "os/clock.h"
#include "os/thread.h"
#include "usher.h"

namespace anyverbs::preload {
namespace {

// For a peer that is stopped. A lane to another host fails within this time by itself.
constexpr Nanoseconds kLongestHandOver = 10 * kSecond;
constexpr Nanoseconds kLongestQuickExit = 2 * kSecond;

using Streams = std::vector<std::shared_ptr<Stream>>;
using Lanes = std::vector<std::shared_ptr<Lane>>;

void pause_briefly(Registry::Guard& guard) {
  const Unlocked unlocked{guard};
  const timespec pause{0, 50'000};
  nanosleep(&pause, nullptr);
}

Streams connections() {
  Streams streams = Registry::all<Stream>();
  std::erase_if(streams, std::mem_fn(&Stream::is_listener));
  return streams;
}

Lanes withdraw(const Streams& streams) {
  Lanes lanes;
  for (const std::shared_ptr<Stream>& stream : streams) {
    if (stream->lane()) lanes.push_back(stream->lane());
    stream->withdraw();
  }
  return lanes;
}

// It forgets those that are.
bool are_drained(Lanes& lanes) {
  std::erase_if(lanes, [](const auto& lane) { return lane->info().sending == 0; });
  return lanes.empty();
}

// Afterwards none has a lane. True if the lock was held throughout.
bool settle(Registry::Guard& guard, Streams streams) {
  const os::NoCancellation throughout;
  Lanes lanes = withdraw(streams);
  const Nanoseconds end = os::now() + kLongestHandOver;
  for (bool at_once = true;; at_once = false) {
    std::erase_if(streams,
                  [](const auto& stream) { return !stream->is_tracked() || stream->settle(); });
    if (streams.empty() && are_drained(lanes)) return at_once;
    if (os::now() > end) break;
    pause_briefly(guard);
  }
  for (const std::shared_ptr<Stream>& stream : streams) stream->give_up();
  return false;
}

void hand_over_streams(Registry::Guard& guard, const Streams& streams) {
  settle(guard, streams);
  for (const std::shared_ptr<Stream>& stream : streams) {
    if (stream->is_tracked()) stream->relay_leftover();
  }
}

Streams inheritable_connections() {
  Streams streams = connections();
  std::erase_if(streams, [](const auto& stream) {
    return std::ranges::all_of(stream->descriptors(),
                               [](int number) { return fcntl(number, F_GETFD) == FD_CLOEXEC; });
  });
  return streams;
}

// The lock is held across the fork, so other threads may have to wait for a second round.
void before_fork() {
  const int kept = errno;
  Inside::enter();
  Registry::Guard guard{Registry::lock()};
  while (!settle(guard, connections())) {
  }
  for (const std::shared_ptr<Datagrams>& socket : Registry::all<Datagrams>()) socket->before_fork();
  guard.release();
  errno = kept;
}

void after_fork() {
  Registry::lock().unlock();
  Inside::leave();
}

void after_fork_in_child() {
  Lane::forget_all();
  Usher::after_fork_in_child();
  for (const std::shared_ptr<Tracked>& each : Registry::all()) each->after_fork_in_child();
  // The threads that wait for it are not here.
  std::construct_at(&Registry::lock());
  Inside::leave();
}

// librdmacm finishes the lanes after this.
[[gnu::destructor]] void log_totals_at_exit() {
  if (!Registry::claims_any()) return;
  const Entered entered;
  for (const std::shared_ptr<Stream>& stream : connections()) stream->log_totals();
  for (const std::shared_ptr<Datagrams>& socket : Registry::all<Datagrams>()) socket->log_totals();
}

}  // namespace

void hand_over(Entered& entered, int descriptor) {
  Streams streams;
  const std::shared_ptr<Epoll> set = Registry::find<Epoll>(descriptor);
  for (const std::shared_ptr<Socket>& socket :
       set ? set->sockets() : std::vector{Registry::find<Socket>(descriptor)}) {
    const auto stream = std::dynamic_pointer_cast<Stream>(socket);
    if (stream && !stream->is_listener()) streams.push_back(stream);
    const auto datagrams = std::dynamic_pointer_cast<Datagrams>(socket);
    if (datagrams) datagrams->hand_over();
  }
  hand_over_streams(entered.guard(), streams);
  if (!set) return;
  set->on_closing(descriptor, true);
  Registry::drop(*set);
}

void hand_over_inheritable() {
  if (!Registry::claims_any()) return;
  Entered entered;
  for (const std::shared_ptr<Datagrams>& socket : Registry::all<Datagrams>()) {
    if (fcntl(socket->descriptor(), F_GETFD) != FD_CLOEXEC) socket->before_fork();
  }
  hand_over_streams(entered.guard(), inheritable_connections());
}

void before_exec() {
  if (!Registry::claims_any()) return;
  Entered entered;
  for (const std::shared_ptr<Datagrams>& socket : Registry::all<Datagrams>())
    socket->warn_if_inheritable();
  settle(entered.guard(), connections());
  hand_over_streams(entered.guard(), inheritable_connections());
}

void before_quick_exit() {
  if (!Registry::claims_any()) return;
  Entered entered;
  Lanes lanes = withdraw(connections());
  for (const Nanoseconds end = os::now() + kLongestQuickExit;
       !are_drained(lanes) && os::now() < end;) {
    pause_briefly(entered.guard());
  }
}

// Handlers run last to first, and ours needs the libraries. So they are made to register first.
void watch_forks() {
  anyverbs_free(anyverbs_alloc(1));
  if (rdma_event_channel* const channel = rdma_create_event_channel())
    rdma_destroy_event_channel(channel);
  pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

}  // namespace anyverbs::preload
