/* NDKPI for threads: each function needs PASSIVE_LEVEL, and waits for whatever pends. */
#ifndef CHANNEL_H
#define CHANNEL_H

#include <ntddk.h>
/* After it. */
#include <anyverbs/ndk.h>

/* One call that may pend: finish(&call, NdkSomething(..., on_done, begin(&call, NULL))). */
typedef struct Call {
  KEVENT done;
  NTSTATUS status;
  void* created;
  void** result;
} Call;

/* For a creation, `result` is the address of the new object's pointer, which is null on failure. */
Call* begin(Call* call, void* result);
NTSTATUS finish(Call* call, NTSTATUS status);
void on_done(void* call, NTSTATUS status);
void on_created(void* call, NTSTATUS status, NDK_OBJECT_HEADER* created);
void close_object(NDK_FN_CLOSE_OBJECT close, NDK_OBJECT_HEADER* object);

/* What all connections share. */
typedef struct Host {
  NDK_ADAPTER* adapter;
  NDK_PD* pd;
  KEVENT unloading;
  LARGE_INTEGER patience; /* With a silent peer. */
} Host;

/* Regions and channels start as zeros, and are closed even if they failed to open. */

typedef struct Region {
  UCHAR* bytes;
  MDL* mdl;
  NDK_MR* mr;
  BOOLEAN registered;
} Region;

NTSTATUS open_region(Region* region, const Host* host, ULONG bytes, ULONG access);
void close_region(Region* region);
NDK_SGE part_of(const Region* region, ULONG offset, ULONG bytes);

enum { kMessageBytes = 64 };

typedef struct Channel {
  Host* host;
  NDK_CONNECTOR* connector;
  NDK_CQ* cq;
  NDK_QP* qp;
  Region messages; /* The one received, then the one to send. */
  ULONG received_bytes;
  ULONG unfinished; /* Requests on the queue pair. */
  BOOLEAN connected;
  Call handshake; /* It may be given up, and then completes as the connector closes. */
  KEVENT completed, disconnected;
} Channel;

/* The channel owns `request` at once, whatever the outcome. A receive is left posted. */
NTSTATUS accept_channel(Channel* channel, Host* host, NDK_CONNECTOR* request);
NTSTATUS connect_channel(Channel* channel, Host* host, SOCKADDR_INET* from, SOCKADDR_INET* to);
void close_channel(Channel* channel);

NTSTATUS post_receive(Channel* channel);
NTSTATUS post_send(Channel* channel, const void* message, ULONG bytes, ULONG flags);
/* `transfer` is the queue pair's NdkRead or NdkWrite. */
NTSTATUS post_rdma(Channel* channel, NDK_FN_READ transfer, NDK_SGE local, UINT64 address,
                   UINT32 token);
/* Waits for all that is posted. Fails if a request does, the peer goes, or the driver unloads. */
NTSTATUS await_requests(Channel* channel);

static inline ULONG address_bytes(const SOCKADDR_INET* address) {
  return address->si_family == AF_INET ? sizeof address->Ipv4 : sizeof address->Ipv6;
}

static inline LARGE_INTEGER after_ms(LONGLONG milliseconds) {
  return (LARGE_INTEGER){.QuadPart = milliseconds * -10000};
}

#endif
