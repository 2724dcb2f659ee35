/* Winsock's IPv6 addresses. See ws2def.h. */
#pragma once

#include "ws2def.h"

typedef struct _IN6_ADDR {
  union {
    union {
      UCHAR Byte[16];
      USHORT Word[8];
    } u;
    struct {
      UCHAR __u6_addr8[16];
    } __in6_u; /* What Linux's macro s6_addr names. */
  };
} IN6_ADDR, *PIN6_ADDR;

typedef struct _SOCKADDR_IN6 {
  ADDRESS_FAMILY sin6_family;
  USHORT sin6_port;
  ULONG sin6_flowinfo;
  IN6_ADDR sin6_addr;
  ULONG sin6_scope_id;
} SOCKADDR_IN6, *PSOCKADDR_IN6;

typedef union _SOCKADDR_INET {
  SOCKADDR_IN Ipv4;
  SOCKADDR_IN6 Ipv6;
  ADDRESS_FAMILY si_family;
} SOCKADDR_INET, *PSOCKADDR_INET;
