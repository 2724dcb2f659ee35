#include "soft/express.h"

#include <algorithm>
#include <new>

#include "os/guarded_memory.h"
#include "os/thread.h"
#include "soft/local/outbound.h"

namespace anyverbs::soft {
namespace {

using Pass = _anyverbs_soft_pass;

constexpr std::uint32_t kLaneEntries = 256;

class InGate {
 public:
  explicit InGate(const Cq& cq) : gate_{cq.gate} {
    for (int spins = 0; _anyverbs_soft_enter(gate_) == 0; ++spins) {
      spins < 64 ? os::relax() : os::yield();
    }
  }
  InGate(const InGate&) = delete;
  InGate& operator=(const InGate&) = delete;
  ~InGate() { _anyverbs_soft_leave(gate_); }

 private:
  std::uint32_t* gate_;
};

std::byte* at(std::uintptr_t address) { return reinterpret_cast<std::byte*>(address); }

int write_mapped(std::uintptr_t remote, std::uintptr_t local, std::size_t length, const Pass*) {
  return os::guarded_copy_tail_last(at(remote), at(local), length) ? 1 : 0;
}

int read_mapped(std::uintptr_t remote, std::uintptr_t local, std::size_t length, const Pass*) {
  return os::guarded_copy(at(local), at(remote), length) ? 1 : 0;
}

template <bool kWrites>
int copy_in_kernel(std::uintptr_t remote, std::uintptr_t local, std::size_t length,
                   const Pass* pass) {
  using os::PeerMemory;
  const auto& peer = *static_cast<const PeerMemory*>(pass->peer);
  const PeerMemory::Piece piece{at(local), length};
  const PeerMemory::Copied copied =
      kWrites ? peer.write({&piece, 1}, remote, length) : peer.read(remote, length, {&piece, 1});
  return copied == PeerMemory::Copied::kYes ? 1 : 0;
}

void allow_remote(Pass& pass, const local::Passage& passage, std::uint32_t max_inline_bytes) {
  const bool mapped = passage.peer == nullptr;
  pass.remote = passage.range;
  pass.revocations = passage.revocations;
  pass.lifeline = passage.lifeline;
  pass.peer = passage.peer;
  pass.write_remote = mapped ? write_mapped : copy_in_kernel<true>;
  pass.read_remote = mapped ? read_mapped : copy_in_kernel<false>;

  const auto longest = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(passage.range.length, engine::kShortcutPartBytes));
  pass.longest_write = passage.writable ? longest : 0;
  pass.longest_read = passage.readable ? longest : 0;
  pass.longest_inline = std::min(pass.longest_write, max_inline_bytes);
  pass.word_length = mapped && pass.longest_inline >= 8 ? 8 : ~std::uint64_t{0};
}

// Inline requests need no key, so `key` may be none.
void allow_local(Pass& pass, const engine::Regions& regions, std::uint32_t key,
                 engine::Domain domain) {
  const engine::Region* const region = regions.find(key);
  const auto longest = [&](engine::Access access, std::uint32_t limit) -> std::uint32_t {
    if (region == nullptr || failed(regions.check({region->grant.start, 0, key}, domain, access))) {
      return 0;
    }
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(limit, region->grant.length));
  };
  pass.longest_write = longest(engine::kLocalRead, pass.longest_write);
  pass.longest_read = longest(engine::kLocalRead | engine::kLocalWrite, pass.longest_read);
  if (region == nullptr) return;
  pass.local = {region->grant.start, region->grant.length,
                reinterpret_cast<std::uintptr_t>(region->base), key};
}

