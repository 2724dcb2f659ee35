#include "common/overlapped.h"

#include <winternl.h>

#include <array>
#include <bit>
#include <mutex>
#include <string_view>

#include "support/log.h"

// ReadFile would use the OVERLAPPED as its status block, and so overwrite the status.
extern "C" NTSTATUS NTAPI NtReadFile(HANDLE file, HANDLE event, PIO_APC_ROUTINE routine,
                                     void* context, IO_STATUS_BLOCK* status, void* buffer,
                                     ULONG bytes, LARGE_INTEGER* offset, ULONG* key);

namespace anyverbs::frontend {
namespace {

constexpr DWORD kPipeBytes = 64;
constexpr std::int64_t kHoldBackTicks = 2'500'000;  // A quarter of a second.

// Where reads leave what nobody looks at. Windows may write it as late as when the packet is taken,
// by which time this DLL may have been unloaded, so it is never freed.
struct Sink {
  IO_STATUS_BLOCK status;
  char byte;
};

Sink& sink() {
  static auto* const kept = new Sink{};
  return *kept;
}

HANDLE event_of(const OVERLAPPED& request) {
  return reinterpret_cast<HANDLE>(reinterpret_cast<ULONG_PTR>(request.hEvent) &
                                  ~OverlappedFile::kNoPacket);
}

void set_status(OVERLAPPED& request, HRESULT status) {
  request.InternalHigh = 0;
  std::atomic_ref{request.Internal}.store(static_cast<ULONG>(status), std::memory_order_release);
}

HRESULT status_in(OVERLAPPED& request) {
  return static_cast<HRESULT>(std::atomic_ref{request.Internal}.load(std::memory_order_acquire));
}

HRESULT succeed_quietly(OVERLAPPED& request) {
  set_status(request, S_OK);
  return S_OK;
}

// Empty if `file` has none of a length that ours could have.
std::wstring name_of(HANDLE file) {
  struct {
    FILE_NAME_INFO info;
    std::array<wchar_t, 80> rest;
  } answer{};
  if (!GetFileInformationByHandleEx(file, FileNameInfo, &answer, sizeof answer)) return {};
  return {static_cast<const wchar_t*>(answer.info.FileName),
          answer.info.FileNameLength / sizeof(wchar_t)};
}

bool has_no_reader(HANDLE writer) {
  return !PeekNamedPipe(writer, nullptr, 0, nullptr, nullptr, nullptr);
}

}  // namespace

OverlappedFile::OverlappedFile(Handle reader, std::shared_ptr<FarEnd> far_end)
    : reader_{std::move(reader)}, far_end_{std::move(far_end)} {
  sink();
}

OverlappedFile::~OverlappedFile() {
  if (timer_ == nullptr) return;
  SetThreadpoolTimer(timer_, nullptr, 0, 0);
  WaitForThreadpoolTimerCallbacks(timer_, TRUE);
  CloseThreadpoolTimer(timer_);
}

HRESULT OverlappedFile::begin(OVERLAPPED& request) {
  if (HANDLE event = event_of(request)) ResetEvent(event);
  set_status(request, kPending);
  return kPending;
}

void OverlappedFile::complete(OVERLAPPED& request, HRESULT status) {
  const std::lock_guard guard{mutex_};
  deliver(request, status);
}

// False if the read did not have to wait, in which case no packet comes of it.
bool OverlappedFile::start_read(HANDLE event, void* context) {
  return NtReadFile(reader_.get(), event, nullptr, context, &sink().status, &sink().byte, 1,
                    nullptr, nullptr) == kPending;
}

void OverlappedFile::deliver(OVERLAPPED& request, HRESULT status) {
  const bool wants_packet = (reinterpret_cast<ULONG_PTR>(request.hEvent) & kNoPacket) == 0;
  if (!wants_packet && event_of(request) == nullptr) {
    set_status(request, status);
    return WakeByAddressAll(&request.Internal);
  }
  void* const context = wants_packet ? &request : nullptr;
  // The read takes hold of the event first: once the status shows, the program may close it.
  // It fails if the program has closed it too soon.
  const bool reading = start_read(event_of(request), context) || start_read(nullptr, context);
  set_status(request, status);
  WakeByAddressAll(&request.Internal);
  if (!reading) return log(LogLevel::kWarn, "the overlapped file refused a completion");

  if (status == kCancelled) {
    CancelIoEx(reader_.get(), reinterpret_cast<OVERLAPPED*>(&sink().status));
    return;
  }
  // A message that is too long fails the read, and leaves its second byte.
  DWORD written = 0;
  WriteFile(far_end_->writer.get(), "\0", SUCCEEDED(status) ? 1 : 2, &written, nullptr);
  if (FAILED(status)) start_read(nullptr, nullptr);
}

HRESULT OverlappedFile::succeed(OVERLAPPED& request) {
  if (request.hEvent != nullptr && far_end_->habit != Habit::kAlwaysPends)
    return succeed_quietly(request);
  complete(request, S_OK);
  return kPending;
}

HRESULT OverlappedFile::succeed_as_expected(OVERLAPPED& request) {
  if (far_end_->habit == Habit::kWaits) return succeed_quietly(request);
  if (far_end_->habit == Habit::kUnknown && request.hEvent == nullptr && hold_back(request))
    return kPending;
  return succeed(request);
}

bool OverlappedFile::hold_back(OVERLAPPED& request) try {
  const std::lock_guard guard{mutex_};
  const PTP_TIMER_CALLBACK on_time = [](PTP_CALLBACK_INSTANCE, void* self, PTP_TIMER) {
    static_cast<OverlappedFile*>(self)->release_held();
  };
  if (timer_ == nullptr) timer_ = CreateThreadpoolTimer(on_time, this, nullptr);
  if (timer_ == nullptr) return false;
  held_.push_back(&request);
  begin(request);
  if (held_.size() > 1) return true;
  auto from_now = std::bit_cast<FILETIME>(-kHoldBackTicks);
  SetThreadpoolTimer(timer_, &from_now, 0, 0);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void OverlappedFile::release_held() {
  const std::lock_guard guard{mutex_};
  if (held_.empty()) return;
  if (far_end_->habit == Habit::kUnknown) far_end_->habit = Habit::kTakesPackets;
  for (OVERLAPPED* const request : held_) deliver(*request, S_OK);
  held_.clear();
}

HRESULT OverlappedFile::result(OVERLAPPED& request, bool wait) {
  for (;;) {
    {
      // So that the event of a finished request is not set after the program has begun another.
      const std::lock_guard guard{mutex_};
      if (wait && std::erase(held_, &request) != 0) {
        far_end_->habit = Habit::kWaits;
        return succeed_quietly(request);
      }
      if (const HRESULT status = status_in(request); status != kPending || !wait) return status;
    }
    ULONG_PTR pending = kPending;
    WaitOnAddress(&request.Internal, &pending, sizeof pending, INFINITE);
  }
}

Handle OverlappedFiles::create() {
  std::erase_if(by_name_, [](const auto& entry) {
    return has_no_reader(entry.second.far_end->writer.get());
  });

  LARGE_INTEGER now{};
  QueryPerformanceCounter(&now);
  static unsigned count = 0;
  const std::wstring path = LR"(\\.\pipe\anyverbs-overlapped-)" +
                            std::to_wstring(GetCurrentProcessId()) + L'-' +
                            std::to_wstring(now.QuadPart) + L'-' + std::to_wstring(++count);
  // There is one instance, so if we can open its other end, nobody else has.
  Handle reader = own_file(CreateNamedPipeW(
      path.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE | PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes,
      kPipeBytes, 0, nullptr));
  if (!reader) return nullptr;
  Handle writer = own_file(CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr,
                                       OPEN_EXISTING, 0, nullptr));
  std::wstring name = name_of(reader.get());
  if (!writer || name.empty() ||
      !SetFileCompletionNotificationModes(
          reader.get(), FILE_SKIP_COMPLETION_PORT_ON_SUCCESS | FILE_SKIP_SET_EVENT_ON_HANDLE)) {
    return nullptr;
  }
  auto far_end = std::make_shared<OverlappedFile::FarEnd>();
  far_end->writer = std::move(writer);
  by_name_.emplace(std::move(name), Pipe{std::move(far_end)});
  return reader;
}

// By name, since a handle's value says nothing once the program may have closed it.
std::shared_ptr<OverlappedFile> OverlappedFiles::find(HANDLE handle) {
  const auto found = by_name_.find(name_of(handle));
  if (found == by_name_.end()) return nullptr;
  Pipe& pipe = found->second;
  if (std::shared_ptr<OverlappedFile> known = pipe.file.lock()) return known;

  HANDLE process = GetCurrentProcess();
  HANDLE copy = nullptr;
  if (!DuplicateHandle(process, handle, process, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS)) {
    return nullptr;
  }
  auto file = std::make_shared<OverlappedFile>(Handle{copy}, pipe.far_end);
  pipe.file = file;
  return file;
}

}  // namespace anyverbs::frontend
