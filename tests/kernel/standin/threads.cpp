// System threads, and the references and handles of objects.
#include <atomic>
#include <csetjmp>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "standin/ledger.h"

struct _KTHREAD {
  _KTHREAD() { KeInitializeEvent(&ended, NotificationEvent, FALSE); }

  KEVENT ended;
  std::atomic<KPRIORITY> priority = 8;
};

namespace standin {
namespace {

struct Objects {
  struct Entry {
    std::size_t references;
    std::function<void()> release;
  };
  std::mutex mutex;
  std::map<void*, Entry> entries;
  std::map<HANDLE, void*> handles;
  ULONG_PTR last_handle = 0;
};

thread_local std::shared_ptr<_KTHREAD> current_thread;
thread_local std::jmp_buf* thread_exit = nullptr;

void run_until_terminated(PKSTART_ROUTINE start, void* context) {
  std::jmp_buf exit;
  thread_exit = &exit;
  if (setjmp(exit) == 0) start(context);
  thread_exit = nullptr;
}

void run_system_thread(const std::shared_ptr<_KTHREAD>& thread, PKSTART_ROUTINE start,
                       void* context) {
  current_thread = thread;
  run_until_terminated(start, context);
  if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
    violation("a thread ends at IRQL %d", KeGetCurrentIrql());
  }
  untrack(Kind::kThread, thread.get());
  KeSetEvent(&thread->ended, IO_NO_INCREMENT, FALSE);
}

void* object_of(HANDLE handle, const char* routine) {
  require_irql(PASSIVE_LEVEL, routine);
  auto& objects = lasting<Objects>();
  const std::lock_guard guard{objects.mutex};
  const auto found = objects.handles.find(handle);
  if (found != objects.handles.end()) return found->second;
  violation("%s is given a handle that is not open", routine);
  return nullptr;
}

bool add_reference(void* object) {
  auto& objects = lasting<Objects>();
  const std::lock_guard guard{objects.mutex};
  const auto found = objects.entries.find(object);
  if (found != objects.entries.end()) ++found->second.references;
  return found != objects.entries.end();
}

}  // namespace

void add_object(void* object, const char* description, std::function<void()> release) {
  track(Kind::kReference, object, std::string{"a reference to "} + description);
  auto& objects = lasting<Objects>();
  const std::lock_guard guard{objects.mutex};
  objects.entries[object] = {1, std::move(release)};
}

HANDLE add_handle(void* object) {
  auto& objects = lasting<Objects>();
  const std::lock_guard guard{objects.mutex};
  const auto handle = reinterpret_cast<HANDLE>(objects.last_handle += 4);
  objects.handles[handle] = object;
  track(Kind::kHandle, handle, "a handle");
  return handle;
}

}  // namespace standin

NTSTATUS PsCreateSystemThread(PHANDLE handle, ULONG, POBJECT_ATTRIBUTES, HANDLE, PCLIENT_ID,
                              PKSTART_ROUTINE start, PVOID context) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  if (!standin::may_allocate()) return STATUS_INSUFFICIENT_RESOURCES;
  const auto thread = std::make_shared<_KTHREAD>();
  standin::track(standin::Kind::kThread, thread.get(), "a running thread");
  standin::add_object(thread.get(), "a thread", [thread] {});
  *handle = standin::add_handle(thread.get());
  std::thread{standin::run_system_thread, thread, start, context}.detach();
  return STATUS_SUCCESS;
}

NTSTATUS PsTerminateSystemThread(NTSTATUS) {
  if (standin::thread_exit != nullptr) std::longjmp(*standin::thread_exit, 1);
  standin::violation("PsTerminateSystemThread is called by another kind of thread");
  return STATUS_INVALID_PARAMETER;
}

PKTHREAD KeGetCurrentThread() {
  if (!standin::current_thread) standin::current_thread = std::make_shared<_KTHREAD>();
  return standin::current_thread.get();
}

KPRIORITY KeSetPriorityThread(PKTHREAD thread, KPRIORITY priority) {
  standin::require_irql(PASSIVE_LEVEL, __func__);
  return thread->priority.exchange(priority);
}

void ObReferenceObject(PVOID object) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  if (standin::add_reference(object)) return;
  if (object != KeGetCurrentThread()) return standin::violation("%p is not a live object", object);
  standin::add_object(object, "a thread", [thread = standin::current_thread] {});
}

void ObDereferenceObject(PVOID object) {
  standin::require_irql(DISPATCH_LEVEL, __func__);
  auto& objects = standin::lasting<standin::Objects>();
  std::unique_lock lock{objects.mutex};
  const auto found = objects.entries.find(object);
  if (found == objects.entries.end()) {
    return standin::violation("object %p is released more often than it was referenced", object);
  }
  if (--found->second.references != 0) return;
  const auto last = objects.entries.extract(found);
  standin::untrack(standin::Kind::kReference, object);
  lock.unlock();
  last.mapped().release();
}

NTSTATUS ObReferenceObjectByHandle(HANDLE handle, ACCESS_MASK, POBJECT_TYPE, KPROCESSOR_MODE,
                                   PVOID* object, POBJECT_HANDLE_INFORMATION) {
  *object = standin::object_of(handle, __func__);
  return standin::add_reference(*object) ? STATUS_SUCCESS : STATUS_INVALID_HANDLE;
}

NTSTATUS ZwWaitForSingleObject(HANDLE handle, BOOLEAN alertable, PLARGE_INTEGER timeout) {
  void* object = standin::object_of(handle, __func__);
  if (object == nullptr) return STATUS_INVALID_HANDLE;
  return KeWaitForSingleObject(object, Executive, KernelMode, alertable, timeout);
}

NTSTATUS ZwClose(HANDLE handle) {
  void* object = standin::object_of(handle, __func__);
  if (object == nullptr) return STATUS_INVALID_HANDLE;
  {
    auto& objects = standin::lasting<standin::Objects>();
    const std::lock_guard guard{objects.mutex};
    objects.handles.erase(handle);
  }
  standin::untrack(standin::Kind::kHandle, handle);
  ObDereferenceObject(object);
  return STATUS_SUCCESS;
}
