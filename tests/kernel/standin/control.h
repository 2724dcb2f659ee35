// What a test can ask of the stand-in kernel, and do to it. checks.h adds the fixture.
#pragma once

#include <ntddk.h>

#include <cstddef>
#include <string>
#include <vector>

namespace standin {

// The rules broken since the last call. Any that nobody takes fail the program as it ends.
std::vector<std::string> take_violations();
// What DbgPrint has written since the last call.
std::string take_debug_output();

enum class Kind { kPool, kMdl, kIrp, kThread, kHandle, kReference, kOther };
std::size_t live_count(Kind kind);
std::size_t live_count();
// A line for each thing of every kind.
std::vector<std::string> live_list();

// Fails the nth allocation from now, on any thread, counting from 1; zero fails none. Pool, MDLs,
// mappings, IRPs, threads, devices, links, files and sockets all count.
void fail_allocation(std::size_t nth);
// Whether that one has been reached.
bool allocation_failed();

// By this thread.
std::size_t spin_locks_held();

class AtDispatchLevel {
 public:
  AtDispatchLevel() { KeRaiseIrql(DISPATCH_LEVEL, &old_); }
  ~AtDispatchLevel() { KeLowerIrql(old_); }
  AtDispatchLevel(const AtDispatchLevel&) = delete;
  AtDispatchLevel& operator=(const AtDispatchLevel&) = delete;

 private:
  KIRQL old_ = PASSIVE_LEVEL;
};

// `driver` is null after a failure.
NTSTATUS load_driver(PDRIVER_INITIALIZE entry, DRIVER_OBJECT*& driver);
// Its files must have been closed: Windows would wait for that.
void unload_driver(DRIVER_OBJECT* driver);
// As CreateFile and CloseHandle do. `name` is a device's or a link's.
NTSTATUS open_file(const std::wstring& name, FILE_OBJECT*& file, MODE mode = UserMode);
void close_file(FILE_OBJECT* file);
// As an overlapped DeviceIoControl does. `done` and `result` are set when the request ends.
NTSTATUS start_control(FILE_OBJECT* file, ULONG code, const void* input, ULONG input_bytes,
                       void* output, ULONG output_bytes, KEVENT& done, IO_STATUS_BLOCK& result,
                       IRP** irp = nullptr);

}  // namespace standin
