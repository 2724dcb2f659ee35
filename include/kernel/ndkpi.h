/*
 * NDKPI 1.2, Windows' RDMA interface for drivers, for toolchains that lack the driver kit's header.
 * Include <ntddk.h> first. A call that takes `done` may return STATUS_PENDING, and only then is it
 * called. Callbacks, and all calls but NdkQueryAdapterInfo, may come at DISPATCH_LEVEL.
 */
#ifndef ANYVERBS_NDKPI_H
#define ANYVERBS_NDKPI_H

#include <ws2def.h>
#include <ws2ipdef.h>

#define NDK_ADAPTER_FLAG_IN_ORDER_DMA_SUPPORTED 0x1
#define NDK_ADAPTER_FLAG_RDMA_READ_SINK_NOT_REQUIRED 0x2
#define NDK_ADAPTER_FLAG_CQ_INTERRUPT_MODERATION_SUPPORTED 0x4
#define NDK_ADAPTER_FLAG_MULTI_ENGINE_SUPPORTED 0x8
#define NDK_ADAPTER_FLAG_RDMA_READ_LOCAL_INVALIDATE_SUPPORTED 0x10
#define NDK_ADAPTER_FLAG_CQ_RESIZE_SUPPORTED 0x100
#define NDK_ADAPTER_FLAG_LOOPBACK_CONNECTIONS_SUPPORTED 0x10000

#define NDK_CQ_NOTIFY_ERRORS 0
#define NDK_CQ_NOTIFY_ANY 1
#define NDK_CQ_NOTIFY_SOLICITED 2

/* Remote write includes local write, here and below. */
#define NDK_MR_FLAG_ALLOW_LOCAL_READ 0x0
#define NDK_MR_FLAG_ALLOW_LOCAL_WRITE 0x1
#define NDK_MR_FLAG_ALLOW_REMOTE_READ 0x2
#define NDK_MR_FLAG_ALLOW_REMOTE_WRITE 0x5
#define NDK_MR_FLAG_RDMA_READ_SINK 0x8

#define NDK_OP_FLAG_SILENT_SUCCESS 0x1
#define NDK_OP_FLAG_READ_FENCE 0x2
#define NDK_OP_FLAG_SEND_AND_SOLICIT_EVENT 0x4
#define NDK_OP_FLAG_ALLOW_REMOTE_READ 0x8
#define NDK_OP_FLAG_ALLOW_LOCAL_WRITE 0x10
#define NDK_OP_FLAG_ALLOW_REMOTE_WRITE 0x30
#define NDK_OP_FLAG_INLINE 0x40
#define NDK_OP_FLAG_RDMA_READ_SINK 0x80
#define NDK_OP_FLAG_RDMA_READ_LOCAL_INVALIDATE 0x100
#define NDK_OP_FLAG_DEFER 0x200

/* These three are <ndkinfo.h>'s, which may have been included. */
#ifndef _NDKINFO_H_
#define _NDKINFO_H_
typedef struct {
  USHORT Major, Minor;
} NDK_VERSION;

typedef enum _NDK_RDMA_TECHNOLOGY {
  NdkUndefined,
  NdkiWarp,
  NdkInfiniBand,
  NdkRoCE,
  NdkRoCEv2,
  NdkMaxTechnology
} NDK_RDMA_TECHNOLOGY;

typedef struct _NDK_ADAPTER_INFO {
  NDK_VERSION Version;
  UINT32 VendorId, DeviceId;
  SIZE_T MaxRegistrationSize, MaxWindowSize;
  ULONG FRMRPageCount;
  ULONG MaxInitiatorRequestSge, MaxReceiveRequestSge, MaxReadRequestSge;
  ULONG MaxTransferLength, MaxInlineDataSize;
  ULONG MaxInboundReadLimit, MaxOutboundReadLimit;
  ULONG MaxReceiveQueueDepth, MaxInitiatorQueueDepth, MaxSrqDepth, MaxCqDepth;
  ULONG LargeRequestThreshold;
  ULONG MaxCallerData, MaxCalleeData;
  ULONG AdapterFlags;
  NDK_RDMA_TECHNOLOGY RdmaTechnology; /* Older kits lack it, and so does MinGW. */
} NDK_ADAPTER_INFO;
#endif

