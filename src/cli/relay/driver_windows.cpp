#include "driver_windows.h"

#include <fmt/format.h>

#include <cstring>
#include <stdexcept>
#include <utility>

namespace anyverbs::cli {
namespace {

constexpr const char* kAnotherRelay = "another relay runs on this host";

os::OwnedHandle open_relay_device() {
  const HANDLE device = CreateFileW(relay::kPath, GENERIC_READ | GENERIC_WRITE, 0, nullptr,
                                    OPEN_EXISTING, FILE_FLAG_OVERLAPPED, nullptr);
  if (device != INVALID_HANDLE_VALUE) return os::OwnedHandle{device};
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
      throw std::runtime_error{"the driver anyverbs.sys is not loaded: try `sc start anyverbs`"};
    case ERROR_ACCESS_DENIED: throw std::runtime_error{"only an administrator can run the relay"};
    case ERROR_SHARING_VIOLATION: throw std::runtime_error{kAnotherRelay};
    default: os::throw_last_error("cannot open the driver's device");
  }
}

// Windows finds kernel memory for each request's buffer, and may lack it for a moment.
bool is_shortage(DWORD error) {
  return error == ERROR_NO_SYSTEM_RESOURCES || error == ERROR_NOT_ENOUGH_MEMORY ||
         error == ERROR_NOT_ENOUGH_QUOTA;
}

}  // namespace

os::OwnedHandle make_event(bool manual_reset) {
  os::OwnedHandle event{CreateEventW(nullptr, manual_reset ? TRUE : FALSE, FALSE, nullptr)};
  if (!event) os::throw_last_error("cannot create an event");
  return event;
}

RelayedDriver::RelayedDriver() : device_{open_relay_device()} {
  greet();
  for (Request& fetch : fetches_) fetch.answer.resize(relay::kBatchBytes);
  for (Request& fetch : fetches_) begin(fetch, relay::kFetch, {});
}

RelayedDriver::~RelayedDriver() {
  CancelIoEx(device_.get(), nullptr);
  for (Request& fetch : fetches_) finish(fetch);
}

void RelayedDriver::begin(Request& request, DWORD code, std::span<const std::byte> input) {
  request.overlapped = {};
  request.overlapped.hEvent = request.event.get();
  request.pending = DeviceIoControl(device_.get(), code, const_cast<std::byte*>(input.data()),
                                    static_cast<DWORD>(input.size()), request.answer.data(),
                                    static_cast<DWORD>(request.answer.size()), nullptr,
                                    &request.overlapped) != FALSE ||
                    GetLastError() == ERROR_IO_PENDING;
  if (request.pending) return;
  request.error = GetLastError();
  SetEvent(request.event.get());
}

std::span<const std::byte> RelayedDriver::finish(Request& request) {
  if (!std::exchange(request.pending, false)) return {};
  DWORD bytes = 0;
  const bool done = GetOverlappedResult(device_.get(), &request.overlapped, &bytes, TRUE) != FALSE;
  request.error = done ? ERROR_SUCCESS : GetLastError();
  return std::span{request.answer}.first(done ? bytes : 0);
}

DWORD RelayedDriver::call(DWORD code, std::span<const std::byte> input) {
  begin(call_, code, input);
  finish(call_);
  return call_.error;
}

void RelayedDriver::greet() {
  relay::Hello hello;
  Request request;
  request.answer.resize(sizeof hello);
  begin(request, relay::kHello, std::as_bytes(std::span{&hello, 1}));
  if (finish(request).size() != sizeof hello) {
    // Wine gives us a handle even if the driver refuses it, and the driver then disowns that.
    if (request.error == ERROR_INVALID_HANDLE || request.error == ERROR_SHARING_VIOLATION) {
      throw std::runtime_error{kAnotherRelay};
    }
    throw std::runtime_error{"the driver does not say its version: " +
                             os::error_text(request.error)};
  }
  std::memcpy(&hello, request.answer.data(), sizeof hello);
  if (hello.version == relay::kVersion) return;
  throw std::runtime_error{
      fmt::format("the driver has version {} of the relay's protocol, and this command {}: take "
                  "both from one release of AnyVerbs",
                  hello.version, relay::kVersion)};
}

void RelayedDriver::check(DWORD error, const char* what) {
  if (error == ERROR_INVALID_PARAMETER || is_shortage(error)) {
    throw std::runtime_error{fmt::format("the driver refused {}: {}", what, os::error_text(error))};
  }
  gone_ |= error != ERROR_SUCCESS;
}

void RelayedDriver::set_addresses(std::span<const relay::Address> addresses) {
  check(call(relay::kSetAddresses, std::as_bytes(addresses)), "the host's addresses");
}

void RelayedDriver::deliver(std::span<const std::byte> batch) {
  const DWORD error = call(relay::kDeliver, batch);
  // To the peers, a shortage is a loss like any other.
  if (!is_shortage(error)) check(error, "a batch of packets");
}

std::optional<std::span<const std::byte>> RelayedDriver::fetched() {
  Request& fetch = fetches_[next_];
  if (gone_ || (fetch.pending && !HasOverlappedIoCompleted(&fetch.overlapped))) return {};
  const std::span batch = finish(fetch);
  check(fetch.error, "to hand over its packets");
  return gone_ ? std::nullopt : std::optional{batch};
}

void RelayedDriver::fetch_more() {
  begin(fetches_[next_], relay::kFetch, {});
  next_ = (next_ + 1) % fetches_.size();
}

}  // namespace anyverbs::cli
