#include "netdirect/listener.h"

#include <atomic>

#include "netdirect/adapter.h"
#include "netdirect/status.h"
#include "os/random.h"

namespace anyverbs::netdirect {

// A borrowed port is not bound until it connects, so nothing else keeps it from being chosen twice.
// An odd stride goes through them all before any comes again.
std::uint16_t some_port() {
  constexpr std::uint16_t kFirst = 49152;
  static const std::uint64_t stride = os::random_bits() | 1;
  static std::atomic<std::uint64_t> next{os::random_bits()};
  return kFirst + next.fetch_add(stride) % (65536 - kFirst);
}

// We choose the port, since a provider need not name its own choice before it listens.
Result<std::unique_ptr<Listener>> Listener::bind(Adapter& adapter,
                                                 const os::SocketAddress& address) {
  constexpr int kTries = 64;
  Status bound;
  for (int tries = address.port() == 0 ? kTries : 1; tries > 0; --tries) {
    const std::uint16_t port = address.port() == 0 ? some_port() : address.port();
    std::unique_ptr<Listener> made{new Listener{adapter, beside(address, address.address(), port)}};
    bound = check(
        adapter.object().CreateListener(IID_IND2Listener, adapter.file(), into(made->object_)),
        "the provider cannot make a listener");
    if (!bound) break;
    bound = check(made->object_->Bind(&made->address_.any, made->address_.size()),
                  "the provider cannot bind the address and port");
    if (bound) return made;
  }
  return bound.error();
}

Listener::~Listener() {
  if (handler_) object_->CancelOverlappedRequests();
}

Status Listener::listen(std::uint32_t backlog, Handler handler) {
  constexpr int kAwaitedAtOnce = 4;
  if (!handler_) {
    const Status listening = check(object_->Listen(backlog), "the provider cannot listen");
    if (!listening) return listening;
    for (int count = 0; count < kAwaitedAtOnce; ++count) await_request();
  }
  handler_ = std::move(handler);
  return {};
}

// Each request needs a fresh connector, which the provider may touch until it has answered.
void Listener::await_request() {
  Result<std::unique_ptr<Connector>> made = Connector::create(adapter_);
  if (!made) return await_request_later();
  const Ref<IND2Connector> kept = (*made)->object();
  const auto place = waiting_.insert(waiting_.end(), std::move(*made));
  Worker::get().begin(
      scope_, *object_.Get(),
      [&](OVERLAPPED* overlapped) { return object_->GetConnectionRequest(kept.Get(), overlapped); },
      [this, place, kept](HRESULT status) {
        std::unique_ptr<Connector> request = std::move(*place);
        waiting_.erase(place);
        adapter_.notice(status);
        if (status == ND_DEVICE_REMOVED) return;
        if (status != ND_SUCCESS) return await_request_later();
        await_request();
        handler_(std::move(request));
      });
}

void Listener::await_request_later() {
  constexpr std::uint32_t kPause = 50;
  Worker::get().after(kPause, scope_, [this] { await_request(); });
}

}  // namespace anyverbs::netdirect
