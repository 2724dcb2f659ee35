#include "wsk/client.h"

namespace anyverbs::wsk {
namespace {

constexpr WSK_CLIENT_DISPATCH kClientDispatch{.Version = MAKE_WSK_VERSION(1, 0)};
// Early in a boot the network stack is not there yet, and waiting for it would hold the boot up.
constexpr ULONG kCaptureMilliseconds = 1000;

NTSTATUS NTAPI signal_done(DEVICE_OBJECT*, IRP*, void* event) {
  KeSetEvent(static_cast<KEVENT*>(event), IO_NO_INCREMENT, FALSE);
  return STATUS_MORE_PROCESSING_REQUIRED;
}

}  // namespace

Client::~Client() {
  if (captured_) WskReleaseProviderNPI(&registration_);
  if (registered_) WskDeregister(&registration_);
  if (irp_ != nullptr) IoFreeIrp(irp_);
}

NTSTATUS Client::open() {
  KeInitializeEvent(&done_, SynchronizationEvent, FALSE);
  irp_ = IoAllocateIrp(1, FALSE);
  if (irp_ == nullptr) return STATUS_INSUFFICIENT_RESOURCES;
  npi_.Dispatch = &kClientDispatch;
  NTSTATUS status = WskRegister(&npi_, &registration_);
  registered_ = NT_SUCCESS(status);
  if (!registered_) return status;
  status = WskCaptureProviderNPI(&registration_, kCaptureMilliseconds, &provider_);
  captured_ = NT_SUCCESS(status);
  return status;
}

// A call that does not pend has completed the IRP already.
template <class Call>
NTSTATUS Client::wait_for(const Call& call) {
  IoReuseIrp(irp_, STATUS_UNSUCCESSFUL);
  KeClearEvent(&done_);
  IoSetCompletionRoutine(irp_, signal_done, &done_, TRUE, TRUE, TRUE);
  const NTSTATUS status = call();
  if (status != STATUS_PENDING) return status;
  KeWaitForSingleObject(&done_, Executive, KernelMode, FALSE, nullptr);
  return irp_->IoStatus.Status;
}

NTSTATUS Client::create(ADDRESS_FAMILY family, USHORT type, ULONG protocol, WSK_SOCKET*& socket,
                        const WSK_CLIENT_DATAGRAM_DISPATCH* callbacks, void* context) {
  const NTSTATUS status = wait_for([&] {
    return provider_.Dispatch->WskSocket(provider_.Client, family, type, protocol,
                                         WSK_FLAG_DATAGRAM_SOCKET, context, callbacks, nullptr,
                                         nullptr, nullptr, irp_);
  });
  if (NT_SUCCESS(status)) socket = reinterpret_cast<WSK_SOCKET*>(irp_->IoStatus.Information);
  return status;
}

NTSTATUS Client::turn_on(WSK_SOCKET* socket, ULONG level, ULONG option) {
  ULONG on = TRUE;
  return wait_for([&] {
    return calls_of(socket).Basic.WskControlSocket(socket, WskSetOption, option, level, sizeof on,
                                                   &on, 0, nullptr, nullptr, irp_);
  });
}

NTSTATUS Client::bind(WSK_SOCKET* socket, const IpAddress& address, std::uint16_t port) {
  SOCKADDR_INET local = socket_address(address, port, 0);
  return wait_for([&] {
    return calls_of(socket).WskBind(socket, reinterpret_cast<SOCKADDR*>(&local), 0, irp_);
  });
}

NTSTATUS Client::start_receiving(WSK_SOCKET* socket) {
  WSK_EVENT_CALLBACK_CONTROL events{&NPI_WSK_INTERFACE_ID, WSK_EVENT_RECEIVE_FROM};
  return calls_of(socket).Basic.WskControlSocket(socket, WskSetOption, SO_WSK_EVENT_CALLBACK,
                                                 SOL_SOCKET, sizeof events, &events, 0, nullptr,
                                                 nullptr, nullptr);
}

void Client::close(WSK_SOCKET*& socket) {
  if (socket == nullptr) return;
  wait_for([&] { return calls_of(socket).Basic.WskCloseSocket(socket, irp_); });
  socket = nullptr;
}

}  // namespace anyverbs::wsk
