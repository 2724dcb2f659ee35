#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "common/linger.h"
#include "device.h"

namespace anyverbs::nd {

class SharedReceiveQueue;

// Verbs tells only of completions that come after it is asked. Notify must also fire for those that
// came before, though once only, so it moves them to a stash, where they can be counted.
class CompletionQueue final : public OverlappedObject<IND2CompletionQueue, IID_IND2CompletionQueue>,
                              EventTarget {
 public:
  // What a result needs to know of its queue pair.
  struct Source {
    std::uint32_t number = 0;
    void* context = nullptr;
    SharedReceiveQueue* shared_queue = nullptr;
  };

  using OverlappedObject::OverlappedObject;
  HRESULT open(ULONG depth);

  ibv_cq* verbs() const { return queue_.get(); }
  void add(const Source& source);
  // Its results outlive it.
  void remove(std::uint32_t number);
  // Lets the device act on whatever has reached this host.
  void catch_up();

  HRESULT GetNotifyAffinity(USHORT* group, KAFFINITY* affinity) override;
  HRESULT Resize(ULONG depth) override;
  HRESULT Notify(ULONG type, OVERLAPPED* overlapped) override;
  ULONG GetResults(ND2_RESULT results[], ULONG capacity) override;

 private:
  static constexpr ULONG kBatch = 16;

  void cancel() override;
  void on_completion() override;
  void on_async_event(ibv_event_type type) override;

  // These need the mutex.
  ND2_RESULT translate(const ibv_wc& completion);
  void stash(std::span<const ibv_wc> completions);
  void gather();
  void fail(HRESULT status);
  bool has_unannounced() const { return taken_ != announced_ && !stash_.empty(); }
  bool has_news() const { return has_unannounced() || taken_ != taken_when_asked_; }
  void arm();
  void watch();
  void announce();

  Owned<ibv_cq> queue_;
  frontend::Mutex mutex_;
  Source last_source_;
  std::deque<ND2_RESULT> stash_;
  std::uint64_t taken_ = 0;  // From verbs, ever.
  std::uint64_t announced_ = 0;
  std::uint64_t taken_when_asked_ = 0;
  std::unordered_map<std::uint32_t, Source> sources_;
  frontend::Requests for_completions_;
  frontend::Requests for_errors_;
  HRESULT failure_ = ND_SUCCESS;
  bool wants_any_ = false;
  // A completion does not say whether it was solicited. While this is set, none has been.
  bool armed_ = false;
  frontend::Linger linger_;
};

}  // namespace anyverbs::nd
