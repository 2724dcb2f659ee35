#include <pthread.h>
#include <sched.h>

#include <csignal>
#include <future>
#include <system_error>

#include "os/posix.h"
#include "os/thread.h"

namespace anyverbs::os {
namespace {

// The kernel's struct sched_attr, which the C library does not declare.
struct Scheduling {
  std::uint32_t size;
  std::uint32_t policy;
  std::uint64_t flags;
  std::int32_t nice;
  std::uint32_t priority;
  std::uint64_t runtime;
  std::uint64_t deadline;
  std::uint64_t period;
};

// Since Linux 6.12 a thread with a short slice preempts others as it wakes. Earlier ones ignore it.
void ask_for_short_slices() {
  Scheduling scheduling{};
  if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0) return;
  if (scheduling.policy != SCHED_OTHER) return;
  scheduling.runtime = 100'000;
  syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    // Guarded copies need these, and the kernel kills a thread that faults with them blocked.
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

Result<std::thread> start_background_thread(std::function<void()> body) {
  const BlockedSignals inherited_by_the_thread;
  const NoCancellation while_waiting;
  try {
    std::promise<void> start;
    const std::future<void> started = start.get_future();
    std::thread thread{[body = std::move(body), start = std::move(start)]() mutable {
      pthread_setname_np(pthread_self(), "anyverbs");
      ask_for_short_slices();
      start.set_value();
      body();
    }};
    // A thread that is starting holds locks of the allocator's. Not every allocator takes those
    // around fork(): AddressSanitizer's does not, and the child would hang.
    started.wait();
    return thread;
  } catch (const std::system_error&) {
    return Error{Errc::kNoMemory, "the system refused to start a thread"};
  }
}

NoCancellation::NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }

NoCancellation::~NoCancellation() { pthread_setcancelstate(previous_, nullptr); }

}  // namespace anyverbs::os
