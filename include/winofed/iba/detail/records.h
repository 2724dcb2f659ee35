/* Addresses, paths and groups, as InfiniBand lays them out. */
#ifndef ANYVERBS_IBA_DETAIL_RECORDS_H
#define ANYVERBS_IBA_DETAIL_RECORDS_H

#include <iba/detail/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IB_DEFAULT_PKEY 0xFFFF
#define IB_DEFAULT_PARTIAL_PKEY CL_HTON16(0x7FFF)
#define IB_PKEY_BASE_MASK CL_HTON16(0x7FFF)
#define IB_PKEY_TYPE_MASK CL_HTON16(0x8000)
#define IB_DEFAULT_SUBNET_PREFIX CL_HTON64(0xFE80000000000000ULL)
#define IB_INVALID_PORT_NUM 0xFF
#define IB_QP0 0
#define IB_QP1 CL_HTON32(1)
#define IB_QP1_WELL_KNOWN_Q_KEY CL_HTON32(0x80010000)
#define IB_QP_PRIVILEGED_Q_KEY CL_HTON32(0x80000000)

#define IB_LID_PERMISSIVE 0xFFFF
#define IB_LID_UCAST_START_HO 0x0001
#define IB_LID_UCAST_END_HO 0xBFFF
#define IB_LID_MCAST_START_HO 0xC000
#define IB_LID_MCAST_END_HO 0xFFFE
#define IB_LID_UCAST_START CL_HTON16(IB_LID_UCAST_START_HO)
#define IB_LID_UCAST_END CL_HTON16(IB_LID_UCAST_END_HO)
#define IB_LID_MCAST_START CL_HTON16(IB_LID_MCAST_START_HO)
#define IB_LID_MCAST_END CL_HTON16(IB_LID_MCAST_END_HO)

#define IB_MTU_LEN_256 1
#define IB_MTU_LEN_512 2
#define IB_MTU_LEN_1024 3
#define IB_MTU_LEN_2048 4
#define IB_MTU_LEN_4096 5
#define IB_MIN_MTU IB_MTU_LEN_256
#define IB_MAX_MTU IB_MTU_LEN_4096

#define IB_PATH_RECORD_RATE_2_5_GBS 2
#define IB_PATH_RECORD_RATE_10_GBS 3
#define IB_PATH_RECORD_RATE_30_GBS 4
#define IB_PATH_RECORD_RATE_5_GBS 5
#define IB_PATH_RECORD_RATE_20_GBS 6
#define IB_PATH_RECORD_RATE_40_GBS 7
#define IB_PATH_RECORD_RATE_60_GBS 8
#define IB_PATH_RECORD_RATE_80_GBS 9
#define IB_PATH_RECORD_RATE_120_GBS 10
#define IB_PATH_RECORD_RATE_14_GBS 11
#define IB_PATH_RECORD_RATE_56_GBS 12
#define IB_PATH_RECORD_RATE_112_GBS 13
#define IB_PATH_RECORD_RATE_168_GBS 14
#define IB_PATH_RECORD_RATE_25_GBS 15
#define IB_PATH_RECORD_RATE_100_GBS 16
#define IB_PATH_RECORD_RATE_200_GBS 17
#define IB_PATH_RECORD_RATE_300_GBS 18
#define IB_MIN_RATE IB_PATH_RECORD_RATE_2_5_GBS
#define IB_MAX_RATE IB_PATH_RECORD_RATE_300_GBS

/* A path's MTU, rate and lifetime each have a selector in their top two bits. */
#define IB_PATH_SELECTOR_GREATER_THAN 0
#define IB_PATH_SELECTOR_LESS_THAN 1
#define IB_PATH_SELECTOR_EXACTLY 2
#define IB_PATH_SELECTOR_LARGEST 3
#define IB_PATH_REC_SELECTOR_MASK 0xC0
#define IB_PATH_REC_BASE_MASK 0x3F
#define IB_PATH_REC_SL_MASK 0x000F
#define IB_PATH_REC_QOS_CLASS_MASK 0xFFF0

#define IB_MC_SCOPE_LINK_LOCAL 0x2
#define IB_MC_SCOPE_SITE_LOCAL 0x5
#define IB_MC_SCOPE_ORG_LOCAL 0x8
#define IB_MC_SCOPE_GLOBAL 0xE
#define IB_MC_REC_STATE_FULL_MEMBER 0x01
#define IB_MC_REC_STATE_NON_MEMBER 0x02
#define IB_MC_REC_STATE_SEND_ONLY_NON_MEMBER 0x04

typedef ib_net64_t ib_gid_prefix_t;

#pragma pack(push, 1)
typedef union _ib_gid {
  uint8_t raw[16];
  struct {
    ib_gid_prefix_t prefix;
    ib_net64_t interface_id;
  } unicast;
  struct {
    uint8_t header[2];
    uint8_t raw_group_id[14];
  } multicast;
} ib_gid_t;

typedef struct _ib_grh {
  ib_net32_t ver_class_flow;
  uint16_t resv1;
  uint8_t resv2, hop_limit;
  ib_gid_t src_gid, dest_gid;
} ib_grh_t;

typedef struct _ib_member_rec {
  ib_gid_t mgid, port_gid;
  ib_net32_t qkey;
  ib_net16_t mlid;
  uint8_t mtu, tclass;
  ib_net16_t pkey;
  uint8_t rate, pkt_life;
  ib_net32_t sl_flow_hop;
  uint8_t scope_state, proxy_join, reserved[2], pad[4];
} ib_member_rec_t;

