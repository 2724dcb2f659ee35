#include "soft/troubles.h"

#include <algorithm>
#include <cstdio>
#include <new>

#include "os/clock.h"

namespace anyverbs::soft {

using engine::Outcome;

std::array<char, 320> in_words(const engine::Reason& reason) {
  std::array<char, 320> words{};
  std::snprintf(words.data(), words.size(), reason.format, reason.first, reason.second);
  return words;
}

const char* name_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::kLocalLengthError: return "IBV_WC_LOC_LEN_ERR";
    case Outcome::kLocalProtectionError: return "IBV_WC_LOC_PROT_ERR";
    case Outcome::kBindError: return "IBV_WC_MW_BIND_ERR";
    case Outcome::kLocalAccessError: return "IBV_WC_LOC_ACCESS_ERR";
    case Outcome::kBadResponse: return "IBV_WC_BAD_RESP_ERR";
    case Outcome::kRemoteInvalidRequest: return "IBV_WC_REM_INV_REQ_ERR";
    case Outcome::kRemoteAccessError: return "IBV_WC_REM_ACCESS_ERR";
    case Outcome::kRemoteOperationError: return "IBV_WC_REM_OP_ERR";
    case Outcome::kRetriesExceeded: return "IBV_WC_RETRY_EXC_ERR";
    case Outcome::kRnrRetriesExceeded: return "IBV_WC_RNR_RETRY_EXC_ERR";
    default: return "IBV_WC_GENERAL_ERR";
  }
}

// Null if there is no memory.
Troubles::Record* Troubles::record_for(const engine::QueuePair& qp) try {
  // Those of destroyed queue pairs go when they have become the most.
  if (records_.size() > 2 * std::size_t{engine_.queue_pair_count()}) {
    std::erase_if(records_,
                  [&](const auto& entry) { return !engine_.has_queue_pair(entry.first); });
  }
  Record& record = records_[qp.number()];
  if (record.serial != qp.serial()) record = {qp.serial()};
  return &record;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void Troubles::note_drop(const engine::QueuePair& qp, const engine::Reason& reason) {
  Record* const record = record_for(qp);
  if (record == nullptr) return;
  const auto last = record->drops.end() - 1;
  const auto drops = std::find_if(record->drops.begin(), last, [&](const Drops& known) {
    return known.count == 0 || known.latest.format == reason.format;
  });
  *drops = {drops != last ? reason : engine::Reason{"other reasons"}, os::now(), drops->count + 1};
}

void Troubles::note_failure(const engine::QueuePair& qp, Outcome outcome,
                            const engine::Reason& reason) {
  last_failure_ = {qp.number(), outcome, reason, os::now()};
  if (Record* const record = record_for(qp)) record->failure = last_failure_;
}

const Troubles::Record* Troubles::of(const engine::QueuePair& qp) const {
  const auto record = records_.find(qp.number());
  const bool found = record != records_.end() && record->second.serial == qp.serial();
  return found ? &record->second : nullptr;
}

}  // namespace anyverbs::soft
