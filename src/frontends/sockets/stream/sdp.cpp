// The Sockets Direct Protocol, in buffered-copy mode. Each message is a SEND that takes a credit,
// and its header gives credit in return.
#include "sockets/stream/protocol.h"
#include "wire/bytes.h"

namespace anyverbs::sockets {
namespace {

class Sdp final : public Protocol {
 public:
  Sdp(const Options& options, Inbound& inbound) : Protocol{options, inbound} {}

  Queues::Shape shape(const ibv_device_attr& /*limits*/) const override {
    return {.sends = static_cast<std::uint32_t>(options_.send_requests),
            .receives = kBuffers,
            .inline_bytes = static_cast<std::uint32_t>(options_.inline_bytes),
            .staging_bytes = static_cast<std::uint32_t>(options_.send_bytes),
            .receive_bytes = kBufferBytes};
  }

  Greeting greeting(bool is_reply) override;
  bool take_greeting(std::span<const std::byte> greeting, bool is_reply, Place& peer) override;
  std::size_t room() const override;
  void send(Cursor& from, std::size_t bytes) override {
    from.read(start_message(kData, bytes), bytes);
    queues().post({.opcode = IBV_WR_SEND});
  }
  bool send(Signal signal) override;
  Signal on_message(const ibv_wc& completion, std::span<const std::byte> bytes) override;
  void give_credit() override;
  bool closes_together() const override { return true; }

 private:
  enum Kind : std::uint8_t {
    kHello = 0,
    kHelloAck = 1,
    kDisconnect = 2,
    kAbort = 3,
    kSendSmall = 4,
    kChangeBuffers = 0x0B,
    kBuffersChanged = 0x0C,
    kSourceAvailable = 0xFE,
    kData = 0xFF,
  };
  static constexpr std::size_t kHeaderBytes = 16;
  static constexpr std::size_t kHelloBytes = 92;
  static constexpr std::size_t kHelloAckBytes = 196;
  static constexpr std::size_t kSourceHeaderBytes = 16;
  static constexpr std::byte kVersion{0x22};
  static constexpr std::uint32_t kBuffers = 64;
  static constexpr std::uint32_t kBufferBytes = kHeaderBytes + 8192;
  // Bytes leave this many credits unused, so that signals and credit can always pass.
  static constexpr std::int32_t kSpareCredits = 8;

  std::uint32_t window() const;
  void store_header(std::byte* to, Kind kind, std::size_t bytes);
  std::byte* start_message(Kind kind, std::size_t payload_bytes);
  // Of what is not data, all but credit leaves the last credit alone.
  bool can_signal() const { return credits_.to_send() > 1 && queues().free_requests() != 0; }
  void send_bare(Kind kind) {
    start_message(kind, 0);
    queues().post({.opcode = IBV_WR_SEND});
  }

