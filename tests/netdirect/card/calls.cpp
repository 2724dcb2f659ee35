#include "calls.h"

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

namespace anyverbs::test::card {
namespace {

struct Call : OVERLAPPED {
  HANDLE file = nullptr;
  OVERLAPPED* outer = nullptr;
  HRESULT status = ND_PENDING;
  std::shared_ptr<Call> self;  // While the wrapped provider has it.
};

struct State {
  std::mutex mutex;
  std::condition_variable finished;
  std::map<HANDLE, HANDLE> writers;  // The other end of each file.
  std::set<Call*> pending;
  std::map<OVERLAPPED*, HRESULT> results;
  bool removed = false;
  char byte = 0;
};

State& state = *new State;

// A read from a pipe, which we then satisfy, gives the event and the packet.
void deliver(const Call& call, HRESULT status) {
  state.results[call.outer] = status;
  DWORD written = 0;
  ReadFile(call.file, &state.byte, 1, nullptr, call.outer);
  WriteFile(state.writers.at(call.file), "", 1, &written, nullptr);
  state.finished.notify_all();
}

void serve(HANDLE port) {
  for (;;) {
    DWORD bytes = 0;
    ULONG_PTR key = 0;
    OVERLAPPED* overlapped = nullptr;
    GetQueuedCompletionStatus(port, &bytes, &key, &overlapped, INFINITE);
    const std::lock_guard guard{state.mutex};
    const std::shared_ptr<Call> call = std::move(static_cast<Call*>(overlapped)->self);
    call->status = static_cast<HRESULT>(call->Internal);
    if (state.pending.erase(call.get()) != 0) deliver(*call, call->status);
    state.finished.notify_all();
  }
}

}  // namespace

HRESULT create_inner_file(IND2Adapter& wrapped, HANDLE* file) {
  const HRESULT status = wrapped.CreateOverlappedFile(file);
  if (status != ND_SUCCESS) return status;
  std::thread{serve, CreateIoCompletionPort(*file, nullptr, 0, 1)}.detach();
  return ND_SUCCESS;
}

HRESULT create_file(HANDLE* file) {
  const std::lock_guard guard{state.mutex};
  const std::string name = R"(\\.\pipe\anyverbs-card-)" + std::to_string(GetCurrentProcessId()) +
                           "-" + std::to_string(state.writers.size());
  *file = CreateNamedPipeA(name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED, PIPE_TYPE_BYTE,
                           1, 64, 64, 0, nullptr);
  if (*file == INVALID_HANDLE_VALUE) return ND_INSUFFICIENT_RESOURCES;
  state.writers[*file] =
      CreateFileA(name.c_str(), GENERIC_WRITE, 0, nullptr, OPEN_EXISTING, 0, nullptr);
  SetFileCompletionNotificationModes(
      *file, FILE_SKIP_COMPLETION_PORT_ON_SUCCESS | FILE_SKIP_SET_EVENT_ON_HANDLE);
  return ND_SUCCESS;
}

HRESULT run(HANDLE file, OVERLAPPED* overlapped, Turn& turn,
            const std::function<HRESULT(OVERLAPPED*)>& call) {
  const auto inner = std::make_shared<Call>();
  inner->file = file;
  inner->outer = overlapped;
  inner->self = inner;
  const HRESULT returned = call(inner.get());

  std::unique_lock guard{state.mutex};
  if (returned != ND_PENDING) {
    inner->self.reset();
    inner->status = returned;
  }
  if (state.removed) return ND_DEVICE_REMOVED;
  if (++turn.count % 2 == 0) {
    const std::chrono::milliseconds patience{turn.is_quick ? 3 : 0};
    if (state.finished.wait_for(guard, patience, [&] { return inner->status != ND_PENDING; })) {
      return inner->status;
    }
  }
  state.results.erase(overlapped);
  if (inner->status == ND_PENDING) {
    state.pending.insert(inner.get());
  } else {
    deliver(*inner, inner->status);
  }
  return ND_PENDING;
}

HRESULT result_of(OVERLAPPED* overlapped, bool wait) {
  std::unique_lock guard{state.mutex};
  if (wait) state.finished.wait(guard, [&] { return state.results.contains(overlapped); });
  if (!state.results.contains(overlapped)) return ND_PENDING;
  if (wait) WaitForSingleObject(overlapped->hEvent, INFINITE);
  return state.results.extract(overlapped).mapped();
}

void remove_adapter() {
  const std::lock_guard guard{state.mutex};
  state.removed = true;
  for (const Call* call : std::exchange(state.pending, {})) deliver(*call, ND_DEVICE_REMOVED);
}

void restore_adapter() {
  const std::lock_guard guard{state.mutex};
  state.removed = false;
}

bool is_removed() {
  const std::lock_guard guard{state.mutex};
  return state.removed;
}

}  // namespace anyverbs::test::card
