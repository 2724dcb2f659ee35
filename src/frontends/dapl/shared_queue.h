#pragma once

#include <atomic>

#include "common/channels.h"
#include "memory.h"

namespace anyverbs::dapl {

class SharedQueue final : public Object, frontend::EventTarget {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_SRQ;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_SRQ;

  explicit SharedQueue(Zone& zone) : Object{zone.adapter()}, zone_{zone} {}
  DAT_RETURN open(DAT_SRQ_ATTR& attributes);

  ibv_srq* verbs() const { return queue_.get(); }
  const Zone& zone() const { return zone_; }
  // Receives that were posted and have not been seen to complete.
  std::atomic<DAT_COUNT>& outstanding() { return outstanding_; }

  DAT_RETURN resize(DAT_COUNT depth);
  DAT_RETURN set_low_watermark(DAT_COUNT level);
  void describe(DAT_SRQ_PARAM& param) const;

 private:
  void close() override { queue_.reset(); }
  void on_async_event(ibv_event_type type) override;

  Zone& zone_;
  frontend::Owned<ibv_srq> queue_;
  DAT_SRQ_ATTR attributes_{};
  DAT_SRQ_STATE state_ = DAT_SRQ_STATE_OPERATIONAL;
  std::atomic<DAT_COUNT> outstanding_{0};
};

}  // namespace anyverbs::dapl
