#include "checkers.h"

#include <algorithm>

#include "require.h"

namespace anyverbs::sim {
namespace {

using engine::Completed;
using engine::Completion;
using wire::Operation;

std::size_t grh_bytes(const Flow& flow) { return flow.datagrams() ? sizeof(wire::Grh) : 0; }

bool is_arrival_of(const Flow& flow, const Work& work, const Arrival& arrival) {
  const Completion& completion = arrival.completion;
  const bool send = work.is(Operation::kSend);
  return work.takes_receive() &&
         completion.what == (send ? Completed::kReceive : Completed::kReceivedWrite) &&
         completion.length == grh_bytes(flow) + work.data.size() &&
         ((completion.flags & engine::Completion::kHasImmediate) != 0) ==
             work.request.has_immediate &&
         (!work.request.has_immediate || completion.immediate == work.request.immediate) &&
         (!send ||
          std::equal(work.data.begin(), work.data.end(), &arrival.buffer[grh_bytes(flow)]));
}

// The first request from `index` on that explains `arrival`, or null.
const Work* find_sent(const Flow& flow, const Arrival& arrival, std::size_t index = 0) {
  for (; index < flow.posted.size(); ++index) {
    if (is_arrival_of(flow, flow.plan.work[index], arrival)) return &flow.plan.work[index];
  }
  return nullptr;
}

std::size_t messages_in(const Flow& flow) {
  return static_cast<std::size_t>(std::ranges::count_if(flow.plan.work, &Work::takes_receive));
}

// Every request succeeds in the end, and without a timeout unless the network is at fault.
class CompletionChecker final : public Checker {
 public:
  explicit CompletionChecker(const Faults& faults) : faultless_{!faults.any()} {}
  const char* name() const override { return "completion"; }

  void on_sent(const Flow&, const Completion& completion) override {
    require(completion.outcome == engine::Outcome::kSuccess, "a request failed");
  }
  void on_received(const Flow&, const Arrival& arrival) override {
    require(arrival.completion.outcome == engine::Outcome::kSuccess, "a receive failed");
  }
  void on_end(const Flow& flow) override {
    const engine::QpCounters& sender = flow.sender.counters();
    require(flow.finished == flow.plan.work.size(), "a request never completed");
    if (flow.reliable() || (faultless_ && flow.receiver.counters().packets_dropped == 0)) {
      require(flow.received >= messages_in(flow), "a message never arrived");
    }
    if (!faultless_) return;
    require(sender.ack_timeouts == 0, "an ACK timed out though nothing was lost");
    // On a ring, a gap is how a loan is declined.
    const bool declined =
        sender.sequence_naks_received != 0 && flow.sender.attributes().link->takes_loans();
    // A probe that was not needed costs two packets, unless it has to ask again for a response.
    const bool fetches = std::ranges::any_of(
        flow.plan.work, [](const Work& work) { return work.request.fetches(); });
    require(sender.packets_resent <= 2 * sender.loss_probes ||
                (sender.loss_probes != 0 && fetches) || sender.rnr_naks_received != 0 || declined,
            "a packet was sent again though nothing was lost");
  }

 private:
  bool faultless_;
};

// Completions and effects come in posting order, and no completion comes before its effect.
class OrderChecker final : public Checker {
 public:
  explicit OrderChecker(const Faults& faults)
      : keeps_order_{faults.duplication + faults.reordering == 0} {}
  const char* name() const override { return "order"; }

  void on_sent(const Flow& flow, const Completion& completion) override {
    std::size_t next = flow.finished;
    while (next < flow.posted.size() && !flow.plan.signal_all &&
           !flow.plan.work[next].request.signalled) {
      ++next;
    }
    require(next < flow.posted.size() && completion.id == next,
            "a completion is not for the next signalled request");
    if (flow.reliable()) require_done(flow, flow.plan.work[next]);
  }

  // A message that was never sent is for the data checker to report.
  void on_received(const Flow& flow, const Arrival& arrival) override {
    if ((!flow.reliable() && !keeps_order_) || find_sent(flow, arrival) == nullptr) return;
    const Work* const work = find_sent(flow, arrival, next_message_);
    require(work != nullptr, "a message came after one that was sent later");
    for (; flow.reliable() && next_message_ != work->request.id; ++next_message_) {
      require(!flow.plan.work[next_message_].takes_receive(), "a message overtook another");
    }
    next_message_ = work->request.id + 1;
    if (flow.reliable()) require_done(flow, *work);
  }

  void on_end(const Flow& flow) override {
    if (!flow.reliable()) return;
    std::vector<std::uint64_t> ends;
    for (const Work& work : flow.plan.work) {
      if (work.is(Operation::kWrite) && !work.data.empty()) {
        ends.push_back(work.target_offset + work.data.size());
      }
    }
    // A WRITE that goes in pieces has more ends, before its own.
    const bool in_pieces = flow.sender.attributes().link->traits().batch_bytes != 0;
    std::size_t found = 0;
    for (const std::size_t end : flow.target.tally().write_ends) {
      require(found != ends.size(), "a WRITE went on after its last byte");
      if (end == ends[found]) ++found;
    }
    require(found == ends.size() && (in_pieces || flow.target.tally().write_ends == ends),
            "the WRITEs did not each end with their last byte, in posting order");
  }

