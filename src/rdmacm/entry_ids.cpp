// The entry points that act on an id. Those that the system's librdmacm calls while it serves us
// hand the call back.
#include <anyverbs/soft.h>
#include <rdma/rdma_verbs.h>

#include <cstring>
#include <span>
#include <vector>

#include "call.h"

using namespace anyverbs;
using namespace anyverbs::rdmacm;

namespace {

// Only a card waits for the network.
constexpr int kResolveTimeout = 2000;

// Only the InfiniBand port space is open to every type of queue pair.
Result<Id*> create_id(Channel* channel, void* context, int space, int wanted_type) {
  ibv_qp_type type = IBV_QPT_RC;
  if (space == RDMA_PS_UDP || space == RDMA_PS_IPOIB) {
    type = IBV_QPT_UD;
  } else if (space == RDMA_PS_IB && wanted_type != 0) {
    if (wanted_type != IBV_QPT_RC && wanted_type != IBV_QPT_UC && wanted_type != IBV_QPT_UD &&
        wanted_type != IBV_QPT_XRC_SEND && wanted_type != IBV_QPT_XRC_RECV) {
      return invalid("ai_qp_type is not one that can be connected");
    }
    type = static_cast<ibv_qp_type>(wanted_type);
  } else if (space != RDMA_PS_TCP && space != RDMA_PS_IB) {
    return invalid("there is no such port space");
  }
  return Id::create(channel, context, static_cast<rdma_port_space>(space), type);
}

// Destroying what a forked child has inherited does nothing.
bool is_ours(rdma_cm_id* id) { return id != nullptr && !unwrap(id).process().inherited(); }

int prepare_to_listen(rdma_cm_id* id, const rdma_addrinfo& info, ibv_pd* pd,
                      const ibv_qp_init_attr* attributes) {
  if (rdma_bind_addr(id, info.ai_src_addr) != 0) return -1;
  if (pd != nullptr) id->pd = pd;
  if (attributes != nullptr) {
    ibv_qp_init_attr typed = *attributes;
    typed.qp_type = id->qp_type;
    unwrap(id).set_qp_for_requests(typed);
  }
  return 0;
}

int prepare_to_connect(rdma_cm_id* id, const rdma_addrinfo& info, ibv_pd* pd,
                       ibv_qp_init_attr* attributes) {
  if (rdma_resolve_addr(id, info.ai_src_addr, info.ai_dst_addr, kResolveTimeout) != 0) return -1;
  const int routed = info.ai_route_len == 0
                         ? rdma_resolve_route(id, kResolveTimeout)
                         : rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, info.ai_route,
                                           info.ai_route_len);
  if (routed != 0 || attributes == nullptr) return routed;
  attributes->qp_type = id->qp_type;
  return rdma_create_qp(id, pd, attributes);
}

template <class Value, class Argument>
Status set_option(Id& id, Status (Id::*set)(Argument), std::span<const std::byte> given) {
  Value value{};
  if (given.size() != sizeof value) return invalid("optlen is not the option's size");
  std::memcpy(&value, given.data(), sizeof value);
  return (id.*set)(static_cast<Argument>(value));
}

Status set_option(Id& id, int level, int name, std::span<const std::byte> given) {
  if (level == RDMA_OPTION_IB && name == RDMA_OPTION_IB_PATH) {
    if (given.empty() || given.size() % sizeof(ibv_path_data) != 0) {
      return invalid("optlen is not that of whole paths");
    }
    std::vector<ibv_path_data> paths(given.size() / sizeof(ibv_path_data));
    std::memcpy(paths.data(), given.data(), given.size());
    return id.set_route(paths);
  }
  if (level == ANYVERBS_OPTION && name == ANYVERBS_OPTION_SOFT_ONLY) {
    return set_option<int>(id, &Id::set_soft_only, given);
  }
  if (level == ANYVERBS_OPTION && name == ANYVERBS_OPTION_RAW_SERVICE) {
    return set_option<std::uint64_t>(id, &Id::set_raw_service, given);
  }
  if (level == ANYVERBS_OPTION && name == ANYVERBS_OPTION_WHOLE_MESSAGES) {
    return set_option<int>(id, &Id::set_whole_messages, given);
  }
  switch (level == RDMA_OPTION_ID ? name : -1) {
    case RDMA_OPTION_ID_TOS: return set_option<std::uint8_t>(id, &Id::set_traffic_class, given);
    case RDMA_OPTION_ID_REUSEADDR: return set_option<int>(id, &Id::set_reuse, given);
    case RDMA_OPTION_ID_AFONLY: return set_option<int>(id, &Id::set_v6_only, given);
    case RDMA_OPTION_ID_ACK_TIMEOUT:
      return set_option<std::uint8_t>(id, &Id::set_ack_timeout, given);
    default: return Error{Errc::kUnsupported, "there is no such option"};
  }
}

