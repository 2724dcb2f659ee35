// An object as the consumer sees it: NDKPI's header, and a table of functions.
#pragma once

#include "ndk/host.h"

namespace anyverbs::ndk {

// `Self` has a static kDispatch.
template <class Self, class NdkFace, NDK_OBJECT_TYPE kType>
class Faced : public Object, public NdkFace {
 public:
  using Face = NdkFace;

  Faced(Host& host, Adapter* adapter)
      : Object{host, adapter}, Face{{kVersion, kType}, &Self::kDispatch} {}

  // Null unless `face` is such an object of that adapter's. The consumer may replace its table.
  static Self* of(Face* face, const Adapter& owner) {
    if (face == nullptr || face->Header.ObjectType != kType) return nullptr;
    auto* const self = static_cast<Self*>(face);
    return &self->adapter() == &owner ? self : nullptr;
  }

 protected:
  static NTSTATUS close_entry(NDK_OBJECT_HEADER* header, NDK_FN_CLOSE_COMPLETION done,
                              void* context) {
    auto& self = static_cast<Self&>(*reinterpret_cast<Face*>(header));
    const Host::Call call{self.host()};
    return self.Object::close(done, context);
  }
  static NTSTATUS no_extension(NDK_OBJECT_HEADER*, GUID*, NDK_VERSION, NDK_EXTENSION_INTERFACE*) {
    return STATUS_NOT_SUPPORTED;
  }
};

// Locked<&Self::method>::call is a table's function that calls the method under the lock.
template <auto kMethod>
struct Locked;

template <class Returned, class Self, class... Arguments, Returned (Self::*kMethod)(Arguments...)>
struct Locked<kMethod> {
  static Returned call(typename Self::Face* face, Arguments... arguments) {
    auto& self = static_cast<Self&>(*face);
    const Host::Call locked{self.host()};
    return (self.*kMethod)(arguments...);
  }
};

// Gives a new object to the consumer, if `open` succeeds on it. No creation of ours pends.
template <class Kind, class Open>
NTSTATUS hand_over(Kind* object, typename Kind::Face** to, Open open) {
  if (object == nullptr) return STATUS_INSUFFICIENT_RESOURCES;
  NTSTATUS status = to != nullptr ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;
  if (object->adapter().is_shutting_down()) status = STATUS_INVALID_DEVICE_STATE;
  if (status == STATUS_SUCCESS) status = open(*object);
  if (status == STATUS_SUCCESS) {
    *to = object;
  } else {
    object->discard();
  }
  return status;
}

template <class Kind>
NTSTATUS hand_over(Kind* object, typename Kind::Face** to) {
  return hand_over(object, to, [](Kind&) { return STATUS_SUCCESS; });
}

}  // namespace anyverbs::ndk
