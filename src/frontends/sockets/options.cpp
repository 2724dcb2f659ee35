#include "sockets/options.h"

#include <algorithm>
#include <climits>

#include "support/settings.h"

namespace anyverbs::sockets {
namespace {

// A value outside the range is brought into it, as the kernel does with buffer sizes.
struct NumberOption {
  int level;
  int name;
  int Options::*field;
  int least;
  int most;
};

constexpr NumberOption kNumberOptions[] = {
    {SOL_SOCKET, SO_SNDBUF, &Options::send_bytes, 4096, 1 << 28},
    {SOL_SOCKET, SO_RCVBUF, &Options::receive_bytes, 4096, 1 << 28},
    {SOL_SOCKET, SO_REUSEADDR, &Options::reuse_address, 0, 1},
    {SOL_SOCKET, SO_KEEPALIVE, &Options::keep_alive, 0, 1},
    {IPPROTO_TCP, TCP_NODELAY, &Options::no_delay, 0, 1},
    {IPPROTO_TCP, TCP_KEEPIDLE, &Options::keep_alive_seconds, 1, 32767},
    {IPPROTO_IP, IP_TOS, &Options::traffic_class, 0, 255},
    {IPPROTO_IPV6, IPV6_TCLASS, &Options::traffic_class, 0, 255},
    {IPPROTO_IPV6, IPV6_V6ONLY, &Options::v6_only, 0, 1},
    {SOL_RDMA, RDMA_SQSIZE, &Options::send_requests, 16, 16384},
    {SOL_RDMA, RDMA_RQSIZE, &Options::receive_requests, 16, 16384},
    {SOL_RDMA, RDMA_INLINE, &Options::inline_bytes, 0, 1024},
    {SOL_RDMA, RDMA_IOMAPSIZE, &Options::mappings, 0, 127 * 256},
    {ANYVERBS_SOL_SOCKET, ANYVERBS_SO_PROTOCOL, &Options::protocol, 0, INT_MAX},
    {ANYVERBS_SOL_SOCKET, ANYVERBS_SO_PORT_SPACE, &Options::port_space, 0, INT_MAX},
};

const NumberOption* number_option(int level, int name) {
  for (const NumberOption& option : kNumberOptions) {
    if (option.level == level && option.name == name) return &option;
  }
  return nullptr;
}

}  // namespace

Options::Options() : protocol{settings().sdp ? ANYVERBS_STREAM_SDP : ANYVERBS_STREAM_RSOCKETS} {}

bool Options::set(int level, int name, OptionValue value) {
  if (const NumberOption* const option = number_option(level, name)) {
    const int number = load_option(value);
    if (option->field == &Options::protocol) {
      require(number == ANYVERBS_STREAM_RSOCKETS || number == ANYVERBS_STREAM_SDP, EINVAL);
    } else if (option->field == &Options::port_space) {
      require(number == RDMA_PS_TCP || number == RDMA_PS_IB, EINVAL);
    } else if (option->field == &Options::receive_bytes) {
      receive_bytes_grow = false;
    }
    this->*option->field =
        option->most == 1 ? number != 0 : std::clamp(number, option->least, option->most);
  } else if (level == SOL_SOCKET && (name == SO_RCVTIMEO || name == SO_SNDTIMEO)) {
    (name == SO_RCVTIMEO ? receive_timeout : send_timeout) = load_timeout(value);
  } else if (level == SOL_SOCKET && name == SO_LINGER) {
    lingering = load_option<linger>(value);
  } else if (level == SOL_RDMA && name == RDMA_ROUTE) {
    route.assign(value.begin(), value.end());
  } else {
    return false;
  }
  return true;
}

std::optional<socklen_t> Options::get(int level, int name, std::span<std::byte> room) const {
  if (const NumberOption* const option = number_option(level, name)) {
    return store_option(std::max(this->*option->field, 0), room);
  }
  if (level != SOL_SOCKET) return {};
  if (name == SO_RCVTIMEO) return store_timeout(receive_timeout, room);
  if (name == SO_SNDTIMEO) return store_timeout(send_timeout, room);
  if (name == SO_LINGER) return store_option(lingering, room);
  return {};
}

}  // namespace anyverbs::sockets
