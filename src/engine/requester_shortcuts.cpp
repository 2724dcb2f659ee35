// One-sided operations that a link can do without packets.
#include "engine/limits.h"
#include "engine/queue_pair.h"
#include "engine/requester.h"

namespace anyverbs::engine {
namespace {

// Past this length, waiting a round trip for the shortcut beats copying twice.
constexpr std::uint32_t kWorthWaitingBytes = 16 * 1024;

bool is_plain_one_sided(const Send& send) {
  return send.operation != wire::Operation::kSend && !send.has_immediate;
}

}  // namespace

bool Requester::run_at_once(const SendRequest& request, const Segment& local) {
  using wire::Operation;
  const bool reads = request.operation == Operation::kRead;
  if (!reads && (request.operation != Operation::kWrite || request.has_immediate)) return false;
  const QpAttributes& attributes = qp_.attributes_;
  if (!queue_.empty() || queue_.full() || attributes.state != QpState::kReadyToSend ||
      qp_.transport() != wire::Transport::kRc || !attributes.link->traits().local ||
      local.length == 0 || local.length > kShortcutPartBytes || qp_.responder_.holds_ack()) {
    return false;
  }

  Piece piece{reinterpret_cast<std::byte*>(local.address), local.length};
  if (request.is_inline) {
    if (reads || local.length > queue_.shape().max_inline_bytes) return false;
  } else {
    piece.data =
        qp_.engine_.regions().locate(local, qp_.setup_.domain, reads ? kLocalWrite : kLocalRead);
    if (piece.data == nullptr) return false;
  }
  ShortcutWork work{.length = local.length, .local = {&piece, 1}};
  const Shortcut taken =
      attributes.link->take_shortcut({request.operation,
                                      qp_.number(),
                                      attributes.remote_qp,
                                      {request.remote_address, local.length, request.remote_key},
                                      attributes.path_mtu},
                                     work);
  if (taken == Shortcut::kNone) return false;
  ++(taken == Shortcut::kMapped ? qp_.counters_.mapped_operations : qp_.counters_.kernel_copies);
  ++qp_.engine_.activity_.steps;
  count_success(request, local.length);
  return true;
}

Requester::Attempt Requester::try_shortcut(Send& send) {
  if (!is_plain_one_sided(send) || qp_.transport() != wire::Transport::kRc)
    return Attempt::kUsePackets;
  Link& link = *qp_.attributes_.link;
  if (!link.traits().local || send.length == 0 || send.length > kMaxMessageBytes)
    return Attempt::kUsePackets;
  const OneSided operation{send.operation,
                           qp_.number(),
                           qp_.attributes_.remote_qp,
                           {send.remote_address, send.length, send.remote_key},
                           qp_.attributes_.path_mtu};

  // A shortcut may not overtake packets. A stream of one-sided operations waits for them once,
  // or it would never leave the ring.
  if (next_ != queue_.head()) {
    const bool worth_it =
        send.length >= kWorthWaitingBytes || is_plain_one_sided(queue_[next_ - 1]);
    return worth_it && link.offers_shortcut(operation) ? Attempt::kWait : Attempt::kUsePackets;
  }

  const Shortcut taken =
      wire::is_atomic(send.operation) ? apply_atomic(send, operation) : copy_part(send, operation);
  if (taken == Shortcut::kNone) {
    shortcut_offset_ = 0;
    return Attempt::kUsePackets;
  }
  if (queue_.empty()) return Attempt::kWait;  // It failed, and the queue was flushed.

  const std::uint32_t part = std::min(kShortcutPartBytes, send.length - shortcut_offset_);
  qp_.count_step(1 + part / (16 * 1024));
  shortcut_offset_ += part;
  if (shortcut_offset_ == send.length) {
    shortcut_offset_ = 0;
    ++(taken == Shortcut::kMapped ? qp_.counters_.mapped_operations : qp_.counters_.kernel_copies);
    ++next_;
    succeed();
  }
  return Attempt::kProgressed;
}

Shortcut Requester::copy_part(const Send& send, const OneSided& operation) {
  const std::uint32_t length = std::min(kShortcutPartBytes, send.length - shortcut_offset_);
  Pieces pieces;
  if (send.is_inline) {
    pieces.add(queue_.inline_data(next_), length);
  } else {
    const Transfer local =
        local_memory(next_, shortcut_offset_, send.fetches() ? kLocalWrite : kLocalRead);
    if (!pieces.collect(qp_.engine_.regions(), local, length)) return Shortcut::kNone;
  }
  ShortcutWork work{.offset = shortcut_offset_, .length = length, .local = pieces.all()};
  return qp_.attributes_.link->take_shortcut(operation, work);
}

Shortcut Requester::apply_atomic(const Send& send, const OneSided& operation) {
  if (send.length != sizeof send.operand || send.remote_address % sizeof send.operand != 0)
    return Shortcut::kNone;
  ShortcutWork work{
      .length = send.length,
      .atomic = {send.operation == wire::Operation::kCompareSwap, send.operand, send.compare}};
  const Shortcut taken = qp_.attributes_.link->take_shortcut(operation, work);
  if (taken == Shortcut::kNone) return taken;

  // It has run, so it cannot be tried again as a packet.
  const Reason refused = qp_.engine_.regions().scatter(std::as_bytes(std::span{&work.original, 1}),
                                                       local_memory(next_, 0, kLocalWrite));
  if (failed(refused)) fail(next_, Outcome::kLocalProtectionError, refused);
  return taken;
}

}  // namespace anyverbs::engine
