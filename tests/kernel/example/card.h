// A card, as Winsock Kernel offers one. It wraps a provider, and every call that may pend does.
// All callbacks come at DISPATCH_LEVEL, on its own thread. It has the calls that the example makes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "ndk/provider.h"

namespace example_test {

class Card {
 public:
  static constexpr ULONG kInterface = 1;

  // If `hasty`, a creation or request that it can finish calls back before it returns pending.
  Card(anyverbs::ndk::Provider& engine, bool hasty);
  // Fails the test unless everything was closed, and every callback made.
  ~Card();

  // Runs `callback` after those before it.
  void later(std::function<void()> callback);
  void drain();

  anyverbs::ndk::Provider& provider;
  const bool is_hasty;
  std::atomic<int> adapters = 0, objects = 0;  // That are open.
  std::atomic<int> pended = 0, completed = 0;

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> callbacks_;  // The first may be running.
  bool stopping_ = false;
  std::thread thread_{[this] { run(); }};
};

}  // namespace example_test
