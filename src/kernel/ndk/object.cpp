#include "ndk/object.h"

#include <algorithm>

#include "ndk/adapter.h"

namespace anyverbs::ndk {

NTSTATUS status_of(Error error) {
  if (error.code == Errc::kNone) return STATUS_SUCCESS;
  return error.code == Errc::kNoMemory ? STATUS_INSUFFICIENT_RESOURCES : STATUS_INVALID_PARAMETER;
}

Object::Object(Host& host, Adapter* adapter) : host_{host}, adapter_{adapter} {
  if (adapter == nullptr) return;
  adapter->objects_.push_front(in_adapter_);
  succeed(*adapter);
}

void Object::succeed(Object& antecedent) {
  *std::ranges::find(antecedents_, nullptr) = &antecedent;
  ++antecedent.successors_;
}

void Object::owe_callback() { host_.callbacks().add(*this); }

NTSTATUS Object::close(NDK_FN_CLOSE_COMPLETION done, void* context) {
  closing_ = true;
  cancel();
  if (can_go() && !host_.callbacks().concern(*this)) {
    free();
    return STATUS_SUCCESS;
  }
  on_closed_ = {.plain = done, .context = context};
  return STATUS_PENDING;
}

void Object::free() {
  const std::array antecedents = antecedents_;
  delete this;
  for (Object* const each : antecedents) {
    if (each == nullptr) continue;
    --each->successors_;
    if (each->can_go()) each->owe_callback();
  }
}

Callback Callbacks::begin() {
  while (Object* const object = due_.pop()) {
    running_ = object;
    Callback callback = object->take_callback();
    is_last_ = !callback && object->can_go();
    if (is_last_) callback = object->on_closed_;
    if (callback) return callback;
    running_ = nullptr;
    if (is_last_) object->free();
  }
  return {};
}

// An antecedent's close must not complete before its successor's callback has returned.
void Callbacks::finish() {
  Object& object = *std::exchange(running_, nullptr);
  is_last_ ? object.free() : add(object);
}

}  // namespace anyverbs::ndk