  std::size_t peers_payload_bytes_ = 0;
  std::int32_t spare_credits_ = kSpareCredits;
  bool owes_refusal_ = false;
  bool owes_size_ = false;
};

// A full socket gives only the credit that our peers keep spare. Other stacks keep less, and are
// stopped later.
std::uint32_t Sdp::window() const {
  const std::size_t limit = options_.receive_bytes_grow ? kMostKeptBytes : options_.receive_bytes;
  if (inbound_.size() < limit) return kBuffers;
  return inbound_.size() < limit + 2 * kBuffers * kBufferBytes ? kSpareCredits : 0;
}

void Sdp::store_header(std::byte* to, Kind kind, std::size_t bytes) {
  credits_.grant(window());
  wire::store_big<std::uint16_t>(to, kind << 8);
  wire::store_big<std::uint16_t>(to + 2, credits_.peers());
  wire::store_big<std::uint32_t>(to + 4, bytes);
  wire::store_big(to + 8, credits_.sent());
  wire::store_big(to + 12, credits_.received());
}

std::byte* Sdp::start_message(Kind kind, std::size_t payload_bytes) {
  std::byte* const message = queues().stage(kHeaderBytes + payload_bytes);
  credits_.spend();
  store_header(message, kind, kHeaderBytes + payload_bytes);
  return message + kHeaderBytes;
}

Protocol::Greeting Sdp::greeting(bool is_reply) {
  Greeting bytes(is_reply ? kHelloAckBytes : kHelloBytes);
  store_header(bytes.data(), is_reply ? kHelloAck : kHello, bytes.size());
  bytes[16] = kVersion;
  bytes[19] = std::byte{1};  // Adverts. Zero is not allowed.
  wire::store_big(&bytes[20], kBufferBytes);
  if (is_reply) return bytes;

  const rdma_addr& addresses = queues().id().route.addr;
  const Place own = Place::of(addresses.src_addr);
  const bool v4 = own.address.is_v4();
  bytes[17] = std::byte{static_cast<std::uint8_t>(v4 ? 0x40 : 0x60)};
  wire::store_big(&bytes[24], kBufferBytes);
  wire::store_big(&bytes[28], own.port);
  const std::size_t skip = v4 ? IpAddress::kV4Offset : 0;
  std::memcpy(&bytes[32 + skip], &own.address.bytes[skip], 16 - skip);
  std::memcpy(&bytes[48 + skip], &Place::of(addresses.dst_addr).address.bytes[skip], 16 - skip);
  return bytes;
}

bool Sdp::take_greeting(std::span<const std::byte> greeting, bool is_reply, Place& peer) {
  if (greeting.size() < kHelloBytes || greeting[0] != std::byte{is_reply ? kHelloAck : kHello} ||
      greeting[16] >> 4 != kVersion >> 4) {
    return false;
  }
  const auto buffers = wire::load_big<std::uint16_t>(&greeting[2]);
  const auto buffer_bytes = wire::load_big<std::uint32_t>(&greeting[is_reply ? 20 : 24]);
  if (buffers < 3 || buffer_bytes < Queues::kSmallBytes) return false;
  credits_.set_limit(buffers);
  spare_credits_ = std::clamp(buffers / 4, 2, kSpareCredits);
  peers_payload_bytes_ = buffer_bytes - kHeaderBytes;
  if (!is_reply) peer.port = wire::load_big<std::uint16_t>(&greeting[28]);
  return true;
}

std::size_t Sdp::room() const {
  const std::size_t staging = staging_room(1);
  if (credits_.to_send() <= spare_credits_ || staging == 0) return 0;
  return std::min(staging - kHeaderBytes, peers_payload_bytes_);
}

bool Sdp::send(Signal signal) {
  if (!can_signal()) return false;
  send_bare(signal == Signal::kFinished ? kDisconnect : signal == Signal::kReset ? kAbort : kData);
  return true;
}

Protocol::Signal Sdp::on_message(const ibv_wc& /*completion*/, std::span<const std::byte> bytes) {
  if (bytes.size() < kHeaderBytes || !credits_.take_arrival() ||
      wire::load_big<std::uint32_t>(&bytes[4]) != bytes.size() ||
      wire::load_big<std::uint32_t>(&bytes[8]) != credits_.received()) {
    return Signal::kViolation;
  }
  credits_.set_limit(wire::load_big<std::uint32_t>(&bytes[12]) +
                     wire::load_big<std::uint16_t>(&bytes[2]));
  const std::span payload = bytes.subspan(kHeaderBytes);
  switch (std::to_integer<std::uint8_t>(bytes[0])) {
    case kData: inbound_.append(payload); return Signal::kNone;
    case kDisconnect: return Signal::kFinished;
    case kAbort: return Signal::kReset;
    case kChangeBuffers: owes_size_ = true; return Signal::kNone;
    // An offer of zero copy, which is declined. It brings the first bytes with it.
    case kSourceAvailable:
      if (payload.size() < kSourceHeaderBytes) return Signal::kViolation;
      inbound_.append(payload.subspan(kSourceHeaderBytes));
      owes_refusal_ = true;
      return Signal::kNone;
    default: return Signal::kViolation;
  }
}

void Sdp::give_credit() {
  if (can_signal() && std::exchange(owes_refusal_, false)) send_bare(kSendSmall);
  if (can_signal() && std::exchange(owes_size_, false)) {
    wire::store_big(start_message(kBuffersChanged, sizeof kBufferBytes), kBufferBytes);
    queues().post({.opcode = IBV_WR_SEND});
  }
  if (credits_.run_low(window()) && credits_.to_send() > 0 && queues().free_requests() != 0) {
    send_bare(kData);
  }
}

}  // namespace

std::unique_ptr<Protocol> make_sdp_protocol(const Options& options, Inbound& inbound) {
  return std::make_unique<Sdp>(options, inbound);
}

}  // namespace anyverbs::sockets
