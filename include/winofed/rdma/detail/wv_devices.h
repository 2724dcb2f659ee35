/* Devices, ports and addresses. Include <rdma/winverbs.h>, not this. */
#ifndef ANYVERBS_WINOFED_RDMA_DETAIL_WV_DEVICES_H
#define ANYVERBS_WINOFED_RDMA_DETAIL_WV_DEVICES_H

#include <winsock2.h>
#include <ws2tcpip.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the tags are part of the interface. */

/* In network byte order. */
typedef UINT16 NET16;
typedef UINT32 NET32;
typedef UINT64 NET64;

typedef union _WV_GID {
  UINT8 Raw[16];
} WV_GID;

/* CapabilityFlags. */
#define WV_DEVICE_RESIZE_MAX_WR 0x0001
#define WV_DEVICE_BAD_PKEY_COUNTER 0x0002
#define WV_DEVICE_BAD_QKEY_COUNTER 0x0004
#define WV_DEVICE_PATH_MIGRATION 0x0010
#define WV_DEVICE_CHANGE_PHYSICAL_PORT 0x0020
#define WV_DEVICE_AH_PORT_CHECKING 0x0040
#define WV_DEVICE_QP_STATE_MODIFIER 0x0080
#define WV_DEVICE_SHUTDOWN_PORT 0x0100
#define WV_DEVICE_INIT_TYPE 0x0200
#define WV_DEVICE_PORT_ACTIVE_EVENT 0x0400
#define WV_DEVICE_SYSTEM_IMAGE_GUID 0x0800
#define WV_DEVICE_RC_RNR_NAK_GENERATION 0x1000
#define WV_DEVICE_SRQ_RESIZE 0x2000
#define WV_DEVICE_BATCH_NOTIFY_CQ 0x4000

typedef enum _WV_DEVICE_TYPE { WvDeviceUnknown, WvDeviceInfiniband, WvDeviceIwarp } WV_DEVICE_TYPE;

typedef enum _WV_ATOMIC_CAPABILITIES {
  WvAtomicNone,
  WvAtomicDevice,
  WvAtomicNode
} WV_ATOMIC_CAPABILITIES;

typedef struct _WV_DEVICE_ATTRIBUTES {
  UINT64 FwVersion;
  NET64 NodeGuid, SystemImageGuid;
  UINT32 VendorId, VendorPartId, HwVersion;
  DWORD CapabilityFlags;
  WV_ATOMIC_CAPABILITIES AtomicCapability;
  DWORD PageSizeCapabilityFlags;
  SIZE_T MaxMrSize;
  SIZE_T MaxQp, MaxQpWr, MaxSge;
  SIZE_T MaxCq, MaxCqEntries;
  SIZE_T MaxMr, MaxPd;
  SIZE_T MaxQpResponderResources, MaxResponderResources, MaxQpInitiatorDepth;
  SIZE_T MaxInlineSend;
  SIZE_T MaxMw;
  SIZE_T MaxMulticast, MaxQpAttach, MaxMulticastQp;
  SIZE_T MaxAh;
  SIZE_T MaxFmr, MaxMapPerFmr;
  SIZE_T MaxSrq, MaxSrqWr, MaxSrqSge;
  SIZE_T MaxPkeys;
  WV_DEVICE_TYPE DeviceType;
  UINT8 LocalAckDelay, PhysPortCount;
} WV_DEVICE_ATTRIBUTES;

typedef enum _WV_PORT_STATE {
  WvPortNop,
  WvPortDown,
  WvPortInit,
  WvPortArmed,
  WvPortActive,
  WvPortActiveDefer
} WV_PORT_STATE;

typedef enum _WV_PORT_TRANSPORT {
  WvPortTransportIb,
  WvPortTransportIwarp,
  WvPortTransportRdmaoe
} WV_PORT_TRANSPORT;

typedef struct _WV_PORT_ATTRIBUTES {
  DWORD PortCabilityFlags; /* Programs spell it so. */
  WV_PORT_STATE State;
  UINT32 MaxMtu, ActiveMtu; /* In bytes. */
  UINT32 GidTableLength;
  UINT32 MaxMessageSize;
  UINT32 BadPkeyCounter, QkeyViolationCounter;
  UINT16 PkeyTableLength;
  NET16 Lid, SmLid;
  UINT8 Lmc, MaxVls, SmSl, SubnetTimeout, InitTypeReply;
  UINT8 ActiveWidth, ActiveSpeed, PhysicalState;
  UINT8 Transport; /* A WV_PORT_TRANSPORT. */
  UINT8 ExtActiveSpeed, LinkEncoding;
} WV_PORT_ATTRIBUTES;

/* What IWVDevice::Notify reports. */
#define WV_EVENT_ERROR 0x01
#define WV_EVENT_STATE 0x02
#define WV_EVENT_ADDRESS 0x04
#define WV_EVENT_LINK_ADDRESS 0x08
#define WV_EVENT_PARTITION 0x10
#define WV_EVENT_MANAGEMENT 0x20

typedef struct _WV_DEVICE_ADDRESS {
  NET64 DeviceGuid;
  NET16 Pkey;
  UINT8 PortNumber;
} WV_DEVICE_ADDRESS;

typedef struct _WV_NETWORK_ROUTE {
  UINT8 Valid; /* If 0, the rest is not read, and the vector's DLid names the peer. */
  UINT8 Reserved, HopLimit, TrafficClass;
  NET32 FlowLabel;
  WV_GID SGid, DGid;
} WV_NETWORK_ROUTE;

typedef struct _WV_ADDRESS_VECTOR {
  WV_NETWORK_ROUTE Route;
  UINT16 Reserved;
  NET16 DLid;
  UINT8 ServiceLevel, SourcePathBits, StaticRate, PortNumber;
} WV_ADDRESS_VECTOR;

typedef union _WV_SOCKADDR {
  SOCKADDR Sa;
  SOCKADDR_IN Sin;
  SOCKADDR_IN6 Sin6;
} WV_SOCKADDR;

/* In host byte order. */
#define WV_CM_UDP_QKEY 0x01234567

#define WV_EP_OPTION_ROUTE 0x01

typedef struct _WV_CONNECT_PARAM {
  SIZE_T DataLength;
  SIZE_T ResponderResources, InitiatorDepth; /* Both as this side sees them. */
  UINT8 RetryCount, RnrRetryCount;
  UINT8 Reserved[2];
  UINT8 Data[56];
} WV_CONNECT_PARAM;

typedef struct _WV_DATAGRAM_PARAM {
  SIZE_T DataLength;
  WV_ADDRESS_VECTOR AddressVector;
  NET32 Qpn, Qkey;
  UINT8 Data[56];
} WV_DATAGRAM_PARAM;

typedef struct _WV_CONNECT_ATTRIBUTES {
  WV_SOCKADDR LocalAddress, PeerAddress;
  WV_DEVICE_ADDRESS Device;
  WV_CONNECT_PARAM Param;
} WV_CONNECT_ATTRIBUTES;

typedef struct _WV_DATAGRAM_ATTRIBUTES {
  WV_SOCKADDR LocalAddress, PeerAddress;
  WV_DEVICE_ADDRESS Device;
  WV_DATAGRAM_PARAM Param;
} WV_DATAGRAM_ATTRIBUTES;

/* NOLINTEND(bugprone-reserved-identifier) */

#endif
