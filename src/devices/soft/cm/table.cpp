// The private table's entry points. They lock, translate and dispatch.
#include "private/table.h"

#include <algorithm>
#include <new>
#include <type_traits>

#include "os/clock.h"
#include "soft/cm/agent.h"
#include "soft/cm/handles.h"
#include "soft/cm/qp_attributes.h"
#include "soft/context.h"

namespace anyverbs::table {
namespace {

using soft::Agent;

static_assert(static_cast<cm::Transport>(Transport::kRc) == cm::Transport::kRc &&
              static_cast<cm::Transport>(Transport::kUc) == cm::Transport::kUc &&
              static_cast<cm::Transport>(Transport::kXrc) == cm::Transport::kXrc);

constexpr Error kNotSoft{Errc::kUnsupported, "the connection manager serves soft devices only"};

soft::SoftContext* soft_context(ibv_context* context) {
  return dynamic_cast<soft::SoftContext*>(Context::from(context));
}

template <class Work>
auto with_agent(soft::Host& host, Work work) noexcept -> std::invoke_result_t<Work, Agent&> {
  if (host.inherited()) return soft::kInherited;
  try {
    const soft::Host::Call call{host};
    if (const Status started = host.start(); !started) return started.error();
    Agent& agent = Agent::of(host);
    auto result = work(agent);
    // Otherwise the thread would be woken, only to tell a new timer the time.
    agent.machine().advance(os::now());
    return result;
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

template <class Work>
Status with_machine(Connection* connection, Work work) noexcept {
  return with_agent(connection->host, [&](Agent& agent) -> Status {
    return work(agent.machine(), *connection->end);
  });
}

// All of 127.0.0.0/8 is this host, though only one of it has a GID.
Result<ibv_gid_entry> find_gid(Context& context, const IpAddress& address) noexcept try {
  for (std::uint32_t index = 0;; ++index) {
    const Result<ibv_gid_entry> entry = context.query_gid(kOnlyPort, index);
    if (entry.error().code == Errc::kNoData) continue;
    if (!entry) return Error{Errc::kNoAddress, "the device has no GID for our address"};
    IpAddress gid;
    std::ranges::copy(entry->gid.raw, gid.bytes.begin());
    if (gid == address ||
        (gid.is_loopback() && address.is_loopback() && gid.is_v4() == address.is_v4())) {
      return entry;
    }
  }
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

cm::Offer offer_of(const Offer& offer) {
  return {offer.qp_number,       offer.starting_psn, offer.responder_resources,
          offer.initiator_depth, offer.retry_count,  offer.rnr_retry_count,
          offer.flow_control,    offer.srq};
}

bool is_soft(ibv_context* context) noexcept { return soft_context(context) != nullptr; }

template <class Take>
Result<Service*> make_service(ibv_context* context, Take take) noexcept {
  soft::SoftContext* const device = soft_context(context);
  if (device == nullptr) return kNotSoft;
  return with_agent(device->host(), [&](Agent& agent) -> Result<Service*> {
    Result<std::unique_ptr<soft::Claim>> taken = take(agent.ports());
    if (!taken) return taken.error();
    return std::make_unique<Service>(device->host(), std::move(*taken)).release();
  });
}

Result<Service*> claim(ibv_context* context, std::uint64_t id, const Binding& binding) noexcept {
  return make_service(context, [&](soft::PortSpace& ports) { return ports.claim(id, binding); });
}

Result<Service*> claim_any(ibv_context* context, ServiceRange range,
                           const Binding& binding) noexcept {
  return make_service(context,
                      [&](soft::PortSpace& ports) { return ports.claim_any(range, binding); });
}

Result<Service*> borrow(ibv_context* context, ServiceRange range) noexcept {
  return make_service(context, [&](soft::PortSpace& ports) { return ports.borrow(range); });
}

std::uint64_t service_id(const Service* service) noexcept { return service->claim->service_id; }

Status listen(Service* service, std::uint32_t backlog, Listener listener) noexcept {
  if (backlog == 0 || listener.on_request == nullptr) {
    return invalid("listening needs a backlog and a callback");
  }
  return with_agent(service->host, [&](Agent& agent) -> Status {
    soft::Claim& claim = *service->claim;
    if (const Status alone = agent.ports().make_exclusive(claim); !alone) return alone;
    // Opening the port handles packets, and among them may be the first request.
    service->backlog = backlog;
    service->listener = listener;
    cm::Listener* const before = std::exchange(claim.listener, service);
    if (before == nullptr) agent.serve(claim.service_id);
    const Status prepared = agent.prepare_to_listen(claim.binding.address);
    if (!prepared) claim.listener = before;
    if (claim.listener == nullptr) agent.stop_serving(claim.service_id);
    return prepared;
  });
}

void release(Service* service) noexcept {
  static_cast<void>(with_agent(service->host, [&](Agent& agent) {
    if (service->claim->listener != nullptr) agent.stop_serving(service->claim->service_id);
    delete service;
    return Status{};
  }));
}

// `begin` gets the machine, the owner, the terms and our adapter.
template <class Begin>
Status start_active(ibv_context* context, std::uint64_t id, const Path& path, Patience patience,
                    Handler handler, Connection** created, Begin begin) noexcept {
  soft::SoftContext* const device = soft_context(context);
  if (device == nullptr) return kNotSoft;
  if (device->host().inherited()) return soft::kInherited;
  if (handler.on_event == nullptr) return invalid("a connection needs a callback");
  const Result<ibv_gid_entry> gid = find_gid(*device, path.local);
  if (!gid) return gid.error();
  const Result<ibv_device_attr> attributes = device->query_device();
  if (!attributes) return attributes.error();

  const bool scoped = path.local.is_v6_link_local() || path.remote.is_v6_link_local();
  const cm::Terms terms{.route = {path.local, path.remote, scoped ? gid->ndev_ifindex : 0,
                                  path.traffic_class, path.hop_limit},
                        .service_id = id,
                        .mtu = static_cast<std::uint8_t>(path.mtu),
                        .flow_label = path.flow_label,
                        .packet_lifetime = path.packet_lifetime,
                        .response_time = patience.response_timeout,
                        .retries = patience.retries,
                        .awaits_listener = patience.awaits_listener};
  return with_agent(device->host(), [&](Agent& agent) -> Status {
    if (const Status prepared = agent.prepare_to_reach(terms.route); !prepared) return prepared;
    auto connection = std::make_unique<Connection>(device->host(), handler);
    const Result<cm::Connection*> end =
        begin(agent.machine(), *connection, terms, soft::adapter_of(*attributes));
    if (!end) return end.error();
    connection->end = *end;
    *created = connection.release();
    return {};
  });
}

Status connect(ibv_context* context, std::uint64_t id, const Path& path, Transport transport,
               const Offer& offer, PrivateData data, Patience patience, Handler handler,
               Connection** created) noexcept {
  return start_active(
      context, id, path, patience, handler, created,
      [&](cm::Machine& machine, cm::Owner& owner, cm::Terms terms, const cm::Adapter& adapter) {
        terms.transport = static_cast<cm::Transport>(transport);
        return machine.connect(owner, terms, adapter, offer_of(offer), data);
      });
}

Status look_up(ibv_context* context, std::uint64_t id, const Path& path, PrivateData data,
               Patience patience, Handler handler, Connection** created) noexcept {
  return start_active(
      context, id, path, patience, handler, created,
      [&](cm::Machine& machine, cm::Owner& owner, const cm::Terms& terms,
          const cm::Adapter& /*adapter*/) { return machine.look_up(owner, terms, data); });
}

Status confirm(Connection* connection, PrivateData data) noexcept {
  return with_machine(connection,
                      [&](auto& machine, auto& end) { return machine.confirm(end, data); });
}

void dequeued(Connection* connection) noexcept {
  static_cast<void>(with_machine(connection, [](auto& /*machine*/, auto& end) {
    cm::Machine::dequeue(end);
    return Status{};
  }));
}

Status accept(Connection* connection, const Offer& offer, PrivateData data) noexcept {
  return with_machine(connection, [&](auto& machine, auto& end) {
    return machine.accept(end, connection->adapter, offer_of(offer), data);
  });
}

Status notify_established(Connection* connection) noexcept {
  return with_machine(connection, [](auto& machine, auto& end) { return machine.establish(end); });
}

Status answer_lookup(Connection* connection, std::uint8_t status, std::uint32_t qp_number,
                     std::uint32_t qkey, PrivateData data) noexcept {
  return with_machine(connection, [&](auto& machine, auto& end) {
    return machine.answer_lookup(end, status, qp_number, qkey, data);
  });
}

Status reject(Connection* connection, std::uint16_t reason, PrivateData data) noexcept {
  return with_machine(connection,
                      [&](auto& machine, auto& end) { return machine.reject(end, reason, data); });
}

Status delay(Connection* connection, std::uint8_t service_timeout, PrivateData data) noexcept {
  return with_machine(connection, [&](auto& machine, auto& end) {
    return machine.delay(end, service_timeout, data);
  });
}

Result<QpAttributes> qp_attributes(ibv_context* context, Connection* connection,
                                   ibv_qp_state state) noexcept {
  soft::SoftContext* const device = soft_context(context);
  if (device == nullptr) return kNotSoft;
  IpAddress source;
  Result<QpAttributes> attributes = with_agent(connection->host, [&](Agent& /*agent*/) {
    source = connection->end->terms.route.source;
    return soft::qp_attributes_for(*connection->end, state);
  });
  if (!attributes || state != IBV_QPS_RTR) return attributes;
  const Result<ibv_gid_entry> gid = find_gid(*device, source);
  if (!gid) return gid.error();
  attributes->values.ah_attr.grh.sgid_index = static_cast<std::uint8_t>(gid->gid_index);
  return attributes;
}

Status disconnect(Connection* connection, PrivateData data) noexcept {
  return with_machine(connection, [&](auto& machine, auto& end) {
    // The peer must not hear of the end before it has the ACKs that we hold back.
    connection->host.progress().release_all();
    return machine.disconnect(end, data);
  });
}

void destroy(Connection* connection) noexcept {
  static_cast<void>(with_machine(connection, [&](auto& machine, auto& end) {
    connection->host.progress().release_all();
    machine.destroy(end);
    delete connection;
    return Status{};
  }));
}

constexpr Table kTable{.is_soft = is_soft,
                       .claim = claim,
                       .claim_any = claim_any,
                       .borrow = borrow,
                       .service_id = service_id,
                       .listen = listen,
                       .release = release,
                       .connect = connect,
                       .confirm = confirm,
                       .look_up = look_up,
                       .dequeued = dequeued,
                       .accept = accept,
                       .notify_established = notify_established,
                       .answer_lookup = answer_lookup,
                       .reject = reject,
                       .delay = delay,
                       .qp_attributes = qp_attributes,
                       .disconnect = disconnect,
                       .destroy = destroy};

}  // namespace
}  // namespace anyverbs::table

const anyverbs::table::Table& anyverbs::soft::SoftContext::connection_manager() {
  return table::kTable;
}

extern "C" [[gnu::visibility("default")]] const anyverbs::table::Table* anyverbs_private_table(
    std::uint32_t version) {
  return version == anyverbs::table::kVersion ? &anyverbs::table::kTable : nullptr;
}
