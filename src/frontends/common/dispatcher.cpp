#include "common/dispatcher.h"

#include <anyverbs/windows.h>

#include <array>
#include <cstring>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "common/handles.h"
#include "common/lock.h"
#include "support/log.h"

namespace anyverbs::frontend {

// Nobody waits for the thread to end, since the last Watch may go under the loader's lock. It keeps
// this DLL loaded until it has.
class Watch::Thread {
 public:
  static Thread* get() {
    if (current_ != nullptr) return current_;
    auto thread = std::make_unique<Thread>();
    thread->port_.reset(CreateIoCompletionPort(INVALID_HANDLE_VALUE, nullptr, 0, 1));
    if (!thread->port_ ||
        !GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                            reinterpret_cast<const wchar_t*>(&current_), &thread->module_)) {
      return nullptr;
    }
    if (!Handle{CreateThread(nullptr, 0, run, thread.get(), 0, &thread->id_)}) {
      FreeLibrary(thread->module_);
      return nullptr;
    }
    return current_ = thread.release();
  }

  static bool is_this_one() { return current_ != nullptr && current_->id_ == GetCurrentThreadId(); }

  bool add(Watch& watch) {
    watch.thread_ = this;
    watch.key_ = ++last_key_;
    watches_.emplace(watch.key_, &watch);
    if (watch.request_) return watch.request_(port_.get(), watch.key_) == 0;
    alarms_.emplace(watch.due_, watch.key_);
    if (alarms_.begin()->second == watch.key_) wake();
    return true;
  }

  void remove(const Watch& watch) {
    watches_.erase(watch.key_);
    alarms_.erase({watch.due_, watch.key_});
    if (watches_.empty()) wake();
  }

