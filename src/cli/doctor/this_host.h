// What a doctor can find out without a peer.
#pragma once

#include <rdma/rdma_cma.h>

#include <memory>

#include "findings.h"

namespace anyverbs::cli::doctor {

// Call it before any verbs call.
void check_kernel_copy(Findings& findings);
void check_devices(Findings& findings);
void check_buffers(Findings& findings);

// Has the RoCEv2 port open for as long as it lasts, as a listening program would.
class OpenPort {
 public:
  explicit OpenPort(Findings& findings);
  bool usable() const { return usable_; }

 private:
  std::unique_ptr<rdma_cm_id, decltype(&rdma_destroy_id)> listener_{nullptr, rdma_destroy_id};
  bool usable_ = false;
};

}  // namespace anyverbs::cli::doctor
