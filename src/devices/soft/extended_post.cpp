// The ibv_wr_* calls. They build classic requests, without the host's lock.
#include <cstring>
#include <new>

#include "soft/data_path.h"

namespace anyverbs::soft {
namespace {

constexpr std::uint64_t kDatagramOperations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
constexpr std::uint64_t kUnreliableOperations = kDatagramOperations | IBV_QP_EX_WITH_RDMA_WRITE |
                                                IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
                                                IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW;
constexpr std::uint64_t kReliableOperations =
    kUnreliableOperations | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
    IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV;
// Up to here, an opcode is the number of its flag's bit.
static_assert(IBV_QP_EX_WITH_SEND_WITH_INV == 1 << IBV_WR_SEND_WITH_INV);

SendBatch& batch_of(ibv_qp_ex* qp) { return *static_cast<Qp*>(qp)->batch; }

void spoil(SendBatch& batch, Error error) {
  if (batch.status) batch.status = error;
}

// A batch that has gone wrong is never posted, so its first request takes whatever follows.
ibv_send_wr& add(ibv_qp_ex* qp, ibv_wr_opcode opcode) {
  SendBatch& batch = batch_of(qp);
  if (batch.count == batch.shape.depth) spoil(batch, {Errc::kNoMemory, "the send queue is full"});
  if ((batch.operations >> opcode & 1) == 0) {
    spoil(batch, invalid("the operation is not among the queue pair's send_ops_flags"));
  }
  const std::size_t index = batch.status ? batch.count++ : 0;
  ibv_send_wr& wr = batch.requests[index];
  wr.wr_id = qp->wr_id;
  wr.sg_list = &batch.segments[index * batch.shape.max_segments];
  wr.next = nullptr;
  wr.num_sge = 0;
  wr.opcode = opcode;
  wr.send_flags = qp->wr_flags & ~unsigned{IBV_SEND_INLINE};
  wr.imm_data = 0;
  wr.wr.atomic = {};
  wr.qp_type.xrc.remote_srqn = 0;
  return wr;
}

// The request that a setter is for; null if the batch has gone wrong.
ibv_send_wr* newest(SendBatch& batch) {
  if (batch.count == 0) spoil(batch, invalid("data or an address was set before any operation"));
  return batch.status ? &batch.requests[batch.count - 1] : nullptr;
}

ibv_send_wr& add_one_sided(ibv_qp_ex* qp, ibv_wr_opcode opcode, std::uint32_t key,
                           std::uint64_t address) {
  ibv_send_wr& wr = add(qp, opcode);
  wr.wr.rdma = {address, key};
  return wr;
}

void install_operations(ibv_qp_ex& table) {
  using std::uint32_t;
  using std::uint64_t;
  table.wr_send = [](ibv_qp_ex* qp) { add(qp, IBV_WR_SEND); };
  table.wr_send_imm = [](ibv_qp_ex* qp, __be32 data) {
    add(qp, IBV_WR_SEND_WITH_IMM).imm_data = data;
  };
  table.wr_send_inv = [](ibv_qp_ex* qp, uint32_t key) {
    add(qp, IBV_WR_SEND_WITH_INV).invalidate_rkey = key;
  };
  table.wr_rdma_read = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    add_one_sided(qp, IBV_WR_RDMA_READ, key, address);
  };
  table.wr_rdma_write = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    add_one_sided(qp, IBV_WR_RDMA_WRITE, key, address);
  };
  table.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, __be32 data) {
    add_one_sided(qp, IBV_WR_RDMA_WRITE_WITH_IMM, key, address).imm_data = data;
  };
  table.wr_atomic_cmp_swp = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t compare,
                               uint64_t swap) {
    add(qp, IBV_WR_ATOMIC_CMP_AND_SWP).wr.atomic = {address, compare, swap, key};
  };
  table.wr_atomic_fetch_add = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t addend) {
    add(qp, IBV_WR_ATOMIC_FETCH_AND_ADD).wr.atomic = {address, addend, 0, key};
  };
  table.wr_bind_mw = [](ibv_qp_ex* qp, ibv_mw* mw, uint32_t key, const ibv_mw_bind_info* target) {
    add(qp, IBV_WR_BIND_MW).bind_mw = {mw, key, *target};
  };
  table.wr_local_inv = [](ibv_qp_ex* qp, uint32_t key) {
    add(qp, IBV_WR_LOCAL_INV).invalidate_rkey = key;
  };

  // No queue pair has the flags for these, so they spoil the batch.
  table.wr_send_tso = [](ibv_qp_ex* qp, void*, std::uint16_t, std::uint16_t) {
    add(qp, IBV_WR_TSO);
  };
  table.wr_atomic_write = [](ibv_qp_ex* qp, uint32_t, uint64_t, const void*) {
    add(qp, IBV_WR_ATOMIC_WRITE);
  };
  table.wr_flush = [](ibv_qp_ex* qp, uint32_t, uint64_t, std::size_t, std::uint8_t, std::uint8_t) {
    add(qp, IBV_WR_FLUSH);
  };
}

