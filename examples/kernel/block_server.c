/* A driver that serves blocks of RAM by RDMA, on a card or on AnyVerbs. See README.md. */
#include "block_protocol.h"
#include "ping.h"

/* <ntifs.h> has it. */
NTSYSAPI NTSTATUS NTAPI ZwWaitForSingleObject(HANDLE handle, BOOLEAN alertable,
                                              LARGE_INTEGER* timeout);

enum { kMostClients = 16 };

/* A thread that serves one client after another. */
typedef struct Worker {
  void* volatile client; /* Null if it is idle, else a connector; its own address once it ends. */
  KEVENT called;
  HANDLE thread;
} Worker;

static struct {
  Parameters parameters;
  ANYVERBS_NDK* ndk;
  Host host;
  Region disk;
  NDK_LISTENER* listener;
  Worker workers[kMostClients];
  HANDLE pinger;
} server;

/* Answers the request that has come, and makes ready for the next. */
static NTSTATUS answer(Channel* channel) {
  BlockRequest request;
  RtlCopyMemory(&request, channel->messages.bytes, sizeof request);
  const ULONG operation = RtlUlongByteSwap(request.operation);
  const ULONG block = RtlUlongByteSwap(request.block), count = RtlUlongByteSwap(request.count);
  ULONG verdict = kBlockDone;
  if (channel->received_bytes != sizeof request || count == 0 || count > kMostBlocksAtOnce ||
      (operation != kBlockRead && operation != kBlockWrite)) {
    verdict = kBlockMalformed;
  } else if (block > kDiskBlocks - count) {
    verdict = kBlockOutOfRange;
  }

  NTSTATUS status = post_receive(channel);
  if (NT_SUCCESS(status) && verdict == kBlockDone) {
    const NDK_QP_DISPATCH* const qp = channel->qp->Dispatch;
    status = post_rdma(channel, operation == kBlockRead ? qp->NdkWrite : qp->NdkRead,
                       part_of(&server.disk, block * kBlockBytes, count * kBlockBytes),
                       RtlUlonglongByteSwap(request.address), RtlUlongByteSwap(request.key));
  }
  if (!NT_SUCCESS(status)) return status;
  /* The reply follows a WRITE of itself, and the fence holds it until a READ is done. */
  const BlockReply reply = {RtlUlongByteSwap(verdict)};
  return post_send(channel, &reply, sizeof reply, NDK_OP_FLAG_READ_FENCE);
}

static void serve(NDK_CONNECTOR* client) {
  Channel channel = {0};
  NTSTATUS status = accept_channel(&channel, &server.host, client);
  while (NT_SUCCESS(status)) {
    status = await_requests(&channel);
    if (NT_SUCCESS(status)) status = answer(&channel);
  }
  close_channel(&channel);
  DbgPrint("block_server: a connection ended with %08X\n", (unsigned)status);
}

static void on_refused(void* context) { UNREFERENCED_PARAMETER(context); }

/* It does not wait. Closing the adapter does, for every callback. */
static void refuse_client(NDK_CONNECTOR* client) {
  client->Dispatch->NdkReject(client, NULL, 0);
  client->Dispatch->NdkCloseConnector(&client->Header, on_refused, NULL);
}

static void on_client(void* context, NDK_CONNECTOR* client) {
  UNREFERENCED_PARAMETER(context);
  for (Worker* worker = server.workers; worker < server.workers + kMostClients; ++worker) {
    if (InterlockedCompareExchangePointer(&worker->client, client, NULL) == NULL) {
      KeSetEvent(&worker->called, IO_NO_INCREMENT, FALSE);
      return;
    }
  }
  refuse_client(client);
}

static void NTAPI run_worker(void* context) {
  Worker* const worker = context;
  void* events[] = {&server.host.unloading, &worker->called};
  while (KeWaitForMultipleObjects(2, events, WaitAny, Executive, KernelMode, FALSE, NULL, NULL) !=
         STATUS_WAIT_0) {
    serve(worker->client);
    (void)InterlockedExchangePointer(&worker->client, NULL);
  }
  NDK_CONNECTOR* const latecomer = InterlockedExchangePointer(&worker->client, worker);
  if (latecomer) refuse_client(latecomer);
  PsTerminateSystemThread(STATUS_SUCCESS);
}