typedef enum _NDK_OBJECT_TYPE {
  NdkObjectTypeUndefined,
  NdkObjectTypeAdapter,
  NdkObjectTypeQp,
  NdkObjectTypeCq,
  NdkObjectTypeMr,
  NdkObjectTypeMw,
  NdkObjectTypePd,
  NdkObjectTypeSharedEndpoint,
  NdkObjectTypeConnector,
  NdkObjectTypeListener,
  NdkObjectTypeSrq,
  NdkObjectTypeMax
} NDK_OBJECT_TYPE;

typedef struct _NDK_OBJECT_HEADER_RESERVED_BLOCK {
  PVOID rf[4];
} NDK_OBJECT_HEADER_RESERVED_BLOCK;

typedef struct _NDK_OBJECT_HEADER {
  NDK_VERSION Version;
  NDK_OBJECT_TYPE ObjectType;
  NDK_OBJECT_HEADER_RESERVED_BLOCK NdkReserved;
} NDK_OBJECT_HEADER;

typedef enum _NDK_OPERATION_TYPE {
  NdkOperationTypeReceive = 0x1,
  NdkOperationTypeSend = 0x2,
  NdkOperationTypeFastRegister = 0x4,
  NdkOperationTypeBind = 0x8,
  NdkOperationTypeInvalidate = 0x10,
  NdkOperationTypeRead = 0x20,
  NdkOperationTypeWrite = 0x40,
  NdkOperationTypeReceiveAndInvalidate = 0x8001
} NDK_OPERATION_TYPE;

/* The count of bytes is for receives. */
typedef struct _NDK_RESULT {
  NTSTATUS Status;
  ULONG BytesTransferred;
  PVOID QPContext, RequestContext;
} NDK_RESULT;

typedef struct _NDK_RESULT_EX {
  NTSTATUS Status;
  ULONG BytesTransferred;
  PVOID QPContext, RequestContext;
  NDK_OPERATION_TYPE Type;
  ULONG_PTR TypeSpecificCompletionOutput; /* The token that the sender invalidated. */
} NDK_RESULT_EX;

typedef PHYSICAL_ADDRESS NDK_LOGICAL_ADDRESS;

typedef struct _NDK_LOGICAL_ADDRESS_MAPPING {
  PVOID AdapterContext;
  ULONG AdapterPageCount;
  NDK_LOGICAL_ADDRESS AdapterPageArray[1];
} NDK_LOGICAL_ADDRESS_MAPPING;

typedef struct _NDK_SGE {
  union {
    PVOID VirtualAddress;
    NDK_LOGICAL_ADDRESS LogicalAddress; /* With the privileged token. */
  };
  ULONG Length;
  UINT32 MemoryRegionToken;
} NDK_SGE;

typedef struct _NDK_EXTENSION_INTERFACE {
  const void* Dispatch;
} NDK_EXTENSION_INTERFACE;

typedef struct _NDK_ADAPTER NDK_ADAPTER;
typedef struct _NDK_CONNECTOR NDK_CONNECTOR;
typedef struct _NDK_CQ NDK_CQ;
typedef struct _NDK_LISTENER NDK_LISTENER;
typedef struct _NDK_MR NDK_MR;
typedef struct _NDK_MW NDK_MW;
typedef struct _NDK_PD NDK_PD;
typedef struct _NDK_QP NDK_QP;
typedef struct _NDK_SHARED_ENDPOINT NDK_SHARED_ENDPOINT;
typedef struct _NDK_SRQ NDK_SRQ;

/* What the consumer supplies. */
typedef void (*NDK_FN_CLOSE_COMPLETION)(PVOID context);
typedef void (*NDK_FN_REQUEST_COMPLETION)(PVOID context, NTSTATUS status);
typedef void (*NDK_FN_CREATE_COMPLETION)(PVOID context, NTSTATUS status,
                                         NDK_OBJECT_HEADER* created);
