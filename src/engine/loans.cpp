// On a local link a long SEND is lent: one packet says where a part of it is, and the receiver
// copies that part straight into its receive. A packet may also lend several whole SENDs, which
// then share one system call.
//
// A loan takes the PSNs of the packets that it stands for. So a receiver that cannot take it, for
// whatever cause, reports a gap; the data then comes as packets, and meets any error there.
#include "engine/queue_pair.h"

namespace anyverbs::engine {
namespace {

using wire::Operation;

// The receiver copies all that it finds in one turn, so what is out is bounded.
constexpr std::uint32_t kLongestLoanBytes = 256 * 1024;
constexpr std::uint32_t kMostLentBytes = 1024 * 1024;

constexpr std::uint32_t kLongestLoanPause = 1U << 20;

bool is_lendable(const Send& send) {
  return send.operation == Operation::kSend && send.keying == Keying::kNone && !send.is_inline &&
         send.segment_count == 1;
}

// With nothing for the packet's header to say.
bool is_bare(const Send& send) { return !send.has_immediate && !send.solicited && !send.fenced; }

}  // namespace

// What is sent again goes as packets.
bool Requester::may_lend(const Send& send, std::uint32_t index) {
  if (!is_lendable(send) ||
      send.length - index * qp_.mtu_ < qp_.attributes_.link->traits().shortest_loan ||
      qp_.transport() != wire::Transport::kRc || next_psn_ != sent_psn_ || one_at_a_time_ ||
      !qp_.attributes_.link->takes_loans()) {
    return false;
  }
  if (loans_to_skip_ == 0) return true;
  --loans_to_skip_;
  return false;
}

// How many of the sends behind the next one, which is whole, can share its packet.
std::uint32_t Requester::count_companions() const {
  if (!is_bare(queue_[next_]) || qp_.attributes_.state != QpState::kReadyToSend) return 0;
  std::uint32_t room = kLongestLoanBytes - queue_[next_].length;
  std::uint32_t position = next_ + 1;
  for (; position != queue_.tail() && position - next_ < kMostLoansTogether; ++position) {
    const Send& send = queue_[position];
    if (!is_lendable(send) || !is_bare(send) || send.length > room ||
        send.length < qp_.attributes_.link->traits().shortest_loan ||
        failed(qp_.engine_.regions().check(queue_.segments(position)[0], qp_.setup_.domain,
                                           kLocalRead))) {
      break;
    }
    room -= send.length;
  }
  return position - next_ - 1;
}

bool Requester::lend(Send& send, std::uint32_t index) {
  // An ACK will bring another turn.
  if (next_psn_.since(unanswered_psn_) >= kMostLentBytes / qp_.mtu_) return false;

  const std::uint32_t packets = std::min(send.packets - index, kLongestLoanBytes / qp_.mtu_);
  const std::uint32_t offset = index * qp_.mtu_;
  const bool last = index + packets == send.packets;
  Segment part = queue_.segments(next_)[0];
  part.address += offset;
  part.length = std::min(packets * qp_.mtu_, send.length - offset);

  wire::Header header{.opcode = wire::Opcode::data(qp_.transport(), Operation::kSend, index == 0,
                                                   last, send.has_immediate),
                      .solicited = send.solicited && last,
                      .ack_request = true,
                      .psn = next_psn_,
                      .immediate = send.immediate,
                      .lent = true};
  const std::uint32_t companions = packets == send.packets ? count_companions() : 0;
  std::byte* const payload = qp_.start_packet(header, (1 + companions) * sizeof part);
  if (payload == nullptr) return false;
  std::memcpy(payload, &part, sizeof part);
  for (std::uint32_t place = 1; place <= companions; ++place) {
    std::memcpy(payload + place * sizeof part, queue_.segments(next_ + place).data(), sizeof part);
  }
  qp_.finish_packet(*qp_.attributes_.link);
  note_sent(send, packets);
  for (std::uint32_t place = 1; place <= companions; ++place) {
    Send& companion = queue_[next_];
    give_psns(companion);
    note_sent(companion, companion.packets);
  }
  return true;
}

// The peer may only have been early, or may never be allowed into our memory.
void Requester::pause_lending() {
  loan_pause_ = std::min(4 * loan_pause_, kLongestLoanPause);
  loans_to_skip_ = loan_pause_;
}

[[gnu::noinline]] void Responder::on_loan(const wire::Packet& packet) {
  const wire::Header& header = packet.header;
  const wire::OpcodeTraits& traits = header.opcode.traits();
  std::array<Segment, kMostLoansTogether> copies;
  const std::size_t bytes = packet.payload.size();
  const bool fits = bytes % sizeof(Segment) == 0 && bytes <= sizeof copies;
  const std::span parts{copies.data(), fits ? bytes / sizeof(Segment) : 0};
  std::memcpy(parts.data(), packet.payload.data(), parts.size_bytes());
  if (!are_well_formed(header, parts)) {
    refuse(wire::Syndrome::kInvalidRequest, {"a loan of %llu parts is malformed", parts.size()});
    return;
  }

  const bool copied = parts.size() > 1 && borrow_together(parts);
  for (const Segment& part : parts) {
    start_request(traits);
    if (!take_receive()) return;
    if (!copied && !borrow(part)) {
      reject(wire::Syndrome::kSequenceError);
      return;
    }
    offset_ += part.length;
    qp_.counters_.bytes_borrowed += part.length;
    expected_psn_ = expected_psn_ + packets_for(part.length);
    if (traits.last) {
      deliver(header, Completed::kReceive);
      ++message_count_;
    }
    finish_request(header);
  }
}

bool Responder::are_well_formed(const wire::Header& header, std::span<const Segment> parts) const {
  const wire::OpcodeTraits& traits = header.opcode.traits();
  std::uint64_t total = 0;
  for (const Segment& part : parts) {
    if (part.length == 0) return false;
    total += part.length;
  }
  return traits.operation == Operation::kSend && !header.opcode.has(wire::kInvalidate) &&
         qp_.transport() == wire::Transport::kRc &&
         operation_ == (traits.first ? Operation::kUnknown : Operation::kSend) && total != 0 &&
         total <= kLongestLoanBytes && (traits.last || total % qp_.mtu_ == 0) &&
         (parts.size() == 1 || (traits.first && traits.last));
}

// Fills the next receives, and leaves them in their queue.
bool Responder::borrow_together(std::span<const Segment> parts) {
  if (has_receive_) return false;
  std::array<Piece, kMostLoansTogether> into;
  for (std::uint32_t place = 0; place < parts.size(); ++place) {
    const Segment* const room = queue_->first_segment(place);
    if (room == nullptr || room->length < parts[place].length) return false;
    into[place] = {qp_.engine_.regions().locate(*room, queue_->domain(), kLocalWrite),
                   parts[place].length};
    if (into[place].data == nullptr) return false;
  }
  const QpAttributes& attributes = qp_.attributes_;
  return attributes.link->borrow_together(
      {Operation::kSend, qp_.number(), attributes.remote_qp, {}, attributes.path_mtu}, parts,
      {into.data(), parts.size()});
}

bool Responder::borrow(const Segment& part) {
  Pieces pieces;
  if (part.length > receive_.room - offset_ ||
      !pieces.collect(qp_.engine_.regions(), rest_of_receive(), part.length)) {
    return false;
  }
  const QpAttributes& attributes = qp_.attributes_;
  ShortcutWork work{.length = part.length, .local = pieces.all()};
  return attributes.link->take_shortcut(
             {Operation::kSend, qp_.number(), attributes.remote_qp, part, attributes.path_mtu},
             work) != Shortcut::kNone;
}

}  // namespace anyverbs::engine
