#include "ndk/listener.h"

#include "base/ip_header.h"
#include "ndk/adapter.h"
#include "ndk/connector.h"

namespace anyverbs::ndk {
namespace {

// Requests that the consumer has neither accepted nor rejected. Peers repeat further ones.
constexpr std::uint32_t kBacklog = 1024;

}  // namespace

NTSTATUS claim_port(Adapter& adapter, const SOCKADDR* address, ULONG bytes, Ports::Claim& claim) {
  const std::optional<Endpoint> wanted = Endpoint::from(address, bytes);
  if (!wanted) return STATUS_INVALID_ADDRESS;
  claim.endpoint = *wanted;
  claim.interface_index = adapter.interface_index();
  return adapter.host().ports().claim(claim);
}

const NDK_LISTENER_DISPATCH Listener::kDispatch{
    close_entry, no_extension, Locked<&Listener::listen>::call,
    Locked<&Listener::give_address>::call, Locked<&Listener::set_paused>::call};

Listener::Listener(Adapter& adapter, NDK_FN_CONNECT_EVENT_CALLBACK tell, void* context)
    : Faced{adapter.host(), &adapter}, tell_{tell}, context_{context} {
  backlog = kBacklog;
}

NTSTATUS Listener::listen(SOCKADDR* address, ULONG bytes, NDK_FN_REQUEST_COMPLETION, void*) {
  if (claim_.hook.linked() || adapter().is_shutting_down()) return STATUS_INVALID_DEVICE_STATE;
  const NTSTATUS status = claim_port(adapter(), address, bytes, claim_);
  if (status != STATUS_SUCCESS) return status;
  claim_.listener = this;
  tell_transport(true);
  return STATUS_SUCCESS;
}

void Listener::tell_transport(bool listens) const {
  host().links().announce(claim_.endpoint.address, claim_.endpoint.port, listens);
}

NTSTATUS Listener::give_address(SOCKADDR* address, ULONG* bytes) {
  return claim_.hook.linked() ? claim_.endpoint.give(address, bytes) : STATUS_INVALID_DEVICE_STATE;
}

cm::Owner* Listener::on_request(cm::Connection& connection, const cm::Message& request) {
  const std::optional<IpHeader> header = IpHeader::parse(request.private_data);
  if (request.kind != cm::Kind::kReq || request.transport != cm::Transport::kRc || !header) {
    return nullptr;
  }
  auto* const connector = new Connector{adapter()};
  if (connector == nullptr) return nullptr;
  connector->succeed(*this);
  connector->adopt(connection, claim_.endpoint.port, header->source_port,
                   request.private_data.subspan(IpHeader::kBytes));
  unannounced_.push(connector->in_listener);
  owe_callback();
  return connector;
}

Callback Listener::take_callback() {
  Connector* const connector = unannounced_.pop();
  if (connector == nullptr) return {};
  return {.with_connector = tell_, .context = context_, .connector = connector};
}

// Its port stays taken until its connectors have gone too.
void Listener::cancel() {
  if (std::exchange(claim_.listener, nullptr) != nullptr) tell_transport(false);
  while (Connector* const connector = unannounced_.pop()) connector->discard_later();
}

const NDK_SHARED_ENDPOINT_DISPATCH SharedEndpoint::kDispatch{
    close_entry, no_extension, Locked<&SharedEndpoint::give_address>::call};

SharedEndpoint::SharedEndpoint(Adapter& adapter) : Faced{adapter.host(), &adapter} {}

NTSTATUS SharedEndpoint::open(const SOCKADDR* address, ULONG bytes) {
  return claim_port(adapter(), address, bytes, claim_);
}

}  // namespace anyverbs::ndk
