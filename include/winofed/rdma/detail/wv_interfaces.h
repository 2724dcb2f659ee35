/* The fourteen interfaces. Include <rdma/winverbs.h>, not this. */
#ifndef ANYVERBS_WINOFED_RDMA_DETAIL_WV_INTERFACES_H
#define ANYVERBS_WINOFED_RDMA_DETAIL_WV_INTERFACES_H

#include "wv_queues.h"
/* After Winsock's headers. */
#include <unknwn.h>

/* clang-format off */

/* A table in C lists the methods of its bases again, which a class in C++ inherits. */
#if defined(__cplusplus) && !defined(CINTERFACE)
#define ANYVERBS_WV_INHERITED(methods)
#else
#define ANYVERBS_WV_INHERITED(methods) methods
#endif

#ifdef __cplusplus
#define ANYVERBS_WV_LINKAGE extern "C"
#else
#define ANYVERBS_WV_LINKAGE
#endif

#define ANYVERBS_WV_IID(name, first, second, third, ...) \
  ANYVERBS_WV_LINKAGE const GUID DECLSPEC_SELECTANY IID_##name = { \
      first, second, third, {__VA_ARGS__}}

#define ANYVERBS_WV_UNKNOWN \
  STDMETHOD(QueryInterface)(THIS_ REFIID iid, void** object) PURE; \
  STDMETHOD_(ULONG, AddRef)(THIS) PURE; \
  STDMETHOD_(ULONG, Release)(THIS) PURE;

#define ANYVERBS_WV_OVERLAPPED \
  STDMETHOD(CancelOverlappedRequests)(THIS) PURE; \
  STDMETHOD(GetOverlappedResult)(THIS_ OVERLAPPED* overlapped, DWORD* bytes, BOOL wait) PURE;

#define ANYVERBS_WV_QUEUE_PAIR \
  STDMETHOD(Query)(THIS_ WV_QP_ATTRIBUTES* attributes) PURE; \
  STDMETHOD(Modify)(THIS_ WV_QP_ATTRIBUTES* attributes, DWORD options, \
      OVERLAPPED* overlapped) PURE; \
  STDMETHOD(PostReceive)(THIS_ UINT64 id, WV_SGE* segments, SIZE_T count) PURE; \
  STDMETHOD(PostSend)(THIS_ WV_SEND_REQUEST* requests, WV_SEND_REQUEST** failed) PURE;

#define ANYVERBS_WV_ENDPOINT \
  STDMETHOD(Modify)(THIS_ DWORD option, const VOID* value, SIZE_T bytes) PURE; \
  STDMETHOD(BindAddress)(THIS_ SOCKADDR* address) PURE; \
  STDMETHOD(Listen)(THIS_ SIZE_T backlog) PURE; \
  STDMETHOD(Reject)(THIS_ const VOID* data, SIZE_T bytes) PURE;

/* NOLINTBEGIN(misc-definitions-in-headers): the linker keeps one copy of each id. */
#undef INTERFACE

/*
 * An object with calls that take an OVERLAPPED. Such a call fails at once, or gives WV_IO_PENDING
 * and later sets the event and sends the packet. Given a null OVERLAPPED, it waits.
 */
ANYVERBS_WV_IID(IWVOverlapped, 0x64687592, 0xAA67, 0x4B55,
                0xBC, 0x4B, 0xE1, 0x89, 0xBD, 0xD2, 0xFC, 0x4F);
#define INTERFACE IWVOverlapped
DECLARE_INTERFACE_(IWVOverlapped, IUnknown) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN)
  ANYVERBS_WV_OVERLAPPED
};
#undef INTERFACE

/* Peek counts the completions that wait, and BatchNotify ends once there are so many. */
ANYVERBS_WV_IID(IWVCompletionQueue, 0xA5F6A8DE, 0x18A6, 0x4086,
                0xAA, 0x93, 0x7B, 0x66, 0x60, 0x7A, 0x29, 0x0A);
#define INTERFACE IWVCompletionQueue
DECLARE_INTERFACE_(IWVCompletionQueue, IWVOverlapped) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED)
  STDMETHOD(Resize)(THIS_ SIZE_T* entries) PURE;
  STDMETHOD(Peek)(THIS_ SIZE_T* waiting) PURE;
  STDMETHOD(Notify)(THIS_ WV_CQ_NOTIFY_TYPE type, OVERLAPPED* overlapped) PURE;
  STDMETHOD(BatchNotify)(THIS_ SIZE_T at_least, OVERLAPPED* overlapped) PURE;
  STDMETHOD_(SIZE_T, Poll)(THIS_ WV_COMPLETION completions[], SIZE_T capacity) PURE;
};
#undef INTERFACE

