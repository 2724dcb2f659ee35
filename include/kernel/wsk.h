/*
 * Winsock Kernel's registration and datagram sockets, for toolchains that lack the driver kit's
 * header. Include <ntddk.h> first. A call that takes an IRP always completes it. An entry whose
 * type is PVOID only keeps its place.
 */
#ifndef ANYVERBS_WSK_H
#define ANYVERBS_WSK_H

#include <ws2def.h>
#include <ws2ipdef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The kit has these in the two headers above. */
#define SOCK_DGRAM 2
#define SOCK_RAW 3
#define IPPROTO_IP 0
#define IPPROTO_UDP 17
#define IPPROTO_IPV6 41
#define IPPROTO_RAW 255
#define SOL_SOCKET 0xFFFF
#define SO_REUSEADDR 0x4
#define SO_EXCLUSIVEADDRUSE (~SO_REUSEADDR)
#define IP_HDRINCL 2
#define IP_DONTFRAGMENT 14
#define IP_PKTINFO 19
#define IPV6_DONTFRAG 14
#define IPV6_PKTINFO 19
#define MSG_BCAST 0x400
#define MSG_MCAST 0x800

typedef struct _WSACMSGHDR {
  SIZE_T cmsg_len;
  INT cmsg_level, cmsg_type;
} WSACMSGHDR, CMSGHDR, *PCMSGHDR;
#define WSA_CMSGHDR_ALIGN(bytes) (((bytes) + sizeof(SIZE_T) - 1) & ~(sizeof(SIZE_T) - 1))
#define WSA_CMSG_DATA(header) ((PUCHAR)(header) + sizeof(WSACMSGHDR))
#define WSA_CMSG_LEN(bytes) (sizeof(WSACMSGHDR) + (bytes))
#define WSA_CMSG_SPACE(bytes) WSA_CMSG_LEN(WSA_CMSGHDR_ALIGN(bytes))

typedef struct _IN_PKTINFO {
  IN_ADDR ipi_addr;
  ULONG ipi_ifindex;
} IN_PKTINFO, *PIN_PKTINFO;

typedef struct _IN6_PKTINFO {
  IN6_ADDR ipi6_addr;
  ULONG ipi6_ifindex;
} IN6_PKTINFO, *PIN6_PKTINFO;

#define WSKAPI NTAPI
#define MAKE_WSK_VERSION(major, minor) ((USHORT)((major) << 8 | (minor)))
#define WSK_NO_WAIT 0
#define WSK_INFINITE_WAIT 0xFFFFFFFF
#define WSK_FLAG_BASIC_SOCKET 0x0
#define WSK_FLAG_DATAGRAM_SOCKET 0x4
#define WSK_FLAG_AT_DISPATCH_LEVEL 0x8
#define SO_WSK_EVENT_CALLBACK 0x4002
#define WSK_EVENT_RECEIVE_FROM 0x100
#define WSK_EVENT_DISABLE 0x80000000

typedef GUID NPIID;
typedef const NPIID* PNPIID;
/* The kit defines it in a library. */
static const NPIID NPI_WSK_INTERFACE_ID __attribute__((unused)) = {
    0x2227E803, 0x8D8B, 0x11D4, {0xAB, 0xAD, 0x00, 0x90, 0x27, 0x71, 0x9E, 0x09}};

typedef PVOID PWSK_CLIENT;

typedef struct _WSK_SOCKET {
  const void* Dispatch;
} WSK_SOCKET, *PWSK_SOCKET;

/* `Offset` is into the first MDL of a chain. */
typedef struct _WSK_BUF {
  PMDL Mdl;
  ULONG Offset;
  SIZE_T Length;
} WSK_BUF, *PWSK_BUF;

typedef struct _WSK_DATAGRAM_INDICATION {
  struct _WSK_DATAGRAM_INDICATION* Next;
  WSK_BUF Buffer;
  PCMSGHDR ControlInfo;
  ULONG ControlInfoLength;
  PSOCKADDR RemoteAddress;
} WSK_DATAGRAM_INDICATION, *PWSK_DATAGRAM_INDICATION;

typedef struct _WSK_EVENT_CALLBACK_CONTROL {
  PNPIID NpiId;
  ULONG EventMask;
} WSK_EVENT_CALLBACK_CONTROL, *PWSK_EVENT_CALLBACK_CONTROL;

typedef enum { WskSetOption, WskGetOption, WskIoctl, WskControlMax } WSK_CONTROL_SOCKET_TYPE;

typedef NTSTATUS(WSKAPI* PFN_WSK_CLIENT_EVENT)(PVOID context, ULONG type, PVOID information,
                                               SIZE_T bytes);
/* With no datagrams, the socket has failed for good. */
typedef NTSTATUS(WSKAPI* PFN_WSK_RECEIVE_FROM_EVENT)(PVOID context, ULONG flags,
                                                     PWSK_DATAGRAM_INDICATION datagrams);

