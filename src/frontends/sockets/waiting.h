// How a thread waits for rsockets, and for ordinary descriptors beside them.
#pragma once

#include <atomic>
#include <list>

#include "sockets/reactor.h"
#include "sockets/socket.h"

namespace anyverbs::sockets {

struct Interest {
  std::shared_ptr<Socket> socket;
  short events = 0;

  // Those that poll would report.
  short ready() const {
    if (socket->is_closed()) return POLLNVAL;
    return static_cast<short>(socket->readiness() & (events | POLLERR | POLLHUP));
  }
};

class Waiting {
 public:
  struct Wish {
    std::span<const Interest> sockets;
    std::span<Polled> ordinary;
    Nanoseconds deadline = kNever;
    // Whether, as for recv, a signal whose handler has SA_RESTART does not end the wait.
    bool restarts = false;
    // What is awaited, if not that one of the sockets is ready.
    std::function<bool()> done;
  };

  explicit Waiting(Reactor& reactor) : reactor_{reactor} {}

  // Spins if the thread has just been busy, and then sleeps. The lock is free for most of the time.
  // Gives 0 when something is ready, EAGAIN at the deadline, or another error, negated.
  Count wait(Reactor::Guard& guard, const Wish& wish);

  // The thread has moved bytes, so more are likely soon.
  static void note_activity();
  // anyverbs_interrupt_rsockets.
  static void interrupt(bool on);

  struct Sleeper {
    // Also for signal handlers.
    void wake() {
      if (!woken.exchange(true)) signal.raise();
    }
    os::EventSignal signal;
    std::atomic<bool> woken{false};
  };

 private:
  class Sleep;

  static bool is_done(const Wish& wish);
  Count sleep(Reactor::Guard& guard, const Wish& wish);

  Reactor& reactor_;
  std::list<Sleeper> idle_sleepers_;
};

// `limit` from now; kNever stays so.
Nanoseconds deadline_after(Nanoseconds limit);

// rpoll.
Count poll_sockets(std::span<Polled> entries, Nanoseconds limit);

}  // namespace anyverbs::sockets
