// What NDKPI's objects have in common: callbacks that are owed, and a close that waits for them and
// for the objects that were made from this one. All of it runs under the host's lock.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "base/list.h"
#include "base/result.h"
#include "ndk/pool.h"
#include "ndk/provider.h"

namespace anyverbs::ndk {

class Adapter;
class Host;

inline constexpr NDK_VERSION kVersion{1, 2};

// One call of the consumer's, to be made without the lock. One of the functions is set.
struct Callback {
  NDK_FN_REQUEST_COMPLETION with_status = nullptr;
  NDK_FN_CLOSE_COMPLETION plain = nullptr;
  NDK_FN_CONNECT_EVENT_CALLBACK with_connector = nullptr;
  void* context = nullptr;
  NTSTATUS status = STATUS_SUCCESS;
  NDK_CONNECTOR* connector = nullptr;

  explicit operator bool() const { return with_status || plain || with_connector; }
  void operator()() const {
    if (with_status != nullptr) with_status(context, status);
    if (plain != nullptr) plain(context);
    if (with_connector != nullptr) with_connector(context, connector);
  }
};

class Object : public Pooled {
 public:
  // For the adapter itself, `adapter` is null.
  Object(Host& host, Adapter* adapter);
  virtual ~Object() = default;

  Host& host() const { return host_; }
  Adapter& adapter() const { return *adapter_; }
  bool is_closing() const { return closing_; }

  // Keeps `antecedent` from closing before this does.
  void succeed(Object& antecedent);
  NTSTATUS close(NDK_FN_CLOSE_COMPLETION done, void* context);
  // Frees one that the consumer has never seen.
  void discard() { close(nullptr, nullptr); }
  // The same, where a list of objects is being gone through.
  void discard_later() {
    owe_callback();
    discard();
  }

  // Ends what is pending, and all use of the consumer's memory. It may be called again.
  virtual void cancel() {}

 protected:
  // Has take_callback() asked, soon.
  void owe_callback();
  virtual Callback take_callback() { return {}; }

 private:
  friend class Adapter;
  friend class Callbacks;

  bool can_go() const { return closing_ && successors_ == 0; }
  void free();

  Host& host_;
  Adapter* adapter_;
  Hook<Object> in_adapter_{this};
  Hook<Object> due_{this};
  std::array<Object*, 5> antecedents_{};
  std::uint32_t successors_ = 0;
  bool closing_ = false;
  Callback on_closed_;
};

// The objects that owe callbacks. They are made one at a time for the whole host, which gives the
// order that NDKPI asks for.
class Callbacks {
 public:
  void add(Object& object) { due_.push(object.due_); }
  bool are_due() const { return !due_.empty(); }
  bool are_running() const { return running_ != nullptr; }
  bool concern(const Object& object) const { return running_ == &object || object.due_.linked(); }

  // Unless this is empty, call it and then finish().
  Callback begin();
  void finish();

 private:
  List<Object> due_;
  Object* running_ = nullptr;
  bool is_last_ = false;
};

NTSTATUS status_of(Error error);

}  // namespace anyverbs::ndk
