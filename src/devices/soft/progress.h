// Decides who moves packets, and when.
//
// A program that polls does all the work itself, and the background thread only looks in every
// millisecond. The thread attends, which means that packets wake it, while the program does not
// poll, waits for events, or misses one-sided requests between its calls. With no calls and no
// timers it sleeps for good.
//
// Every call but stop() needs the lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "engine/queue_pair.h"
#include "os/lock.h"
#include "os/peer_process.h"
#include "soft/links.h"

namespace anyverbs::soft {

class Progress {
 public:
  Progress(os::Lock& lock, engine::Engine& engine, Links& links)
      : lock_{lock}, engine_{engine}, links_{links} {}

  // Starts the thread, unless it runs already. It holds `lifeline` until it stops.
  Status start(os::Lifeline& lifeline);
  void stop();

  // `small` if the last request was short enough to be worth batching.
  void after_post(const engine::QueuePair& qp, bool small) {
    note_call();
    if (!engine_.holds_acks()) release_acks_at_ = engine::kNever;
    ++posts_since_poll_;
    if (engine_.has_ready_work() && attending_) [[unlikely]]
      wake_thread();
    if (!links_.has_unflushed()) return;
    if (small && std::max(qp.unfinished_sends(), posts_since_poll_) >= kStreamLength &&
        calls_ >= batch_from_call_ && !event_driven_) {
      hold_batch(qp);
    } else {
      flush();
    }
  }

  // For a poll of a queue that has completions, and of one that has none.
  void after_harvest() {
    note_call();
    posts_since_poll_ = 0;
    if (batch_has_completed_) flush();
  }
  void poll(const engine::CompletionQueue& cq);

  // For any other call that may have left the engine with work.
  void after_change();
  // The program may go to sleep until a completion event.
  void expect_events();
  // One round of everything, on the caller's thread.
  void step();
  // Sends all that is held back.
  void release_all();

 private:
  static constexpr std::uint32_t kStreamLength = 4;

  struct Sleep {
    os::Handle::Native socket = -1;
    engine::Nanoseconds length = 0;
  };

  void note_call() {
    ++calls_;
    caller_is_polling_ = false;
    if (needs_attention_.load(std::memory_order_relaxed)) [[unlikely]]
      help_thread();
  }
  void flush() {
    links_.flush();
    batch_held_at_ = engine::kNever;
    batch_has_completed_ = false;
  }
  void hold_batch(const engine::QueuePair& qp);
  void wake_thread();
  void help_thread();
  bool receive(bool from_wire);
  bool receive_from_wire();
  bool ask_quiet_wire();
  bool work(engine::Nanoseconds now);

  // progress_thread.cpp
  void run();
  Sleep take_turn(bool sockets_ready);
  void note_misses(const engine::Activity& before, engine::Nanoseconds now);
  void tick(engine::Nanoseconds now);
  void release_overdue(engine::Nanoseconds now);
  bool prepare_to_attend();

  os::Lock& lock_;
  engine::Engine& engine_;
  Links& links_;

  // What the program does.
  std::uint64_t calls_ = 0;
  std::uint32_t posts_since_poll_ = 0;
  std::uint32_t idle_polls_ = 0;
  bool polled_ = false;  // These four count since the last tick.
  bool armed_ = false;
  bool local_traffic_ = false;
  bool wire_traffic_ = false;
  bool caller_is_polling_ = false;  // Its last call was a poll that found nothing.
  bool event_driven_ = false;
  bool wire_is_quiet_ = false;
  engine::Nanoseconds ask_wire_at_ = 0;

  // What is held back.
  engine::Nanoseconds batch_held_at_ = engine::kNever;
  bool batch_has_completed_ = false;
  std::uint64_t batch_from_call_ = 0;
  std::uint64_t batch_penalty_ = 64;
  engine::Nanoseconds release_acks_at_ = engine::kNever;
  std::uint64_t calls_when_acks_seen_ = 0;

  // The thread.
  std::thread thread_;
  std::atomic<bool> needs_attention_{false};  // It sleeps past its tick, or cannot get the lock.
  bool stopping_ = false;
  bool attending_ = false;
  bool ticking_ = true;
  bool program_polls_ = false;
  std::uint64_t calls_at_tick_ = 0;
  engine::Nanoseconds next_tick_at_ = 0;
  engine::Nanoseconds wakes_at_ = 0;
  std::uint64_t requests_at_turn_ = 0;
  engine::Nanoseconds attendance_ = 0;
  engine::Nanoseconds attend_until_ = 0;
  engine::Nanoseconds events_until_ = 0;
  engine::Nanoseconds spin_until_ = 0;
};

}  // namespace anyverbs::soft
