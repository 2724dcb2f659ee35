// Sockets over RDMA: a stream that is echoed, and datagrams to a multicast group.
//
//   rsockets_echo server ADDRESS PORT
//   rsockets_echo client ADDRESS PORT
//   rsockets_echo receive ADDRESS PORT GROUP
//   rsockets_echo send ADDRESS PORT GROUP
//
// Without the "r" before each call, this is ordinary socket code. ADDRESS is the server's for the
// stream, and for the group it is this host's.
#include <arpa/inet.h>
#include <rdma/rsocket.h>
#include <unistd.h>

#include "endpoint.h"

namespace {

constexpr int kRounds = 50;
constexpr std::size_t kStreamBytes = 100'000;
// The most that UDP carries in one Ethernet frame. A UD packet there holds only 1,024.
constexpr std::size_t kDatagramBytes = 1472;

std::string message(int round, std::size_t size) {
  std::string text(size, '\0');
  for (char& letter : text) letter = static_cast<char>(++round * 7 % 251);
  return text;
}

class Socket {
 public:
  explicit Socket(int number) : number_{number} { check(number >= 0, "making an rsocket"); }
  Socket(const Socket&) = delete;
  ~Socket() { rclose(number_); }
  operator int() const { return number_; }

  template <class Value>
  void set(int level, int name, const Value& value) const {
    check(rsetsockopt(number_, level, name, &value, sizeof value) == 0, "rsetsockopt");
  }

 private:
  int number_;
};

in_addr ipv4_of(const addrinfo& address) {
  if (address.ai_family != AF_INET) throw std::runtime_error{"this example's groups are IPv4's"};
  return reinterpret_cast<const sockaddr_in*>(address.ai_addr)->sin_addr;
}

void run_server(const addrinfo& own) {
  const Socket listener{rsocket(own.ai_family, SOCK_STREAM, 0)};
  check(rbind(listener, own.ai_addr, own.ai_addrlen) == 0, "rbind");
  check(rlisten(listener, 1) == 0, "rlisten");
  std::puts("listening on an rsocket");
  std::fflush(stdout);
  const Socket stream{raccept(listener, nullptr, nullptr)};
  std::string bytes(kStreamBytes, '\0');
  std::size_t total = 0;
  while (const ssize_t size = rrecv(stream, bytes.data(), bytes.size(), 0)) {
    check(size > 0, "rrecv");
    check(rsend(stream, bytes.data(), size, 0) == size, "rsend");
    total += size;
  }
  std::printf("%zu bytes echoed\n", total);
}

void run_client(const addrinfo& server) {
  const Socket stream{rsocket(server.ai_family, SOCK_STREAM, 0)};
  check(rconnect(stream, server.ai_addr, server.ai_addrlen) == 0, "rconnect");
  std::string echo(kStreamBytes, '\0');
  for (int round = 0; round < kRounds; ++round) {
    const std::string text = message(round, kStreamBytes);
    check(rsend(stream, text.data(), text.size(), 0) > 0, "rsend");
    check(rrecv(stream, echo.data(), echo.size(), MSG_WAITALL) >= 0, "rrecv");
    if (echo != text) throw std::runtime_error{"the echo is wrong"};
  }
  std::printf("%zu bytes echoed\n", kRounds * kStreamBytes);
}

void run_receiver(const addrinfo& own, const addrinfo& group) {
  const Socket member{rsocket(AF_INET, SOCK_DGRAM, 0)};
  member.set(SOL_SOCKET, SO_REUSEADDR, 1);
  member.set(SOL_SOCKET, SO_RCVTIMEO, timeval{30, 0});
  sockaddr_in anywhere = *reinterpret_cast<const sockaddr_in*>(own.ai_addr);
  anywhere.sin_addr = {};
  check(rbind(member, reinterpret_cast<sockaddr*>(&anywhere), sizeof anywhere) == 0, "rbind");
  member.set(IPPROTO_IP, IP_ADD_MEMBERSHIP, ip_mreq{ipv4_of(group), ipv4_of(own)});
  std::puts("listening to the group");
  std::fflush(stdout);
  for (int round = 0; round < kRounds; ++round) {
    std::string bytes(2 * kDatagramBytes, '\0');
    const ssize_t size = rrecv(member, bytes.data(), bytes.size(), 0);
    check(size >= 0, "rrecv");
    if (bytes.substr(0, size) != message(round, kDatagramBytes)) {
      throw std::runtime_error{"a datagram is lost or wrong"};
    }
  }
  std::printf("%d datagrams of %zu bytes verified\n", kRounds, kDatagramBytes);
}

void run_sender(const addrinfo& own, const addrinfo& group) {
  const Socket sender{rsocket(AF_INET, SOCK_DGRAM, 0)};
  sender.set(IPPROTO_IP, IP_MULTICAST_IF, ipv4_of(own));
  for (int round = 0; round < kRounds; ++round) {
    const std::string text = message(round, kDatagramBytes);
    check(rsendto(sender, text.data(), text.size(), 0, group.ai_addr, group.ai_addrlen) > 0,
          "rsendto");
    usleep(1000);  // Nothing is sent twice, so the sender keeps a pace.
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string role = argc > 1 ? argv[1] : "";
  if (argc == 4 && (role == "server" || role == "client")) {
    (role == "server" ? run_server : run_client)(*resolve(argv[2], argv[3]));
  } else if (argc == 5 && (role == "receive" || role == "send")) {
    (role == "send" ? run_sender : run_receiver)(*resolve(argv[2], argv[3]),
                                                 *resolve(argv[4], argv[3]));
  } else {
    std::fputs(
        "usage: rsockets_echo server|client ADDRESS PORT\n"
        "       rsockets_echo receive|send ADDRESS PORT GROUP\n",
        stderr);
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "rsockets_echo: %s\n", error.what());
  return 1;
}
