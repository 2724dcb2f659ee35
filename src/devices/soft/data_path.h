// Post and poll, which programs call straight through function tables.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>

#include "soft/host.h"
#include "soft/objects.h"

namespace anyverbs::soft {

// data_path.cpp
void install_data_path(ibv_context_ops& operations);
// Logs why `call` failed, and returns the errno value.
[[gnu::cold, gnu::noinline]] int refuse(const char* call, Error error);

// post_sends.cpp
int post_send(ibv_qp* handle, ibv_send_wr* wr, ibv_send_wr** bad_wr);
int bind_mw(ibv_qp* handle, ibv_mw* mw, ibv_mw_bind* bind);
// Posts all of them or none. Returns an errno value.
int post_batch(Qp& qp, std::span<ibv_send_wr> requests);

// extended_post.cpp and extended_poll.cpp
Status install_extended_posting(Qp& qp, std::uint64_t operations);
void install_extended_polling(Cq& cq);

inline constexpr Error kOnlyReceives = invalid("an XRC receive queue pair has no queues");

// Testing it apart spares the other path this one's saving of registers.
inline bool is_set(std::uint32_t*& gate) {
  return std::atomic_ref{gate}.load(std::memory_order_relaxed) != nullptr;
}

template <class Request>
engine::SegmentList segments_of(const Request& request) {
  return {request.sg_list, static_cast<std::uint32_t>(request.num_sge)};
}

// Moves packets if the queue is empty. Needs the lock.
inline void prepare_to_harvest(Cq& cq) {
  if (cq.empty() && !Express::empty_lane(cq)) {
    cq.host.progress().poll(cq);
  } else {
    cq.host.progress().after_harvest();
  }
}

}  // namespace anyverbs::soft
