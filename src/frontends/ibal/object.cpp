#include "object.h"

#include <cerrno>

#include "common/device.h"

namespace anyverbs::ibal {
namespace {

// The callback that the dispatcher is in.
struct Running {
  const Object* object;
  Activity activity;
};
std::optional<Running> running;  // Under Control.

ib_async_event_t event_of(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_CQ_ERR: return IB_AE_CQ_ERROR;
    case IBV_EVENT_QP_FATAL: return IB_AE_QP_FATAL;
    case IBV_EVENT_QP_REQ_ERR: return IB_AE_WQ_REQ_ERROR;
    case IBV_EVENT_QP_ACCESS_ERR: return IB_AE_WQ_ACCESS_ERROR;
    case IBV_EVENT_COMM_EST: return IB_AE_QP_COMM;
    case IBV_EVENT_SQ_DRAINED: return IB_AE_SQ_DRAINED;
    case IBV_EVENT_QP_LAST_WQE_REACHED: return IB_AE_SRQ_QP_LAST_WQE_REACHED;
    case IBV_EVENT_SRQ_ERR: return IB_AE_SRQ_CATAS_ERROR;
    case IBV_EVENT_SRQ_LIMIT_REACHED: return IB_AE_SRQ_LIMIT_REACHED;
    case IBV_EVENT_DEVICE_FATAL: return IB_AE_LOCAL_FATAL;
    case IBV_EVENT_PORT_ACTIVE: return IB_AE_PORT_ACTIVE;
    case IBV_EVENT_PORT_ERR: return IB_AE_PORT_DOWN;
    case IBV_EVENT_GID_CHANGE: return IB_AE_GID_CHANGE;
    default: return IB_AE_UNKNOWN;
  }
}

}  // namespace

Activity::Token Activity::begin() const {
  ++*count_;
  return {count_.get(), [count = count_](void* /*unused*/) {
            if (--*count == 0) WakeByAddressAll(count.get());
          }};
}

void Activity::wait() const {
  for (std::uint32_t seen = *count_; seen != 0; seen = *count_)
    WaitOnAddress(count_.get(), &seen, sizeof seen, INFINITE);
}

void CallbackGuard::run(const std::function<void()>& call) {
  thread_.store(GetCurrentThreadId(), std::memory_order_relaxed);
  call();
  thread_.store(0, std::memory_order_relaxed);
}

bool Object::is_within(const Object& ancestor) const {
  return this == &ancestor || needs(ancestor) || (parent_ && parent_->is_within(ancestor));
}

bool Object::may_call_back() const {
  return handle() != nullptr && !is_ending_ && (!parent_ || parent_->may_call_back());
}

void Object::call_back(std::function<void()> call) {
  Watch::call_unlocked([self = hold(*this), call = std::move(call)] {
    Activity::Token token;
    const auto begin = [&] {
      if (!self->may_call_back()) return false;
      Running now{self.get()};
      token = now.activity.begin();
      running = std::move(now);
      return true;
    };
    if (!frontend::under_control(false, begin)) return;
    CallbackGuard::run(call);
    const Control control;
    running.reset();
  });
}

void Object::report(ib_pfn_event_cb_t on_event, ibv_event_type type) {
  if (on_event == nullptr) return;
  // The members of the union differ only in type.
  ib_async_event_rec_t record{.code = event_of(type),
                              .context = context_,
                              .handle = {as<ib_ca_handle_t>()},
                              .port_number = frontend::kPort};
  call_back([on_event, record]() mutable { on_event(&record); });
}

// A callback that is waited for finds its objects whole to its end.
std::optional<Activity> Object::end(ib_pfn_destroy_cb_t on_destroyed) {
  const Activity& destroy_callbacks = static_cast<Layer&>(layer()).destroy_callbacks;
  if (on_destroyed == ib_sync_destroy) {
    if (!Watch::is_on_thread()) {
      if (running && running->object->is_within(*this)) return running->activity;
      if (!parent_ && !destroy_callbacks.is_idle()) return destroy_callbacks;
    }
  } else if (on_destroyed != nullptr) {
    // It comes after any callback that is running, since they share a thread.
    Watch::call_unlocked(
        [on_destroyed, context = context_, due = destroy_callbacks.begin()]() mutable {
          CallbackGuard::run([&] { on_destroyed(context); });
          due.reset();
        });
  }
  destroy();
  return {};
}

Status status_of(int error, Status invalid) {
  switch (error) {
    case 0: return IB_SUCCESS;
    case EINVAL: return invalid;
    case ENOMEM:
    case ENOSPC:
    case EMFILE: return IB_INSUFFICIENT_RESOURCES;
    case EOPNOTSUPP:
    case ENOSYS: return IB_UNSUPPORTED;
    case EBUSY: return IB_RESOURCE_BUSY;
    case EOVERFLOW: return IB_OVERFLOW;
    case EACCES:
    case EPERM: return IB_INVALID_PERMISSION;
    case EFAULT: return IB_INVALID_PARAMETER;
    case EADDRINUSE: return IB_INVALID_SETTING;
    case ENOTCONN: return IB_INVALID_STATE;
    default: return IB_ERROR;
  }
}

Status fail(int error, const char* what, Status invalid) {
  const Status status = error != 0 ? status_of(error, invalid) : IB_ERROR;
  log(LogLevel::kWarn, "%s: could not %s (errno %d)", ib_get_err_str(status), what, error);
  return status;
}

Status refuse_null() { return refuse(IB_INVALID_PARAMETER, "a pointer that is needed is null"); }

}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_open_al(ib_al_handle_t* opened) {
  if (opened == nullptr) return refuse_null();
  return anyverbs::frontend::under_control(IB_INSUFFICIENT_MEMORY, [&] {
    *opened = Resource::publish(std::make_shared<Layer>()).as<ib_al_handle_t>();
    return IB_SUCCESS;
  });
}

Status ib_open_al_trk(const wchar_t* /*tag*/, ib_al_handle_t* opened) { return ib_open_al(opened); }

Status ib_close_al(ib_al_handle_t al) { return Object::dispose<Layer>(al, ib_sync_destroy); }
