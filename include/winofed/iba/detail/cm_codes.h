/* The numbers in the connection manager's messages. */
#ifndef ANYVERBS_IBA_DETAIL_CM_CODES_H
#define ANYVERBS_IBA_DETAIL_CM_CODES_H

#include <iba/detail/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IB_REQ_PDATA_SIZE 92
#define IB_MRA_PDATA_SIZE 222
#define IB_REJ_PDATA_SIZE 148
#define IB_REP_PDATA_SIZE 196
#define IB_RTU_PDATA_SIZE 224
#define IB_LAP_PDATA_SIZE 168
#define IB_APR_PDATA_SIZE 148
#define IB_DREQ_PDATA_SIZE 220
#define IB_DREP_PDATA_SIZE 224
#define IB_SIDR_REQ_PDATA_SIZE 216
#define IB_SIDR_REP_PDATA_SIZE 136
#define IB_ARI_SIZE 72
#define IB_APR_INFO_SIZE 72

typedef ib_net16_t ib_rej_status_t;
#define IB_REJ_INSUF_QP CL_HTON16(1)
#define IB_REJ_INSUF_EEC CL_HTON16(2)
#define IB_REJ_INSUF_RESOURCES CL_HTON16(3)
#define IB_REJ_TIMEOUT CL_HTON16(4)
#define IB_REJ_UNSUPPORTED CL_HTON16(5)
#define IB_REJ_INVALID_COMM_ID CL_HTON16(6)
#define IB_REJ_INVALID_COMM_INSTANCE CL_HTON16(7)
#define IB_REJ_INVALID_SID CL_HTON16(8)
#define IB_REJ_INVALID_XPORT CL_HTON16(9)
#define IB_REJ_STALE_CONN CL_HTON16(10)
#define IB_REJ_RDC_NOT_EXIST CL_HTON16(11)
#define IB_REJ_INVALID_GID CL_HTON16(12)
#define IB_REJ_INVALID_LID CL_HTON16(13)
#define IB_REJ_INVALID_SL CL_HTON16(14)
#define IB_REJ_INVALID_TRAFFIC_CLASS CL_HTON16(15)
#define IB_REJ_INVALID_HOP_LIMIT CL_HTON16(16)
#define IB_REJ_INVALID_PKT_RATE CL_HTON16(17)
#define IB_REJ_INVALID_ALT_GID CL_HTON16(18)
#define IB_REJ_INVALID_ALT_LID CL_HTON16(19)
#define IB_REJ_INVALID_ALT_SL CL_HTON16(20)
#define IB_REJ_INVALID_ALT_TRAFFIC_CLASS CL_HTON16(21)
#define IB_REJ_INVALID_ALT_HOP_LIMIT CL_HTON16(22)
#define IB_REJ_INVALID_ALT_PKT_RATE CL_HTON16(23)
#define IB_REJ_PORT_REDIRECT CL_HTON16(24)
#define IB_REJ_INVALID_MTU CL_HTON16(26)
#define IB_REJ_INSUFFICIENT_RESP_RES CL_HTON16(27)
#define IB_REJ_USER_DEFINED CL_HTON16(28)
#define IB_REJ_INVALID_RNR_RETRY CL_HTON16(29)
#define IB_REJ_DUPLICATE_LOCAL_COMM_ID CL_HTON16(30)
#define IB_REJ_INVALID_CLASS_VER CL_HTON16(31)
#define IB_REJ_INVALID_FLOW_LBL CL_HTON16(32)
#define IB_REJ_INVALID_ALT_FLOW_LBL CL_HTON16(33)
#define IB_REJ_SERVICE_HANDOFF CL_HTON16(65535)

typedef uint8_t ib_apr_status_t;
#define IB_AP_SUCCESS 0
#define IB_AP_INVALID_COMM_ID 1
#define IB_AP_UNSUPPORTED 2
#define IB_AP_REJECT 3
#define IB_AP_REDIRECT 4
#define IB_AP_IS_CURRENT 5
#define IB_AP_INVALID_QPN 6
#define IB_AP_INVALID_LID 7
#define IB_AP_INVALID_GID 8
#define IB_AP_INVALID_FLOW_LBL 9
#define IB_AP_INVALID_TCLASS 10
#define IB_AP_INVALID_HOP_LIMIT 11
#define IB_AP_INVALID_PKT_RATE 12
#define IB_AP_INVALID_SL 13

typedef uint8_t ib_sidr_status_t;
#define IB_SIDR_SUCCESS 0
#define IB_SIDR_UNSUPPORTED 1
#define IB_SIDR_REJECT 2
#define IB_SIDR_NO_QP 3
#define IB_SIDR_REDIRECT 4
#define IB_SIDR_UNSUPPORTED_VER 5

/* How rdma_cm uses service ids, and the private data of a request. */
#define IB_REQ_CM_RDMA_SID_PREFIX 0x0000000100000000ULL
#define IB_REQ_CM_RDMA_SID_PREFIX_MASK 0x000000FFFFFFFFFFULL
#define IB_REQ_CM_RDMA_PDATA_SIZE 56
#define IB_REQ_CM_RDMA_MAJOR_VERSION 0
#define IB_REQ_CM_RDMA_MINOR_VERSION 0
#define IB_REQ_CM_RDMA_VERSION 0
#define IB_REQ_CM_RDMA_IPV4 0x40
#define IB_REQ_CM_RDMA_IPV6 0x60

typedef struct _ib_cm_rdma_req {
  uint8_t maj_min_ver, ipv;
  net16_t src_port;
  net32_t src_ip_addr[4], dst_ip_addr[4]; /* IPv4 takes the last word. */
  uint8_t pdata[IB_REQ_CM_RDMA_PDATA_SIZE];
} ib_cm_rdma_req_t;

AL_INLINE net64_t AL_API ib_cm_rdma_sid(uint8_t protocol, net16_t port) {
  return ((net64_t)port << 8 | protocol) << 40 | IB_REQ_CM_RDMA_SID_PREFIX;
}
#define ib_cm_rdma_cm_sid ib_cm_rdma_sid
AL_INLINE net16_t AL_API ib_cm_rdma_sid_port(net64_t id) { return (net16_t)(id >> 48); }
AL_INLINE uint8_t AL_API ib_cm_rdma_sid_protocol(net64_t id) { return (uint8_t)(id >> 40); }
AL_INLINE boolean_t AL_API ib_cm_is_rdma_cm_sid(net64_t id) {
  return (id & IB_REQ_CM_RDMA_SID_PREFIX_MASK) == IB_REQ_CM_RDMA_SID_PREFIX;
}
AL_INLINE boolean_t AL_API ib_cm_is_rdma_cm_req_valid(const ib_cm_rdma_req_t* request) {
  if (request->maj_min_ver != IB_REQ_CM_RDMA_VERSION) return FALSE;
  return request->ipv == IB_REQ_CM_RDMA_IPV4 || request->ipv == IB_REQ_CM_RDMA_IPV6;
}

#ifdef __cplusplus
}
#endif

#endif
