#include "soft/reporter.h"

#include <array>
#include <cinttypes>
#include <cstdio>

#include "soft/express.h"
#include "soft/objects.h"
#include "soft/tap/tap.h"
#include "support/counter_names.h"
#include "support/settings.h"

namespace anyverbs::soft {
namespace {

using engine::Outcome;
using engine::QpEvent;

ibv_event_type type_of(QpEvent event) {
  switch (event) {
    case QpEvent::kEstablished: return IBV_EVENT_COMM_EST;
    case QpEvent::kInvalidRequest: return IBV_EVENT_QP_REQ_ERR;
    case QpEvent::kAccessViolation: return IBV_EVENT_QP_ACCESS_ERR;
    case QpEvent::kLastReceiveTaken: return IBV_EVENT_QP_LAST_WQE_REACHED;
    case QpEvent::kDrained: return IBV_EVENT_SQ_DRAINED;
    default: return IBV_EVENT_QP_FATAL;
  }
}

}  // namespace

void Reporter::on_notification(engine::CompletionQueue& queue) {
  Cq& cq = static_cast<Cq&>(queue);
  if (cq.channel != nullptr) static_cast<Channel*>(cq.channel)->events.raise(cq.in_channel);
}

void Reporter::before_completion(engine::CompletionQueue& queue) {
  Express::before_completion(static_cast<Cq&>(queue));
}

void Reporter::before_change(engine::QueuePair& pair) { Express::revoke(static_cast<Qp&>(pair)); }

void Reporter::on_overflow(engine::CompletionQueue& queue) {
  Cq& cq = static_cast<Cq&>(queue);
  log(LogLevel::kWarn, "a completion queue of %d entries overflowed", cq.cqe);
  cq.async_events.raise({.element = {.cq = cq.verbs()}, .event_type = IBV_EVENT_CQ_ERR}, cq);
}

void Reporter::on_limit_reached(engine::ReceiveQueue& shared_queue) {
  Srq& srq = static_cast<Srq&>(shared_queue);
  srq.async_events.raise({.element = {.srq = &srq}, .event_type = IBV_EVENT_SRQ_LIMIT_REACHED},
                         srq);
}

void Reporter::on_event(engine::QueuePair& pair, QpEvent event) {
  Qp& qp = static_cast<Qp&>(pair);
  qp.async_events.raise({.element = {.qp = qp.verbs()}, .event_type = type_of(event)}, qp);
  if (event != QpEvent::kEstablished) return;
  publish(qp, true);
  if (links_.manager) links_.manager->on_established(qp.number());
}

void Reporter::on_change(engine::QueuePair& pair) {
  const engine::QpState state = pair.attributes().state;
  static_cast<Qp&>(pair).qp_base.state = static_cast<ibv_qp_state>(state);
  if (links_.tap) links_.tap->on_change(pair);
  // In RTR the first request must come as a packet, to raise IBV_EVENT_COMM_EST.
  publish(pair, state > engine::QpState::kReadyToReceive);
}

void Reporter::publish(const engine::QueuePair& pair, bool open_to_shortcuts) {
  const std::uint32_t row = links_.hub.row_of(local::block_of(pair.number()));
  // A shortcut would pass the tap by.
  if (publisher_.update(row, pair, open_to_shortcuts && !links_.tap))
    links_.hub.wait_for_shortcuts();
}

void Reporter::on_failure(engine::QueuePair& pair, Outcome outcome, const engine::Reason& reason) {
  troubles_.note_failure(pair, outcome, reason);
  log(LogLevel::kWarn, "queue pair 0x%x failed with %s: %s", pair.number(), name_of(outcome),
      in_words(reason).data());
  const engine::QpAttributes& path = pair.attributes();
  if (outcome != Outcome::kRetriesExceeded) return;
  if (settings().faults.any()) {
    log(LogLevel::kWarn, "the cause may be this process's own ANYVERBS_FAULTS");
  } else if (!path.link->traits().local) {
    links_.sender.explain_silence(path.route);
  }
}

void Reporter::on_drop(engine::QueuePair& pair, const engine::Reason& reason) {
  troubles_.note_drop(pair, reason);
  const bool again = std::exchange(static_cast<Qp&>(pair).has_dropped, true);
  const LogLevel level = again ? LogLevel::kDebug : LogLevel::kInfo;
  if (logs(level)) {
    log(level, "queue pair 0x%x dropped a packet: %s", pair.number(), in_words(reason).data());
  }
}

void Reporter::on_unbinding(const engine::Region& window) {
  publisher_.withdraw(window, nullptr);
  links_.hub.wait_for_shortcuts();
}

anyverbs_qp_counters public_counters(const engine::QueuePair& qp) {
  const engine::Link* const link = qp.attributes().link;
  const anyverbs_link kind = link == nullptr        ? ANYVERBS_LINK_NONE
                             : link->traits().local ? ANYVERBS_LINK_LOCAL
                                                    : ANYVERBS_LINK_ROCE;
  const engine::QpCounters& counted = qp.counters();
  return {.link = kind,
          .messages_sent = counted.messages_sent,
          .bytes_sent = counted.bytes_sent,
          .messages_received = counted.messages_received,
          .bytes_received = counted.bytes_received,
          .mapped_operations = counted.mapped_operations,
          .kernel_copies = counted.kernel_copies,
          .packets_sent = counted.packets_sent,
          .packets_received = counted.packets_received,
          .packets_resent = counted.packets_resent,
          .packets_duplicate = counted.packets_duplicate,
          .packets_dropped = counted.packets_dropped,
          .ack_timeouts = counted.ack_timeouts,
          .sequence_naks_sent = counted.sequence_naks_sent,
          .sequence_naks_received = counted.sequence_naks_received,
          .rnr_naks_sent = counted.rnr_naks_sent,
          .rnr_naks_received = counted.rnr_naks_received,
          .bytes_borrowed = counted.bytes_borrowed,
          .loss_probes = counted.loss_probes,
          .congestion_marks = counted.congestion_marks,
          .cnps_sent = counted.cnps_sent,
          .cnps_received = counted.cnps_received};
}

void log_counters(const engine::QueuePair& qp) {
  if (!logs(LogLevel::kInfo)) return;
  constexpr std::array kLinks{"none", "local", "roce"};
  const anyverbs_qp_counters all = public_counters(qp);
  constexpr std::size_t kLongestCounter = 48;
  std::array<char, kLongestCounter * std::size(kQpCounters)> words;
  char* end = words.data();
  for (const auto& [name, field] : kQpCounters) {
    end += std::snprintf(end, kLongestCounter, " %s=%" PRIu64, name, all.*field);
  }
  log(LogLevel::kInfo, "queue pair 0x%x destroyed: link=%s%s", qp.number(), kLinks[all.link],
      words.data());
}

}  // namespace anyverbs::soft
