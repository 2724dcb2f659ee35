// Posting. A program's segments go to the device as they are.
#include "queue_pair.h"

namespace anyverbs::winverbs {
namespace {

static_assert(WV_SEND_FENCE >> 1 == IBV_SEND_FENCE && WV_SEND_SIGNALED >> 1 == IBV_SEND_SIGNALED &&
              WV_SEND_SOLICITED >> 1 == IBV_SEND_SOLICITED &&
              WV_SEND_INLINE >> 1 == IBV_SEND_INLINE);

unsigned send_flags_of(DWORD flags) {
  return (flags & (WV_SEND_FENCE | WV_SEND_SIGNALED | WV_SEND_SOLICITED | WV_SEND_INLINE)) >> 1;
}

// Each of these fills in its part of a request. Those that can fail give an errno value.

template <class Request>
int set_segments(Request& request, UINT64 id, const WV_SGE* segments, SIZE_T count) {
  if (segments == nullptr && count != 0) [[unlikely]] {
    return refuse(EINVAL, "the list of segments is null");
  }
  request.wr_id = id;
  request.next = nullptr;
  request.sg_list = frontend::as_verbs(segments);
  request.num_sge = saturate<int>(count);
  return 0;
}

void set_send(ibv_send_wr& request, DWORD flags, NET32 immediate) {
  request.opcode = (flags & WV_SEND_IMMEDIATE) != 0 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
  request.imm_data = immediate;
}

void set_write(ibv_send_wr& request, DWORD flags, NET32 immediate, NET64 address, NET32 rkey) {
  request.opcode =
      (flags & WV_SEND_IMMEDIATE) != 0 ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
  request.imm_data = immediate;
  request.wr.rdma = {turn(address), turn(rkey)};
}

void set_read(ibv_send_wr& request, NET64 address, NET32 rkey) {
  request.opcode = IBV_WR_RDMA_READ;
  request.wr.rdma = {turn(address), turn(rkey)};
}

void set_exchange(ibv_send_wr& request, NET64 compare, NET64 exchange, NET64 address, NET32 rkey) {
  request.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
  request.wr.atomic = {turn(address), turn(compare), turn(exchange), turn(rkey)};
}

void set_add(ibv_send_wr& request, NET64 addend, NET64 address, NET32 rkey) {
  request.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
  request.wr.atomic = {turn(address), turn(addend), 0, turn(rkey)};
}

int set_destination(ibv_send_wr& request, ULONG_PTR address_key, NET32 qpn, NET32 qkey) {
  const auto* const route = frontend::Resource::find<Route>(reinterpret_cast<void*>(address_key));
  if (route == nullptr) return refuse(EINVAL, "no address handle has this AhKey");
  request.wr.ud = {route->verbs.get(), turn(qpn), turn(qkey)};
  return 0;
}

int set_connected(const WV_SEND_REQUEST& from, ibv_send_wr& to) {
  const auto& [address, rkey] = from.Wr.Rdma;
  switch (from.Opcode) {
    case WvSend: set_send(to, from.Flags, from.ImmediateData); return 0;
    case WvRdmaWrite: set_write(to, from.Flags, from.ImmediateData, address, rkey); return 0;
    case WvRdmaRead: set_read(to, address, rkey); return 0;
    case WvCompareExchange:
      set_exchange(to, from.Wr.CompareExchange.Compare, from.Wr.CompareExchange.Exchange, address,
                   rkey);
      return 0;
    case WvFetchAdd: set_add(to, from.Wr.FetchAdd.Add, address, rkey); return 0;
    default: return refuse(EINVAL, "PostSend does not take this opcode");
  }
}

int set_datagram(const WV_SEND_REQUEST& from, ibv_send_wr& to) {
  if (from.Opcode != WvSend) return refuse(EINVAL, "a datagram's opcode is WvSend");
  set_send(to, from.Flags, from.ImmediateData);
  const auto& [address_key, qpn, qkey] = from.Wr.Datagram;
  return set_destination(to, address_key, qpn, qkey);
}

[[gnu::always_inline]] inline HRESULT post_one(ibv_qp* pair, ibv_send_wr& request, UINT64 id,
                                               const WV_SGE* segments, SIZE_T count, DWORD flags) {
  if (set_segments(request, id, segments, count) != 0) return WV_INVALID_PARAMETER;
  request.send_flags = send_flags_of(flags);
  ibv_send_wr* failed;
  return status_of_post(ibv_post_send(pair, &request, &failed));
}

template <auto kSetOperation>
HRESULT post_all(ibv_qp* pair, WV_SEND_REQUEST* requests, WV_SEND_REQUEST** failed) {
  if (requests == nullptr) return null_argument();
  const int error = frontend::post_list<ibv_send_wr>(
      requests, &WV_SEND_REQUEST::pNext,
      [](const WV_SEND_REQUEST& from, ibv_send_wr& to) {
        to.send_flags = send_flags_of(from.Flags);
        const int refusal = set_segments(to, from.WrId, from.pSgl, from.nSge);
        return refusal != 0 ? refusal : kSetOperation(from, to);
      },
      [pair](ibv_send_wr* batch, ibv_send_wr** bad) { return ibv_post_send(pair, batch, bad); });
  if (error != 0 && failed != nullptr) *failed = requests;
  return status_of_post(error);
}

}  // namespace

HRESULT Pair::post_receive(UINT64 id, const WV_SGE* segments, SIZE_T count) const {
  ibv_recv_wr receive;
  ibv_recv_wr* failed;
  if (set_segments(receive, id, segments, count) != 0) return WV_INVALID_PARAMETER;
  return status_of_post(ibv_post_recv(verbs(), &receive, &failed));
}

HRESULT SharedQueue::PostReceive(UINT64 id, WV_SGE* segments, SIZE_T count) {
  ibv_recv_wr receive;
  ibv_recv_wr* failed;
  if (set_segments(receive, id, segments, count) != 0) return WV_INVALID_PARAMETER;
  return status_of_post(ibv_post_srq_recv(verbs(), &receive, &failed));
}

HRESULT ConnectQueuePair::PostSend(WV_SEND_REQUEST* requests, WV_SEND_REQUEST** failed) {
  return post_all<set_connected>(verbs(), requests, failed);
}

HRESULT ConnectQueuePair::Send(UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags,
                               NET32 immediate) {
  ibv_send_wr work;
  set_send(work, flags, immediate);
  return post_one(verbs(), work, id, segments, count, flags);
}

HRESULT ConnectQueuePair::Read(UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags,
                               NET64 address, NET32 rkey) {
  ibv_send_wr work;
  set_read(work, address, rkey);
  return post_one(verbs(), work, id, segments, count, flags);
}

HRESULT ConnectQueuePair::Write(UINT64 id, WV_SGE* segments, SIZE_T count, DWORD flags,
                                NET32 immediate, NET64 address, NET32 rkey) {
  ibv_send_wr work;
  set_write(work, flags, immediate, address, rkey);
  return post_one(verbs(), work, id, segments, count, flags);
}

HRESULT ConnectQueuePair::CompareExchange(UINT64 id, WV_SGE* old_value, DWORD flags, NET64 compare,
                                          NET64 exchange, NET64 address, NET32 rkey) {
  ibv_send_wr work;
  set_exchange(work, compare, exchange, address, rkey);
  return post_one(verbs(), work, id, old_value, 1, flags);
}

HRESULT ConnectQueuePair::FetchAdd(UINT64 id, WV_SGE* old_value, DWORD flags, NET64 addend,
                                   NET64 address, NET32 rkey) {
  ibv_send_wr work;
  set_add(work, addend, address, rkey);
  return post_one(verbs(), work, id, old_value, 1, flags);
}

HRESULT ConnectQueuePair::BindMemoryWindow(IWVMemoryWindow* window, UINT64 id, UINT32 lkey,
                                           DWORD access, DWORD flags, const VOID* buffer,
                                           SIZE_T bytes, NET32* rkey) {
  const Window* const own = ours<Window>(window);
  if (own == nullptr || own->domain.get() != &domain()) {
    return refuse(WV_INVALID_HANDLE, "the window is not of this protection domain");
  }
  if (rkey == nullptr) return null_argument();
  ibv_mw_bind bind{.wr_id = id, .send_flags = send_flags_of(flags)};
  if (bytes != 0) {
    // Only for the lookup: a bind may wait for a connection that needs Control to be made.
    const frontend::Control control;
    bind.bind_info = {domain().region(lkey), reinterpret_cast<std::uintptr_t>(buffer), bytes,
                      remote_access_of(access)};
    if (bind.bind_info.mr == nullptr) return no_such_region();
  }
  const int error = ibv_bind_mw(verbs(), own->verbs.get(), &bind);
  if (error == 0) *rkey = turn(own->verbs->rkey);
  return status_of_post(error);
}

HRESULT DatagramQueuePair::PostSend(WV_SEND_REQUEST* requests, WV_SEND_REQUEST** failed) {
  return post_all<set_datagram>(verbs(), requests, failed);
}

HRESULT DatagramQueuePair::Send(UINT64 id, ULONG_PTR address_key, WV_SGE* segment, DWORD flags,
                                NET32 qpn, NET32 qkey) {
  ibv_send_wr work;
  work.opcode = IBV_WR_SEND;
  if (set_destination(work, address_key, qpn, qkey) != 0) return WV_INVALID_PARAMETER;
  return post_one(verbs(), work, id, segment, 1, flags);
}

HRESULT DatagramQueuePair::SendMessage(WV_SEND_DATAGRAM* message) {
  if (message == nullptr) return null_argument();
  ibv_send_wr work;
  set_send(work, message->Flags, message->ImmediateData);
  if (set_destination(work, message->AhKey, message->DestinationQpn, message->DestinationQkey) !=
      0) {
    return WV_INVALID_PARAMETER;
  }
  return post_one(verbs(), work, message->WrId, message->pSgl, message->nSge, message->Flags);
}

}  // namespace anyverbs::winverbs
