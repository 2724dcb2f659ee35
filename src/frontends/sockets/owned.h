// Verbs' and librdmacm's objects, with owners.
#pragma once

#include <rdma/rdma_cma.h>

#include <memory>

namespace anyverbs::sockets {

struct Destroy {
  void operator()(ibv_ah* handle) const { ibv_destroy_ah(handle); }
  void operator()(ibv_comp_channel* channel) const { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* cq) const { ibv_destroy_cq(cq); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(rdma_cm_id* id) const { rdma_destroy_id(id); }
  void operator()(rdma_event_channel* channel) const { rdma_destroy_event_channel(channel); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Destroy>;

}  // namespace anyverbs::sockets
