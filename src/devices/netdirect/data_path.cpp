// The rest of what <anyverbs/direct/netdirect.h> begins. A good request that is only unusual still
// takes no lock.
#include "netdirect/data_path.h"

#include <algorithm>
#include <cerrno>
#include <new>

#include "netdirect/qp.h"
#include "netdirect/request.h"
#include "netdirect/srq.h"
#include "os/clock.h"
#include "support/caller_errno.h"
#include "support/failure.h"
#include "support/log.h"

namespace anyverbs::netdirect {
namespace {

[[gnu::noinline, gnu::cold]] int refuse(const char* call, Error error) {
  if (error.code == Errc::kNoMemory) {
    // Many programs post until the queue is full.
    log(LogLevel::kDebug, "%s: %s", call, error.reason);
    return set_errno(ENOMEM);
  }
  if (error.code != Errc::kUnsupported) return report_failure(call, error);
  // Unlike one that is tried at set-up, a refused request is something that the program needed.
  log(LogLevel::kWarn, "%s: %s", call, error.reason);
  return set_errno(EOPNOTSUPP);
}

int with_lock(const char* call, auto work) try {
  const Locked locked;
  const Status done = work();
  return done ? 0 : refuse(call, done.error());
} catch (const std::bad_alloc&) {
  return refuse(call, kOutOfMemory);
}

template <class Request>
constexpr const char* kCall =
    std::is_same_v<Request, ibv_send_wr> ? "ibv_post_send" : "ibv_post_recv";

// `tried` is what the provider has said to the first request.
template <class Request>
[[gnu::noinline]] int post_with_lock(Qp& qp, Request* request, Request** bad, HRESULT tried) {
  const int error = tried == ND_NO_MORE_ENTRIES
                        ? refuse(kCall<Request>, {Errc::kNoMemory, "the queue is full"})
                        : with_lock(kCall<Request>, [&] {
                            Status posted;
                            while (request != nullptr && (posted = qp.post(*request)))
                              request = request->next;
                            return posted;
                          });
  if (error != 0) *bad = request;
  return error;
}

[[gnu::noinline, gnu::cold]] void flush_again(Qp& qp) {
  const Locked locked;
  if (qp.state == IBV_QPS_ERR) qp.flush();
}

constexpr HRESULT kNotTried = _ANYVERBS_ND_NOT_TRIED;

template <class Request>
_anyverbs_nd_pair* open_queue(const Qp& qp) {
  _anyverbs_nd_pair* const& queue =
      std::is_same_v<Request, ibv_send_wr> ? qp.direct().sender : qp.direct().receiver;
  return _ANYVERBS_ND_LOAD(_anyverbs_nd_pair*, queue);
}

// These also take a request that has no segment, an empty one, or a key that is not at home.
HRESULT try_directly(const Qp& qp, _anyverbs_nd_pair* sender, const ibv_send_wr& request) {
  if (segments_of(request).size() > qp.direct().capacity.max_send_sge ||
      !is_plain(request.opcode) || !qp.has_good_keys(request)) {
    return kNotTried;
  }
  return issue(*reinterpret_cast<IND2QueuePair*>(sender), to_context(request.wr_id), request,
               _anyverbs_nd_flags(&qp.direct(), request.send_flags));
}

HRESULT try_directly(const Qp& qp, _anyverbs_nd_pair* receiver, const ibv_recv_wr& request) {
  if (segments_of(request).size() > qp.direct().capacity.max_recv_sge ||
      !qp.has_good_keys(request)) {
    return kNotTried;
  }
  return receiver->calls->receive(receiver, request.wr_id, request.sg_list, request.num_sge);
}

template <class Request>
[[gnu::flatten]] int resume_post(ibv_qp* handle, Request* request, Request** bad,
                                 std::int32_t status) {
  Qp& qp = *static_cast<Qp*>(handle);
  for (; request != nullptr; request = request->next, status = kNotTried) {
    _anyverbs_nd_pair* const open = open_queue<Request>(qp);
    if (status == kNotTried && open != nullptr) status = try_directly(qp, open, *request);
    if (status != ND_SUCCESS) return post_with_lock(qp, request, bad, status);
    if (open_queue<Request>(qp) == nullptr) flush_again(qp);
  }
  return 0;
}

[[gnu::flatten]] int post_shared(ibv_srq* handle, ibv_recv_wr* request, ibv_recv_wr** bad) {
  for (; request != nullptr; request = request->next) {
    if (const Status posted = static_cast<Srq*>(handle)->post(*request); !posted) [[unlikely]] {
      *bad = request;
      return refuse("ibv_post_srq_recv", posted.error());
    }
  }
  return 0;
}

int post_shared_with_lock(ibv_srq* handle, ibv_recv_wr* request, ibv_recv_wr** bad) {
  const int error = with_lock("ibv_post_srq_recv", [&] {
    Status posted;
    while (request != nullptr && (posted = static_cast<Srq*>(handle)->post_and_collect(*request))) {
      request = request->next;
    }
    return posted;
  });
  if (error != 0) *bad = request;
  return error;
}

// The program needs the key at once, and only a connected queue pair can bind.
int bind_window(ibv_qp* handle, ibv_mw* window, ibv_mw_bind* request) {
  constexpr std::uint64_t kPatience = 3000 * kMillisecond;
  Qp& qp = *static_cast<Qp*>(handle);
  const auto is_connecting = [&] {
    const Locked locked;
    return qp.is_connecting();
  };
  for (const std::uint64_t start = os::now(); is_connecting() && os::now() - start < kPatience;) {
    Sleep(1);
  }
  return with_lock("ibv_bind_mw", [&] { return qp.bind(*static_cast<Mw*>(window), *request); });
}

// Returns how many completions the result makes.
[[gnu::noinline, gnu::cold]] int interpret_with_lock(Cq& cq, const DirectResult& result,
                                                     ibv_wc& completion) {
  bool seen = true;
  with_lock("ibv_poll_cq", [&] {
    seen = cq.interpret(result, completion);
    return Status{};
  });
  return seen ? 1 : 0;
}

// Returns how many completions they make.
int interpret(Cq& cq, std::span<const DirectResult> results, ibv_wc* completions) {
  int filled = 0;
  for (const DirectResult& result : results) {
    if (_anyverbs_nd_is_plain(cq.direct().tags, &result)) [[likely]] {
      _anyverbs_nd_translate(&result, &completions[filled++]);
    } else {
      filled += interpret_with_lock(cq, result, completions[filled]);
    }
  }
  return filled;
}

// Fills the room unless the provider runs out: programs take fewer to mean that none is left.
int resume_poll(ibv_cq* handle, int room, ibv_wc* completions, const DirectResult* next,
                const DirectResult* end) {
  Cq& cq = Cq::of(handle);
  int filled = interpret(cq, {next, end}, completions);
  // Ours follow all that the provider had when they were made.
  const std::size_t due = cq.kept();
  for (Cq::Batch batch; filled < room;) {
    const int asked = std::min(room - filled, Cq::kBatch);
    const std::span<const DirectResult> results = cq.results(batch, asked);
    filled += interpret(cq, results, completions + filled);
    if (std::cmp_less(results.size(), asked)) break;
  }
  if (due == 0 || filled >= room) return filled;
  const Locked locked;
  return filled + cq.take(completions + filled, std::min<std::size_t>(room - filled, due));
}

// With an extension, no poll takes a result without the lock.
int poll_with_lock(ibv_cq* handle, int room, ibv_wc* completions, const DirectResult* /*next*/,
                   const DirectResult* /*end*/) {
  Cq& cq = Cq::of(handle);
  int count = 0;
  const int error = with_lock("ibv_poll_cq", [&] {
    if (std::cmp_less(cq.kept(), room)) {
      cq.collect();
      cq.adapter().advance_watched();
    }
    count = cq.take(completions, std::max(room, 0));
    return Status{};
  });
  if (count == 0) the_lock.give_way();
  return error != 0 ? -error : count;
}

[[gnu::flatten]] int post_send(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** bad) {
  return _anyverbs_netdirect_post_send(qp, request, bad);
}

[[gnu::flatten]] int post_receive(ibv_qp* qp, ibv_recv_wr* request, ibv_recv_wr** bad) {
  return _anyverbs_netdirect_post_recv(qp, request, bad);
}

[[gnu::flatten]] int poll(ibv_cq* cq, int room, ibv_wc* completions) {
  return _anyverbs_netdirect_poll_cq(cq, room, completions);
}

int request_notice(ibv_cq* handle, int solicited_only) {
  return with_lock("ibv_req_notify_cq", [&] {
    Cq::of(handle).arm(solicited_only != 0);
    return Status{};
  });
}

}  // namespace

void install_data_path(ibv_context_ops& operations) {
  operations.post_send = post_send;
  operations.post_recv = post_receive;
  operations.post_srq_recv = Extension::wanted() ? post_shared_with_lock : post_shared;
  operations.bind_mw = bind_window;
  operations.poll_cq = poll;
  operations.req_notify_cq = request_notice;
}

void install_resumption(_anyverbs_nd_qp& qp) {
  qp.resume_send = resume_post<ibv_send_wr>;
  qp.resume_recv = resume_post<ibv_recv_wr>;
}

void install_resumption(_anyverbs_nd_cq& cq) {
  cq.resume_poll = Extension::wanted() ? poll_with_lock : resume_poll;
}

}  // namespace anyverbs::netdirect
