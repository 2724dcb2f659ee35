#include "sockets/datagram/outlet.h"

namespace anyverbs::sockets {
namespace {

// Linux's receives hold no more.
constexpr std::size_t kMostMessageBytes = 2048;
constexpr std::size_t kRouteHeaderBytes = 40;
// UD waits for nobody, so the receives must cover the time that it takes a sleeper to wake.
constexpr Queues::Shape kOutletShape{
    .sends = 512, .receives = 1024, .inline_bytes = 64, .staging_bytes = 256 * 1024};
constexpr std::size_t kMostPartials = 64;
constexpr int kRouteMilliseconds = 2000;

std::uint8_t index_of_gid(const rdma_cm_id& id, const ibv_gid& gid) {
  ibv_port_attr port{};
  require(ibv_query_port(id.verbs, id.port_num, &port) == 0, EIO);
  for (int index = 0; index < port.gid_tbl_len; ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(id.verbs, id.port_num, index, &entry, 0) == 0 &&
        entry.gid_type != IBV_GID_TYPE_ROCE_V1 && std::memcmp(&entry.gid, &gid, sizeof gid) == 0) {
      return index;
    }
  }
  throw Failure{EADDRNOTAVAIL};
}

}  // namespace

// It is synchronous. Only a card makes that wait, and only when it meets a new peer.
Owned<rdma_cm_id> Outlet::create_id() const {
  rdma_cm_id* created = nullptr;
  must(rdma_create_id(nullptr, &created, nullptr, RDMA_PS_UDP));
  Owned<rdma_cm_id> id{created};
  os::SocketAddress own = place_.native();
  must(rdma_bind_addr(created, &own.any));
  return id;
}

Outlet::Outlet(Reactor& reactor, const Place& own, Client& client)
    : place_{own.address, 0, own.scope}, client_{client}, id_{create_id()} {
  ibv_port_attr port{};
  require(id_->verbs != nullptr && ibv_query_port(id_->verbs, id_->port_num, &port) == 0, ENODEV);
  message_bytes_ = std::min(std::size_t{128} << port.active_mtu, kMostMessageBytes);
  Queues::Shape shape = kOutletShape;
  shape.receive_bytes = kRouteHeaderBytes + kMostMessageBytes;
  queues_ = std::make_unique<Queues>(reactor, *id_, shape, static_cast<Queues::Client&>(*this));
}

Outlet::~Outlet() {
  while (!groups_.empty()) leave({groups_.begin()->first});
}

bool Outlet::has_room(std::size_t bytes) const {
  const std::size_t pieces = bytes / (message_bytes_ - Piece::kMostBytes) + 1;
  return queues_->free_requests() >= pieces &&
         queues_->room() >= bytes + pieces * Piece::kMostBytes;
}

Owned<ibv_ah> Outlet::reach(const Place& peer, std::uint8_t traffic_class) const {
  const Owned<rdma_cm_id> id = create_id();
  os::SocketAddress native = peer.native();
  must(rdma_resolve_addr(id.get(), nullptr, &native.any, kRouteMilliseconds));
  must(rdma_resolve_route(id.get(), kRouteMilliseconds));
  const ibv_sa_path_rec& path = *id->route.path_rec;
  ibv_ah_attr route{.dlid = ntohs(path.dlid),
                    .sl = path.sl,
                    .static_rate = path.rate,
                    .is_global = path.hop_limit > 1,
                    .port_num = id->port_num};
  if (route.is_global != 0) {
    route.grh = {path.dgid, ntohl(path.flow_label), index_of_gid(*id, path.sgid), path.hop_limit,
                 traffic_class};
  }
  return Owned<ibv_ah>{made(ibv_create_ah(id_->pd, &route))};
}

Owned<ibv_ah> Outlet::reach_group(const Place& group, std::uint8_t traffic_class,
                                  std::uint8_t hops) {
  ibv_ah_attr route = join(group, true);
  route.grh.traffic_class = traffic_class;
  route.grh.hop_limit = hops;
  return Owned<ibv_ah>{made(ibv_create_ah(id_->pd, &route))};
}

ibv_ah_attr Outlet::join(const Place& group, bool send_only) {
  if (const auto known = groups_.find(group.address); known != groups_.end()) {
    if (send_only || !known->second.send_only) return known->second.route;
    leave(group);
  }
  os::SocketAddress native = Place{group.address}.native();
  rdma_cm_join_mc_attr_ex wanted{
      .comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
      .join_flags =
          send_only ? RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER : RDMA_MC_JOIN_FLAG_FULLMEMBER,
      .addr = &native.any};
  must(rdma_join_multicast_ex(id_.get(), &wanted, nullptr));
  return (groups_[group.address] = {id_->event->param.ud.ah_attr, send_only}).route;
}

void Outlet::leave(const Place& group) {
  os::SocketAddress native = Place{group.address}.native();
  if (groups_.erase(group.address) != 0) rdma_leave_multicast(id_.get(), &native.any);
}

void Outlet::send(Piece piece, Cursor& from, ibv_ah& route, std::uint32_t qp_number) {
  piece.serial = ++serial_;
  piece.whole_bytes = from.left();
  do {
    const std::size_t bytes = std::min(from.left(), message_bytes_ - piece.size());
    std::byte* const message = queues_->stage(piece.size() + bytes);
    piece.store(message);
    from.read(message + piece.size(), bytes);
    queues_->post({.opcode = IBV_WR_SEND, .wr = {.ud = {&route, qp_number, RDMA_UDP_QKEY}}});
    piece.offset += bytes;
  } while (from.left() != 0);
}

// A sender's pieces come in order, so a gap loses the datagram.
void Outlet::on_received(const ibv_wc& completion, std::span<const std::byte> bytes) {
  bytes = bytes.subspan(std::min(bytes.size(), kRouteHeaderBytes));
  std::optional<Piece> piece = Piece::take(bytes);
  if (!piece) return;
  if (piece->source.address.is_v6_link_local()) piece->source.scope = place_.scope;
  if (bytes.size() == piece->whole_bytes) return client_.on_datagram(*this, *piece, bytes);

  const std::pair sender{piece->source, completion.src_qp};
  if (piece->offset == 0) {
    if (partials_.size() == kMostPartials) partials_.erase(partials_.begin());
    partials_[sender] = {piece->serial, {bytes.begin(), bytes.end()}};
    return;
  }
  const auto partial = partials_.find(sender);
  if (partial == partials_.end()) return;
  std::vector<std::byte>& so_far = partial->second.bytes;
  // A repeat, or a stray piece of an earlier one.
  if (partial->second.serial != piece->serial || so_far.size() != piece->offset) return;
  so_far.insert(so_far.end(), bytes.begin(), bytes.end());
  if (so_far.size() != piece->whole_bytes) return;
  client_.on_datagram(*this, *piece, so_far);
  partials_.erase(partial);
}

}  // namespace anyverbs::sockets
