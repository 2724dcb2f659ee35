// Brings completions, connection events and timers to the sockets. A process has one.
//
// A thread that is in a socket call polls the completion queues itself. The reactor's own thread
// takes connection events and timers, and stands in for the polling while no other thread does it.
// Everything in this folder runs under the one lock.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "os/event_signal.h"
#include "os/lock.h"
#include "sockets/owned.h"
#include "sockets/system.h"

namespace anyverbs::sockets {

class CompletionTarget {
 public:
  virtual void on_completion(const ibv_wc& completion) = 0;
  // Once for each batch that had some.
  virtual void after_completions() = 0;

 protected:
  ~CompletionTarget() = default;
};

// What is in the `context` of each id on the reactor's channel.
class EventTarget {
 public:
  // The event has been acknowledged, so the id may be destroyed.
  virtual void on_event(const rdma_cm_event& event) = 0;

 protected:
  ~EventTarget() = default;
};

// What lives on after its socket has been closed.
class Orphan {
 public:
  virtual ~Orphan() = default;
  // Whether nothing of its own has yet to reach the peer.
  virtual bool is_drained() const = 0;
  // Whether it would like to hear the peer finish.
  virtual bool awaits_peer() const = 0;
};

class Reactor {
 public:
  using Guard = std::unique_lock<os::Lock>;

  // A share of a completion queue. Work requests carry its key in the top half of their ids.
  class Share {
   public:
    Share(Reactor& reactor, ibv_context* device, std::uint32_t entries, CompletionTarget& target);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    ibv_cq* cq() const;
    std::uint64_t request_id(std::uint32_t tag) const { return std::uint64_t{key_} << 32 | tag; }

   private:
    Reactor& reactor_;
    std::size_t pool_;
    std::uint32_t entries_;
    std::uint32_t key_;
  };

  // Its action runs on the reactor's thread, and must not destroy it.
  class Timer {
   public:
    Timer(Reactor& reactor, std::function<void()> action)
        : reactor_{reactor}, action_{std::move(action)} {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { stop(); }

    bool runs() const { return due_ != kNever; }
    void start(Nanoseconds delay);
    void stop();

   private:
    friend class Reactor;
    Reactor& reactor_;
    std::function<void()> action_;
    Nanoseconds due_ = kNever;
  };

  os::Lock& lock() { return lock_; }

  // It starts the thread, if this is the first.
  Owned<rdma_cm_id> create_id(EventTarget& target, rdma_port_space space);
  // `on_readable` runs on the reactor's thread.
  void watch(int descriptor, std::function<void()> on_readable);
  void forget(int descriptor);

  // Takes what has completed.
  void poll() {
    polled_.store(true, std::memory_order_relaxed);
    poll_pools();
  }
  // A soft device may hold back small messages until a poll finds nothing.
  void note_post() { posted_ = true; }
  void flush() {
    if (!posted_) return;
    polled_.store(true, std::memory_order_relaxed);
    drain();
  }
  void drain();
  // For a thread that is about to sleep: completions will wake the reactor's thread from now on.
  void hand_over();

  // Keeps it until release() is called for it.
  void keep(std::unique_ptr<Orphan> orphan);
  void release(const Orphan* orphan);
  bool any_orphan(const std::function<bool(const Orphan&)>& test) const;

 private:
  // Many queue pairs share each, so that a poll costs the same however many are idle.
  struct Pool {
    Owned<ibv_comp_channel> channel;
    Owned<ibv_cq> cq;
    std::uint32_t free = 0;
    std::uint32_t stale = 0;  // Of shares that have gone, until the queue is next found empty.
    bool armed = false;
  };

  std::size_t reserve(ibv_context* device, std::uint32_t entries);
  // Both say whether there was any.
  bool poll_pools();
  bool poll_pool(Pool& pool);
  bool arm();

  // reactor_thread.cpp
  void start();
  void wake_thread();
  [[noreturn]] void run();
  void sleep(std::span<Polled> descriptors);
  void stand_in();
  void serve(const Polled& ready);
  void take_connection_events();
  Nanoseconds run_timers();

  os::Lock lock_;
  std::vector<Pool> pools_;
  std::unordered_map<std::uint32_t, CompletionTarget*> targets_;
  std::uint32_t last_key_ = 0;
  bool posted_ = false;
  std::atomic<bool> polled_{
      false};  // By another thread that has not slept since the reactor's last looked.

  Owned<rdma_event_channel> events_;
  os::EventSignal wake_;
  bool woken_ = false;
  std::atomic<bool> asleep_{false};
  bool stands_by_ = false;
  int busy_rounds_ = 0;
  Nanoseconds busy_until_ = 0;
  Nanoseconds wakes_at_ = 0;
  std::set<std::pair<Nanoseconds, Timer*>> timers_;
  std::map<int, std::function<void()>> watched_;
  std::unordered_map<const Orphan*, std::unique_ptr<Orphan>> orphans_;
  std::vector<const Orphan*> released_;
};

}  // namespace anyverbs::sockets
