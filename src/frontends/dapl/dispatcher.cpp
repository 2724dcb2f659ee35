#include "dispatcher.h"

#include <mutex>

#include "adapter.h"
#include "endpoint.h"
#include "notifier.h"

namespace anyverbs::dapl {
namespace {

constexpr int kCompletionFlags = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG;
constexpr int kKnownFlags = DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG | DAT_EVD_EXTENSION_BASE;

DAT_RETURN check_length(const Adapter& adapter, DAT_COUNT length) {
  if (length >= 1 && length < adapter.device().limits().max_cqe) return DAT_SUCCESS;
  return bad_argument(2, "the length must be from 1 to max_evd_qlen");
}

// A transfer's failure ends its connection. The program may be the first to see it.
void notice_failure(const DAT_EVENT& event) {
  const DAT_DTO_COMPLETION_EVENT_DATA& transfer = event.event_data.dto_completion_event_data;
  const bool is_transfer = event.event_number == DAT_DTO_COMPLETION_EVENT ||
                           event.event_number == DAT_IB_EXTENSION_RANGE_BASE;
  if (!is_transfer || transfer.status <= DAT_DTO_ERR_FLUSHED) [[likely]]
    return;
  control_call([&] {
    if (auto* const endpoint = Resource::find<Endpoint>(transfer.ep_handle)) endpoint->on_broken();
    return DAT_SUCCESS;
  });
}

DAT_RETURN change(DAT_EVD_HANDLE evd, void (Dispatcher::*set)(bool), bool value) {
  return with<Dispatcher>(evd, [&](Dispatcher& dispatcher) -> DAT_RETURN {
    (dispatcher.*set)(value);
    return DAT_SUCCESS;
  });
}

}  // namespace

DAT_RETURN Dispatcher::create(Adapter& adapter, DAT_COUNT length, DAT_EVD_FLAGS flags,
                              DAT_EVD_HANDLE& handle) {
  if (const DAT_RETURN status = check_length(adapter, length)) return status;
  auto dispatcher = std::make_shared<Dispatcher>(adapter, length, flags);
  if ((flags & kCompletionFlags) != 0) {
    // One more, for what a graceful disconnection posts.
    if (const int error = dispatcher->open(adapter.device(), length + 1)) return status_of(error);
  }
  handle = adapter.adopt(std::move(dispatcher)).handle();
  if ((flags & DAT_EVD_ASYNC_FLAG) != 0) adapter.offer_async_dispatcher(handle);
  return DAT_SUCCESS;
}

Dispatcher* Dispatcher::taking(int flags, const Adapter& adapter, DAT_EVD_HANDLE handle) {
  auto* const dispatcher = object_of<Dispatcher>(adapter, handle);
  return dispatcher != nullptr && (dispatcher->flags_ & flags) != 0 ? dispatcher : nullptr;
}

inline bool Dispatcher::take(DAT_EVENT& event) {
  if (!events_.empty()) {
    event = events_.pop();
    return true;
  }
  if (verbs() == nullptr) return false;
  bool is_event = false;
  const auto translate = [&](const ibv_wc& completion) {
    is_event = static_cast<Endpoint*>(owner_of(completion))->complete(completion, event);
  };
  while (poll(1, translate) != 0) {
    if (!is_event) continue;
    event.evd_handle = handle();
    return true;
  }
  return false;
}

DAT_RETURN Dispatcher::dequeue(DAT_EVENT& event) {
  {
    const std::lock_guard guard{mutex_};
    if (has_waiter_) return bad_state(DAT_INVALID_STATE_EVD_WAITER, "another thread waits");
    if (!take(event)) return DAT_QUEUE_EMPTY;
  }
  notice_failure(event);
  return DAT_SUCCESS;
}

DAT_RETURN Dispatcher::await(const Deadline& deadline, std::size_t threshold) {
  const auto has_enough = [&] {
    absorb_locked();
    return events_.size() >= threshold;
  };
  if (verbs() != nullptr && deadline.milliseconds_left() != 0) linger_.until(has_enough);
  while (!closed_ && !is_evicted_) {
    if (has_enough()) return DAT_SUCCESS;
    const DWORD left = deadline.milliseconds_left();
    if (left == 0) return DAT_TIMEOUT_EXPIRED;
    // A solicited completion that came just before the arming wakes nobody.
    const bool has_news =
        verbs() != nullptr && (arm(is_solicited_only()) || (is_solicited_only() && has_enough()));
    if (!has_news) mutex_.await(changed_, left);
  }
  return closed_ ? failure(DAT_ABORT)
                 : failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE);
}

