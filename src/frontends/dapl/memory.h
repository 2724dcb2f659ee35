// Protection zones, local memory regions and remote ones, which are windows.
#pragma once

#include "common/handles.h"
#include "object.h"

namespace anyverbs::dapl {

class Endpoint;

class Zone final : public Object {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_PZ;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_PZ;

  Zone(Adapter& adapter, frontend::Owned<ibv_pd> domain)
      : Object{adapter}, domain_{std::move(domain)} {}
  ibv_pd& verbs() const { return *domain_; }
  // For the region that has this remote key, or that a window with it is bound to.
  std::optional<DAT_LMR_CONTEXT> local_key_of(DAT_RMR_CONTEXT context) const;
  void describe(DAT_PZ_PARAM& param) const;

 private:
  void close() override { domain_.reset(); }

  frontend::Owned<ibv_pd> domain_;
};

class Region final : public Object {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_LMR;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_LMR;

  Region(Adapter& adapter, frontend::Owned<ibv_mr> region, const DAT_LMR_PARAM& param)
      : Object{adapter}, region_{std::move(region)}, param_{param} {}
  ibv_mr& verbs() const { return *region_; }
  const DAT_LMR_PARAM& param() const { return param_; }
  bool holds(const DAT_LMR_TRIPLET& range) const;
  // Fails while a window is bound to it, or its unbinding has not been carried out.
  bool deregister();
  void describe(DAT_LMR_PARAM& param) const { param = param_; }

 private:
  void close() override { region_.reset(); }

  frontend::Owned<ibv_mr> region_;
  DAT_LMR_PARAM param_;
};

class Window final : public Object {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_RMR;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_RMR;

  Window(Zone& zone, frontend::Owned<ibv_mw> window);
  const DAT_RMR_PARAM& param() const { return param_; }
  bool is_bound() const { return region_ != nullptr; }
  // With no region, it unbinds.
  DAT_RETURN bind(Endpoint& endpoint, Region* region, const DAT_LMR_TRIPLET& range,
                  DAT_MEM_PRIV_FLAGS privileges, DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
  void forget_region();
  void describe(DAT_RMR_PARAM& param) const { param = param_; }

 private:
  void close() override { window_.reset(); }

  frontend::Owned<ibv_mw> window_;
  Region* region_ = nullptr;
  DAT_RMR_PARAM param_;
};

}  // namespace anyverbs::dapl
