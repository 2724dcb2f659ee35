#include "datagrams.h"

#include <fcntl.h>

#include <algorithm>

#include "support/log.h"
#include "support/settings.h"

namespace anyverbs::preload {
namespace {

bool any_name(auto test) { return std::ranges::any_of(settings().datagrams, test); }

bool is_named(const void* address, socklen_t size) {
  os::SocketAddress to;
  std::memcpy(&to.v6, address, std::min<std::size_t>(size, sizeof to));
  if (to.any.sa_family != AF_INET && to.any.sa_family != AF_INET6) return false;
  return any_name([&](const DatagramName& name) { return name.covers(to.address(), to.port()); });
}

// The group that an option joins or leaves.
std::optional<IpAddress> group_in(int level, int name, const void* value) {
  const auto at = [&]<class Value>(std::size_t offset, Value typed) {
    std::memcpy(&typed, static_cast<const std::byte*>(value) + offset, sizeof typed);
    return typed;
  };
  if (level != IPPROTO_IP && level != IPPROTO_IPV6) return {};
  if (name == MCAST_JOIN_GROUP || name == MCAST_LEAVE_GROUP) {
    return at(offsetof(group_req, gr_group), os::SocketAddress{}).address();
  }
  if (level == IPPROTO_IP && (name == IP_ADD_MEMBERSHIP || name == IP_DROP_MEMBERSHIP)) {
    return os::to_address(at(0, in_addr{}));
  }
  if (level == IPPROTO_IPV6 && (name == IPV6_JOIN_GROUP || name == IPV6_LEAVE_GROUP)) {
    return os::to_address(at(0, in6_addr{}));
  }
  return {};
}

bool leaves(int level, int name) {
  return name == MCAST_LEAVE_GROUP ||
         name == (level == IPPROTO_IP ? IP_DROP_MEMBERSHIP : IPV6_LEAVE_GROUP);
}

// The rsocket follows these. A small SO_RCVBUF is left out: it has no kernel in front of it.
bool concerns_lane(int level, int name) {
  constexpr std::array kV4{IP_MULTICAST_IF, IP_MULTICAST_LOOP, IP_MULTICAST_TTL, IP_TOS};
  constexpr std::array kV6{IPV6_MULTICAST_IF, IPV6_MULTICAST_LOOP, IPV6_MULTICAST_HOPS,
                           IPV6_TCLASS};
  return (level == IPPROTO_IP || level == IPPROTO_IPV6) &&
         std::ranges::count(level == IPPROTO_IP ? kV4 : kV6, name) != 0;
}

const char* lack_behind(int level, int name) {
  const auto is = [&](int wanted_level, std::initializer_list<int> names) {
    return level == wanted_level && std::ranges::count(names, name) != 0;
  };
  if (is(IPPROTO_IP, {IP_ADD_SOURCE_MEMBERSHIP, IP_BLOCK_SOURCE, MCAST_JOIN_SOURCE_GROUP,
                      MCAST_BLOCK_SOURCE}) ||
      is(IPPROTO_IPV6, {MCAST_JOIN_SOURCE_GROUP, MCAST_BLOCK_SOURCE})) {
    return "multicast source filters";
  }
  const bool ancillary = is(SOL_SOCKET, {SO_TIMESTAMP, SO_TIMESTAMPNS, SO_TIMESTAMPING}) ||
                         is(IPPROTO_IP, {IP_PKTINFO, IP_RECVTOS, IP_RECVTTL}) ||
                         is(IPPROTO_IPV6, {IPV6_RECVPKTINFO, IPV6_RECVTCLASS, IPV6_RECVHOPLIMIT});
  return ancillary ? "ancillary data" : nullptr;
}

}  // namespace

void Datagrams::after_bind() {
  const os::SocketAddress own = own_address(descriptor());
  if (lane_) rbind(lane_->number(), &own.any, own.size());
  reconsider();
}

void Datagrams::after_connect(const sockaddr& peer) {
  const os::SocketAddress reached = peer_address(descriptor());
  peer_is_named_ = peer.sa_family != AF_UNSPEC && is_named(&reached, sizeof reached);
  if (lane_) rconnect(lane_->number(), &reached.any, reached.size());
}

void Datagrams::after_option(int level, int name, const void* value, socklen_t size) {
  if (const char* const lack = lack_behind(level, name)) lacks_ = lack;
  const std::optional<IpAddress> group = group_in(level, name, value);
  if (!group && !concerns_lane(level, name)) return;
  const auto* const bytes = static_cast<const std::byte*>(value);
  Option option{level, name, {bytes, bytes + size}};
  apply(option);
  if (group && leaves(level, name)) {
    const auto join = std::ranges::find_if(options_, [&](const Option& earlier) {
      return group_in(earlier.level, earlier.name, earlier.value.data()) == group;
    });
    if (join != options_.end()) options_.erase(join);
    return;
  }
  std::erase_if(options_, [&](const Option& earlier) {
    return !group && earlier.level == level && earlier.name == name;
  });
  options_.push_back(std::move(option));
  if (group) reconsider();
}

void Datagrams::apply(const Option& option) {
  if (lane_ && rsetsockopt(lane_->number(), option.level, option.name, option.value.data(),
                           option.value.size()) != 0) {
    log(LogLevel::kWarn, "a UDP socket's option %d has no effect over RDMA: %m", option.name);
  }
}

void Datagrams::reconsider() {
  const std::uint16_t port = own_address(descriptor()).port();
  if (port == 0) return;
  may_join_ =
      any_name([&](const DatagramName& name) { return name.port == 0 || name.port == port; });
  is_wanted_ |= any_name([&](const DatagramName& name) {
    return (!name.group && name.port == port) ||
           std::ranges::any_of(options_, [&](const Option& option) {
             const std::optional<IpAddress> group =
                 group_in(option.level, option.name, option.value.data());
             return group && name.covers(*group, port);
           });
  });
  on_use();
  tell_watchers();
}

void Datagrams::on_use() {
  if (is_wanted_ && !lane_ && !has_failed_) adopt();
  if (std::exchange(stands_aside_, false) && lane_)
    lane_->set(ANYVERBS_SOL_SOCKET, ANYVERBS_SO_STAND_ASIDE, 0);
  if (lacks_ != nullptr && is_diverted()) {
    log(LogLevel::kWarn,
        "UDP port %u asks for %s, which the groups and ports of --datagrams do not have",
        own_address(descriptor()).port(), std::exchange(lacks_, nullptr));
  }
}

void Datagrams::before_fork() {
  // Whoever waits on the lane holds it too.
  if (lane_.use_count() == 1 && watchers.empty()) {
    stands_aside_ = lane_->set(ANYVERBS_SOL_SOCKET, ANYVERBS_SO_STAND_ASIDE, 1);
  }
}

void Datagrams::warn_if_inheritable() const {
  if (!is_wanted_ || fcntl(descriptor(), F_GETFD) == FD_CLOEXEC) return;
  log(LogLevel::kWarn, "another program inherits UDP port %u, and will not hear RDMA there",
      own_address(descriptor()).port());
}

void Datagrams::adopt() {
  lane_ = Lane::own(anyverbs_adopt_udp_socket(descriptor()));
  has_failed_ = !lane_;
  if (has_failed_) log(LogLevel::kWarn, "a UDP socket stays with the kernel: %m");
  for (const Option& option : options_) apply(option);
  const os::SocketAddress peer = peer_address(descriptor());
  if (lane_ && peer.any.sa_family != AF_UNSPEC) rconnect(lane_->number(), &peer.any, peer.size());
  tell_watchers();
}

Sources Datagrams::sources(short events) const {
  if (!lane_) return {.kernel_events = events, .are_unsettled = true};
  return {0, lane_, lane_->number(), events};
}

short Datagrams::readiness(short /*events*/, short from_kernel, short from_other) {
  return lane_ ? from_other : from_kernel;
}

Count Datagrams::transfer(Direction direction, msghdr& message, int flags) {
  if (direction == kOut) return send(message);
  if (!is_diverted()) return kUseKernel;
  if (!lane_) return counted(recvmsg(descriptor(), &message, flags | MSG_DONTWAIT));
  const Count taken =
      counted(rrecvmsg(lane_->number(), &message, (flags & (MSG_PEEK | MSG_TRUNC)) | MSG_DONTWAIT));
  if (taken >= 0 && (flags & MSG_PEEK) == 0) ++totals_[kIn];
  return taken;
}

// Whatever goes by the kernel instead is heard too.
Count Datagrams::send(const msghdr& message) {
  const bool has_name = message.msg_name != nullptr && message.msg_namelen != 0;
  const bool named = has_name ? is_named(message.msg_name, message.msg_namelen) : peer_is_named_;
  // A thread that waits in the kernel would miss the answers.
  if (named && !is_wanted_ && (is_diverted() || (in_kernel[kIn] == 0 && watchers_can_follow()))) {
    is_wanted_ = true;
    on_use();
  }
  if (!lane_ || message.msg_controllen != 0) return kUseKernel;
  const Count sent =
      counted(rsendmsg(lane_->number(), &message, MSG_DONTWAIT | (named ? ANYVERBS_MSG_RDMA : 0)));
  if (sent >= 0 && named) ++totals_[kOut];
  return sent >= 0 || sent == -EAGAIN || sent == -ECONNREFUSED ? sent : kUseKernel;
}

int Datagrams::unread_bytes(int in_kernel_queue) {
  if (!lane_) return in_kernel_queue;
  return std::max<int>(rrecv(lane_->number(), nullptr, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT), 0);
}

void Datagrams::before_shutdown(int how) {
  if (lane_) rshutdown(lane_->number(), how);
}

void Datagrams::on_closing(int descriptor, bool is_last) {
  Socket::on_closing(descriptor, is_last);
  if (!is_last) return;
  log_totals();
  lane_.reset();
}

void Datagrams::hand_over() {
  if (lane_) log(LogLevel::kWarn, "a UDP socket goes back to the kernel, and no longer hears RDMA");
  lane_.reset();
  is_wanted_ = may_join_ = false;
  become_ordinary();
}

void Datagrams::after_fork_in_child() {
  in_kernel = {};
  totals_ = {};
  lane_.reset();
}

void Datagrams::log_totals() const {
  if (!lane_) return;
  log(LogLevel::kInfo, "UDP port %u: sent %llu datagrams to named groups and ports, received %llu",
      own_address(descriptor()).port(), static_cast<unsigned long long>(totals_[kOut]),
      static_cast<unsigned long long>(totals_[kIn]));
}

}  // namespace anyverbs::preload