/* Opens part of a region to peers, once a queue pair has bound it. */
ANYVERBS_WV_IID(IWVMemoryWindow, 0xE8AE206F, 0xB31F, 0x4709,
                0x8D, 0xC9, 0x6E, 0x87, 0x62, 0x5F, 0x93, 0xFC);
#define INTERFACE IWVMemoryWindow
DECLARE_INTERFACE_(IWVMemoryWindow, IUnknown) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN)
};
#undef INTERFACE

/* Keeps an AhKey valid. */
ANYVERBS_WV_IID(IWVAddressHandle, 0x95903FDE, 0xFDAC, 0x4007,
                0x92, 0xB7, 0xE0, 0x12, 0x86, 0xCD, 0x36, 0xE8);
#define INTERFACE IWVAddressHandle
DECLARE_INTERFACE_(IWVAddressHandle, IUnknown) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN)
};
#undef INTERFACE

/* Receives that several queue pairs draw on. Notify ends when fewer than `limit` are left. */
ANYVERBS_WV_IID(IWVSharedReceiveQueue, 0xB2BF30E4, 0x8C2E, 0x4659,
                0xAC, 0x7A, 0x4C, 0x5E, 0x0D, 0x2C, 0x71, 0x14);
#define INTERFACE IWVSharedReceiveQueue
DECLARE_INTERFACE_(IWVSharedReceiveQueue, IWVOverlapped) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED)
  STDMETHOD(Query)(THIS_ SIZE_T* depth, SIZE_T* most_segments, SIZE_T* limit) PURE;
  STDMETHOD(Modify)(THIS_ SIZE_T depth, SIZE_T limit) PURE;
  STDMETHOD(PostReceive)(THIS_ UINT64 id, WV_SGE* segments, SIZE_T count) PURE;
  STDMETHOD(Notify)(THIS_ OVERLAPPED* overlapped) PURE;
};
#undef INTERFACE

/* What both kinds of queue pair have. */
ANYVERBS_WV_IID(IWVQueuePair, 0x35C64226, 0x6A1F, 0x4C8D,
                0x94, 0x65, 0xC6, 0xFE, 0xE8, 0x05, 0x3C, 0xDD);
#define INTERFACE IWVQueuePair
DECLARE_INTERFACE_(IWVQueuePair, IWVOverlapped) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED)
  ANYVERBS_WV_QUEUE_PAIR
};
#undef INTERFACE

/* RC or UC. */
ANYVERBS_WV_IID(IWVConnectQueuePair, 0xDF905570, 0xAEEB, 0x4114,
                0xB3, 0x0E, 0x4D, 0xC3, 0xEB, 0x5A, 0x9A, 0xD6);
#define INTERFACE IWVConnectQueuePair
DECLARE_INTERFACE_(IWVConnectQueuePair, IWVQueuePair) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED ANYVERBS_WV_QUEUE_PAIR)
  STDMETHOD(Send)(THIS_ UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags,
      NET32 immediate) PURE;
  STDMETHOD(Read)(THIS_ UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags, NET64 address,
      NET32 rkey) PURE;
  STDMETHOD(Write)(THIS_ UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags, NET32 immediate,
      NET64 address, NET32 rkey) PURE;
  STDMETHOD(CompareExchange)(THIS_ UINT64 id, WV_SGE* old_value, DWORD flags, NET64 compare,
      NET64 exchange, NET64 address, NET32 rkey) PURE;
  STDMETHOD(FetchAdd)(THIS_ UINT64 id, WV_SGE* old_value, DWORD flags, NET64 addend,
      NET64 address, NET32 rkey) PURE;
  STDMETHOD(BindMemoryWindow)(THIS_ IWVMemoryWindow* window, UINT64 id, UINT32 lkey, DWORD access,
      DWORD flags, const VOID* buffer, SIZE_T bytes, NET32* rkey) PURE;
};
#undef INTERFACE

/* UD. The first 40 bytes of each receive are for the routing header. */
ANYVERBS_WV_IID(IWVDatagramQueuePair, 0x3BA2F15E, 0xD961, 0x4DF8,
                0x8F, 0xC2, 0x60, 0x43, 0xA6, 0xD6, 0x78, 0x26);
