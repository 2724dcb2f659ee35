// Completes a program's OVERLAPPED as a driver would, with no driver.
//
// The program's file is the reading end of a private pipe. A request that is pending is only marked
// so. To complete it we start a read that names its event and its address, and end that read at
// once, whereupon Windows sets the event and tells whatever port or callback the file is bound to.
// The exact status is in OVERLAPPED::Internal. A packet says only success, cancellation or failure.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/handles.h"
#include "common/lock.h"

namespace anyverbs::frontend {

// Statuses are NTSTATUS values. Any thread may call this, with or without Control.
class OverlappedFile {
 public:
  static constexpr HRESULT kPending = 0x103;
  static constexpr auto kCancelled = static_cast<HRESULT>(0xC0000120);
  static constexpr ULONG_PTR kNoPacket = 1;  // In an event's handle.

  // What the program's calls have shown that it expects of a success.
  enum class Habit : std::uint8_t { kUnknown, kWaits, kTakesPackets, kAlwaysPends };
  // This lasts as long as the program's handle, even while no object uses the file.
  struct FarEnd {
    Handle writer;
    std::atomic<Habit> habit{Habit::kUnknown};
  };

  OverlappedFile(Handle reader, std::shared_ptr<FarEnd> far_end);
  OverlappedFile(const OverlappedFile&) = delete;
  OverlappedFile& operator=(const OverlappedFile&) = delete;
  ~OverlappedFile();

  // Gives kPending. Exactly one call of complete() must follow.
  static HRESULT begin(OVERLAPPED& request);
  void complete(OVERLAPPED& request, HRESULT status);

  // What a call returns when its work is done already. Programs that give no event often expect a
  // packet whatever the call returns, so they get kPending and a packet. The others get S_OK.
  HRESULT succeed(OVERLAPPED& request);
  // The same, for calls that some programs take to be synchronous: they give no event, wait in
  // result(), and cannot bear a packet. The first such request is held back to see which they do.
  HRESULT succeed_as_expected(OVERLAPPED& request);
  // Completes what is held back.
  void release_held();
  // From now on every success is kPending, with its event and its packet.
  void always_pend() { far_end_->habit = Habit::kAlwaysPends; }

  HRESULT result(OVERLAPPED& request, bool wait);

 private:
  void deliver(OVERLAPPED& request, HRESULT status);
  bool start_read(HANDLE event, void* context);
  bool hold_back(OVERLAPPED& request);

  Handle reader_;
  std::shared_ptr<FarEnd> far_end_;
  Mutex mutex_;
  std::vector<OVERLAPPED*> held_;
  PTP_TIMER timer_ = nullptr;
};

// The files that were given to a program. Use it under Control.
class OverlappedFiles {
 public:
  // A handle for the program to close, or null.
  Handle create();
  // Null unless `handle` is one from create(), or a duplicate. The result outlasts its closing.
  std::shared_ptr<OverlappedFile> find(HANDLE handle);

 private:
  struct Pipe {
    std::shared_ptr<OverlappedFile::FarEnd> far_end;
    std::weak_ptr<OverlappedFile> file;
  };

  std::map<std::wstring, Pipe, std::less<>> by_name_;
};

// Pending requests that one happening completes together, oldest first.
class Requests {
 public:
  bool empty() const { return waiting_.empty(); }
  // After this, one add() cannot fail.
  void reserve() { waiting_.reserve(waiting_.size() + 1); }
  HRESULT add(OVERLAPPED& request) {
    waiting_.push_back(&request);
    return OverlappedFile::begin(request);
  }
  void complete(OverlappedFile& file, HRESULT status) {
    for (OVERLAPPED* const request : waiting_) file.complete(*request, status);
    waiting_.clear();
  }

 private:
  std::vector<OVERLAPPED*> waiting_;
};

}  // namespace anyverbs::frontend
