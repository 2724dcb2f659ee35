#include "channel.h"

enum { kPoolTag = 0x6B6C4241, kGoodbyeMs = 500 };

/* Callbacks may come at DISPATCH_LEVEL, and before their call returns. They only set events. */

Call* begin(Call* call, void* result) {
  KeInitializeEvent(&call->done, NotificationEvent, FALSE);
  call->result = (void**)result;
  return call;
}

void on_created(void* context, NTSTATUS status, NDK_OBJECT_HEADER* created) {
  Call* const call = context;
  call->status = status;
  call->created = created;
  KeSetEvent(&call->done, IO_NO_INCREMENT, FALSE);
}

void on_done(void* call, NTSTATUS status) { on_created(call, status, NULL); }

static void on_closed(void* call) { on_done(call, STATUS_SUCCESS); }

static void on_completion(void* channel, NTSTATUS status) {
  UNREFERENCED_PARAMETER(status); /* The queue has room for every request. */
  KeSetEvent(&((Channel*)channel)->completed, IO_NO_INCREMENT, FALSE);
}

static void on_disconnect(void* channel) {
  KeSetEvent(&((Channel*)channel)->disconnected, IO_NO_INCREMENT, FALSE);
}

NTSTATUS finish(Call* call, NTSTATUS status) {
  if (status == STATUS_PENDING) {
    KeWaitForSingleObject(&call->done, Executive, KernelMode, FALSE, NULL);
    status = call->status;
    if (call->result) *call->result = call->created;
  }
  if (call->result && !NT_SUCCESS(status)) *call->result = NULL;
  return status;
}

void close_object(NDK_FN_CLOSE_OBJECT close, NDK_OBJECT_HEADER* object) {
  Call call;
  finish(&call, close(object, on_closed, begin(&call, NULL)));
}

NTSTATUS open_region(Region* region, const Host* host, ULONG bytes, ULONG access) {
  region->bytes = ExAllocatePoolWithTag(NonPagedPoolNx, bytes, kPoolTag);
  if (region->bytes) region->mdl = IoAllocateMdl(region->bytes, bytes, FALSE, FALSE, NULL);
  if (!region->mdl) return STATUS_INSUFFICIENT_RESOURCES;
  RtlZeroMemory(region->bytes, bytes);
  MmBuildMdlForNonPagedPool(region->mdl);

  Call call;
  NTSTATUS status = host->pd->Dispatch->NdkCreateMr(host->pd, FALSE, on_created,
                                                    begin(&call, &region->mr), &region->mr);
  status = finish(&call, status);
  if (!NT_SUCCESS(status)) return status;
  status = finish(&call, region->mr->Dispatch->NdkRegisterMr(region->mr, region->mdl, bytes, access,
                                                             on_done, begin(&call, NULL)));
  region->registered = NT_SUCCESS(status);
  return status;
}

void close_region(Region* region) {
  NDK_MR* const mr = region->mr;
  Call call;
  if (region->registered) {
    finish(&call, mr->Dispatch->NdkDeregisterMr(mr, on_done, begin(&call, NULL)));
  }
  if (mr) close_object(mr->Dispatch->NdkCloseMr, &mr->Header);
  if (region->mdl) IoFreeMdl(region->mdl);
  if (region->bytes) ExFreePoolWithTag(region->bytes, kPoolTag);
}

NDK_SGE part_of(const Region* region, ULONG offset, ULONG bytes) {
  return (NDK_SGE){.VirtualAddress = region->bytes + offset,
                   .Length = bytes,
                   .MemoryRegionToken = region->mr->Dispatch->NdkGetLocalTokenFromMr(region->mr)};
}

static NTSTATUS open_queues(Channel* channel, Host* host) {
  channel->host = host;
  KeInitializeEvent(&channel->completed, SynchronizationEvent, FALSE);
  KeInitializeEvent(&channel->disconnected, NotificationEvent, FALSE);

  /* At most a receive, a transfer and a send are posted at once. */
  Call call;
  NTSTATUS status = finish(&call, host->adapter->Dispatch->NdkCreateCq(
                                      host->adapter, 3, on_completion, channel, NULL, on_created,
                                      begin(&call, &channel->cq), &channel->cq));
  if (!NT_SUCCESS(status)) return status;
  status = finish(&call, host->pd->Dispatch->NdkCreateQp(host->pd, channel->cq, channel->cq,
                                                         channel, 1, 2, 1, 1, 0, on_created,
                                                         begin(&call, &channel->qp), &channel->qp));
  if (!NT_SUCCESS(status)) return status;
  status = open_region(&channel->messages, host, 2 * kMessageBytes, NDK_MR_FLAG_ALLOW_LOCAL_WRITE);
  return NT_SUCCESS(status) ? post_receive(channel) : status;
}

/* For an event that is up to the peer. */
static NTSTATUS await_peer(Channel* channel, KEVENT* event) {
  void* events[] = {&channel->host->unloading, event, &channel->disconnected};
  switch (KeWaitForMultipleObjects(3, events, WaitAny, Executive, KernelMode, FALSE,
                                   &channel->host->patience, NULL)) {
    case STATUS_WAIT_0: return STATUS_CANCELLED;
    case STATUS_WAIT_0 + 1: return STATUS_SUCCESS;
    case STATUS_WAIT_0 + 2: return STATUS_CONNECTION_DISCONNECTED;
    default: return STATUS_IO_TIMEOUT;
  }
}

