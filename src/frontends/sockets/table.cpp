#include "sockets/table.h"

#include <atomic>
#include <thread>

#include "os/clock.h"
#include "os/fork.h"

namespace anyverbs::sockets {
namespace {

// Long enough for a lost packet to be sent again, several times.
constexpr Nanoseconds kLongestExit = 5 * kSecond;
constexpr Nanoseconds kLongestCourtesy = 250 * kMillisecond;
// The lock may never come, if a signal handler has interrupted a call in order to exit.
constexpr Nanoseconds kLongestWaitForLock = 50 * kMillisecond;

std::atomic<Table*> current_table{nullptr};
const Table* inherited_table = nullptr;

}  // namespace

Table& Table::get() {
  if (Table* const existing = current_table.load(std::memory_order_acquire)) return *existing;
  [[maybe_unused]] static const bool kWatchingForks =
      (after_fork_in_child([] {
         if (const Table* const table = current_table.exchange(nullptr)) inherited_table = table;
       }),
       true);
  std::unique_ptr<Table> fresh{new Table{inherited_table}};
  Table* winner = nullptr;
  return current_table.compare_exchange_strong(winner, fresh.get()) ? *fresh.release() : *winner;
}

int Table::add(std::shared_ptr<Socket> socket) {
  const int number = socket->number();
  sockets_[number] = std::move(socket);
  return number;
}

std::shared_ptr<Socket> Table::find(int number) const {
  const auto found = sockets_.find(number);
  return found != sockets_.end() ? found->second : nullptr;
}

std::shared_ptr<Socket> Table::at(int number) const {
  std::shared_ptr<Socket> socket = find(number);
  require(socket != nullptr, EBADF);
  return socket;
}

void Table::close(int number) {
  const std::shared_ptr<Socket> socket = at(number);
  sockets_.erase(number);
  socket->close();
}

// The kernel would go on sending what a process has written. Threads that still wait on a socket
// are not told.
void Table::finish_streams() {
  Table* const table = current_table.load();
  if (table == nullptr) return;
  Reactor& reactor = table->reactor_;
  Reactor::Guard guard{reactor.lock(), std::defer_lock};
  for (const Nanoseconds end = os::now() + kLongestWaitForLock; !guard.try_lock();) {
    if (os::now() > end) return;
    std::this_thread::yield();
  }
  for (const auto& [number, socket] : table->sockets_) socket->release();
  const auto holds_us_up = [start = os::now()](const Orphan& orphan) {
    const Nanoseconds waited = os::now() - start;
    return orphan.is_drained() ? orphan.awaits_peer() && waited < kLongestCourtesy
                               : waited < kLongestExit;
  };
  for (reactor.drain(); reactor.any_orphan(holds_us_up); reactor.drain()) {
    guard.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds{100});
    guard.lock();
  }
}

void Table::finish_streams_at_exit() {
  [[maybe_unused]] static const bool kOnce = (os::at_last(finish_streams), true);
}

}  // namespace anyverbs::sockets
