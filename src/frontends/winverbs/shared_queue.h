#pragma once

#include "domain.h"

namespace anyverbs::winverbs {

class SharedQueue final : public Overlapped<IWVSharedReceiveQueue, IID_IWVSharedReceiveQueue>,
                          frontend::EventTarget {
 public:
  explicit SharedQueue(Domain& domain) : Overlapped{domain.file()}, domain_{hold(domain)} {}
  HRESULT open(SIZE_T depth, SIZE_T most_segments, SIZE_T limit);
  const frontend::Device& device() const { return domain_->device(); }
  ibv_srq* verbs() const { return queue_.get(); }

  HRESULT Query(SIZE_T* depth, SIZE_T* most_segments, SIZE_T* limit) override;
  HRESULT Modify(SIZE_T depth, SIZE_T limit) override;
  HRESULT PostReceive(UINT64 id, WV_SGE* segments, SIZE_T count) override;
  HRESULT Notify(OVERLAPPED* overlapped) override;

 private:
  HRESULT arm();
  void cancel() override { waiting_.complete(*file(), WV_CANCELLED); }
  void on_async_event(ibv_event_type type) override;

  std::shared_ptr<Domain> domain_;
  Owned<ibv_srq> queue_;
  // Verbs forgets the limit when it is reached, so each Notify sets it again.
  ibv_srq_attr shape_{};
  Requests waiting_;
};

}  // namespace anyverbs::winverbs