/* The socket is the IRP's IoStatus.Information. */
typedef NTSTATUS(WSKAPI* PFN_WSK_SOCKET)(PWSK_CLIENT client, ADDRESS_FAMILY family, USHORT type,
                                         ULONG protocol, ULONG flags, PVOID context,
                                         const void* callbacks, PEPROCESS process, PETHREAD thread,
                                         PSECURITY_DESCRIPTOR security, PIRP irp);
typedef NTSTATUS(WSKAPI* PFN_WSK_CONTROL_CLIENT)(PWSK_CLIENT client, ULONG code, SIZE_T input_bytes,
                                                 PVOID input, SIZE_T output_bytes, PVOID output,
                                                 SIZE_T* returned_bytes, PIRP irp);
typedef NTSTATUS(WSKAPI* PFN_WSK_CONTROL_SOCKET)(PWSK_SOCKET socket, WSK_CONTROL_SOCKET_TYPE type,
                                                 ULONG code, ULONG level, SIZE_T input_bytes,
                                                 PVOID input, SIZE_T output_bytes, PVOID output,
                                                 SIZE_T* returned_bytes, PIRP irp);
typedef NTSTATUS(WSKAPI* PFN_WSK_CLOSE_SOCKET)(PWSK_SOCKET socket, PIRP irp);
typedef NTSTATUS(WSKAPI* PFN_WSK_BIND)(PWSK_SOCKET socket, PSOCKADDR local, ULONG flags, PIRP irp);
typedef NTSTATUS(WSKAPI* PFN_WSK_SEND_TO)(PWSK_SOCKET socket, PWSK_BUF buffer, ULONG flags,
                                          PSOCKADDR remote, ULONG control_bytes, PCMSGHDR control,
                                          PIRP irp);

typedef struct _WSK_CLIENT_DISPATCH {
  USHORT Version, Reserved;
  PFN_WSK_CLIENT_EVENT WskClientEvent;
} WSK_CLIENT_DISPATCH, *PWSK_CLIENT_DISPATCH;

typedef struct _WSK_CLIENT_DATAGRAM_DISPATCH {
  PFN_WSK_RECEIVE_FROM_EVENT WskReceiveFromEvent;
} WSK_CLIENT_DATAGRAM_DISPATCH, *PWSK_CLIENT_DATAGRAM_DISPATCH;

typedef struct _WSK_PROVIDER_DISPATCH {
  USHORT Version, Reserved;
  PFN_WSK_SOCKET WskSocket;
  PVOID WskSocketConnect;
  PFN_WSK_CONTROL_CLIENT WskControlClient;
  PVOID WskGetAddressInfo, WskFreeAddressInfo, WskGetNameInfo;
} WSK_PROVIDER_DISPATCH, *PWSK_PROVIDER_DISPATCH;

typedef struct _WSK_PROVIDER_BASIC_DISPATCH {
  PFN_WSK_CONTROL_SOCKET WskControlSocket;
  PFN_WSK_CLOSE_SOCKET WskCloseSocket;
} WSK_PROVIDER_BASIC_DISPATCH, *PWSK_PROVIDER_BASIC_DISPATCH;

typedef struct _WSK_PROVIDER_DATAGRAM_DISPATCH {
#ifdef __cplusplus
  WSK_PROVIDER_BASIC_DISPATCH Basic;
#else
  PFN_WSK_CONTROL_SOCKET WskControlSocket;
  PFN_WSK_CLOSE_SOCKET WskCloseSocket;
#endif
  PFN_WSK_BIND WskBind;
  PFN_WSK_SEND_TO WskSendTo;
  PVOID WskReceiveFrom, WskRelease, WskGetLocalAddress, WskSendMessages;
} WSK_PROVIDER_DATAGRAM_DISPATCH, *PWSK_PROVIDER_DATAGRAM_DISPATCH;

typedef struct _WSK_CLIENT_NPI {
  PVOID ClientContext;
  const WSK_CLIENT_DISPATCH* Dispatch;
} WSK_CLIENT_NPI, *PWSK_CLIENT_NPI;

typedef struct _WSK_PROVIDER_NPI {
  PWSK_CLIENT Client;
  const WSK_PROVIDER_DISPATCH* Dispatch;
} WSK_PROVIDER_NPI, *PWSK_PROVIDER_NPI;

typedef struct _WSK_REGISTRATION {
  ULONGLONG ReservedRegistrationState;
  PVOID ReservedRegistrationContext;
  KSPIN_LOCK ReservedRegistrationLock;
} WSK_REGISTRATION, *PWSK_REGISTRATION;

/* `registration` and the client's dispatch table must stay where they are until WskDeregister. */
NTSTATUS WskRegister(PWSK_CLIENT_NPI client, PWSK_REGISTRATION registration);
NTSTATUS WskCaptureProviderNPI(PWSK_REGISTRATION registration, ULONG wait_milliseconds,
                               PWSK_PROVIDER_NPI provider);
void WskReleaseProviderNPI(PWSK_REGISTRATION registration);
/* Waits until every capture is released and every socket closed. */
void WskDeregister(PWSK_REGISTRATION registration);

#ifdef __cplusplus
}
#endif
#endif
