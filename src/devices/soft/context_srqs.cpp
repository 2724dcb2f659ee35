// Shared receive queues.
#include "engine/limits.h"
#include "soft/context.h"

namespace anyverbs::soft {

Result<ibv_srq*> SoftContext::create_srq(ibv_srq_init_attr_ex& attributes) {
  if (host_->inherited()) return kInherited;
  const bool xrc = attributes.srq_type == IBV_SRQT_XRC;
  if (!xrc && attributes.srq_type != IBV_SRQT_BASIC) {
    return Error{Errc::kUnsupported, "the SRQ types are basic and XRC"};
  }
  if (xrc && (attributes.xrcd == nullptr || attributes.cq == nullptr)) {
    return invalid("an XRC SRQ needs an XRC domain and a completion queue");
  }
  if (attributes.attr.max_wr == 0) return invalid("an SRQ's max_wr cannot be 0");

  const Host::Call call{*host_};
  if (objects_->srqs.size() == engine::kMaxSharedQueues) {
    return Error{Errc::kNoMemory, "there are max_srq shared receive queues already"};
  }
  Pd& domain = *static_cast<Pd*>(attributes.pd);
  Srq& srq = objects_->srqs.create(*host_, objects_->async_events, host_->engine().environment(),
                                   domain.domain);
  Status made = srq.allocate(attributes.attr.max_wr, attributes.attr.max_sge);
  if (made && xrc) made = host_->engine().add_xrc_queue(srq);
  if (!made) {
    objects_->srqs.destroy(srq);
    return made.error();
  }
  if (xrc) {
    Cq& cq = Cq::of(attributes.cq);
    srq.xrcd = static_cast<Xrcd*>(attributes.xrcd);
    srq.xrc.domain = srq.xrcd->shared->domain;
    srq.xrc.cq = &cq;
    ++srq.xrcd->users;
    ++cq.users;
  }
  srq.context = verbs();
  srq.srq_context = attributes.srq_context;
  srq.pd = attributes.pd;
  attributes.attr.max_wr = srq.depth();
  attributes.attr.max_sge = srq.max_segments();
  ++domain.users;
  return &srq;
}

Result<std::uint32_t> SoftContext::number(ibv_srq* handle) {
  const Srq& srq = *static_cast<Srq*>(handle);
  if (srq.xrcd == nullptr) return Error{Errc::kUnsupported, "only an XRC SRQ has a number"};
  return srq.xrc.number;
}

Status SoftContext::modify(ibv_srq* srq, const ibv_srq_attr& attributes, int mask) {
  if (host_->inherited()) return kInherited;
  if ((mask & ~IBV_SRQ_LIMIT) != 0) return invalid("only an SRQ's limit can be changed");
  const Host::Call call{*host_};
  return mask == 0 ? Status{} : static_cast<Srq*>(srq)->set_limit(attributes.srq_limit);
}

Result<ibv_srq_attr> SoftContext::query(ibv_srq* handle) {
  if (host_->inherited()) return kInherited;
  const std::lock_guard guard{host_->lock()};
  const Srq& srq = *static_cast<Srq*>(handle);
  return ibv_srq_attr{srq.depth(), srq.max_segments(), srq.limit()};
}

Status SoftContext::destroy(ibv_srq* handle) {
  if (host_->inherited()) return {};
  const Host::Call call{*host_};
  Srq& srq = *static_cast<Srq*>(handle);
  if (srq.users != 0) return Error{Errc::kBusy, "a queue pair still uses the SRQ"};
  silence(srq);
  remove(srq);
  return {};
}

void SoftContext::remove(Srq& srq) {
  if (srq.xrcd != nullptr) {
    host_->engine().remove_xrc_queue(srq);
    --srq.xrcd->users;
    --static_cast<Cq*>(srq.xrc.cq)->users;
  }
  --static_cast<Pd*>(srq.pd)->users;
  objects_->srqs.destroy(srq);
}

}  // namespace anyverbs::soft
