#include "this_host.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "../inventory.h"
#include "doctor.h"
#include "launch/system.h"
#include "os/local_socket.h"
#include "os/peer_process.h"
#include "os/udp_call.h"
#include "os/udp_receiver.h"
#include "support/host.h"
#include "support/roce_port.h"
#include "support/settings.h"

namespace anyverbs::cli::doctor {
namespace {

constexpr std::uint64_t kToCopy = 0x5265'6164'206D'6521;
constexpr std::string_view kCopied = "copied";
constexpr std::chrono::seconds kTimeToStart{30};

}  // namespace

// A child reads its parent, which Yama treats as it does any two programs.
void check_kernel_copy(Findings& findings) {
  constexpr std::string_view kSubject = "kernel copy";
  if (!settings().kernel_copy) {
    return findings.slows(kSubject, "ANYVERBS_KERNEL_COPY turns it off",
                          "Unset it: large messages within this host are copied twice.");
  }
  os::Twin child{{"doctor", "--copy-from", std::to_string(host::process_id()),
                  std::to_string(reinterpret_cast<std::uintptr_t>(&kToCopy))}};
  if (child.read_line(kTimeToStart) == kCopied) {
    return Findings::fine(kSubject, "this user's processes may copy to and from each other");
  }
  findings.slows(kSubject,
                 "the system forbids it, so large messages within this host are copied twice",
                 "Set kernel.yama.ptrace_scope=0, or give a container CAP_SYS_PTRACE; or use "
                 "anyverbs_alloc or `anyverbs run --zero-copy`, which need neither.");
}

int try_kernel_copy(std::uint32_t process, std::uint64_t address) {
  os::Lifeline lifeline{};
  lifeline.hold();
  std::uint64_t found = 0;
  const os::PeerMemory::Piece piece{reinterpret_cast<std::byte*>(&found), sizeof found};
  os::PeerMemory{process, 0, lifeline}.read(address, sizeof found, {&piece, 1});
  lifeline.let_go();
  say(found == kToCopy ? kCopied : "refused");
  return EXIT_SUCCESS;
}

void check_devices(Findings& findings) {
  std::vector<std::string> usable;
  for (const DeviceInfo& device : take_inventory()) {
    for (const PortInfo& port : device.ports) {
      if (port.state == "active")
        usable.push_back(fmt::format("{} (MTU {})", device.name, port.mtu_bytes));
    }
  }
  if (usable.empty()) {
    findings.stops("devices", "no network interface is up with an address",
                   "Bring one up. For this host alone, `ip link set lo up` is enough.");
  } else {
    Findings::fine("devices", fmt::format("{}", fmt::join(usable, ", ")));
  }
}

void check_buffers(Findings& findings) {
  constexpr int kWanted = os::UdpReceiver::kWantedBufferBytes;
  const Result<std::size_t> bytes = os::UdpCall::granted_receive_buffer(kWanted);
  if (!bytes) return findings.stops("buffers", bytes.error().reason, "Allow UDP sockets.");
  const std::size_t peers = *bytes / kWindowBytes;
  const std::string size = fmt::format("a socket holds {} KiB", *bytes / 1024);
  const std::string remedy = fmt::format("`sysctl -w net.core.rmem_max={}`", kWanted);
  if (peers == 0) {
    findings.slows("buffers", size + ", less than one peer may have in flight",
                   fmt::format("Run {}, or packets will be dropped and sent again.", remedy));
  } else if (peers == 1) {
    Findings::fine("buffers",
                   fmt::format("{}, enough for one busy peer; {} serves more", size, remedy));
  } else {
    Findings::fine("buffers", fmt::format("{}, enough for {} busy peers", size, peers));
  }
}

OpenPort::OpenPort(Findings& findings) {
  const std::string port = fmt::format("UDP {}", settings().port);
  const bool was_ours =
      static_cast<bool>(os::LocalSocket::connect(port_holders_name(settings().port)));
  rdma_cm_id* id = nullptr;
  sockaddr_in anywhere{.sin_family = AF_INET};
  const bool listens = rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP) == 0 &&
                       rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&anywhere)) == 0 &&
                       rdma_listen(id, 1) == 0;
  const int error = listens ? EADDRINUSE : errno;
  listener_.reset(id);

  const Result<os::LocalSocket> holder =
      os::LocalSocket::connect(port_holders_name(settings().port));
  const os::PeerIdentity who = holder ? holder->peer() : os::PeerIdentity{};
  usable_ = listens && holder && (who.same_user || settings().share_port);
  if (usable_ && who.same_user) {
    Findings::fine("port", port + (was_ours ? " is shared with your other programs" : " is free"));
  } else if (usable_) {
    findings.slows("port",
                   fmt::format("{} is held by another user's AnyVerbs process (pid {}), which "
                               "passes your packets on and can read them",
                               port, who.process),
                   "Run both as one user, or set ANYVERBS_PORT to another port on all your hosts.");
  } else if (error == EADDRINUSE) {
    findings.stops("port",
                   fmt::format("{} is held by {}, so soft devices reach only this host", port,
                               os::describe_port_holder(settings().port)),
                   "End that (for rxe, `rdma link delete NAME` and `rmmod rdma_rxe`), use it as a "
                   "card, or set ANYVERBS_PORT to another port on all your hosts.");
  } else {
    findings.stops("port", fmt::format("{} cannot be opened: {}", port, std::strerror(error)),
                   "Set ANYVERBS_PORT to a port that this user may bind, on all your hosts.");
  }
}

}  // namespace anyverbs::cli::doctor
