// Gives out and takes back the passes of anyverbs/direct/soft.h, which describes them.
//
// Whatever the engine has in a completion queue is older than what is in its lane: before it adds
// a completion, the lane's move over. Every call but one needs the host's lock, and none waits for
// anything while it holds a gate.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/list.h"
#include "soft/local/publisher.h"
#include "soft/objects.h"

namespace anyverbs::soft {

class Express {
 public:
  Express(local::Publisher& publisher, engine::Engine& engine)
      : publisher_{publisher}, engine_{engine} {}

  // Before requests go to the engine. Returns the first that a pass has not finished, or null.
  // A pass opens only now, because a shallow queue has no room until its completions are polled.
  ibv_send_wr* before_post(Qp& qp, ibv_send_wr* wr) {
    if (qp.pass_holder.linked() || qp.streak.length >= kStreakForAPass) [[unlikely]]
      return run_or_close(qp, wr);
    return wr;
  }

  // Needs no lock. A lane that is never polled dry comes to its end; true if it has room again.
  static bool rewind_lane(_anyverbs_soft_pass& pass);

  // Each leaves the engine with all that the passes did.
  static void revoke(Qp& qp);
  static void revoke(Cq& cq);
  void revoke_all();
  // For a queue that is being destroyed.
  void forget(const Cq& cq);

  // Moves the lane's completions to the engine's queue. False if it had none.
  static bool empty_lane(Cq& cq) {
    if (std::atomic_ref{cq.lane.gate}.load(std::memory_order_relaxed) == nullptr) return false;
    take_over_lane(cq);
    return true;
  }
  static void before_completion(Cq& cq) {
    empty_lane(cq);
    std::atomic_ref{cq.lane.behind}.store(1, std::memory_order_relaxed);
  }
  static void after_harvest(Cq& cq) {
    if (cq.lane.behind != 0 && cq.empty()) [[unlikely]]
      std::atomic_ref{cq.lane.behind}.store(0, std::memory_order_release);
  }

 private:
  // Opening and closing cost what a few requests do.
  static constexpr std::uint32_t kStreakForAPass = 8;

  class InGate;

  ibv_send_wr* run_or_close(Qp& qp, ibv_send_wr* wr);
  bool open(Qp& qp);
  bool provide_lane(Cq& cq);
  static void close(Qp& qp, const InGate& in_gate);
  static void take_over_lane(Cq& cq);

  local::Publisher& publisher_;
  engine::Engine& engine_;
  List<Qp> holders_;
  std::array<std::uint32_t, local::Directory::kGates> lanes_at_gate_{};
};

}  // namespace anyverbs::soft
