// Owners for what Windows, verbs and rdmacm hand out.
#pragma once

#include <rdma/rdma_cma.h>
#include <windows.h>

#include <memory>

namespace anyverbs::frontend {

struct Dispose {
  void operator()(HANDLE object) const { CloseHandle(object); }
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const { ibv_dealloc_pd(domain); }
  void operator()(ibv_comp_channel* channel) const { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* queue) const { ibv_destroy_cq(queue); }
  void operator()(ibv_srq* queue) const { ibv_destroy_srq(queue); }
  void operator()(ibv_qp* pair) const { ibv_destroy_qp(pair); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(ibv_mw* window) const { ibv_dealloc_mw(window); }
  void operator()(ibv_ah* address) const { ibv_destroy_ah(address); }
  void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  void operator()(rdma_event_channel* channel) const { rdma_destroy_event_channel(channel); }
  void operator()(rdma_cm_id* id) const { rdma_destroy_id(id); }
};

template <class Thing>
using Owned = std::unique_ptr<Thing, Dispose>;

using Handle = Owned<void>;

// For the calls that fail with INVALID_HANDLE_VALUE instead of null.
inline Handle own_file(HANDLE file) {
  return Handle{file == INVALID_HANDLE_VALUE ? nullptr : file};
}

}  // namespace anyverbs::frontend
