// Threads, and what they wait on.
#include <complib/cl_mutex.h>
#include <complib/cl_spinlock.h>
#include <complib/cl_thread.h>
#include <complib/cl_waitobj.h>

#include <string_view>
#include <utility>

namespace {

cl_status_t success_if(bool done) { return done ? CL_SUCCESS : CL_ERROR; }

void close_handle(HANDLE& object) {
  if (object != nullptr) CloseHandle(std::exchange(object, nullptr));
}

DWORD WINAPI run_thread(void* self) {
  const auto& thread = *static_cast<cl_thread_t*>(self);
  thread.pfn_callback(const_cast<void*>(thread.context));
  return 0;
}

}  // namespace

void cl_event_construct(cl_event_t* event) { *event = nullptr; }

cl_status_t cl_event_init(cl_event_t* event, boolean_t manual_reset) {
  *event = CreateEventW(nullptr, manual_reset, FALSE, nullptr);
  return success_if(*event != nullptr);
}

void cl_event_destroy(cl_event_t* event) { close_handle(*event); }
cl_status_t cl_event_signal(cl_event_t* event) { return cl_waitobj_signal(*event); }
cl_status_t cl_event_reset(cl_event_t* event) { return cl_waitobj_reset(*event); }

cl_status_t cl_event_wait_on(cl_event_t* event, uint32_t wait_us, boolean_t interruptible) {
  return cl_waitobj_wait_on(*event, wait_us, interruptible);
}

cl_status_t cl_waitobj_create(boolean_t manual_reset, cl_waitobj_handle_t* created) {
  return cl_event_init(created, manual_reset);
}

cl_status_t cl_waitobj_destroy(cl_waitobj_handle_t object) {
  close_handle(object);
  return CL_SUCCESS;
}

cl_status_t cl_waitobj_signal(cl_waitobj_handle_t object) { return success_if(SetEvent(object)); }
cl_status_t cl_waitobj_reset(cl_waitobj_handle_t object) { return success_if(ResetEvent(object)); }

cl_status_t cl_waitobj_wait_on(cl_waitobj_handle_t object, uint32_t wait_us,
                               boolean_t interruptible) {
  const auto wait_ms = static_cast<DWORD>((uint64_t{wait_us} + 999) / 1000);
  switch (WaitForSingleObjectEx(object, wait_us == EVENT_NO_TIMEOUT ? INFINITE : wait_ms,
                                interruptible)) {
    case WAIT_OBJECT_0: return CL_SUCCESS;
    case WAIT_IO_COMPLETION: return CL_NOT_DONE;
    case WAIT_TIMEOUT: return CL_TIMEOUT;
    default: return CL_ERROR;
  }
}

void cl_mutex_construct(cl_mutex_t* mutex) { *mutex = nullptr; }

cl_status_t cl_mutex_init(cl_mutex_t* mutex) {
  *mutex = CreateMutexW(nullptr, FALSE, nullptr);
  return success_if(*mutex != nullptr);
}

void cl_mutex_destroy(cl_mutex_t* mutex) { close_handle(*mutex); }
void cl_mutex_acquire(cl_mutex_t* mutex) { WaitForSingleObject(*mutex, INFINITE); }
void cl_mutex_release(cl_mutex_t* mutex) { ReleaseMutex(*mutex); }

void cl_spinlock_construct(cl_spinlock_t* lock) { lock->initialized = FALSE; }

cl_status_t cl_spinlock_init(cl_spinlock_t* lock) {
  constexpr DWORD kSpins = 4000;
  lock->initialized = InitializeCriticalSectionAndSpinCount(&lock->crit_sec, kSpins);
  return success_if(lock->initialized);
}

void cl_spinlock_destroy(cl_spinlock_t* lock) {
  if (std::exchange(lock->initialized, FALSE)) DeleteCriticalSection(&lock->crit_sec);
}

void cl_thread_construct(cl_thread_t* thread) { *thread = {}; }

cl_status_t cl_thread_init(cl_thread_t* thread, cl_pfn_thread_callback_t body, const void* context,
                           const char* name) {
  *thread = {.pfn_callback = body, .context = context};
  if (name != nullptr) std::string_view{name}.copy(thread->name, sizeof thread->name - 1);
  // Suspended, so that it finds its own id.
  thread->osd.h_thread =
      CreateThread(nullptr, 0, run_thread, thread, CREATE_SUSPENDED, &thread->osd.thread_id);
  if (thread->osd.h_thread == nullptr) return CL_ERROR;
  ResumeThread(thread->osd.h_thread);
  return CL_SUCCESS;
}

void cl_thread_destroy(cl_thread_t* thread) {
  if (thread->osd.h_thread != nullptr && !cl_is_current_thread(thread))
    WaitForSingleObject(thread->osd.h_thread, INFINITE);
  close_handle(thread->osd.h_thread);
}

void cl_thread_suspend(uint32_t pause_ms) { Sleep(pause_ms); }

void cl_thread_stall(uint32_t pause_us) {
  const uint64_t start = cl_get_time_stamp();
  while (cl_get_time_stamp() - start < pause_us) YieldProcessor();
}

uint32_t cl_proc_count() { return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }

boolean_t cl_is_current_thread(const cl_thread_t* thread) {
  return thread->osd.thread_id == GetCurrentThreadId();
}
