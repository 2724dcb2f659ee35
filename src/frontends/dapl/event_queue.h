#pragma once

#include <dat2/udat.h>

#include <cstddef>
#include <vector>

namespace anyverbs::dapl {

// Unlike a deque, it allocates only when it holds more than it ever has.
class EventQueue {
 public:
  std::size_t size() const { return events_.size() - first_; }
  bool empty() const { return events_.empty(); }
  void push(const DAT_EVENT& event) { events_.push_back(event); }
  DAT_EVENT pop() {
    const DAT_EVENT event = events_[first_++];
    if (first_ >= size()) {
      events_.erase(events_.begin(), events_.begin() + static_cast<std::ptrdiff_t>(first_));
      first_ = 0;
    }
    return event;
  }

 private:
  std::vector<DAT_EVENT> events_;
  std::size_t first_ = 0;
};

}  // namespace anyverbs::dapl
