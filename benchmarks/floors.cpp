// A floor is a bare loop of the copy or the system calls that an operation needs. Prints one, in
// microseconds for a latency and otherwise in Gbit/s.
#include <netinet/udp.h>
#include <sys/uio.h>

#include <atomic>
#include <string_view>

#include "common/process.h"
#include "common/timing.h"

namespace anyverbs::bench {
namespace {

constexpr std::size_t kMessageBytes = 64 * 1024;
constexpr double kSeconds = 0.4;

alignas(4096) std::array<char, kMessageBytes> source;
alignas(4096) std::array<char, kMessageBytes> destination;

double gigabits(double bytes, double seconds) { return bytes * 8 / seconds / 1e9; }

template <class Step>
Child repeat_on_other_core(Step step) {
  return Child{[&] {
    pin_to_core(1);
    for (;;) step();
  }};
}

double copy(const Hosts&) {
  return gigabits(kMessageBytes, seconds_per_step(kSeconds, 50, [] {
                    std::memcpy(destination.data(), source.data(), kMessageBytes);
                    asm volatile("" : : "r"(destination.data()) : "memory");
                  }));
}

double kernel_copy(const Hosts&) {
  const Child peer = repeat_on_other_core(pause);
  const iovec local{source.data(), kMessageBytes};
  const iovec remote{destination.data(), kMessageBytes};
  return gigabits(kMessageBytes, seconds_per_step(kSeconds, 20, [&] {
                    require(
                        process_vm_writev(peer.pid(), &local, 1, &remote, 1, 0) == kMessageBytes,
                        "process_vm_writev");
                  }));
}

class Socket {
 public:
  explicit Socket(const Host& host) : address_{host.address()} {
    host.enter();
    socket_ = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    auto* const address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    require(bind(socket_, address, size) == 0 && getsockname(socket_, address, &size) == 0, "bind");
    set(IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
    set(SOL_SOCKET, SO_RCVBUF, 4 << 20);
  }

  void set(int level, int name, int value) const {
    require(setsockopt(socket_, level, name, &value, sizeof value) == 0, "setsockopt");
  }

  void send(const Socket& to, long bytes) const {
    const auto* const address = reinterpret_cast<const sockaddr*>(&to.address_);
    require(sendto(socket_, source.data(), bytes, 0, address, sizeof address_) == bytes, "sendto");
  }

  long await() const {
    for (;;) {
      const long bytes = recv(socket_, destination.data(), destination.size(), 0);
      if (bytes >= 0) return bytes;
    }
  }

 private:
  sockaddr_in address_;
  int socket_ = -1;
};

double udp_one_way(const Hosts& hosts) {
  const Socket client{hosts.client};
  const Socket server{hosts.server};
  const Child peer = repeat_on_other_core([&] { server.send(client, server.await()); });
  return 1e6 / 2 * seconds_per_step(kSeconds, 20, [&] {
           client.send(server, 40);
           client.await();
         });
}

// Packets of RoCE's size, with no CRC and no acknowledgements, paced through shared memory.
template <int kPayloadBytes>
double udp_gso(const Hosts& hosts) {
  constexpr int kPacketBytes = kPayloadBytes + 16;
  constexpr int kPackets = 65000 / kPacketBytes;
  constexpr long kBurstBytes = kPackets * kPacketBytes;
  const Socket client{hosts.client};
  const Socket server{hosts.server};
  client.set(SOL_UDP, UDP_SEGMENT, kPacketBytes);
  server.set(SOL_UDP, UDP_GRO, 1);
  auto& received = make_shared_with_children<std::atomic<long>>();
  const Child peer = repeat_on_other_core([&] { received += server.await(); });
  long sent = 0;
  return gigabits(kPackets * kPayloadBytes, seconds_per_step(kSeconds, 100, [&] {
                    while (sent - received > 2 * kBurstBytes) {
                    }
                    client.send(server, kBurstBytes);
                    sent += kBurstBytes;
                  }));
}

struct Floor {
  std::string_view name;
  double (*measure)(const Hosts&);
};

constexpr std::array kFloors{
    Floor{"memcpy_64k", copy},
    Floor{"process_vm_writev_64k", kernel_copy},
    Floor{"udp_one_way", udp_one_way},
    Floor{"udp_gso_1024", udp_gso<1024>},
    Floor{"udp_gso_4096", udp_gso<4096>},
};

}  // namespace
}  // namespace anyverbs::bench

int main(int argc, char** argv) {
  using namespace anyverbs::bench;
  for (const Floor& floor : kFloors) {
    if ((argc != 2 && argc != 6) || floor.name != argv[1]) continue;
    alarm(20);  // A lost packet would be awaited for ever.
    pin_to_core(0);
    source.fill(1);
    destination.fill(2);
    std::printf("%g\n", floor.measure(Hosts{{argv + 2, argv + argc}}));
    return 0;
  }
  std::fprintf(stderr, "usage: floors FLOOR %s\nFloors:", Hosts::kUsage);
  for (const Floor& floor : kFloors) std::fprintf(stderr, " %s", floor.name.data());
  std::fputc('\n', stderr);
  return 2;
}