typedef void (*NDK_FN_CQ_NOTIFICATION_CALLBACK)(PVOID context, NTSTATUS status);
typedef void (*NDK_FN_SRQ_NOTIFICATION_CALLBACK)(PVOID context, NTSTATUS status);
typedef void (*NDK_FN_CONNECT_EVENT_CALLBACK)(PVOID context, NDK_CONNECTOR* request);
typedef void (*NDK_FN_DISCONNECT_EVENT_CALLBACK)(PVOID context);

/* A close pends until the objects that were made from this one are closed too. */
typedef NTSTATUS (*NDK_FN_CLOSE_OBJECT)(NDK_OBJECT_HEADER* object, NDK_FN_CLOSE_COMPLETION done,
                                        PVOID context);
typedef NTSTATUS (*NDK_FN_QUERY_EXTENSION_INTERFACE)(NDK_OBJECT_HEADER* object, GUID* id,
                                                     NDK_VERSION version,
                                                     NDK_EXTENSION_INTERFACE* extension);

/* Completion queues. */
typedef NTSTATUS (*NDK_FN_RESIZE_CQ)(NDK_CQ* cq, ULONG depth, NDK_FN_REQUEST_COMPLETION done,
                                     PVOID context);
typedef void (*NDK_FN_ARM_CQ)(NDK_CQ* cq, ULONG type);
typedef ULONG (*NDK_FN_GET_CQ_RESULTS)(NDK_CQ* cq, NDK_RESULT results[], ULONG room);
typedef NTSTATUS (*NDK_FN_CONTROL_CQ_INTERRUPT_MODERATION)(NDK_CQ* cq, ULONG interval, ULONG count);
typedef ULONG (*NDK_FN_GET_CQ_RESULTS_EX)(NDK_CQ* cq, NDK_RESULT_EX results[], ULONG room);

typedef struct _NDK_CQ_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkCloseCq;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_RESIZE_CQ NdkResizeCq;
  NDK_FN_ARM_CQ NdkArmCq;
  NDK_FN_GET_CQ_RESULTS NdkGetCqResults;
  NDK_FN_CONTROL_CQ_INTERRUPT_MODERATION NdkControlCqInterruptModeration;
  NDK_FN_GET_CQ_RESULTS_EX NdkGetCqResultsEx;
} NDK_CQ_DISPATCH;

struct _NDK_CQ {
  NDK_OBJECT_HEADER Header;
  const NDK_CQ_DISPATCH* Dispatch;
};

/* Memory regions. A chain of MDLs must be virtually contiguous. */
typedef NTSTATUS (*NDK_FN_REGISTER_MR)(NDK_MR* mr, MDL* mdl, SIZE_T bytes, ULONG flags,
                                       NDK_FN_REQUEST_COMPLETION done, PVOID context);
typedef NTSTATUS (*NDK_FN_DEREGISTER_MR)(NDK_MR* mr, NDK_FN_REQUEST_COMPLETION done, PVOID context);
typedef NTSTATUS (*NDK_FN_INITIALIZE_FAST_REGISTER_MR)(NDK_MR* mr, ULONG most_pages,
                                                       BOOLEAN remote_access,
                                                       NDK_FN_REQUEST_COMPLETION done,
                                                       PVOID context);
typedef UINT32 (*NDK_FN_GET_REMOTE_TOKEN_FROM_MR)(NDK_MR* mr);
typedef UINT32 (*NDK_FN_GET_LOCAL_TOKEN_FROM_MR)(NDK_MR* mr);

typedef struct _NDK_MR_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkCloseMr;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_REGISTER_MR NdkRegisterMr;
  NDK_FN_DEREGISTER_MR NdkDeregisterMr;
  NDK_FN_INITIALIZE_FAST_REGISTER_MR NdkInitializeFastRegisterMr;
  NDK_FN_GET_REMOTE_TOKEN_FROM_MR NdkGetRemoteTokenFromMr;
  NDK_FN_GET_LOCAL_TOKEN_FROM_MR NdkGetLocalTokenFromMr;
} NDK_MR_DISPATCH;

