#include "vector.h"

#include <cerrno>

namespace anyverbs::ibal {

Status route_of(const ib_av_attr_t& attributes, const Device& device, ibv_ah_attr& route) {
  if (attributes.port_num != kPort) return refuse(IB_INVALID_PORT, "the adapter has only port 1");
  frontend::Destination destination{.lid = cl_ntoh16(attributes.dlid)};
  if (attributes.grh_valid) {
    net32_t flow_label = 0;
    ib_grh_get_ver_class_flow(attributes.grh.ver_class_flow, nullptr, &destination.traffic_class,
                              &flow_label);
    destination.flow_label = cl_ntoh32(flow_label);
    destination.hop_limit = attributes.grh.hop_limit;
    destination.source = to_verbs(attributes.grh.src_gid);
    if (!is_zero(attributes.grh.dest_gid)) destination.gid = to_verbs(attributes.grh.dest_gid);
  }
  const std::optional<ibv_ah_attr> found = device.route(destination);
  if (!found) return refuse(IB_INVALID_GID, "the port has no address of the destination's family");
  route = *found;
  return IB_SUCCESS;
}

ib_av_attr_t vector_of(const ibv_ah_attr& route, const Device& device) {
  constexpr std::uint8_t kIpVersion = 6;
  const frontend::Destination destination = device.describe(route);
  if (!destination.gid) return {};
  return {.port_num = kPort,
          .dlid = cl_hton16(destination.lid),
          .grh_valid = TRUE,
          .grh = {.ver_class_flow = ib_grh_set_ver_class_flow(kIpVersion, destination.traffic_class,
                                                              cl_hton32(destination.flow_label)),
                  .hop_limit = destination.hop_limit,
                  .src_gid = from_verbs(destination.source),
                  .dest_gid = from_verbs(*destination.gid)}};
}

Status Vector::aim(const ib_av_attr_t& wanted) {
  ibv_ah_attr route{};
  if (const Status status = route_of(wanted, *domain->device, route)) return status;
  ibv_ah* const created = ibv_create_ah(domain->verbs.get(), &route);
  if (created == nullptr) return fail(errno, "make an address vector");
  verbs.reset(created);
  attributes = wanted;
  return IB_SUCCESS;
}

}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_create_av(ib_pd_handle_t pd, const ib_av_attr_t* attributes, ib_av_handle_t* created) {
  return with<Domain>(pd, {attributes, created}, [&](Domain& domain) {
    auto vector = std::make_shared<Vector>();
    vector->domain = &domain;
    if (const Status status = vector->aim(*attributes)) return status;
    *created = Object::adopt(domain, std::move(vector)).as<ib_av_handle_t>();
    return IB_SUCCESS;
  });
}

Status ib_query_av(ib_av_handle_t av, ib_av_attr_t* attributes, ib_pd_handle_t* pd) {
  return with<Vector>(av, {attributes, pd}, [&](Vector& vector) {
    *attributes = vector.attributes;
    *pd = vector.domain->as<ib_pd_handle_t>();
    return IB_SUCCESS;
  });
}

Status ib_modify_av(ib_av_handle_t av, const ib_av_attr_t* attributes) {
  return with<Vector>(av, {attributes}, [&](Vector& vector) { return vector.aim(*attributes); });
}

Status ib_destroy_av(ib_av_handle_t av) { return Object::dispose<Vector>(av, nullptr); }
