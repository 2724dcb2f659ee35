#include "path.h"

#include <rdma/rdma_cma.h>

#include <cstring>
#include <stdexcept>
#include <thread>

#include "../inventory.h"
#include "launch/system.h"
#include "os/interfaces.h"
#include "os/random.h"
#include "os/socket_address.h"
#include "os/udp_call.h"
#include "os/udp_sender.h"
#include "support/settings.h"

namespace anyverbs::cli::doctor {
namespace {

using Clock = std::chrono::steady_clock;
using Heard = os::UdpCall::Heard;
using namespace std::chrono_literals;

constexpr auto kBetweenProbes = 100ms;
// Enough that a lossy network is not taken for a blocked one.
constexpr int kProbesOfASize = 10;
constexpr std::uint32_t kSmallestMtu = 256;
// Round a full payload: a BTH, a RETH, immediate data and the ICRC.
constexpr std::uint32_t kMostHeaderBytes = 12 + 16 + 4 + 4;

std::string text_of(const IpAddress& address) { return os::to_text(address).data(); }

os::SocketAddress look_up(const std::string& host) {
  const rdma_addrinfo hints{.ai_flags = RAI_NOROUTE, .ai_port_space = RDMA_PS_TCP};
  rdma_addrinfo* found = nullptr;
  if (const int code = rdma_getaddrinfo(host.c_str(), nullptr, &hints, &found); code != 0) {
    throw std::runtime_error{
        fmt::format("cannot find the address of {}: {}", host, os::resolver_error_text(code))};
  }
  os::SocketAddress address;
  std::memcpy(&address.v6, found->ai_dst_addr,
              std::min<std::size_t>(found->ai_dst_len, sizeof address));
  rdma_freeaddrinfo(found);
  if (address.address().is_multicast() || address.address().is_unspecified()) {
    throw std::runtime_error{host + " is not the address of one host"};
  }
  return address;
}

// Zero if no device has the address.
std::uint32_t mtu_of_device_with(const IpAddress& address) {
  for (const DeviceInfo& device : take_inventory()) {
    for (const PortInfo& port : device.ports) {
      if (std::ranges::count(port.gids, text_of(address), &GidInfo::address) != 0) {
        return port.mtu_bytes;
      }
    }
  }
  return 0;
}

// Whether `arrived` becomes true before the next probe is due.
bool await(const auto& arrived) {
  for (const auto end = Clock::now() + kBetweenProbes; !arrived();) {
    if (Clock::now() >= end) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

class Examination {
 public:
  Examination(const os::SocketAddress& peer, Sightings& sightings, Findings& findings)
      : target_{peer.address(), settings().port, peer.is_v4() ? 0 : peer.v6.sin6_scope_id},
        peer_{text_of(target_.address)},
        sightings_{sightings},
        findings_{findings} {}

  void run(std::chrono::nanoseconds patience) {
    Result<os::UdpCall> call = os::UdpCall::open(target_.address, target_.port, target_.scope);
    if (!call) {
      return findings_.stops("route", fmt::format("{}: {}", peer_, call.error().reason),
                             "Check the address, and `ip route`. One that starts with fe80 needs "
                             "its interface, as in fe80::1%eth0.");
    }
    call_ = std::move(*call);
    if (!reaches_peer(patience)) return;
    // Behind NAT, an echo would go astray for that reason alone.
    std::string change = change_on_the_way_out();
    if (change.empty() && !reaches_us()) return;
    if (change.empty() && echo_.translated) {
      change = fmt::format("the peer's packets are changed on the way, and arrive from {}",
                           text_of(echo_.source));
    }
    if (!change.empty()) {
      return findings_.stops(
          "NAT", change + "; RoCEv2's checksum covers both addresses and ports",
          "Route between the hosts without translation: a container's host network, a bridge, or "
          "a tunnel such as WireGuard.");
    }
    Findings::fine("NAT", "none: addresses and ports arrive unchanged");
    check_mtu();
  }

 private:
  Heard ask(std::chrono::nanoseconds patience) {
    const probe::Head question{.nonce = os::random_bits(), .kind = probe::Kind::kAsk};
    Heard latest = Heard::kNothing;
    const auto note = [&](Heard heard) {
      if (heard != Heard::kNothing && heard != Heard::kAnswer) latest = heard;
      return heard;
    };
    const auto answered = [&] {
      sightings_.next();  // So that a peer that asks us meanwhile is answered.
      return note(call_.receive(std::as_writable_bytes(std::span{&report_, 1}))) ==
                 Heard::kAnswer &&
             report_.nonce == question.nonce && report_.kind == probe::Kind::kReport;
    };
    for (const auto end = Clock::now() + patience; Clock::now() < end;) {
      note(call_.send(std::as_bytes(std::span{&question, 1})));
      if (await(answered)) return Heard::kAnswer;
    }
    return latest;
  }

  bool reaches_peer(std::chrono::nanoseconds patience) {
    const std::string where = fmt::format("UDP {} on {}", target_.port, peer_);
    switch (ask(patience)) {
      case Heard::kAnswer: Findings::fine("outward", where + " answers"); return true;
      case Heard::kPortClosed:
        findings_.stops("outward", "nothing listens on " + where + ", or a firewall says so",
                        "Run `anyverbs doctor --listen` there, with the same ANYVERBS_PORT. If it "
                        "is running, allow that port in the firewalls.");
        break;
      case Heard::kRejected:
        findings_.stops("outward", "a firewall or a router refuses packets for " + where,
                        "Check that the host is up, and allow that port in the firewalls of both "
                        "hosts and between them.");
        break;
      case Heard::kNothing:
        findings_.stops(
            "outward",
            where + " is silent: a firewall drops packets, no doctor listens, or the host is down",
            "Run `anyverbs doctor --listen` there. If it shows no probe from here, "
            "allow that port in the firewalls on the way there; if it does, on the way "
            "back.");
        break;
    }
    return false;
  }

  std::string change_on_the_way_out() const {
    if (report_.source != call_.own_address()) {
      return fmt::format("the peer sees {} as {}", text_of(call_.own_address()),
                         text_of(report_.source));
    }
    if (report_.destination != target_.address) {
      return fmt::format("packets for {} arrive as for {}", peer_, text_of(report_.destination));
    }
    if (report_.source_port == call_.own_port()) return {};
    return fmt::format("the peer sees port {} as {}", call_.own_port(), report_.source_port);
  }

  // Both ways with DF set, and to the RoCEv2 port, as a connection's packets go.
  bool echoes(std::uint32_t bytes) {
    const Result<os::UdpSender> sender =
        os::UdpSender::open(call_.own_address(), target_.scope, {.raw = settings().raw});
    if (!sender) throw std::runtime_error{sender.error().reason};
    const probe::Head question{.nonce = os::random_bits(), .kind = probe::Kind::kAskEcho};
    std::vector<std::byte> datagram(bytes);
    std::memcpy(datagram.data(), &question, sizeof question);
    const auto echoed = [&] {
      const std::optional<probe::Sighting> seen = sightings_.next();
      if (!seen || seen->nonce != question.nonce || seen->kind != probe::Kind::kEcho) return false;
      echo_ = *seen;
      return true;
    };
    for (int probes = 0; probes < kProbesOfASize; ++probes) {
      if (sender->send(target_, datagram, bytes) == os::UdpSender::Sent::kTooLong) break;
      if (await(echoed)) return true;
    }
    return false;
  }

  bool reaches_us() {
    const std::string here = fmt::format("UDP {} here", target_.port);
    const bool reached = echoes(sizeof(probe::Head));
    if (reached) {
      Findings::fine("inward", "the peer reaches " + here);
    } else {
      findings_.stops("inward", "a firewall keeps the peer from " + here,
                      "Allow that port into this host. RoCEv2 answers come to it, not to the port "
                      "that sent, so a rule for established flows is not enough.");
    }
    return reached;
  }

  void check_mtu() {
    const std::uint32_t ours = mtu_of_device_with(call_.own_address());
    const std::uint32_t theirs = report_.path_mtu;
    const std::uint32_t agreed = ours != 0 && theirs != 0 ? std::min(ours, theirs) : ours;
    if (agreed == 0) {
      return findings_.stops("MTU", "no soft device has " + text_of(call_.own_address()),
                             "Use an interface that `anyverbs devices` lists.");
    }
    std::uint32_t carried = agreed;
    while (carried >= kSmallestMtu && !echoes(carried + kMostHeaderBytes)) carried /= 2;
    if (carried != agreed) {
      findings_.stops(
          "MTU",
          fmt::format(
              "both ends would use {}, but the path carries {}", agreed,
              carried >= kSmallestMtu ? "only " + std::to_string(carried) : "no full packet"),
          "Raise the MTU of the switch, router or tunnel between them, or lower both interfaces' "
          "to match it. RoCEv2 packets are never fragmented.");
    } else if (theirs != 0 && ours != theirs) {
      findings_.stops(
          "MTU",
          fmt::format("this end would use {}, and the peer {} on an interface of {}", ours, theirs,
                      report_.interface_mtu),
          fmt::format("Give both interfaces one MTU, or have the programs use {}.", agreed));
    } else {
      Findings::fine("MTU", fmt::format("{} at both ends, and the path carries it", agreed));
    }
  }

  const os::UdpSender::Target target_;
  const std::string peer_;
  Sightings& sightings_;
  Findings& findings_;
  os::UdpCall call_;
  probe::Head report_;
  probe::Sighting echo_;
};

}  // namespace

void check_path(const std::string& peer, std::chrono::nanoseconds patience, Sightings& sightings,
                Findings& findings) {
  Examination{look_up(peer), sightings, findings}.run(patience);
}

}  // namespace anyverbs::cli::doctor
