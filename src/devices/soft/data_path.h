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
// Posts all of them or none. Returns an errno value.
int post_batch(Qp& qp, std::span<ibv_send_wr> requests);
// Logs why `call` failed, and returns the errno value.
[[gnu::cold, gnu::noinline]] int refuse(const char* call, Error error);

// extended_post.cpp and extended_poll.cpp
Status install_extended_posting(Qp& qp, std::uint64_t operations);
void install_extended_polling(Cq& cq);

// Moves packets if the queue is empty. Needs the lock.
inline void prepare_to_harvest(Cq& cq) {
  if (cq.empty() && !Express::empty_lane(cq)) {
    cq.host.progress().poll(cq);
  } else {
    cq.host.progress().after_harvest();
  }
}

}  // namespace anyverbs::soft
