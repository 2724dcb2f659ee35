// What every entry point shares: checking its arguments, and how a result reaches C.
#pragma once

#include <rdma/rdma_cma.h>

#include <cerrno>
#include <mutex>
#include <new>

#include "base/result.h"
#include "id.h"
#include "os/thread.h"
#include "support/caller_errno.h"
#include "support/failure.h"
#include "support/log.h"
#include "system_library.h"

namespace anyverbs::rdmacm {

inline Id& unwrap(rdma_cm_id* id) { return *static_cast<Id*>(id); }
inline Channel* unwrap(rdma_event_channel* channel) { return static_cast<Channel*>(channel); }

// Hands a result to the caller's variable.
template <class Value, class Variable>
Status store(const Result<Value>& result, Variable* destination) {
  if (result) *destination = *result;
  return result.error();
}

// Runs the body of an entry point, which returns a Status. The result is 0, or else -1 with errno
// set and the reason in the log.
class Call {
 public:
  // The body runs only if none of `required` is null.
  template <class... Objects>
  explicit Call(const char* name, const Objects*... required)
      : name_{name}, complete_{(... && (required != nullptr))} {}

  // Where the API has an errno value that Errc has not.
  Call& reporting(Errc code, int as_errno) {
    renamed_ = code;
    renamed_to_ = as_errno;
    return *this;
  }

  // For a body that waits for an event: only there may the thread be cancelled.
  int run_cancellable(auto body) const {
    const Status status = guarded(body);
    if (status) return 0;
    if (chained::report(name_, status.error())) return -1;
    report_failure(name_, status.error());
    if (status.error().code == renamed_) set_errno(renamed_to_);
    return -1;
  }

  int run(auto body) const {
    const os::NoCancellation throughout;
    return run_cancellable(body);
  }

  // The body gets the locked id. A synchronous id then waits for the event that is due.
  int on(rdma_cm_id* id, auto body) const {
    bool waits = false;
    const int result = run([&]() -> Status {
      if (id == nullptr) return kNullArgument;
      Id& self = unwrap(id);
      if (self.process().inherited()) return kInherited;
      const std::lock_guard guard{self.mutex()};
      const Status status = body(self);
      waits = self.take_wait();
      return status;
    });
    if (result != 0 || !waits) return result;
    if (run_cancellable([&] { return unwrap(id).await_event(); }) != 0) return -1;
    return outcome_of(*id->event);
  }

 private:
  static constexpr Error kNullArgument = invalid("a required argument is null");

  Status guarded(auto& body) const {
    if (!complete_) return kNullArgument;
    if (chained::is_calling()) {
      return Error{Errc::kIo,
                   "the system's librdmacm made a call that cannot be handed back to it"};
    }
    // Nothing broader may be caught: thread cancellation unwinds through here.
    try {
      return body();
    } catch (const std::bad_alloc&) {
      return kOutOfMemory;
    }
  }

  int outcome_of(const rdma_cm_event& event) const {
    // Its status is 0, but what was asked for has not happened.
    const int status = event.event == RDMA_CM_EVENT_DEVICE_REMOVAL ? -ENODEV : event.status;
    if (status == 0) return 0;
    log(LogLevel::kWarn, "%s: %s, status %d", name_, rdma_event_str(event.event), event.status);
    // A positive status is the peer's reason for refusing, which is no errno value.
    set_errno(status > 0 ? ECONNREFUSED : -status);
    return -1;
  }

  const char* name_;
  bool complete_;
  Errc renamed_ = Errc::kNone;
  int renamed_to_ = 0;
};

}  // namespace anyverbs::rdmacm
