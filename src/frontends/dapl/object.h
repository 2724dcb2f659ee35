// What every DAPL object has, and how a call comes by its status.
#pragma once

#include <dat2/dat_ib_extensions.h>

#include <chrono>
#include <optional>
#include <utility>

#include "common/lock.h"
#include "common/refuse.h"
#include "common/resource.h"

namespace anyverbs::dapl {

using frontend::Resource;

class Adapter;

class Object : public Resource {
 public:
  explicit Object(Adapter& adapter) : adapter_{adapter} {}
  Adapter& adapter() const { return adapter_; }

  DAT_CONTEXT consumer_context{};

 private:
  Adapter& adapter_;
};

constexpr DAT_RETURN failure(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
  return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

// These tell the log why.
[[gnu::cold]] DAT_RETURN bad_handle(DAT_RETURN_SUBTYPE which);
// Arguments count from 1.
[[gnu::cold]] DAT_RETURN bad_argument(int position, const char* reason);
[[gnu::cold]] DAT_RETURN bad_state(DAT_RETURN_SUBTYPE state, const char* reason);
[[gnu::cold]] DAT_RETURN unsupported(const char* reason);
// For an errno value of verbs or rdmacm, which have told the log why. Zero is success.
DAT_RETURN status_of(int error);

template <class Body>
DAT_RETURN control_call(Body body) {
  return frontend::under_control(failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY),
                                 [&]() -> DAT_RETURN { return body(); });
}

// Calls `body` with the handle's object, under Control. A Kind has `kBadHandle`.
template <class Kind, class Body>
DAT_RETURN with(DAT_HANDLE handle, Body body) {
  return control_call([&]() -> DAT_RETURN {
    Kind* const object = Resource::find<Kind>(handle);
    return object != nullptr ? body(*object) : bad_handle(Kind::kBadHandle);
  });
}

// The body of a query, which fills in every field whatever the mask.
template <class Kind, class Param>
DAT_RETURN query(DAT_HANDLE handle, std::uint64_t mask, std::uint64_t all, Param* param) {
  return with<Kind>(handle, [&](Kind& object) -> DAT_RETURN {
    if ((mask & ~all) != 0) return bad_argument(2, "the mask has an unknown field");
    if (param == nullptr) return bad_argument(3, "there is nowhere to put the answer");
    object.describe(*param);
    return DAT_SUCCESS;
  });
}

template <class Kind>
DAT_RETURN free_unused(DAT_HANDLE handle, DAT_RETURN_SUBTYPE in_use) {
  return with<Kind>(handle, [&](Kind& object) -> DAT_RETURN {
    if (object.is_in_use()) return bad_state(in_use, "other objects still use this one");
    object.destroy();
    return DAT_SUCCESS;
  });
}

// Null unless `handle` is a Kind of that adapter's.
template <class Kind>
Kind* object_of(const Adapter& adapter, DAT_HANDLE handle) {
  Kind* const object = Resource::find<Kind>(handle);
  return object != nullptr && &object->adapter() == &adapter ? object : nullptr;
}

// When a DAT_TIMEOUT ends.
class Deadline {
 public:
  explicit Deadline(DAT_TIMEOUT timeout);
  // For a wait; zero once it has passed.
  DWORD milliseconds_left() const;

 private:
  std::optional<std::chrono::steady_clock::time_point> end_;
};

}  // namespace anyverbs::dapl
