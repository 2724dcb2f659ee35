// Whether a thread is in our code, where the C library's functions must be the real ones.
//
// Signal handlers write to sockets, exit, and jump out. So they are put off until the thread has
// left, as the kernel puts them off until a system call returns.
#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>

namespace anyverbs::preload {

class Inside {
 public:
  Inside() { enter(); }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  // A handler that runs here may throw, or have its thread cancelled.
  ~Inside() noexcept(false) { leave(); }

  static bool now() { return state.depth != 0; }
  static void enter() {
    state.depth = state.depth + 1;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  static void leave() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    state.depth = state.depth - 1;
    if (state.depth == 0 && state.deferred != 0) run_deferred();
  }

  // For a handler: has the signal come again after leave(), and ends any wait until then.
  static void defer(int signal, siginfo_t& about, ucontext_t& interrupted);
  // Whether signals have been put off, all of which have SA_RESTART.
  static bool restarts();

 private:
  struct State {
    volatile int depth;
    volatile std::uint64_t deferred;  // A bit for each signal.
  };
  static void run_deferred();

  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local State state{};
};

}  // namespace anyverbs::preload