struct _NDK_MR {
  NDK_OBJECT_HEADER Header;
  const NDK_MR_DISPATCH* Dispatch;
};

/* Memory windows. */
typedef UINT32 (*NDK_FN_GET_REMOTE_TOKEN_FROM_MW)(NDK_MW* mw);

typedef struct _NDK_MW_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkCloseMw;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_GET_REMOTE_TOKEN_FROM_MW NdkGetRemoteTokenFromMw;
} NDK_MW_DISPATCH;

struct _NDK_MW {
  NDK_OBJECT_HEADER Header;
  const NDK_MW_DISPATCH* Dispatch;
};

/* Shared receive queues. */
typedef NTSTATUS (*NDK_FN_MODIFY_SRQ)(NDK_SRQ* srq, ULONG depth, ULONG threshold,
                                      NDK_FN_REQUEST_COMPLETION done, PVOID context);
typedef NTSTATUS (*NDK_FN_SRQ_RECEIVE)(NDK_SRQ* srq, PVOID request, const NDK_SGE* sges,
                                       ULONG count);

typedef struct _NDK_SRQ_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkCloseSrq;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_MODIFY_SRQ NdkModifySrq;
  NDK_FN_SRQ_RECEIVE NdkSrqReceive;
} NDK_SRQ_DISPATCH;

struct _NDK_SRQ {
  NDK_OBJECT_HEADER Header;
  const NDK_SRQ_DISPATCH* Dispatch;
};

/* Queue pairs. `request` comes back in the result. */
typedef void (*NDK_FN_FLUSH)(NDK_QP* qp);
typedef NTSTATUS (*NDK_FN_SEND)(NDK_QP* qp, PVOID request, const NDK_SGE* sges, ULONG count,
                                ULONG flags);
typedef NTSTATUS (*NDK_FN_RECEIVE)(NDK_QP* qp, PVOID request, const NDK_SGE* sges, ULONG count);
typedef NTSTATUS (*NDK_FN_BIND)(NDK_QP* qp, PVOID request, NDK_MR* mr, NDK_MW* mw, PVOID address,
                                SIZE_T bytes, ULONG flags);
typedef NTSTATUS (*NDK_FN_FAST_REGISTER)(NDK_QP* qp, PVOID request, NDK_MR* mr, ULONG page_count,
                                         const NDK_LOGICAL_ADDRESS* pages, ULONG first_byte_offset,
                                         SIZE_T bytes, PVOID address, ULONG flags);
typedef NTSTATUS (*NDK_FN_INVALIDATE)(NDK_QP* qp, PVOID request, NDK_OBJECT_HEADER* mr_or_mw,
                                      ULONG flags);
typedef NTSTATUS (*NDK_FN_READ)(NDK_QP* qp, PVOID request, const NDK_SGE* sges, ULONG count,
                                UINT64 address, UINT32 token, ULONG flags);
typedef NTSTATUS (*NDK_FN_WRITE)(NDK_QP* qp, PVOID request, const NDK_SGE* sges, ULONG count,
                                 UINT64 address, UINT32 token, ULONG flags);
typedef NTSTATUS (*NDK_FN_SEND_AND_INVALIDATE)(NDK_QP* qp, PVOID request, const NDK_SGE* sges,
                                               ULONG count, ULONG flags, UINT32 token);

typedef struct _NDK_QP_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkCloseQp;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_FLUSH NdkFlush;
  NDK_FN_SEND NdkSend;
  NDK_FN_RECEIVE NdkReceive;
  NDK_FN_BIND NdkBind;
  NDK_FN_FAST_REGISTER NdkFastRegister;
  NDK_FN_INVALIDATE NdkInvalidate;
  NDK_FN_READ NdkRead;
  NDK_FN_WRITE NdkWrite;
  NDK_FN_SEND_AND_INVALIDATE NdkSendAndInvalidate;
} NDK_QP_DISPATCH;