// Needs the gate.
void move_completions(Cq& cq) {
  _anyverbs_soft_lane& lane = cq.lane;
  cq.set_shared(false);
  for (const _anyverbs_soft_done& done : std::span{lane.oldest, lane.next}) {
    Qp::of(*done.pass)
        .complete_for_host(done.wr_id, static_cast<engine::Completed>(done.opcode), done.length);
  }
  cq.set_shared(!cq.pass_holders.empty());
  lane.oldest = lane.next = lane.start;
  lane.end = lane.start + std::min(kLaneEntries, cq.room_to_share());
  std::atomic_ref{lane.behind}.store(cq.empty() ? 0 : 1, std::memory_order_relaxed);
  std::atomic_ref{lane.gate}.store(nullptr, std::memory_order_relaxed);
}

}  // namespace

// A queue keeps its gate for good, since a thread may have read a pass's just before it was closed.
bool Express::provide_lane(Cq& cq) {
  if (cq.gate != nullptr) return true;
  cq.lane_entries.reset(new (std::nothrow) _anyverbs_soft_done[kLaneEntries]);
  if (!cq.lane_entries) return false;
  cq.lane.start = cq.lane.oldest = cq.lane.next = cq.lane_entries.get();
  cq.gate_number = lanes_++ % local::Directory::kGates;
  cq.gate = &publisher_.directory().gates[cq.gate_number].count;
  return true;
}

[[gnu::noinline]] ibv_send_wr* Express::open_for(Qp& qp, ibv_send_wr* wr) {
  if (open(qp)) wr = _anyverbs_soft_post_express(qp.verbs(), wr);
  if (wr != nullptr) revoke(qp);
  return wr;
}

bool Express::open(Qp& qp) {
  Cq& cq = Cq::of(qp.qp_base.send_cq);
  if (cq.room_to_share() == 0 || qp.send_queue_is_full() || !provide_lane(cq)) return false;
  const engine::QpAttributes& path = qp.attributes();
  const std::optional<local::Passage> passage =
      static_cast<local::Outbound*>(path.link)->find_passage(
          {wire::Operation::kWrite, qp.number(), path.remote_qp, qp.streak.target, path.path_mtu},
          cq.gate_number);
  if (!passage) return false;

  holders_.push(qp.pass_holder);
  cq.pass_holders.push(qp.lane_user);
  const InGate in_gate{cq};
  move_completions(cq);
  Pass& pass = qp.pass;
  pass.room = qp.send_queue_room();
  pass.implied_flags = qp.setup().signal_all ? IBV_SEND_SIGNALED : 0;
  pass.qp_num = qp.number();
  pass.lane = &cq.lane;
  allow_remote(pass, *passage, qp.setup().sends.max_inline_bytes);
  allow_local(pass, engine_.regions(), qp.streak.local_key, qp.setup().domain);
  std::atomic_ref{pass.gate}.store(cq.gate, std::memory_order_release);
  return true;
}

[[gnu::noinline]] void Express::close(Qp& qp) {
  Pass& pass = qp.pass;
  Cq& cq = Cq::of(qp.qp_base.send_cq);
  // First, so that a thread which keeps posting lets go of the gate.
  std::atomic_ref{pass.gate}.store(nullptr, std::memory_order_relaxed);
  qp.pass_holder.unlink();
  qp.lane_user.unlink();
  const InGate in_gate{cq};
  pass.room = 0;
  move_completions(cq);
  qp.count_for_host(
      pass.peer == nullptr ? engine::Shortcut::kMapped : engine::Shortcut::kKernelCopy,
      std::exchange(pass.operations, 0), std::exchange(pass.bytes, 0));
}

[[gnu::noinline]] void Express::take_over_lane(Cq& cq) {
  const InGate in_gate{cq};
  move_completions(cq);
}

void Express::revoke(Qp& qp) {
  if (qp.pass_holder.linked()) close(qp);
  qp.streak.length = 0;
}

void Express::revoke(Cq& cq) {
  while (Qp* const qp = cq.pass_holders.front()) revoke(*qp);
}

void Express::revoke_all() {
  while (Qp* const qp = holders_.front()) revoke(*qp);
}

}  // namespace anyverbs::soft