 private:
  static void require_done(const Flow& flow, const Work& work) {
    const Memory::Tally& tally = flow.target.tally();
    require(tally.bytes_written >= work.bytes_written && tally.atomics >= work.atomics,
            "a completion came before an earlier WRITE or atomic took effect");
  }

  bool keeps_order_;
  std::size_t next_message_ = 0;
};

// Nothing runs twice. UC and UD promise that only on a network that makes no copies.
class ExactlyOnceChecker final : public Checker {
 public:
  explicit ExactlyOnceChecker(const Faults& faults) : copies_{faults.duplication != 0} {}
  const char* name() const override { return "exactly once"; }

  void on_sent(const Flow& flow, const Completion&) override { check(flow, flow.received); }
  void on_received(const Flow& flow, const Arrival&) override { check(flow, flow.received + 1); }
  void on_end(const Flow& flow) override {
    check(flow, flow.received);
    require(flow.sender.counters().messages_sent == flow.plan.work.size(),
            "messages_sent is not the number of requests");
    if (!flow.reliable()) return;
    const engine::QpCounters& sender = flow.sender.counters();
    // A long READ is several requests to its responder.
    require(flow.receiver.counters().messages_received + sender.mapped_operations +
                    sender.kernel_copies >=
                flow.plan.work.size(),
            "a request completed without having run");
  }

 private:
  void check(const Flow& flow, std::size_t received) const {
    if ((copies_ && !flow.reliable()) || flow.posted.empty()) return;
    const Work& newest = flow.plan.work[flow.posted.size() - 1];
    require(flow.target.tally().bytes_written <= newest.bytes_written, "a WRITE ran twice");
    require(flow.target.tally().atomics <= newest.atomics, "an atomic ran twice");
    require(received <= messages_in(flow), "a message was received twice");
  }

  bool copies_;
};

// Each byte is the one that running the work in order would give, and no other byte changes.
class DataChecker final : public Checker {
 public:
  const char* name() const override { return "data"; }

  void on_sent(const Flow& flow, const Completion& completion) override {
    for (std::size_t index = flow.finished; index <= completion.id; ++index) {
      require(flow.plan.work[index].request.is_inline ||
                  flow.local.read(flow.posted[index]) == flow.plan.work[index].data,
              "a READ or atomic brought the wrong data, or a source changed");
    }
    const Work& work = flow.plan.work[completion.id];
    require(completion.length == work.data.size() && completion.what == completed_as(work),
            "a completion has the wrong length or opcode");
  }

  void on_received(const Flow& flow, const Arrival& arrival) override {
    const Completion& completion = arrival.completion;
    const Work* const work = find_sent(flow, arrival);
    require(work != nullptr, "a message arrived that was never sent");
    require(completion.source_qp == flow.sender.number() &&
                ((completion.flags & engine::Completion::kHasGrh) != 0) == flow.datagrams(),
            "a receive names the wrong source");
    if (flow.sender.transport() == wire::Transport::kUc) {
      // An abandoned message may have left bytes in the receive.
      require(work->is(Operation::kSend) ||
                  flow.target.read(work->target_offset, work->data.size()) == work->data,
              "an incomplete WRITE was announced");
      return;
    }
    const std::ptrdiff_t used = work->is(Operation::kSend) ? completion.length : 0;
    require(std::equal(arrival.buffer.begin() + used, arrival.buffer.end(),
                       arrival.before.begin() + used),
            "a receive changed beyond its message");
  }

  void on_end(const Flow& flow) override {
    const Data target = flow.target.contents();
    if (target == flow.plan.target_after) return;
    require(!flow.reliable(), "the target is not what the work in posting order gives");
    for (std::size_t at = 0; at < target.size(); ++at) {
      require(target[at] == flow.plan.target_after[at] || target[at] == flow.plan.target_before[at],
              "the target has a byte that was never written there");
    }
  }

 private:
  static Completed completed_as(const Work& work) {
    switch (work.request.operation) {
      case Operation::kWrite: return Completed::kWrite;
      case Operation::kRead: return Completed::kRead;
      case Operation::kCompareSwap: return Completed::kCompareSwap;
      case Operation::kFetchAdd: return Completed::kFetchAdd;
      default: return Completed::kSend;
    }
  }
};

}  // namespace

std::vector<std::unique_ptr<Checker>> make_checkers(const ChannelOptions& channel) {
  std::vector<std::unique_ptr<Checker>> checkers;
  checkers.push_back(std::make_unique<CompletionChecker>(channel.faults));
  checkers.push_back(std::make_unique<OrderChecker>(channel.faults));
  checkers.push_back(std::make_unique<ExactlyOnceChecker>(channel.faults));
  checkers.push_back(std::make_unique<DataChecker>());
  return checkers;
}

}  // namespace anyverbs::sim
