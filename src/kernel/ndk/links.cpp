#include "ndk/links.h"

#include <utility>

namespace anyverbs::ndk {
namespace {

// What an unprivileged receiver on Linux has room for.
constexpr std::uint32_t kWindowBytes = 384 * 1024;

}  // namespace

engine::Nanoseconds now() {
  constexpr std::uint64_t kSecond = 1000 * engine::kMillisecond;
  LARGE_INTEGER frequency;
  const std::uint64_t ticks = KeQueryPerformanceCounter(&frequency).QuadPart;
  const std::uint64_t per_second = frequency.QuadPart;
  return ticks / per_second * kSecond + ticks % per_second * kSecond / per_second;
}

Links::Link::Link(Links& links, const IpAddress& peer)
    : engine::Link{{.window_bytes = kWindowBytes}}, links_{links}, peer_{peer} {}

Links::Link* Links::hold(const IpAddress& peer) {
  Link* found = nullptr;
  held_.for_each([&](Link& each) { found = each.peer_ == peer ? &each : found; });
  if (found == nullptr) found = new Link{*this, peer};
  if (found == nullptr) return nullptr;
  held_.push(found->hook_);
  ++found->users_;
  return found;
}

void Links::release(Link& link) {
  if (--link.users_ == 0) delete &link;
}

std::byte* Links::start_packet(const wire::Route& route, const wire::Header& header,
                               std::uint32_t payload_bytes) {
  std::byte* const room =
      transport_ != nullptr
          ? transport_->reserve(route, wire::packet_bytes(header.opcode, payload_bytes))
          : nowhere_.data();
  return room != nullptr ? wire::encode(header, payload_bytes, room) : nullptr;
}

void Links::finish_packet() {
  if (transport_ == nullptr) return;
  transport_->commit();
  has_unflushed_ = true;
}

void Links::announce(const IpAddress& address, std::uint16_t port, bool listens) {
  if (transport_ == nullptr) return;
  transport_->on_listener(address, port, listens);
  has_unflushed_ = true;
}

Transport* Links::claim_flush() {
  const bool is_ours = std::exchange(has_unflushed_, false) && flushes_wanted_.fetch_add(1) == 0;
  return is_ours ? transport_ : nullptr;
}

void Links::flush(Transport& transport) {
  std::uint32_t served = 0;
  do {
    served = flushes_wanted_.load();
    transport.flush();
  } while (flushes_wanted_.fetch_sub(served) != served);
}

}  // namespace anyverbs::ndk
