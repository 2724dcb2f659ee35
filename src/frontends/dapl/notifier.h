#pragma once

#include "object.h"

namespace anyverbs::dapl {

// A consumer notification object: one thing to wait on for several dispatchers.
class Notifier final : public Object {
 public:
  static constexpr auto kKind = DAT_HANDLE_TYPE_CNO;
  static constexpr auto kBadHandle = DAT_INVALID_HANDLE_CNO;

  Notifier(Adapter& adapter, DAT_OS_WAIT_PROXY_AGENT agent) : Object{adapter}, agent_{agent} {}

  // These need Control.
  void set_agent(DAT_OS_WAIT_PROXY_AGENT agent) { agent_ = agent; }
  void trigger(DAT_EVD_HANDLE dispatcher);
  DAT_EVD_HANDLE last_trigger() const { return last_; }
  void describe(DAT_CNO_PARAM& param) const;

  DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& dispatcher);

 private:
  void close() override;

  DAT_OS_WAIT_PROXY_AGENT agent_;
  frontend::Mutex mutex_;
  CONDITION_VARIABLE changed_ = CONDITION_VARIABLE_INIT;
  DAT_EVD_HANDLE last_ = DAT_HANDLE_NULL;
  bool triggered_ = false;
  bool closed_ = false;
};

}  // namespace anyverbs::dapl
