// The steps that the program takes.
#include "conversation.h"

#include <map>

#include "memory.h"
#include "paths.h"

namespace anyverbs::ibal {
namespace {

constexpr std::size_t kNetworkDirectAnswerBytes = 148;
// As in the messages, whose fields are this wide.
constexpr std::uint8_t kTimeMask = 31;
constexpr std::uint8_t kRetryMask = 7;

// A program knows one by 32 bits, which are too few for a handle.
std::map<net32_t, Conversation*>& conversations() {
  static auto* const by_number = new std::map<net32_t, Conversation*>;
  return *by_number;
}

// No rights at all means every right.
frontend::Reception reception_of(ib_access_t access, std::uint8_t rnr_timer, const Device& device) {
  frontend::Reception reception{.rnr_timer = static_cast<std::uint8_t>(rnr_timer & kTimeMask)};
  if (access != 0) reception.access &= access_to_verbs(access, device);
  return reception;
}

Status check_free(const Pair& pair, ib_qp_type_t type) {
  if (type == IB_QPT_UNRELIABLE_CONN)
    return refuse(IB_UNSUPPORTED, "UC queue pairs connect only by ib_modify_qp");
  if (type != IB_QPT_RELIABLE_CONN) return refuse(IB_INVALID_SETTING, "the type is not RC");
  if (pair.shape.qp_type != type) return refuse_handle<Pair>();
  if (pair.is_in_use()) return refuse(IB_INVALID_QP_HANDLE, "the queue pair has a connection");
  return IB_SUCCESS;
}

}  // namespace

Conversation& Conversation::begin(Object& layer, Arrival arrival) {
  static net32_t last_number = 0;
  Conversation& self = adopt(layer, std::make_shared<Conversation>());
  while (++last_number == 0 || !conversations().emplace(last_number, &self).second) {
  }
  self.number_ = last_number;
  self.connection_ = std::move(arrival.connection);
  self.is_soft_ = arrival.is_soft;
  self.is_lookup_ = arrival.is_lookup;
  self.request_data_ = arrival.data;
  self.connection_->on_news([&self](Connection::News news) {
    self.is_lookup_ ? self.on_lookup_news(news) : self.on_news(news);
  });
  return self;
}

const void* Conversation::handle_of(const ib_cm_handle_t& name) {
  const Control control;
  const auto found = conversations().find(name.cid);
  const bool is_known =
      found != conversations().end() && found->second->layer().handle() == name.h_al;
  return is_known ? found->second->handle() : nullptr;
}

ib_cm_handle_t Conversation::name() {
  return {layer().as<ib_al_handle_t>(), pair_ != nullptr ? pair_->as<ib_qp_handle_t>() : nullptr,
          number_};
}

void Conversation::attach(Pair& pair) {
  depend_on(pair);
  pair_ = &pair;
}

void Conversation::finish() {
  if (pair_ != nullptr) pair_->queues.flush();
  destroy();
}

void Conversation::close() {
  conversations().erase(number_);
  connection_.reset();
  concluded_.reset();
}

Status Conversation::expect(State state, std::optional<State> other) const {
  if (connection_->state() == state || connection_->state() == other) return IB_SUCCESS;
  return refuse(IB_INVALID_STATE, "the connection is not at that step");
}

Status Conversation::request(Pair& pair, const ib_cm_req_t& wanted, Activity::Token concluded) {
  if (const Status status = check_free(pair, wanted.qp_type)) return status;
  if (wanted.p_alt_path != nullptr || wanted.pfn_cm_req_cb != nullptr)
    return refuse(IB_UNSUPPORTED, "there are no alternate paths or peer-to-peer requests");
  return call(pair.layer(), pair.device(), &pair, wanted, std::move(concluded));
}

Status Conversation::look_up(Layer& layer, const ib_cm_req_t& wanted, Activity::Token concluded) {
  const std::shared_ptr<Device> device = device_at_start_of(*wanted.p_primary_path);
  if (!device) return refuse(IB_INVALID_SETTING, "the path does not begin at a port of this host");
  if (!device->is_soft()) return refuse(IB_UNSUPPORTED, "NetworkDirect has no datagrams");
  return call(layer, *device, nullptr, wanted, std::move(concluded));
}

Status Conversation::call(Object& layer, const Device& device, Pair* pair,
                          const ib_cm_req_t& wanted, Activity::Token concluded) {
  if (wanted.pfn_cm_rep_cb == nullptr)
    return refuse(IB_INVALID_SETTING, "a request needs a callback for the reply");
  const ib_path_rec_t& path = *wanted.p_primary_path;
  const Address peer = end_of(path, device);
  const std::optional<Address> source = device.address_toward(peer, to_verbs(path.sgid));
  if (!source) return refuse(IB_INVALID_GID, "the port has no address of the destination's family");

  Arrival start{.is_soft = device.is_soft(), .is_lookup = pair == nullptr};
  const ServiceId service{wanted.svc_id, start.is_lookup};
  std::vector<std::byte> data;
  if (const Status status =
          service.wrap(wanted.p_req_pdata, wanted.req_length, start.is_soft, data))
    return status;
  if (const Status status = pair != nullptr ? pair->enter_init() : IB_SUCCESS) return status;
  const frontend::Terms terms{
      wanted.resp_res, wanted.init_depth, static_cast<std::uint8_t>(wanted.retry_cnt & kRetryMask),
      static_cast<std::uint8_t>(wanted.rnr_retry_cnt & kRetryMask), wanted.flow_ctrl != FALSE};
  int error = Connection::create(service.options(start.is_soft), start.connection);
  if (error == 0)
    error = start.connection->connect(source, peer.with_port(service.port(start.is_soft)),
                                      pair != nullptr ? &pair->queues : nullptr, terms, data);
  if (error != 0) return fail(error, "send a request");

  Conversation& self = begin(layer, std::move(start));
  if (pair != nullptr) self.attach(*pair);
  self.rnr_timer_ = wanted.rnr_nak_timeout;
  self.lookup_context_ = wanted.sidr_context;
  self.on_reply_ = wanted.pfn_cm_rep_cb;
  self.on_rejection_ = wanted.pfn_cm_rej_cb;
  self.on_delay_ = wanted.pfn_cm_mra_cb;
  self.concluded_ = std::move(concluded);
  return IB_SUCCESS;
}

Status Conversation::reply(const ib_cm_rep_t& wanted, Activity::Token concluded) {
  if (const Status status = expect(State::kRequested)) return status;
  if (is_lookup_) return answer_lookup(wanted);
  Pair* const pair = find<Pair>(wanted.h_qp);
  if (pair == nullptr) return refuse_handle<Pair>();
  if (const Status status = check_free(*pair, wanted.qp_type)) return status;
  if (pair->device().guid() != connection_->device_guid())
    return refuse(IB_INVALID_QP_HANDLE, "the request came to another adapter");
  Bytes data;
  if (const Status status = fit(wanted.p_rep_pdata, wanted.rep_length,
                                {IB_REP_PDATA_SIZE, kNetworkDirectAnswerBytes}, is_soft_, data))
    return status;
  if (const Status status = pair->enter_init()) return status;
  if (wanted.p_recv_wr != nullptr) {
    if (const Status status = ib_post_recv(wanted.h_qp, wanted.p_recv_wr, wanted.pp_recv_failure))
      return status;
  }
  // It answers as many reads as the peer asked to send.
  const frontend::Terms terms{
      .responder_resources = UINT8_MAX,
      .initiator_depth = wanted.init_depth,
      .rnr_retry_count = static_cast<std::uint8_t>(wanted.rnr_retry_cnt & kRetryMask),
      .flow_control = wanted.flow_ctrl != FALSE};
  if (const int error = connection_->accept(
          pair->queues, terms,
          reception_of(wanted.access_ctrl, wanted.rnr_nak_timeout, pair->device()), data)) {
    pair->queues.flush();
    destroy();
    return fail(error, "accept a request");
  }
  attach(*pair);
  on_ready_ = wanted.pfn_cm_rtu_cb;
  on_rejection_ = wanted.pfn_cm_rej_cb;
  on_delay_ = wanted.pfn_cm_mra_cb;
  on_peer_left_ = wanted.pfn_cm_dreq_cb;
  concluded_ = std::move(concluded);
  return IB_SUCCESS;
}

Status Conversation::answer_lookup(const ib_cm_rep_t& wanted) {
  Bytes data;
  if (const Status status =
          fit(wanted.p_rep_pdata, wanted.rep_length, {IB_SIDR_REP_PDATA_SIZE}, is_soft_, data))
    return status;
  int error = 0;
  if (wanted.status == IB_SIDR_SUCCESS) {
    ib_qp_attr_t pair{};
    if (const Status status = ib_query_qp(wanted.h_qp, &pair)) return status;
    if (pair.qp_type != IB_QPT_UNRELIABLE_DGRM) return refuse_handle<Pair>();
    error = connection_->answer(cl_ntoh32(pair.num), cl_ntoh32(pair.qkey), data);
  } else {
    error = connection_->reject(data, wanted.status);
  }
  finish();
  return error == 0 ? IB_SUCCESS : fail(error, "answer a lookup");
}

Status Conversation::confirm(const ib_cm_rtu_t& wanted) {
  if (const Status status = expect(State::kReplied)) return status;
  Bytes data;
  if (const Status status =
          fit(wanted.p_rtu_pdata, wanted.rtu_length, {IB_RTU_PDATA_SIZE}, is_soft_, data))
    return status;
  if (const int error = connection_->confirm(
          pair_->queues, reception_of(wanted.access_ctrl, rnr_timer_, pair_->device()), data)) {
    finish();
    return fail(error, "confirm a connection");
  }
  on_peer_left_ = wanted.pfn_cm_dreq_cb;
  return IB_SUCCESS;
}

Status Conversation::reject(const ib_cm_rej_t& wanted) {
  if (const Status status = expect(State::kRequested, State::kReplied)) return status;
  if (wanted.p_ari != nullptr && wanted.ari_length != 0)
    return refuse(IB_INVALID_SETTING, "a rejection cannot carry additional information");
  const Room room = is_lookup_
                        ? Room{IB_SIDR_REP_PDATA_SIZE}
                        : Room{IB_REJ_PDATA_SIZE, pair_ == nullptr ? kNetworkDirectAnswerBytes : 0};
  Bytes data;
  if (const Status status = fit(wanted.p_rej_pdata, wanted.rej_length, room, is_soft_, data))
    return status;
  const int error =
      connection_->reject(data, is_lookup_ ? IB_SIDR_REJECT : cl_ntoh16(wanted.rej_status));
  finish();
  return error == 0 ? IB_SUCCESS : fail(error, "send a rejection");
}

Status Conversation::delay(const ib_cm_mra_t& wanted) {
  if (const Status status = expect(State::kRequested, State::kReplied)) return status;
  if (!is_soft_ || is_lookup_)
    return refuse(IB_UNSUPPORTED, "only a connection on a soft device can ask for time");
  Bytes data;
  if (const Status status =
          fit(wanted.p_mra_pdata, wanted.mra_length, {IB_MRA_PDATA_SIZE}, is_soft_, data))
    return status;
  const int error = connection_->delay(wanted.svc_timeout & kTimeMask, data);
  return error == 0 ? IB_SUCCESS : fail(error, "ask for time", IB_INVALID_STATE);
}

Status Conversation::disconnect(const ib_cm_dreq_t& wanted, Activity::Token concluded) {
  // No mistake of the program's: the peer was first, and the callback is on its way.
  if (connection_->state() == State::kPeerLeft) return IB_INVALID_STATE;
  if (const Status status = expect(State::kConnected)) return status;
  Bytes data;
  if (const Status status =
          fit(wanted.p_dreq_pdata, wanted.dreq_length, {IB_DREQ_PDATA_SIZE}, is_soft_, data))
    return status;
  on_disconnected_ = wanted.pfn_cm_drep_cb;
  concluded_ = std::move(concluded);
  connection_->disconnect(data);
  if (connection_->state() != State::kDisconnecting) tell_of_disconnection(IB_SUCCESS, {});
  return IB_SUCCESS;
}

Status Conversation::answer_disconnection(const ib_cm_drep_t& wanted) {
  if (const Status status = expect(State::kPeerLeft)) return status;
  Bytes data;
  if (const Status status =
          fit(wanted.p_drep_pdata, wanted.drep_length, {IB_DREP_PDATA_SIZE}, is_soft_, data))
    return status;
  pair_->queues.flush();
  connection_->disconnect(data);
  destroy();
  return IB_SUCCESS;
}

Status Conversation::give_up(Arrival& arrival) {
  if (const Status status = expect(State::kRequested)) return status;
  connection_->on_news({});
  arrival = {std::move(connection_), is_soft_, is_lookup_, request_data_};
  destroy();
  return IB_SUCCESS;
}

}  // namespace anyverbs::ibal
