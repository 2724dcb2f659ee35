/* Queue pairs, their requests and their completions. Include <rdma/winverbs.h>, not this. */
#ifndef ANYVERBS_WINOFED_RDMA_DETAIL_WV_QUEUES_H
#define ANYVERBS_WINOFED_RDMA_DETAIL_WV_QUEUES_H

#include "wv_devices.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the tags are part of the interface. */

struct IWVCompletionQueue;
struct IWVProtectionDomain;
struct IWVSharedReceiveQueue;

typedef enum _WV_CQ_NOTIFY_TYPE { WvCqError, WvCqNextCompletion, WvCqSolicited } WV_CQ_NOTIFY_TYPE;

typedef enum _WV_OPCODE {
  WvSend,
  WvRdmaWrite,
  WvRdmaRead,
  WvCompareExchange,
  WvFetchAdd,
  WvBindWindow,
  WvReceive = 0x80,
  WvReceiveRdmaWrite
} WV_OPCODE;

typedef enum _WV_WC_STATUS {
  WvWcSuccess,
  WvWcLocalLengthError,
  WvWcLocalOpError,
  WvWcLocalProtectionError,
  WvWcFlushed,
  WvWcMwBindError,
  WvWcRemoteAccessError,
  WvWcRemoteOpError,
  WvWcRnrRetryError,
  WvWcTimeoutRetryError,
  WvWcRemoteInvalidRequest,
  WvWcBadResponse,
  WvWcLocalAccessError,
  WvWcError
} WV_WC_STATUS;

#define WV_WC_IMMEDIATE 0x01
#define WV_WC_GRH_VALID 0x04

typedef struct _WV_COMPLETION {
  VOID* QpContext;
  UINT64 WrId;
  WV_OPCODE Opcode;
  UINT32 Length;
  UINT64 VendorCode;
  WV_WC_STATUS Status;
  DWORD Flags;
  NET32 ImmediateData;
  /* The rest is for datagrams. */
  NET32 SourceQpn;
  UINT16 PkeyIndex;
  NET16 SLid;
  UINT8 SL, DLidPathBits;
} WV_COMPLETION;

typedef struct _WV_MEMORY_KEYS {
  UINT32 Lkey;
  NET32 Rkey;
} WV_MEMORY_KEYS;

#define WV_ACCESS_REMOTE_READ 0x01
#define WV_ACCESS_REMOTE_WRITE 0x0A /* Includes WV_ACCESS_LOCAL_WRITE. */
#define WV_ACCESS_REMOTE_ATOMIC 0x04
#define WV_ACCESS_LOCAL_WRITE 0x08
#define WV_ACCESS_MW_BIND 0x10
#define WV_ACCESS_NON_CACHABLE 0x80000000

#define WV_SEND_IMMEDIATE 0x01
#define WV_SEND_FENCE 0x02
#define WV_SEND_SIGNALED 0x04
#define WV_SEND_SOLICITED 0x08
#define WV_SEND_INLINE 0x10

typedef struct _WV_SGE {
  VOID* pAddress;
  UINT32 Length;
  UINT32 Lkey;
} WV_SGE;

typedef struct _WV_SEND_DATAGRAM {
  UINT64 WrId;
  ULONG_PTR AhKey;
  WV_SGE* pSgl;
  SIZE_T nSge;
  DWORD Flags;
  NET32 ImmediateData;
  NET32 DestinationQpn, DestinationQkey;
} WV_SEND_DATAGRAM;

typedef struct _WV_SEND_REQUEST {
  UINT64 WrId;
  struct _WV_SEND_REQUEST* pNext;
  WV_SGE* pSgl;
  UINT32 nSge;
  WV_OPCODE Opcode;
  DWORD Flags;
  NET32 ImmediateData;
  union {
    struct {
      NET64 RemoteAddress;
      NET32 Rkey;
    } Rdma;
    struct {
      NET64 RemoteAddress;
      NET32 Rkey;
      NET64 Compare, Exchange;
    } CompareExchange;
    struct {
      NET64 RemoteAddress;
      NET32 Rkey;
      NET64 Add;
      UINT64 Reserved;
    } FetchAdd;
    struct {
      ULONG_PTR AhKey;
      NET32 DestinationQpn, DestinationQkey;
    } Datagram;
  } Wr;
} WV_SEND_REQUEST;

