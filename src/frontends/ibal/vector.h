// Address vectors.
#pragma once

#include "adapter.h"

namespace anyverbs::ibal {

Status route_of(const ib_av_attr_t& attributes, const Device& device, ibv_ah_attr& route);
// Leaves `conn` empty.
ib_av_attr_t vector_of(const ibv_ah_attr& route, const Device& device);

struct Vector final : Object {
  static constexpr Kind kKind = Kind::kVector;
  static constexpr Status kBadHandle = IB_INVALID_AV_HANDLE;

  Status aim(const ib_av_attr_t& wanted);
  void close() override { verbs.reset(); }

  Domain* domain = nullptr;
  ib_av_attr_t attributes{};
  Owned<ibv_ah> verbs;
};

}  // namespace anyverbs::ibal
