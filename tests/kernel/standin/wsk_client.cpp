// Winsock Kernel's registration.
#include "standin/wsk_client.h"

#include <atomic>

#include "standin/ledger.h"

namespace standin {
namespace {

std::atomic<const WSK_PROVIDER_NDK_DISPATCH*> card_dispatch;

NTSTATUS control_client(PWSK_CLIENT client, ULONG code, SIZE_T, PVOID, SIZE_T output_bytes,
                        PVOID output, SIZE_T* returned_bytes, PIRP irp) {
  require_irql(DISPATCH_LEVEL, "WskControlClient");
  if (!is_tracked(Kind::kOther, client)) violation("WskControlClient is given no live client");
  if (irp != nullptr) violation("this WskControlClient request takes no IRP");
  const WSK_PROVIDER_NDK_DISPATCH* dispatch = card_dispatch;
  if (code != WSKNDK_GET_WSK_PROVIDER_NDK_DISPATCH || dispatch == nullptr) {
    return STATUS_NOT_IMPLEMENTED;
  }
  if (output_bytes < sizeof *dispatch) return STATUS_BUFFER_TOO_SMALL;
  *static_cast<WSK_PROVIDER_NDK_DISPATCH*>(output) = *dispatch;
  if (returned_bytes != nullptr) *returned_bytes = sizeof *dispatch;
  return STATUS_SUCCESS;
}

constexpr WSK_PROVIDER_DISPATCH kProviderDispatch{.Version = MAKE_WSK_VERSION(1, 0),
                                                  .WskSocket = create_socket,
                                                  .WskControlClient = control_client};

WskClient* client_of(const WSK_REGISTRATION* registration, const char* routine) {
  if (registration->ReservedRegistrationState == reinterpret_cast<ULONG_PTR>(registration)) {
    return static_cast<WskClient*>(registration->ReservedRegistrationContext);
  }
  violation("%s is given a registration that has moved, or is not one", routine);
  return nullptr;
}

}  // namespace

void set_ndk_dispatch(const WSK_PROVIDER_NDK_DISPATCH* dispatch) { card_dispatch = dispatch; }

}  // namespace standin

NTSTATUS WskRegister(PWSK_CLIENT_NPI npi, PWSK_REGISTRATION registration) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  if (npi->Dispatch->Version != MAKE_WSK_VERSION(1, 0)) standin::violation("WSK's version is 1.0");
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  auto* client = new standin::WskClient{standin::newest_host()};
  standin::track(standin::Kind::kOther, client, "a Winsock Kernel registration");
  *registration = {reinterpret_cast<ULONG_PTR>(registration), client, 0};
  return STATUS_SUCCESS;
}

NTSTATUS WskCaptureProviderNPI(PWSK_REGISTRATION registration, ULONG wait_milliseconds,
                               PWSK_PROVIDER_NPI provider) {
  standin::require_irql(wait_milliseconds == WSK_NO_WAIT ? DISPATCH_LEVEL : PASSIVE_LEVEL,
                        __func__);
  standin::WskClient* client = standin::client_of(registration, __func__);
  if (client == nullptr || !standin::may_allocate()) return STATUS_DEVICE_NOT_READY;
  InterlockedIncrement(&client->captures);
  *provider = {client, &standin::kProviderDispatch};
  return STATUS_SUCCESS;
}

void WskReleaseProviderNPI(PWSK_REGISTRATION registration) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  standin::WskClient* client = standin::client_of(registration, __func__);
  if (client != nullptr && InterlockedDecrement(&client->captures) < 0) {
    standin::violation("WskReleaseProviderNPI has no capture to release");
  }
}

void WskDeregister(PWSK_REGISTRATION registration) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  standin::WskClient* client = standin::client_of(registration, __func__);
  if (client == nullptr) return;
  if (std::atomic_ref{client->captures} > 0 || std::atomic_ref{client->sockets} > 0) {
    return standin::violation("WskDeregister would wait for ever for a capture or a socket");
  }
  *registration = {};
  standin::untrack(standin::Kind::kOther, client);
  delete client;
}
