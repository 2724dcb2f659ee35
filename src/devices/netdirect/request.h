// From a work request to a provider's call.
#pragma once

#include <span>

#include "netdirect/direct.h"

namespace anyverbs::netdirect {

inline constexpr ULONG kReadFlags = _ANYVERBS_ND_READ_FLAGS;

template <class Request>
std::span<const ibv_sge> segments_of(const Request& request) {
  return {request.sg_list, static_cast<std::uint32_t>(request.num_sge)};
}

// Whether a provider has a call for it.
constexpr bool is_plain(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_READ;
}

constexpr bool has_immediate(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

constexpr ibv_wc_opcode completion_of(ibv_wr_opcode opcode) {
  if (opcode == IBV_WR_RDMA_READ) return IBV_WC_RDMA_READ;
  return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ? IBV_WC_SEND : IBV_WC_RDMA_WRITE;
}

// Leaves out any immediate data.
inline HRESULT issue(IND2QueuePair& qp, void* context, const ibv_send_wr& wr, ULONG flags) {
  switch (completion_of(wr.opcode)) {
    case IBV_WC_SEND: return _anyverbs_nd_send(to_direct(qp), to_number(context), &wr, flags);
    case IBV_WC_RDMA_READ: return _anyverbs_nd_read(to_direct(qp), to_number(context), &wr, flags);
    default: return _anyverbs_nd_write(to_direct(qp), to_number(context), &wr, flags);
  }
}

}  // namespace anyverbs::netdirect
