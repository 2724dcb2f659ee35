#include "soft/local/segments.h"

namespace anyverbs::soft::local {
namespace {

std::uintptr_t start_of(std::span<std::byte> range) {
  return reinterpret_cast<std::uintptr_t>(range.data());
}

bool contains(std::span<std::byte> outer, std::span<std::byte> inner) {
  const std::uintptr_t offset = start_of(inner) - start_of(outer);
  return offset <= outer.size() && inner.size() <= outer.size() - offset;
}

// A page that is only partly in the range holds other data, which a peer must not get.
std::span<std::byte> whole_pages(std::span<std::byte> range) {
  const std::size_t page = os::page_bytes();
  const std::size_t lead = (0 - start_of(range)) % page;
  if (range.size() < lead) return {};
  return range.subspan(lead, (range.size() - lead) / page * page);
}

}  // namespace

Result<void*> Segments::allocate(std::size_t bytes) {
  if (bytes == 0) return invalid("the size is zero");
  Result<os::Handle> memory = os::create_shared_memory(bytes);
  if (!memory) return memory.error();
  Result<os::Mapping> mapping = os::Mapping::of(*memory, os::Mapping::Mode::kReadWrite);
  if (!mapping) return mapping.error();

  const std::span range{mapping->data(), bytes};
  const std::lock_guard guard{mutex_};
  auto segment = std::make_shared<Segment>(++last_id_, std::move(*memory), range);
  allocations_[range.data()] = {std::move(*mapping), std::move(segment)};
  return static_cast<void*>(range.data());
}

Status Segments::free(void* memory) {
  const std::lock_guard guard{mutex_};
  if (allocations_.erase(static_cast<std::byte*>(memory)) == 0) {
    return invalid("the memory did not come from anyverbs_alloc in this process");
  }
  return {};
}

std::shared_ptr<Segment> Segments::find(std::span<std::byte> range) {
  const std::lock_guard guard{mutex_};
  const auto after = allocations_.upper_bound(range.data());
  if (after == allocations_.begin()) return nullptr;
  const std::shared_ptr<Segment>& segment = std::prev(after)->second.segment;
  return contains(segment->range(), range) ? segment : nullptr;
}

Result<std::shared_ptr<Segment>> Segments::move(std::span<std::byte> range) {
  const std::span pages = whole_pages(range);
  if (pages.empty()) return invalid("it holds no whole page");

  const std::lock_guard guard{mutex_};
  std::erase_if(moved_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [id, known] : moved_) {
    std::shared_ptr<Segment> segment = known.lock();
    if (segment && contains(segment->range(), pages) && segment->moved()->in_place())
      return segment;
  }
  if (moved_.size() == kMaxMoved) return invalid("too many regions have been moved");

  Result<std::unique_ptr<os::MovedPages>> moved = os::MovedPages::move(pages);
  if (!moved) return moved.error();
  auto segment = std::make_shared<Segment>(++last_id_, std::move(*moved), pages);
  moved_[segment->id()] = segment;
  return segment;
}

template <class Visit>
void Segments::for_each_moved(Visit visit) {
  for (const auto& [id, known] : moved_) {
    if (const std::shared_ptr<Segment> segment = known.lock()) visit(*segment->moved());
  }
}

void Segments::before_fork() {
  mutex_.lock();
  for_each_moved([](os::MovedPages& pages) { pages.copy(); });
}

void Segments::after_fork_in_parent() {
  for_each_moved([](os::MovedPages& pages) { pages.drop_copy(); });
  mutex_.unlock();
}

void Segments::after_fork_in_child() {
  for_each_moved([](os::MovedPages& pages) { pages.replace_with_copy(); });
  mutex_.unlock();
}

}  // namespace anyverbs::soft::local
