#include "soft/roce/probes.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "common/port.h"
#include "os/clock.h"
#include "os/interfaces.h"
#include "os/thread.h"
#include "os/udp_sender.h"
#include "support/settings.h"
#include "wire/icrc.h"

namespace anyverbs::soft::roce {
namespace {

using probe::Kind;

// So that a flood of probes costs no more than other junk.
constexpr engine::Nanoseconds kPeriod = 100 * engine::kMillisecond;
constexpr std::uint32_t kProbesPerPeriod = 40;

}  // namespace

bool Probes::take(const os::UdpReceiver::Arrival& arrival, wire::Bytes datagram) {
  probe::Head head;
  if (datagram.size() < sizeof head) return false;
  std::memcpy(&head, datagram.data(), sizeof head);
  if (head.mark != probe::kMark) return false;

  if (const engine::Nanoseconds now = os::now(); now >= period_ends_at_) {
    period_ends_at_ = now + kPeriod;
    allowance_ = kProbesPerPeriod;
  }
  if (allowance_ == 0 || arrival.destination.is_multicast()) return true;
  --allowance_;
  const os::NoCancellation while_answering;
  try {
    const auto bytes = static_cast<std::uint32_t>(datagram.size());
    const bool translated = head.source != arrival.source ||
                            head.source_port != arrival.source_port ||
                            head.destination != arrival.destination;
    if (!tell_doctor({arrival.source, head.nonce, bytes, head.kind, translated})) {
      allowance_ = 0;
    } else if (head.kind == Kind::kAsk) {
      report(arrival, head.nonce, bytes);
    } else if (head.kind == Kind::kAskEcho) {
      echo(arrival, head.nonce, bytes);
    }
  } catch (const std::bad_alloc&) {
    // The doctor asks again.
  }
  return true;
}

bool Probes::tell_doctor(const probe::Sighting& sighting) {
  if (!doctor_ || doctor_.peer_has_closed()) {
    doctor_ = std::move(*os::LocalSocket::connect(probe::doctors_name(port_)));
  }
  return doctor_ && doctor_.send(std::as_bytes(std::span{&sighting, 1}), nullptr);
}

void Probes::report(const os::UdpReceiver::Arrival& arrival, std::uint64_t nonce,
                    std::size_t bytes) {
  probe::Head head{.nonce = nonce,
                   .kind = Kind::kReport,
                   .bytes = static_cast<std::uint16_t>(bytes),
                   .source_port = arrival.source_port,
                   .source = arrival.source,
                   .destination = arrival.destination};
  // A device takes its MTU from the interface that has its address.
  const Result<std::vector<os::Interface>> interfaces = os::interfaces();
  for (const os::Interface& interface : *interfaces) {
    if (std::ranges::count(interface.addresses, arrival.destination) == 0) continue;
    head.interface_mtu = interface.mtu;
    head.path_mtu = mtu_bytes(roce_mtu(interface.mtu));
  }
  receiver_.reply(arrival, std::as_bytes(std::span{&head, 1}));
}

void Probes::echo(const os::UdpReceiver::Arrival& arrival, std::uint64_t nonce,
                  std::size_t bytes) const {
  const std::uint32_t scope = arrival.source.is_v6_link_local() ? arrival.interface : 0;
  const Result<os::UdpSender> sender =
      os::UdpSender::open(arrival.destination, scope, {.raw = settings().raw});
  if (!sender) return;
  const probe::Head head{.nonce = nonce,
                         .kind = Kind::kEcho,
                         .source_port = sender->port(),
                         .source = arrival.destination,
                         .destination = arrival.source};
  std::array<std::byte, wire::kMaxDatagramBytes> datagram{};
  std::memcpy(datagram.data(), &head, sizeof head);
  sender->send({arrival.source, port_, scope}, {datagram.data(), bytes},
               static_cast<std::uint32_t>(bytes));
}

}  // namespace anyverbs::soft::roce
