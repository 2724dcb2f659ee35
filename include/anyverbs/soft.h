/*
 * Keeping to soft devices, for a front end that a device may in turn be built on. What is declared
 * here lists and opens no other kind of device, and ignores ANYVERBS_DEVICES.
 */
#ifndef ANYVERBS_SOFT_H
#define ANYVERBS_SOFT_H

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_device;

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
  ANYVERBS_OPTION_RAW_SERVICE = 1
};

#ifdef __cplusplus
}
#endif

#endif
