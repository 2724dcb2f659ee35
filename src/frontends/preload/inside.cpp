#include "inside.h"

#include <anyverbs/sockets.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace anyverbs::preload {
namespace {

constexpr std::uint64_t bit_of(int signal) { return std::uint64_t{1} << (signal - 1); }

}  // namespace

void Inside::defer(int signal, siginfo_t& about, ucontext_t& interrupted) {
  const int kept = errno;
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);  // It may have SA_NODEFER.
  sigaddset(&interrupted.uc_sigmask, signal);
  syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, &about);
  __atomic_fetch_or(&state.deferred, bit_of(signal), __ATOMIC_RELAXED);
  anyverbs_interrupt_rsockets(1);
  errno = kept;
}

bool Inside::restarts() {
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    if ((state.deferred & bit_of(signal)) == 0) continue;
    if (sigaction(signal, nullptr, &action) != 0 || (action.sa_flags & SA_RESTART) == 0)
      return false;
  }
  return state.deferred != 0;
}

void Inside::run_deferred() {
  const int kept = errno;
  const std::uint64_t deferred = __atomic_exchange_n(&state.deferred, 0, __ATOMIC_RELAXED);
  anyverbs_interrupt_rsockets(0);
  sigset_t signals;
  sigemptyset(&signals);
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((deferred & bit_of(signal)) != 0) sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  errno = kept;
}

}  // namespace anyverbs::preload
