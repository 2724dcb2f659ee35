// A queue pair's life, its states and its failures.
#include "netdirect/qp.h"

#include <algorithm>
#include <bit>

#include "common/port.h"
#include "common/qp_change.h"
#include "netdirect/data_path.h"
#include "netdirect/srq.h"
#include "netdirect/status.h"
#include "os/clock.h"
#include "support/log.h"

namespace anyverbs::netdirect {
namespace {

constexpr unsigned kOneSided = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

// To a provider, a request completes unless it says otherwise.
std::uint8_t provider_flags(unsigned flags, bool signals_all) {
  const auto has = [&](unsigned flag) { return (flags & flag) != 0; };
  return (has(IBV_SEND_SIGNALED) || signals_all ? 0 : ND_OP_FLAG_SILENT_SUCCESS) |
         (has(IBV_SEND_FENCE) ? ND_OP_FLAG_READ_FENCE : 0) |
         (has(IBV_SEND_SOLICITED) ? ND_OP_FLAG_SEND_AND_SOLICIT_EVENT : 0) |
         (has(IBV_SEND_INLINE) ? ND_OP_FLAG_INLINE : 0);
}

}  // namespace

Qp::Qp(Adapter& adapter, AsyncEvents& events, const ibv_qp_init_attr_ex& attributes)
    : ibv_qp{}, adapter_{adapter}, events_{events}, signals_all_{attributes.sq_sig_all != 0} {
  context = attributes.pd->context;
  qp_context = attributes.qp_context;
  pd = attributes.pd;
  send_cq = attributes.send_cq;
  recv_cq = attributes.recv_cq;
  srq = attributes.srq;
  qp_type = IBV_QPT_RC;

  install_resumption(direct_);
  direct_.keys = adapter.keys().entries();
  direct_.domain = static_cast<Pd*>(pd)->domain;
  for (unsigned flags = 0; flags < std::size(direct_.flags); ++flags) {
    direct_.flags[flags] = provider_flags(flags, signals_all_);
  }
  // A provider need not make an empty queue.
  const ibv_qp_cap& asked = attributes.cap;
  direct_.capacity = {std::max(asked.max_send_wr, 1U),
                      srq != nullptr ? 0 : std::max(asked.max_recv_wr, 1U),
                      std::max(asked.max_send_sge, 1U),
                      srq != nullptr ? 0 : std::max(asked.max_recv_sge, 1U), asked.max_inline_data};
}

Qp::~Qp() {
  if (tag_.number == 0) return;
  adapter_.switchboard().remove(tag_);
  disconnect();
}

Status Qp::open() {
  const ibv_device_attr limits = adapter_.description().device();
  const ibv_qp_cap& capacity = direct_.capacity;
  if (std::cmp_greater(std::max(capacity.max_send_wr, capacity.max_recv_wr), limits.max_qp_wr) ||
      std::cmp_greater(std::max(capacity.max_send_sge, capacity.max_recv_sge), limits.max_sge)) {
    return invalid("a queue is deeper than max_qp_wr, or wider than max_sge");
  }
  if (capacity.max_inline_data > adapter_.info().MaxInlineDataSize) {
    return Error{Errc::kPastLimit, "max_inline_data is more than the adapter carries inline"};
  }
  const Result<Tag> added = adapter_.switchboard().add(*this);
  if (!added) return added.error();
  tag_ = *added;
  handle = qp_num = tag_.number;
  return reset();
}

Result<Ref<IND2QueuePair>> Qp::create_object(Tag tag) const {
  const ibv_qp_cap& capacity = direct_.capacity;
  const ULONG sends = Extension::needed_depth(capacity.max_send_wr);
  IND2CompletionQueue* const arrivals = &Cq::of(recv_cq).object();
  IND2CompletionQueue* const departures = &Cq::of(send_cq).object();
  void* const own = std::bit_cast<void*>(tag);
  Ref<IND2QueuePair> made;
  const HRESULT status =
      srq != nullptr
          ? adapter_.object().CreateQueuePairWithSrq(
                IID_IND2QueuePair, arrivals, departures, &static_cast<Srq*>(srq)->object(), own,
                sends, capacity.max_send_sge, capacity.max_inline_data, into(made))
          : adapter_.object().CreateQueuePair(
                IID_IND2QueuePair, arrivals, departures, own, capacity.max_recv_wr, sends,
                capacity.max_recv_sge, capacity.max_send_sge, capacity.max_inline_data, into(made));
  if (const Status created = check(status, "the provider cannot make the queue pair"); !created) {
    return created.error();
  }
  return made;
}

Result<std::unique_ptr<Extension>> Qp::create_extension() const {
  if (!Extension::wanted()) return std::unique_ptr<Extension>{};
  const std::uint32_t receives =
      srq != nullptr ? static_cast<Srq*>(srq)->attributes().max_wr : direct_.capacity.max_recv_wr;
  return Extension::create(adapter_, direct_.capacity.max_send_wr, receives, srq != nullptr);
}

Status Qp::add_sender() {
  if ((adapter_.info().AdapterFlags & ND_ADAPTER_FLAG_LOOPBACK_CONNECTIONS_SUPPORTED) == 0) {
    return unsupported("the adapter cannot connect to itself");
  }
  const Result<Ref<IND2QueuePair>> made = create_object(tag_);
  second_ = *made;
  return made.error();
}

// The flush ends the peer's access even while a connector keeps the provider's object alive.
void Qp::disconnect() {
  publish(direct_.sender, nullptr);
  publish(direct_.receiver, nullptr);
  if (state != IBV_QPS_RESET) flush();
  rendezvous_.reset();
  second_.Reset();
  object_.Reset();
  Cq::of(send_cq).forget(qp_num);
  Cq::of(recv_cq).forget(qp_num);
}

// A provider's queue pair serves one connection, so starting again takes a new one.
Status Qp::reset() {
  Result<std::unique_ptr<Extension>> extension = create_extension();
  if (!extension) return extension.error();
  const Tag next = adapter_.switchboard().successor(tag_);
  const Result<Ref<IND2QueuePair>> made = create_object(next);
  if (!made) return made.error();

  adapter_.switchboard().publish(tag_ = next);
  disconnect();
  object_ = *made;
  extension_ = std::move(*extension);
  attributes_ = {};
  path_ = {};
  connected_ = last_receive_is_due_ = false;
  held_.clear();
  unposted_receives_.clear();
  cause_ = IBV_WC_WR_FLUSH_ERR;
  bad_keys_.reset();
  enter(IBV_QPS_RESET);
  return {};
}

Status Qp::find_peer(const ibv_ah_attr& path, const engine::QpAttributes& next) {
  if (path.port_num != kOnlyPort) return kNoSuchPort;
  if (next.remote_qp == kUnknownQp) return {};  // librdmacm has found it.
  const Result<os::SocketAddress> local =
      adapter_.description().address_at(path.is_global != 0 ? path.grh.sgid_index : 0);
  if (!local) return invalid("there is no GID at sgid_index");
  // Without a GRH, as on the soft device, the peer is on this host.
  const IpAddress peer =
      path.is_global != 0 ? std::bit_cast<IpAddress>(path.grh.dgid.raw) : local->address();
  if (peer.is_unspecified() || peer.is_multicast() || peer.is_v4() != local->is_v4()) {
    return invalid("the destination GID must be one host's, of the source GID's IP version");
  }
  if (port_of(next.remote_qp) == 0) {
    return invalid("dest_qp_num is not of a NetworkDirect device; other peers need librdmacm");
  }
  Result<std::unique_ptr<Rendezvous>> started =
      Rendezvous::start(*this, *local, {peer, next.remote_qp}, next.max_reads_in);
  rendezvous_ = std::move(*started);
  if (!started) second_.Reset();
  return started.error();
}

Status Qp::modify(const ibv_qp_attr& attributes, int mask) {
  const Result<engine::QpChange> change = to_change(attributes, mask);
  if (!change) return change.error();
  const auto next = engine::changed(attributes_, wire::Transport::kRc, *change);
  if (!next) return next.error();

  const auto target = static_cast<ibv_qp_state>(next->state);
  if (target == IBV_QPS_SQD) return unsupported("NetworkDirect cannot drain a send queue");
  if (target == IBV_QPS_SQE) return invalid("an RC queue pair has no SQE state");
  if (target == IBV_QPS_RESET) return state == IBV_QPS_RESET ? Status{} : reset();
  if (next->max_reads_in > adapter_.info().MaxInboundReadLimit ||
      next->max_reads_out > adapter_.info().MaxOutboundReadLimit) {
    return invalid("max_dest_rd_atomic or max_rd_atomic is more than the device's limit");
  }
  if (state >= IBV_QPS_RTR && (attributes_.access & ~next->access & kOneSided) != 0) {
    return unsupported("NetworkDirect grants remote access by region, and not by queue pair");
  }
  if (change->sets(engine::field::kPath)) {
    if (const Status found = find_peer(attributes.ah_attr, *next); !found) return found;
    path_ = attributes.ah_attr;
    if (rendezvous_ && (next->access & kOneSided) != kOneSided) {
      log(LogLevel::kInfo, "queue pair 0x%x: NetworkDirect does not enforce qp_access_flags",
          qp_num);
    }
  }
  if (target == IBV_QPS_ERR) {
    fail();
  } else {
    attributes_ = *next;
    enter(target);
  }
  return {};
}

void Qp::query(ibv_qp_attr& attributes, ibv_qp_init_attr& initial) const {
  attributes = to_verbs(attributes_);
  attributes.cap = direct_.capacity;
  attributes.ah_attr = path_;
  initial = {qp_context, send_cq, recv_cq, srq, direct_.capacity, qp_type, signals_all_ ? 1 : 0};
}

void Qp::enter(ibv_qp_state next) {
  state = next;
  attributes_.state = static_cast<engine::QpState>(next);
  open_queues();
}

void Qp::open_queues() {
  const bool usable = !extension_ && state != IBV_QPS_RESET && state != IBV_QPS_ERR;
  const bool sends = usable && state == IBV_QPS_RTS && connected_ && held_.empty();
  publish(direct_.receiver, usable && srq == nullptr ? to_direct(receiver()) : nullptr);
  publish(direct_.sender, sends ? to_direct(sender()) : nullptr);
}

Result<std::vector<std::byte>> Qp::greeting(Greeting kind, Connector::Bytes data) const {
  std::vector<std::byte> whole{data.begin(), data.end()};
  const ND2_ADAPTER_INFO& info = adapter_.info();
  if (!extension_ || info.MaxCallerData < room_in(Greeting::kRequest) ||
      info.MaxCalleeData < room_in(Greeting::kReply)) {
    return whole;
  }
  if (kind == Greeting::kReply && !extension_->peer_knows()) return whole;
  if (data.size() > room_in(kind) - Terms::kBytes) {
    return invalid(
        "ANYVERBS_ND_IMMEDIATE and _WAIT_FOR_RECEIVE leave room for 40 bytes of private "
        "data in a request, and 132 in a reply");
  }
  extension_->offer().put(kind, whole);
  return whole;
}

void Qp::agree(const Terms& terms) {
  if (extension_) extension_->agree(terms);
}

void Qp::connected() {
  connected_ = true;
  advance();
}

void Qp::flush() {
  if (object_) object_->Flush();
  if (second_) second_->Flush();
  since_ = os::now();
}

void Qp::fail(ibv_wc_status cause) {
  if (state == IBV_QPS_ERR || state == IBV_QPS_RESET) return;
  enter(IBV_QPS_ERR);
  cause_ = cause;
  if (!connected_ && rendezvous_) rendezvous_->give_up();
  flush();
  last_receive_is_due_ = srq != nullptr;
  adapter_.watch(watched_);
}

bool Qp::interpret(const ND2_RESULT& result, ibv_wc& completion) {
  const bool is_receive = result.RequestType == Nd2RequestTypeReceive;
  if (extension_ && !is_receive) {
    if (completion.wr_id == Extension::kOurs) {
      extension_->announcement_arrived();
      if (result.Status != ND_SUCCESS) fail(to_wc_status(result.Status, Nd2RequestTypeSend));
      return false;
    }
    const std::optional<Ticket> ticket = extension_->finish(result.RequestContext);
    if (!ticket) return false;
    completion.wr_id = ticket->id;
    completion.opcode = ticket->opcode;
    completion.byte_len = ticket->length;
  }
  if (result.Status != ND_SUCCESS) {
    completion.status = explain(result, completion.wr_id);
    completion.vendor_err = result.Status;
    fail();
  } else if (extension_ && is_receive && !extension_->annotate(completion)) {
    log(LogLevel::kWarn, "queue pair 0x%x: the peer wrote over a message's immediate data", qp_num);
    completion.status = IBV_WC_GENERAL_ERR;
    fail();
  }
  return true;
}

ibv_wc_status Qp::explain(const ND2_RESULT& result, std::uint64_t id) {
  ibv_wc_status status = to_wc_status(result.Status, result.RequestType);
  if (status == IBV_WC_WR_FLUSH_ERR) {
    // What failed may have been a request of our own, just ahead of this one.
    const bool inherits = extension_ && result.RequestType != Nd2RequestTypeReceive;
    return inherits ? std::exchange(cause_, status) : status;
  }
  if (status == IBV_WC_REM_ACCESS_ERR && bad_keys_ == id) status = IBV_WC_LOC_PROT_ERR;
  log(LogLevel::kWarn, "queue pair 0x%x: request %llu failed: %s (NetworkDirect status 0x%08lX)%s",
      qp_num, id, ibv_wc_status_str(status), result.Status,
      status == IBV_WC_RETRY_EXC_ERR && result.RequestType == Nd2RequestTypeSend
          ? ": the peer is gone, or had no receive (see ANYVERBS_ND_WAIT_FOR_RECEIVE)"
          : "");
  cause_ = IBV_WC_WR_FLUSH_ERR;
  Cq::of(send_cq).retract_guesses(qp_num);
  return status;
}

}  // namespace anyverbs::netdirect
