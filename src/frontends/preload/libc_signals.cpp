// Puts a handler of ours before each of the program's, so that inside.h can put them off.
#include <array>

#include "inside.h"
#include "interpose/interpose.h"

using anyverbs::preload::Inside;

namespace {

// The kernel passes all three arguments to either kind of handler.
using Handler = void (*)(int, siginfo_t*, void*);

struct Wanted {
  std::atomic<Handler> handler;
  std::atomic<int> flags;
};
constinit std::array<Wanted, NSIG> wanted{};

// We do the work of these two flags.
constexpr int kOurFlags = SA_SIGINFO | SA_RESETHAND;

// A fault would only come again.
bool can_wait(int signal) {
  constexpr std::array kFaults{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
  return signal > 0 && signal < NSIG && std::ranges::count(kFaults, signal) == 0;
}

void on_signal(int signal, siginfo_t* about, void* interrupted) {
  if (Inside::now()) return Inside::defer(signal, *about, *static_cast<ucontext_t*>(interrupted));
  const Handler handler = wanted[signal].handler;
  if ((wanted[signal].flags & SA_RESETHAND) != 0) std::signal(signal, SIG_DFL);
  handler(signal, about, interrupted);
}

}  // namespace

ANYVERBS_INTERPOSE(int, sigaction, int signal, const struct sigaction* action,
                   struct sigaction* before) {
  if (!can_wait(signal)) return ANYVERBS_NEXT(sigaction)(signal, action, before);
  const Handler old_handler = wanted[signal].handler;
  const int old_flags = wanted[signal].flags;
  struct sigaction ours {};
  if (action != nullptr && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
      action->sa_sigaction != on_signal) {
    wanted[signal].handler = action->sa_sigaction;
    wanted[signal].flags = action->sa_flags;
    ours = *action;
    ours.sa_sigaction = on_signal;
    ours.sa_flags = (action->sa_flags & ~kOurFlags) | SA_SIGINFO;
    action = &ours;
  }
  const int result = ANYVERBS_NEXT(sigaction)(signal, action, before);
  if (result == 0 && before != nullptr && before->sa_sigaction == on_signal) {
    before->sa_sigaction = old_handler;
    before->sa_flags = (before->sa_flags & ~kOurFlags) | (old_flags & kOurFlags);
  }
  return result;
}

namespace {

// The C library's function sets the flags, and then we step in front.
sighandler_t install_with(sighandler_t (*real)(int, sighandler_t), int signal,
                          sighandler_t handler) {
  struct sigaction before {};
  struct sigaction now {};
  our_sigaction(signal, nullptr, &before);
  if (real(signal, handler) == SIG_ERR) return SIG_ERR;
  if (our_sigaction(signal, nullptr, &now) == 0) our_sigaction(signal, &now, nullptr);
  return before.sa_handler;
}

}  // namespace

ANYVERBS_INTERPOSE(sighandler_t, signal, int signal, sighandler_t handler) {
  return install_with(ANYVERBS_NEXT(signal), signal, handler);
}
ANYVERBS_TWIN(bsd_signal, signal);

ANYVERBS_INTERPOSE(sighandler_t, sysv_signal, int signal, sighandler_t handler) {
  return install_with(ANYVERBS_NEXT(sysv_signal), signal, handler);
}
ANYVERBS_TWIN(__sysv_signal, sysv_signal);