void set_segments(ibv_qp_ex* qp, std::size_t count, const ibv_sge* segments) {
  SendBatch& batch = batch_of(qp);
  if (count > batch.shape.max_segments) spoil(batch, invalid("num_sge is more than max_send_sge"));
  if (ibv_send_wr* const wr = newest(batch)) {
    std::copy_n(segments, count, wr->sg_list);
    wr->num_sge = static_cast<int>(count);
  }
}

// The program may reuse its buffers as soon as this returns.
void set_inline_data(ibv_qp_ex* qp, std::size_t count, const ibv_data_buf* buffers) {
  SendBatch& batch = batch_of(qp);
  ibv_send_wr* const wr = newest(batch);
  if (wr == nullptr) return;
  const std::size_t room = batch.shape.max_inline_bytes;
  std::byte* const copy = &batch.inline_data[(batch.count - 1) * room];
  std::size_t length = 0;
  for (const ibv_data_buf& buffer : std::span{buffers, count}) {
    if (buffer.length > room - length) {
      return spoil(batch, {Errc::kNoMemory, "the inline data is longer than max_inline_data"});
    }
    if (buffer.length != 0) std::memcpy(copy + length, buffer.addr, buffer.length);
    length += buffer.length;
  }
  wr->sg_list[0] = {reinterpret_cast<std::uintptr_t>(copy), static_cast<std::uint32_t>(length), 0};
  wr->num_sge = 1;
  wr->send_flags |= IBV_SEND_INLINE;
}

void install_setters(ibv_qp_ex& table) {
  using std::uint32_t;
  table.wr_set_sge_list = set_segments;
  table.wr_set_sge = [](ibv_qp_ex* qp, uint32_t key, std::uint64_t address, uint32_t length) {
    if (ibv_send_wr* const wr = newest(batch_of(qp))) {
      wr->sg_list[0] = {address, length, key};
      wr->num_sge = 1;
    }
  };
  table.wr_set_inline_data_list = set_inline_data;
  table.wr_set_inline_data = [](ibv_qp_ex* qp, void* data, std::size_t length) {
    const ibv_data_buf buffer{data, length};
    set_inline_data(qp, 1, &buffer);
  };
  table.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah* ah, uint32_t number, uint32_t qkey) {
    if (ibv_send_wr* const wr = newest(batch_of(qp))) wr->wr.ud = {ah, number, qkey};
  };
  table.wr_set_xrc_srqn = [](ibv_qp_ex* qp, uint32_t number) {
    if (ibv_send_wr* const wr = newest(batch_of(qp))) wr->qp_type.xrc.remote_srqn = number;
  };
}

void end(ibv_qp_ex* qp) {
  SendBatch& batch = batch_of(qp);
  batch.count = 0;
  batch.status = {};
  batch.building.leave();
}

int complete(ibv_qp_ex* qp) {
  const SendBatch& batch = batch_of(qp);
  const int error = batch.status
                        ? post_batch(*static_cast<Qp*>(qp), {batch.requests.data(), batch.count})
                        : refuse("ibv_wr_complete", batch.status.error());
  end(qp);
  return error;
}

}  // namespace

Status install_extended_posting(Qp& qp, std::uint64_t operations) {
  const std::uint64_t offered = qp.transport() == wire::Transport::kUd   ? kDatagramOperations
                                : qp.transport() == wire::Transport::kUc ? kUnreliableOperations
                                                                         : kReliableOperations;
  if ((operations & ~offered) != 0) {
    return Error{Errc::kUnsupported, "send_ops_flags has an operation that this queue pair lacks"};
  }
  qp.batch.reset(new (std::nothrow) SendBatch{qp.host.engine().environment().allocator,
                                              qp.setup().sends, operations});
  if (!qp.batch || !qp.batch->allocate()) return kOutOfMemory;
  if (static_cast<Pd*>(qp.qp_base.pd)->td != nullptr) qp.batch->building.trust_the_program();

  install_operations(qp);
  install_setters(qp);
  qp.wr_start = [](ibv_qp_ex* started) { batch_of(started).building.enter(); };
  qp.wr_complete = complete;
  qp.wr_abort = end;
  return {};
}

}  // namespace anyverbs::soft
