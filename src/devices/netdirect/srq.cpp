#include "netdirect/srq.h"

#include <algorithm>

#include "netdirect/extension.h"
#include "netdirect/request.h"
#include "netdirect/status.h"

namespace anyverbs::netdirect {

Srq::Srq(Adapter& adapter, AsyncEvents& events, Pd& domain)
    : ibv_srq{}, adapter_{adapter}, domain_{domain.domain}, events_{events} {
  context = domain.context;
  pd = &domain;
}

Srq::~Srq() {
  if (awaits_notice_) object_->CancelOverlappedRequests();
}

Status Srq::open(const ibv_srq_attr& attributes) {
  const ND2_ADAPTER_INFO& info = adapter_.info();
  if (info.MaxSharedReceiveQueueDepth == 0) {
    return unsupported("the adapter has no shared receive queues");
  }
  if (attributes.max_wr == 0 || attributes.max_wr > info.MaxSharedReceiveQueueDepth ||
      attributes.max_sge > info.MaxReceiveSge) {
    return invalid("max_wr must be from 1 to max_srq_wr, and max_sge at most max_srq_sge");
  }
  attributes_ = {attributes.max_wr, std::max(attributes.max_sge, 1U), 0};
  return check(adapter_.object().CreateSharedReceiveQueue(
                   IID_IND2SharedReceiveQueue, adapter_.file(), attributes_.max_wr,
                   attributes_.max_sge, 0, 0, 0, into(object_)),
               "the provider cannot make the shared receive queue");
}

// To a provider zero means no change, so a limit of zero only makes us ignore its notice.
Status Srq::modify(const ibv_srq_attr& attributes, int mask) {
  if ((mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) != 0)
    return invalid("the mask has an unknown bit");
  const bool resizes = (mask & IBV_SRQ_MAX_WR) != 0;
  if (resizes && Extension::wanted()) {
    return unsupported("with ANYVERBS_ND_IMMEDIATE or _WAIT_FOR_RECEIVE, an SRQ keeps its size");
  }
  const ULONG depth = resizes ? attributes.max_wr : attributes_.max_wr;
  const ULONG limit = (mask & IBV_SRQ_LIMIT) != 0 ? attributes.srq_limit : attributes_.srq_limit;
  if (depth == 0 || depth > adapter_.info().MaxSharedReceiveQueueDepth || limit > depth) {
    return invalid("max_wr must be from 1 to max_srq_wr, and srq_limit at most max_wr");
  }
  const Status modified = check(object_->Modify(resizes ? depth : 0, limit),
                                "the provider cannot change the shared receive queue");
  if (!modified) return modified;
  attributes_.max_wr = depth;
  attributes_.srq_limit = limit;
  if (limit == 0 || awaits_notice_) return {};
  Worker::get().begin(
      scope_, object(), [&](OVERLAPPED* overlapped) { return object_->Notify(overlapped); },
      [this](HRESULT status) { on_notice(status); });
  awaits_notice_ = true;
  return {};
}

void Srq::on_notice(HRESULT status) {
  awaits_notice_ = false;
  adapter_.notice(status);
  if (std::exchange(attributes_.srq_limit, 0) == 0 && status == ND_SUCCESS) return;
  events_.raise(
      {.element = {.srq = this},
       .event_type = status == ND_SUCCESS ? IBV_EVENT_SRQ_LIMIT_REACHED : IBV_EVENT_SRQ_ERR},
      *this);
}

Status Srq::post(const ibv_recv_wr& request) const {
  std::span<const ibv_sge> segments = segments_of(request);
  if (segments.size() > attributes_.max_sge) return invalid("num_sge is more than max_sge");
  ibv_sge refused;
  if (!adapter_.keys().cover(segments, domain_, true)) [[unlikely]] {
    refused = adapter_.refused_segment(segments);
    segments = {&refused, 1};
  }
  const HRESULT status =
      object_->Receive(to_context(request.wr_id), to_sges(segments.data()), segments.size());
  return status == ND_SUCCESS ? Status{} : check(status, "the shared queue takes no more receives");
}

Status Srq::post_and_collect(const ibv_recv_wr& request) {
  if (++posts_ >= attributes_.max_wr) {
    posts_ = 0;
    for (const auto& [cq, qps] : cqs_) cq->collect();
  }
  return post(request);
}

void Srq::detach(Cq& cq) {
  if (--cqs_[&cq] == 0) cqs_.erase(&cq);
}

}  // namespace anyverbs::netdirect
