// The options that rsockets keep for themselves.
#pragma once

#include <anyverbs/sockets.h>

#include <cstring>
#include <optional>
#include <vector>

#include "sockets/system.h"

namespace anyverbs::sockets {

using OptionValue = std::span<const std::byte>;

template <class Value = int>
Value load_option(OptionValue given) {
  Value value{};
  require(given.size() >= sizeof value, EINVAL);
  std::memcpy(&value, given.data(), sizeof value);
  return value;
}

socklen_t store_option(const auto& value, std::span<std::byte> room) {
  const std::size_t size = std::min(room.size(), sizeof value);
  std::memcpy(room.data(), &value, size);
  return static_cast<socklen_t>(size);
}

struct Options {
  Options();

  // False, or nothing, for an option that is not one of these.
  bool set(int level, int name, OptionValue value);
  std::optional<socklen_t> get(int level, int name, std::span<std::byte> room) const;

  int send_bytes = 256 * 1024;
  int receive_bytes = 512 * 1024;
  bool receive_bytes_grow = true;  // As in Linux, until the program sets them.
  Nanoseconds send_timeout = 0;
  Nanoseconds receive_timeout = 0;
  linger lingering{};
  int reuse_address = 0;
  int no_delay = 0;  // Nothing is ever delayed.
  int keep_alive = 0;
  int keep_alive_seconds = 7200;
  int v6_only = -1;  // The system's default.
  int traffic_class = 0;

  int send_requests = 128;
  int receive_requests = 256;
  int inline_bytes = 64;
  int mappings = 16;
  std::vector<std::byte> route;

  int protocol;
  int port_space = RDMA_PS_TCP;
};

}  // namespace anyverbs::sockets
