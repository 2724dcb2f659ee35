// From work requests to the engine's send queue, or past it.
#include <array>
#include <mutex>

#include "engine/plain_sends.h"
#include "soft/data_path.h"

namespace anyverbs::soft {
namespace {

using wire::Operation;

// A longer message fills a batch by itself.
constexpr std::uint32_t kSmallMessageBytes = 4096;

struct OpcodeMeaning {
  Operation operation;
  bool has_immediate;
};
constexpr std::array<OpcodeMeaning, 7> kOpcodes{{{Operation::kWrite, false},
                                                 {Operation::kWrite, true},
                                                 {Operation::kSend, false},
                                                 {Operation::kSend, true},
                                                 {Operation::kRead, false},
                                                 {Operation::kCompareSwap, false},
                                                 {Operation::kFetchAdd, false}}};
static_assert(IBV_WR_RDMA_WRITE == 0 && IBV_WR_SEND == 2 && IBV_WR_ATOMIC_FETCH_AND_ADD == 6);

engine::SendRequest start_request(std::uint64_t id, unsigned flags) {
  return {.id = id,
          .signalled = (flags & IBV_SEND_SIGNALED) != 0,
          .solicited = (flags & IBV_SEND_SOLICITED) != 0,
          .fenced = (flags & IBV_SEND_FENCE) != 0};
}

Status post_bind(Qp& qp, engine::SendRequest request, const ibv_mw& mw, std::uint32_t key,
                 const ibv_mw_bind_info& target) {
  using Kind = engine::Region::Kind;
  if (mw.context != qp.qp_base.context ||
      (target.mr != nullptr && target.mr->context != mw.context)) {
    return invalid("the window or the region belongs to another context");
  }
  constexpr std::uint32_t kUsersByte = 0xFF;
  request.set_binding({mw.type == IBV_MW_TYPE_1 ? Kind::kWindowType1 : Kind::kWindowType2,
                       (mw.handle & ~kUsersByte) | (key & kUsersByte),
                       target.mr != nullptr ? target.mr->lkey : 0, target.mw_access_flags,
                       target.addr, target.length});
  return qp.post_send(request, engine::SegmentList{});
}

[[gnu::noinline]] Status post_keying(Qp& qp, const ibv_send_wr& wr) {
  engine::SendRequest request = start_request(wr.wr_id, wr.send_flags);
  request.remote_key = wr.invalidate_rkey;
  switch (wr.opcode) {
    case IBV_WR_SEND_WITH_INV:
      request.keying = engine::Keying::kInvalidateAtPeer;
      request.is_inline = (wr.send_flags & IBV_SEND_INLINE) != 0;
      request.remote_qp = wr.qp_type.xrc.remote_srqn;
      return qp.post_send(request, segments_of(wr));
    case IBV_WR_LOCAL_INV:
      request.operation = Operation::kUnknown;
      request.keying = engine::Keying::kInvalidate;
      return qp.post_send(request, engine::SegmentList{});
    case IBV_WR_BIND_MW:
      if (wr.bind_mw.mw == nullptr || wr.bind_mw.mw->type != IBV_MW_TYPE_2) {
        return invalid("a request binds a type 2 window; ibv_bind_mw binds one of type 1");
      }
      return post_bind(qp, request, *wr.bind_mw.mw, wr.bind_mw.rkey, wr.bind_mw.bind_info);
    default: return invalid("the opcode is not supported");
  }
}

void extend_streak(Streak& streak, std::uint32_t length, const ibv_send_wr& wr, bool is_inline) {
  const std::uint32_t local_key = is_inline ? streak.local_key : wr.sg_list->lkey;
  const bool same = wr.wr.rdma.rkey == streak.target.key && local_key == streak.local_key;
  streak = {{wr.wr.rdma.remote_addr, wr.sg_list->length, wr.wr.rdma.rkey},
            local_key,
            same ? std::max(length, length + 1) : 1};
}

// With `final`, the request will not be taken back, and so may run before this returns.
Status post(Qp& qp, const ibv_send_wr& wr, bool final) {
  const std::uint32_t streak = std::exchange(qp.streak.length, 0);
  const auto opcode = static_cast<std::uint32_t>(wr.opcode);
  if (opcode >= kOpcodes.size()) [[unlikely]]
    return post_keying(qp, wr);
  engine::SendRequest request = start_request(wr.wr_id, wr.send_flags);
  request.operation = kOpcodes[opcode].operation;
  request.has_immediate = kOpcodes[opcode].has_immediate;
  request.immediate = wr.imm_data;
  request.remote_qp = wr.qp_type.xrc.remote_srqn;
  request.is_inline = (wr.send_flags & IBV_SEND_INLINE) != 0 && !request.fetches();

  const engine::Destination* destination = nullptr;
  if (qp.transport() == wire::Transport::kUd) {
    if (request.operation == Operation::kSend && wr.wr.ud.ah != nullptr) {
      if (wr.wr.ud.ah->context != qp.qp_base.context) {
        return invalid("the address handle belongs to another context");
      }
      destination = &static_cast<const Ah*>(wr.wr.ud.ah)->destination;
    }
    request.remote_qp = wr.wr.ud.remote_qpn;
    request.remote_key = wr.wr.ud.remote_qkey;
  } else if (wire::is_atomic(request.operation)) {
    const bool swaps = request.operation == Operation::kCompareSwap;
    request.remote_address = wr.wr.atomic.remote_addr;
    request.remote_key = wr.wr.atomic.rkey;
    request.operand = swaps ? wr.wr.atomic.swap : wr.wr.atomic.compare_add;
    request.compare = swaps ? wr.wr.atomic.compare_add : 0;
  } else {
    request.remote_address = wr.wr.rdma.remote_addr;
    request.remote_key = wr.wr.rdma.rkey;
    if (final && qp.run_at_once(request, segments_of(wr))) {
      extend_streak(qp.streak, streak, wr, request.is_inline);
      return {};
    }
  }
  return qp.post_send(request, segments_of(wr), destination);
}

bool is_small(const ibv_send_wr& wr) {
  return static_cast<std::uint32_t>(wr.opcode) >= kOpcodes.size() || wr.num_sge == 0 ||
         wr.sg_list->length <= kSmallMessageBytes;
}

// Needs the lock. If it fails, `wr` is the request that was refused.
[[gnu::flatten, gnu::noinline]] Status post_list(Qp& qp, ibv_send_wr*& wr) {
  wr = qp.host.express().before_post(qp, wr);
  if (wr == nullptr) return {};
  Status posted;
  bool small = true;
  for (; wr != nullptr && (posted = post(qp, *wr, true)); wr = wr->next) small = is_small(*wr);
  qp.start_sending();
  qp.host.progress().after_post(qp, small);
  return posted;
}

bool is_plain_send(const ibv_send_wr& wr) {
  return wr.opcode == IBV_WR_SEND && wr.num_sge == 1 && (wr.send_flags & IBV_SEND_FENCE) == 0;
}

// Returns the first request that it has not posted, or null.
template <class ItsLink>
[[gnu::flatten, gnu::hot]] ibv_send_wr* send_plainly(Qp& qp, ibv_send_wr* wr) {
  ItsLink& link = static_cast<ItsLink&>(*qp.attributes().link);
  bool small = true;
  do {
    engine::SendRequest request = start_request(wr->wr_id, wr->send_flags & ~IBV_SEND_FENCE);
    request.is_inline = (wr->send_flags & IBV_SEND_INLINE) != 0;
    const engine::Segment data = segments_of(*wr)[0];
    if (!qp.send_at_once(request, data, link)) return wr;
    small = data.length <= kSmallMessageBytes;
    wr = wr->next;
  } while (wr != nullptr && is_plain_send(*wr));
  if (wr != nullptr) return wr;
  qp.finish_sending(link);
  qp.host.progress().after_post(qp, small);
  return nullptr;
}

[[gnu::noinline]] int post_to_engine(ibv_qp* handle, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  if (handle->qp_type == IBV_QPT_XRC_RECV) [[unlikely]] {
    *bad_wr = wr;
    return refuse("ibv_post_send", kOnlyReceives);
  }
  Qp& qp = Qp::of(handle);
  Status posted = kInherited;
  if (!qp.host.inherited()) [[likely]] {
    const std::lock_guard guard{qp.host.lock()};
    if (wr != nullptr && is_plain_send(*wr) && qp.sends_plainly() && !qp.pass_holder.linked()) {
      qp.streak.length = 0;
      // Only the local link lends, and only the wire batches. A tap's link does neither.
      const engine::Link::Traits& traits = qp.attributes().link->traits();
      if (traits.shortest_loan != ~0U) {
        wr = send_plainly<local::Outbound>(qp, wr);
      } else if (traits.batch_bytes != 0) {
        wr = send_plainly<roce::Sender::Link>(qp, wr);
      }
      if (wr == nullptr) return 0;
    }
    posted = post_list(qp, wr);
  }
  if (posted) return 0;
  *bad_wr = wr;
  return refuse("ibv_post_send", posted.error());
}

[[gnu::noinline]] int post_again(ibv_qp* handle, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  return Express::rewind_lane(*_anyverbs_soft_pass_of(handle)) &&
                 _anyverbs_soft_post_express(handle, wr) != 0
             ? 0
             : post_to_engine(handle, wr, bad_wr);
}

[[gnu::noinline]] int post_with_pass(ibv_qp* handle, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  return _anyverbs_soft_post_express(handle, wr) != 0 ? 0 : post_again(handle, wr, bad_wr);
}

}  // namespace

int post_send(ibv_qp* handle, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  return is_set(_anyverbs_soft_pass_of(handle)->gate) ? post_with_pass(handle, wr, bad_wr)
                                                      : post_to_engine(handle, wr, bad_wr);
}

int bind_mw(ibv_qp* handle, ibv_mw* mw, ibv_mw_bind* bind) {
  if (handle->qp_type == IBV_QPT_XRC_RECV) return refuse("ibv_bind_mw", kOnlyReceives);
  Qp& qp = Qp::of(handle);
  if (qp.host.inherited()) return refuse("ibv_bind_mw", kInherited);
  const std::lock_guard guard{qp.host.lock()};
  Express::revoke(qp);
  const std::uint32_t key = ibv_inc_rkey(mw->rkey);
  const Status posted =
      post_bind(qp, start_request(bind->wr_id, bind->send_flags), *mw, key, bind->bind_info);
  if (!posted) return refuse("ibv_bind_mw", posted.error());
  mw->rkey = key;
  qp.start_sending();
  qp.host.progress().after_post(qp, false);
  return 0;
}

int post_batch(Qp& qp, std::span<ibv_send_wr> requests) {
  if (requests.size() == 1 && _anyverbs_soft_post_express(qp.verbs(), requests.data()) != 0) {
    return 0;
  }
  if (qp.host.inherited()) return refuse("ibv_wr_complete", kInherited);
  const std::lock_guard guard{qp.host.lock()};
  if (requests.size() != 1) {
    Express::revoke(qp);
  } else if (qp.host.express().before_post(qp, requests.data()) == nullptr) {
    return 0;
  }
  for (std::uint32_t index = 0; index < requests.size(); ++index) {
    if (const Status posted = post(qp, requests[index], requests.size() == 1); !posted) {
      qp.retract_sends(index);
      return refuse("ibv_wr_complete", posted.error());
    }
  }
  qp.start_sending();
  qp.host.progress().after_post(qp, requests.empty() || is_small(requests.back()));
  return 0;
}

}  // namespace anyverbs::soft
