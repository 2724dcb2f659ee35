#include "netdirect/cq.h"

#include <algorithm>
#include <bit>

#include "netdirect/data_path.h"
#include "netdirect/objects.h"
#include "netdirect/qp.h"
#include "netdirect/status.h"
#include "support/log.h"

namespace anyverbs::netdirect {

Cq::Cq(Adapter& adapter, AsyncEvents& events) : ibv_cq_ex{}, adapter_{adapter}, events_{events} {
  direct_.tags = adapter.switchboard().tags();
  install_resumption(direct_);
}

Cq::~Cq() {
  if (object_) object_->CancelOverlappedRequests();
}

// With an extension, the provider's queue also holds the results of our own requests.
Result<ULONG> Cq::provider_depth(std::uint32_t entries) const {
  constexpr std::uint64_t kSpare = 4096;
  const auto most = static_cast<ULONG>(adapter_.description().device().max_cqe);
  if (entries == 0 || entries > most) return invalid("cqe must be from 1 to max_cqe");
  if (!Extension::wanted()) return entries;
  return static_cast<ULONG>(std::min<std::uint64_t>(std::uint64_t{entries} * 4 + kSpare, most));
}

Status Cq::open(std::uint32_t entries) {
  const Result<ULONG> depth = provider_depth(entries);
  if (!depth) return depth.error();
  const Status created =
      check(adapter_.object().CreateCompletionQueue(IID_IND2CompletionQueue, adapter_.file(),
                                                    *depth, 0, 0, into(object_)),
            "the provider cannot make the completion queue");
  if (!created) return created;
  cqe = static_cast<int>(entries);
  count_kept();
  await_errors();
  return {};
}

Status Cq::resize(std::uint32_t entries) {
  if ((adapter_.info().AdapterFlags & ND_ADAPTER_FLAG_CQ_RESIZE_SUPPORTED) == 0) {
    return unsupported("the adapter cannot resize a completion queue");
  }
  const Result<ULONG> depth = provider_depth(entries);
  if (!depth) return depth.error();
  if (Extension::wanted()) collect();
  if (kept_.size() > entries) return invalid("the queue holds more completions than that");
  const Status resized = check(object_->Resize(*depth), "the provider cannot resize the queue");
  if (resized) cqe = static_cast<int>(entries);
  return resized;
}

// Any event ends every Notify, so this one also ends when nothing is wrong.
void Cq::await_errors() {
  Worker::get().begin(
      scope_, object(),
      [&](OVERLAPPED* overlapped) { return object_->Notify(ND_CQ_NOTIFY_ERRORS, overlapped); },
      [this](HRESULT outcome) { outcome == ND_SUCCESS ? await_errors() : on_error(outcome); });
}

void Cq::on_error(HRESULT outcome) {
  adapter_.notice(outcome);
  if (outcome == ND_NOT_SUPPORTED || std::exchange(broken_, true)) return;
  log(LogLevel::kWarn, "a completion queue %s: NetworkDirect status 0x%08lX",
      outcome == ND_BUFFER_OVERFLOW ? "has overrun" : "has failed", outcome);
  events_.raise({.element = {.cq = verbs()}, .event_type = IBV_EVENT_CQ_ERR}, *this);
}

void Cq::arm(bool solicited_only) {
  if (channel == nullptr) return;
  if (Extension::wanted() && wanted_ == Interest::kNone) {
    collect();
    has_news_ = false;
  }
  wanted_ = std::max(wanted_, solicited_only ? Interest::kSolicited : Interest::kAny);
  if (asked_ < wanted_) await_results();
}

void Cq::await_results() {
  const ULONG type = wanted_ == Interest::kAny ? ND_CQ_NOTIFY_ANY : ND_CQ_NOTIFY_SOLICITED;
  Worker::get().begin(
      scope_, object(), [&](OVERLAPPED* overlapped) { return object_->Notify(type, overlapped); },
      [this, notice = notices_](HRESULT outcome) {
        if (notice == notices_) on_notice(outcome);  // Else it ended together with a wider one.
      });
  asked_ = wanted_;
}

void Cq::on_notice(HRESULT outcome) {
  ++notices_;
  asked_ = Interest::kNone;
  if (outcome != ND_SUCCESS) return on_error(outcome);
  if (wanted_ == Interest::kNone) return;
  if (Extension::wanted()) {
    collect();
    if (!has_news_) return await_results();  // It was for a request of our own.
  }
  raise();
}

void Cq::raise() {
  if (std::exchange(wanted_, Interest::kNone) == Interest::kNone) return;
  static_cast<Channel*>(channel)->events.raise(in_channel_);
}

void Cq::leave_channel() {
  wanted_ = Interest::kNone;
  if (channel != nullptr) static_cast<Channel*>(channel)->events.withdraw(in_channel_);
}

bool Cq::interpret(const DirectResult& result, ibv_wc& completion) const {
  Qp* const qp = adapter_.switchboard().with_context(to_context(result.qp_tag));
  if (qp == nullptr) return false;
  _anyverbs_nd_translate(&result, &completion);
  return qp->interpret(std::bit_cast<ND2_RESULT>(result), completion);
}

void Cq::count_kept() {
  kept_count_.store(kept_.size(), std::memory_order_release);
  publish(direct_.provider, kept_.empty() && !Extension::wanted() ? to_direct(object()) : nullptr);
}

// A provider need not notify of a result that has been taken, so this raises the event itself.
void Cq::collect() {
  Batch batch;
  const std::size_t before = kept_.size();
  bool failed = false;
  for (bool more = true; more;) {
    const std::span<const DirectResult> taken = results(batch, kBatch);
    more = taken.size() == kBatch;
    for (const DirectResult& result : taken) {
      if (ibv_wc completion{}; interpret(result, completion)) {
        kept_.push_back(completion);
        failed |= completion.status != IBV_WC_SUCCESS;
      }
    }
  }
  if (kept_.size() == before) return;
  count_kept();
  has_news_ = true;
  if (failed || wanted_ == Interest::kAny) raise();
}

void Cq::add(const ibv_wc& completion) {
  kept_.push_back(completion);
  count_kept();
  raise();
}

int Cq::take(ibv_wc* completions, std::size_t room) {
  const auto count = static_cast<int>(std::min(room, kept_.size()));
  std::copy_n(kept_.begin(), count, completions);
  kept_.erase(kept_.begin(), kept_.begin() + count);
  count_kept();
  return count;
}

void Cq::forget(std::uint32_t qp_number) {
  std::erase_if(kept_, [&](const ibv_wc& completion) { return completion.qp_num == qp_number; });
  count_kept();
}

// The provider's own have its status in vendor_err.
void Cq::retract_guesses(std::uint32_t qp_number) {
  for (ibv_wc& completion : kept_) {
    if (completion.qp_num == qp_number && completion.status == IBV_WC_RETRY_EXC_ERR &&
        completion.vendor_err == 0) {
      completion.status = IBV_WC_WR_FLUSH_ERR;
    }
  }
}

}  // namespace anyverbs::netdirect