int reject(const char* call, rdma_cm_id* id, std::uint16_t reason, const void* data,
           std::size_t length) {
  const table::PrivateData bytes{static_cast<const std::byte*>(data), data != nullptr ? length : 0};
  return Call{call}.on(id, [&](Id& self) { return self.reject(reason, bytes); });
}

__be16 port_of(const sockaddr& address) { return htons(Endpoint::from(address)->port); }

}  // namespace

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                   rdma_port_space ps) {
  if (chained::is_calling()) return ANYVERBS_SYSTEM_CM(rdma_create_id)(channel, id, context, ps);
  return Call{__func__, id}.run(
      [&] { return store(create_id(unwrap(channel), context, ps, 0), id); });
}

int rdma_destroy_id(rdma_cm_id* id) {
  if (chained::is_calling()) return ANYVERBS_SYSTEM_CM(rdma_destroy_id)(id);
  return Call{__func__, id}.run([&] {
    if (is_ours(id)) unwrap(id).destroy();
    return Status{};
  });
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  if (chained::is_calling()) return ANYVERBS_SYSTEM_CM(rdma_migrate_id)(id, channel);
  return Call{__func__, id}.run(
      [&] { return is_ours(id) ? unwrap(id).migrate(unwrap(channel)) : kInherited; });
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, std::size_t optlen) {
  if (chained::is_calling())
    return ANYVERBS_SYSTEM_CM(rdma_set_option)(id, level, optname, optval, optlen);
  return Call{__func__, optval}.reporting(Errc::kUnsupported, ENOSYS).on(id, [&](Id& self) {
    return set_option(self, level, optname, {static_cast<const std::byte*>(optval), optlen});
  });
}

int rdma_write_cm_event(rdma_cm_id* id, rdma_cm_event_type event, int status, std::uint64_t arg) {
  return Call{__func__}.on(id, [&](Id& self) {
    return event == RDMA_CM_EVENT_USER ? self.write_event(status, arg)
                                       : invalid("only RDMA_CM_EVENT_USER can be written");
  });
}

int rdma_create_ep(rdma_cm_id** id, rdma_addrinfo* res, ibv_pd* pd,
                   ibv_qp_init_attr* qp_init_attr) {
  const os::NoCancellation throughout;
  rdma_cm_id* created = nullptr;
  const int result = Call{__func__, id, res}.run([&] {
    return store(create_id(nullptr, nullptr, res->ai_port_space, res->ai_qp_type), &created);
  });
  if (result != 0) return result;

  const bool passive = (res->ai_flags & RAI_PASSIVE) != 0;
  if ((passive ? prepare_to_listen(created, *res, pd, qp_init_attr)
               : prepare_to_connect(created, *res, pd, qp_init_attr)) != 0) {
    const int cause = errno;
    rdma_destroy_ep(created);
    set_errno(cause);
    return -1;
  }
  *id = created;
  return 0;
}

void rdma_destroy_ep(rdma_cm_id* id) {
  if (chained::is_calling()) return ANYVERBS_SYSTEM_CM(rdma_destroy_ep)(id);
  rdma_destroy_qp(id);
  rdma_destroy_srq(id);
  rdma_destroy_id(id);
}

// Addresses

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  if (chained::is_calling()) return ANYVERBS_SYSTEM_CM(rdma_bind_addr)(id, addr);
  return Call{__func__, addr}.on(id, [&](Id& self) { return self.bind(*addr); });
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int timeout_ms) {
  return Call{__func__, dst_addr}.on(
      id, [&](Id& self) { return self.resolve_address(src_addr, *dst_addr, timeout_ms); });
}

int rdma_resolve_route(rdma_cm_id* id, int timeout_ms) {
  return Call{__func__}.on(id, [&](Id& self) { return self.resolve_route(timeout_ms); });
}

int rdma_resolve_addrinfo(rdma_cm_id* id, const char* node, const char* service,
                          const rdma_addrinfo* hints) {
  return Call{__func__}.on(
      id, [&](Id& self) { return self.resolve_address_info(node, service, hints); });
}

int rdma_query_addrinfo(rdma_cm_id* id, rdma_addrinfo** info) {
  return Call{__func__, info}.reporting(Errc::kNoData, ENOENT).on(id, [&](Id& self) {
    return store(self.take_address_info(), info);
  });
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return port_of(id->route.addr.src_addr); }

__be16 rdma_get_dst_port(rdma_cm_id* id) { return port_of(id->route.addr.dst_addr); }

// Queues

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  return Call{__func__, qp_init_attr}.on(
      id, [&](Id& self) { return self.create_qp(pd, *qp_init_attr); });
}

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* qp_init_attr) {
  return Call{__func__, qp_init_attr}.on(id,
                                         [&](Id& self) { return self.create_qp(*qp_init_attr); });
}

