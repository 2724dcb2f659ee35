// The fields that share a word in InfiniBand's records.
#include <iba/ib_al.h>

namespace {

constexpr uint32_t kFlowLabelMask = 0xFFFFF;
constexpr unsigned kSelectorShift = 6;

uint8_t selected(uint8_t selector, uint8_t value) {
  return static_cast<uint8_t>(selector << kSelectorShift | (value & IB_PATH_REC_BASE_MASK));
}

template <class Field>
void give_if_wanted(Field* place, uint32_t value) {
  if (place != nullptr) *place = static_cast<Field>(value);
}

}  // namespace

void ib_gid_set_default(ib_gid_t* gid, ib_net64_t guid) {
  gid->unicast = {IB_DEFAULT_SUBNET_PREFIX, guid};
}

ib_net32_t ib_grh_set_ver_class_flow(uint8_t version, uint8_t tclass, net32_t flow_label) {
  return cl_hton32(uint32_t{version} << 28 | uint32_t{tclass} << 20 |
                   (cl_ntoh32(flow_label) & kFlowLabelMask));
}

void ib_grh_get_ver_class_flow(ib_net32_t fields, uint8_t* version, uint8_t* tclass,
                               net32_t* flow_label) {
  const uint32_t word = cl_ntoh32(fields);
  give_if_wanted(version, word >> 28);
  give_if_wanted(tclass, word >> 20);
  give_if_wanted(flow_label, cl_hton32(word & kFlowLabelMask));
}

void ib_path_rec_init_local(ib_path_rec_t* path, const ib_gid_t* dgid, const ib_gid_t* sgid,
                            ib_net16_t dlid, ib_net16_t slid, uint8_t num_path, ib_net16_t pkey,
                            uint8_t sl, uint16_t qos_class, uint8_t mtu_selector, uint8_t mtu,
                            uint8_t rate_selector, uint8_t rate, uint8_t pkt_life_selector,
                            uint8_t pkt_life, uint8_t preference) {
  *path = {
      .dgid = *dgid,
      .sgid = *sgid,
      .dlid = dlid,
      .slid = slid,
      .num_path = num_path,
      .pkey = pkey,
      .qos_class_sl = cl_hton16(static_cast<uint16_t>(qos_class << 4 | (sl & IB_PATH_REC_SL_MASK))),
      .mtu = selected(mtu_selector, mtu),
      .rate = selected(rate_selector, rate),
      .pkt_life = selected(pkt_life_selector, pkt_life),
      .preference = preference};
}

// The word is laid out as a group's, with the raw bit at the top of what is there the SL.
void ib_path_rec_set_hop_flow_raw(ib_path_rec_t* path, uint8_t hop_limit, net32_t flow_label,
                                  boolean_t raw) {
  path->hop_flow_raw = ib_member_set_sl_flow_hop(raw ? 8 : 0, flow_label, hop_limit);
}

net32_t ib_path_rec_flow_lbl(const ib_path_rec_t* path) {
  net32_t flow_label = 0;
  ib_member_get_sl_flow_hop(path->hop_flow_raw, nullptr, &flow_label, nullptr);
  return flow_label;
}

uint8_t ib_path_rec_hop_limit(const ib_path_rec_t* path) {
  return static_cast<uint8_t>(cl_ntoh32(path->hop_flow_raw));
}

uint8_t ib_path_rec_num_path(const ib_path_rec_t* path) { return path->num_path & 0x7F; }
uint8_t ib_path_rec_sl(const ib_path_rec_t* path) {
  return cl_ntoh16(path->qos_class_sl) & IB_PATH_REC_SL_MASK;
}
uint16_t ib_path_rec_qos_class(const ib_path_rec_t* path) {
  return cl_ntoh16(path->qos_class_sl) >> 4;
}
uint8_t ib_path_rec_mtu(const ib_path_rec_t* path) { return path->mtu & IB_PATH_REC_BASE_MASK; }
uint8_t ib_path_rec_mtu_sel(const ib_path_rec_t* path) { return path->mtu >> kSelectorShift; }
uint8_t ib_path_rec_rate(const ib_path_rec_t* path) { return path->rate & IB_PATH_REC_BASE_MASK; }
uint8_t ib_path_rec_rate_sel(const ib_path_rec_t* path) { return path->rate >> kSelectorShift; }
uint8_t ib_path_rec_pkt_life(const ib_path_rec_t* path) {
  return path->pkt_life & IB_PATH_REC_BASE_MASK;
}
uint8_t ib_path_rec_pkt_life_sel(const ib_path_rec_t* path) {
  return path->pkt_life >> kSelectorShift;
}

ib_net32_t ib_member_set_sl_flow_hop(uint8_t sl, net32_t flow_label, uint8_t hop_limit) {
  return cl_hton32(uint32_t{sl} << 28 | (cl_ntoh32(flow_label) & kFlowLabelMask) << 8 | hop_limit);
}

void ib_member_get_sl_flow_hop(ib_net32_t fields, uint8_t* sl, net32_t* flow_label,
                               uint8_t* hop_limit) {
  const uint32_t word = cl_ntoh32(fields);
  give_if_wanted(sl, word >> 28);
  give_if_wanted(flow_label, cl_hton32(word >> 8 & kFlowLabelMask));
  give_if_wanted(hop_limit, word);
}

uint8_t ib_member_set_scope_state(uint8_t scope, uint8_t state) {
  return static_cast<uint8_t>(scope << 4 | (state & 0xF));
}

uint8_t ib_member_get_scope(uint8_t fields) { return fields >> 4; }
uint8_t ib_member_get_state(uint8_t fields) { return fields & 0xF; }

void ib_member_get_scope_state(uint8_t fields, uint8_t* scope, uint8_t* state) {
  give_if_wanted(scope, ib_member_get_scope(fields));
  give_if_wanted(state, ib_member_get_state(fields));
}

void ib_member_set_scope(uint8_t* fields, uint8_t scope) {
  *fields = ib_member_set_scope_state(scope, ib_member_get_state(*fields));
}

void ib_member_set_state(uint8_t* fields, uint8_t state) {
  *fields = ib_member_set_scope_state(ib_member_get_scope(*fields), state);
}

void ib_member_set_join_state(ib_member_rec_t* member, uint8_t state) {
  ib_member_set_state(&member->scope_state, state);
}

void* ib_get_query_result(ib_mad_element_t* result, uint32_t index) {
  auto* const mad = reinterpret_cast<ib_sa_mad_t*>(result->p_mad_buf);
  return mad->data + size_t{index} * ib_get_attr_size(mad->attr_offset);
}

ib_path_rec_t* ib_get_query_path_rec(ib_mad_element_t* result, uint32_t index) {
  return static_cast<ib_path_rec_t*>(ib_get_query_result(result, index));
}
