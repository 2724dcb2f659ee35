#include "object.h"

#include <algorithm>
#include <cerrno>

namespace anyverbs::dapl {
namespace {

using frontend::refuse;

template <class Body>
DAT_RETURN with_any(DAT_HANDLE handle, const void* answer, Body body) {
  return control_call([&]() -> DAT_RETURN {
    auto* const object = static_cast<Object*>(Resource::find_any(handle));
    if (object == nullptr) return bad_handle(DAT_INVALID_HANDLE1);
    if (answer == nullptr) return bad_argument(2, "there is nowhere to put the answer");
    body(*object);
    return DAT_SUCCESS;
  });
}

}  // namespace

DAT_RETURN bad_handle(DAT_RETURN_SUBTYPE which) {
  return refuse(failure(DAT_INVALID_HANDLE, which),
                "a handle is stale, or of another type or adapter");
}

DAT_RETURN bad_argument(int position, const char* reason) {
  const auto which = static_cast<DAT_RETURN_SUBTYPE>(DAT_INVALID_ARG1 + position - 1);
  return refuse(failure(DAT_INVALID_PARAMETER, which), reason);
}

DAT_RETURN bad_state(DAT_RETURN_SUBTYPE state, const char* reason) {
  return refuse(failure(DAT_INVALID_STATE, state), reason);
}

DAT_RETURN unsupported(const char* reason) {
  return refuse(failure(DAT_MODEL_NOT_SUPPORTED), reason);
}

DAT_RETURN status_of(int error) {
  switch (error) {
    case 0: return DAT_SUCCESS;
    case ENOMEM: return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    case EINVAL:
    case EFAULT: return failure(DAT_INVALID_PARAMETER);
    case EACCES: return failure(DAT_PRIVILEGES_VIOLATION);
    case EBUSY:
    case EOVERFLOW: return failure(DAT_INVALID_STATE);
    case EOPNOTSUPP: return failure(DAT_MODEL_NOT_SUPPORTED);
    case EADDRINUSE:
    case EADDRNOTAVAIL: return failure(DAT_CONN_QUAL_IN_USE);
    case ENETUNREACH:
    case EHOSTUNREACH: return failure(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
    default: return failure(DAT_INTERNAL_ERROR);
  }
}

Deadline::Deadline(DAT_TIMEOUT timeout) {
  if (timeout != DAT_TIMEOUT_INFINITE) {
    end_ = std::chrono::steady_clock::now() + std::chrono::microseconds{timeout};
  }
}

DWORD Deadline::milliseconds_left() const {
  if (!end_) return INFINITE;
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(*end_ - std::chrono::steady_clock::now());
  return static_cast<DWORD>(std::max<std::int64_t>(left.count(), 0));
}

}  // namespace anyverbs::dapl

using namespace anyverbs::dapl;

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
  return with_any(handle, type, [&](Object&) {
    *type = static_cast<DAT_HANDLE_TYPE>(Resource::kind_in(handle));
  });
}

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
  return with_any(handle, &context, [&](Object& object) { object.consumer_context = context; });
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
  return with_any(handle, context, [&](Object& object) { *context = object.consumer_context; });
}

DAT_RETURN dat_strerror(DAT_RETURN status, const char** type, const char** subtype) {
#define ANYVERBS_NAMED_TYPE(name, number) {name, #name},
#define ANYVERBS_NAME(name) #name,
  static constexpr std::pair<DAT_UINT32, const char*> kTypes[] = {
      ANYVERBS_DAT_TYPES(ANYVERBS_NAMED_TYPE)};
  static constexpr const char* kSubtypes[] = {ANYVERBS_DAT_SUBTYPES(ANYVERBS_NAME)};
  if (type == nullptr || subtype == nullptr) return failure(DAT_INVALID_PARAMETER);
  const auto* const found =
      std::ranges::find(kTypes, DAT_GET_TYPE(status), [](const auto& each) { return each.first; });
  const DAT_UINT32 detail = DAT_GET_SUBTYPE(status);
  const bool is_known = found != std::end(kTypes) && detail < std::size(kSubtypes);
  *type = is_known ? found->second : "unknown error";
  *subtype = is_known && detail != DAT_NO_SUBTYPE ? kSubtypes[detail] : "";
  return is_known ? 0 : failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
}
