// Opening a connection.
#include <anyverbs/counters.h>
#include <anyverbs/soft.h>

#include "sockets/stream/connection.h"

namespace anyverbs::sockets {
namespace {

constexpr int kResolveMilliseconds = 4000;

void set_id_option(rdma_cm_id& id, int level, int name, auto value) {
  must(rdma_set_option(&id, level, name, &value, sizeof value));
}

std::span<const std::byte> private_data(const rdma_conn_param& parameters) {
  return {static_cast<const std::byte*>(parameters.private_data), parameters.private_data_len};
}

// iWARP connects by a READ.
rdma_conn_param parameters_with(const Protocol::Greeting& greeting, const rdma_cm_id& id) {
  const std::uint8_t reads = id.verbs->device->transport_type == IBV_TRANSPORT_IWARP ? 1 : 0;
  return {.private_data = greeting.data(),
          .private_data_len = static_cast<std::uint8_t>(greeting.size()),
          .responder_resources = reads,
          .initiator_depth = reads,
          .flow_control = 1,
          .retry_count = 7,
          .rnr_retry_count = 7};
}

}  // namespace

Owned<rdma_cm_id> create_stream_id(Reactor& reactor, EventTarget& target, const Options& options) {
  Owned<rdma_cm_id> id =
      reactor.create_id(target, static_cast<rdma_port_space>(options.port_space));
  if (options.protocol == ANYVERBS_STREAM_SDP) {
    set_id_option(*id, ANYVERBS_OPTION, ANYVERBS_OPTION_RAW_SERVICE, kSdpServices);
  }
  if (options.reuse_address != 0) set_id_option(*id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, 1);
  if (options.v6_only >= 0) {
    set_id_option(*id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, options.v6_only);
  }
  return id;
}

Connection::Connection(Reactor& reactor, Owned<rdma_cm_id> id, Options options, Observer& observer)
    : reactor_{reactor},
      options_{std::move(options)},
      observer_{&observer},
      id_{std::move(id)},
      protocol_{options_.protocol == ANYVERBS_STREAM_SDP
                    ? make_sdp_protocol(options_, inbound_)
                    : make_rsockets_protocol(options_, inbound_)} {
  id_->context = static_cast<EventTarget*>(this);
}

Connection::~Connection() {
  if (alive_) rdma_disconnect(id_.get());
}

void Connection::connect(const os::SocketAddress& peer) {
  if (options_.traffic_class != 0) {
    set_id_option(*id_, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS,
                  static_cast<std::uint8_t>(options_.traffic_class));
  }
  must(rdma_resolve_addr(id_.get(), nullptr, const_cast<sockaddr*>(&peer.any),
                         kResolveMilliseconds));
  own_ = Place::of(id_->route.addr.src_addr);
}

void Connection::prepare() {
  own_ = Place::of(id_->route.addr.src_addr);
  ibv_device_attr limits{};
  require(ibv_query_device(id_->verbs, &limits) == 0, EIO);
  queues_ = std::make_unique<Queues>(reactor_, *id_, protocol_->shape(limits),
                                     static_cast<Queues::Client&>(*this));
  protocol_->attach(*queues_);
}

void Connection::request() {
  peer_ = Place::of(id_->route.addr.dst_addr);
  prepare();
  const Protocol::Greeting greeting = protocol_->greeting(false);
  rdma_conn_param parameters = parameters_with(greeting, *id_);
  must(rdma_connect(id_.get(), &parameters));
}

void Connection::accept(std::span<const std::byte> request) {
  peer_ = Place::of(id_->route.addr.dst_addr);
  require(protocol_->take_greeting(request, false, peer_), EPROTO);
  prepare();
  const Protocol::Greeting greeting = protocol_->greeting(true);
  rdma_conn_param parameters = parameters_with(greeting, *id_);
  must(rdma_accept(id_.get(), &parameters));
}

void Connection::open() {
  if (anyverbs_qp_counters counters{};
      anyverbs_query_qp_counters(id_->qp, &counters, sizeof counters) == 0) {
    link_ = static_cast<std::uint32_t>(counters.link);
  }
  if (link_ == ANYVERBS_LINK_LOCAL) anyverbs_query_qp_peer_user(id_->qp, &peer_user_);
  protocol_->start(link_ == ANYVERBS_LINK_LOCAL);
  state_ = State::kOpen;
  alive_ = true;
  set_options(Options{options_});
  news_ = Watchable::kAnything;
  advance();
}

void Connection::fail_to_open(int error) {
  state_ = State::kNeverOpened;
  reset_ = true;
  error_ = error;
  news_ = Watchable::kAnything;
  announce();
}

void Connection::handle_while_opening(const rdma_cm_event& event) {
  switch (event.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      must(options_.route.empty() ? rdma_resolve_route(id_.get(), kResolveMilliseconds)
                                  : rdma_set_option(id_.get(), RDMA_OPTION_IB, RDMA_OPTION_IB_PATH,
                                                    options_.route.data(), options_.route.size()));
      return;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: requested_ = true; return request();
    case RDMA_CM_EVENT_ESTABLISHED:
      // What answers at that port is no rsocket.
      require(!requested_ || protocol_->take_greeting(private_data(event.param.conn), true, peer_),
              ECONNREFUSED);
      open();
      // Messages may have overtaken this event.
      for (const auto& [completion, bytes] : std::exchange(early_, {}))
        on_received(completion, bytes);
      return after_completions();
    case RDMA_CM_EVENT_REJECTED: throw Failure{ECONNREFUSED};
    case RDMA_CM_EVENT_DISCONNECTED: throw Failure{ECONNRESET};
    default: throw Failure{event.status < 0 ? -event.status : EHOSTUNREACH};
  }
}

void Connection::on_event(const rdma_cm_event& event) {
  if (state_ == State::kOpening) {
    try {
      handle_while_opening(event);
    } catch (const Failure& failure) {
      fail_to_open(failure.error);
    } catch (const std::bad_alloc&) {
      fail_to_open(ENOMEM);
    }
  } else if (event.event == RDMA_CM_EVENT_DISCONNECTED ||
             event.event == RDMA_CM_EVENT_DEVICE_REMOVAL) {
    reactor_.drain();
    on_broken(0);
  }
}

}  // namespace anyverbs::sockets
