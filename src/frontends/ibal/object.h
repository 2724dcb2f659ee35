// What all of IBAL's objects share: a handle, a context, and the rules for callbacks.
#pragma once

#include <iba/ib_al.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "common/channels.h"
#include "common/lock.h"
#include "common/refuse.h"
#include "common/resource.h"

namespace anyverbs::ibal {

using frontend::Control;
using frontend::Owned;
using frontend::refuse;
using frontend::Resource;
using frontend::Watch;
using Status = ib_api_status_t;

enum class Kind : std::uint8_t {
  kLayer,
  kAdapter,
  kDomain,
  kQueue,
  kSharedQueue,
  kPair,
  kVector,
  kRegion,
  kWindow,
  kMember,
  kListen,
  kConversation,
  kRegistration,
  kQuery
};

// Counts things that are under way. Copies share the count.
class Activity {
 public:
  using Token = std::shared_ptr<void>;

  // The thing is over when the last copy of its token has gone.
  Token begin() const;
  bool is_idle() const { return *count_ == 0; }
  // Not under Control.
  void wait() const;

 private:
  std::shared_ptr<std::atomic<std::uint32_t>> count_ =
      std::make_shared<std::atomic<std::uint32_t>>();
};

// Use it under Control, but where it says otherwise.
class Object : public Resource {
 public:
  // Gives `object` its handle, and has `parent` destroy it.
  template <class Child>
  static Child& adopt(Object& parent, std::shared_ptr<Child> object,
                      const void* context = nullptr) {
    Child& child = publish(std::move(object));
    child.context_ = const_cast<void*>(context);
    child.parent_ = hold(parent);
    child.depend_on(parent);
    return child;
  }

  // The body of a call that destroys. Not under Control. `may_go` can refuse.
  template <class Doomed>
  static Status dispose(const void* handle, ib_pfn_destroy_cb_t on_destroyed,
                        Status (*may_go)(Doomed&) = nullptr);

  void* context() const { return context_; }
  Object& layer() { return parent_ ? parent_->layer() : *this; }
  template <class Handle>
  Handle as() const {
    return static_cast<Handle>(handle());
  }

  // Runs `call` later, without Control, unless the object has been destroyed by then.
  void call_back(std::function<void()> call);
  void report(ib_pfn_event_cb_t on_event, ibv_event_type type);

  // Keeps its memory, though not its handle.
  template <class Self>
  static std::shared_ptr<Self> hold(Self& self) {
    return {self.shared_from_this(), &self};
  }

 protected:
  bool may_call_back() const;
  // Whether it goes when `other` does, though that is not its parent.
  virtual bool needs(const Object& /*other*/) const { return false; }

 private:
  bool is_within(const Object& ancestor) const;
  // Destroys it, unless the caller must first wait for what this gives.
  std::optional<Activity> end(ib_pfn_destroy_cb_t on_destroyed);

  void* context_ = nullptr;
  std::shared_ptr<Object> parent_;
  bool is_ending_ = false;  // No more callbacks begin, for it or within it.
};

struct Layer final : Object {
  static constexpr Kind kKind = Kind::kLayer;
  static constexpr Status kBadHandle = IB_INVALID_AL_HANDLE;

  Activity destroy_callbacks;  // Of its objects.
};

// For posting and polling, which take no lock of their own. A program cannot know that no callback
// is under way when it destroys an object, so in a callback this keeps objects from being
// destroyed.
class CallbackGuard {
 public:
  CallbackGuard() {
    const DWORD calling = thread_.load(std::memory_order_relaxed);
    if (calling != 0 && calling == GetCurrentThreadId()) control_.emplace();
  }

  // Runs one of the program's callbacks.
  static void run(const std::function<void()>& call);

 private:
  static inline std::atomic<DWORD> thread_{0};  // The dispatcher's, while it is in one.
  std::optional<Control> control_;
};

// `invalid` is for EINVAL.
Status status_of(int error, Status invalid = IB_INVALID_SETTING);
// The same for a failure, which the log is told of.
[[gnu::cold]] Status fail(int error, const char* what, Status invalid = IB_INVALID_SETTING);
[[gnu::cold]] Status refuse_null();

template <class Wanted>
[[gnu::cold]] Status refuse_handle() {
  return refuse(Wanted::kBadHandle, "a handle is not that of a live object of the right kind");
}

// The body of a control call: `body` gets the object, if no pointer in `needed` is null.
template <class Wanted, class Body>
Status with(const void* handle, std::initializer_list<const void*> needed, Body body) noexcept {
  return frontend::under_control(IB_INSUFFICIENT_MEMORY, [&]() -> Status {
    Wanted* const object = Resource::find<Wanted>(handle);
    if (object == nullptr) return refuse_handle<Wanted>();
    for (const void* const each : needed) {
      if (each == nullptr) return refuse_null();
    }
    return body(*object);
  });
}

template <class Doomed>
Status Object::dispose(const void* handle, ib_pfn_destroy_cb_t on_destroyed,
                       Status (*may_go)(Doomed&)) {
  for (;;) {
    std::optional<Activity> obstacle;
    const Status status = with<Doomed>(handle, {}, [&](Doomed& doomed) {
      const Status verdict = may_go != nullptr ? may_go(doomed) : IB_SUCCESS;
      doomed.is_ending_ = verdict == IB_SUCCESS;
      if (doomed.is_ending_) obstacle = doomed.end(on_destroyed);
      return verdict;
    });
    if (!obstacle) return status;
    obstacle->wait();
  }
}

}  // namespace anyverbs::ibal
