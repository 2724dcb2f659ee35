/*
 * Keeping to soft devices, for a front end that a device may in turn be built on. What is declared
 * here lists and opens no other kind of device, and ignores ANYVERBS_DEVICES.
 */
#ifndef ANYVERBS_SOFT_H
#define ANYVERBS_SOFT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_device;
struct rdma_cm_id;

/*
 * As ibv_get_device_list. Release the list with ibv_free_device_list. Code that is built with
 * ANYVERBS_DIRECT=netdirect must not post to or poll these devices.
 */
struct ibv_device** anyverbs_get_soft_device_list(int* num_devices);

/* For rdma_set_option. */
enum {
  ANYVERBS_OPTION = 0x4156, /* The level. */
  /* An int, to be set before the id is bound. The requests that a listener gets inherit it. */
  ANYVERBS_OPTION_SOFT_ONLY = 0,
  /*
   * A uint64_t, likewise, for protocols that sit directly on the InfiniBand CM. It implies the
   * above. The service id is this value plus the port, and a request's private data is the whole
   * field of 92 bytes, with no IP header; so a request does not tell the peer's port.
   */
  ANYVERBS_OPTION_RAW_SERVICE = 1,
  /*
   * An int, which the requests that a listener gets inherit. ESTABLISHED and DISCONNECTED then
   * carry the private data of the RTU, DREQ or DREP, and an MRA comes as RDMA_CM_EVENT_USER with
   * its own.
   */
  ANYVERBS_OPTION_WHOLE_MESSAGES = 2
};

enum anyverbs_cm_message_type {
  ANYVERBS_CM_RTU,        /* As rdma_establish. */
  ANYVERBS_CM_MRA,        /* Asks for more time: `status` is the service timeout. */
  ANYVERBS_CM_REJ,        /* As rdma_reject: `status` is the reason. */
  ANYVERBS_CM_DISCONNECT, /* A DREQ, or the DREP if the peer was first. */
  ANYVERBS_CM_SIDR_REP    /* Answers a lookup with `status`, `qp_num` and `qkey`. */
};

struct anyverbs_cm_message {
  enum anyverbs_cm_message_type type;
  uint16_t status;
  uint32_t qp_num;
  uint32_t qkey;
  const void* private_data;
  uint8_t private_data_len;
};

/*
 * Sends a message with the fields that librdmacm leaves empty, and touches no queue pair. It is in
 * librdmacm, and returns 0, or -1 with errno set: EOPNOTSUPP unless the id is on a soft device, and
 * EINVAL if the message is not due or has more private data than it holds.
 */
int anyverbs_cm_send(struct rdma_cm_id* id, const struct anyverbs_cm_message* message);

#ifdef __cplusplus
}
#endif

#endif
