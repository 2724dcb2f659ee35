#include "common/completion_queue.h"

#include <cerrno>
#include <mutex>

#include "support/log.h"

namespace anyverbs::frontend {

int CompletionQueue::open(Device& device, std::size_t entries) {
  if (entries > static_cast<std::size_t>(device.limits().max_cqe)) return EINVAL;
  ibv_comp_channel* const channel = device.channel();
  if (channel == nullptr) return ENOMEM;
  queue_.reset(ibv_create_cq(&device.context(), static_cast<int>(entries),
                             static_cast<EventTarget*>(this), channel, 0));
  return queue_ ? 0 : errno;
}

void CompletionQueue::close_queue() {
  queue_.reset();
  stash_.clear();
}

int CompletionQueue::resize(std::size_t entries) {
  const std::lock_guard guard{mutex_};
  if (entries > INT_MAX) return EINVAL;
  if (count() > entries) return EOVERFLOW;
  const int error = ibv_resize_cq(queue_.get(), static_cast<int>(entries));
  return error == EOPNOTSUPP && entries <= capacity() ? 0 : error;
}

void CompletionQueue::add(std::uint32_t pair_number, void* owner) {
  const std::lock_guard guard{mutex_};
  owners_.insert_or_assign(pair_number, owner);
}

void CompletionQueue::remove(std::uint32_t pair_number) {
  const std::lock_guard guard{mutex_};
  gather();
  std::erase_if(stash_, [&](const ibv_wc& each) { return each.qp_num == pair_number; });
  owners_.erase(pair_number);
  last_number_ = 0;
}

void CompletionQueue::catch_up() {
  const std::lock_guard guard{mutex_};
  gather();
  gather();  // Only a poll of an empty queue looks for packets.
}

void CompletionQueue::gather() try {
  std::array<ibv_wc, kBatch> batch;
  for (int count = kBatch; count == kBatch;) {
    count = std::max(ibv_poll_cq(queue_.get(), kBatch, batch.data()), 0);
    taken_ += count;
    stash_.insert(stash_.end(), batch.begin(), batch.begin() + count);
  }
} catch (const std::bad_alloc&) {
  log(LogLevel::kWarn, "completions were lost: out of memory");
}

std::size_t CompletionQueue::count() {
  gather();
  return stash_.size();
}

bool CompletionQueue::announce_if(bool ready) {
  if (ready) announced_ = taken_;
  armed_ = !ready;
  return ready;
}

bool CompletionQueue::arm(bool solicited_only, std::size_t at_least) {
  solicited_only_ = solicited_only && (!armed_ || solicited_only_);
  at_least_ = at_least;
  if (!armed_) taken_when_armed_ = taken_;
  ibv_req_notify_cq(queue_.get(), solicited_only_ ? 1 : 0);
  return announce_if(!solicited_only_ && count() >= at_least &&
                     (at_least > 1 || taken_ != announced_));
}

// The event may be left over from a wait that arm() itself ended.
void CompletionQueue::on_completion() {
  {
    const std::lock_guard guard{mutex_};
    if (!armed_) return;
    const auto is_ready = [this] {
      const std::size_t waiting = count();
      return at_least_ > 1 ? waiting >= at_least_ : taken_ != taken_when_armed_;
    };
    if (!announce_if(is_ready())) {
      ibv_req_notify_cq(queue_.get(), solicited_only_ ? 1 : 0);
      if (!announce_if(is_ready())) return;
    }
  }
  on_ready();
}

}  // namespace anyverbs::frontend
