// This host's addresses, and the ports of RDMA_PS_TCP that drivers hold on them.
#pragma once

#include "base/list.h"
#include "engine/environment.h"
#include "ndk/endpoint.h"

namespace anyverbs::ndk {

class Listener;

inline constexpr std::uint64_t kTcpServices = 0x0106'0000;

class Ports {
 public:
  struct Claim {
    Endpoint endpoint;
    std::uint32_t interface_index = 0;  // Zero for all.
    Listener* listener = nullptr;
    Hook<Claim> hook{this};
  };

  explicit Ports(engine::Randomness& randomness) : randomness_{randomness} {}

  void set_addresses(std::span<const LocalAddress> addresses);
  // Null unless the interface has the address.
  const LocalAddress* find(const IpAddress& address, std::uint32_t interface_index) const;
  // The interface's address that has the most leading bits in common with the peer's.
  const LocalAddress* nearest(const IpAddress& peer, std::uint32_t interface_index) const;

  // Port 0 takes a free one. Unlinking the hook gives it up.
  NTSTATUS claim(Claim& claim);
  Listener* listener_for(std::uint64_t service_id, const IpAddress& address) const;
  template <class Visit>
  void for_each_listener(Visit visit) const {
    claims_.for_each([&](const Claim& each) {
      if (each.listener != nullptr) visit(each.endpoint);
    });
  }

 private:
  std::span<const LocalAddress> addresses() const { return {addresses_.data(), address_count_}; }
  bool is_taken(const Endpoint& endpoint) const;

  engine::Randomness& randomness_;
  std::array<LocalAddress, Provider::kMaxAddresses> addresses_;
  std::size_t address_count_ = 0;
  List<Claim> claims_;
};

}  // namespace anyverbs::ndk