struct _NDK_QP {
  NDK_OBJECT_HEADER Header;
  const NDK_QP_DISPATCH* Dispatch;
};

/* Protection domains. */
typedef NTSTATUS (*NDK_FN_CREATE_MR)(NDK_PD* pd, BOOLEAN fast_register,
                                     NDK_FN_CREATE_COMPLETION done, PVOID context, NDK_MR** mr);
typedef NTSTATUS (*NDK_FN_CREATE_MW)(NDK_PD* pd, NDK_FN_CREATE_COMPLETION done, PVOID context,
                                     NDK_MW** mw);
typedef NTSTATUS (*NDK_FN_CREATE_SRQ)(NDK_PD* pd, ULONG depth, ULONG max_sges, ULONG threshold,
                                      NDK_FN_SRQ_NOTIFICATION_CALLBACK notify, PVOID notify_context,
                                      GROUP_AFFINITY* affinity, NDK_FN_CREATE_COMPLETION done,
                                      PVOID context, NDK_SRQ** srq);
typedef NTSTATUS (*NDK_FN_CREATE_QP)(NDK_PD* pd, NDK_CQ* receive_cq, NDK_CQ* initiator_cq,
                                     PVOID qp_context, ULONG receive_depth, ULONG initiator_depth,
                                     ULONG max_receive_sges, ULONG max_initiator_sges,
                                     ULONG inline_bytes, NDK_FN_CREATE_COMPLETION done,
                                     PVOID context, NDK_QP** qp);
typedef NTSTATUS (*NDK_FN_CREATE_QP_WITH_SRQ)(NDK_PD* pd, NDK_CQ* receive_cq, NDK_CQ* initiator_cq,
                                              NDK_SRQ* srq, PVOID qp_context, ULONG initiator_depth,
                                              ULONG max_initiator_sges, ULONG inline_bytes,
                                              NDK_FN_CREATE_COMPLETION done, PVOID context,
                                              NDK_QP** qp);
typedef void (*NDK_FN_GET_PRIVILEGED_MEMORY_REGION_TOKEN)(NDK_PD* pd, UINT32* token);

typedef struct _NDK_PD_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkClosePd;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_CREATE_MR NdkCreateMr;
  NDK_FN_CREATE_MW NdkCreateMw;
  NDK_FN_CREATE_SRQ NdkCreateSrq;
  NDK_FN_CREATE_QP NdkCreateQp;
  NDK_FN_CREATE_QP_WITH_SRQ NdkCreateQpWithSrq;
  NDK_FN_GET_PRIVILEGED_MEMORY_REGION_TOKEN NdkGetPrivilegedMemoryRegionToken;
} NDK_PD_DISPATCH;

struct _NDK_PD {
  NDK_OBJECT_HEADER Header;
  const NDK_PD_DISPATCH* Dispatch;
};

/* A local address and port that several connectors call from. */
typedef NTSTATUS (*NDK_FN_GET_SHARED_ENDPOINT_LOCAL_ADDRESS)(NDK_SHARED_ENDPOINT* endpoint,
                                                             PSOCKADDR address,
                                                             ULONG* address_bytes);

typedef struct _NDK_SHARED_ENDPOINT_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkCloseSharedEndpoint;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_GET_SHARED_ENDPOINT_LOCAL_ADDRESS NdkGetLocalAddress;
} NDK_SHARED_ENDPOINT_DISPATCH;

struct _NDK_SHARED_ENDPOINT {
  NDK_OBJECT_HEADER Header;
  const NDK_SHARED_ENDPOINT_DISPATCH* Dispatch;
};

