// A completion queue: the provider's, and behind it the completions that we make ourselves.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <span>

#include "common/events.h"
#include "common/section.h"
#include "netdirect/adapter.h"

namespace anyverbs::netdirect {

class Cq : Front<_anyverbs_nd_cq>, public ibv_cq_ex, public EventSource {
 public:
  static constexpr int kBatch = _ANYVERBS_ND_BATCH;
  using Batch = std::array<DirectResult, kBatch>;

  Cq(Adapter& adapter, AsyncEvents& events);
  ~Cq();

  // The extended struct starts with the fields of the classic one.
  static Cq& of(ibv_cq* cq) { return static_cast<Cq&>(*reinterpret_cast<ibv_cq_ex*>(cq)); }
  ibv_cq* verbs() { return ibv_cq_ex_to_cq(this); }

  // These need no lock.
  IND2CompletionQueue& object() const { return *object_.Get(); }
  const _anyverbs_nd_cq& direct() const { return direct_; }
  std::span<const DirectResult> results(Batch& batch, int room) const {
    _anyverbs_nd_queue* const provider = to_direct(object());
    return {batch.data(), provider->calls->get_results(provider, batch.data(), room)};
  }
  Adapter& adapter() const { return adapter_; }
  std::size_t kept() const { return kept_count_.load(std::memory_order_acquire); }

  Status open(std::uint32_t entries);
  Status resize(std::uint32_t entries);
  void arm(bool solicited_only);
  void leave_channel();

  // False if the program is not to see the result.
  bool interpret(const DirectResult& result, ibv_wc& completion) const;
  // Moves the provider's results behind those that are kept. Only for a queue that every poll
  // locks, as one that did not could overtake them.
  void collect();

  // Adds a failure that the provider knows nothing of.
  void add(const ibv_wc& completion);
  int take(ibv_wc* completions, std::size_t room);
  void forget(std::uint32_t qp_number);
  // Turns the failures that we guessed at into flushes.
  void retract_guesses(std::uint32_t qp_number);

  std::uint32_t users = 0;
  // From ibv_start_poll to ibv_end_poll.
  Section polling;
  ibv_wc current{};

 private:
  enum class Interest : std::uint8_t { kNone, kSolicited, kAny };

  Result<ULONG> provider_depth(std::uint32_t entries) const;
  void await_errors();
  void await_results();
  void on_notice(HRESULT outcome);
  void on_error(HRESULT outcome);
  void raise();
  void count_kept();

  Ref<IND2CompletionQueue> object_;
  std::atomic<std::size_t> kept_count_ = 0;
  std::deque<ibv_wc> kept_;

  Adapter& adapter_;
  AsyncEvents& events_;
  CompletionEvents::Member in_channel_{*verbs()};
  Interest wanted_ = Interest::kNone;
  Interest asked_ = Interest::kNone;  // Of the provider.
  std::uint64_t notices_ = 0;
  bool has_news_ = false;  // Something was collected since it was armed.
  bool broken_ = false;
  Scope scope_;
};

}  // namespace anyverbs::netdirect
