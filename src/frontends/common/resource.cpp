#include "common/resource.h"

#include <algorithm>
#include <new>

namespace anyverbs::frontend {
namespace {

std::vector<std::uint32_t>& free_slots() {
  static auto* const kept = new std::vector<std::uint32_t>;
  return *kept;
}

}  // namespace

void Resource::list(unsigned kind, std::shared_ptr<Resource> self) {
  static std::uint64_t last_serial = 0;
  static std::uint32_t slot_count = 0;
  std::vector<std::uint32_t>& unused = free_slots();
  if (unused.empty()) {
    if (slot_count >> kIndexBits != 0) throw std::bad_alloc{};
    constexpr std::uint32_t kMore = std::tuple_size_v<Block>;
    unused.reserve(slot_count + kMore);  // So that destroy() cannot fail.
    blocks_[slot_count >> kSlotBits].store(new Block{}, std::memory_order_release);
    for (std::uint32_t left = kMore; left != 0; --left) unused.push_back(slot_count + left - 1);
    slot_count += kMore;
  }
  const std::uint32_t index = unused.back();
  unused.pop_back();
  serial_ = ++last_serial;
  constexpr std::uint64_t kBelowKind = (std::uint64_t{1} << kKindShift) - 1;
  handle_ = std::uint64_t{kind + 1} << kKindShift | (serial_ << kIndexBits & kBelowKind) | index;
  self_ = std::move(self);
  slot_at(index)->object = this;
  slot_at(index)->handle.store(handle_, std::memory_order_release);
}

void Resource::depend_on(Resource& other) {
  supports_.push_back(&other);
  other.dependents_.emplace(serial_, this);
}

void Resource::stop_depending_on(Resource& other) {
  supports_.erase(std::ranges::find(supports_, &other));
  if (std::ranges::count(supports_, &other) == 0) other.dependents_.erase(serial_);
}

std::vector<void*> Resource::dependent_handles() const {
  std::vector<void*> handles;
  handles.reserve(dependents_.size());
  for (const auto& [serial, each] : dependents_) handles.push_back(each->handle());
  return handles;
}

void Resource::destroy() {
  const std::shared_ptr<Resource> last = std::move(self_);
  if (!last) return;
  // One that is being destroyed already is only waiting for us to return.
  while (!dependents_.empty()) {
    Resource& newest = *dependents_.rbegin()->second;
    newest.self_ ? newest.destroy() : newest.stop_depending_on(*this);
  }
  close();
  while (!supports_.empty()) stop_depending_on(*supports_.back());
  Slot& slot = *slot_at(index_in(handle_));
  slot.handle.store(0, std::memory_order_release);
  slot.object = nullptr;
  free_slots().push_back(index_in(handle_));
  handle_ = 0;
}

}  // namespace anyverbs::frontend
