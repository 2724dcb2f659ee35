// The names of constants.
#include <iba/ib_al.h>

#include <array>

#define ANYVERBS_NAME_CASE(name) \
  case name: return #name;

const char* ib_get_err_str(ib_api_status_t status) {
  switch (status) {
    ANYVERBS_IB_STATUSES(ANYVERBS_NAME_CASE)
    default: return "IB_UNKNOWN_ERROR";
  }
}

const char* ib_get_async_event_str(ib_async_event_t event) {
  switch (event) {
    ANYVERBS_IB_EVENTS(ANYVERBS_NAME_CASE)
    default: return "IB_AE_UNKNOWN";
  }
}

const char* ib_get_qp_type_str(uint8_t type) {
  switch (type) {
    ANYVERBS_IB_QP_TYPES(ANYVERBS_NAME_CASE)
    default: return "IB_QPT_UNKNOWN";
  }
}

const char* ib_get_wr_type_str(uint8_t type) {
  switch (type) {
    ANYVERBS_IB_WR_TYPES(ANYVERBS_NAME_CASE)
    default: return "WR_UNKNOWN";
  }
}

const char* ib_get_wc_status_str(ib_wc_status_t status) {
  switch (status) {
    ANYVERBS_IB_WC_STATUSES(ANYVERBS_NAME_CASE)
    default: return "IB_WCS_UNKNOWN";
  }
}

const char* ib_get_wc_type_str(ib_wc_type_t type) {
  switch (type) {
    ANYVERBS_NAME_CASE(IB_WC_SEND)
    ANYVERBS_NAME_CASE(IB_WC_RDMA_WRITE)
    ANYVERBS_NAME_CASE(IB_WC_RDMA_READ)
    ANYVERBS_NAME_CASE(IB_WC_COMPARE_SWAP)
    ANYVERBS_NAME_CASE(IB_WC_FETCH_ADD)
    ANYVERBS_NAME_CASE(IB_WC_MW_BIND)
    ANYVERBS_NAME_CASE(IB_WC_RECV)
    ANYVERBS_NAME_CASE(IB_WC_RECV_RDMA_WRITE)
    default: return "IB_WC_UNKNOWN";
  }
}

const char* ib_get_pnp_event_str(ib_pnp_event_t event) {
  switch (event) {
    ANYVERBS_NAME_CASE(IB_PNP_CA_ADD)
    ANYVERBS_NAME_CASE(IB_PNP_CA_REMOVE)
    ANYVERBS_NAME_CASE(IB_PNP_PORT_ADD)
    ANYVERBS_NAME_CASE(IB_PNP_PORT_REMOVE)
    ANYVERBS_NAME_CASE(IB_PNP_PORT_INIT)
    ANYVERBS_NAME_CASE(IB_PNP_PORT_ARMED)
    ANYVERBS_NAME_CASE(IB_PNP_PORT_ACTIVE)
    ANYVERBS_NAME_CASE(IB_PNP_PORT_DOWN)
    ANYVERBS_NAME_CASE(IB_PNP_PKEY_CHANGE)
    ANYVERBS_NAME_CASE(IB_PNP_SM_CHANGE)
    ANYVERBS_NAME_CASE(IB_PNP_GID_CHANGE)
    ANYVERBS_NAME_CASE(IB_PNP_LID_CHANGE)
    ANYVERBS_NAME_CASE(IB_PNP_SUBNET_TIMEOUT_CHANGE)
    ANYVERBS_NAME_CASE(IB_PNP_REG_COMPLETE)
    default: return "Unknown";
  }
}

const char* ib_get_port_state_str(uint8_t state) {
  constexpr std::array kNames{"NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTDEFER"};
  return state < kNames.size() ? kNames[state] : "UNKNOWN";
}
