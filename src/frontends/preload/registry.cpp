#include "registry.h"

#include <unordered_map>

#include "hand_over.h"

namespace anyverbs::preload {
namespace {

// Never destroyed: programs use sockets in their static destructors.
auto& by_descriptor() {
  static auto* const map = new std::unordered_map<int, std::shared_ptr<Tracked>>;
  return *map;
}

}  // namespace

std::shared_ptr<Tracked> Registry::find_any(int descriptor) {
  const auto found = by_descriptor().find(descriptor);
  return found != by_descriptor().end() ? found->second : nullptr;
}

std::vector<int> Registry::numbers() {
  std::vector<int> all;
  for (const auto& [descriptor, what] : by_descriptor()) all.push_back(descriptor);
  return all;
}

void Registry::add(int descriptor, std::shared_ptr<Tracked> what) {
  if (static_cast<unsigned>(descriptor) >= kDescriptors) return;
  if (!used.exchange(true)) watch_forks();
  // It has been closed behind our back.
  before_closing(descriptor);
  what->descriptors_.push_back(descriptor);
  by_descriptor()[descriptor] = std::move(what);
  std::atomic_ref{tracked[descriptor]} = true;
}

void Registry::before_closing(int descriptor) {
  const std::shared_ptr<Tracked> what = find_any(descriptor);
  if (!what) return;
  what->on_closing(descriptor, what->descriptors_.size() == 1);
  remove(descriptor);
}

void Registry::drop(Tracked& what) {
  const std::shared_ptr<Tracked> kept = what.shared_from_this();
  while (what.is_tracked()) remove(what.descriptor());
}

void Registry::remove(int descriptor) {
  const std::shared_ptr<Tracked> what = find_any(descriptor);
  if (!what) return;
  std::erase(what->descriptors_, descriptor);
  std::atomic_ref{tracked[descriptor]} = false;
  by_descriptor().erase(descriptor);
}

}  // namespace anyverbs::preload