static NTSTATUS finish_handshake(Channel* channel, NTSTATUS status) {
  if (status != STATUS_PENDING) return status;
  status = await_peer(channel, &channel->handshake.done);
  return NT_SUCCESS(status) ? channel->handshake.status : status;
}

NTSTATUS accept_channel(Channel* channel, Host* host, NDK_CONNECTOR* request) {
  channel->connector = request;
  NTSTATUS status = open_queues(channel, host);
  if (!NT_SUCCESS(status)) {
    request->Dispatch->NdkReject(request, NULL, 0);
    return status;
  }
  status = request->Dispatch->NdkAccept(request, channel->qp, 1, 1, NULL, 0, on_disconnect, channel,
                                        on_done, begin(&channel->handshake, NULL));
  status = finish_handshake(channel, status);
  channel->connected = NT_SUCCESS(status);
  return status;
}

NTSTATUS connect_channel(Channel* channel, Host* host, SOCKADDR_INET* from, SOCKADDR_INET* to) {
  NTSTATUS status = open_queues(channel, host);
  if (!NT_SUCCESS(status)) return status;
  Call call;
  status = finish(&call, host->adapter->Dispatch->NdkCreateConnector(
                             host->adapter, on_created, begin(&call, &channel->connector),
                             &channel->connector));
  if (!NT_SUCCESS(status)) return status;

  NDK_CONNECTOR* const connector = channel->connector;
  status = connector->Dispatch->NdkConnect(connector, channel->qp, (SOCKADDR*)from,
                                           address_bytes(from), (SOCKADDR*)to, address_bytes(to), 1,
                                           1, NULL, 0, on_done, begin(&channel->handshake, NULL));
  status = finish_handshake(channel, status);
  if (!NT_SUCCESS(status)) return status;
  status = connector->Dispatch->NdkCompleteConnect(connector, on_disconnect, channel, on_done,
                                                   begin(&channel->handshake, NULL));
  status = finish_handshake(channel, status);
  channel->connected = NT_SUCCESS(status);
  return status;
}

void close_channel(Channel* channel) {
  NDK_CONNECTOR* const connector = channel->connector;
  if (channel->connected &&
      connector->Dispatch->NdkDisconnect(connector, on_done, begin(&channel->handshake, NULL)) ==
          STATUS_PENDING) {
    LARGE_INTEGER limit = after_ms(kGoodbyeMs);
    KeWaitForSingleObject(&channel->handshake.done, Executive, KernelMode, FALSE, &limit);
  }
  /* A close cancels what pends on its object, and is that object's last callback. */
  if (connector) close_object(connector->Dispatch->NdkCloseConnector, &connector->Header);
  if (channel->qp) close_object(channel->qp->Dispatch->NdkCloseQp, &channel->qp->Header);
  if (channel->cq) close_object(channel->cq->Dispatch->NdkCloseCq, &channel->cq->Header);
  close_region(&channel->messages);
}

static NTSTATUS counted(Channel* channel, NTSTATUS posted) {
  if (NT_SUCCESS(posted)) ++channel->unfinished;
  return posted;
}

NTSTATUS post_receive(Channel* channel) {
  const NDK_SGE sge = part_of(&channel->messages, 0, kMessageBytes);
  NDK_QP* const qp = channel->qp;
  return counted(channel, qp->Dispatch->NdkReceive(qp, &channel->received_bytes, &sge, 1));
}

NTSTATUS post_send(Channel* channel, const void* message, ULONG bytes, ULONG flags) {
  const NDK_SGE sge = part_of(&channel->messages, kMessageBytes, bytes);
  RtlCopyMemory(sge.VirtualAddress, message, bytes);
  return counted(channel, channel->qp->Dispatch->NdkSend(channel->qp, NULL, &sge, 1, flags));
}

NTSTATUS post_rdma(Channel* channel, NDK_FN_READ transfer, NDK_SGE local, UINT64 address,
                   UINT32 token) {
  return counted(channel, transfer(channel->qp, NULL, &local, 1, address, token, 0));
}

NTSTATUS await_requests(Channel* channel) {
  NDK_CQ* const cq = channel->cq;
  while (channel->unfinished > 0) {
    /* Unlike verbs, NDKPI also notifies of a result that came before the queue was armed. */
    cq->Dispatch->NdkArmCq(cq, NDK_CQ_NOTIFY_ANY);
    const NTSTATUS status = await_peer(channel, &channel->completed);
    if (!NT_SUCCESS(status)) return status;
    NDK_RESULT result;
    for (; cq->Dispatch->NdkGetCqResults(cq, &result, 1) == 1; --channel->unfinished) {
      if (!NT_SUCCESS(result.Status)) return result.Status;
      if (result.RequestContext) *(ULONG*)result.RequestContext = result.BytesTransferred;
    }
  }
  return STATUS_SUCCESS;
}
