// From providers to devices.
#include <algorithm>
#include <map>
#include <mutex>

#include "netdirect/adapter.h"
#include "netdirect/netdirect.h"
#include "netdirect/providers.h"
#include "netdirect/status.h"
#include "support/failure.h"
#include "support/log.h"

namespace anyverbs::netdirect {
namespace {

std::vector<os::SocketAddress> addresses_of(IND2Provider& provider) {
  std::vector<SOCKET_ADDRESS_LIST> storage(1);
  for (;;) {
    auto bytes = static_cast<ULONG>(storage.size() * sizeof storage[0]);
    const HRESULT status = provider.QueryAddressList(storage.data(), &bytes);
    const std::size_t needed = (bytes + sizeof storage[0] - 1) / sizeof storage[0];
    if (status == ND_SUCCESS) break;
    if (status != ND_BUFFER_OVERFLOW || needed <= storage.size()) return {};
    storage.resize(needed);
  }
  std::vector<os::SocketAddress> addresses;
  const SOCKET_ADDRESS* const entries = storage[0].Address;
  for (int index = 0; index < storage[0].iAddressCount; ++index) {
    const auto* const address =
        reinterpret_cast<const os::SocketAddress*>(entries[index].lpSockaddr);
    if (address->is_v4() || address->any.sa_family == AF_INET6) {
      std::memcpy(static_cast<void*>(&addresses.emplace_back()), address, address->size());
    }
  }
  return addresses;
}

class Listing {
 public:
  Result<std::vector<Device*>> devices();

 private:
  Result<Adapter*> find_or_open(const Provider& provider, UINT64 id);

  const Result<std::vector<Provider>> providers_ = load_providers();
  std::map<std::pair<const Provider*, UINT64>, std::unique_ptr<Adapter>> adapters_;
  std::vector<std::unique_ptr<Adapter>> removed_;  // Programs may still hold them.
};

// An address belongs to the first provider that resolves it.
Result<std::vector<Device*>> Listing::devices() {
  if (!providers_) return providers_.error();
  std::vector<Device*> devices;
  std::map<Adapter*, std::vector<os::SocketAddress>> served;
  std::vector<IpAddress> taken;
  for (const Provider& provider : *providers_) {
    for (const os::SocketAddress& address : addresses_of(*provider.object.Get())) {
      UINT64 id = 0;
      if (std::ranges::count(taken, address.address()) != 0 ||
          provider.object->ResolveAddress(&address.any, address.size(), &id) != ND_SUCCESS) {
        continue;
      }
      const Result<Adapter*> adapter = find_or_open(provider, id);
      if (!adapter) {
        report_failure(provider.path.c_str(), adapter.error());
        continue;
      }
      if (!served.contains(*adapter)) devices.push_back(*adapter);
      served[*adapter].push_back(address);
      taken.push_back(address.address());
    }
  }
  for (const auto& [key, adapter] : adapters_) adapter->description().update(served[adapter.get()]);
  return devices;
}

Result<Adapter*> Listing::find_or_open(const Provider& provider, UINT64 id) {
  const std::pair key{&provider, id};
  const auto known = adapters_.find(key);
  const bool is_new = known == adapters_.end();
  if (!is_new && !known->second->description().is_withdrawn()) return known->second.get();

  Ref<IND2Adapter> object;
  ND2_ADAPTER_INFO info{.InfoVersion = ND_VERSION_2};
  ULONG bytes = sizeof info;
  Status opened = check(provider.object->OpenAdapter(IID_IND2Adapter, id, into(object)),
                        "an adapter cannot be opened");
  if (opened) opened = check(object->Query(&info, &bytes), "an adapter cannot be queried");
  if (!opened) return opened.error();

  // One that comes back, as after a reset of the card, is a new device with the old name.
  const std::string name =
      is_new ? "nd" + std::to_string(adapters_.size()) : known->second->verbs()->name;
  log(LogLevel::kInfo, "%s is adapter 0x%llx of %s", name.c_str(), id, provider.path.c_str());
  auto adapter = std::make_unique<Adapter>(name, std::move(object), info);
  if (!is_new) removed_.push_back(std::move(known->second));
  return (adapters_[key] = std::move(adapter)).get();
}

}  // namespace

Result<std::vector<Device*>> devices() {
  // A provider that is itself a verbs program must not find itself.
  static std::atomic<DWORD> listing_thread = 0;
  if (listing_thread == GetCurrentThreadId()) return std::vector<Device*>{};

  static auto& mutex = *new std::mutex;
  const std::lock_guard guard{mutex};
  listing_thread = GetCurrentThreadId();
  const std::unique_ptr<std::atomic<DWORD>, void (*)(std::atomic<DWORD>*)> until_return{
      &listing_thread, [](std::atomic<DWORD>* thread) { *thread = 0; }};
  static Listing& listing = *new Listing;  // Devices last until the process ends.
  return listing.devices();
}

}  // namespace anyverbs::netdirect
