#pragma once

#include "adapter.h"

namespace anyverbs::ibal {

// Atomic access is left out for a device that has no atomics, as it gives a peer nothing.
unsigned access_to_verbs(ib_access_t access, const Device& device);
ib_access_t access_from_verbs(unsigned access);

struct Region final : Object {
  static constexpr Kind kKind = Kind::kRegion;
  static constexpr Status kBadHandle = IB_INVALID_MR_HANDLE;

  void close() override;

  Domain* domain = nullptr;
  ib_mr_create_t shape{};
  Owned<ibv_mr> verbs;
};

struct Window final : Object {
  static constexpr Kind kKind = Kind::kWindow;
  static constexpr Status kBadHandle = IB_INVALID_MW_HANDLE;

  void close() override { verbs.reset(); }

  Domain* domain = nullptr;
  Owned<ibv_mw> verbs;
};

}  // namespace anyverbs::ibal