DAT_RETURN Dispatcher::wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& event,
                            DAT_COUNT& more) {
  const std::shared_ptr<Resource> held = shared_from_this();
  std::unique_lock guard{mutex_};
  if (threshold < 1 || threshold > length_) {
    return bad_argument(3, "the threshold must be from 1 to the dispatcher's length");
  }
  if (has_waiter_) return bad_state(DAT_INVALID_STATE_EVD_WAITER, "another thread waits");
  has_waiter_ = true;
  is_evicted_ = !waitable_;
  const DAT_RETURN status = await(Deadline{timeout}, threshold);
  has_waiter_ = false;
  if (status == DAT_SUCCESS) take(event);
  more = static_cast<DAT_COUNT>(events_.size());
  const bool notifies = notifier_ != nullptr;
  guard.unlock();

  if (notifies) {
    control_call([&] {
      stir(more != 0);
      return DAT_SUCCESS;
    });
  }
  if (status == DAT_SUCCESS) notice_failure(event);
  return status;
}

void Dispatcher::absorb_locked() try {
  if (verbs() == nullptr) return;
  poll(SIZE_MAX, [this](const ibv_wc& completion) {
    DAT_EVENT event{.evd_handle = handle()};
    if (static_cast<Endpoint*>(owner_of(completion))->complete(completion, event)) {
      events_.push(event);
    }
  });
} catch (const std::bad_alloc&) {
  log(LogLevel::kWarn, "DAPL events were lost: out of memory");
}

void Dispatcher::absorb() {
  std::unique_lock guard{mutex_};
  const std::size_t before = events_.size();
  absorb_locked();
  const bool has_news = events_.size() != before;
  guard.unlock();
  if (has_news) stir(true);
}

void Dispatcher::post(DAT_EVENT_NUMBER number, const DAT_EVENT_DATA& data) {
  {
    const std::lock_guard guard{mutex_};
    absorb_locked();
    events_.push({number, handle(), data});
  }
  stir(true);
}

// A waiter keeps the notification object from being triggered.
void Dispatcher::stir(bool has_news) {
  const std::lock_guard guard{mutex_};
  if (has_waiter_) return WakeConditionVariable(&changed_);
  if (notifier_ == nullptr || !enabled_) return;
  while (verbs() != nullptr && arm(is_solicited_only())) has_news = true;
  if (has_news || (is_solicited_only() && waiting() != 0)) notifier_->trigger(handle());
}

bool Dispatcher::is_full() {
  const std::lock_guard guard{mutex_};
  return waiting() >= static_cast<std::size_t>(length_);
}

void Dispatcher::count_queue(bool is_solicited, int change) {
  std::unique_lock guard{mutex_};
  const bool was_solicited_only = is_solicited_only();
  (is_solicited ? solicited_queues_ : other_queues_) += change;
  const bool wants_more = was_solicited_only && !is_solicited_only();
  guard.unlock();
  if (wants_more) stir(false);
}

DAT_RETURN Dispatcher::set_length(DAT_COUNT length) {
  if (const DAT_RETURN status = check_length(adapter(), length)) return status;
  if (verbs() != nullptr && static_cast<std::size_t>(length) >= capacity()) {
    if (const int error = resize(length + 1)) return status_of(error);
  }
  const std::lock_guard guard{mutex_};
  if (waiting() > static_cast<std::size_t>(length)) {
    return bad_state(DAT_INVALID_STATE_EVD_IN_USE, "the dispatcher holds more events than that");
  }
  length_ = length;
  return DAT_SUCCESS;
}

void Dispatcher::set_notifier(Notifier* notifier) {
  if (notifier != nullptr) depend_on(*notifier);
  if (notifier_ != nullptr) stop_depending_on(*notifier_);
  {
    const std::lock_guard guard{mutex_};
    notifier_ = notifier;
  }
  set_enabled(enabled_);
}

