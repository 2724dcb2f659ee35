#include "trust.h"

#include <anyverbs/counters.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <optional>

namespace anyverbs::preload {
namespace {

// Of the TCP socket on this host that has these ends.
std::optional<std::uint32_t> owner_of(const os::SocketAddress& own, const os::SocketAddress& peer) {
  const bool v4 = own.address().is_v4();
  struct {
    nlmsghdr header;
    inet_diag_req_v2 query;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
            {.sdiag_family = static_cast<std::uint8_t>(v4 ? AF_INET : AF_INET6),
             .sdiag_protocol = IPPROTO_TCP,
             .id = {.idiag_sport = htons(own.port()),
                    .idiag_dport = htons(peer.port()),
                    .idiag_if = v4 ? 0 : own.v6.sin6_scope_id,
                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  const std::size_t skip = v4 ? IpAddress::kV4Offset : 0;
  std::memcpy(request.query.id.idiag_src, &own.address().bytes[skip], 16 - skip);
  std::memcpy(request.query.id.idiag_dst, &peer.address().bytes[skip], 16 - skip);

  struct {
    nlmsghdr header;
    inet_diag_msg socket;
  } answer{};
  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  const bool answered = send(kernel, &request, sizeof request, 0) == sizeof request &&
                        recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer;
  close(kernel);
  // With no such connection the kernel answers with a listener on the port, if there is one.
  if (!answered || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
      answer.socket.idiag_state != TCP_ESTABLISHED) {
    return {};
  }
  return answer.socket.idiag_uid;
}

}  // namespace

bool is_peers_lane(const Lane& lane, int socket) {
  const os::SocketAddress own = own_address(socket);
  const os::SocketAddress peer = peer_address(socket);
  const anyverbs_stream_info info = lane.info();
  if (info.link == ANYVERBS_LINK_LOCAL) {
    // Our own user and root could take the socket anyway.
    return info.peer_user == geteuid() || info.peer_user == 0 ||
           owner_of(peer, own) == info.peer_user;
  }
  os::SocketAddress lanes;
  socklen_t size = sizeof lanes;
  if (rgetpeername(lane.number(), &lanes.any, &size) != 0 || lanes.address() != peer.address()) {
    return false;
  }
  // A card cannot tell this host's users apart. The wire comes here only by ANYVERBS_LINK=udp.
  return info.link == ANYVERBS_LINK_ROCE || !owner_of(peer, own);
}

}  // namespace anyverbs::preload
