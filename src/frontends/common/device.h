// An open device of any kind, for interfaces that were made for InfiniBand.
//
// RoCE has no LIDs, so the low 16 bits of a port's first address stand for one, and a LID names the
// host whose address differs from ours in those bits alone. A port's GUID is the low half of its
// first GID.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/addresses.h"
#include "common/channels.h"

namespace anyverbs::frontend {

// Each of our devices on Windows has one port.
inline constexpr std::uint8_t kPort = 1;
inline constexpr std::uint16_t kOnlyPkey = 0xFFFF;
// Verbs has no way to ask for this limit. It is the most that programs for InfiniBand count on.
inline constexpr std::uint32_t kUsualInlineBytes = 64;

// Where an address vector or a path leads. Numbers are in host order.
struct Destination {
  std::uint16_t lid = 0;  // Counts only if there is no GID. Zero is this host.
  std::optional<ibv_gid> gid;
  ibv_gid source{};  // The port's first of the right family, unless this is one of the port's.
  std::uint32_t flow_label = 0;
  std::uint8_t hop_limit = 0;
  std::uint8_t traffic_class = 0;
};

// Use it under Control, but for what never changes.
class Device final : EventTarget {
 public:
  struct Entry {
    std::string name;
    std::uint64_t guid;  // In network order, as all GUIDs here.
    std::shared_ptr<ibv_device> listed;
  };

  // In the order of ibv_get_device_list.
  static std::vector<Entry> list();
  // Null if there is none.
  static std::shared_ptr<Device> open(const Entry& entry);
  static std::shared_ptr<Device> open(std::uint64_t guid);
  static std::shared_ptr<Device> open(const Address& address);

  ibv_context& context() const { return *context_; }
  const char* name() const { return context_->device->name; }
  std::uint64_t guid() const { return ibv_get_device_guid(context_->device); }
  bool is_soft() const { return is_soft_; }
  const ibv_device_attr& limits() const { return limits_; }
  ibv_port_attr port() const;

  // Null if there is no room. Events are delivered from the first call on.
  ibv_comp_channel* channel() { return events_.channel(*context_, this); }
  // For events of the port and of the device itself.
  bool on_event(std::function<void(ibv_event_type)> handler);

  // The first, or a wildcard if the device has none.
  Address address() const;
  // The one to reach `peer` from.
  std::optional<Address> address_toward(const Address& peer, const ibv_gid& preferred = {}) const;
  std::uint16_t lid() const { return lid_of(address().gid()); }
  std::uint64_t port_guid() const { return address().gid().global.interface_id; }
  static std::uint16_t lid_of(const ibv_gid& gid);
  Address host_of(const Destination& destination) const;
  // Nothing if the device has no address of the destination's family.
  std::optional<ibv_ah_attr> route(const Destination& destination) const;
  Destination describe(const ibv_ah_attr& route) const;

 private:
  void on_async_event(ibv_event_type type) override;

  Owned<ibv_context> context_;
  ibv_device_attr limits_{};
  bool is_soft_ = false;
  std::function<void(ibv_event_type)> handler_;
  DeviceEvents events_;
};

}  // namespace anyverbs::frontend
