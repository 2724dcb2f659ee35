#include "port.h"

#include <algorithm>

#include "id.h"
#include "os/interfaces.h"
#include "support/log.h"
#include "system_library.h"

namespace anyverbs::rdmacm {
namespace {

// Linux's default range.
constexpr std::uint16_t kFirstEphemeralPort = 32768;
constexpr std::uint32_t kEphemeralPorts = 28232;

// An ephemeral port of one manager may be taken in the next.
constexpr int kAttempts = 32;

bool is_clash(Error error) {
  return error.code == Errc::kAddressInUse || error.code == Errc::kNoAddress;
}

}  // namespace

void Port::release_if(auto unwanted) {
  holds_.remove_if([&](const Hold& hold) {
    if (!unwanted(hold)) return false;
    hold.manager.release(hold.service);
    return true;
  });
}

void Port::release() {
  release_if([](const Hold&) { return true; });
  twin_.reset();
}

Status Port::claim(const Wish& wish) {
  Status status;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    wish_ = wish;
    try {
      status = wish.device != nullptr ? claim_on(*wish.device, wish.endpoint) : claim_on_all();
    } catch (const std::bad_alloc&) {
      status = kOutOfMemory;
    }
    if (status) break;
    const bool another_may_do = number() != wish.endpoint.port && is_clash(status.error());
    release();
    if (!another_may_do) break;
  }
  return status;
}

Status Port::claim_on(const OpenDevice& device, const Endpoint& endpoint) {
  const table::Binding binding{endpoint.gid(), endpoint.scope, wish_.v6_only, wish_.reuse};
  if (device.is_systems()) {
    const Endpoint numbered{endpoint.address, number(), endpoint.scope, endpoint.v6};
    Result<Twin> bound = owner_.process().system_cm().bind(owner_, numbered, binding);
    if (!bound) return bound.error();
    twin_ = std::move(*bound);
    wish_.endpoint.port = Endpoint::from(twin_->route.addr.src_addr)->port;
    return {};
  }

  const table::Table& manager = *device.manager();
  ibv_context* const context = device.context();
  const table::ServiceRange ephemeral{owner_.service_id(kFirstEphemeralPort), kEphemeralPorts};
  std::list<Hold> added{{*this, manager, nullptr, binding.address}};
  const Result<table::Service*> service =
      number() != 0    ? manager.claim(context, owner_.service_id(number()), binding)
      : wish_.outgoing ? manager.borrow(context, ephemeral)
                       : manager.claim_any(context, ephemeral, binding);
  if (!service) return service.error();
  added.front().service = *service;
  holds_.splice(holds_.end(), added);
  wish_.endpoint.port = static_cast<std::uint16_t>(manager.service_id(*service));
  return {};
}

// One claim covers all soft devices, and one all of the system's cards.
Status Port::claim_on_all() {
  Result<std::vector<OpenDevice*>> devices = owner_.devices().known();
  if (!devices) return devices.error();
  std::erase_if(*devices, [&](const OpenDevice* device) { return !device->serves(owner_.ps); });
  if (devices->empty()) return kSpaceNotServed;

  for (const auto kind : {&OpenDevice::is_soft, &OpenDevice::is_systems}) {
    const auto first = std::ranges::find_if(*devices, kind);
    if (first == devices->end()) continue;
    if (const Status claimed = claim_on(**first, wish_.endpoint); !claimed) return claimed;
  }
  if (const Status claimed = claim_beside_soft(*devices); !claimed) return claimed;
  if (!is_held()) return Error{Errc::kNoDevice, "no device has an address of that family"};
  barred_ = owner_.devices().without_soft_device();
  return {};
}

// A provider may itself be built on soft devices, and then our own wildcard is in its way. The soft
// devices take what addresses it leaves.
Status Port::claim_beside_soft(std::span<OpenDevice* const> devices) {
  bool gave_way = false;
  for (const OpenDevice* device : devices) {
    if (device->is_soft() || device->is_systems()) continue;
    Status claimed = claim_addresses_of(*device);
    if (!claimed && !holds_.empty() && holds_.front().address.is_unspecified()) {
      release_if([](const Hold& hold) { return hold.address.is_unspecified(); });
      gave_way = true;
      claimed = claim_addresses_of(*device);
    }
    if (claimed.error().code == Errc::kAddressInUse) {
      return Error{Errc::kNoAddress, "the port is taken on one of the addresses"};
    }
    if (!claimed) return claimed;
  }
  for (const OpenDevice* device : devices) {
    if (!gave_way || !device->is_soft()) continue;
    if (const Status claimed = claim_addresses_of(*device); !claimed) return claimed;
  }
  return {};
}

Status Port::claim_addresses_of(const OpenDevice& device) {
  for (const Endpoint& endpoint : device.addresses()) {
    if (!covers(endpoint.address) ||
        std::ranges::count(holds_, endpoint.address, &Hold::address) != 0) {
      continue;
    }
    if (const Status claimed = claim_on(device, endpoint); !claimed) return claimed;
  }
  return {};
}

bool Port::covers(const IpAddress& address) const {
  const IpAddress& wished = wish_.endpoint.address;
  if (!wished.is_unspecified()) return address == wished;
  return wished.is_v4() ? address.is_v4() : !address.is_v4() || !wish_.v6_only;
}

Status Port::narrow(Wish wish) {
  wish.endpoint.port = is_held() ? number() : 0;
  release_if([&](const Hold& hold) {
    return &hold.manager != wish.device->manager() ||
           (!hold.address.is_unspecified() && hold.address != wish.endpoint.gid());
  });
  if (!wish.device->is_systems()) twin_.reset();
  return is_held() ? Status{} : claim(wish);
}

Status Port::listen(std::uint32_t backlog) {
  if (!is_held()) return invalid("the id has no port to listen on");
  const bool was_listening = listening_.exchange(true);
  Status status;
  if (twin_) {
    status =
        chained::status_of(ANYVERBS_SYSTEM_CM(rdma_listen)(twin_.get(), static_cast<int>(backlog)));
  }
  for (Hold& hold : holds_) {
    if (status) status = hold.manager.listen(hold.service, backlog, {on_request, &hold});
  }
  if (!status) listening_ = was_listening;
  return status;
}

table::Handler Port::on_request(void* hold, table::Connection* connection,
                                const table::Request& request) noexcept try {
  const auto& [port, manager, service, address] = *static_cast<Hold*>(hold);
  if (!port.listening_) return {};
  if (address.is_unspecified() &&
      std::ranges::count(port.barred_, Endpoint{request.path.local}.gid()) != 0) {
    log(LogLevel::kWarn,
        "a request for %s was refused: ANYVERBS_DEVICES leaves its soft device out",
        os::to_text(request.path.local).data());
    return {};
  }
  return port.owner_.on_request(manager, connection, request);
} catch (const std::bad_alloc&) {
  return {};
}

}  // namespace anyverbs::rdmacm
