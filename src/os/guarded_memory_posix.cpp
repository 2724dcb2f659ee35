// The fortified longjmp refuses to leave a signal handler's alternate stack.
#undef _FORTIFY_SOURCE

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <mutex>

#include "os/guarded_memory.h"
#include "os/memory_accesses.h"
#include "os/posix.h"

namespace anyverbs::os {
namespace {

// A signal handler cannot use the kind of thread-local storage that is allocated on first use.
[[gnu::tls_model("initial-exec")]] thread_local sigjmp_buf* recovery = nullptr;

struct sigaction previous_segv;
struct sigaction previous_bus;

void pass_on(int signal, siginfo_t* details, void* context) {
  struct sigaction& kept = signal == SIGSEGV ? previous_segv : previous_bus;
  const struct sigaction previous = kept;
  const bool sent = details->si_code <= 0;
  if (previous.sa_handler == SIG_IGN && sent) return;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    // A fault happens again on return, so the core dump shows its true place.
    std::signal(signal, SIG_DFL);
    if (sent) std::raise(signal);
    return;
  }

  sigset_t blocked = previous.sa_mask;
  if ((previous.sa_flags & SA_NODEFER) == 0) sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  if ((previous.sa_flags & SA_RESETHAND) != 0) kept.sa_handler = SIG_DFL;
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, details, context);
  } else {
    previous.sa_handler(signal);
  }
}

// Marking a place to jump back to costs more than copying a few words. This copy has no frame, so
// after a fault it can simply go on in another function. Its stores are seen in order.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
constexpr std::size_t kMostWordBytes = 64;

[[gnu::naked]] bool copy_words(std::byte* /*to*/, const std::byte* /*from*/,
                               std::size_t /*bytes*/) {
  asm(R"(
      xor %ecx, %ecx
  1:  mov (%rsi,%rcx), %rax
      mov %rax, (%rdi,%rcx)
      add $8, %ecx
      cmp %edx, %ecx
      jb 1b
      mov $1, %eax
      ret
  )");
}

bool leave_copy_words(void* context) {
  constexpr std::uintptr_t kPastItsAccesses = 20;
  greg_t& next = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  if (next - reinterpret_cast<std::uintptr_t>(copy_words) >= kPastItsAccesses) return false;
  next = reinterpret_cast<greg_t>(+[] { return false; });
  return true;
}
#else
constexpr std::size_t kMostWordBytes = 0;
bool copy_words(std::byte*, const std::byte*, std::size_t) { return false; }
bool leave_copy_words(void*) { return false; }
#endif

bool is_a_few_words(std::size_t bytes) {
  return bytes % 8 == 0 && bytes != 0 && bytes <= kMostWordBytes;
}

void on_fault(int signal, siginfo_t* details, void* context) {
  if (details->si_code > 0) {
    if (leave_copy_words(context)) return;
    if (recovery != nullptr) {
      // The jump restores no mask, and a handler that wraps ours may have blocked signals.
      pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
      siglongjmp(*recovery, 1);
    }
  }
  pass_on(signal, details, context);
}

// Out of line, so that it changes no variable of the function that a fault returns to.
template <auto kAccess, class... Arguments>
[[gnu::noinline]] void perform(Arguments... arguments) {
  kAccess(arguments...);
}

// The arguments come in registers; a closure would come through memory, which is slower.
template <auto kAccess, class... Arguments>
bool guarded(Arguments... arguments) {
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) {
    recovery = nullptr;
    return false;
  }
  recovery = &here;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  perform<kAccess>(arguments...);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  recovery = nullptr;
  return true;
}

}  // namespace

void guard_memory_accesses() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action {};
    action.sa_sigaction = on_fault;
    // pass_on() blocks what the previous handler asked for, and no more.
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_segv);
    sigaction(SIGBUS, &action, &previous_bus);
  });
}

bool guarded_copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (is_a_few_words(bytes)) return copy_words(to, from, bytes);
  return guarded<unguarded::copy>(to, from, bytes);
}

bool guarded_copy_tail_last(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (is_a_few_words(bytes) && reinterpret_cast<std::uintptr_t>(to) % 8 == 0) {
    return copy_words(to, from, bytes);
  }
  return guarded<unguarded::copy_tail_last>(to, from, bytes);
}

bool guarded_call(void (*access)(void*), void* context) {
  return guarded<unguarded::call>(static_cast<std::byte*>(context), access, std::uint64_t{0});
}

bool guarded_fetch_add(std::byte* word, std::uint64_t addend, std::uint64_t& original) {
  return guarded<unguarded::fetch_add>(word, addend, &original);
}

bool guarded_compare_swap(std::byte* word, std::uint64_t expected, std::uint64_t desired,
                          std::uint64_t& original) {
  original = expected;
  return guarded<unguarded::compare_swap>(word, &original, desired);
}

}  // namespace anyverbs::os
