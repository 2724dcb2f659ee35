#include "soft/tap/recorder.h"

#include "soft/local/ring.h"
#include "support/host.h"
#include "support/settings.h"

namespace anyverbs::soft::tap {
namespace {

constexpr std::uint32_t kMacBytes = 6;
constexpr std::uint32_t kEthernetBytes = 2 * kMacBytes + 2;
constexpr std::uint16_t kIpv4 = 0x0800;
constexpr std::uint16_t kIpv6 = 0x86DD;
constexpr std::uint8_t kUsualHopLimit = 64;
// Whatever ANYVERBS_PORT says, since Wireshark knows RoCEv2 by its port.
constexpr std::uint16_t kRocePort = 4791;
constexpr std::uint16_t kSourcePort = 0xC000;

static_assert(kEthernetBytes + wire::kIpv6Bytes + wire::kUdpBytes + local::Ring::kMaxFrameBytes +
                  wire::kIcrcBytes <=
              capture::File::kLongestFrame);

// A locally administered address that ends with the process id, or zero for the other end.
void write_mac(std::byte* to, std::uint32_t process) {
  wire::store_big<std::uint16_t>(to, 0x0200);
  wire::store_big(to + 2, process);
}

// The local link's own use of reserved bits: the path MTU, and the mark of a loan.
void clear_private_bits(std::byte* bth) {
  bth[4] &= std::byte{0xE0};
  bth[8] &= std::byte{0xFE};
}

}  // namespace

Status Recorder::open() {
  const std::string& path = settings().capture;
  if (path.empty()) return {};
  Result<capture::File> file = capture::File::open(path);
  if (!file) {
    log(LogLevel::kError, "cannot capture to %s: %s", path.c_str(), file.error().reason);
    return Error{file.error().code, "the file that ANYVERBS_CAPTURE names cannot be used"};
  }
  file_ = std::move(*file);
  process_ = static_cast<std::uint32_t>(host::process_id());
  return {};
}

void Recorder::record(Direction direction, wire::Route route, wire::Bytes packet) {
  if (!file_ || packet.size() < wire::kBthBytes) return;
  // On this host, a program may send to an IPv6 group from an IPv4 address.
  if (route.source.is_v4() && !route.destination.is_v4()) route.source = {};
  if (route.hop_limit == 0) route.hop_limit = kUsualHopLimit;
  const bool v4 = route.source.is_v4();
  const auto packet_bytes = static_cast<std::uint32_t>(packet.size());

  write_mac(frame_.data(), direction == Direction::kIn ? process_ : 0);
  write_mac(&frame_[kMacBytes], direction == Direction::kOut ? process_ : 0);
  wire::store_big(&frame_[kEthernetBytes - 2], v4 ? kIpv4 : kIpv6);

  const wire::Grh grh = wire::make_grh(route, packet_bytes);
  const wire::Bytes ip_header = std::span{grh}.last(v4 ? wire::kIpv4Bytes : wire::kIpv6Bytes);
  std::byte* const udp = std::ranges::copy(ip_header, &frame_[kEthernetBytes]).out;
  wire::store_big(udp, std::uint32_t{kSourcePort} << 16 | kRocePort);
  wire::store_big(udp + 4, (wire::kUdpBytes + packet_bytes + wire::kIcrcBytes) << 16);

  std::byte* const bth = udp + wire::kUdpBytes;
  std::byte* const icrc = std::ranges::copy(packet, bth).out;
  clear_private_bits(bth);
  wire::store_little(icrc, icrc_.compute({route, kSourcePort, kRocePort}, 0, {bth, icrc}));

  if (const Status added = file_->add({frame_.data(), icrc + wire::kIcrcBytes}, direction);
      !added) {
    log(LogLevel::kError, "the capture to %s ends here, and the program goes on: %s",
        settings().capture.c_str(), added.error().reason);
    file_.reset();
  }
}

}  // namespace anyverbs::soft::tap
