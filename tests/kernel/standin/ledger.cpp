// Violations, live things and failed allocations.
#include "standin/ledger.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

namespace standin {
namespace {

struct Ledger {
  std::mutex mutex;
  std::vector<std::string> violations;
  std::map<std::pair<Kind, const void*>, std::string> live;
};

std::atomic<std::size_t> allocations_until_failure;
std::atomic<bool> failure_reached;

[[gnu::destructor]] void fail_on_untaken_violations() {
  const std::vector<std::string> violations = take_violations();
  for (const std::string& text : violations) std::fprintf(stderr, "violation: %s\n", text.c_str());
  if (!violations.empty()) std::_Exit(EXIT_FAILURE);
}

}  // namespace

void violation(const char* format, ...) {
  char text[400];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  // Also now, since what follows a broken rule may crash or hang.
  std::fprintf(stderr, "stand-in kernel: %s\n", text);
  auto& ledger = lasting<Ledger>();
  const std::lock_guard guard{ledger.mutex};
  ledger.violations.emplace_back(text);
}

std::vector<std::string> take_violations() {
  auto& ledger = lasting<Ledger>();
  const std::lock_guard guard{ledger.mutex};
  return std::exchange(ledger.violations, {});
}

void fail_allocation(std::size_t nth) {
  failure_reached = false;
  allocations_until_failure = nth;
}

bool allocation_failed() { return failure_reached; }

bool may_allocate() {
  std::size_t left = allocations_until_failure;
  while (left != 0 && !allocations_until_failure.compare_exchange_weak(left, left - 1)) {
  }
  if (left == 1) failure_reached = true;
  return left != 1;
}

void track(Kind kind, const void* thing, std::string description) {
  auto& ledger = lasting<Ledger>();
  const std::lock_guard guard{ledger.mutex};
  ledger.live[{kind, thing}] = std::move(description);
}

bool untrack(Kind kind, const void* thing) {
  auto& ledger = lasting<Ledger>();
  const std::lock_guard guard{ledger.mutex};
  return ledger.live.erase({kind, thing}) != 0;
}

bool is_tracked(Kind kind, const void* thing) {
  auto& ledger = lasting<Ledger>();
  const std::lock_guard guard{ledger.mutex};
  return ledger.live.contains({kind, thing});
}

std::size_t live_count(Kind kind) {
  auto& ledger = lasting<Ledger>();
  const std::lock_guard guard{ledger.mutex};
  return std::ranges::count(ledger.live, kind, [](const auto& entry) { return entry.first.first; });
}

std::size_t live_count() {
  auto& ledger = lasting<Ledger>();
  const std::lock_guard guard{ledger.mutex};
  return ledger.live.size();
}

std::vector<std::string> live_list() {
  auto& ledger = lasting<Ledger>();
  const std::lock_guard guard{ledger.mutex};
  std::vector<std::string> list;
  list.reserve(ledger.live.size());
  for (const auto& [key, description] : ledger.live) list.push_back(description);
  return list;
}

}  // namespace standin
