// Listeners. Those with one service id share its ports, and differ in what they compare.
#include <algorithm>
#include <cerrno>

#include "conversation.h"
#include "paths.h"

namespace anyverbs::ibal {
namespace {

using Arrival = Conversation::Arrival;
using Ports = std::vector<std::unique_ptr<Connection>>;

class Listen final : public Object {
 public:
  static constexpr Kind kKind = Kind::kListen;
  static constexpr Status kBadHandle = IB_INVALID_HANDLE;

  explicit Listen(const ib_cm_listen_t& wanted);
  static Status open(Layer& layer, const ib_cm_listen_t& wanted, const void* context,
                     ib_listen_handle_t& created);
  // Gives a request to the listener that compares the most of it, or else rejects it.
  static bool deliver(const ServiceId& service, Arrival arrival);

 private:
  static std::vector<Listen*>& all() {
    static auto* const listens = new std::vector<Listen*>;
    return *listens;
  }

  Status find_ports(const std::vector<std::shared_ptr<Device>>& devices);
  int open_port(Address address, bool is_soft);
  bool wants(const Arrival& arrival) const;
  void offer(Arrival arrival);
  void close() override {
    std::erase(all(), this);
    ports_.reset();
  }

  ServiceId service_;
  ib_net64_t adapter_ = IB_ALL_CAS;
  std::size_t offset_ = 0;
  std::vector<std::uint8_t> expected_;
  ib_pfn_cm_req_cb_t on_request_;
  const void* lookup_context_;
  std::shared_ptr<Ports> ports_;
};

void turn_away(Connection& request, const ServiceId& service) {
  request.reject({}, service.is_datagram() ? IB_SIDR_UNSUPPORTED : cl_ntoh16(IB_REJ_INVALID_SID));
}

Listen::Listen(const ib_cm_listen_t& wanted)
    : service_{wanted.svc_id, wanted.qp_type == IB_QPT_UNRELIABLE_DGRM},
      on_request_{wanted.pfn_cm_req_cb},
      lookup_context_{wanted.sidr_context} {
  if (wanted.p_compare_buffer == nullptr) return;
  offset_ = wanted.compare_offset;
  expected_.assign(wanted.p_compare_buffer, wanted.p_compare_buffer + wanted.compare_length);
}

Status Listen::open(Layer& layer, const ib_cm_listen_t& wanted, const void* context,
                    ib_listen_handle_t& created) {
  if (wanted.qp_type != IB_QPT_RELIABLE_CONN && wanted.qp_type != IB_QPT_UNRELIABLE_DGRM)
    return refuse(IB_UNSUPPORTED, "a listener must be for RC or UD");
  const auto listen = std::make_shared<Listen>(wanted);
  const bool is_datagram = listen->service_.is_datagram();
  if (wanted.pfn_cm_req_cb == nullptr)
    return refuse(IB_INVALID_SETTING, "a listener needs a callback");
  if (listen->offset_ + listen->expected_.size() >
      (is_datagram ? IB_SIDR_REQ_PDATA_SIZE : IB_REQ_PDATA_SIZE))
    return refuse(IB_INVALID_SETTING, "the compare buffer ends beyond the private data");

  std::vector<std::shared_ptr<Device>> devices = open_devices();
  std::erase_if(devices, [&](const std::shared_ptr<Device>& each) {
    return (wanted.ca_guid != IB_ALL_CAS && wanted.ca_guid != each->guid()) ||
           (wanted.port_guid != IB_ALL_PORTS && wanted.port_guid != each->port_guid()) ||
           (wanted.lid != IB_ALL_LIDS && cl_ntoh16(wanted.lid) != each->lid());
  });
  if (devices.empty()) return refuse(IB_INVALID_GUID, "no port has those GUIDs and that LID");
  std::erase_if(devices, [&](const auto& each) { return is_datagram && !each->is_soft(); });
  if (devices.empty()) return refuse(IB_UNSUPPORTED, "NetworkDirect has no datagrams");
  if (wanted.ca_guid != IB_ALL_CAS || wanted.port_guid != IB_ALL_PORTS ||
      wanted.lid != IB_ALL_LIDS) {
    devices.resize(1);
    listen->adapter_ = devices.front()->guid();
  }
  if (const Status status = listen->find_ports(devices)) return status;
  all().reserve(all().size() + 1);
  created = adopt(layer, listen, context).as<ib_listen_handle_t>();
  all().push_back(listen.get());
  return IB_SUCCESS;
}

Status Listen::find_ports(const std::vector<std::shared_ptr<Device>>& devices) {
  for (const Listen* const other : all()) {
    if (other->service_ != service_) continue;
    if (other->adapter_ == adapter_ && other->offset_ == offset_ && other->expected_ == expected_)
      return refuse(IB_INVALID_SETTING, "there is such a listener already");
    if (other->adapter_ == adapter_ || other->adapter_ == IB_ALL_CAS) ports_ = other->ports_;
  }
  if (ports_) return IB_SUCCESS;

  // One wildcard serves all the soft devices. For the others it would claim their ports too.
  ports_ = std::make_shared<Ports>();
  bool needs_wildcard = false;
  for (const std::shared_ptr<Device>& device : devices) {
    if (device->is_soft() && adapter_ == IB_ALL_CAS) {
      needs_wildcard = true;
      continue;
    }
    for (const Address& address : frontend::addresses_of(device->context())) {
      if (const int error = open_port(address, device->is_soft())) return fail(error, "listen");
    }
  }
  // That of IPv6 hears both families.
  const int error = needs_wildcard ? open_port(Address::from(ibv_gid{}, 0), true) : 0;
  return error == 0 ? IB_SUCCESS : fail(error, "listen");
}

int Listen::open_port(Address address, bool is_soft) {
  std::unique_ptr<Connection> port;
  if (const int error = Connection::create(service_.options(is_soft), port)) return error;
  if (const int error = port->bind(address.with_port(service_.port(is_soft)))) return error;
  const int error =
      port->listen(0, [service = service_, is_soft](std::unique_ptr<Connection> request) {
        const std::optional<PrivateData> data = service.unwrap(*request, is_soft);
        if (!data) return turn_away(*request, service);
        deliver(service, {std::move(request), is_soft, service.is_datagram(), *data});
      });
  if (error == 0) ports_->push_back(std::move(port));
  return error;
}

bool Listen::wants(const Arrival& arrival) const {
  return (adapter_ == IB_ALL_CAS || adapter_ == arrival.connection->device_guid()) &&
         std::ranges::equal(expected_, std::span{arrival.data}.subspan(offset_, expected_.size()));
}

bool Listen::deliver(const ServiceId& service, Arrival arrival) {
  Listen* best = nullptr;
  for (Listen* const each : all()) {
    if (each->service_ != service || !each->wants(arrival)) continue;
    if (best == nullptr || each->expected_.size() > best->expected_.size()) best = each;
  }
  best != nullptr ? best->offer(std::move(arrival)) : turn_away(*arrival.connection, service);
  return best != nullptr;
}

void Listen::offer(Arrival arrival) {
  const Connection& request = *arrival.connection;
  const frontend::Terms& terms = request.their_terms();
  ib_cm_req_rec_t record{
      .context = context(),
      .h_cm_listen = as<ib_listen_handle_t>(),
      .qp_type = arrival.is_lookup ? IB_QPT_UNRELIABLE_DGRM : IB_QPT_RELIABLE_CONN,
      .resp_res = terms.initiator_depth,
      .flow_ctrl = terms.flow_control,
      .rnr_retry_cnt = terms.rnr_retry_count,
      .primary_path = path_between(request.local(), request.remote(), request.mtu()),
      .pkey = IB_DEFAULT_PKEY,
      .sidr_context = lookup_context_};
  record.primary_path.service_id = service_.value();
  const PrivateData data = arrival.data;
  Conversation& conversation = Conversation::begin(layer(), std::move(arrival));
  record.h_cm_req = conversation.name();
  // Cancelling the listener refuses the request, until the program has been told of it.
  conversation.depend_on(*this);
  call_back([this, record, data, held = hold(conversation)]() mutable {
    {
      const Control control;
      if (held->handle() == nullptr) return;
      held->stop_depending_on(*this);
    }
    record.p_req_pdata = data.data();
    on_request_(&record);
  });
}

}  // namespace
}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_cm_listen(ib_al_handle_t al, const ib_cm_listen_t* wanted, const void* context,
                    ib_listen_handle_t* created) {
  return with<Layer>(al, {wanted, created},
                     [&](Layer& layer) { return Listen::open(layer, *wanted, context, *created); });
}

Status ib_cm_cancel(ib_listen_handle_t listen, ib_pfn_destroy_cb_t on_destroyed) {
  return Object::dispose<Listen>(listen, on_destroyed);
}

Status ib_cm_handoff(ib_cm_handle_t request, ib_net64_t svc_id) {
  return with<Conversation>(Conversation::handle_of(request), {}, [&](Conversation& conversation) {
    Arrival arrival;
    if (const Status status = conversation.give_up(arrival)) return status;
    const ServiceId service{svc_id, arrival.is_lookup};
    if (Listen::deliver(service, std::move(arrival))) return IB_SUCCESS;
    return refuse(IB_INVALID_PARAMETER, "no listener of this process wants the request");
  });
}
