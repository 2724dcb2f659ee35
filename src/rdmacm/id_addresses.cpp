// Binding, and finding the way to a peer. On our own devices neither waits for the network, so each
// outcome is queued before its call returns.
#include <algorithm>

#include "base/loopback_device.h"
#include "id.h"
#include "network.h"
#include "os/interfaces.h"
#include "support/failure.h"
#include "support/log.h"

namespace anyverbs::rdmacm {
namespace {

constexpr std::uint16_t kDefaultPartition = 0xFFFF;
constexpr std::uint8_t kExactly = 2;

}  // namespace

Status Id::bind(const sockaddr& address) {
  const Result<Endpoint> wanted = Endpoint::from(address);
  return wanted ? bind(*wanted, PortUse::kAny) : wanted.error();
}

Status Id::bind(const Endpoint& wanted, PortUse use) {
  if (state_ != State::kIdle) return invalid("the id is bound already");
  if (wanted.address.is_v6_link_local() && wanted.scope == 0) {
    return invalid("a link-local address needs sin6_scope_id");
  }
  // In Linux a loopback address chooses no device, and programs bind to plain "localhost" to ask
  // for any. A server or a datagram id that names it wants the loopback device, like any other.
  const bool asks_for_any = wanted.address.is_loopback() && wanted.port == 0 && !is_datagram() &&
                            wanted.address != kLoopbackDevice;
  const Result<OpenDevice*> device = device_to_bind(wanted, asks_for_any);
  if (!device) return device.error();

  const bool wildcard = wanted.address.is_unspecified();
  if (!v6_only_is_set_ && wanted.v6 && wildcard) v6_only_ = v6_only_by_default();
  const bool outgoing = use == PortUse::kOutgoing;
  // Such an id takes its port from the device that its route leads to.
  const bool defers = outgoing && wildcard && wanted.port == 0;
  Status status = defers ? Status{} : port_.claim({wanted, *device, outgoing, reuse_, v6_only_});
  if (status) status = tell_twin_options();
  if (status && *device != nullptr && !asks_for_any) status = use_device(**device, wanted.gid());
  if (status && has_twin()) status = follow_twin();
  if (!status) {
    port_.release();
    if (pd != nullptr && pd->context == verbs) pd = nullptr;
    stop_watching_device();
    device_ = nullptr;
    verbs = nullptr;
    return status;
  }

  local_ = wanted;
  if (!defers) local_.port = port_.number();
  remote_ = Endpoint::wildcard(wanted.v6);
  state_ = State::kBound;
  if (!has_twin()) show_addresses();
  return {};
}

// Null for all of them.
Result<OpenDevice*> Id::device_to_bind(const Endpoint& wanted, bool may_be_any) const {
  if (wanted.address.is_unspecified()) return nullptr;
  const Devices::Need need{wanted.gid(), wanted.scope, ps};
  const Result<OpenDevice*> device = may_be_any ? devices_->find(need) : devices_->choose(need);
  if (device.error().code != Errc::kNoDevice) return device;
  if (!os::has_address(wanted.gid())) {
    return Error{Errc::kNoAddress, "the address is not one of this host's"};
  }
  return may_be_any ? nullptr : device;
}

// A claim cannot be changed, so it is given up and made again.
Status Id::change_binding(bool reuse, bool v6_only) {
  if (state_ == State::kBound && port_.is_held() && (reuse != reuse_ || v6_only != v6_only_)) {
    const Port::Wish before = port_.wish();
    port_.release();
    const Status changed = port_.claim({before.endpoint, before.device, false, reuse, v6_only});
    if (!changed && !port_.claim(before)) {  // Another process was quicker.
      state_ = State::kIdle;
      stop_watching_device();
      device_ = nullptr;
    }
    const Status told = tell_twin_options();
    if (!changed || !told) return changed ? told : changed;
  }
  reuse_ = reuse;
  v6_only_ = v6_only;
  return {};
}

Status Id::resolve_address(const sockaddr* source, const sockaddr& destination, int timeout_ms) {
  const Result<Endpoint> to = Endpoint::from(destination);
  if (!to) return to.error();
  if (state_ != State::kBound) {  // Else `source` is ignored, as in Linux.
    const bool given = source != nullptr && source->sa_family != AF_UNSPEC;
    const Result<Endpoint> from = given ? Endpoint::from(*source) : Endpoint::wildcard(to->v6);
    if (!from) return from.error();
    if (const Status bound = bind(*from, PortUse::kOutgoing); !bound) return bound;
  }
  if (local_.v6 != to->v6 || (device_ != nullptr && path_.local.is_v4() != to->address.is_v4())) {
    return invalid("the source and the destination are of different address families");
  }
  return find_path(*to, timeout_ms);
}

Status Id::find_path(Endpoint destination, int timeout_ms) {
  if (destination.scope == 0) destination.scope = local_.scope;
  if (destination.address.is_v6_link_local() && destination.scope == 0) {
    return invalid("a link-local address needs sin6_scope_id");
  }
  // As with sockets, the wildcard stands for this host.
  const IpAddress peer = !destination.address.is_unspecified() ? destination.gid()
                         : device_ != nullptr                  ? path_.local
                                                               : destination.loopback();
  const Result<IpAddress> source = routed_source(Endpoint::at(local_.gid(), 0, local_.scope),
                                                 Endpoint::at(peer, 0, destination.scope));
  if (!source) {
    log(LogLevel::kWarn, "%s cannot be reached", os::to_text(peer).data());
    return source.error();
  }

  auto outcome = std::make_unique<Event>(RDMA_CM_EVENT_ADDR_RESOLVED);
  const std::uint32_t scope = source->is_v6_link_local() ? destination.scope : 0;
  if (device_ == nullptr) {
    const Result<OpenDevice*> device = devices_->choose({*source, scope, ps});
    if (!device) {
      outcome->event = RDMA_CM_EVENT_ADDR_ERROR;
      outcome->status = -report_failure("rdma_resolve_addr", device.error());
      report(std::move(outcome));
      return {};
    }
    if (const Status placed = leave_from(**device, {*source, 0, scope, local_.v6}); !placed) {
      return placed;
    }
  }
  if (has_twin()) {
    return resolve_twins_address({peer, destination.port, destination.scope, destination.v6},
                                 timeout_ms);
  }
  if (local_.address.is_unspecified()) local_ = {*source, local_.port, scope, local_.v6};
  remote_ = destination;
  path_.remote = peer;
  state_ = State::kAddressResolved;
  show_addresses();
  report(std::move(outcome));
  return {};
}

// Gives a bound id its device. What it holds on the others is released.
Status Id::leave_from(OpenDevice& device, const Endpoint& source) {
  Status status = port_.narrow({source, &device, true, reuse_, v6_only_});
  if (status) local_.port = port_.number();
  if (status) status = tell_twin_options();
  return status ? use_device(device, source.gid()) : status;
}

Status Id::resolve_route(int timeout_ms) {
  if (state_ != State::kAddressResolved) return invalid("the id's address is not newly resolved");
  if (has_twin()) return resolve_twins_route(timeout_ms);
  const Result<ibv_mtu> mtu = device_->mtu();
  if (!mtu) return mtu.error();
  auto outcome = std::make_unique<Event>(RDMA_CM_EVENT_ROUTE_RESOLVED);

  path_.mtu = *mtu;
  // Cards and rxe fold the label into their UDP source port, which spreads flows over paths.
  path_.flow_label = (std::uint32_t{remote_.port} << 4 ^ local_.port) & IB_GRH_FLOWLABEL_MASK;
  // The peer takes its own ACK timeout from the lifetime: twice that is a round trip.
  if (ack_timeout_.value_or(0) != 0) path_.packet_lifetime = std::min(*ack_timeout_ - 1, 31);
  state_ = State::kRouteResolved;
  show_route();
  report(std::move(outcome));
  return {};
}

// The addresses stay those that were resolved.
Status Id::set_route(std::span<const ibv_path_data> paths) {
  if (state_ != State::kAddressResolved) return invalid("the id's address is not newly resolved");
  if (has_twin()) return set_twins_route(paths);
  constexpr std::uint32_t kUsable =
      IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
  const auto usable = std::ranges::find(paths, kUsable, &ibv_path_data::flags);
  if (usable == paths.end()) return invalid("no path is primary, bidirectional and for GMPs");
  const ibv_path_record& record = usable->path;
  constexpr std::uint8_t kWithoutSelector = 0x3F;
  const int mtu = record.mtu & kWithoutSelector;
  if (mtu < IBV_MTU_256 || mtu > IBV_MTU_4096) return invalid("the path has no valid MTU");
  auto outcome = std::make_unique<Event>(RDMA_CM_EVENT_ROUTE_RESOLVED);

  const std::uint32_t label_and_limit = ntohl(record.flowlabel_hoplimit);
  path_.mtu = static_cast<ibv_mtu>(mtu);
  path_.flow_label = label_and_limit >> 8 & IB_GRH_FLOWLABEL_MASK;
  path_.hop_limit = static_cast<std::uint8_t>(label_and_limit);
  path_.traffic_class = record.tclass;
  path_.packet_lifetime = std::min(record.packetlifetime & kWithoutSelector, 31);
  state_ = State::kRouteResolved;
  show_route();
  report(std::move(outcome));
  return {};
}

Status Id::resolve_address_info(const char* node, const char* service, const rdma_addrinfo* hints) {
  if (address_info_) return Error{Errc::kBusy, "the last result has not been queried"};
  Result<Lookup> lookup = look_up_address(node, service, hints);
  if (!lookup) return lookup.error();
  report(lookup->found ? std::make_unique<Event>(RDMA_CM_EVENT_ADDRINFO_RESOLVED)
                       : std::make_unique<Event>(RDMA_CM_EVENT_ADDRINFO_ERROR, -ENOENT));
  address_info_ = std::move(lookup->found);
  return {};
}

Result<rdma_addrinfo*> Id::take_address_info() {
  if (!address_info_) return Error{Errc::kNoData, "no address has been resolved"};
  return address_info_.release();
}

void Id::show_addresses() {
  route.addr.src_storage = local_.native();
  route.addr.dst_storage = remote_.native();
  route.addr.addr.ibaddr = {to_gid(path_.local), to_gid(path_.remote), htons(kDefaultPartition)};
}

void Id::show_route() {
  path_record_ = {.dgid = to_gid(path_.remote),
                  .sgid = to_gid(path_.local),
                  .flow_label = htonl(path_.flow_label),
                  .hop_limit = path_.hop_limit,
                  .traffic_class = path_.traffic_class,
                  .reversible = 1,
                  .numb_path = 1,
                  .pkey = htons(kDefaultPartition),
                  .mtu_selector = kExactly,
                  .mtu = static_cast<std::uint8_t>(path_.mtu),
                  .rate_selector = kExactly,
                  .rate = IBV_RATE_MAX,
                  .packet_life_time_selector = kExactly,
                  .packet_life_time = path_.packet_lifetime};
  route.path_rec = &path_record_;
  route.num_paths = 1;
}

Result<ibv_ah_attr> Id::address_vector(const IpAddress& destination) const try {
  const std::optional<std::uint8_t> index = device_->gid_index(path_.local, 0);
  if (!index) return Error{Errc::kNoAddress, "the device no longer has the id's address"};
  return ibv_ah_attr{.grh = {.dgid = to_gid(destination),
                             .flow_label = path_.flow_label,
                             .sgid_index = *index,
                             .hop_limit = path_.hop_limit,
                             .traffic_class = path_.traffic_class},
                     .is_global = 1,
                     .port_num = kPort};
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

}  // namespace anyverbs::rdmacm