/* Connectors. A connect completes on the reply, and must then be completed or rejected. */
typedef NTSTATUS (*NDK_FN_CONNECT)(NDK_CONNECTOR* connector, NDK_QP* qp, PSOCKADDR source,
                                   ULONG source_bytes, PSOCKADDR peer, ULONG peer_bytes,
                                   ULONG inbound_read_limit, ULONG outbound_read_limit, PVOID data,
                                   ULONG data_bytes, NDK_FN_REQUEST_COMPLETION done, PVOID context);
typedef NTSTATUS (*NDK_FN_CONNECT_WITH_SHARED_ENDPOINT)(
    NDK_CONNECTOR* connector, NDK_QP* qp, NDK_SHARED_ENDPOINT* source, PSOCKADDR peer,
    ULONG peer_bytes, ULONG inbound_read_limit, ULONG outbound_read_limit, PVOID data,
    ULONG data_bytes, NDK_FN_REQUEST_COMPLETION done, PVOID context);
typedef NTSTATUS (*NDK_FN_COMPLETE_CONNECT)(NDK_CONNECTOR* connector,
                                            NDK_FN_DISCONNECT_EVENT_CALLBACK on_disconnect,
                                            PVOID disconnect_context,
                                            NDK_FN_REQUEST_COMPLETION done, PVOID context);
typedef NTSTATUS (*NDK_FN_ACCEPT)(NDK_CONNECTOR* connector, NDK_QP* qp, ULONG inbound_read_limit,
                                  ULONG outbound_read_limit, PVOID data, ULONG data_bytes,
                                  NDK_FN_DISCONNECT_EVENT_CALLBACK on_disconnect,
                                  PVOID disconnect_context, NDK_FN_REQUEST_COMPLETION done,
                                  PVOID context);
typedef NTSTATUS (*NDK_FN_REJECT)(NDK_CONNECTOR* connector, PVOID data, ULONG data_bytes);
typedef NTSTATUS (*NDK_FN_GET_CONNECTION_DATA)(NDK_CONNECTOR* connector, ULONG* inbound_read_limit,
                                               ULONG* outbound_read_limit, PVOID data,
                                               ULONG* data_bytes);
typedef NTSTATUS (*NDK_FN_GET_LOCAL_ADDRESS)(NDK_CONNECTOR* connector, PSOCKADDR address,
                                             ULONG* address_bytes);
typedef NTSTATUS (*NDK_FN_GET_PEER_ADDRESS)(NDK_CONNECTOR* connector, PSOCKADDR address,
                                            ULONG* address_bytes);
typedef NTSTATUS (*NDK_FN_DISCONNECT)(NDK_CONNECTOR* connector, NDK_FN_REQUEST_COMPLETION done,
                                      PVOID context);

typedef struct _NDK_CONNECTOR_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkCloseConnector;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_CONNECT NdkConnect;
  NDK_FN_CONNECT_WITH_SHARED_ENDPOINT NdkConnectWithSharedEndpoint;
  NDK_FN_COMPLETE_CONNECT NdkCompleteConnect;
  NDK_FN_ACCEPT NdkAccept;
  NDK_FN_REJECT NdkReject;
  NDK_FN_GET_CONNECTION_DATA NdkGetConnectionData;
  NDK_FN_GET_LOCAL_ADDRESS NdkGetLocalAddress;
  NDK_FN_GET_PEER_ADDRESS NdkGetPeerAddress;
  NDK_FN_DISCONNECT NdkDisconnect;
} NDK_CONNECTOR_DISPATCH;

struct _NDK_CONNECTOR {
  NDK_OBJECT_HEADER Header;
  const NDK_CONNECTOR_DISPATCH* Dispatch;
};

/* Listeners. */
typedef NTSTATUS (*NDK_FN_LISTEN)(NDK_LISTENER* listener, PSOCKADDR address, ULONG address_bytes,
                                  NDK_FN_REQUEST_COMPLETION done, PVOID context);
typedef NTSTATUS (*NDK_FN_GET_LISTENER_LOCAL_ADDRESS)(NDK_LISTENER* listener, PSOCKADDR address,
                                                      ULONG* address_bytes);
typedef void (*NDK_FN_CONTROL_CONNECT_EVENTS)(NDK_LISTENER* listener, BOOLEAN pause);

