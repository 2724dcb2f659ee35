#include "soft/cm/handles.h"

#include <new>

#include "soft/cm/agent.h"

namespace anyverbs::table {
namespace {

static_assert(kRequestPrivateBytes == cm::private_bytes(cm::Kind::kReq) &&
              kReplyPrivateBytes == cm::private_bytes(cm::Kind::kRep) &&
              kRejectPrivateBytes == cm::private_bytes(cm::Kind::kRej) &&
              kLookupPrivateBytes == cm::private_bytes(cm::Kind::kSidrReq) &&
              kLookupReplyPrivateBytes == cm::private_bytes(cm::Kind::kSidrRep));

Event::Kind kind_of(cm::Event::Kind kind) {
  using enum cm::Event::Kind;
  switch (kind) {
    case kReply: return Event::Kind::kReply;
    case kEstablished: return Event::Kind::kEstablished;
    case kRejected: return Event::Kind::kRejected;
    case kDelayed: return Event::Kind::kDelayed;
    case kUnreachable: return Event::Kind::kUnreachable;
    case kDisconnectRequest: return Event::Kind::kDisconnectRequest;
    case kDisconnectReply: return Event::Kind::kDisconnectReply;
    case kDisconnectTimedOut: return Event::Kind::kDisconnectTimedOut;
    case kTimewaitOver: return Event::Kind::kTimewaitOver;
    case kLookupReply: return Event::Kind::kLookupReply;
  }
  return {};
}

// What the peer may ask for, we must serve.
Offer as_needed_here(const cm::Offer& theirs) {
  return {.qp_number = theirs.qp_number,
          .starting_psn = theirs.starting_psn,
          .responder_resources = theirs.initiator_depth,
          .initiator_depth = theirs.responder_resources,
          .retry_count = theirs.retry_count,
          .rnr_retry_count = theirs.rnr_retry_count,
          .flow_control = theirs.flow_control,
          .srq = theirs.srq};
}

Path path_of(const cm::Terms& terms) {
  Path path{.local = terms.route.source,
            .remote = terms.route.destination,
            .flow_label = terms.flow_label,
            .traffic_class = terms.route.traffic_class,
            .hop_limit = terms.route.hop_limit};
  if (cm::is_mtu(terms.mtu)) {
    path.mtu = static_cast<ibv_mtu>(terms.mtu);
    path.packet_lifetime = terms.packet_lifetime;
  }
  return path;
}

void log_failure(const cm::Connection& end, const cm::Event& event, LogLimit& silences) {
  const bool silence = event.kind == cm::Event::Kind::kUnreachable;
  if (!silence && event.status == 0) return;
  const os::AddressText peer = os::to_text(end.terms.route.destination);
  const auto service_id = static_cast<unsigned long long>(end.terms.service_id);
  if (silence) {
    if (!silences.allows()) return;
    log(LogLevel::kWarn, "the connection manager of %s does not answer, for service id 0x%llx",
        peer.data(), service_id);
  } else {
    log(LogLevel::kInfo, "%s refused service id 0x%llx, with reason %u", peer.data(), service_id,
        unsigned{event.status});
  }
}

}  // namespace

void Connection::on_event(const cm::Event& event) {
  log_failure(*end, event, soft::Agent::of(host).silences());
  Event told{.kind = kind_of(event.kind), .status = event.status};
  if (event.kind == cm::Event::Kind::kReply) told.offer = as_needed_here(end->remote.offer);
  if (event.message != nullptr) {
    told.private_data = event.message->private_data;
    if (event.kind == cm::Event::Kind::kLookupReply) {
      told.offer.qp_number = event.message->qp_number;
      told.qkey = event.message->qkey;
    }
  }
  handler.on_event(handler.user, told);
}

cm::Owner* Service::on_request(cm::Connection& end, const cm::Message& request) try {
  const wire::Route& route = end.terms.route;
  const std::optional<soft::AdapterAt> here =
      soft::Agent::of(host).adapters().find(route.source, route.scope);
  if (!here) return nullptr;

  auto connection = std::make_unique<Connection>(host, Handler{});
  connection->end = &end;
  connection->adapter = here->adapter;
  connection->handler = listener.on_request(listener.user, connection.get(),
                                            {.lookup = request.kind == cm::Kind::kSidrReq,
                                             .service_id = request.service_id,
                                             .interface = here->interface,
                                             .path = path_of(end.terms),
                                             .transport = static_cast<Transport>(request.transport),
                                             .offer = as_needed_here(request.offer),
                                             .private_data = request.private_data});
  return connection->handler.on_event != nullptr ? connection.release() : nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace anyverbs::table
