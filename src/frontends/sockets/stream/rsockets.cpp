// Linux's rsockets protocol; docs/sockets.md describes it and what we add.
//
// A sender WRITEs into the peer's ring, and says so with a 32-bit message. The receiver offers its
// ring a half at a time, by a WRITE into one of two slots in a table of the sender's.
#include <anyverbs/memory.h>

#include <array>
#include <bit>
#include <list>

#include "sockets/stream/protocol.h"
#include "wire/bytes.h"

namespace anyverbs::sockets {
namespace {

using wire::load_big;
using wire::store_big;

class Rsockets final : public Protocol {
 public:
  Rsockets(const Options& options, Inbound& inbound) : Protocol{options, inbound} {}

  Queues::Shape shape(const ibv_device_attr& limits) const override {
    const auto fitting = [&](int requests) {
      return static_cast<std::uint32_t>(std::min(requests, limits.max_qp_wr));
    };
    return {.sends = fitting(options_.send_requests),
            .receives = fitting(options_.receive_requests + kSpareReceives),
            .inline_bytes = static_cast<std::uint32_t>(options_.inline_bytes),
            .staging_bytes = static_cast<std::uint32_t>(options_.send_bytes),
            .receive_bytes = sizeof(std::uint32_t)};
  }

  void attach(Queues& queues) override;
  Greeting greeting(bool is_reply) override;
  bool take_greeting(std::span<const std::byte> greeting, bool is_reply, Place& peer) override;
  void start(bool is_local) override { writes_apart_ = is_local; }
  std::size_t room() const override;
  void send(Cursor& from, std::size_t bytes) override;
  bool send(Signal signal) override;
  Signal on_message(const ibv_wc& completion, std::span<const std::byte> bytes) override;
  void give_credit() override;
  bool ring_is_full() const override { return inbound_.arrived_in_ring() == offered_; }
  // Linux reports a hang-up as soon as we disconnect, and its programs then leave bytes unread.
  bool closes_together() const override { return (peers_flags_ & kOurs) == 0; }
  void map(std::span<std::byte> memory, bool writable, std::uint64_t offset) override;
  void unmap(std::span<std::byte> memory) override;
  Count write(Cursor& from, std::uint64_t offset) override;

 private:
  // A message's top three bits.
  enum Operation : std::uint32_t { kData = 0, kCredit = 4, kMapping = 6, kControl = 7 };
  static constexpr int kOperationShift = 29;
  // The last two are ours. Below kCloseAfter is the count of the bytes that came before the close.
  enum Control : std::uint32_t {
    kDisconnect = 0,
    kShutdown = 2,
    kAbort = 3,
    kCloseAfter = 1 << 28
  };
  // The greeting's flags. The upper two are ours.
  enum Flag : std::uint8_t { kBigEndian = 1, kHasMappings = 2, kNoImmediate = 0x40, kOurs = 0x80 };
  static constexpr std::size_t kGreetingBytes = 40;
  // For credits and signals, which need no credit. NetworkDirect does not wait for a receive.
  static constexpr int kSpareReceives = 16;
  static constexpr std::size_t kMostWriteBytes = 128 * 1024;
  // From this size on, a soft device copies a plain WRITE straight into a local peer's ring.
  static constexpr std::size_t kWriteApartBytes = 8 * 1024;

  // In the tables both are in their reader's byte order.
  struct Range {
    std::uint64_t address = 0;
    std::uint32_t key = 0;
    std::uint32_t bytes = 0;
  };
  struct Window {
    std::uint64_t offset = 0;
    Range range;
  };
  struct Mapping {
    Owned<ibv_mr> region;
    std::uint64_t offset = 0;
    std::optional<std::uint32_t> index;  // In the peer's table.
  };
  struct FreeMappable {
    void operator()(std::byte* memory) const { anyverbs_free(memory); }
  };
  static constexpr std::uint32_t kSlots = 2;

  static void store_range(std::byte* to, const Range& range);
  static Range load_range(const std::byte* from);
  Range in_peers_order(const Range& range) const;
  std::uint32_t window() const { return queues().shape().receives - kSpareReceives; }
  std::uint32_t half() const { return ring_.size() / 2; }
  Range half_at(std::uint64_t position) const;
  // Sends what is staged to `to`, if there is any, and then the message.
  void post(Operation operation, std::uint32_t value, const Range& to);
  void post_write(const Range& to);
  void take_offers();
  void announce_mappings();
  Signal on_control(std::uint32_t control) const;