  void queue(std::function<void()> call) {
    calls_.push_back(std::move(call));
    if (calls_.size() == 1) wake();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::uintptr_t kNoWatch = 0;

  static DWORD WINAPI run(void* self) {
    std::unique_ptr<Thread> thread{static_cast<Thread*>(self)};
    for (std::optional<DWORD> patience = INFINITE; patience;) patience = thread->serve(*patience);
    const HMODULE module = thread->module_;
    thread.reset();
    FreeLibraryAndExitThread(module, 0);
  }

  void wake() {
    if (!is_this_one()) PostQueuedCompletionStatus(port_.get(), 0, kNoWatch, nullptr);
  }

  // One event for each packet, so that no channel keeps the others or the lock waiting. Gives how
  // long the next wait may be, or nothing if the thread is to end.
  std::optional<DWORD> serve(DWORD patience) {
    DWORD bytes = 0;
    ULONG_PTR key = kNoWatch;
    OVERLAPPED* unused = nullptr;
    if (!GetQueuedCompletionStatus(port_.get(), &bytes, &key, &unused, patience)) key = kNoWatch;
    std::vector<std::function<void()>> calls;
    {
      const Control control;
      handle(key);
      if (!alarms_.empty() && alarms_.begin()->first <= Clock::now()) {
        handle(alarms_.extract(alarms_.begin()).value().second);
      }
      if (calls_.empty()) return next_patience();
      calls.swap(calls_);
    }
    for (const std::function<void()>& call : calls) call();
    const Control control;
    calls.clear();
    return next_patience();
  }

  void handle(std::uintptr_t key) {
    auto found = watches_.find(key);
    if (found == watches_.end()) return;
    try {
      const std::shared_ptr<Take> take = found->second->take_;
      (*take)();
    } catch (const std::bad_alloc&) {
      log(LogLevel::kWarn, "an event was lost: out of memory");
    }
    found = watches_.find(key);
    if (found == watches_.end() || !found->second->request_) return;
    if (const int error = found->second->request_(port_.get(), key); error != 0) {
      log(LogLevel::kWarn, "a channel can no longer be watched: errno %d", error);
    }
  }

  std::optional<DWORD> next_patience() {
    if (!calls_.empty()) return 0;
    if (watches_.empty()) {
      current_ = nullptr;
      return {};
    }
    if (alarms_.empty()) return INFINITE;
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(alarms_.begin()->first - Clock::now());
    return static_cast<DWORD>(std::max<std::int64_t>(left.count(), 0));
  }

  static inline Thread* current_ = nullptr;

  Handle port_;
  HMODULE module_ = nullptr;
  DWORD id_ = 0;
  std::uintptr_t last_key_ = kNoWatch;
  std::unordered_map<std::uintptr_t, Watch*> watches_;
  std::set<std::pair<Clock::time_point, std::uintptr_t>> alarms_;
  std::vector<std::function<void()>> calls_;
};

std::unique_ptr<Watch> Watch::after(std::chrono::milliseconds delay,
                                    std::function<void()> handler) {
  std::unique_ptr<Watch> watch{new Watch{std::move(handler), nullptr}};
  watch->due_ = std::chrono::steady_clock::now() + delay;
  Thread* const thread = Thread::get();
  if (thread == nullptr || !thread->add(*watch)) return nullptr;
  return watch;
}

void Watch::call_unlocked(std::function<void()> call) {
  Thread* const thread = Thread::get();
  if (thread == nullptr) throw std::bad_alloc{};
  thread->queue(std::move(call));
}

bool Watch::is_on_thread() { return Thread::is_this_one(); }

std::unique_ptr<Watch> Watch::start(int descriptor, Take take, RequestPacket request) {
  u_long yes = 1;
  if (ioctlsocket(static_cast<SOCKET>(descriptor), FIONBIO, &yes) != 0) return nullptr;
  std::unique_ptr<Watch> watch{new Watch{std::move(take), std::move(request)}};
  Thread* const thread = Thread::get();
  if (thread == nullptr || !thread->add(*watch)) return nullptr;
  return watch;
}

Watch::~Watch() {
  if (thread_ != nullptr) thread_->remove(*this);
}

std::unique_ptr<Watch> Watch::of(ibv_comp_channel& channel, std::function<void(void*)> handler) {
  const auto take = [&channel, handler = std::move(handler)] {
    ibv_cq* queue = nullptr;
    void* context = nullptr;
    if (ibv_get_cq_event(&channel, &queue, &context) != 0) return;
    ibv_ack_cq_events(queue, 1);
    handler(context);
  };
  return start(channel.fd, take, [&channel](void* port, std::uintptr_t key) {
    return anyverbs_req_cq_event_packet(&channel, port, key, nullptr);
  });
}

std::unique_ptr<Watch> Watch::of(ibv_context& context,
                                 std::function<void(const ibv_async_event&)> handler) {
  const auto take = [&context, handler = std::move(handler)] {
    ibv_async_event event{};
    if (ibv_get_async_event(&context, &event) != 0) return;
    ibv_ack_async_event(&event);
    handler(event);
  };
  return start(context.async_fd, take, [&context](void* port, std::uintptr_t key) {
    return anyverbs_req_async_event_packet(&context, port, key, nullptr);
  });
}

std::unique_ptr<Watch> Watch::of(rdma_event_channel& channel,
                                 std::function<void(const rdma_cm_event&)> handler) {
  const auto take = [&channel, handler = std::move(handler)] {
    rdma_cm_event* taken = nullptr;
    if (rdma_get_cm_event(&channel, &taken) != 0) return;
    rdma_cm_event event = *taken;
    std::array<std::byte, UINT8_MAX> data;
    if (rdma_conn_param& peer = event.param.conn; peer.private_data_len != 0) {
      peer.private_data = std::memcpy(data.data(), peer.private_data, peer.private_data_len);
    }
    rdma_ack_cm_event(taken);
    handler(event);
  };
  return start(channel.fd, take, [&channel](void* port, std::uintptr_t key) {
    return anyverbs_req_cm_event_packet(&channel, port, key, nullptr);
  });
}

}  // namespace anyverbs::frontend
