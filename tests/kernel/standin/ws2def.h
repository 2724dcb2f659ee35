/*
 * Winsock's addresses and numbers. Linux's headers are included first and their macros replaced, so
 * it does not matter who else includes them. Do not use Linux's sockets in the same file.
 */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "ntdef.h"

#undef AF_INET6
#define AF_INET6 23
/* <wsk.h> has these. */
#undef SOCK_DGRAM
#undef SOCK_RAW
#undef IPPROTO_IP
#undef IPPROTO_UDP
#undef IPPROTO_IPV6
#undef IPPROTO_RAW
#undef SOL_SOCKET
#undef SO_REUSEADDR
#undef IP_HDRINCL
#undef IP_PKTINFO
#undef IPV6_DONTFRAG
#undef IPV6_PKTINFO

typedef USHORT ADDRESS_FAMILY;

typedef struct _IN_ADDR {
  union {
    union {
      struct {
        UCHAR s_b1, s_b2, s_b3, s_b4;
      } S_un_b;
      ULONG S_addr;
    } S_un;
    ULONG s_addr;
  };
} IN_ADDR, *PIN_ADDR;

typedef struct _SOCKADDR {
  ADDRESS_FAMILY sa_family;
  CHAR sa_data[14];
} SOCKADDR, *PSOCKADDR;

typedef struct _SOCKADDR_IN {
  ADDRESS_FAMILY sin_family;
  USHORT sin_port;
  IN_ADDR sin_addr;
  CHAR sin_zero[8];
} SOCKADDR_IN, *PSOCKADDR_IN;

typedef struct _SOCKADDR_STORAGE {
  ADDRESS_FAMILY ss_family;
  CHAR ss_start[6];
  LONGLONG ss_rest[15];
} SOCKADDR_STORAGE, *PSOCKADDR_STORAGE;
