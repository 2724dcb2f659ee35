/*
 * The host's addresses, from IP Helper. MinGW's header of this name serves only user mode. Include
 * <ntddk.h> first. Every call, and the callback, is at PASSIVE_LEVEL.
 */
#ifndef ANYVERBS_NETIOAPI_H
#define ANYVERBS_NETIOAPI_H

#include <ws2def.h>
#include <ws2ipdef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef ULONG NET_IFINDEX;
typedef union _NET_LUID_LH {
  ULONG64 Value;
} NET_LUID;

typedef enum {
  IpDadStateInvalid,
  IpDadStateTentative,
  IpDadStateDuplicate,
  IpDadStateDeprecated,
  IpDadStatePreferred
} NL_DAD_STATE;

typedef enum _MIB_NOTIFICATION_TYPE {
  MibParameterNotification,
  MibAddInstance,
  MibDeleteInstance,
  MibInitialNotification
} MIB_NOTIFICATION_TYPE;

typedef struct _MIB_UNICASTIPADDRESS_ROW {
  SOCKADDR_INET Address;
  NET_LUID InterfaceLuid;
  NET_IFINDEX InterfaceIndex;
  ULONG Unused[5];
  NL_DAD_STATE DadState;
  ULONG ScopeId;
  LARGE_INTEGER CreationTimeStamp;
} MIB_UNICASTIPADDRESS_ROW, *PMIB_UNICASTIPADDRESS_ROW;

typedef struct _MIB_UNICASTIPADDRESS_TABLE {
  ULONG NumEntries;
  MIB_UNICASTIPADDRESS_ROW Table[1];
} MIB_UNICASTIPADDRESS_TABLE, *PMIB_UNICASTIPADDRESS_TABLE;

typedef struct _MIB_IPINTERFACE_ROW {
  ADDRESS_FAMILY Family;
  NET_LUID InterfaceLuid;
  NET_IFINDEX InterfaceIndex;
  ULONG Unused[33];
  ULONG NlMtu;
  ULONG AlsoUnused[3];
} MIB_IPINTERFACE_ROW, *PMIB_IPINTERFACE_ROW;

typedef void(NTAPI* PUNICAST_IPADDRESS_CHANGE_CALLBACK)(PVOID context,
                                                        PMIB_UNICASTIPADDRESS_ROW row,
                                                        MIB_NOTIFICATION_TYPE type);
typedef void(NTAPI* PIPINTERFACE_CHANGE_CALLBACK)(PVOID context, PMIB_IPINTERFACE_ROW row,
                                                  MIB_NOTIFICATION_TYPE type);

NTSTATUS NTAPI GetUnicastIpAddressTable(ADDRESS_FAMILY family, PMIB_UNICASTIPADDRESS_TABLE* table);
void NTAPI FreeMibTable(PVOID table);
/* Finds the row by its family, and its LUID or else its index. */
NTSTATUS NTAPI GetIpInterfaceEntry(PMIB_IPINTERFACE_ROW row);
NTSTATUS NTAPI NotifyUnicastIpAddressChange(ADDRESS_FAMILY family,
                                            PUNICAST_IPADDRESS_CHANGE_CALLBACK callback,
                                            PVOID context, BOOLEAN call_now, HANDLE* handle);
NTSTATUS NTAPI NotifyIpInterfaceChange(ADDRESS_FAMILY family, PIPINTERFACE_CHANGE_CALLBACK callback,
                                       PVOID context, BOOLEAN call_now, HANDLE* handle);
/* Waits for a callback that is running. */
NTSTATUS NTAPI CancelMibChangeNotify2(HANDLE handle);

#ifdef __cplusplus
}
#endif
#endif
