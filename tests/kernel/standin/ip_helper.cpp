// IP Helper. Its calls name no host, so they are the newest one's, or that of the callback which
// makes them.
#include "standin/fabric.h"
// After it.
#include <netioapi.h>

#include <cstdlib>

namespace standin {
namespace {

struct Watchers {
  struct Watcher {
    std::size_t host;
    std::function<void()> call;
  };
  std::mutex mutex;  // Held while they run.
  std::list<Watcher> list;
};

thread_local std::optional<std::size_t> notified_host;

std::vector<Address> own_addresses() {
  const std::size_t host = notified_host.value_or(newest_host());
  const Fabric::Lock lock{fabric().mutex};
  return fabric().host(host).addresses;
}

NTSTATUS add_watcher(std::function<void()> call, bool call_now, HANDLE* handle) {
  require_irql(PASSIVE_LEVEL, "asking for notifications");
  if (!may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  if (call_now) call();
  const std::size_t host = newest_host();
  auto& watchers = lasting<Watchers>();
  const std::lock_guard guard{watchers.mutex};
  *handle = &watchers.list.emplace_back(Watchers::Watcher{host, std::move(call)});
  track(Kind::kOther, *handle, "a request for notifications");
  return STATUS_SUCCESS;
}

}  // namespace

void Network::set_addresses(std::size_t host, std::vector<Address> addresses) {
  {
    const Fabric::Lock lock{fabric().mutex};
    fabric().hosts.at(host).addresses = std::move(addresses);
  }
  auto& watchers = lasting<Watchers>();
  const std::lock_guard guard{watchers.mutex};
  notified_host = host;
  for (const Watchers::Watcher& watcher : watchers.list) {
    if (watcher.host == host) watcher.call();
  }
  notified_host.reset();
}

}  // namespace standin

NTSTATUS GetUnicastIpAddressTable(ADDRESS_FAMILY family, PMIB_UNICASTIPADDRESS_TABLE* table) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  const std::vector<standin::Address> addresses = standin::own_addresses();
  *table = static_cast<MIB_UNICASTIPADDRESS_TABLE*>(
      std::calloc(1, sizeof **table + addresses.size() * sizeof(MIB_UNICASTIPADDRESS_ROW)));
  standin::track(standin::Kind::kOther, *table, "a table of addresses");
  MIB_UNICASTIPADDRESS_ROW* rows = (*table)->Table;
  for (const standin::Address& address : addresses) {
    const SOCKADDR_INET its = standin::socket_address(address.ip, 0, address.interface_index);
    if (family != AF_UNSPEC && family != its.si_family) continue;
    rows[(*table)->NumEntries++] = {
        .Address = its,
        .InterfaceIndex = address.interface_index,
        .DadState = address.tentative ? IpDadStateTentative : IpDadStatePreferred};
  }
  return STATUS_SUCCESS;
}

void FreeMibTable(PVOID table) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  standin::untrack(standin::Kind::kOther, table);
  std::free(table);
}

NTSTATUS GetIpInterfaceEntry(PMIB_IPINTERFACE_ROW row) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  for (const standin::Address& address : standin::own_addresses()) {
    if (address.interface_index == row->InterfaceIndex &&
        row->Family == (address.ip.is_v4() ? AF_INET : AF_INET6)) {
      row->NlMtu = address.mtu;
      return STATUS_SUCCESS;
    }
  }
  return STATUS_NOT_FOUND;
}

NTSTATUS NotifyUnicastIpAddressChange(ADDRESS_FAMILY, PUNICAST_IPADDRESS_CHANGE_CALLBACK callback,
                                      PVOID context, BOOLEAN call_now, HANDLE* handle) {
  return standin::add_watcher([=] { callback(context, nullptr, MibParameterNotification); },
                              call_now != 0, handle);
}

NTSTATUS NotifyIpInterfaceChange(ADDRESS_FAMILY, PIPINTERFACE_CHANGE_CALLBACK callback,
                                 PVOID context, BOOLEAN call_now, HANDLE* handle) {
  return standin::add_watcher([=] { callback(context, nullptr, MibParameterNotification); },
                              call_now != 0, handle);
}

NTSTATUS CancelMibChangeNotify2(HANDLE handle) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  if (standin::notified_host || !standin::untrack(standin::Kind::kOther, handle)) {
    standin::violation("CancelMibChangeNotify2 is called from a callback, or with a bad handle");
    return STATUS_INVALID_PARAMETER;
  }
  auto& watchers = standin::lasting<standin::Watchers>();
  const std::lock_guard guard{watchers.mutex};
  watchers.list.remove_if([&](const auto& watcher) { return &watcher == handle; });
  return STATUS_SUCCESS;
}
