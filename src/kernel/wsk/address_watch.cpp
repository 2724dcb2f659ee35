#include "wsk/address_watch.h"

#include <netioapi.h>

#include <span>
#include <utility>

#include "wire/icrc.h"
#include "wsk/socket_address.h"

namespace anyverbs::wsk {
namespace {

ndk::LocalAddress describe(const MIB_UNICASTIPADDRESS_ROW& row) {
  constexpr std::uint32_t kLeastMtu = 256;
  constexpr std::uint32_t kOverhead =
      wire::kIpv6Bytes + wire::kUdpBytes + wire::kMaxHeaderBytes + wire::kIcrcBytes;
  ndk::LocalAddress local{ip_of(reinterpret_cast<const SOCKADDR&>(row.Address)),
                          row.InterfaceIndex};
  MIB_IPINTERFACE_ROW link{row.Address.si_family, row.InterfaceLuid, row.InterfaceIndex};
  if (!NT_SUCCESS(GetIpInterfaceEntry(&link))) return local;
  local.roce_mtu = wire::kMaxRoceMtu;
  while (local.roce_mtu > kLeastMtu && local.roce_mtu + kOverhead > link.NlMtu) local.roce_mtu /= 2;
  return local;
}

}  // namespace

AddressWatch::AddressWatch(ndk::Provider& provider) : provider_{provider} {
  KeInitializeEvent(&turn_, SynchronizationEvent, TRUE);
}

NTSTATUS AddressWatch::start(bool with_ipv6) {
  family_ = with_ipv6 ? AF_UNSPEC : AF_INET;
  const auto on_change = [](void* self, auto* /*row*/, MIB_NOTIFICATION_TYPE) {
    AddressWatch& watch = *static_cast<AddressWatch*>(self);
    const NTSTATUS status = watch.publish();
    if (!NT_SUCCESS(status)) watch.stale_("the host's new addresses could not be read", status);
  };
  // Before the first reading, so that no change is missed.
  NTSTATUS status =
      NotifyUnicastIpAddressChange(family_, on_change, this, FALSE, &address_changes_);
  if (!NT_SUCCESS(status)) return status;
  status = NotifyIpInterfaceChange(family_, on_change, this, FALSE, &interface_changes_);
  return NT_SUCCESS(status) ? publish() : status;
}

void AddressWatch::stop() {
  for (HANDLE* changes : {&address_changes_, &interface_changes_}) {
    if (*changes != nullptr) CancelMibChangeNotify2(std::exchange(*changes, nullptr));
  }
}

NTSTATUS AddressWatch::publish() {
  KeWaitForSingleObject(&turn_, Executive, KernelMode, FALSE, nullptr);
  const NTSTATUS status = read_and_publish();
  KeSetEvent(&turn_, IO_NO_INCREMENT, FALSE);
  return status;
}

NTSTATUS AddressWatch::read_and_publish() {
  MIB_UNICASTIPADDRESS_TABLE* table = nullptr;
  const NTSTATUS status = GetUnicastIpAddressTable(family_, &table);
  if (status == STATUS_NOT_FOUND) {
    provider_.set_addresses({});
    return STATUS_SUCCESS;
  }
  if (!NT_SUCCESS(status)) return status;
  std::size_t count = 0;
  for (const MIB_UNICASTIPADDRESS_ROW& row : std::span{&table->Table[0], table->NumEntries}) {
    const bool usable = row.DadState == IpDadStatePreferred || row.DadState == IpDadStateDeprecated;
    if (usable && count < addresses_.size()) addresses_[count++] = describe(row);
  }
  FreeMibTable(table);
  provider_.set_addresses({addresses_.data(), count});
  return STATUS_SUCCESS;
}

}  // namespace anyverbs::wsk
