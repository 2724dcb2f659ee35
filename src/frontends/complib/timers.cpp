// Clocks and timers. A timer's `h_timer` is one of the thread pool's, and its `timeout_time` is
// zero unless it is set.
#include <complib/cl_timer.h>

#include <bit>

namespace {

constexpr uint64_t kMicrosecondsPerSecond = 1'000'000;

class Section {
 public:
  explicit Section(CRITICAL_SECTION& section) : section_{section} {
    EnterCriticalSection(&section_);
  }
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  ~Section() { LeaveCriticalSection(&section_); }

 private:
  CRITICAL_SECTION& section_;
};

PTP_TIMER pooled(const cl_timer_t& timer) { return static_cast<PTP_TIMER>(timer.h_timer); }

uint64_t time_after(uint32_t time_ms) { return cl_get_time_stamp() + uint64_t{time_ms} * 1000; }

void wake_after(const cl_timer_t& timer, uint64_t time_us) {
  auto due = std::bit_cast<FILETIME>(static_cast<int64_t>(time_us) * -10);
  SetThreadpoolTimer(pooled(timer), &due, 0, 0);
}

void CALLBACK on_due(PTP_CALLBACK_INSTANCE /*instance*/, void* self, PTP_TIMER /*pooled*/) {
  auto& timer = *static_cast<cl_timer_t*>(self);
  const Section one_at_a_time{timer.cb_lock};
  {
    const Section state{timer.lock};
    if (timer.timeout_time == 0) return;
    // The pool's clock is coarser, and the timer may have been started again meanwhile.
    const uint64_t now = cl_get_time_stamp();
    if (now < timer.timeout_time) return wake_after(timer, timer.timeout_time - now);
    timer.timeout_time = 0;
  }
  timer.pfn_callback(const_cast<void*>(timer.context));
}

}  // namespace

void cl_timer_construct(cl_timer_t* timer) { *timer = {}; }

cl_status_t cl_timer_init(cl_timer_t* timer, cl_pfn_timer_callback_t callback,
                          const void* context) {
  *timer = {CreateThreadpoolTimer(on_due, timer, nullptr), callback, context};
  if (timer->h_timer == nullptr) return CL_ERROR;
  InitializeCriticalSection(&timer->lock);
  InitializeCriticalSection(&timer->cb_lock);
  return CL_SUCCESS;
}

void cl_timer_destroy(cl_timer_t* timer) {
  if (timer->h_timer == nullptr) return;
  cl_timer_stop(timer);
  WaitForThreadpoolTimerCallbacks(pooled(*timer), TRUE);
  CloseThreadpoolTimer(pooled(*timer));
  DeleteCriticalSection(&timer->lock);
  DeleteCriticalSection(&timer->cb_lock);
  cl_timer_construct(timer);
}

cl_status_t cl_timer_start(cl_timer_t* timer, uint32_t time_ms) {
  const Section state{timer->lock};
  timer->timeout_time = time_after(time_ms);
  wake_after(*timer, uint64_t{time_ms} * 1000);
  return CL_SUCCESS;
}

cl_status_t cl_timer_trim(cl_timer_t* timer, uint32_t time_ms) {
  const Section state{timer->lock};
  const bool is_due_sooner = timer->timeout_time != 0 && timer->timeout_time <= time_after(time_ms);
  return is_due_sooner ? CL_SUCCESS : cl_timer_start(timer, time_ms);
}

void cl_timer_stop(cl_timer_t* timer) {
  const Section no_callback{timer->cb_lock};  // One could start the timer again.
  const Section state{timer->lock};
  timer->timeout_time = 0;
  SetThreadpoolTimer(pooled(*timer), nullptr, 0, 0);
}

uint64_t cl_get_tick_count() {
  LARGE_INTEGER ticks{};
  QueryPerformanceCounter(&ticks);
  return ticks.QuadPart;
}

uint64_t cl_get_tick_freq() {
  LARGE_INTEGER rate{};
  QueryPerformanceFrequency(&rate);
  return rate.QuadPart;
}

uint64_t cl_get_time_stamp() {
  const uint64_t ticks = cl_get_tick_count();
  const uint64_t rate = cl_get_tick_freq();
  return ticks / rate * kMicrosecondsPerSecond + ticks % rate * kMicrosecondsPerSecond / rate;
}

uint32_t cl_get_time_stamp_sec() {
  return static_cast<uint32_t>(cl_get_time_stamp() / kMicrosecondsPerSecond);
}