typedef struct _ib_class_port_info {
  uint8_t base_ver, class_ver;
  ib_net16_t cap_mask;
  ib_net32_t cap_mask2_resp_time;
  ib_gid_t redir_gid;
  ib_net32_t redir_tc_sl_fl;
  ib_net16_t redir_lid, redir_pkey;
  ib_net32_t redir_qp, redir_qkey;
  ib_gid_t trap_gid;
  ib_net32_t trap_tc_sl_fl;
  ib_net16_t trap_lid, trap_pkey;
  ib_net32_t trap_hop_qp, trap_qkey;
} ib_class_port_info_t;
#pragma pack(pop)

typedef struct _ib_path_rec {
  ib_net64_t service_id;
  ib_gid_t dgid, sgid;
  ib_net16_t dlid, slid;
  ib_net32_t hop_flow_raw;
  uint8_t tclass, num_path;
  ib_net16_t pkey, qos_class_sl;
  uint8_t mtu, rate, pkt_life, preference, resv2[6];
} ib_path_rec_t;

AL_INLINE ib_net16_t AL_API ib_pkey_get_base(ib_net16_t pkey) {
  return (ib_net16_t)(pkey & IB_PKEY_BASE_MASK);
}
AL_INLINE boolean_t AL_API ib_pkey_is_full_member(ib_net16_t pkey) {
  return (pkey & IB_PKEY_TYPE_MASK) != 0;
}
AL_INLINE boolean_t AL_API ib_pkey_is_invalid(ib_net16_t pkey) { return !ib_pkey_get_base(pkey); }

AL_INLINE boolean_t AL_API ib_gid_is_multicast(const ib_gid_t* gid) { return gid->raw[0] == 0xFF; }
AL_INLINE boolean_t AL_API ib_gid_is_link_local(const ib_gid_t* gid) {
  return gid->raw[0] == 0xFE && gid->raw[1] >> 6 == 2;
}
AL_INLINE ib_net64_t AL_API ib_gid_get_subnet_prefix(const ib_gid_t* gid) {
  return gid->unicast.prefix;
}
AL_INLINE ib_net64_t AL_API ib_gid_get_guid(const ib_gid_t* gid) {
  return gid->unicast.interface_id;
}
AL_EXPORT void AL_API ib_gid_set_default(ib_gid_t* gid, ib_net64_t guid);

/* In the calls that take fields apart, any result may be null. */
AL_EXPORT ib_net32_t AL_API ib_grh_set_ver_class_flow(uint8_t version, uint8_t tclass,
                                                      net32_t flow_label);
AL_EXPORT void AL_API ib_grh_get_ver_class_flow(ib_net32_t fields, uint8_t* version,
                                                uint8_t* tclass, net32_t* flow_label);

AL_EXPORT void AL_API ib_path_rec_init_local(ib_path_rec_t* path, const ib_gid_t* dgid,
                                             const ib_gid_t* sgid, ib_net16_t dlid, ib_net16_t slid,
                                             uint8_t num_path, ib_net16_t pkey, uint8_t sl,
                                             uint16_t qos_class, uint8_t mtu_selector, uint8_t mtu,
                                             uint8_t rate_selector, uint8_t rate,
                                             uint8_t pkt_life_selector, uint8_t pkt_life,
                                             uint8_t preference);
AL_EXPORT void AL_API ib_path_rec_set_hop_flow_raw(ib_path_rec_t* path, uint8_t hop_limit,
                                                   net32_t flow_label, boolean_t raw);
AL_EXPORT uint8_t AL_API ib_path_rec_num_path(const ib_path_rec_t* path);
AL_EXPORT uint8_t AL_API ib_path_rec_sl(const ib_path_rec_t* path);
AL_EXPORT uint16_t AL_API ib_path_rec_qos_class(const ib_path_rec_t* path);
AL_EXPORT uint8_t AL_API ib_path_rec_mtu(const ib_path_rec_t* path);
AL_EXPORT uint8_t AL_API ib_path_rec_mtu_sel(const ib_path_rec_t* path);
AL_EXPORT uint8_t AL_API ib_path_rec_rate(const ib_path_rec_t* path);
AL_EXPORT uint8_t AL_API ib_path_rec_rate_sel(const ib_path_rec_t* path);
AL_EXPORT uint8_t AL_API ib_path_rec_pkt_life(const ib_path_rec_t* path);
AL_EXPORT uint8_t AL_API ib_path_rec_pkt_life_sel(const ib_path_rec_t* path);
AL_EXPORT net32_t AL_API ib_path_rec_flow_lbl(const ib_path_rec_t* path);
AL_EXPORT uint8_t AL_API ib_path_rec_hop_limit(const ib_path_rec_t* path);

AL_EXPORT ib_net32_t AL_API ib_member_set_sl_flow_hop(uint8_t sl, net32_t flow_label,
                                                      uint8_t hop_limit);
AL_EXPORT void AL_API ib_member_get_sl_flow_hop(ib_net32_t fields, uint8_t* sl, net32_t* flow_label,
                                                uint8_t* hop_limit);
AL_EXPORT uint8_t AL_API ib_member_set_scope_state(uint8_t scope, uint8_t state);
AL_EXPORT void AL_API ib_member_get_scope_state(uint8_t fields, uint8_t* scope, uint8_t* state);
AL_EXPORT uint8_t AL_API ib_member_get_scope(uint8_t fields);
AL_EXPORT uint8_t AL_API ib_member_get_state(uint8_t fields);
AL_EXPORT void AL_API ib_member_set_scope(uint8_t* fields, uint8_t scope);
AL_EXPORT void AL_API ib_member_set_state(uint8_t* fields, uint8_t state);
AL_EXPORT void AL_API ib_member_set_join_state(ib_member_rec_t* member, uint8_t state);

#ifdef __cplusplus
}
#endif

#endif
