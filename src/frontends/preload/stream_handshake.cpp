// How a stream comes by its lane.
#include <anyverbs/counters.h>
#include <unistd.h>

#include "own_descriptors.h"
#include "stream.h"
#include "trust.h"
#include "usher.h"

namespace anyverbs::preload {
namespace {

constexpr std::byte kReady{'R'};

Hello name_of(const os::SocketAddress& client, const os::SocketAddress& server) {
  return {.client = client.address(),
          .server = server.address(),
          .client_port = htons(client.port()),
          .server_port = htons(server.port())};
}

}  // namespace

void Stream::listen() {
  role_ = Role::kListener;
  if (std::exchange(has_tried_lane_, true) || !has_descriptors_to_spare()) return;
  const os::SocketAddress own = own_address(descriptor());
  std::shared_ptr<Lane> lane = Lane::open_stream(own.any.sa_family);
  int v6_only = 0;
  socklen_t size = sizeof v6_only;
  if (lane && !own.is_v4() &&
      getsockopt(descriptor(), IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, &size) == 0) {
    lane->set(IPPROTO_IPV6, IPV6_V6ONLY, v6_only);
  }
  if (!lane || rbind(lane->number(), &own.any, own.size()) != 0 ||
      rlisten(lane->number(), -1) != 0) {
    return;
  }
  lane_ = std::move(lane);
  ticket_ = Usher::get().watch_listener(lane_);
}

void Stream::after_accept(int accepted) {
  // A forked child listens for lanes, if its parent no longer does.
  listen();
  if (!lane_ || accepted <= STDERR_FILENO) return;
  const auto stream = std::make_shared<Stream>();
  stream->role_ = Role::kServer;
  const Hello name = stream->name_.emplace(name_of(peer_address(accepted), own_address(accepted)));
  Registry::add(accepted, stream);
  if (stream->is_tracked()) Usher::get().expect(name, stream);
}

void Stream::after_connect(const sockaddr& peer) {
  if (peer.sa_family == AF_UNSPEC) {
    in_ = In::kDone;
    withdraw();
    note_change();
  } else if (role_ == Role::kFresh) {
    role_ = Role::kClient;
  }
}

// Not at connect(), so that a socket which is only passed on is never touched.
void Stream::on_use() {
  if (role_ == Role::kClient && !has_tried_lane_ && out_ == Out::kKernel) offer();
  if (in_ == In::kKernel || out_ == Out::kKernel) shake_hands(true);
}

void Stream::offer() {
  if (!name_) {
    const os::SocketAddress peer = peer_address(descriptor());
    if (peer.any.sa_family == AF_UNSPEC) return;
    name_ = name_of(own_address(descriptor()), peer);
  }
  if (!Usher::get().may_offer(*name_)) return;
  has_tried_lane_ = true;
  if (!has_descriptors_to_spare()) return withdraw();
  const os::SocketAddress peer = peer_address(descriptor());
  const os::SocketAddress server{peer.address(), peer.port(),
                                 peer.is_v4() ? 0 : peer.v6.sin6_scope_id};
  std::shared_ptr<Lane> lane = Lane::open_stream(server.any.sa_family);
  if (!lane || counted(rconnect(lane->number(), &server.any, server.size())) != -EINPROGRESS) {
    return withdraw();
  }
  lane_ = std::move(lane);
  hello_is_due_ = true;
  ticket_ = Usher::get().watch(std::static_pointer_cast<Stream>(shared_from_this()), true);
}

void Stream::attach(std::shared_ptr<Lane> lane) {
  if (lane_ || !name_ || out_ != Out::kKernel || !is_peers_lane(*lane, descriptor())) return;
  lane_ = std::move(lane);
  ticket_ = Usher::get().watch(std::static_pointer_cast<Stream>(shared_from_this()), false);
}

void Stream::on_lane_event(std::uint32_t events) {
  shake_hands(false);
  if (lane_ && (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0) note_lane_end();
}

void Stream::give_up_unless_connected() {
  if (hello_is_due_) decline();
}

// Nothing but the handshake has passed, and the peer sends nothing else.
void Stream::decline() {
  if (hello_is_due_ && name_) Usher::get().note_answer(*name_, false);
  hello_is_due_ = false;
  in_ = In::kDone;
  withdraw();
  note_change();
}

void Stream::shake_hands(bool by_program) {
  // A copy, since any step may end it.
  const std::shared_ptr<Lane> lane = lane_;
  if (!lane || !name_) return;
  if (hello_is_due_) {
    const Count sent = lane->send(&*name_, sizeof *name_);
    if (sent == -EAGAIN) return;
    if (sent != sizeof *name_) return decline();
    hello_is_due_ = false;
    Usher::get().note_answer(*name_, true);
  }
  if (!peer_is_ready_) {
    std::byte word{};
    const Count taken = lane->take(&word, sizeof word);
    if (taken != -EAGAIN) {
      const bool trusted =
          role_ == Role::kServer || (taken != 0 && is_peers_lane(*lane, descriptor()));
      if (word != kReady || !trusted) return decline();
      peer_is_ready_ = true;
      Usher::get().watch_only_the_end(ticket_,
                                      lane->info().link == ANYVERBS_LINK_ROCE ? descriptor() : -1);
    }
  }

  const bool may_change =
      by_program && !lane_has_ended_ && out_ != Out::kDone && watchers_can_follow();
  if (may_change && in_ == In::kKernel && in_kernel[kIn] == 0 &&
      (peer_is_ready_ || role_ == Role::kServer) &&
      lane->send(&kReady, sizeof kReady) == sizeof kReady) {
    in_ = In::kUndecided;
    note_change();
  }
  // READY goes first, since it could not be told from the bytes that follow COUNT.
  if (may_change && in_ != In::kKernel && out_ == Out::kKernel && in_kernel[kOut] == 0 &&
      peer_is_ready_) {
    const std::uint64_t count = htobe64(by_kernel_[kOut]);
    if (lane->send(&count, sizeof count) == sizeof count) {
      count_sent_at_ = lane->info().bytes_sent;
      out_ = Out::kLane;
      note_change();
    }
  }
  if (in_ == In::kUndecided && peer_is_ready_) {
    const Count taken = lane->take(&count_, sizeof count_);
    if (taken == -EAGAIN) return;
    if (taken == 0) return end_lane_input(0);
    count_ = be64toh(count_);
    if (count_ < by_kernel_[kIn]) return give_up();
    in_ = count_ == by_kernel_[kIn] ? In::kLane : In::kKernelUntil;
    note_change();
  }
}

}  // namespace anyverbs::preload
