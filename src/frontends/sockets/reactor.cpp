// The reactor's completion queues.
#include "sockets/reactor.h"

#include <algorithm>
#include <array>

namespace anyverbs::sockets {
namespace {

// A queue's memory is all touched in time, so the first is small.
constexpr std::uint32_t kFirstPoolEntries = 2048;
constexpr int kCompletionsPerPoll = 32;
constexpr int kPollsPerDrain = 2048;

}  // namespace

Reactor::Share::Share(Reactor& reactor, ibv_context* device, std::uint32_t entries,
                      CompletionTarget& target)
    : reactor_{reactor}, pool_{reactor.reserve(device, entries)}, entries_{entries} {
  do {
    key_ = ++reactor.last_key_;
  } while (!reactor.targets_.try_emplace(key_, &target).second);
  reactor.pools_[pool_].free -= entries;
}

Reactor::Share::~Share() {
  reactor_.targets_.erase(key_);
  reactor_.pools_[pool_].stale += entries_;
}

ibv_cq* Reactor::Share::cq() const { return reactor_.pools_[pool_].cq.get(); }

std::size_t Reactor::reserve(ibv_context* device, std::uint32_t entries) {
  std::uint32_t size = kFirstPoolEntries;
  for (const Pool& pool : pools_) {
    if (pool.cq->context != device) continue;
    if (pool.free >= entries) return &pool - pools_.data();
    size = std::max<std::uint32_t>(size, 4 * pool.cq->cqe);
  }
  ibv_device_attr limits{};
  require(ibv_query_device(device, &limits) == 0, EIO);
  size = std::max(std::min<std::uint32_t>(size, limits.max_cqe), entries);

  start();
  Pool pool{.channel = Owned<ibv_comp_channel>{made(ibv_create_comp_channel(device))},
            .free = size};
  make_nonblocking(pool.channel->fd);
  pool.cq.reset(
      made(ibv_create_cq(device, static_cast<int>(size), nullptr, pool.channel.get(), 0)));
  pools_.push_back(std::move(pool));
  wake_thread();
  return pools_.size() - 1;
}

bool Reactor::poll_pools() {
  bool found = false;
  for (Pool& pool : pools_) found |= poll_pool(pool);
  return found;
}

// No target is destroyed, and no pool made, from inside.
bool Reactor::poll_pool(Pool& pool) {
  std::array<ibv_wc, kCompletionsPerPoll> completions;
  const int count = ibv_poll_cq(pool.cq.get(), kCompletionsPerPoll, completions.data());
  if (count <= 0) {
    pool.free += std::exchange(pool.stale, 0);
    return false;
  }
  std::array<CompletionTarget*, kCompletionsPerPoll> touched;
  auto end = touched.begin();
  for (const ibv_wc& completion : std::span{completions}.first(count)) {
    const auto target = targets_.find(completion.wr_id >> 32);
    if (target == targets_.end()) continue;
    target->second->on_completion(completion);
    if (std::find(touched.begin(), end, target->second) == end) *end++ = target->second;
  }
  std::for_each(touched.begin(), end, std::mem_fn(&CompletionTarget::after_completions));
  return true;
}

void Reactor::drain() {
  for (int polls = 0; polls < kPollsPerDrain; ++polls) {
    posted_ = false;
    if (!poll_pools()) return;
  }
}

// False if all were armed already.
bool Reactor::arm() {
  bool any = false;
  for (Pool& pool : pools_) {
    if (std::exchange(pool.armed, true)) continue;
    ibv_req_notify_cq(pool.cq.get(), 0);
    any = true;
  }
  return any;
}

void Reactor::hand_over() {
  polled_ = false;
  busy_rounds_ = 0;
  if (arm()) drain();
}

}  // namespace anyverbs::sockets
