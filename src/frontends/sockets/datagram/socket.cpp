#include "sockets/datagram/socket.h"

#include "os/clock.h"

namespace anyverbs::sockets {
namespace {

constexpr std::uint32_t kGroupQp = 0xFF'FFFF;
constexpr std::size_t kMostDestinations = 4096;
// A peer that has been restarted has another queue pair, and UD would never tell.
constexpr Nanoseconds kBetweenProbes = 250 * kMillisecond;
constexpr std::size_t kDefaultQueueBytes = 4 << 20;
constexpr std::size_t kBytesPerQueued = 64;

}  // namespace

DatagramSocket::DatagramSocket(Reactor& reactor, KernelSocket udp, int domain, bool adopted)
    : Socket{std::move(udp), domain, SOCK_DGRAM}, reactor_{reactor}, adopted_{adopted} {
  options.receive_bytes = kDefaultQueueBytes;
  note_binding();
}

void DatagramSocket::release() {
  reactor_.forget(number());
  reactor_.flush();
  outlets_.clear();
  destinations_.clear();
  retired_routes_.clear();
  queue_.clear();
}

void DatagramSocket::note_binding() {
  const bool was_bound = bound_.port != 0;
  bound_ = Place::own_of(kernel());
  if (bound_.port != 0 && !was_bound) stand_aside(false);
}

void DatagramSocket::stand_aside(bool wanted) {
  if (wanted) return reactor_.forget(number());
  if (bound_.port != 0) reactor_.watch(number(), [this] { read_kernel(); });
}

void DatagramSocket::ensure_bound() {
  if (bound_.port != 0) return;
  note_binding();
  if (bound_.port != 0) return;
  const os::SocketAddress any = Place::wildcard(family).native();
  must_in_kernel(::bind(number(), &any.any, any.size()));
  note_binding();
}

void DatagramSocket::bind(const Place& own) {
  const os::SocketAddress native = own.in_family(family);
  if (!adopted_) must_in_kernel(::bind(number(), &native.any, native.size()));
  note_binding();
  forget_destinations();
}

Count DatagramSocket::connect(const Place& peer) {
  const os::SocketAddress native = peer.in_family(family);
  if (!adopted_) must_in_kernel(::connect(number(), &native.any, native.size()));
  // The kernel has made this host of a wildcard.
  os::SocketAddress reached;
  socklen_t size = sizeof reached;
  must_in_kernel(getpeername(number(), &reached.any, &size));
  peer_ = Place::of(reached.any);
  note_binding();
  return 0;
}

void DatagramSocket::disconnect() {
  const sockaddr_storage nobody{};
  if (!adopted_) {
    must_in_kernel(::connect(number(), reinterpret_cast<const sockaddr*>(&nobody), sizeof nobody));
  }
  peer_.reset();
  note_binding();
}

Place DatagramSocket::own_place() { return bound_.port != 0 ? bound_ : Place::wildcard(family); }

Place DatagramSocket::peer_place() {
  require(peer_.has_value(), ENOTCONN);
  return peer_.value_or(Place{});
}

Count DatagramSocket::shutdown(int how) {
  deaf_ |= how != SHUT_WR;
  mute_ |= how != SHUT_RD;
  announce();
  return peer_ ? 0 : -ENOTCONN;
}

short DatagramSocket::readiness() {
  int events = error_ != 0 ? POLLERR : 0;
  if (!queue_.empty() || deaf_) events |= kReadable;
  if (deaf_) events |= kPeerFinished | (mute_ ? POLLHUP : 0);
  const auto has_room = [](const auto& outlet) {
    return outlet.second.has_room(kMostDatagramBytes);
  };
  if (std::ranges::all_of(outlets_, has_room)) {
    events |= kWritable;
  } else {
    was_full_ = true;
  }
  return static_cast<short>(events);
}

Outlet& DatagramSocket::outlet_at(const Place& own) {
  return outlets_
      .try_emplace({own.address, 0, own.scope}, reactor_, own, static_cast<Outlet::Client&>(*this))
      .first->second;
}

DatagramSocket::Destination& DatagramSocket::destination(const Place& peer) {
  if (const auto known = destinations_.find(peer); known != destinations_.end())
    return known->second;
  if (destinations_.size() == kMostDestinations) forget_destinations();
  Destination fresh;
  if (peer.address.is_multicast()) {
    fresh = {&outlet_for_group(peer, group_interface_), nullptr, kGroupQp, true, kNever};
    fresh.route = fresh.outlet->reach_group(peer, options.traffic_class, group_hops_);
  } else {
    const bool chosen = !bound_.address.is_unspecified() && !bound_.address.is_multicast();
    fresh.outlet = &outlet_at(chosen ? bound_ : routed_source(peer));
  }
  return destinations_[peer] = std::move(fresh);
}

void DatagramSocket::forget_destinations() {
  for (auto& [peer, destination] : destinations_)
    retired_routes_.push_back(std::move(destination.route));
  destinations_.clear();
  after_completions();
}

Count DatagramSocket::send(Cursor& from, int flags, const Place* to) {
  if (to == nullptr && !peer_) return -EDESTADDRREQ;
  const Place& peer = to != nullptr ? *to : *peer_;
  const std::size_t bytes = from.left();
  if (peer.port == 0) return -EINVAL;
  if (bytes > kMostDatagramBytes) return -EMSGSIZE;
  if (error_ != 0) return -take_error();
  if (mute_) return -EPIPE;
  ensure_bound();

  // A hop limit of zero keeps a group to this host, which only the kernel can do.
  const bool to_group = peer.address.is_multicast();
  const bool wanted = !adopted_ || (flags & kByRdma) != 0 || destinations_.contains(peer);
  if (!wanted || (to_group && group_hops_ == 0) || peer.address.is_unspecified()) {
    return send_by_kernel(peer, nullptr, {}, &from);
  }
  Destination& way = destination(peer);
  Piece piece{
      {way.outlet->place().address, bound_.port}, peer, !to_group, group_loops_ || !to_group};
  if (piece.size() + bytes > way.outlet->message_bytes()) piece.is_linux = false;
  // The peer may be a plain UDP socket, which must get the datagram as it is.
  if (!way.route && adopted_) {
    const Count sent = send_by_kernel(peer, nullptr, {}, &from);
    if (sent >= 0 && probe_if_due(peer, way) == -ECONNREFUSED) {
      error_ = ECONNREFUSED;
      announce(POLLERR);
    }
    return sent;
  }
  if (!way.route || (!piece.is_linux && !way.takes_pieces)) {
    return send_by_kernel(peer, &way, Introduction::Kind::kData, &from);
  }
  if (!way.outlet->has_room(bytes)) {
    was_full_ = true;
    return -EAGAIN;
  }
  way.outlet->send(piece, from, *way.route, way.qp_number);
  if (way.takes_pieces && !to_group) probe_if_due(peer, way);
  return static_cast<Count>(bytes);
}

Count DatagramSocket::probe_if_due(const Place& peer, Destination& way) {
  const Nanoseconds now = os::now();
  if (now < way.probe_at) return 0;
  way.probe_at = now + kBetweenProbes;
  return send_by_kernel(peer, &way, Introduction::Kind::kProbe, nullptr);
}

Count DatagramSocket::send_by_kernel(const Place& to, const Destination* introduced,
                                     Introduction::Kind kind, Cursor* from) {
  const std::size_t bytes = from != nullptr ? from->left() : 0;
  std::vector<std::byte> message(Introduction::kMostBytes + bytes);
  std::size_t size = 0;
  if (introduced != nullptr) {
    const Outlet& outlet = *introduced->outlet;
    size = Introduction{kind, outlet.qp_number(), outlet.place().address}.store(message.data());
  }
  if (from != nullptr) Cursor{*from}.read(&message[size], bytes);
  const os::SocketAddress native = to.in_family(family);
  const auto attempt = [&](std::size_t skip) {
    return kernel_send(kernel(), std::span{message}.subspan(skip, size + bytes - skip), &native.any,
                       native.size());
  };
  Count sent = attempt(0);
  // It is an error of an earlier datagram's, which Linux's rsockets do not report.
  if (sent == -ECONNREFUSED && !adopted_) sent = attempt(0);
  // The longest datagrams leave no room for an introduction.
  if (sent == -EMSGSIZE && size != 0) sent = attempt(size);
  // A full queue is loss, as it is further on: readiness() knows nothing of this one.
  return sent >= 0 || sent == -EAGAIN ? static_cast<Count>(bytes) : sent;
}

void DatagramSocket::read_kernel() {
  constexpr int kReadsPerTurn = 64;
  scratch_.resize(UINT16_MAX);
  for (int reads = 0; reads < kReadsPerTurn; ++reads) {
    os::SocketAddress native;
    const Count size = kernel_receive(kernel(), scratch_, &native.any, sizeof native);
    if (size == -EAGAIN) {
      // A socket that has been shut down stays readable.
      if (deaf_ && reads == 0) reactor_.forget(number());
      break;
    }
    if (size < 0) {
      if (adopted_) error_ = static_cast<int>(-size);
      news_ |= POLLERR;
      continue;
    }
    const Place source = Place::of(native.any);
    std::span<const std::byte> bytes = std::span{scratch_}.first(size);
    const std::optional<Introduction> introduction = Introduction::take(bytes);
    if (introduction) meet(source, *introduction);
    if (!introduction || introduction->kind == Introduction::Kind::kData) enqueue(source, bytes);
  }
  after_completions();
}

void DatagramSocket::meet(const Place& peer, const Introduction& introduction) try {
  if (peer.address.is_multicast()) return;
  Destination& way = destination(peer);
  // A plain peer may echo what we have sent.
  const IpAddress& own = way.outlet->place().address;
  if (introduction.address == own && introduction.qp_number == way.outlet->qp_number() &&
      (peer.address != own || peer.port != bound_.port)) {
    return;
  }
  if (!way.route) way.route = way.outlet->reach(peer, options.traffic_class);
  way.qp_number = introduction.qp_number;
  way.takes_pieces = introduction.takes_pieces;
  way.probe_at = os::now() + kBetweenProbes;
  if (introduction.kind != Introduction::Kind::kAnswer) {
    send_by_kernel(peer, &way, Introduction::Kind::kAnswer, nullptr);
  }
} catch (const Failure&) {
  // No device leads there. The peer gets no answer, and keeps to UDP.
}

void DatagramSocket::on_datagram(const Outlet& outlet, const Piece& piece,
                                 std::span<const std::byte> bytes) {
  const Place& to = piece.destination;
  if (!piece.is_linux && to.address.is_multicast()) {
    if (bound_.port == 0) note_binding();
    const bool bound_there = bound_.address.is_unspecified() || bound_.address == to.address ||
                             (kUnicastHearsGroups && !bound_.address.is_multicast());
    const bool from_here = piece.source.address == outlet.place().address;
    if (to.port != bound_.port || !bound_there || (from_here && !piece.loops)) return;
  }
  if (peer_ && (peer_->address != piece.source.address || peer_->port != piece.source.port)) return;
  enqueue(piece.source, bytes);
}

void DatagramSocket::enqueue(const Place& source, std::span<const std::byte> bytes) {
  if (queued_bytes_ >= static_cast<std::size_t>(options.receive_bytes)) return;
  queue_.push_back({source, {bytes.begin(), bytes.end()}});
  queued_bytes_ += kBytesPerQueued + bytes.size();
  news_ |= kReadable;
}

void DatagramSocket::after_completions() {
  if (!retired_routes_.empty() &&
      std::ranges::all_of(outlets_, [](const auto& outlet) { return outlet.second.idle(); })) {
    retired_routes_.clear();
  }
  if (std::exchange(was_full_, false)) news_ |= readiness() & kWritable;
  if (news_ != 0) announce(std::exchange(news_, 0));
}

Count DatagramSocket::receive(Cursor& to, bool peek, Received& about) {
  if (error_ != 0) return -take_error();
  if (queue_.empty()) return deaf_ ? 0 : -EAGAIN;
  const Datagram& first = queue_.front();
  about = {first.source, first.bytes.size()};
  const std::size_t bytes = to.fill(first.bytes);
  if (!peek) {
    queued_bytes_ -= kBytesPerQueued + first.bytes.size();
    queue_.pop_front();
  }
  return static_cast<Count>(bytes);
}

}  // namespace anyverbs::sockets
