/* What our rsockets have beyond Linux's. */
#ifndef ANYVERBS_SOCKETS_H
#define ANYVERBS_SOCKETS_H

#include <rdma/rsocket.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For rsetsockopt and rgetsockopt. All but the last are for streams. */
enum {
  ANYVERBS_SOL_SOCKET = 0x4156, /* The level. */
  /* An int: an enum anyverbs_stream_protocol. Set it before binding or connecting. */
  ANYVERBS_SO_PROTOCOL = 0,
  /* An int, likewise: RDMA_PS_TCP, or RDMA_PS_IB to keep out of its way. SDP has its own space. */
  ANYVERBS_SO_PORT_SPACE = 1,
  /* A struct anyverbs_stream_info, to be read once the stream has connected. */
  ANYVERBS_SO_INFO = 2,
  /* An int, to be set on datagrams. While it is 1, ordinary UDP is left for others to read. */
  ANYVERBS_SO_STAND_ASIDE = 3
};

enum anyverbs_stream_protocol { ANYVERBS_STREAM_RSOCKETS = 0, ANYVERBS_STREAM_SDP = 1 };

#define ANYVERBS_NO_USER 0xFFFFFFFFU

/* It only ever grows at the end. */
struct anyverbs_stream_info {
  uint64_t bytes_sent;
  uint64_t bytes_delivered; /* At least so many of those have reached the peer's process. */
  uint64_t bytes_received;  /* Those that the program has yet to read are included. */
  uint64_t bytes_unread;
  uint32_t link;      /* An enum anyverbs_link; ANYVERBS_LINK_NONE on a card. */
  uint32_t peer_user; /* As anyverbs_query_qp_peer_user gives it, or ANYVERBS_NO_USER. */
  uint32_t sending;   /* Whether something has yet to reach the peer. */
  uint32_t broken;    /* Whether it ended without the peer saying so: its last bytes may be lost. */
  uint32_t connected; /* Whether messages can still pass. */
};

#ifndef _WIN32

/*
 * Returns a datagram rsocket that shares the port of the kernel's UDP socket `fd`, or -1. It sends
 * ordinary UDP, unless the peer is known to be an rsocket or the flags have ANYVERBS_MSG_RDMA.
 * Options are not passed on to the kernel: set each on `fd` first.
 */
int anyverbs_adopt_udp_socket(int fd);
#define ANYVERBS_MSG_RDMA 0x00800000

/* As rpoll, with a finer limit. NULL is none. */
struct timespec;
int anyverbs_rppoll(struct pollfd* fds, nfds_t nfds, const struct timespec* timeout);

/*
 * For signal handlers. With 1, this thread's present wait ends with EINTR, though it is only
 * spinning or has not begun yet, and so does each later one until a call with 0.
 */
void anyverbs_interrupt_rsockets(int on);

#endif

#ifdef __cplusplus
}
#endif

#endif