typedef enum _WV_QP_TYPE { WvQpTypeRc, WvQpTypeUc, WvQpTypeReserved, WvQpTypeUd } WV_QP_TYPE;

typedef enum _WV_QP_STATE {
  WvQpStateReset,
  WvQpStateInit,
  WvQpStateRtr,
  WvQpStateRts,
  WvQpStateSqd,
  WvQpStateSqError,
  WvQpStateError
} WV_QP_STATE;

typedef enum _WV_APM_STATE { WvApmMigrated = 1, WvApmRearm, WvApmArmed } WV_APM_STATE;

/* QpFlags. */
#define WV_QP_SIGNAL_SENDS 0x01
#define WV_QP_MEMORY_MANAGEMENT 0x02

typedef struct _WV_QP_CREATE {
  struct IWVCompletionQueue* pSendCq;
  struct IWVCompletionQueue* pReceiveCq;
  struct IWVSharedReceiveQueue* pSharedReceiveQueue; /* Or null. */
  VOID* Context;                                     /* Comes back as QpContext. */
  SIZE_T SendDepth, SendSge, ReceiveDepth, ReceiveSge, MaxInlineSend;
  SIZE_T InitiatorDepth, ResponderResources;
  WV_QP_TYPE QpType;
  DWORD QpFlags;
} WV_QP_CREATE;

/* The options of IWVQueuePair::Modify. */
#define WV_QP_ATTR_CAPABILITIES 0x00001
#define WV_QP_ATTR_INITIATOR_DEPTH 0x00002
#define WV_QP_ATTR_RESPONDER_RESOURCES 0x00004
#define WV_QP_ATTR_CURRENT_STATE 0x00008
#define WV_QP_ATTR_STATE 0x00010
#define WV_QP_ATTR_PATH_MIG_STATE 0x00020
#define WV_QP_ATTR_DESTINATION_QPN 0x00040
#define WV_QP_ATTR_QKEY 0x00080
#define WV_QP_ATTR_SEND_PSN 0x00100
#define WV_QP_ATTR_RECEIVE_PSN 0x00200
#define WV_QP_ATTR_FLAGS 0x00400
#define WV_QP_ATTR_ACCESS_FLAGS 0x00800
#define WV_QP_ATTR_AV 0x01000 /* With PathMtu. */
#define WV_QP_ATTR_ALTERNATE_AV 0x02000
#define WV_QP_ATTR_PORT_NUMBER 0x04000 /* The one in AddressVector. */
#define WV_QP_ATTR_PKEY_INDEX 0x08000
#define WV_QP_ATTR_ACK_TIMEOUT 0x10000
#define WV_QP_ATTR_RNR_NAK_TIMEOUT 0x20000
#define WV_QP_ATTR_ERROR_RETRY_COUNT 0x40000
#define WV_QP_ATTR_RNR_RETRY_COUNT 0x80000

typedef struct _WV_QP_ATTRIBUTES {
  /* Query adds no reference to these four. */
  struct IWVProtectionDomain* pPd;
  struct IWVCompletionQueue* pSendCq;
  struct IWVCompletionQueue* pReceiveCq;
  struct IWVSharedReceiveQueue* pSharedReceiveQueue;
  SIZE_T SendDepth, SendSge, ReceiveDepth, ReceiveSge, MaxInlineSend;
  SIZE_T InitiatorDepth, ResponderResources;
  WV_QP_TYPE QpType;
  WV_QP_STATE CurrentQpState, QpState;
  WV_APM_STATE ApmState;
  NET32 Qpn, DestinationQpn, Qkey, SendPsn, ReceivePsn;
  DWORD QpFlags, AccessFlags;
  WV_ADDRESS_VECTOR AddressVector, AlternateAddressVector;
  UINT32 PathMtu, AlternatePathMtu; /* In bytes. */
  UINT16 PkeyIndex, AlternatePkeyIndex;
  UINT8 LocalAckTimeout, AlternateLocalAckTimeout;
  UINT8 RnrNakTimeout, SequenceErrorRetryCount, RnrRetryCount;
} WV_QP_ATTRIBUTES;

/* NOLINTEND(bugprone-reserved-identifier) */

#endif
