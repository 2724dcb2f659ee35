// rsockets with owners, on the loopback device.
#pragma once

#include <anyverbs/sockets.h>
#include <gmock/gmock.h>

#include <cstring>
#include <future>
#include <string>
#include <system_error>
#include <utility>

#include "fixture/waiting.h"

#ifdef _WIN32
// As anyverbs::posix has them.
enum : int { MSG_DONTWAIT = 0x10000000, SOCK_NONBLOCK = 0x800, PROT_WRITE = 2, SHUT_WR = SD_SEND };
#endif

namespace anyverbs::test {

inline constexpr const char* kPuppetFlag = "puppet";
[[noreturn]] void be_puppet();

inline long must(long result) {
  if (result < 0) throw std::system_error{errno, std::generic_category()};
  return result;
}
// Zero if it has succeeded.
inline int error_of(long result) { return result < 0 ? errno : 0; }

struct Address : sockaddr_in {
  explicit Address(std::uint32_t host = INADDR_LOOPBACK, std::uint16_t port = 0)
      : sockaddr_in{.sin_family = AF_INET, .sin_port = htons(port)} {
    sin_addr.s_addr = htonl(host);
  }
  std::uint16_t port() const { return ntohs(sin_port); }
  sockaddr* any() { return reinterpret_cast<sockaddr*>(this); }
  const sockaddr* any() const { return reinterpret_cast<const sockaddr*>(this); }
  bool operator==(const Address& other) const {
    return sin_port == other.sin_port && sin_addr.s_addr == other.sin_addr.s_addr;
  }
};

inline std::string text_of(std::size_t size, std::uint32_t seed = 1) {
  std::string text(size, '\0');
  for (char& letter : text) letter = static_cast<char>((seed = seed * 1664525 + 1013904223) >> 24);
  return text;
}

class Rsocket {
 public:
  explicit Rsocket(long number) : number_{static_cast<int>(must(number))} {}
  Rsocket(Rsocket&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  ~Rsocket() { close(); }

  static Rsocket stream(int protocol = ANYVERBS_STREAM_RSOCKETS, int flags = 0) {
    Rsocket socket{rsocket(AF_INET, SOCK_STREAM | flags, 0)};
    socket.set(ANYVERBS_SOL_SOCKET, ANYVERBS_SO_PROTOCOL, protocol);
    return socket;
  }
  static Rsocket listener(int protocol = ANYVERBS_STREAM_RSOCKETS, int backlog = 8) {
    Rsocket socket = stream(protocol);
    must(socket.bind(Address{}));
    must(rlisten(socket, backlog));
    return socket;
  }

  operator int() const { return number_; }
  void close() {
    if (number_ >= 0) rclose(std::exchange(number_, -1));
  }
  int bind(const Address& own) const { return rbind(number_, own.any(), sizeof own); }
  int connect(const Address& peer) const { return rconnect(number_, peer.any(), sizeof peer); }
  Rsocket accept() const { return Rsocket{raccept(number_, nullptr, nullptr)}; }
  Address address(decltype(rgetsockname)* which = rgetsockname) const {
    Address address;
    socklen_t size = sizeof address;
    must(which(number_, address.any(), &size));
    return address;
  }

  void set(int level, int name, const auto& value) const {
    must(rsetsockopt(number_, level, name, &value, sizeof value));
  }
  template <class Value = int>
  Value get(int level, int name) const {
    Value value{};
    socklen_t size = sizeof value;
    must(rgetsockopt(number_, level, name, &value, &size));
    return value;
  }
  anyverbs_stream_info info() const {
    return get<anyverbs_stream_info>(ANYVERBS_SOL_SOCKET, ANYVERBS_SO_INFO);
  }

  void send(std::string_view text) const {
    ASSERT_EQ(rsend(number_, text.data(), text.size(), 0), static_cast<long>(text.size()));
  }
  std::string receive(std::size_t size, int flags = MSG_WAITALL) const {
    std::string text(size, '\0');
    text.resize(must(rrecv(number_, text.data(), size, flags)));
    return text;
  }
  int receive_error(int flags = 0) const {
    char byte = 0;
    return error_of(rrecv(number_, &byte, 1, flags));
  }
  short poll(short events, Duration limit = kPatience) const {
    pollfd entry{};
    entry.fd = number_;
    entry.events = events;
    must(rpoll(&entry, 1, static_cast<int>(limit.count())));
    return entry.revents;
  }

 private:
  int number_;
};

struct Connected {
  explicit Connected(int protocol = ANYVERBS_STREAM_RSOCKETS)
      : Connected{Rsocket::listener(protocol), Rsocket::stream(protocol)} {}
  Connected(const Rsocket& listener, Rsocket fresh)
      : client{std::move(fresh)},
        server{(must(client.connect(listener.address())), listener.accept())} {}

  Rsocket client;
  Rsocket server;
};

}  // namespace anyverbs::test
