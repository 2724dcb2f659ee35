/* What a queue pair and its device have done. The structs only ever grow at the end. */
#ifndef ANYVERBS_COUNTERS_H
#define ANYVERBS_COUNTERS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_context;
struct ibv_qp;

enum anyverbs_link {
  ANYVERBS_LINK_NONE = 0,  /* Not connected, or UD, which chooses for each message. */
  ANYVERBS_LINK_LOCAL = 1, /* Shared memory. */
  ANYVERBS_LINK_ROCE = 2   /* RoCEv2 over UDP. */
};

/* Counted from the queue pair's creation. */
struct anyverbs_qp_counters {
  uint64_t link; /* An enum anyverbs_link. */

  uint64_t messages_sent; /* Send-queue requests that succeeded, signalled or not. */
  uint64_t bytes_sent;    /* Their lengths, READs and atomics included. */
  /* Peers' requests that arrived as packets and were executed. A long WRITE or READ may be many. */
  uint64_t messages_received;
  uint64_t bytes_received;    /* Their lengths. */
  uint64_t mapped_operations; /* Of messages_sent, done in the peer's mapped memory. */
  uint64_t kernel_copies;     /* Of messages_sent, done by one copy in the kernel. */

  uint64_t packets_sent; /* On either link, acknowledgements included. */
  uint64_t packets_received;
  uint64_t packets_resent;
  uint64_t packets_duplicate;
  uint64_t packets_dropped; /* Out of sequence, or wrong for this queue pair. */

  uint64_t ack_timeouts;
  uint64_t sequence_naks_sent;
  uint64_t sequence_naks_received;
  uint64_t rnr_naks_sent;
  uint64_t rnr_naks_received;

  uint64_t bytes_borrowed; /* Of bytes_received, copied straight from the sender's memory. */

  uint64_t loss_probes;      /* Times that an answer was overdue by the measured round trip. */
  uint64_t congestion_marks; /* Packets that arrived with ECN's "congestion experienced" mark. */
  uint64_t cnps_sent;        /* Congestion notification packets. */
  uint64_t cnps_received;
};

/* Packets that reached no queue pair. All of a process's soft devices share these. */
struct anyverbs_device_counters {
  uint64_t malformed;  /* Truncated, or with an unknown opcode or header version. */
  uint64_t bad_icrc;   /* The invariant CRC did not match. */
  uint64_t unknown_qp; /* For a queue pair that does not exist. */
  uint64_t forwarded;  /* Handed to the process that owns the queue pair. */
  uint64_t unsent;     /* Refused by the operating system when sending, or by a full backlog. */
  uint64_t overrun;    /* Receives, of one packet or several, that found the socket full. */

  /* What ANYVERBS_FAULTS has done to packets, in both directions. */
  uint64_t faults_lost;
  uint64_t faults_reordered;
  uint64_t faults_duplicated;
  uint64_t faults_cut;        /* Lost because their connection is cut. */
  uint64_t faults_overflowed; /* Lost because too much was being delayed already. */
};

/*
 * Both fill the first `size` bytes of `counters`: pass its sizeof. Fields that this library
 * does not know are zeroed. They return 0, or an errno value: EOPNOTSUPP for a card.
 */
int anyverbs_query_qp_counters(struct ibv_qp* qp, struct anyverbs_qp_counters* counters,
                               size_t size);
int anyverbs_query_device_counters(struct ibv_context* context,
                                   struct anyverbs_device_counters* counters, size_t size);

/*
 * The user id of the process that `qp` is connected to, as the kernel vouches for it. Returns 0, or
 * an errno value: ENODATA unless the link is ANYVERBS_LINK_LOCAL and users have numbers.
 */
int anyverbs_query_qp_peer_user(struct ibv_qp* qp, uint32_t* user);

#ifdef __cplusplus
}
#endif

#endif
