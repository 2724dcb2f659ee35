#include "paths.h"

#include <cstring>
#include <map>

namespace anyverbs::ibal {
namespace {

// It lasts until the program has given back its answer.
class Query final : public Object {
 public:
  static constexpr Kind kKind = Kind::kQuery;
  static constexpr Status kBadHandle = IB_INVALID_HANDLE;

  Query(const ib_query_req_t& request, const std::optional<ib_path_rec_t>& path);
  static Query* holder_of(const ib_mad_element_t* element) {
    const auto found = answers().find(element);
    return found != answers().end() ? found->second : nullptr;
  }

  void cancel() { record_.status = IB_CANCELED; }
  // Not under Control.
  Status conclude();

 private:
  static std::map<const ib_mad_element_t*, Query*>& answers() {
    static auto* const given = new std::map<const ib_mad_element_t*, Query*>;
    return *given;
  }
  void close() override { answers().erase(&element_); }

  ib_pfn_query_cb_t on_answer_;
  ib_query_rec_t record_;
  ib_mad_element_t element_{};
  alignas(ib_path_rec_t) ib_sa_mad_t mad_{};
};

Query::Query(const ib_query_req_t& request, const std::optional<ib_path_rec_t>& path)
    : on_answer_{request.pfn_query_cb},
      record_{request.query_context, path ? IB_SUCCESS : IB_REMOTE_ERROR, request.query_type} {
  mad_ = {.base_ver = 1,
          .mgmt_class = IB_MCLASS_SUBN_ADM,
          .class_ver = 2,
          .method = IB_MAD_METHOD_GETTABLE_RESP,
          .attr_id = IB_MAD_ATTR_PATH_RECORD,
          .attr_offset = ib_get_attr_offset(sizeof *path)};
  if (path) std::memcpy(mad_.data, &*path, sizeof *path);
  element_.p_mad_buf = reinterpret_cast<ib_mad_t*>(&mad_);
  element_.size = IB_SA_MAD_HDR_SIZE + sizeof *path;
}

Status Query::conclude() {
  ib_query_rec_t record{};
  frontend::under_control(false, [&] {
    record = record_;
    if (record.status != IB_SUCCESS || handle() == nullptr) {
      destroy();
      return false;
    }
    answers().emplace(&element_, this);
    record.result_cnt = 1;
    record.p_result_mad = &element_;
    return true;
  });
  const Status status = record.status;
  on_answer_(&record);
  return status;
}

// A port's GUID is the low half of a GID, whose other half is taken to be like ours.
ib_gid_t gid_of_port(ib_net64_t guid, const Device& device) {
  ib_gid_t gid{};
  gid.unicast.interface_id = guid;
  if (!Address::from(to_verbs(gid), 0).is_v6()) return gid;
  ib_gid_set_default(&gid, guid);
  if (device.address().is_v6()) gid.unicast.prefix = device.address().gid().global.subnet_prefix;
  return gid;
}

// A record with just the ends that were asked for.
std::optional<ib_path_rec_t> question_of(const ib_query_req_t& request, const Device& device) {
  if (request.query_type == IB_QUERY_PATH_REC_BY_GIDS) {
    const auto& gids = *static_cast<const ib_gid_pair_t*>(request.p_query_input);
    return ib_path_rec_t{.dgid = gids.dest_gid, .sgid = gids.src_gid};
  }
  if (request.query_type == IB_QUERY_PATH_REC_BY_LIDS) {
    const auto& lids = *static_cast<const ib_lid_pair_t*>(request.p_query_input);
    return ib_path_rec_t{.dlid = lids.dest_lid, .slid = lids.src_lid};
  }
  if (request.query_type == IB_QUERY_PATH_REC_BY_PORT_GUIDS) {
    const auto& guids = *static_cast<const ib_guid_pair_t*>(request.p_query_input);
    return ib_path_rec_t{.dgid = gid_of_port(guids.dest_guid, device),
                         .sgid = gid_of_port(guids.src_guid, device)};
  }
  const auto* const own = static_cast<const ib_user_query_t*>(request.p_query_input);
  if (request.query_type != IB_QUERY_USER_DEFINED || own->attr_id != IB_MAD_ATTR_PATH_RECORD ||
      own->p_attr == nullptr)
    return {};
  return *static_cast<const ib_path_rec_t*>(own->p_attr);
}

bool begins_at(const ib_path_rec_t& path, const Device& device) {
  if (is_zero(path.sgid)) return path.slid == 0 || cl_ntoh16(path.slid) == device.lid();
  return has_gid(device, path.sgid);
}

std::optional<ib_path_rec_t> answer_to(const ib_path_rec_t& question, const Device& device) {
  if (!begins_at(question, device) || (is_zero(question.dgid) && question.dlid == 0)) return {};
  const Address peer = end_of(question, device);
  const std::optional<Address> source = device.address_toward(peer, to_verbs(question.sgid));
  if (!source) return {};
  return path_between(*source, peer, device.port().active_mtu);
}

}  // namespace

ib_path_rec_t path_between(const Address& source, const Address& destination, ibv_mtu mtu) {
  constexpr std::uint8_t kLifetime = 16;  // A quarter of a second.
  constexpr std::uint8_t kHopLimit = 64;
  const ib_gid_t from = from_verbs(source.gid());
  const ib_gid_t to = from_verbs(destination.gid());
  ib_path_rec_t path{};
  ib_path_rec_init_local(&path, &to, &from, cl_hton16(Device::lid_of(destination.gid())),
                         cl_hton16(Device::lid_of(source.gid())), 1, IB_DEFAULT_PKEY, 0, 0,
                         IB_PATH_SELECTOR_EXACTLY, mtu, IB_PATH_SELECTOR_EXACTLY,
                         IB_PATH_RECORD_RATE_10_GBS, IB_PATH_SELECTOR_EXACTLY, kLifetime, 0);
  ib_path_rec_set_hop_flow_raw(&path, kHopLimit, 0, FALSE);
  return path;
}

std::shared_ptr<Device> device_at_start_of(const ib_path_rec_t& path) {
  return find_device([&](const Device& each) { return begins_at(path, each); });
}

Address end_of(const ib_path_rec_t& path, const Device& device) {
  if (is_zero(path.dgid)) return device.host_of({.lid = cl_ntoh16(path.dlid)});
  return device.host_of({.gid = to_verbs(path.dgid)});
}

}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_query(ib_al_handle_t al, const ib_query_req_t* request, ib_query_handle_t* created) {
  std::shared_ptr<Query> at_once;
  const Status status = with<Layer>(al, {request}, [&](Layer& layer) {
    if (request->pfn_query_cb == nullptr) return refuse_null();
    const bool is_about_paths = request->query_type == IB_QUERY_USER_DEFINED ||
                                request->query_type >= IB_QUERY_PATH_REC_BY_PORT_GUIDS;
    if (is_about_paths && request->p_query_input == nullptr) return refuse_null();
    const std::shared_ptr<Device> device =
        find_device([&](const Device& each) { return each.port_guid() == request->port_guid; });
    if (!device) return refuse(IB_INVALID_GUID, "no port has that GUID");
    const std::optional<ib_path_rec_t> question = question_of(*request, *device);
    if (!question)
      return refuse(IB_UNSUPPORTED,
                    "there is no subnet administrator, so only paths can be asked for");
    const auto query = std::make_shared<Query>(*request, answer_to(*question, *device));
    Object::adopt(layer, query);
    if (created != nullptr) *created = query->as<ib_query_handle_t>();
    if ((request->flags & IB_FLAGS_SYNC) != 0) {
      at_once = query;
    } else {
      query->call_back([self = query.get()] { self->conclude(); });
    }
    return IB_SUCCESS;
  });
  return at_once ? at_once->conclude() : status;
}

void ib_cancel_query(ib_al_handle_t /*al*/, ib_query_handle_t query) {
  const Control control;
  if (Query* const found = Resource::find<Query>(query)) found->cancel();
}

Status ib_put_mad(const ib_mad_element_t* list) {
  if (list == nullptr) return refuse_null();
  const Control control;
  while (list != nullptr) {
    Query* const query = Query::holder_of(list);
    if (query == nullptr) return refuse(IB_INVALID_PARAMETER, "that is no answer that is held");
    list = list->p_next;
    query->destroy();
  }
  return IB_SUCCESS;
}
