// What the peer does. The engine's callbacks only queue events; whatever needs verbs is done when
// the program takes one, on its own thread.
#include <cerrno>

#include "id.h"
#include "os/interfaces.h"
#include "os/thread.h"
#include "private/ip_header.h"
#include "support/failure.h"
#include "support/log.h"

namespace anyverbs::rdmacm {
namespace {

std::unique_ptr<Event> with_data(rdma_cm_event_type type, int status, table::PrivateData data) {
  auto event = std::make_unique<Event>(type, status);
  event->set_private_data(data);
  return event;
}

void describe(const table::Offer& offer, rdma_conn_param& parameters) {
  parameters.responder_resources = offer.responder_resources;
  parameters.initiator_depth = offer.initiator_depth;
  parameters.flow_control = offer.flow_control;
  parameters.retry_count = offer.retry_count;
  parameters.rnr_retry_count = offer.rnr_retry_count;
  parameters.srq = offer.srq;
  parameters.qp_num = offer.qp_number;
}

}  // namespace

table::Handler Id::as_handler() {
  return {[](void* self, const table::Event& news) noexcept {
            try {
              static_cast<Id*>(self)->on_event(news);
            } catch (const std::bad_alloc&) {
              log(LogLevel::kWarn, "an rdma_cm event was lost: out of memory");
            }
          },
          this};
}

table::Handler Id::on_request(const table::Table& manager, table::Connection* connection,
                              const table::Request& request) {
  const std::optional<table::IpHeader> header =
      raw_service_ ? table::IpHeader{} : table::IpHeader::parse(request.private_data);
  if (!header || request.lookup != is_datagram() ||
      (!request.lookup && request.transport != transport())) {
    log(LogLevel::kDebug, "a request was refused: %s",
        header ? "it is for another type of queue pair" : "it has no valid IP header");
    return {};
  }
  std::unique_ptr<Event> arrival =
      with_data(RDMA_CM_EVENT_CONNECT_REQUEST, 0,
                request.private_data.subspan(raw_service_ ? 0 : table::IpHeader::kBytes));
  if (!request.lookup) describe(request.offer, arrival->param.conn);

  auto* const requested = new Id{process_, *devices_, ps, qp_type};
  requested->state_ = State::kRequested;
  requested->silent_ = true;
  requested->whole_messages_ = whole_messages_.load();
  requested->manager_ = &manager;
  requested->connection_ = connection;
  requested->requested_ = request.offer;
  requested->path_ = request.path;
  // The header's addresses are only the peer's word; data will flow between those of the path.
  requested->local_ = Endpoint::at(
      request.path.local, static_cast<std::uint16_t>(request.service_id), request.interface);
  requested->remote_ = Endpoint::at(request.path.remote, header->source_port, request.interface);

  arrival->id = requested;
  arrival->listen_id = this;
  const table::Handler handler = requested->as_handler();
  mailbox_.post(std::move(arrival));
  return handler;
}

void Id::on_event(const table::Event& news) {
  // As in Linux, every id hears of a removal, and of nothing after it.
  const bool is_removal = news.kind == table::Event::Kind::kDeviceRemoved;
  if (silent_ && !is_removal) return;
  if (is_removal) silent_ = true;
  std::unique_ptr<Event> translated = translate(news);
  if (!translated) return;
  translated->id = this;
  mailbox_.post(std::move(translated));
}

std::unique_ptr<Event> Id::translate(const table::Event& news) {
  using Kind = table::Event::Kind;
  if (disconnected_ && news.kind != Kind::kDeviceRemoved) {
    return news.kind == Kind::kTimewaitOver ? std::make_unique<Event>(RDMA_CM_EVENT_TIMEWAIT_EXIT)
                                            : nullptr;
  }
  const table::PrivateData unusual_data =
      whole_messages_ ? news.private_data : table::PrivateData{};
  switch (news.kind) {
    case Kind::kReply: {
      auto response = with_data(RDMA_CM_EVENT_CONNECT_RESPONSE, 0, news.private_data);
      describe(news.offer, response->param.conn);
      return response;
    }
    case Kind::kLookupReply: {
      if (news.status != table::kLookupFound) {
        return with_data(RDMA_CM_EVENT_UNREACHABLE, news.status, news.private_data);
      }
      auto found = with_data(RDMA_CM_EVENT_ESTABLISHED, 0, news.private_data);
      found->param.ud.qp_num = news.offer.qp_number;
      found->param.ud.qkey = news.qkey;
      return found;
    }
    case Kind::kEstablished: return with_data(RDMA_CM_EVENT_ESTABLISHED, 0, unusual_data);
    case Kind::kRejected: return with_data(RDMA_CM_EVENT_REJECTED, news.status, news.private_data);
    case Kind::kUnreachable: return std::make_unique<Event>(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
    case Kind::kDisconnectRequest:
    case Kind::kDisconnectReply:
    case Kind::kDisconnectTimedOut:
      disconnected_ = true;
      return with_data(RDMA_CM_EVENT_DISCONNECTED,
                       news.kind == Kind::kDisconnectTimedOut ? -ETIMEDOUT : 0, unusual_data);
    case Kind::kDeviceRemoved: return std::make_unique<Event>(RDMA_CM_EVENT_DEVICE_REMOVAL);
    case Kind::kDelayed:
      return whole_messages_ ? with_data(RDMA_CM_EVENT_USER, 0, news.private_data) : nullptr;
    case Kind::kTimewaitOver: break;
  }
  return nullptr;
}

Result<Event*> Id::next_event(const rdma_event_channel* from) {
  const Result<std::shared_ptr<Channel>> source = Channel::find(from);
  if (!source) return source.error();
  while (true) {
    const Result<Event*> taken = (*source)->take();
    if (!taken) return taken;
    const os::NoCancellation from_here;
    Event& event = **taken;
    // The id lasts until the event is acknowledged. A request counts as its listener's.
    auto& id = *static_cast<Id*>(event.listen_id != nullptr ? event.listen_id : event.id);
    if (const std::lock_guard guard{id.mutex_}; id.hand_over(event)) {
      static_cast<Id*>(event.id)->log_event(event);
      return &event;
    }
    if (event.listen_id != nullptr) static_cast<Id*>(event.id)->destroy();
    Event::acknowledge(&event);
  }
}

bool Id::hand_over(Event& taken) {
  if (state_ == State::kDestroyed) return false;
  if (has_twin()) hand_over_twins(taken);
  switch (taken.event) {
    case RDMA_CM_EVENT_CONNECT_REQUEST: {
      const Status adopted = adopt(*static_cast<Id*>(taken.id));
      if (!adopted) report_failure("taking a connection request", adopted.error());
      return static_cast<bool>(adopted);
    }
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      if (qp == nullptr) return true;
      taken.event = RDMA_CM_EVENT_ESTABLISHED;
      if (const Status confirmed = confirm_reply(); !confirmed) {
        silent_ = true;
        static_cast<void>(fail_qp());
        static_cast<void>(reject(table::kRejectByConsumer, {}));
        taken.turn_into_failure(RDMA_CM_EVENT_CONNECT_ERROR, confirmed.error());
      }
      return true;
    case RDMA_CM_EVENT_ESTABLISHED:
      if (is_datagram() && !has_twin()) {
        const Result<ibv_ah_attr> vector = address_vector(path_.remote);
        taken.param.ud.ah_attr = *vector;
        if (!vector) taken.turn_into_failure(RDMA_CM_EVENT_ADDR_ERROR, vector.error());
      }
      return true;
    case RDMA_CM_EVENT_REJECTED: static_cast<void>(fail_qp()); return !silent_;
    case RDMA_CM_EVENT_DISCONNECTED:
    case RDMA_CM_EVENT_TIMEWAIT_EXIT: return !silent_;
    case RDMA_CM_EVENT_MULTICAST_JOIN:
    case RDMA_CM_EVENT_MULTICAST_ERROR: return attach(taken);
    default: return true;
  }
}

void Id::log_event(const Event& taken) const {
  if (!logs(LogLevel::kInfo)) return;
  log(LogLevel::kInfo, "%s, status %d: %s port %u, peer %s port %u, on %s",
      rdma_event_str(taken.event), taken.status, os::to_text(local_.address).data(), local_.port,
      os::to_text(remote_.address).data(), remote_.port,
      verbs != nullptr ? verbs->device->name : "no device");
}

Status Id::adopt(Id& requested) {
  requested.context = context;
  if (requested.has_twin()) --twins_requests_;
  // The channel comes first, since the device may report its removal as soon as it is chosen.
  const Status opened =
      requested.use_channel(synchronous_ ? nullptr : static_cast<Channel*>(channel));
  if (!opened) return opened;
  return requested.has_twin() ? requested.follow_twin() : requested.place_request();
}

Status Id::place_request() try {
  engine().dequeued(connection_);
  const Result<OpenDevice*> device = devices_->choose({path_.local, local_.scope, ps, manager_});
  if (!device) return device.error();
  if (const Status placed = use_device(**device, path_.local); !placed) return placed;
  show_addresses();
  if (!is_datagram()) show_route();
  return {};
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

}  // namespace anyverbs::rdmacm