void rdma_destroy_qp(rdma_cm_id* id) {
  if (!is_ours(id)) return;
  Call{__func__}.on(id, [](Id& self) {
    self.destroy_qp();
    return Status{};
  });
}

int rdma_create_srq(rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attr) {
  return Call{__func__, attr}.on(id, [&](Id& self) {
    ibv_srq_init_attr_ex extended{
        .srq_context = attr->srq_context,
        .attr = attr->attr,
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
        .srq_type = self.qp_type == IBV_QPT_XRC_RECV ? IBV_SRQT_XRC : IBV_SRQT_BASIC,
        .pd = pd};
    const Status created = self.create_srq(extended);
    attr->attr = extended.attr;
    return created;
  });
}

int rdma_create_srq_ex(rdma_cm_id* id, ibv_srq_init_attr_ex* attr) {
  return Call{__func__, attr}.on(id, [&](Id& self) { return self.create_srq(*attr); });
}

void rdma_destroy_srq(rdma_cm_id* id) {
  if (!is_ours(id)) return;
  Call{__func__}.on(id, [](Id& self) {
    self.destroy_srq();
    return Status{};
  });
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
  if (chained::is_calling())
    return ANYVERBS_SYSTEM_CM(rdma_init_qp_attr)(id, qp_attr, qp_attr_mask);
  return Call{__func__, qp_attr, qp_attr_mask}.on(id, [&](Id& self) -> Status {
    const Result<table::QpAttributes> change = self.qp_attributes(qp_attr->qp_state);
    if (!change) return change.error();
    *qp_attr = change->values;
    *qp_attr_mask = change->mask;
    return {};
  });
}

int rdma_set_local_ece(rdma_cm_id* id, ibv_ece* ece) {
  return Call{__func__, ece}.on(id, [&](Id& self) { return self.set_local_ece(*ece); });
}

int rdma_get_remote_ece(rdma_cm_id* id, ibv_ece* ece) {
  return Call{__func__, ece}.on(id, [&](Id& self) { return store(self.remote_ece(), ece); });
}

// Connections

int rdma_listen(rdma_cm_id* id, int backlog) {
  return Call{__func__}.on(id, [&](Id& self) { return self.listen(backlog); });
}

int rdma_get_request(rdma_cm_id* listen, rdma_cm_id** id) {
  return Call{__func__, listen, id}.run_cancellable(
      [&] { return is_ours(listen) ? store(unwrap(listen).await_request(), id) : kInherited; });
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return Call{__func__}.on(id, [&](Id& self) { return self.accept(conn_param); });
}

int rdma_reject(rdma_cm_id* id, const void* private_data, std::uint8_t private_data_len) {
  return reject(__func__, id, table::kRejectByConsumer, private_data, private_data_len);
}

int rdma_reject_ece(rdma_cm_id* id, const void* private_data, std::uint8_t private_data_len) {
  return reject(__func__, id, table::kRejectVendorOption, private_data, private_data_len);
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return Call{__func__}.on(id, [&](Id& self) { return self.connect(conn_param); });
}

int rdma_establish(rdma_cm_id* id) {
  return Call{__func__}.on(id, [](Id& self) { return self.establish(); });
}

int anyverbs_cm_send(rdma_cm_id* id, const anyverbs_cm_message* message) {
  return Call{__func__, message}.on(id, [&](Id& self) { return self.send(*message); });
}

int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  return Call{__func__}.reporting(Errc::kBusy, EISCONN).on(id, [&](Id& self) {
    return self.notify(event);
  });
}

int rdma_disconnect(rdma_cm_id* id) {
  return Call{__func__}.on(id, [](Id& self) { return self.disconnect(); });
}

// Multicast

int rdma_join_multicast(rdma_cm_id* id, sockaddr* addr, void* context) {
  return Call{__func__, addr}.on(id, [&](Id& self) { return self.join(*addr, false, context); });
}

int rdma_join_multicast_ex(rdma_cm_id* id, rdma_cm_join_mc_attr_ex* mc_join_attr, void* context) {
  return Call{__func__, mc_join_attr}.on(id, [&](Id& self) -> Status {
    const auto& [mask, flags, group] = *mc_join_attr;
    if (mask >= RDMA_CM_JOIN_MC_ATTR_RESERVED) {
      return Error{Errc::kUnsupported, "comp_mask has an unknown bit"};
    }
    if (mask != (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) ||
        flags >= RDMA_MC_JOIN_FLAG_RESERVED || group == nullptr) {
      return invalid("both an address and valid join flags are needed");
    }
    return self.join(*group, flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, context);
  });
}

int rdma_leave_multicast(rdma_cm_id* id, sockaddr* addr) {
  return Call{__func__, addr}.on(id, [&](Id& self) { return self.leave(*addr); });
}