#define INTERFACE IWVDatagramQueuePair
DECLARE_INTERFACE_(IWVDatagramQueuePair, IWVQueuePair) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED ANYVERBS_WV_QUEUE_PAIR)
  STDMETHOD(Send)(THIS_ UINT64 id, ULONG_PTR address_key, WV_SGE* segment, DWORD flags, NET32 qpn,
      NET32 qkey) PURE;
  STDMETHOD(SendMessage)(THIS_ WV_SEND_DATAGRAM* message) PURE;
  STDMETHOD(AttachMulticast)(THIS_ WV_GID* group, NET16 lid, OVERLAPPED* overlapped) PURE;
  STDMETHOD(DetachMulticast)(THIS_ WV_GID* group, NET16 lid, OVERLAPPED* overlapped) PURE;
};
#undef INTERFACE

/* A region has no object: its Lkey names it. */
ANYVERBS_WV_IID(IWVProtectionDomain, 0xE3657ABE, 0x8C4E, 0x4994,
                0xBE, 0x32, 0x45, 0xB4, 0x9B, 0xAE, 0x95, 0xE4);
#define INTERFACE IWVProtectionDomain
DECLARE_INTERFACE_(IWVProtectionDomain, IWVOverlapped) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED)
  STDMETHOD(CreateSharedReceiveQueue)(THIS_ SIZE_T depth, SIZE_T most_segments, SIZE_T limit,
      IWVSharedReceiveQueue** queue) PURE;
  STDMETHOD(CreateConnectQueuePair)(THIS_ WV_QP_CREATE* shape, IWVConnectQueuePair** pair) PURE;
  STDMETHOD(CreateDatagramQueuePair)(THIS_ WV_QP_CREATE* shape, IWVDatagramQueuePair** pair) PURE;
  STDMETHOD(RegisterMemory)(THIS_ const VOID* buffer, SIZE_T bytes, DWORD access,
      OVERLAPPED* overlapped, WV_MEMORY_KEYS* keys) PURE;
  STDMETHOD(DeregisterMemory)(THIS_ UINT32 lkey, OVERLAPPED* overlapped) PURE;
  STDMETHOD(AllocateMemoryWindow)(THIS_ IWVMemoryWindow** window) PURE;
  STDMETHOD(CreateAddressHandle)(THIS_ WV_ADDRESS_VECTOR* vector, IWVAddressHandle** handle,
      ULONG_PTR* address_key) PURE;
};
#undef INTERFACE

/* What both kinds of endpoint have. */
ANYVERBS_WV_IID(IWVEndpoint, 0xEB2FBD8E, 0xB9B6, 0x4B24,
                0x9A, 0x5E, 0x94, 0xC2, 0x6A, 0xE2, 0x65, 0xF0);
#define INTERFACE IWVEndpoint
DECLARE_INTERFACE_(IWVEndpoint, IWVOverlapped) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED)
  ANYVERBS_WV_ENDPOINT
};
#undef INTERFACE

/*
 * GetRequest gives a listener's next request to a fresh endpoint. Connect ends with the peer's
 * reply, and then this side too calls Accept, or Reject.
 */
ANYVERBS_WV_IID(IWVConnectEndpoint, 0x8FDA0EE7, 0xE7F7, 0x48CC,
                0x83, 0xD3, 0x17, 0xE9, 0xC8, 0x71, 0xFE, 0xA3);
#define INTERFACE IWVConnectEndpoint
DECLARE_INTERFACE_(IWVConnectEndpoint, IWVEndpoint) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED ANYVERBS_WV_ENDPOINT)
  STDMETHOD(GetRequest)(THIS_ IWVConnectEndpoint* taker, OVERLAPPED* overlapped) PURE;
  STDMETHOD(Connect)(THIS_ IWVConnectQueuePair* pair, const SOCKADDR* peer,
      WV_CONNECT_PARAM* offer, OVERLAPPED* overlapped) PURE;
  STDMETHOD(Accept)(THIS_ IWVConnectQueuePair* pair, WV_CONNECT_PARAM* offer,
      OVERLAPPED* overlapped) PURE;
  STDMETHOD(Disconnect)(THIS_ OVERLAPPED* overlapped) PURE;
  STDMETHOD(NotifyDisconnect)(THIS_ OVERLAPPED* overlapped) PURE;
  STDMETHOD(Query)(THIS_ WV_CONNECT_ATTRIBUTES* attributes) PURE;
};
#undef INTERFACE