static void NTAPI run_pinger(void* context) {
  UNREFERENCED_PARAMETER(context);
  ping_peer(&server.host, &server.parameters);
  PsTerminateSystemThread(STATUS_SUCCESS);
}

static NTSTATUS start_thread(HANDLE* thread, PKSTART_ROUTINE run, void* context) {
  OBJECT_ATTRIBUTES attributes;
  InitializeObjectAttributes(&attributes, NULL, OBJ_KERNEL_HANDLE, NULL, NULL);
  const NTSTATUS status =
      PsCreateSystemThread(thread, THREAD_ALL_ACCESS, &attributes, NULL, NULL, run, context);
  if (!NT_SUCCESS(status)) *thread = NULL;
  return status;
}

static void join_thread(HANDLE thread) {
  if (!thread) return;
  ZwWaitForSingleObject(thread, FALSE, NULL);
  ZwClose(thread);
}

static NTSTATUS start_listening(NDK_ADAPTER* adapter, SOCKADDR_INET* address) {
  Call call;
  const NTSTATUS status = finish(&call, adapter->Dispatch->NdkCreateListener(
                                            adapter, on_client, NULL, on_created,
                                            begin(&call, &server.listener), &server.listener));
  if (!NT_SUCCESS(status)) return status;
  return finish(&call, server.listener->Dispatch->NdkListen(server.listener, (SOCKADDR*)address,
                                                            address_bytes(address), on_done,
                                                            begin(&call, NULL)));
}

static NTSTATUS start(UNICODE_STRING* service_key) {
  Host* const host = &server.host;
  KeInitializeEvent(&host->unloading, NotificationEvent, FALSE);
  NTSTATUS status = read_parameters(service_key, &server.parameters);
  if (!NT_SUCCESS(status)) return status;
  host->patience = after_ms(server.parameters.idle_seconds * 1000LL);

  status = anyverbs_open_ndk(server.parameters.interface_index, &server.ndk);
  if (!NT_SUCCESS(status)) return status;
  host->adapter = server.ndk->adapter;

  Call call;
  status = finish(&call, host->adapter->Dispatch->NdkCreatePd(host->adapter, on_created,
                                                              begin(&call, &host->pd), &host->pd));
  if (!NT_SUCCESS(status)) return status;
  status = open_region(&server.disk, host, kDiskBlocks * kBlockBytes,
                       NDK_MR_FLAG_ALLOW_LOCAL_WRITE | NDK_MR_FLAG_RDMA_READ_SINK);
  for (int at = 0; at < kMostClients && NT_SUCCESS(status); ++at) {
    KeInitializeEvent(&server.workers[at].called, SynchronizationEvent, FALSE);
    status = start_thread(&server.workers[at].thread, run_worker, &server.workers[at]);
  }
  if (NT_SUCCESS(status)) status = start_listening(host->adapter, &server.parameters.local);
  if (!NT_SUCCESS(status) || server.parameters.peer.si_family == AF_UNSPEC) return status;
  return start_thread(&server.pinger, run_pinger, NULL);
}

/* It also undoes a start that failed. */
static void NTAPI unload(DRIVER_OBJECT* driver) {
  UNREFERENCED_PARAMETER(driver);
  KeSetEvent(&server.host.unloading, IO_NO_INCREMENT, FALSE);
  join_thread(server.pinger);
  for (int at = 0; at < kMostClients; ++at) join_thread(server.workers[at].thread);
  NDK_LISTENER* const listener = server.listener;
  if (listener) close_object(listener->Dispatch->NdkCloseListener, &listener->Header);
  close_region(&server.disk);
  NDK_PD* const pd = server.host.pd;
  if (pd) close_object(pd->Dispatch->NdkClosePd, &pd->Header);
  anyverbs_close_ndk(server.ndk);
  RtlZeroMemory(&server, sizeof server);
}

NTSTATUS NTAPI DriverEntry(DRIVER_OBJECT* driver, UNICODE_STRING* service_key) {
  const NTSTATUS status = start(service_key);
  if (!NT_SUCCESS(status)) {
    DbgPrint("block_server: cannot start: %08X\n", (unsigned)status);
    unload(driver);
    return status;
  }
  DbgPrint("block_server: listening on %s\n",
           server.ndk->kind == ANYVERBS_NDK_CARD ? "a card" : "AnyVerbs");
  driver->DriverUnload = unload;
  return STATUS_SUCCESS;
}
