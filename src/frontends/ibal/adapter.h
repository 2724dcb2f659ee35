// Adapters, and their protection domains.
#pragma once

#include <bit>
#include <vector>

#include "common/device.h"
#include "object.h"

namespace anyverbs::ibal {

using frontend::Address;
using frontend::Device;
using frontend::kPort;

inline ibv_gid to_verbs(const ib_gid_t& gid) { return std::bit_cast<ibv_gid>(gid); }
inline ib_gid_t from_verbs(const ibv_gid& gid) { return std::bit_cast<ib_gid_t>(gid); }
inline bool is_zero(const ib_gid_t& gid) {
  return gid.unicast.prefix == 0 && gid.unicast.interface_id == 0;
}

// Those that can be opened, in the order of ib_get_ca_guids.
std::vector<std::shared_ptr<Device>> open_devices();
// The first that is `wanted`, or null.
std::shared_ptr<Device> find_device(const std::function<bool(const Device&)>& wanted);
bool has_gid(const Device& device, const ib_gid_t& gid);

// An ib_ca_attr_t, followed by its tables.
class Description {
 public:
  explicit Description(const Device& device);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  ib_ca_attr_t& attributes() { return *reinterpret_cast<ib_ca_attr_t*>(words_.data()); }

 private:
  std::vector<std::uint64_t> words_;
};

struct Adapter final : Object {
  static constexpr Kind kKind = Kind::kAdapter;
  static constexpr Status kBadHandle = IB_INVALID_CA_HANDLE;

  void close() override { device.reset(); }

  std::shared_ptr<Device> device;
};

struct Domain final : Object {
  static constexpr Kind kKind = Kind::kDomain;
  static constexpr Status kBadHandle = IB_INVALID_PD_HANDLE;

  void close() override { verbs.reset(); }

  Device* device = nullptr;
  Owned<ibv_pd> verbs;
};

}  // namespace anyverbs::ibal
