#pragma once

#include "common/completion_queue.h"
#include "common/linger.h"
#include "event_queue.h"
#include "object.h"

namespace anyverbs::dapl {

class Notifier;

// An event dispatcher. Completions stay in the verbs queue until they are wanted, or until an event
// of another kind must be put behind them.
class Dispatcher final : public Object, public frontend::CompletionQueue {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_EVD;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE1;

  Dispatcher(Adapter& adapter, DAT_COUNT length, DAT_EVD_FLAGS flags)
      : Object{adapter}, length_{length}, flags_{flags} {}

  // These two do without Control.
  DAT_RETURN dequeue(DAT_EVENT& event);
  DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& event, DAT_COUNT& more);

  static DAT_RETURN create(Adapter& adapter, DAT_COUNT length, DAT_EVD_FLAGS flags,
                           DAT_EVD_HANDLE& handle);
  // Null unless `handle` is one of the adapter's for any of these events.
  static Dispatcher* taking(int flags, const Adapter& adapter, DAT_EVD_HANDLE handle);

  // An event is never refused: whoever has no bound on their number asks is_full() first.
  void post(DAT_EVENT_NUMBER number, const DAT_EVENT_DATA& data);
  bool is_full();
  // Turns the completions into events, so that none names its endpoint any more.
  void absorb();
  // Adds or removes an endpoint's queue. Any that wants every completion to wake a waiter prevails.
  void count_queue(bool is_solicited, int change);

  DAT_RETURN set_length(DAT_COUNT length);
  void set_notifier(Notifier* notifier);
  void set_enabled(bool enabled);
  void set_waitable(bool waitable);
  void describe(DAT_EVD_PARAM& param);

 private:
  void close() override;
  void on_ready() override { stir(true); }
  void on_async_event(ibv_event_type type) override;
  void stir(bool has_news);

  // These need the mutex.
  std::size_t waiting() { return events_.size() + (verbs() != nullptr ? count() : 0); }
  bool is_solicited_only() const { return solicited_queues_ != 0 && other_queues_ == 0; }
  bool take(DAT_EVENT& event);
  void absorb_locked();
  DAT_RETURN await(const Deadline& deadline, std::size_t threshold);

  DAT_COUNT length_;
  const DAT_EVD_FLAGS flags_;
  EventQueue events_;
  Notifier* notifier_ = nullptr;
  CONDITION_VARIABLE changed_ = CONDITION_VARIABLE_INIT;
  frontend::Linger linger_;
  int solicited_queues_ = 0;
  int other_queues_ = 0;
  bool enabled_ = true;
  bool waitable_ = true;
  bool has_waiter_ = false;
  bool is_evicted_ = false;  // The waiter must leave, even if others may wait again by now.
  bool closed_ = false;
};

}  // namespace anyverbs::dapl
