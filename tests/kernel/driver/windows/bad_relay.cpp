// Opens the relay's device, makes good and bad requests, and prints how each ended.
#include <windows.h>

#include <cstdio>
#include <vector>

#include "base/relay_protocol.h"

namespace {

using namespace anyverbs;

HANDLE open_device() {
  return CreateFileW(relay::kPath, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                     nullptr, OPEN_EXISTING, FILE_FLAG_OVERLAPPED, nullptr);
}

void report(const char* what, bool done) {
  std::printf("%s: %lu\n", what, done ? 0 : GetLastError());
}

void ask(HANDLE device, const char* what, DWORD code, std::span<const std::byte> input,
         DWORD output_bytes = 0, bool cancels = false) {
  std::vector<std::byte> output(output_bytes);
  OVERLAPPED request{};
  DWORD bytes = 0;
  bool done = DeviceIoControl(device, code, const_cast<std::byte*>(input.data()), input.size(),
                              output.data(), output_bytes, &bytes, &request);
  if (!done && GetLastError() == ERROR_IO_PENDING) {
    if (cancels) CancelIoEx(device, &request);
    done = GetOverlappedResult(device, &request, &bytes, TRUE);
  }
  report(what, done);
}

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span{&value, 1});
}

}  // namespace

int main() {
  HANDLE device = open_device();
  report("open", device != INVALID_HANDLE_VALUE);
  if (device == INVALID_HANDLE_VALUE) return 1;

  const IpAddress here = IpAddress::v4({127, 0, 0, 1});
  std::array<std::byte, 64> room{};
  relay::Writer batch{room};
  if (!batch.add({here, here}, std::array<std::byte, relay::kMinPacketBytes>{})) return 1;
  ask(device, "packet before hello", relay::kDeliver, batch.written());
  ask(device, "hello", relay::kHello, bytes_of(relay::Hello{}), sizeof(relay::Hello));
  // Wine gives a handle even when the driver has refused to open the file.
  if (HANDLE second = open_device(); second == INVALID_HANDLE_VALUE) {
    report("second relay", false);
  } else {
    ask(second, "second relay", relay::kHello, bytes_of(relay::Hello{}), sizeof(relay::Hello));
  }
  ask(device, "unknown code", relay::control_code(9), {});
  ask(device, "cut packet", relay::kDeliver, batch.written().first(batch.written().size() - 4));
  ask(device, "bad MTU", relay::kSetAddresses, bytes_of(relay::Address{here, 1, 1500}));
  ask(device, "small fetch", relay::kFetch, {}, 100);
  ask(device, "cancelled fetch", relay::kFetch, {}, relay::kBatchBytes, true);
  ask(device, "packet", relay::kDeliver, batch.written());
}
