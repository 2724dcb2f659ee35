// What an adapter says of itself in verbs' terms. Any thread may ask, with no other lock.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "netdirect/spi.h"
#include "os/interfaces.h"

namespace anyverbs::netdirect {

class Description {
 public:
  explicit Description(const ND2_ADAPTER_INFO& info) : info_{info} {}

  // An address keeps its place in the GID table for as long as it lasts.
  void update(std::vector<os::SocketAddress> addresses);
  // The adapter has been removed. It has no address from now on, so nothing chooses it.
  void withdraw();
  bool is_withdrawn() const { return withdrawn_; }

  const ND2_ADAPTER_INFO& info() const { return info_; }
  std::array<std::uint8_t, 8> guid() const;
  ibv_device_attr device() const;
  ibv_port_attr port() const;
  Result<ibv_gid_entry> gid(std::uint32_t index) const;

  // With the scope of a link-local address, and port 0.
  Result<os::SocketAddress> address_at(std::uint32_t index) const;
  Result<std::uint8_t> index_of(const IpAddress& address) const;
  Result<os::SocketAddress> any_address() const;

 private:
  static constexpr std::size_t kGids = 32;

  std::optional<os::Interface> interface_with(const IpAddress& address) const;

  const ND2_ADAPTER_INFO info_;
  mutable std::mutex mutex_;
  std::array<std::optional<os::SocketAddress>, kGids> gids_;
  std::atomic<bool> withdrawn_ = false;
  mutable std::mutex interfaces_mutex_;
  mutable std::vector<os::Interface> interfaces_;
  mutable std::uint64_t interfaces_stale_at_ = 0;
};

// `address` and `port`, in the scope of `local`.
os::SocketAddress beside(const os::SocketAddress& local, const IpAddress& address,
                         std::uint16_t port);

}  // namespace anyverbs::netdirect
