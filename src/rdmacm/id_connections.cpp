// What the program does to make and end a connection. id_events.cpp has what the peer does.
#include <algorithm>

#include "id.h"
#include "os/interfaces.h"
#include "private/ip_header.h"
#include "support/log.h"
#include "system_library.h"

namespace anyverbs::rdmacm {
namespace {

constexpr std::uint8_t kMaxRetries = 7;
constexpr std::size_t kKernelJudges = UINT8_MAX;  // A card's room for private data varies.
constexpr table::Patience kPatience{.awaits_listener = true};

constexpr Error kNoRequest = invalid("the id has no request to answer");
constexpr Error kNoConnection = invalid("the id has no connection");

Result<table::PrivateData> private_data_of(const rdma_conn_param* parameters, std::size_t room) {
  if (parameters == nullptr || parameters->private_data == nullptr) return table::PrivateData{};
  if (parameters->private_data_len > room) return invalid("the private data is too long");
  return table::PrivateData{static_cast<const std::byte*>(parameters->private_data),
                            parameters->private_data_len};
}

}  // namespace

table::Transport Id::transport() const {
  if (qp_type == IBV_QPT_XRC_SEND || qp_type == IBV_QPT_XRC_RECV) return table::Transport::kXrc;
  return qp_type == IBV_QPT_UC ? table::Transport::kUc : table::Transport::kRc;
}

Status Id::listen(int backlog) {
  if (state_ == State::kIdle) {
    if (const Status bound = bind(Endpoint::wildcard(false), PortUse::kAny); !bound) return bound;
  }
  if (state_ != State::kBound && state_ != State::kListening) {
    return invalid("the id is in use for a connection");
  }
  if (backlog <= 0 || backlog > kMaxBacklog) backlog = kMaxBacklog;
  const Status listening = port_.listen(backlog);
  if (!listening) return listening;
  state_ = State::kListening;
  log(LogLevel::kInfo, "rdma_cm listens on %s port %u", os::to_text(local_.address).data(),
      local_.port);
  return {};
}

Result<table::Offer> Id::make_offer(const rdma_conn_param* parameters,
                                    std::uint8_t responder_default,
                                    std::uint8_t initiator_default) const {
  if (parameters == nullptr && qp == nullptr) {
    return invalid("an id with no queue pair needs conn_param");
  }
  const rdma_conn_param given = parameters != nullptr
                                    ? *parameters
                                    : rdma_conn_param{.responder_resources = RDMA_MAX_RESP_RES,
                                                      .initiator_depth = RDMA_MAX_INIT_DEPTH,
                                                      .retry_count = kMaxRetries,
                                                      .rnr_retry_count = kMaxRetries};
  const table::Offer offer{
      .qp_number = qp != nullptr ? qp->qp_num : given.qp_num,
      .starting_psn = receive_psn_,
      .responder_resources = given.responder_resources != RDMA_MAX_RESP_RES
                                 ? given.responder_resources
                                 : std::min(responder_default, device_->max_responder_resources()),
      .initiator_depth = given.initiator_depth != RDMA_MAX_INIT_DEPTH
                             ? given.initiator_depth
                             : std::min(initiator_default, device_->max_initiator_depth()),
      .retry_count = std::min(given.retry_count, kMaxRetries),
      .rnr_retry_count = std::min(given.rnr_retry_count, kMaxRetries),
      .flow_control = given.flow_control != 0,
      .srq = qp != nullptr ? qp->srq != nullptr : given.srq != 0};
  if (is_datagram()) return offer;
  if (offer.responder_resources > device_->max_responder_resources()) {
    return invalid("responder_resources is more than the device's max_qp_rd_atom");
  }
  if (offer.initiator_depth > device_->max_initiator_depth()) {
    return invalid("initiator_depth is more than the device's max_qp_init_rd_atom");
  }
  return offer;
}

Status Id::connect(const rdma_conn_param* parameters) {
  if (state_ != State::kRouteResolved) return invalid("the id's route is not newly resolved");
  const std::size_t field =
      is_datagram() ? table::kLookupPrivateBytes : table::kRequestPrivateBytes;
  const std::size_t room = raw_service_ ? field : field - table::IpHeader::kBytes;
  const Result<table::PrivateData> own =
      private_data_of(parameters, has_twin() ? kKernelJudges : room);
  if (!own) return own.error();
  const Result<table::Offer> offer =
      is_datagram() ? table::Offer{}
                    : make_offer(parameters, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH);
  if (!offer) return offer.error();
  if (has_twin()) return connect_twin(*offer, *own);

  const std::vector<std::byte> data =
      raw_service_ ? std::vector<std::byte>{own->begin(), own->end()}
                   : table::behind({path_.local, path_.remote, local_.port}, *own);
  const std::uint64_t service = service_id(remote_.port);
  path_.origin = port_.service();
  const Status sent = is_datagram() ? engine().look_up(verbs, service, path_, data, kPatience,
                                                       as_handler(), &connection_)
                                    : engine().connect(verbs, service, path_, transport(), *offer,
                                                       data, kPatience, as_handler(), &connection_);
  if (!sent) return sent;
  state_ = State::kConnecting;
  event_is_due_ = true;
  return {};
}

Status Id::accept(const rdma_conn_param* parameters) {
  if (state_ != State::kRequested) return kNoRequest;
  const std::size_t field =
      is_datagram() ? table::kLookupReplyPrivateBytes : table::kReplyPrivateBytes;
  const Result<table::PrivateData> data =
      private_data_of(parameters, has_twin() ? kKernelJudges : field);
  if (!data) return data.error();
  const Result<table::Offer> offer =
      make_offer(parameters, requested_.responder_resources, requested_.initiator_depth);
  if (!offer) return offer.error();
  if (!is_datagram()) return send_reply(*offer, *data);

  const Status answered = has_twin()
                              ? accept_twin(*offer, *data)
                              : engine().answer_lookup(connection_, table::kLookupFound,
                                                       offer->qp_number, RDMA_UDP_QKEY, *data);
  // The request may hold up the listener's destruction, and no later event will replace it.
  if (answered && synchronous_) acknowledge_kept_event();
  return answered;
}

Status Id::send_reply(const table::Offer& offer, table::PrivateData data) {
  if (const Status ready = connect_qp(&offer); !ready) return ready;
  const bool was_silent = silent_.exchange(false);
  const Status sent =
      has_twin() ? accept_twin(offer, data) : engine().accept(connection_, offer, data);
  if (!sent) {
    silent_ = was_silent;
    static_cast<void>(fail_qp());
  }
  event_is_due_ = static_cast<bool>(sent);
  return sent;
}

Status Id::reject(std::uint16_t reason, table::PrivateData data) {
  if (has_twin()) return reject_twin(reason, data);
  if (connection_ == nullptr) return kNoRequest;
  if (data.size() >
      (is_datagram() ? table::kLookupReplyPrivateBytes : table::kRejectPrivateBytes)) {
    return invalid("the private data is too long");
  }
  return is_datagram() ? engine().answer_lookup(connection_, table::kLookupRejected, 0, 0, data)
                       : engine().reject(connection_, reason, data);
}

Status Id::establish() {
  if (qp != nullptr) return invalid("an id that has a queue pair establishes by itself");
  return confirm_reply();
}

Status Id::confirm_reply() {
  if (state_ != State::kConnecting || is_datagram()) return invalid("the id has had no response");
  if (const Status ready = connect_qp(nullptr); !ready) return ready;
  if (has_twin()) return chained::status_of(ANYVERBS_SYSTEM_CM(rdma_establish)(port_.twin()));
  return engine().confirm(connection_, {});
}

Status Id::notify(ibv_event_type what) {
  if (has_twin()) return chained::status_of(ANYVERBS_SYSTEM_CM(rdma_notify)(port_.twin(), what));
  if (connection_ == nullptr || is_datagram()) return kNoConnection;
  if (what != IBV_EVENT_COMM_EST) return invalid("only IBV_EVENT_COMM_EST can be passed on");
  return engine().notify_established(connection_);
}

Status Id::disconnect() {
  if (device_ == nullptr) return kNoDeviceYet;
  // An iWARP queue pair closes its TCP connection in good order as it drains.
  const bool drains = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
  if (const Status stopped = stop_qp(drains ? IBV_QPS_SQD : IBV_QPS_ERR); !stopped) return stopped;
  if (has_twin()) return await_twin(ANYVERBS_SYSTEM_CM(rdma_disconnect)(port_.twin()), state_);
  if (connection_ == nullptr) return kNoConnection;
  // As in Linux, it is no error that nothing is left to end.
  const bool sent = !is_datagram() && engine().disconnect(connection_, {});
  event_is_due_ = sent || mailbox_.has_waiting();
  return {};
}

Status Id::send(const anyverbs_cm_message& message) {
  if (device_ == nullptr) return kNoDeviceYet;
  if (!device_->is_soft()) return Error{Errc::kUnsupported, "the id is not on a soft device"};
  if (connection_ == nullptr) return kNoConnection;
  if (is_datagram() != (message.type == ANYVERBS_CM_SIDR_REP)) {
    return invalid("the message is not for this type of id");
  }
  const table::PrivateData data{static_cast<const std::byte*>(message.private_data),
                                message.private_data != nullptr ? message.private_data_len : 0U};
  const auto small_status = static_cast<std::uint8_t>(message.status);
  if (small_status != message.status && message.type != ANYVERBS_CM_REJ) {
    return invalid("only a REJ has a status above 255");
  }
  switch (message.type) {
    case ANYVERBS_CM_RTU: return engine().confirm(connection_, data);
    case ANYVERBS_CM_MRA: return engine().delay(connection_, small_status, data);
    case ANYVERBS_CM_REJ: return engine().reject(connection_, message.status, data);
    case ANYVERBS_CM_DISCONNECT: return engine().disconnect(connection_, data);
    case ANYVERBS_CM_SIDR_REP:
      return engine().answer_lookup(connection_, small_status, message.qp_num, message.qkey, data);
  }
  return invalid("there is no such type of message");
}

}  // namespace anyverbs::rdmacm
