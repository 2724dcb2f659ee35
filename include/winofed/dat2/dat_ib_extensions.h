/*
 * Atomics and immediate data. The provider's attributes name those that the adapter has. The
 * extensions for datagrams and counters give DAT_NOT_IMPLEMENTED.
 */
#ifndef ANYVERBS_DAT2_IB_EXTENSIONS_H
#define ANYVERBS_DAT2_IB_EXTENSIONS_H

#include "udat.h"

#define DAT_IB_EXTENSION_VERSION 207
#define DAT_IB_ATTR_FETCH_AND_ADD "DAT_IB_FETCH_AND_ADD"
#define DAT_IB_ATTR_CMP_AND_SWAP "DAT_IB_CMP_AND_SWAP"
#define DAT_IB_ATTR_IMMED_DATA "DAT_IB_IMMED_DATA"
#define DAT_IB_ATTR_UD "DAT_IB_UD"
#define DAT_IB_ATTR_COUNTERS "DAT_COUNTERS"

typedef enum dat_ib_op {
  DAT_IB_FETCH_AND_ADD_OP,
  DAT_IB_CMP_AND_SWAP_OP,
  DAT_IB_RDMA_WRITE_IMMED_OP,
  DAT_IB_UD_SEND_OP,
  DAT_IB_QUERY_COUNTERS_OP,
  DAT_IB_PRINT_COUNTERS_OP
} DAT_IB_OP;

typedef enum dat_ib_event_number {
  DAT_IB_DTO_EVENT = DAT_IB_EXTENSION_RANGE_BASE,
  DAT_IB_UD_CONNECTION_REQUEST_EVENT,
  DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED,
  DAT_IB_UD_CONNECTION_REJECT_EVENT,
  DAT_IB_UD_CONNECTION_ERROR_EVENT
} DAT_IB_EVENT_NUMBER;

typedef enum dat_ib_ext_type {
  DAT_IB_FETCH_AND_ADD,
  DAT_IB_CMP_AND_SWAP,
  DAT_IB_RDMA_WRITE_IMMED,
  DAT_IB_RDMA_WRITE_IMMED_DATA,
  DAT_IB_RECV_IMMED_DATA,
  DAT_IB_UD_CONNECT_REQUEST,
  DAT_IB_UD_REMOTE_AH,
  DAT_IB_UD_PASSIVE_REMOTE_AH,
  DAT_IB_UD_SEND,
  DAT_IB_UD_RECV,
  DAT_IB_UD_CONNECT_REJECT,
  DAT_IB_UD_CONNECT_ERROR
} DAT_IB_EXT_TYPE;

typedef enum dat_ib_dtos {
  DAT_IB_DTO_RDMA_WRITE_IMMED = DAT_DTO_EXTENSION_BASE,
  DAT_IB_DTO_RECV_IMMED,
  DAT_IB_DTO_FETCH_ADD,
  DAT_IB_DTO_CMP_SWAP,
  DAT_IB_DTO_RECV_MSG_IMMED,
  DAT_IB_DTO_SEND_UD,
  DAT_IB_DTO_RECV_UD,
  DAT_IB_DTO_RECV_UD_IMMED
} DAT_IB_DTOS;

typedef enum dat_ib_status { DAT_OP_SUCCESS, DAT_IB_OP_ERR } DAT_IB_STATUS;
typedef enum dat_ib_service_type {
  DAT_IB_SERVICE_TYPE_UD = DAT_SERVICE_TYPE_EXTENSION_BASE
} DAT_IB_SERVICE_TYPE;
typedef enum dat_ib_mem_priv_flags {
  DAT_IB_MEM_PRIV_REMOTE_ATOMIC = DAT_MEM_PRIV_EXTENSION_BASE
} DAT_IB_MEM_PRIV_FLAGS;

typedef struct dat_ib_immed_data {
  DAT_UINT32 data;
} DAT_IB_IMMED_DATA;

typedef struct dat_ib_addr_handle {
  struct ibv_ah* ah;
  DAT_UINT32 qpn;
  DAT_SOCK_ADDR6 ia_addr;
} DAT_IB_ADDR_HANDLE;

/* What event_extension_data holds in a DAT_IB_DTO_EVENT. */
typedef struct dat_ib_extension_event_data {
  DAT_IB_EXT_TYPE type;
  DAT_IB_STATUS status;
  union {
    DAT_IB_IMMED_DATA immed;
  } val;
  DAT_IB_ADDR_HANDLE remote_ah;
} DAT_IB_EXTENSION_EVENT_DATA;

/* `old` is the one segment that gets the value from before. */
#define dat_ib_post_fetch_and_add(ep, addend, old, cookie, remote, flags)                      \
  dat_extension_op(ep, DAT_IB_FETCH_AND_ADD_OP, (DAT_UINT64)(addend), (DAT_LMR_TRIPLET*)(old), \
                   cookie, (DAT_RMR_TRIPLET*)(remote), (int)(flags))
#define dat_ib_post_cmp_and_swap(ep, expected, replacement, old, cookie, remote, flags)           \
  dat_extension_op(ep, DAT_IB_CMP_AND_SWAP_OP, (DAT_UINT64)(expected), (DAT_UINT64)(replacement), \
                   (DAT_LMR_TRIPLET*)(old), cookie, (DAT_RMR_TRIPLET*)(remote), (int)(flags))
#define dat_ib_post_rdma_write_immed(ep, count, segments, cookie, remote, immediate, flags) \
  dat_extension_op(ep, DAT_IB_RDMA_WRITE_IMMED_OP, (DAT_COUNT)(count),                      \
                   (DAT_LMR_TRIPLET*)(segments), cookie, (DAT_RMR_TRIPLET*)(remote),        \
                   (DAT_UINT32)(immediate), (int)(flags))
#define dat_ib_post_send_ud(ep, count, segments, address, cookie, flags)                    \
  dat_extension_op(ep, DAT_IB_UD_SEND_OP, (DAT_COUNT)(count), (DAT_LMR_TRIPLET*)(segments), \
                   (DAT_IB_ADDR_HANDLE*)(address), cookie, (int)(flags))
#define dat_ib_post_recv_ud dat_ep_post_recv

/* So that a program compiles which prints counters if the provider has any. */
enum { DCNT_IA_ALL_COUNTERS = 85, DCNT_EP_ALL_COUNTERS = 24, DCNT_EVD_ALL_COUNTERS = 10 };
#define dat_ib_query_counters(handle, counter, values, reset)                               \
  dat_extension_op(handle, DAT_IB_QUERY_COUNTERS_OP, (int)(counter), (DAT_UINT64*)(values), \
                   (int)(reset))
#define dat_ib_print_counters(handle, counter, reset) \
  dat_extension_op(handle, DAT_IB_PRINT_COUNTERS_OP, (int)(counter), (int)(reset))
#define dat_query_counters dat_ib_query_counters
#define dat_print_counters dat_ib_print_counters
#define DAT_ATTR_COUNTERS DAT_IB_ATTR_COUNTERS

#endif
