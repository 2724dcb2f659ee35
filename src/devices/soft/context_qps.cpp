// Queue pairs.
#include "soft/context.h"
#include "soft/data_path.h"
#include "soft/qp_translation.h"
#include "support/settings.h"

namespace anyverbs::soft {
namespace {

void count_as_user(const Qp& qp, int change) {
  const ibv_qp& base = qp.qp_base;
  if (base.pd != nullptr) static_cast<Pd*>(base.pd)->users += change;
  if (base.send_cq != nullptr) Cq::of(base.send_cq).users += change;
  if (base.recv_cq != nullptr) Cq::of(base.recv_cq).users += change;
  if (base.srq != nullptr) static_cast<Srq*>(base.srq)->users += change;
  if (qp.xrcd != nullptr) qp.xrcd->users += change;
}

ibv_qp make_handle(ibv_context* context, std::uint32_t number, ibv_qp_type type, void* user) {
  ibv_qp handle{};
  handle.context = context;
  handle.qp_context = user;
  handle.handle = handle.qp_num = number;
  handle.qp_type = type;
  return handle;
}

}  // namespace

Status SoftContext::prepare_datagrams(Pd& pd) {
  pd.has_sent_datagrams = true;
  if (description_.loopback() && settings().link != LinkChoice::kUdp) return {};
  // If another program has the port, the log says so, and this host can still be reached.
  const Status opened = host_->open_port();
  return opened.error().code == Errc::kAddressInUse ? Status{} : opened;
}

Result<ibv_qp*> SoftContext::create_qp(ibv_qp_init_attr_ex& attributes) {
  if (host_->inherited()) return kInherited;
  Result<engine::QpSetup> setup = to_setup(attributes);
  if (!setup) return setup.error();

  const Host::Call call{*host_};
  setup->datagram_mtu = mtu_bytes(description_.mtu());
  if (setup->transport == wire::Transport::kUd) {
    const Status prepared = prepare_datagrams(*static_cast<Pd*>(attributes.pd));
    if (!prepared) return prepared.error();
  }
  const Result<std::uint32_t> number = host_->free_qp_number();
  if (!number) return number.error();
  setup->number = *number;
  const bool responder = setup->role == engine::Role::kResponder;

  Qp& qp = objects_->qps.create(*host_, objects_->async_events, host_->engine(), *setup);
  ibv_qp& base = qp.qp_base =
      make_handle(verbs(), *number, attributes.qp_type, attributes.qp_context);
  base.pd = responder ? nullptr : attributes.pd;
  base.send_cq = attributes.send_cq;
  base.recv_cq = attributes.recv_cq;
  base.srq = attributes.srq;
  qp.xrcd = responder ? static_cast<Xrcd*>(attributes.xrcd) : nullptr;

  Status made = qp.allocate();
  if (made && (attributes.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0 && !responder) {
    made = install_extended_posting(qp, attributes.send_ops_flags);
  }
  if (!made) {
    objects_->qps.destroy(qp);
    return made.error();
  }
  attributes.cap = capabilities_of(qp);
  count_as_user(qp, 1);
  return qp.verbs();
}

Result<ibv_qp*> SoftContext::open_qp(const ibv_qp_open_attr& attributes) {
  if (host_->inherited()) return kInherited;
  const Host::Call call{*host_};
  Xrcd& xrcd = *static_cast<Xrcd*>(attributes.xrcd);
  Qp* const qp = static_cast<Qp*>(host_->engine().queue_pair(attributes.qp_num));
  if (!objects_->qps.has(qp) || qp->xrcd == nullptr || qp->xrcd->shared != xrcd.shared) {
    return invalid("this context has no such queue pair in that XRC domain; processes share none");
  }
  QpHandle& handle = objects_->qp_handles.create();
  static_cast<ibv_qp&>(handle) =
      make_handle(verbs(), qp->number(), IBV_QPT_XRC_RECV, attributes.qp_context);
  handle.state = qp->qp_base.state;
  handle.target = qp;
  handle.xrcd = &xrcd;
  ++qp->handles;
  ++xrcd.users;
  return &handle;
}

Qp& SoftContext::target_of(ibv_qp* handle) const {
  const auto* const opened = reinterpret_cast<const QpHandle*>(handle);
  return objects_->qp_handles.has(opened) ? *opened->target : Qp::of(handle);
}

Result<ibv_qp_ex*> SoftContext::extended(ibv_qp* qp) {
  if (qp->qp_type != IBV_QPT_XRC_RECV && Qp::of(qp).batch) return &Qp::of(qp);
  return Error{Errc::kUnsupported, "the queue pair was created without send_ops_flags"};
}

Result<std::shared_ptr<engine::Link>> SoftContext::connect(const ibv_ah_attr& path,
                                                           engine::QpChange& change) {
  const Result<wire::Route> route = description_.route(path);
  if (!route) return route.error();
  if (route->destination.is_multicast()) return invalid("a connection cannot lead to a group");
  const Result<engine::Destination> destination = host_->reach(*route, change.values.remote_qp);
  if (!destination) return destination.error();
  Result<std::shared_ptr<engine::Link>> link =
      host_->links().hold(*destination, change.values.remote_qp);
  change.values.link = link->get();
  change.values.route = destination->route;
  return link;
}

Status SoftContext::modify(ibv_qp* handle, const ibv_qp_attr& attributes, int mask) {
  if (host_->inherited()) return kInherited;
  Result<engine::QpChange> change = to_change(attributes, mask);
  if (!change) return change.error();

  const Host::Call call{*host_};
  Qp& qp = target_of(handle);
  if (change->sets(engine::field::kPath)) {
    // Nothing is opened for a change that would be refused.
    const auto legal = engine::changed(qp.attributes(), qp.transport(), *change, qp.setup().role);
    if (!legal) return legal.error();
    Result<std::shared_ptr<engine::Link>> link = connect(attributes.ah_attr, *change);
    if (!link) return link.error();
    qp.link = std::move(*link);
    qp.path = attributes.ah_attr;
    log(LogLevel::kInfo, "queue pair 0x%x connects to 0x%x at %s, over %s", qp.number(),
        change->values.remote_qp, os::to_text(change->values.route.destination).data(),
        qp.link->traits().local ? "shared memory" : "RoCEv2");
    if (const std::uint32_t fits = mtu_bytes(description_.mtu());
        !qp.link->traits().local && change->values.path_mtu > fits) {
      log(LogLevel::kWarn,
          "queue pair 0x%x has a path MTU of %u, and its port carries %u: give both hosts' "
          "interfaces one MTU, or long messages may fail",
          qp.number(), change->values.path_mtu, fits);
    }
  }
  const Status modified = qp.modify(*change);
  handle->state = qp.qp_base.state;
  if (qp.attributes().link == nullptr) {
    qp.link.reset();
    qp.path = {};
  }
  return modified;
}

Status SoftContext::query(ibv_qp* handle, ibv_qp_attr& attributes, ibv_qp_init_attr& initial) {
  if (host_->inherited()) return kInherited;
  const std::lock_guard guard{host_->lock()};
  const Qp& qp = target_of(handle);
  attributes = attributes_of(qp);
  initial = initial_attributes_of(qp);
  initial.qp_context = handle->qp_context;
  handle->state = attributes.qp_state;
  return {};
}

Result<anyverbs_qp_counters> SoftContext::counters(ibv_qp* qp) {
  if (host_->inherited()) return kInherited;
  const std::lock_guard guard{host_->lock()};
  Express::revoke(target_of(qp));
  return public_counters(target_of(qp));
}

Result<std::uint32_t> SoftContext::peer_user(ibv_qp* qp) {
  if (host_->inherited()) return kInherited;
  const std::lock_guard guard{host_->lock()};
  const engine::Link* const link = target_of(qp).attributes().link;
  if (link == nullptr || !link->traits().local) return kNoPeerUser;
  const std::uint32_t user = static_cast<const local::Outbound&>(link->carrier()).peer().user;
  if (user == os::PeerIdentity::kNoUser) return kNoPeerUser;
  return user;
}

// An XRC receive queue pair lasts until its last handle goes. Events name its first.
Status SoftContext::destroy(ibv_qp* handle) {
  if (host_->inherited()) return {};
  const Host::Call call{*host_};
  Qp& qp = target_of(handle);
  if (qp.groups != 0) return Error{Errc::kBusy, "the queue pair is still in a multicast group"};
  if (handle == qp.verbs()) {
    silence(qp);
  } else {
    const QpHandle& opened = *static_cast<QpHandle*>(handle);
    --opened.xrcd->users;
    objects_->qp_handles.destroy(opened);
  }
  if (--qp.handles == 0) remove(qp);
  return {};
}

void SoftContext::remove(Qp& qp) {
  Express::revoke(qp);
  log_counters(qp);
  if (qp.groups != 0) host_->links().groups.detach_everywhere(qp.number());
  qp.close();
  count_as_user(qp, -1);
  objects_->qps.destroy(qp);
}

}  // namespace anyverbs::soft
