// Passes on what happens in the engine: to the program as events, to its user through the log, and
// to peers on this host through the directory.
#pragma once

#include <anyverbs/counters.h>

#include "engine/environment.h"
#include "soft/links.h"
#include "soft/troubles.h"

namespace anyverbs::soft {

class Reporter final : public engine::Observer {
 public:
  Reporter(local::Publisher& publisher, Links& links, Troubles& troubles)
      : publisher_{publisher}, links_{links}, troubles_{troubles} {}

  void on_notification(engine::CompletionQueue& queue) override;
  void before_completion(engine::CompletionQueue& queue) override;
  void before_change(engine::QueuePair& pair) override;
  void on_overflow(engine::CompletionQueue& queue) override;
  void on_limit_reached(engine::ReceiveQueue& shared_queue) override;
  void on_event(engine::QueuePair& pair, engine::QpEvent event) override;
  void on_change(engine::QueuePair& pair) override;
  void on_failure(engine::QueuePair& pair, engine::Outcome outcome,
                  const engine::Reason& reason) override;
  void on_drop(engine::QueuePair& pair, const engine::Reason& reason) override;
  void on_bound(const engine::Region& window) override { publisher_.publish_window(window); }
  void on_unbinding(const engine::Region& window) override;

 private:
  void publish(const engine::QueuePair& pair, bool open_to_shortcuts);

  local::Publisher& publisher_;
  Links& links_;
  Troubles& troubles_;
};

anyverbs_qp_counters public_counters(const engine::QueuePair& qp);
void log_counters(const engine::QueuePair& qp);

}  // namespace anyverbs::soft
