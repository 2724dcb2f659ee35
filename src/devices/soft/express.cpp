#include "soft/express.h"

#include <anyverbs/direct/start.h>

#include <algorithm>
#include <new>

#include "os/guarded_memory.h"
#include "os/thread.h"
#include "soft/host.h"
#include "soft/local/outbound.h"

namespace anyverbs::soft {
namespace {

using Pass = _anyverbs_soft_pass;

constexpr std::uint32_t kLaneEntries = 256;

// Direct builds have these compiled in. If one changes, so must the number.
static_assert(_ANYVERBS_DIRECT_LAYOUT == 1 && sizeof(Pass) == 184 &&
              sizeof(_anyverbs_soft_lane) == 48 && sizeof(_anyverbs_soft_done) == 24);

void show_gate(Qp& qp, std::uint32_t* gate) {
  std::atomic_ref{qp.pass.gate}.store(gate, std::memory_order_release);
}

Cq& send_cq_of(const Qp& qp) { return Cq::of(qp.qp_base.send_cq); }

local::Outbound& link_of(const Qp& qp) {
  return static_cast<local::Outbound&>(*qp.attributes().link);
}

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
bool rewind(_anyverbs_soft_lane& lane) {
  if (lane.oldest == lane.start) return false;
  lane.next = std::copy(lane.oldest, lane.next, lane.start);
  lane.oldest = lane.start;
  return true;
}

// Needs the gate. What has been polled from the engine's queue has made room too.
void recount_room(Qp& qp, Cq& cq) {
  _anyverbs_soft_lane& lane = cq.lane;
  const auto in_lane =
      std::ranges::count(lane.oldest, lane.next, &qp.pass, &_anyverbs_soft_done::pass);
  qp.pass.room = qp.send_queue_room() - static_cast<std::uint32_t>(in_lane);
  lane.end = lane.start + std::min(kLaneEntries, cq.room_to_share());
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

// A thread that keeps posting holds the gate nearly all the time, and we hold the host's lock. So
// while we wait, the passes are hidden, which sends their threads to that lock.
class Express::InGate {
 public:
  explicit InGate(const Cq& cq) : cq_{cq}, waited_{_anyverbs_soft_enter(cq.gate) == 0} {
    if (!waited_) return;
    show_to_holders(nullptr);
    for (int spins = 0; _anyverbs_soft_enter(cq.gate) == 0; ++spins) {
      spins < 64 ? os::relax() : os::yield();
    }
  }
  InGate(const InGate&) = delete;
  InGate& operator=(const InGate&) = delete;
  ~InGate() {
    _anyverbs_soft_leave(cq_.gate);
    if (waited_) show_to_holders(cq_.gate);
  }

 private:
  void show_to_holders(std::uint32_t* gate) const {
    cq_.host.express().holders_.for_each([&](Qp& qp) {
      if (send_cq_of(qp).gate == cq_.gate) show_gate(qp, gate);
    });
  }

  const Cq& cq_;
  const bool waited_;
};

// A queue keeps its gate for good, since a thread may have read a pass's just before it was closed.
bool Express::provide_lane(Cq& cq) {
  if (cq.gate != nullptr) return true;
  cq.lane_entries.reset(new (std::nothrow) _anyverbs_soft_done[kLaneEntries]);
  if (!cq.lane_entries) return false;
  cq.lane.start = cq.lane.oldest = cq.lane.next = cq.lane_entries.get();
  cq.gate_number =
      static_cast<std::uint32_t>(std::ranges::min_element(lanes_at_gate_) - lanes_at_gate_.begin());
  ++lanes_at_gate_[cq.gate_number];
  cq.gate = &publisher_.directory().gates[cq.gate_number].count;
  return true;
}

bool Express::rewind_lane(Pass& pass) {
  std::uint32_t* const gate = std::atomic_ref{pass.gate}.load();
  if (gate == nullptr || _anyverbs_soft_enter(gate) == 0) return false;
  const bool rewinds = pass.lane->next >= pass.lane->end && rewind(*pass.lane);
  _anyverbs_soft_leave(gate);
  return rewinds;
}

void Express::forget(const Cq& cq) {
  if (cq.gate != nullptr) --lanes_at_gate_[cq.gate_number];
}

[[gnu::noinline]] ibv_send_wr* Express::run_or_close(Qp& qp, ibv_send_wr* wr) {
  if (!qp.pass_holder.linked()) {
    // Until it has served, so that requests which no pass can take do not open one each.
    qp.streak.length = 0;
    if (!open(qp)) return wr;
  }
  Cq& cq = send_cq_of(qp);
  const InGate in_gate{cq};
  recount_room(qp, cq);
  rewind(cq.lane);
  Pass& pass = qp.pass;
  while (wr != nullptr && _anyverbs_soft_holds(&pass) != 0 &&
         _anyverbs_soft_try(&pass, cq.gate, wr) != 0) {
    wr = wr->next;
  }
  if (pass.operations != 0) qp.streak.length = kStreakForAPass;
  if (wr != nullptr) close(qp, in_gate);
  return wr;
}

bool Express::open(Qp& qp) {
  Cq& cq = send_cq_of(qp);
  if (cq.room_to_share() == 0 || qp.send_queue_is_full() || !provide_lane(cq)) return false;
  const engine::QpAttributes& path = qp.attributes();
  const std::optional<local::Passage> passage = link_of(qp).open_passage(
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
  show_gate(qp, cq.gate);
  return true;
}

void Express::close(Qp& qp, const InGate& /*in_gate*/) {
  Pass& pass = qp.pass;
  Cq& cq = send_cq_of(qp);
  show_gate(qp, nullptr);
  qp.pass_holder.unlink();
  qp.lane_user.unlink();
  pass.room = 0;
  link_of(qp).close_passage(cq.gate_number);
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
  if (qp.pass_holder.linked()) close(qp, InGate{send_cq_of(qp)});
  qp.streak.length = 0;
}

void Express::revoke(Cq& cq) {
  while (Qp* const qp = cq.pass_holders.front()) revoke(*qp);
}

void Express::revoke_all() {
  while (Qp* const qp = holders_.front()) revoke(*qp);
}

}  // namespace anyverbs::soft
