// The requests that cannot go straight to the provider: those that come before the connection or
// after a failure, those that are wrong, and all of them if there is an extension.
#include <algorithm>
#include <cstring>

#include "netdirect/qp.h"
#include "netdirect/request.h"
#include "netdirect/status.h"
#include "os/clock.h"
#include "support/log.h"
#include "support/settings.h"

namespace anyverbs::netdirect {
namespace {

constexpr Error kSendQueueFull{Errc::kNoMemory, "the send queue is full"};
constexpr Error kReceiveQueueFull{Errc::kNoMemory, "the receive queue is full"};
constexpr Error kNotReady = invalid("the queue pair is not in RTS");

// Flush may return before its results are there, and nothing says when they all are.
constexpr std::uint64_t kFlushTime = 5 * kMillisecond;
// While sends wait for the peer's receives, we see this often whether it lives.
constexpr std::uint64_t kProbeInterval = 250 * kMillisecond;

bool is_inline(const ibv_send_wr& request) {
  return (request.send_flags & IBV_SEND_INLINE) != 0 && request.opcode != IBV_WR_RDMA_READ;
}

// Whether the provider has refused a request for being what it is, and can take others.
bool is_mistake(HRESULT status) {
  return status == ND_NO_MORE_ENTRIES || status == ND_DATA_OVERRUN || status == ND_BUFFER_OVERFLOW;
}

// Else the connection has ended, of which we may not have heard.
ibv_wc_status status_of_refusal(HRESULT status) {
  const ibv_wc_status known = to_wc_status(status, Nd2RequestTypeSend);
  return known == IBV_WC_GENERAL_ERR || known == IBV_WC_WR_FLUSH_ERR ? IBV_WC_RETRY_EXC_ERR : known;
}

bool allows(const Mr& region, const ibv_mw& window, const ibv_mw_bind_info& target) {
  const std::uint64_t offset = target.addr - to_number(region.addr);
  const bool writes = (target.mw_access_flags & IBV_ACCESS_REMOTE_WRITE) != 0;
  return region.pd == window.pd && (region.access & IBV_ACCESS_MW_BIND) != 0 &&
         (!writes || (region.access & IBV_ACCESS_LOCAL_WRITE) != 0) && offset <= region.length &&
         target.length <= region.length - offset;
}

}  // namespace

Status Qp::validate(const ibv_send_wr& request) const {
  switch (request.opcode) {
    case IBV_WR_SEND:
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_READ: break;
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      if (!settings().nd_immediate || (connected_ && !extension_->carries_immediate())) {
        return unsupported(
            "NetworkDirect has no immediate data: set ANYVERBS_ND_IMMEDIATE=1 at both ends");
      }
      break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return unsupported("NetworkDirect has no atomics");
    case IBV_WR_BIND_MW:
    case IBV_WR_LOCAL_INV:
    case IBV_WR_SEND_WITH_INV:
      return unsupported("NetworkDirect has no type 2 windows, and no invalidation by key");
    default: return invalid("the opcode is not supported");
  }
  if (state != IBV_QPS_RTS && state != IBV_QPS_ERR) return kNotReady;

  const std::span<const ibv_sge> segments = segments_of(request);
  if (segments.size() > direct_.capacity.max_send_sge) {
    return invalid("num_sge is more than max_send_sge");
  }
  if (request.opcode == IBV_WR_RDMA_READ && segments.size() > adapter_.info().MaxReadSge) {
    return invalid("num_sge is more than max_sge_rd");
  }
  const std::uint64_t length = length_of(segments);
  if (length > adapter_.info().MaxTransferLength) return invalid("the message exceeds max_msg_sz");
  if (is_inline(request) && length > direct_.capacity.max_inline_data) {
    return invalid("the inline data is longer than max_inline_data");
  }
  return {};
}

// Without an extension, the provider counts its own.
std::size_t Qp::unfinished_sends() const {
  return held_.size() + (extension_ && state != IBV_QPS_ERR ? extension_->unfinished() : 0);
}

Status Qp::post(const ibv_send_wr& request) {
  if (const Status valid = validate(request); !valid) return valid;
  if (!held_.empty()) advance();
  if (unfinished_sends() >= direct_.capacity.max_send_wr) return kSendQueueFull;
  if (state == IBV_QPS_RTS && connected_ && held_.empty() && may_send(request)) {
    const HRESULT status = send(request);
    if (status == ND_SUCCESS) return {};
    if (is_mistake(status) && !extension_) return check(status, "the provider refuses the request");
    fail(status_of_refusal(status));
  }
  hold(request);
  advance();
  return {};
}

bool Qp::has_good_keys(const ibv_send_wr& request) const {
  return is_inline(request) || adapter_.keys().cover(segments_of(request), direct_.domain,
                                                     request.opcode == IBV_WR_RDMA_READ);
}

bool Qp::has_good_keys(const ibv_recv_wr& request) const {
  return adapter_.keys().cover(segments_of(request), direct_.domain, true);
}

// One that is bound to fail here needs no receive there.
bool Qp::may_send(const ibv_send_wr& request) {
  return !extension_ || extension_->may_send(request.opcode) || !has_good_keys(request);
}

HRESULT Qp::send(ibv_send_wr request) {
  ibv_sge refused{};
  if (!has_good_keys(request)) {
    refused = adapter_.refused_segment(segments_of(request));
    request.sg_list = &refused;
    request.num_sge = 1;
    if (!bad_keys_) bad_keys_ = request.wr_id;
  }
  const ULONG flags = _anyverbs_nd_flags(&direct_, request.send_flags);
  return extension_ ? extension_->send(sender(), request, flags)
                    : issue(sender(), to_context(request.wr_id), request, flags);
}

void Qp::hold(const ibv_send_wr& request) {
  const std::span<const ibv_sge> segments = segments_of(request);
  Held held{request, {segments.begin(), segments.end()}};
  if (is_inline(request) && !segments.empty()) {
    for (const ibv_sge& segment : segments) {
      const auto* const bytes = static_cast<const std::byte*>(to_context(segment.addr));
      held.inline_data.insert(held.inline_data.end(), bytes, bytes + segment.length);
    }
    held.segments = {
        {to_number(held.inline_data.data()), static_cast<std::uint32_t>(held.inline_data.size())}};
  }
  held.request.sg_list = held.segments.data();
  held.request.num_sge = static_cast<int>(held.segments.size());
  if (held_.empty() && state != IBV_QPS_ERR) since_ = os::now();
  held_.push_back(std::move(held));
}

void Qp::fail_request(std::uint64_t id, ibv_wc_status status) {
  held_.push_back({.request = {.wr_id = id}, .status = status});
  fail();
  advance();
}

Status Qp::post(const ibv_recv_wr& request) {
  if (srq != nullptr) return invalid("the queue pair receives through its SRQ");
  if (state == IBV_QPS_RESET) return invalid("the queue pair is in RESET");
  std::span<const ibv_sge> segments = segments_of(request);
  const ibv_qp_cap& capacity = direct_.capacity;
  if (segments.size() > capacity.max_recv_sge) return invalid("num_sge is more than max_recv_sge");

  const auto is_full = [&] { return extension_->waiting_receives() >= capacity.max_recv_wr; };
  if (extension_ && is_full()) Cq::of(recv_cq).collect();
  if (state != IBV_QPS_ERR) {
    if (extension_ && is_full()) return kReceiveQueueFull;
    const ibv_sge refused = adapter_.refused_segment(segments);
    if (!has_good_keys(request)) segments = {&refused, 1};
    const HRESULT status =
        receiver().Receive(to_context(request.wr_id), to_sges(segments.data()), segments.size());
    if (status == ND_SUCCESS && extension_) {
      extension_->posted_receive();
      if (request.next == nullptr)
        advance();
      else
        adapter_.watch(watched_);
    }
    if (status != ND_CONNECTION_INVALID) return check(status, "the provider refuses the receive");
    fail();
  }
  if (unposted_receives_.size() >= capacity.max_recv_wr) return kReceiveQueueFull;
  unposted_receives_.push_back(request.wr_id);
  advance();
  return {};
}

Status Qp::bind(Mw& window, const ibv_mw_bind& request) {
  const ibv_mw_bind_info& target = request.bind_info;
  if (window.context != context || (target.mr != nullptr && target.mr->context != context)) {
    return invalid("the window or the region belongs to another context");
  }
  if ((target.mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0) {
    return invalid("a type 1 window cannot be zero-based");
  }
  if (state != IBV_QPS_RTS && state != IBV_QPS_ERR) return kNotReady;
  if (unfinished_sends() >= direct_.capacity.max_send_wr) return kSendQueueFull;
  if (state == IBV_QPS_ERR) {
    fail_request(request.wr_id, IBV_WC_WR_FLUSH_ERR);
  } else if (!connected_ || !held_.empty()) {
    return Error{Errc::kBusy,
                 "the provider binds no window until the peer has connected and "
                 "earlier sends have left"};
  } else if (window.pd != pd ||
             (target.length != 0 &&
              (target.mr == nullptr || !allows(*static_cast<Mr*>(target.mr), window, target)))) {
    fail_request(request.wr_id, IBV_WC_MW_BIND_ERR);
  } else {
    return bind_now(window, request);
  }
  return {};
}

// A provider's window must grant something, so one that is to grant nothing shows the decoy.
Status Qp::bind_now(Mw& window, const ibv_mw_bind& request) {
  const ibv_mw_bind_info& target = request.bind_info;
  const auto grants = [&](unsigned access) { return (target.mw_access_flags & access) != 0; };
  const ULONG rights = (grants(IBV_ACCESS_REMOTE_READ) ? ND_OP_FLAG_ALLOW_READ : 0) |
                       (grants(IBV_ACCESS_REMOTE_WRITE) ? ND_OP_FLAG_ALLOW_WRITE : 0);
  Mr* const region = target.length != 0 && rights != 0 ? static_cast<Mr*>(target.mr) : nullptr;
  const ULONG flags = _anyverbs_nd_flags(&direct_, request.send_flags) & kReadFlags;
  void* const id = extension_ ? extension_->next_context() : to_context(request.wr_id);

  Ref<IND2MemoryWindow> fresh;
  HRESULT status = adapter_.object().CreateMemoryWindow(IID_IND2MemoryWindow, into(fresh));
  if (status == ND_SUCCESS) {
    status = region != nullptr
                 ? sender().Bind(id, region->region.get(), fresh.Get(), to_context(target.addr),
                                 target.length, flags | rights)
                 : sender().Bind(id, adapter_.decoy().get(), fresh.Get(), adapter_.decoy_byte(), 1,
                                 flags | ND_OP_FLAG_ALLOW_READ);
  }
  if (status != ND_SUCCESS) return check(status, "the provider cannot bind the window");
  if (extension_) extension_->posted({request.wr_id, IBV_WC_BIND_MW});
  window.rkey = swap_key(fresh->GetRemoteToken());
  window.set(std::move(fresh), region);
  return {};
}

// Connecting takes a provider far longer than a retry takes a card.
std::uint64_t Qp::patience() const {
  constexpr std::uint64_t kLeast = 3000 * kMillisecond;
  constexpr std::uint64_t kTimeoutUnit = 4096;
  if (!rendezvous_ || attributes_.timeout == 0) return UINT64_MAX;
  return std::max(kLeast, (kTimeoutUnit << attributes_.timeout) * (attributes_.retries + 1));
}

void Qp::advance() {
  bool unfinished = false;
  if (state == IBV_QPS_ERR) {
    unfinished = os::now() - since_ < kFlushTime;
    if (!unfinished) complete_unfinished();
  } else if (connected_) {
    unfinished = !release_held();
    if (extension_ && state != IBV_QPS_ERR) unfinished |= !announce_receives();
    open_queues();
  } else if (!held_.empty() && patience() != UINT64_MAX) {
    unfinished = true;
    if (os::now() - since_ > patience()) {
      log(LogLevel::kWarn,
          "queue pair 0x%x: its peer did not connect. Without librdmacm, the peer must be an "
          "AnyVerbs program on a NetworkDirect device",
          qp_num);
      fail(IBV_WC_RETRY_EXC_ERR);
    }
  }
  if (unfinished) adapter_.watch(watched_);
}

// Returns whether none is left.
bool Qp::release_held() {
  for (; !held_.empty(); held_.pop_front()) {
    Held& first = held_.front();
    if (has_immediate(first.request.opcode) && !extension_->carries_immediate()) {
      log(LogLevel::kWarn, "queue pair 0x%x: the peer has no ANYVERBS_ND_IMMEDIATE", qp_num);
      first.status = IBV_WC_LOC_QP_OP_ERR;
      fail();
      return false;
    }
    if (!may_send(first.request)) return false;
    if (const HRESULT status = send(first.request); status != ND_SUCCESS) {
      fail(status_of_refusal(status));
      return false;
    }
    since_ = os::now();
  }
  return true;
}

// Returns whether the peer has been told of all.
bool Qp::announce_receives() {
  const bool probes = !held_.empty() && os::now() - since_ > kProbeInterval;
  if (!probes && !extension_->has_news()) return true;
  if (probes) since_ = os::now();
  // The program need not ever poll this queue.
  if (probes || extension_->is_announcing_all_it_can()) Cq::of(send_cq).collect();
  if (state == IBV_QPS_ERR) return false;
  const HRESULT status = extension_->announce(sender());
  if (status != ND_SUCCESS) fail(status_of_refusal(status));
  return !extension_->has_news();
}

void Qp::complete_unfinished() {
  Cq& sends = Cq::of(send_cq);
  Cq& receives = Cq::of(recv_cq);
  const auto complete_send = [&](std::uint64_t id, ibv_wc_status status) {
    if (status == IBV_WC_WR_FLUSH_ERR) status = std::exchange(cause_, status);
    sends.add({.wr_id = id, .status = status, .qp_num = qp_num});
  };
  if (extension_) {
    sends.collect();
    receives.collect();
  }
  for (; !held_.empty(); held_.pop_front()) {
    complete_send(held_.front().request.wr_id, held_.front().status);
  }
  for (const std::uint64_t id : std::exchange(unposted_receives_, {})) {
    receives.add(
        {.wr_id = id, .status = IBV_WC_WR_FLUSH_ERR, .opcode = IBV_WC_RECV, .qp_num = qp_num});
  }
  if (std::exchange(last_receive_is_due_, false)) {
    events_.raise({.element = {.qp = this}, .event_type = IBV_EVENT_QP_LAST_WQE_REACHED}, *this);
  }
}

}  // namespace anyverbs::netdirect
