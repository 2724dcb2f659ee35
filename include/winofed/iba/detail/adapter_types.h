/* What an adapter and its ports say about themselves. */
#ifndef ANYVERBS_IBA_DETAIL_ADAPTER_TYPES_H
#define ANYVERBS_IBA_DETAIL_ADAPTER_TYPES_H

#include <iba/detail/records.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IB_LINK_NO_CHANGE 0
#define IB_LINK_DOWN 1
#define IB_LINK_INIT 2
#define IB_LINK_ARMED 3
#define IB_LINK_ACTIVE 4
#define IB_LINK_ACT_DEFER 5
#define IB_LINK_WIDTH_ACTIVE_1X 1
#define IB_LINK_WIDTH_ACTIVE_4X 2
#define IB_LINK_WIDTH_ACTIVE_8X 4
#define IB_LINK_WIDTH_ACTIVE_12X 8
#define IB_LINK_SPEED_ACTIVE_2_5 1
#define IB_LINK_SPEED_ACTIVE_5 2
#define IB_LINK_SPEED_ACTIVE_10 4
#define IB_LINK_SPEED_EXT_ACTIVE_NONE 0
#define IB_LINK_SPEED_EXT_ACTIVE_14 1
#define IB_LINK_SPEED_EXT_ACTIVE_25 2

#define IB_PORT_PHYS_STATE_NO_CHANGE 0
#define IB_PORT_PHYS_STATE_SLEEP 1
#define IB_PORT_PHYS_STATE_POLLING 2
#define IB_PORT_PHYS_STATE_DISABLED 3
#define IB_PORT_PHYS_STATE_PORTCONFTRAIN 4
#define IB_PORT_PHYS_STATE_LINKUP 5
#define IB_PORT_PHYS_STATE_LINKERRRECOVER 6
#define IB_PORT_PHYS_STATE_PHYTEST 7

typedef uint8_t ib_init_type_t;
typedef uint32_t ib_ca_mod_t;
typedef enum _ib_atomic_t { IB_ATOMIC_NONE, IB_ATOMIC_LOCAL, IB_ATOMIC_GLOBAL } ib_atomic_t;
typedef enum _ib_pd_type { IB_PDT_NORMAL, IB_PDT_ALIAS, IB_PDT_SQP, IB_PDT_UD } ib_pd_type_t;
enum rdma_transport_type { RDMA_TRANSPORT_IB, RDMA_TRANSPORT_IWARP, RDMA_TRANSPORT_RDMAOE };

typedef struct _ib_port_cap {
  boolean_t cm, snmp, dev_mgmt, vend, sm, sm_disable, qkey_ctr, pkey_ctr, notice, trap, apm, slmap,
      pkey_nvram, mkey_nvram, sysguid, dr_notice, boot_mgmt, capm_notice, reinit, ledinfo,
      port_active, ipd, pkey_switch_ext_port, bm, link_rtl, client_reregister;
} ib_port_cap_t;

typedef struct _ib_port_attr_mod {
  ib_port_cap_t cap;
  uint16_t pkey_ctr, qkey_ctr;
  ib_init_type_t init_type;
  ib_net64_t system_image_guid;
} ib_port_attr_mod_t;

typedef struct _ib_port_attr {
  ib_net64_t port_guid;
  uint8_t port_num, mtu;
  enum rdma_transport_type transport;
  uint64_t max_msg_size;
  ib_net16_t lid;
  uint8_t lmc, active_width;
  uint16_t max_vls;
  ib_net16_t sm_lid;
  uint8_t sm_sl, link_state;
  ib_init_type_t init_type_reply;
  uint8_t subnet_timeout, active_speed, phys_state, ext_active_speed, link_encoding;
  ib_port_cap_t cap;
  uint16_t pkey_ctr, qkey_ctr, num_gids, num_pkeys;
  ib_gid_t* p_gid_table;
  ib_net16_t* p_pkey_table;
} ib_port_attr_t;

/* The tables that it points to follow it, within `size` bytes. */
typedef struct _ib_ca_attr {
  ib_net64_t ca_guid;
  uint32_t vend_id;
  uint16_t dev_id, revision;
  uint64_t fw_ver;
  uint32_t size;
  uint32_t max_qps, max_wrs, max_sges, max_rd_sges, max_cqs, max_cqes, max_pds, init_regions;
  uint64_t init_region_size;
  uint32_t init_windows;
  uint64_t max_addr_handles;
  uint32_t max_partitions;
  ib_atomic_t atomicity;
  uint8_t max_qp_resp_res, max_resp_res, max_qp_init_depth;
  uint32_t max_ipv6_qps, max_ether_qps, max_mcast_grps, max_mcast_qps, max_qps_per_mcast_grp;
  uint32_t max_fmr, max_map_per_fmr, max_srq, max_srq_wrs, max_srq_sges;
  uint32_t bf_reg_size, bf_regs_per_page, max_sq_desc_sz;
  uint8_t local_ack_delay;
  boolean_t bad_pkey_ctr_support, bad_qkey_ctr_support, raw_mcast_support, apm_support,
      av_port_check, change_primary_port, modify_wr_depth, modify_srq_depth,
      current_qp_state_support, shutdown_port_capability, init_type_support,
      port_active_event_support, system_image_guid_support, hw_agents, ipoib_csum;
  ib_net64_t system_image_guid;
  uint32_t num_page_sizes;
  uint8_t num_ports;
  uint32_t* p_page_size;
  ib_port_attr_t* p_port_attr;
} ib_ca_attr_t;

/* `to` must have room for from->size bytes. */
AL_EXPORT ib_ca_attr_t* AL_API ib_copy_ca_attr(ib_ca_attr_t* to, const ib_ca_attr_t* from);
AL_EXPORT const char* AL_API ib_get_port_state_str(uint8_t state);

#ifdef __cplusplus
}
#endif

#endif