  std::unique_ptr<std::byte, FreeMappable> memory_;  // Our tables, and then the ring.
  Owned<ibv_mr> region_;
  std::span<std::byte> ring_;
  std::uint64_t offered_ = 0;
  std::uint32_t offers_ = 1;  // The first is in the greeting.

  Range peers_table_;
  std::uint32_t peers_slots_ = 0;
  std::uint32_t peers_mappings_ = 0;
  std::uint8_t peers_flags_ = 0;
  bool has_immediate_ = true;
  bool writes_apart_ = false;
  std::array<Range, kSlots> targets_{};
  std::uint64_t bytes_sent_ = 0;
  std::uint32_t target_ = 0;
  std::uint32_t next_offer_ = 1;

  std::uint32_t window_count_ = 0;
  std::vector<Window> windows_;
  std::list<Mapping> mappings_;
  std::deque<const Mapping*> unannounced_;
};

// A count of mappings takes one byte: up to 128, or else a multiple of 256.
std::uint8_t to_scale(std::uint32_t count) {
  return count <= 128 ? count : 128 | (count + 255) / 256;
}
std::uint32_t from_scale(std::uint8_t scale) { return scale <= 128 ? scale : (scale & 127) * 256; }

void Rsockets::attach(Queues& queues) {
  Protocol::attach(queues);
  ibv_context* const device = queues.id().verbs;
  ibv_device_attr limits{};
  require(ibv_query_device(device, &limits) == 0, EIO);
  // Verbs has no flag for it. The devices that lack it, iWARP and NetworkDirect, also lack UD.
  has_immediate_ = device->device->transport_type != IBV_TRANSPORT_IWARP && limits.max_ah != 0;

  window_count_ = from_scale(to_scale(options_.mappings));
  const std::size_t table_bytes =
      (kSlots * sizeof(Range) + window_count_ * sizeof(Window) + 4095) / 4096 * 4096;
  const std::size_t ring_bytes = options_.receive_bytes / 128 * 128;
  memory_.reset(static_cast<std::byte*>(made(anyverbs_alloc(table_bytes + ring_bytes))));
  region_.reset(made(ibv_reg_mr(queues.id().pd, memory_.get(), table_bytes + ring_bytes,
                                IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)));
  ring_ = {memory_.get() + table_bytes, ring_bytes};
  inbound_.use_ring(ring_);
}

void Rsockets::store_range(std::byte* to, const Range& range) {
  store_big(to, range.address);
  store_big(to + 8, range.key);
  store_big(to + 12, range.bytes);
}

Rsockets::Range Rsockets::load_range(const std::byte* from) {
  return {load_big<std::uint64_t>(from), load_big<std::uint32_t>(from + 8),
          load_big<std::uint32_t>(from + 12)};
}

Rsockets::Range Rsockets::in_peers_order(const Range& range) const {
  if ((peers_flags_ & kBigEndian) == 0) return range;
  return {wire::byte_swapped(range.address), wire::byte_swapped(range.key),
          wire::byte_swapped(range.bytes)};
}

Rsockets::Range Rsockets::half_at(std::uint64_t position) const {
  return {reinterpret_cast<std::uintptr_t>(&ring_[position % ring_.size()]), region_->rkey, half()};
}

Protocol::Greeting Rsockets::greeting(bool /*is_reply*/) {
  Greeting bytes(kGreetingBytes);
  bytes[0] = std::byte{1};
  bytes[1] = static_cast<std::byte>(kHasMappings | kOurs | (has_immediate_ ? 0 : kNoImmediate));
  store_big<std::uint16_t>(&bytes[2], credits_.grant(window()));
  bytes[7] = std::byte{to_scale(window_count_)};
  store_range(&bytes[8], {reinterpret_cast<std::uintptr_t>(memory_.get()), region_->rkey, kSlots});
  store_range(&bytes[24], half_at(0));
  offered_ = half();
  return bytes;
}

bool Rsockets::take_greeting(std::span<const std::byte> greeting, bool /*is_reply*/,
                             Place& /*peer*/) {
  if (greeting.size() < kGreetingBytes || greeting[0] != std::byte{1}) return false;
  peers_flags_ = std::to_integer<std::uint8_t>(greeting[1]);
  credits_.set_limit(load_big<std::uint16_t>(&greeting[2]));
  if ((peers_flags_ & kHasMappings) != 0) {
    peers_mappings_ = from_scale(std::to_integer<std::uint8_t>(greeting[7]));
  }
  peers_table_ = load_range(&greeting[8]);
  peers_slots_ = peers_table_.bytes;
  targets_[0] = load_range(&greeting[24]);
  return peers_slots_ >= kSlots;
}

void Rsockets::post_write(const Range& to) {
  queues().post({.opcode = IBV_WR_RDMA_WRITE, .wr = {.rdma = {to.address, to.key}}});
}

void Rsockets::post(Operation operation, std::uint32_t value, const Range& to) {
  const std::uint32_t message = operation << kOperationShift | value;
  if (!has_immediate_ || (peers_flags_ & kNoImmediate) != 0) {
    if (to.bytes != 0) post_write(to);
    std::memcpy(queues().stage(sizeof message), &message, sizeof message);
    queues().post({.opcode = IBV_WR_SEND});
    return;
  }
  const bool apart = writes_apart_ && to.bytes >= kWriteApartBytes;
  if (apart) post_write(to);
  const Range& carrier = apart || to.bytes == 0 ? peers_table_ : to;
  ibv_send_wr request{.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                      .wr = {.rdma = {carrier.address, carrier.key}}};
  request.imm_data = wire::byte_swapped(message);
  queues().post(request);
}

std::size_t Rsockets::room() const {
  // Bytes that follow riomap tell the peer that it may use the mapping.
  if (credits_.to_send() <= 0 || !unannounced_.empty()) return 0;
  return std::min({staging_room(2), std::size_t{targets_[target_].bytes}, kMostWriteBytes});
}

void Rsockets::send(Cursor& from, std::size_t bytes) {
  Range& target = targets_[target_];
  const Range to{target.address, target.key, static_cast<std::uint32_t>(bytes)};
  target.address += bytes;
  target.bytes -= bytes;
  if (target.bytes == 0) target_ = (target_ + 1) % kSlots;
  credits_.spend();
  bytes_sent_ += bytes;
  from.read(queues().stage(bytes), bytes);
  post(kData, bytes, to);
}

bool Rsockets::send(Signal signal) {
  if (queues().free_requests() == 0) return false;
  if (signal == Signal::kKeepAlive) {
    post_write(peers_table_);
  } else if (signal == Signal::kFinished || (peers_flags_ & kOurs) == 0) {
    post(kControl, signal == Signal::kFinished ? kShutdown : kDisconnect, {});
  } else {
    const std::uint32_t close = kCloseAfter | inbound_.total() % kCloseAfter;
    post(kControl, signal == Signal::kReset ? std::uint32_t{kAbort} : close, {});
  }
  return true;
}

Protocol::Signal Rsockets::on_message(const ibv_wc& completion, std::span<const std::byte> bytes) {
  const bool immediate = (completion.wc_flags & IBV_WC_WITH_IMM) != 0;
  if (!immediate && bytes.size() != sizeof(std::uint32_t)) return Signal::kViolation;
  const std::uint32_t message = immediate ? wire::byte_swapped<std::uint32_t>(completion.imm_data)
                                          : wire::load_little<std::uint32_t>(bytes.data());
  const std::uint32_t value = message & ((1U << kOperationShift) - 1);
  switch (message >> kOperationShift) {
    case kData:
      if (!credits_.take_arrival() || value > offered_ - inbound_.arrived_in_ring()) break;
      inbound_.note_in_ring(value);
      return Signal::kNone;
    case kCredit:
      credits_.set_limit(credits_.sent() + static_cast<std::uint16_t>(value - credits_.sent()));
      take_offers();
      return Signal::kNone;
    case kMapping:
      if (!credits_.take_arrival() || value >= window_count_) break;
      windows_.resize(std::max<std::size_t>(windows_.size(), value + 1));
      std::memcpy(&windows_[value], memory_.get() + kSlots * sizeof(Range) + value * sizeof(Window),
                  sizeof(Window));
      return Signal::kNone;
    case kControl: return on_control(value);
    default: break;
  }
  return Signal::kViolation;
}

Protocol::Signal Rsockets::on_control(std::uint32_t control) const {
  if (control >= kCloseAfter) {
    return control % kCloseAfter == bytes_sent_ % kCloseAfter ? Signal::kClosed : Signal::kMissed;
  }
  switch (control) {
    case kDisconnect: return Signal::kClosed;
    case kShutdown: return Signal::kFinished;
    case kAbort: return Signal::kReset;
    default: return Signal::kNone;
  }
}

// A message does not say whether an offer came with it. The next may even be arriving, and then its
// length, which comes last, is what tells.
void Rsockets::take_offers() {
  while (targets_[next_offer_].bytes == 0) {
    auto* const slot =
        reinterpret_cast<std::uint64_t*>(memory_.get() + next_offer_ * sizeof(Range));
    const std::atomic_ref last_word{slot[1]};
    const auto [key, bytes] =
        std::bit_cast<std::array<std::uint32_t, 2>>(last_word.load(std::memory_order_acquire));
    if (bytes == 0) return;
    last_word.store(0, std::memory_order_relaxed);
    targets_[next_offer_] = {slot[0], key, bytes};
    next_offer_ = (next_offer_ + 1) % kSlots;
  }
}

void Rsockets::give_credit() {
  announce_mappings();
  while (queues().free_requests() >= 2) {
    const bool offers = offered_ + half() - inbound_.taken_from_ring() <= ring_.size();
    if (!offers && !credits_.run_low(window())) return;
    Range slot;
    if (offers) {
      const Range offer = in_peers_order(half_at(offered_));
      std::memcpy(queues().stage(sizeof offer), &offer, sizeof offer);
      offered_ += half();
      slot = {peers_table_.address + offers_ * sizeof offer, peers_table_.key, sizeof offer};
      offers_ = (offers_ + 1) % peers_slots_;
    }
    post(kCredit, static_cast<std::uint16_t>(credits_.grant(window())), slot);
  }
}

void Rsockets::map(std::span<std::byte> memory, bool writable, std::uint64_t offset) {
  require(memory.size() <= UINT32_MAX, EINVAL);
  Mapping mapping{.offset = offset};
  if (writable) {
    std::vector<bool> used(peers_mappings_);
    for (const Mapping& other : mappings_) {
      if (other.index) used[*other.index] = true;
    }
    mapping.index = std::find(used.begin(), used.end(), false) - used.begin();
    require(*mapping.index < peers_mappings_, ENOMEM);
  }
  const int access = writable ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0;
  mapping.region.reset(made(ibv_reg_mr(queues().id().pd, memory.data(), memory.size(), access)));
  mappings_.push_back(std::move(mapping));
  if (writable) unannounced_.push_back(&mappings_.back());
}

void Rsockets::announce_mappings() {
  for (; !unannounced_.empty() && credits_.to_send() > 0 && staging_room(2) != 0;
       unannounced_.pop_front()) {
    const Mapping& mapping = *unannounced_.front();
    const ibv_mr& region = *mapping.region;
    const Window window{
        (peers_flags_ & kBigEndian) != 0 ? wire::byte_swapped(mapping.offset) : mapping.offset,
        in_peers_order({reinterpret_cast<std::uintptr_t>(region.addr), region.rkey,
                        static_cast<std::uint32_t>(region.length)})};
    std::memcpy(queues().stage(sizeof window), &window, sizeof window);
    // Linux would never give this credit back.
    if ((peers_flags_ & kOurs) != 0) credits_.spend();
    const std::uint32_t index = mapping.index.value_or(0);
    post(kMapping, index,
         {peers_table_.address + peers_slots_ * sizeof(Range) + index * sizeof window,
          peers_table_.key, sizeof window});
  }
}

void Rsockets::unmap(std::span<std::byte> memory) {
  const auto mapping = std::ranges::find_if(mappings_, [&](const Mapping& each) {
    return each.region->addr == memory.data() && each.region->length == memory.size();
  });
  require(mapping != mappings_.end(), EINVAL);
  std::erase(unannounced_, &*mapping);
  mappings_.erase(mapping);
}

Count Rsockets::write(Cursor& from, std::uint64_t offset) {
  const auto window = std::ranges::find_if(windows_, [&](const Window& each) {
    return offset >= each.offset && offset - each.offset < each.range.bytes;
  });
  if (window == windows_.end()) return -EINVAL;
  const std::uint64_t skip = offset - window->offset;
  // It waits as a send would, so that POLLOUT serves both.
  if (room() == 0) return -EAGAIN;
  const std::size_t bytes = std::min<std::size_t>(
      {from.left(), staging_room(1), window->range.bytes - skip, kMostWriteBytes});
  from.read(queues().stage(bytes), bytes);
  post_write({window->range.address + skip, window->range.key});
  return static_cast<Count>(bytes);
}

}  // namespace

std::unique_ptr<Protocol> make_rsockets_protocol(const Options& options, Inbound& inbound) {
  return std::make_unique<Rsockets>(options, inbound);
}

}  // namespace anyverbs::sockets