typedef struct _NDK_LISTENER_DISPATCH {
  NDK_FN_CLOSE_OBJECT NdkCloseListener;
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_LISTEN NdkListen;
  NDK_FN_GET_LISTENER_LOCAL_ADDRESS NdkGetLocalAddress;
  NDK_FN_CONTROL_CONNECT_EVENTS NdkControlConnectEvents;
} NDK_LISTENER_DISPATCH;

struct _NDK_LISTENER {
  NDK_OBJECT_HEADER Header;
  const NDK_LISTENER_DISPATCH* Dispatch;
};

/* Adapters. A LAM lists the pages of an MDL as the adapter addresses them. */
typedef NTSTATUS (*NDK_FN_QUERY_ADAPTER_INFO)(NDK_ADAPTER* adapter, NDK_ADAPTER_INFO* info,
                                              ULONG* info_bytes);
typedef NTSTATUS (*NDK_FN_CREATE_CQ)(NDK_ADAPTER* adapter, ULONG depth,
                                     NDK_FN_CQ_NOTIFICATION_CALLBACK notify, PVOID notify_context,
                                     GROUP_AFFINITY* affinity, NDK_FN_CREATE_COMPLETION done,
                                     PVOID context, NDK_CQ** cq);
typedef NTSTATUS (*NDK_FN_CREATE_PD)(NDK_ADAPTER* adapter, NDK_FN_CREATE_COMPLETION done,
                                     PVOID context, NDK_PD** pd);
typedef NTSTATUS (*NDK_FN_CREATE_SHARED_ENDPOINT)(NDK_ADAPTER* adapter, PSOCKADDR address,
                                                  ULONG address_bytes,
                                                  NDK_FN_CREATE_COMPLETION done, PVOID context,
                                                  NDK_SHARED_ENDPOINT** endpoint);
typedef NTSTATUS (*NDK_FN_CREATE_CONNECTOR)(NDK_ADAPTER* adapter, NDK_FN_CREATE_COMPLETION done,
                                            PVOID context, NDK_CONNECTOR** connector);
typedef NTSTATUS (*NDK_FN_CREATE_LISTENER)(NDK_ADAPTER* adapter,
                                           NDK_FN_CONNECT_EVENT_CALLBACK on_request,
                                           PVOID request_context, NDK_FN_CREATE_COMPLETION done,
                                           PVOID context, NDK_LISTENER** listener);
typedef NTSTATUS (*NDK_FN_BUILD_LAM)(NDK_ADAPTER* adapter, MDL* mdl, SIZE_T bytes,
                                     NDK_FN_REQUEST_COMPLETION done, PVOID context,
                                     NDK_LOGICAL_ADDRESS_MAPPING* lam, ULONG* lam_bytes,
                                     ULONG* first_byte_offset);
typedef void (*NDK_FN_RELEASE_LAM)(NDK_ADAPTER* adapter, NDK_LOGICAL_ADDRESS_MAPPING* lam);

typedef struct _NDK_ADAPTER_DISPATCH {
  NDK_FN_QUERY_EXTENSION_INTERFACE NdkQueryExtension;
  NDK_FN_QUERY_ADAPTER_INFO NdkQueryAdapterInfo;
  NDK_FN_CREATE_CQ NdkCreateCq;
  NDK_FN_CREATE_PD NdkCreatePd;
  NDK_FN_CREATE_SHARED_ENDPOINT NdkCreateSharedEndpoint;
  NDK_FN_CREATE_CONNECTOR NdkCreateConnector;
  NDK_FN_CREATE_LISTENER NdkCreateListener;
  NDK_FN_BUILD_LAM NdkBuildLAM;
  NDK_FN_RELEASE_LAM NdkReleaseLAM;
} NDK_ADAPTER_DISPATCH;

struct _NDK_ADAPTER {
  NDK_OBJECT_HEADER Header;
  const NDK_ADAPTER_DISPATCH* Dispatch;
};

#endif