/* After Lookup or JoinMulticast, Query says where to send. */
ANYVERBS_WV_IID(IWVDatagramEndpoint, 0x1D879DE6, 0xF2AF, 0x4A8A,
                0x88, 0x93, 0x52, 0xE0, 0xAB, 0x86, 0x81, 0x30);
#define INTERFACE IWVDatagramEndpoint
DECLARE_INTERFACE_(IWVDatagramEndpoint, IWVEndpoint) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED ANYVERBS_WV_ENDPOINT)
  STDMETHOD(GetRequest)(THIS_ IWVDatagramEndpoint* taker, OVERLAPPED* overlapped) PURE;
  STDMETHOD(Lookup)(THIS_ const SOCKADDR* peer, const VOID* data, SIZE_T bytes,
      OVERLAPPED* overlapped) PURE;
  STDMETHOD(Accept)(THIS_ WV_DATAGRAM_PARAM* answer, OVERLAPPED* overlapped) PURE;
  STDMETHOD(JoinMulticast)(THIS_ const SOCKADDR* group, OVERLAPPED* overlapped) PURE;
  STDMETHOD(LeaveMulticast)(THIS_ const SOCKADDR* group, OVERLAPPED* overlapped) PURE;
  STDMETHOD(Query)(THIS_ WV_DATAGRAM_ATTRIBUTES* attributes) PURE;
};
#undef INTERFACE

/* Ports are numbered from 1. Notify fills `events` with WV_EVENT_ flags as it ends. */
ANYVERBS_WV_IID(IWVDevice, 0x244AF78C, 0xB1AC, 0x40E4,
                0x98, 0x96, 0x27, 0x1D, 0x58, 0xD5, 0x91, 0xB8);
#define INTERFACE IWVDevice
DECLARE_INTERFACE_(IWVDevice, IWVOverlapped) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN ANYVERBS_WV_OVERLAPPED)
  STDMETHOD(Query)(THIS_ WV_DEVICE_ATTRIBUTES* attributes) PURE;
  STDMETHOD(QueryPort)(THIS_ UINT8 port, WV_PORT_ATTRIBUTES* attributes) PURE;
  STDMETHOD(QueryGid)(THIS_ UINT8 port, DWORD index, WV_GID* gid) PURE;
  STDMETHOD(FindGid)(THIS_ UINT8 port, WV_GID* gid, DWORD* index) PURE;
  STDMETHOD(QueryPkey)(THIS_ UINT8 port, UINT16 index, NET16* pkey) PURE;
  STDMETHOD(FindPkey)(THIS_ UINT8 port, NET16 pkey, UINT16* index) PURE;
  STDMETHOD(CreateCompletionQueue)(THIS_ SIZE_T* entries, IWVCompletionQueue** queue) PURE;
  STDMETHOD(AllocateProtectionDomain)(THIS_ IWVProtectionDomain** domain) PURE;
  STDMETHOD(Notify)(THIS_ UINT8 port, OVERLAPPED* overlapped, DWORD* events) PURE;
};
#undef INTERFACE

/*
 * The requests of all that comes from a provider end on its file, which may be bound to a
 * completion port and must not be closed. QueryDeviceList sets `bytes` to the whole list's size.
 */
ANYVERBS_WV_IID(IWVProvider, 0x75AD0EDA, 0x23C9, 0x4687,
                0x8F, 0xFF, 0xD1, 0xB3, 0x4E, 0x1E, 0xF5, 0xBE);
#define INTERFACE IWVProvider
DECLARE_INTERFACE_(IWVProvider, IUnknown) {
  ANYVERBS_WV_INHERITED(ANYVERBS_WV_UNKNOWN)
  STDMETHOD_(HANDLE, GetFileHandle)(THIS) PURE;
  STDMETHOD(QueryDeviceList)(THIS_ NET64* guids, SIZE_T* bytes) PURE;
  STDMETHOD(QueryDevice)(THIS_ NET64 guid, WV_DEVICE_ATTRIBUTES* attributes) PURE;
  STDMETHOD(TranslateAddress)(THIS_ const SOCKADDR* address, WV_DEVICE_ADDRESS* place) PURE;
  STDMETHOD(OpenDevice)(THIS_ NET64 guid, IWVDevice** device) PURE;
  STDMETHOD(CreateConnectEndpoint)(THIS_ IWVConnectEndpoint** endpoint) PURE;
  STDMETHOD(CreateDatagramEndpoint)(THIS_ IWVDatagramEndpoint** endpoint) PURE;
};
#undef INTERFACE

/* NOLINTEND(misc-definitions-in-headers) */
  /* clang-format on */

#endif
