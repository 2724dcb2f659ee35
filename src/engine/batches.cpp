// On the wire a send costs about the same for one packet as for a batch of one size, and 64 KiB is
// a little more than a batch holds. So while requests wait their turn, bursts are as long as
// batches, and run on from one message into the next.
//
// That is not enough for a WRITE or READ, whose first or last packet is longer than the rest. These
// go in pieces: as WRITEs or READs of one packet each, which any responder takes.
#include "engine/queue_pair.h"

namespace anyverbs::engine {
namespace {

using wire::Operation;

constexpr std::uint32_t kMaxBatchPackets = 64;
// With fewer out, one side would wait for the other.
constexpr std::uint32_t kBatchesInFlight = 3;

}  // namespace

void Requester::start_batches() {
  const Link::Traits traits = qp_.reliable() ? qp_.attributes_.link->traits() : Link::Traits{};
  batch_packets_ = std::min(
      traits.batch_bytes / (wire::kMaxHeaderBytes + qp_.mtu_ + wire::kIcrcBytes), kMaxBatchPackets);
  // Slightly shorter batches are worth it, if the window then holds one more.
  const std::uint32_t fitting = traits.window_bytes / (kBatchesInFlight * packet_cost(qp_.mtu_));
  if (8 * fitting >= 7 * batch_packets_) batch_packets_ = std::min(batch_packets_, fitting);
  written_ = {};
}

bool Requester::may_go_in_pieces(const Send& send) const {
  if (batch_packets_ == 0 || send.packets == 1 || next_ + 1 == queue_.tail()) return false;
  if (send.operation == Operation::kRead) {
    return qp_.attributes_.max_reads_out >= kBatchesInFlight * batch_packets_;
  }
  // A WRITE that is partly out of range must change nothing, and pieces would each be judged alone.
  return send.operation == Operation::kWrite && !send.has_immediate &&
         send.remote_key == written_.key && send.remote_address >= written_.start &&
         send.remote_address < written_.end && send.length <= written_.end - send.remote_address;
}

// What a key opens has no holes.
void Requester::note_written(const Send& send) {
  const std::uint64_t end = send.remote_address + send.length;
  if (send.remote_key != written_.key || written_.end == 0) {
    written_ = {send.remote_address, end, send.remote_key};
  }
  written_.start = std::min(written_.start, send.remote_address);
  written_.end = std::max(written_.end, end);
}

bool Requester::goes_in_batches(const Send& send, std::uint32_t index) const {
  if (send.in_pieces) return true;
  if (batch_packets_ == 0 || send.packets == 1 || send.fetches()) return false;
  if (send.operation == Operation::kWrite) return send.packets > 2 * burst_packets_;
  return next_ + 1 != queue_.tail() || send.packets - index > burst_packets_;
}

// A batch starts only when there is room for all of it.
bool Requester::admit_to_batch(Send& send, std::uint32_t index) {
  const std::uint32_t cost = cost_per_packet(send);
  const std::uint32_t room = std::min(batch_left_ != 0 ? batch_left_ : batch_packets_,
                                      qp_.attributes_.link->window_.longest_burst(cost));
  if (send.fetches() && fetches_out_ != 0 && fetches_out_ + room > qp_.attributes_.max_reads_out) {
    return false;
  }
  const std::uint32_t packets = send.fetches() ? 1 : std::min(room, send.packets - index);
  if (!enter_window(send, packets * cost, room * cost)) return false;
  batch_left_ = room - packets;
  burst_left_ = packets;
  return true;
}

}  // namespace anyverbs::engine
