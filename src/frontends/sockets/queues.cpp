#include "sockets/queues.h"

#include <algorithm>

namespace anyverbs::sockets {
namespace {

// A receive's tag is its index.
constexpr std::uint32_t kSendTag = ~0U;

}  // namespace

Queues::Queues(Reactor& reactor, rdma_cm_id& id, const Shape& shape, Client& client)
    : reactor_{reactor},
      id_{id},
      shape_{shape},
      client_{client},
      share_{reactor, id.verbs, shape.sends + shape.receives, *this},
      head_after_(shape.sends) {
  const std::size_t bytes = shape.staging_bytes + shape.sends * kSmallBytes +
                            std::size_t{shape.receives} * shape.receive_bytes;
  memory_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
  region_.reset(made(ibv_reg_mr(id.pd, memory_.get(), bytes, IBV_ACCESS_LOCAL_WRITE)));

  ibv_qp_init_attr wanted{.send_cq = share_.cq(),
                          .recv_cq = share_.cq(),
                          .cap = {shape.sends, shape.receives, 1, 1, shape.inline_bytes},
                          .qp_type = id.qp_type,
                          .sq_sig_all = 1};
  // Devices do not tell their inline limit.
  if (ibv_qp_init_attr tried = wanted; rdma_create_qp(&id, nullptr, &tried) != 0) {
    wanted.cap.max_inline_data = shape_.inline_bytes = 0;
    must(rdma_create_qp(&id, nullptr, &wanted));
  }
  for (std::uint32_t index = 0; index < shape.receives; ++index) {
    if (const int error = post_receive(index); error != 0) {
      rdma_destroy_qp(&id);
      throw Failure{error};
    }
  }
}

std::size_t Queues::room() const {
  const std::size_t free = shape_.staging_bytes - (head_ - tail_);
  const std::size_t to_end = shape_.staging_bytes - head_ % shape_.staging_bytes;
  return std::max(free > to_end ? std::max(to_end, free - to_end) : free, kSmallBytes);
}

std::byte* Queues::stage(std::size_t bytes) {
  if (bytes <= kSmallBytes) {
    staged_ = {&memory_[shape_.staging_bytes + posted_ % shape_.sends * kSmallBytes], bytes};
    return staged_.data();
  }
  const std::size_t to_end = shape_.staging_bytes - head_ % shape_.staging_bytes;
  if (to_end < bytes) head_ += to_end;
  staged_ = {&memory_[head_ % shape_.staging_bytes], bytes};
  head_ += bytes;
  return staged_.data();
}

void Queues::post(ibv_send_wr request) {
  const std::span payload = std::exchange(staged_, {});
  ibv_sge segment{reinterpret_cast<std::uintptr_t>(payload.data()),
                  static_cast<std::uint32_t>(payload.size()), region_->lkey};
  request.wr_id = share_.request_id(kSendTag);
  request.sg_list = &segment;
  request.num_sge = payload.empty() ? 0 : 1;
  if (!payload.empty() && payload.size() <= shape_.inline_bytes) {
    request.send_flags |= IBV_SEND_INLINE;
  }
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(id_.qp, &request, &refused) != 0) {
    client_.on_failure(IBV_WC_GENERAL_ERR);
    return;
  }
  head_after_[posted_++ % shape_.sends] = head_;
  reactor_.note_post();
}

std::byte* Queues::receive_slot(std::uint32_t index) const {
  return memory_.get() + shape_.staging_bytes + shape_.sends * kSmallBytes +
         std::size_t{index} * shape_.receive_bytes;
}

int Queues::post_receive(std::uint32_t index) {
  ibv_sge segment{reinterpret_cast<std::uintptr_t>(receive_slot(index)), shape_.receive_bytes,
                  region_->lkey};
  ibv_recv_wr request{share_.request_id(index), nullptr, &segment, 1};
  ibv_recv_wr* refused = nullptr;
  return ibv_post_recv(id_.qp, &request, &refused);
}

void Queues::on_completion(const ibv_wc& completion) {
  const auto tag = static_cast<std::uint32_t>(completion.wr_id);
  if (completion.status != IBV_WC_SUCCESS) client_.on_failure(completion.status);
  if (tag == kSendTag) {
    tail_ = head_after_[completed_++ % shape_.sends];
    // The start of the ring is the likeliest to be in the cache.
    if (idle()) head_ = tail_ = 0;
  } else if (completion.status == IBV_WC_SUCCESS) {
    const bool filled = completion.opcode == IBV_WC_RECV;
    client_.on_received(completion, {receive_slot(tag), filled ? completion.byte_len : 0});
    if (post_receive(tag) != 0) client_.on_failure(IBV_WC_GENERAL_ERR);
  }
}

}  // namespace anyverbs::sockets
