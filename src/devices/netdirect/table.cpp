// The entry points of librdmacm's table. They lock, translate and dispatch.
#include <new>
#include <type_traits>

#include "netdirect/connection.h"
#include "netdirect/context.h"
#include "private/ip_header.h"

namespace anyverbs::netdirect {
namespace {

constexpr std::uint64_t kPortMask = 0xFFFF;

struct Service {
  Status bind() {
    if (listener) return {};
    Result<std::unique_ptr<Listener>> bound = Listener::bind(*adapter, address);
    if (!bound) return bound.error();
    listener = std::move(*bound);
    address = listener->address();
    return {};
  }

  Adapter* adapter = nullptr;
  std::uint64_t space = 0;
  os::SocketAddress address;
  // NetworkDirect cannot share a port, so a claim that would has none until it listens.
  std::unique_ptr<Listener> listener;
  bool borrowed = false;
};

Service& ours(table::Service* service) { return *reinterpret_cast<Service*>(service); }
Connection& ours(table::Connection* connection) {
  return *reinterpret_cast<Connection*>(connection);
}

template <class Work>
auto locked(Work work) noexcept -> std::invoke_result_t<Work> {
  try {
    const Locked guard;
    return work();
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

Result<os::SocketAddress> prepare(Adapter& adapter, const IpAddress& local, std::uint16_t port) {
  if (const Status started = adapter.start(); !started) return started.error();
  const Result<std::uint8_t> index = adapter.description().index_of(local);
  if (!index) return index.error();
  return beside(*adapter.description().address_at(*index), local, port);
}

Result<table::Service*> claim(ibv_context* context, std::uint64_t id,
                              const table::Binding& binding) noexcept {
  return locked([&]() -> Result<table::Service*> {
    Adapter& adapter = Adapter::of(context);
    const Result<os::SocketAddress> address = prepare(adapter, binding.address, id & kPortMask);
    if (!address) return address.error();
    auto service = std::make_unique<Service>(Service{&adapter, id & ~kPortMask, *address});
    if (!binding.reuse || address->port() == 0) {
      if (const Status bound = service->bind(); !bound) return bound.error();
    }
    return reinterpret_cast<table::Service*>(service.release());
  });
}

Result<table::Service*> claim_any(ibv_context* context, table::ServiceRange range,
                                  const table::Binding& binding) noexcept {
  return claim(context, range.first & ~kPortMask, binding);
}

// Only a wish, until connect() binds it.
Result<table::Service*> borrow(ibv_context* context, table::ServiceRange range) noexcept {
  auto* const service = new (std::nothrow) Service{.adapter = &Adapter::of(context),
                                                   .space = range.first & ~kPortMask,
                                                   .address = {IpAddress{}, some_port(), 0},
                                                   .borrowed = true};
  if (service == nullptr) return kOutOfMemory;
  return reinterpret_cast<table::Service*>(service);
}

std::uint64_t service_id(const table::Service* handle) noexcept {
  const Service& service = *reinterpret_cast<const Service*>(handle);
  return service.space | service.address.port();
}

Status listen(table::Service* handle, std::uint32_t backlog, table::Listener listener) noexcept {
  return locked([&]() -> Status {
    Service& service = ours(handle);
    if (service.borrowed) return invalid("a borrowed port cannot listen");
    if (const Status bound = service.bind(); !bound) return bound;
    return service.listener->listen(backlog, [&service, handle, listener](auto request) {
      Connection::on_request(*service.adapter, service.address, service_id(handle), listener,
                             std::move(request));
    });
  });
}

void release(table::Service* service) noexcept {
  const Locked guard;
  delete &ours(service);
}

// The port passes from the id's claim to its connector.
Result<std::unique_ptr<Connector>> bound_connector(Adapter& adapter, const os::SocketAddress& local,
                                                   Service* origin) {
  const std::uint16_t wished = origin != nullptr ? origin->address.port() : 0;
  if (origin != nullptr) origin->listener.reset();
  for (std::uint16_t port = wished;; port = 0) {
    Result<std::unique_ptr<Connector>> connector = Connector::create(adapter);
    if (!connector) return connector;
    const Status bound = (*connector)->bind(beside(local, local.address(), port));
    if (bound) return connector;
    if (port == 0 || !origin->borrowed) return bound.error();
  }
}

Status connect(ibv_context* context, std::uint64_t id, const table::Path& path,
               table::Transport transport, const table::Offer& offer, table::PrivateData data,
               table::Patience /*patience*/, table::Handler handler,
               table::Connection** created) noexcept {
  if (transport != table::Transport::kRc) return unsupported("NetworkDirect has only RC");
  if (data.size() < table::IpHeader::kBytes) return invalid("the request has no IP header");
  return locked([&]() -> Status {
    Adapter& adapter = Adapter::of(context);
    const Result<os::SocketAddress> local = prepare(adapter, path.local, 0);
    if (!local) return local.error();
    Result<std::unique_ptr<Connector>> connector =
        bound_connector(adapter, *local, reinterpret_cast<Service*>(path.origin));
    if (!connector) return connector.error();
    auto connection = std::make_unique<Connection>(adapter, std::move(*connector), path);
    // The provider writes its own header.
    const Status begun = connection->connect(beside(*local, path.remote, id & kPortMask), offer,
                                             data.subspan(table::IpHeader::kBytes), handler);
    if (begun) *created = reinterpret_cast<table::Connection*>(connection.release());
    return begun;
  });
}

Result<table::Watch*> watch(ibv_context* context, table::Handler handler) noexcept {
  return locked([&]() -> Result<table::Watch*> {
    auto* const watcher = new (std::nothrow) Watcher{handler};
    if (watcher == nullptr) return kOutOfMemory;
    Adapter::of(context).enlist(*watcher);
    return reinterpret_cast<table::Watch*>(watcher);
  });
}

void unwatch(table::Watch* watch) noexcept {
  const Locked guard;
  delete reinterpret_cast<Watcher*>(watch);
}

constexpr table::Table kTable{
    .claim = claim,
    .claim_any = claim_any,
    .borrow = borrow,
    .service_id = service_id,
    .listen = listen,
    .release = release,
    .connect = connect,
    .confirm =
        [](table::Connection* connection, table::PrivateData) noexcept {
          return locked([&] { return ours(connection).confirm(); });
        },
    .dequeued = [](table::Connection*) noexcept {},  // The backlog is the provider's.
    .accept =
        [](table::Connection* connection, const table::Offer& offer,
           table::PrivateData data) noexcept {
          return locked([&] { return ours(connection).accept(offer, data); });
        },
    .notify_established =
        [](table::Connection* connection) noexcept {
          return locked([&] { return ours(connection).notify_established(); });
        },
    .reject =
        [](table::Connection* connection, std::uint16_t /*reason*/,
           table::PrivateData data) noexcept {
          return locked([&] { return ours(connection).reject(data); });
        },
    .qp_attributes =
        [](ibv_context*, table::Connection* connection, ibv_qp_state state) noexcept {
          return locked([&] { return ours(connection).qp_attributes(state); });
        },
    .disconnect =
        [](table::Connection* connection, table::PrivateData) noexcept {
          return locked([&] { return ours(connection).disconnect(); });
        },
    .destroy =
        [](table::Connection* connection) noexcept {
          const Locked guard;
          delete &ours(connection);
        },
    .watch = watch,
    .unwatch = unwatch,
    .tcp_only = true};

}  // namespace

const table::Table& NdContext::connection_manager() { return kTable; }

}  // namespace anyverbs::netdirect