void Dispatcher::set_enabled(bool enabled) {
  std::unique_lock guard{mutex_};
  enabled_ = enabled;
  const bool has_events = waiting() != 0;
  guard.unlock();
  stir(has_events);
}

void Dispatcher::set_waitable(bool waitable) {
  const std::lock_guard guard{mutex_};
  waitable_ = waitable;
  if (!waitable) is_evicted_ = true;
  WakeConditionVariable(&changed_);
}

void Dispatcher::describe(DAT_EVD_PARAM& param) {
  const int state = (enabled_ ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED) |
                    (waitable_ ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE);
  param = {adapter().handle(), length_, static_cast<DAT_EVD_STATE>(state),
           notifier_ != nullptr ? notifier_->handle() : DAT_HANDLE_NULL, flags_};
}

void Dispatcher::on_async_event(ibv_event_type /*type*/) {
  adapter().report(DAT_ASYNC_ERROR_EVD_OVERFLOW, handle(), DAT_EVD_OVERFLOW_ERROR);
}

void Dispatcher::close() {
  const std::lock_guard guard{mutex_};
  close_queue();
  notifier_ = nullptr;
  closed_ = true;
  WakeConditionVariable(&changed_);
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT length, DAT_CNO_HANDLE cno,
                          DAT_EVD_FLAGS flags, DAT_EVD_HANDLE* evd) {
  return with<Adapter>(ia, [&](Adapter& adapter) -> DAT_RETURN {
    auto* const notifier = object_of<Notifier>(adapter, cno);
    if (notifier == nullptr && cno != DAT_HANDLE_NULL) return bad_handle(DAT_INVALID_HANDLE_CNO);
    if (flags == 0 || (flags & ~kKnownFlags) != 0) return bad_argument(4, "the flags are unknown");
    if (evd == nullptr) return bad_argument(5, "there is nowhere to put the handle");
    if (const DAT_RETURN status = Dispatcher::create(adapter, length, flags, *evd)) return status;
    Resource::find<Dispatcher>(*evd)->set_notifier(notifier);
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param) {
  return query<Dispatcher>(evd, mask, DAT_EVD_FIELD_ALL, param);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT length) {
  return with<Dispatcher>(evd, [&](Dispatcher& self) { return self.set_length(length); });
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno) {
  return with<Dispatcher>(evd, [&](Dispatcher& dispatcher) -> DAT_RETURN {
    auto* const notifier = object_of<Notifier>(dispatcher.adapter(), cno);
    if (notifier == nullptr && cno != DAT_HANDLE_NULL) return bad_handle(DAT_INVALID_HANDLE_CNO);
    dispatcher.set_notifier(notifier);
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd) {
  return change(evd, &Dispatcher::set_enabled, true);
}

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd) {
  return change(evd, &Dispatcher::set_enabled, false);
}

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd) {
  return change(evd, &Dispatcher::set_waitable, false);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd) {
  return change(evd, &Dispatcher::set_waitable, true);
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
  return with<Dispatcher>(evd, [&](Dispatcher& dispatcher) -> DAT_RETURN {
    if (event == nullptr || event->event_number != DAT_SOFTWARE_EVENT) {
      return bad_argument(2, "that is no software event");
    }
    if (dispatcher.is_full()) return failure(DAT_QUEUE_FULL);
    dispatcher.post(DAT_SOFTWARE_EVENT, event->event_data);
    return DAT_SUCCESS;
  });
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
  auto* const dispatcher = Resource::find<Dispatcher>(evd);
  if (dispatcher == nullptr) return bad_handle(Dispatcher::kBadHandle);
  if (event == nullptr) return bad_argument(2, "there is nowhere to put the event");
  return dispatcher->dequeue(*event);
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* more) {
  auto* const dispatcher = Resource::find<Dispatcher>(evd);
  if (dispatcher == nullptr) return bad_handle(Dispatcher::kBadHandle);
  if (event == nullptr) return bad_argument(4, "there is nowhere to put the event");
  if (more == nullptr) return bad_argument(5, "there is nowhere to put the count");
  return dispatcher->wait(timeout, threshold, *event, *more);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd) {
  return free_unused<Dispatcher>(evd, DAT_INVALID_STATE_EVD_IN_USE);
}
