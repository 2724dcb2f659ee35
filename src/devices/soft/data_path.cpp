// Posting receives, and polling.
#include "soft/data_path.h"

#include <cerrno>
#include <mutex>

#include "support/caller_errno.h"
#include "support/failure.h"

namespace anyverbs::soft {
namespace {

template <class PostOne>
int post_receives(const char* call, Host& host, ibv_recv_wr* wr, ibv_recv_wr** bad_wr,
                  PostOne post_one) {
  Status posted = kInherited;
  if (!host.inherited()) [[likely]] {
    const std::lock_guard guard{host.lock()};
    for (posted = {}; wr != nullptr && (posted = post_one(*wr));) wr = wr->next;
  }
  if (posted) return 0;
  *bad_wr = wr;
  return refuse(call, posted.error());
}

int post_recv(ibv_qp* handle, ibv_recv_wr* first, ibv_recv_wr** bad_wr) {
  if (handle->qp_type == IBV_QPT_XRC_RECV) [[unlikely]] {
    *bad_wr = first;
    return refuse("ibv_post_recv", kOnlyReceives);
  }
  Qp& qp = Qp::of(handle);
  return post_receives("ibv_post_recv", qp.host, first, bad_wr, [&](const ibv_recv_wr& wr) {
    return qp.post_receive(wr.wr_id, segments_of(wr));
  });
}

int post_srq_recv(ibv_srq* handle, ibv_recv_wr* first, ibv_recv_wr** bad_wr) {
  Srq& srq = *static_cast<Srq*>(handle);
  return post_receives("ibv_post_srq_recv", srq.host, first, bad_wr,
                       [&](const ibv_recv_wr& wr) { return srq.post(wr.wr_id, segments_of(wr)); });
}

static_assert(engine::Completion::kHasGrh == IBV_WC_GRH &&
              engine::Completion::kHasImmediate == IBV_WC_WITH_IMM &&
              engine::Completion::kInvalidated == IBV_WC_WITH_INV);

void translate(const engine::Completion& completion, ibv_wc& wc) {
  wc = {};
  wc.wr_id = completion.id;
  wc.status = static_cast<ibv_wc_status>(completion.outcome);
  wc.opcode = static_cast<ibv_wc_opcode>(completion.what);
  wc.byte_len = completion.length;
  wc.imm_data = completion.immediate;
  wc.qp_num = completion.qp_number;
  wc.src_qp = completion.source_qp;
  wc.wc_flags = completion.flags;
  wc.sl = static_cast<std::uint8_t>(completion.network);
}

// After a system call every return is mispredicted, so the way to it is one function.
[[gnu::flatten, gnu::hot, gnu::noinline]] int poll_engine(ibv_cq* handle, int room,
                                                          ibv_wc* completions) {
  Cq& cq = Cq::of(handle);
  Host& host = cq.host;
  if (host.inherited()) [[unlikely]]
    return -refuse("ibv_poll_cq", kInherited);

  int count = 0;
  {
    const std::lock_guard guard{host.lock()};
    prepare_to_harvest(cq);
    do {
      for (; count < room && !cq.empty(); cq.pop()) translate(cq.front(), completions[count++]);
    } while (count < room && Express::empty_lane(cq));
    Express::after_harvest(cq);
  }
  if (count == 0) host.lock().give_way();
  return count;
}

[[gnu::noinline]] int poll_with_lane(ibv_cq* handle, int room, ibv_wc* completions) {
  const int count = _anyverbs_soft_poll_express(handle, room, completions);
  return count != 0 ? count : poll_engine(handle, room, completions);
}

int poll_cq(ibv_cq* handle, int room, ibv_wc* completions) {
  return is_set(Cq::of(handle).lane.gate) ? poll_with_lane(handle, room, completions)
                                          : poll_engine(handle, room, completions);
}

int req_notify_cq(ibv_cq* handle, int solicited_only) {
  Cq& cq = Cq::of(handle);
  if (cq.host.inherited()) return refuse("ibv_req_notify_cq", kInherited);
  const std::lock_guard guard{cq.host.lock()};
  Express::revoke(cq);
  cq.arm(solicited_only != 0);
  if (cq.channel != nullptr) cq.host.progress().expect_events();
  return 0;
}

}  // namespace

int refuse(const char* call, Error error) {
  if (error.code != Errc::kNoMemory) return report_failure(call, error);
  // Many programs post until the queue is full.
  log(LogLevel::kDebug, "%s: %s", call, error.reason);
  return set_errno(ENOMEM);
}

void install_data_path(ibv_context_ops& operations) {
  operations.bind_mw = bind_mw;
  operations.post_send = post_send;
  operations.post_recv = post_recv;
  operations.post_srq_recv = post_srq_recv;
  operations.poll_cq = poll_cq;
  operations.req_notify_cq = req_notify_cq;
}

}  // namespace anyverbs::soft
