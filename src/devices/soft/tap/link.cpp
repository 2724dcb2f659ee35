#include "soft/tap/link.h"

#include <new>

#include "soft/local/block.h"
#include "soft/tap/tap.h"

namespace anyverbs::soft::tap {
namespace {

// Past this a link is full, as a ring can be, and the sender waits.
constexpr std::size_t kMostDelayedBytesEach = 4 << 20;

// With no batches, a message stays one message, as on a card.
engine::Link::Traits without_short_ways(engine::Link::Traits traits) {
  traits.batch_bytes = 0;
  traits.shortest_loan = ~0U;
  return traits;
}

}  // namespace

Link::Link(Tap& tap, std::shared_ptr<engine::Link> real)
    : engine::Link{without_short_ways(real->traits())}, tap_{tap}, real_{std::move(real)} {}

Link::Link(Tap& tap, bool local, std::uint32_t block)
    : engine::Link{{.local = local}}, tap_{tap}, block_{block} {}

std::byte* Link::start_packet(const wire::Route& route, const wire::Header& header,
                              std::uint32_t payload_bytes) {
  const bool is_ack = header.opcode.operation() == wire::Operation::kAck;
  if (!send_waiting() || (delayed_bytes >= kMostDelayedBytesEach && !is_ack)) return nullptr;
  try {
    started_ = {route, header};
    started_.bytes.resize(wire::packet_bytes(header.opcode, payload_bytes));
  } catch (const std::bad_alloc&) {
    started_.bytes.clear();
    return tap_.waste();
  }
  return wire::encode(header, payload_bytes, started_.bytes.data());
}

void Link::finish_packet() {
  if (!started_.bytes.empty()) tap_.on_departure(*this, std::move(started_));
}

bool Link::send(Parcel parcel) {
  if (send_waiting() && put(parcel)) return true;
  waiting_.push_back(std::move(parcel));
  return false;
}

bool Link::send_waiting() {
  while (!waiting_.empty() && put(waiting_.front())) waiting_.pop_front();
  return waiting_.empty();
}

// What has nowhere to go counts as sent.
bool Link::put(const Parcel& parcel) {
  const bool by_block = traits().local && !parcel.route.destination.is_multicast();
  engine::Link* const real = real_ ? real_.get()
                                   : tap_.real_link_to({parcel.route, traits().local},
                                                       by_block ? block_ << local::kBlockShift
                                                                : parcel.header.destination_qp);
  wire::Packet packet;
  if (real == nullptr || !wire::parse(parcel.bytes, packet)) return true;
  std::byte* const payload = real->start_packet(parcel.route, parcel.header,
                                                static_cast<std::uint32_t>(packet.payload.size()));
  if (payload == nullptr) return false;
  std::ranges::copy(packet.payload, payload);
  real->finish_packet();
  return true;
}

}  // namespace anyverbs::soft::tap
