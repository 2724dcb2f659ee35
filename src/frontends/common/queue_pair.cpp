#include "common/queue_pair.h"

#include <cerrno>

namespace anyverbs::frontend {
namespace {

struct Fields {
  int needed = 0;
  int allowed = 0;
};

Fields fields_of(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to) {
  const auto connected = [&](int fields) { return type != IBV_QPT_UD ? fields : 0; };
  const auto reliable = [&](int fields) { return type == IBV_QPT_RC ? fields : 0; };
  const int admission = type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  const int initial = IBV_QP_PKEY_INDEX | IBV_QP_PORT | admission;
  const int while_sending = admission | reliable(IBV_QP_MIN_RNR_TIMER);
  switch (to) {
    case IBV_QPS_INIT: return {from == IBV_QPS_RESET ? initial : 0, initial};
    case IBV_QPS_RTR:
      return {connected(IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
                  reliable(IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
              IBV_QP_PKEY_INDEX | admission};
    case IBV_QPS_RTS:
      if (from != IBV_QPS_RTR) return {0, while_sending};
      return {IBV_QP_SQ_PSN | reliable(IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                       IBV_QP_MAX_QP_RD_ATOMIC),
              while_sending};
    case IBV_QPS_SQD: return {0, from == IBV_QPS_RTS ? IBV_QP_EN_SQD_ASYNC_NOTIFY : admission};
    default: return {};
  }
}

}  // namespace

int QueuePair::open(ibv_pd& domain, ibv_qp_init_attr& shape, CompletionQueue& sends,
                    CompletionQueue& receives, void* owner) {
  shape.send_cq = sends.verbs();
  shape.recv_cq = receives.verbs();
  pair_.reset(ibv_create_qp(&domain, &shape));
  if (!pair_) return errno;
  queues_ = {&sends, &receives};
  for (CompletionQueue* const queue : queues_) queue->add(pair_->qp_num, owner);
  return 0;
}

void QueuePair::close() {
  if (!pair_) return;
  const std::uint32_t number = pair_->qp_num;
  pair_.reset();
  for (CompletionQueue* const queue : queues_) queue->remove(number);
}

int QueuePair::query(ibv_qp_attr& attributes, ibv_qp_init_attr& shape) const {
  constexpr int kEverything = (IBV_QP_DEST_QPN << 1) - 1;
  return ibv_query_qp(pair_.get(), &attributes, kEverything, &shape);
}

ibv_qp_state QueuePair::state() const {
  ibv_qp_attr now{};
  ibv_qp_init_attr unused{};
  return ibv_query_qp(pair_.get(), &now, IBV_QP_STATE, &unused) == 0 ? now.qp_state : IBV_QPS_ERR;
}

int QueuePair::modify(ibv_qp_attr attributes, int mask) {
  const ibv_qp_state from = state();
  if ((mask & IBV_QP_STATE) == 0) attributes.qp_state = from;
  if (attributes.qp_state == IBV_QPS_ERR) {
    flush();
    return 0;
  }
  const Fields fields = fields_of(pair_->qp_type, from, attributes.qp_state);
  return ibv_modify_qp(pair_.get(), &attributes,
                       IBV_QP_STATE | fields.needed | (mask & fields.allowed));
}

void QueuePair::flush() {
  if (state() == IBV_QPS_RESET) modify({.qp_state = IBV_QPS_INIT, .port_num = kPort}, IBV_QP_STATE);
  queues_.front()->catch_up();
  ibv_qp_attr failed{.qp_state = IBV_QPS_ERR};
  ibv_modify_qp(pair_.get(), &failed, IBV_QP_STATE);
}

}  // namespace anyverbs::frontend
