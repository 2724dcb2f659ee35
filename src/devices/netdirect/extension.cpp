#include "netdirect/extension.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "netdirect/adapter.h"
#include "netdirect/request.h"
#include "support/log.h"
#include "support/settings.h"

namespace anyverbs::netdirect {
namespace {

constexpr ULONG kPartsOfARequest = 3;
constexpr ULONG kAnnouncementsAtOnce = 8;
constexpr std::uint8_t kMostNoteBits = 30;

// Little-endian, like Windows.
struct TermsLayout {
  static constexpr std::uint32_t kMagic = 0x3158'5641;  // "AVX1"

  std::uint64_t address : 48;
  std::uint64_t note_bits : 8;
  std::uint64_t features : 8;
  std::uint32_t key;
  std::uint32_t magic;
};
static_assert(sizeof(TermsLayout) == Terms::kBytes);

constexpr std::uint64_t with_complement(std::uint32_t count) {
  return std::uint64_t{~count} << 32 | count;
}

constexpr bool takes_a_receive(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND || has_immediate(opcode);
}

}  // namespace

Terms Terms::take(Greeting greeting, std::span<std::byte> data) {
  const std::span<std::byte> place = data.subspan(room_in(greeting) - kBytes, kBytes);
  TermsLayout layout{};
  std::memcpy(&layout, place.data(), kBytes);
  if (!Extension::wanted() || layout.magic != TermsLayout::kMagic ||
      layout.note_bits > kMostNoteBits) {
    return {};
  }
  std::ranges::fill(place, std::byte{});
  return {static_cast<std::uint8_t>(layout.features), static_cast<std::uint8_t>(layout.note_bits),
          layout.key, layout.address};
}

void Terms::put(Greeting greeting, std::vector<std::byte>& data) const {
  const TermsLayout layout{address, note_bits, features, key, TermsLayout::kMagic};
  data.resize(room_in(greeting));
  std::memcpy(&data[data.size() - kBytes], &layout, kBytes);
}

bool Extension::wanted() { return settings().nd_immediate || settings().nd_wait_for_receive; }

ULONG Extension::needed_depth(ULONG usable) {
  return wanted() ? usable * kPartsOfARequest + kAnnouncementsAtOnce : usable;
}

ULONG Extension::usable_depth(ULONG provided) {
  if (!wanted()) return provided;
  return (provided - std::min(provided, kAnnouncementsAtOnce)) / kPartsOfARequest;
}

Result<std::unique_ptr<Extension>> Extension::create(Adapter& adapter, std::uint32_t sends,
                                                     std::uint32_t receives, bool shared) {
  auto made = std::make_unique<Extension>();
  if (settings().nd_immediate) made->offered_ |= Terms::kImmediate;
  if (settings().nd_wait_for_receive)
    made->offered_ |= Terms::kWaits | (shared ? 0 : Terms::kCounts);
  // A note waits until its message's result is collected, and one may come ahead of its receive.
  made->note_bits_ = std::bit_width(std::uint64_t{receives} * (shared ? 2 : 1) + 1);
  made->depth_ = std::max(sends, 1U);
  made->mailbox_.resize(1 + (std::size_t{1} << made->note_bits_) + made->depth_);
  const Status opened =
      adapter.open(made->region_, std::as_writable_bytes(std::span{made->mailbox_}),
                   ND_MR_FLAG_ALLOW_REMOTE_WRITE);
  if (!opened) return opened.error();
  return made;
}

Terms Extension::offer() const {
  return {offered_, note_bits_, region_.remote_key(), to_number(mailbox_.data())};
}

void Extension::agree(const Terms& peer) {
  peer_ = peer;
  agreed_ = offered_ & peer.features;
  waits_ = (offered_ & Terms::kWaits) != 0 && (peer.features & Terms::kCounts) != 0;
  counts_ = (offered_ & Terms::kCounts) != 0 && (peer.features & Terms::kWaits) != 0;
  if ((offered_ & Terms::kWaits) != 0 && !waits_) {
    log(LogLevel::kWarn, "sends will not wait for a late receive: the peer %s",
        (agreed_ & Terms::kWaits) != 0 ? "uses an SRQ" : "has no ANYVERBS_ND_WAIT_FOR_RECEIVE");
  }
}

bool Extension::may_send(ibv_wr_opcode opcode) {
  if (!waits_ || !takes_a_receive(opcode)) return true;
  const std::uint64_t pair = std::atomic_ref{counts().peers}.load(std::memory_order_acquire);
  const auto count = static_cast<std::uint32_t>(pair);
  if (pair == with_complement(count)) peer_receives_ = count;
  return static_cast<std::int32_t>(peer_receives_ - messages_) > 0;
}

HRESULT Extension::write(IND2QueuePair& qp, void* context, const void* source, ULONG length,
                         std::uint64_t offset, ULONG flags) {
  const ND2_SGE segment{const_cast<void*>(source), length, region_.local_key()};
  return qp.Write(context, &segment, 1, peer_.address + offset, swap_key(peer_.key), flags);
}

HRESULT Extension::send_note(IND2QueuePair& qp, const ibv_send_wr& request, ULONG flags) {
  const bool writes = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const std::uint32_t message = messages_ + 1;
  Note& note = mailbox_[mailbox_.size() - 1 - to_number(next_context()) % depth_];
  note = {message, request.imm_data, static_cast<std::uint32_t>(length_of(segments_of(request))),
          static_cast<std::uint32_t>(writes ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV)};
  const std::uint64_t place = 1 + message % (1U << peer_.note_bits);
  return write(qp, next_context(), &note, sizeof note, place * sizeof note,
               (flags & kReadFlags) | ND_OP_FLAG_SILENT_SUCCESS);
}

// Every part has the request's context, and only the last can complete with success.
HRESULT Extension::send(IND2QueuePair& qp, const ibv_send_wr& request, ULONG flags) {
  HRESULT status = ND_SUCCESS;
  if (request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    status = issue(qp, next_context(), request, flags | ND_OP_FLAG_SILENT_SUCCESS);
    if (status == ND_SUCCESS) status = send_note(qp, request, flags);
    if (status == ND_SUCCESS)
      status = qp.Send(next_context(), nullptr, 0, flags & ~ND_OP_FLAG_INLINE);
  } else {
    if (request.opcode == IBV_WR_SEND_WITH_IMM) status = send_note(qp, request, flags);
    if (status == ND_SUCCESS) status = issue(qp, next_context(), request, flags);
  }
  if (status != ND_SUCCESS) return status;
  if (takes_a_receive(request.opcode)) ++messages_;
  posted({request.wr_id, completion_of(request.opcode),
          static_cast<std::uint32_t>(length_of(segments_of(request)))});
  return ND_SUCCESS;
}

// Requests finish in order, so the silent ones before this one have succeeded.
std::optional<Ticket> Extension::finish(const void* context) {
  const std::uint64_t before = to_number(context) - first_serial_;
  if (before >= tickets_.size()) return std::nullopt;
  const Ticket ticket = tickets_[before];
  tickets_.erase(tickets_.begin(), tickets_.begin() + before + 1);
  first_serial_ += before + 1;
  return ticket;
}

bool Extension::annotate(ibv_wc& arrived) {
  Note& place = incoming(++arrivals_);
  if (!carries_immediate() || place.opcode == 0) return true;
  const Note note = std::exchange(place, {});
  if (note.message != arrivals_) return false;
  arrived.wc_flags = IBV_WC_WITH_IMM;
  arrived.imm_data = note.immediate;
  if (note.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
    arrived.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
    arrived.byte_len = note.written;
  }
  return true;
}

bool Extension::is_announcing_all_it_can() const { return announcements_ == kAnnouncementsAtOnce; }

// An announcement that is under way may carry this count too, or a torn one that is ignored.
HRESULT Extension::announce(IND2QueuePair& qp) {
  if (is_announcing_all_it_can()) return ND_SUCCESS;
  std::atomic_ref{counts().ours}.store(with_complement(receives_), std::memory_order_release);
  const HRESULT status = write(qp, to_context(kOurs), &counts().ours, sizeof counts().ours,
                               offsetof(Counts, peers), 0);
  if (status != ND_SUCCESS) return status;
  announced_ = receives_;
  ++announcements_;
  return ND_SUCCESS;
}

}  // namespace anyverbs::netdirect
