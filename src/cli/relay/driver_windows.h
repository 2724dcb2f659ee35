// The relay's end of anyverbs.sys. Calls throw, but for the driver's going, which gone() tells.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/relay_protocol.h"
#include "launch/process_windows.h"

namespace anyverbs::cli {

os::OwnedHandle make_event(bool manual_reset);

class RelayedDriver {
 public:
  // Opens the device, and compares versions.
  RelayedDriver();
  RelayedDriver(const RelayedDriver&) = delete;
  RelayedDriver& operator=(const RelayedDriver&) = delete;
  ~RelayedDriver();

  bool gone() const { return gone_; }

  void set_addresses(std::span<const relay::Address> addresses);
  void deliver(std::span<const std::byte> batch);

  // Signalled when fetched() has a batch, or will find that the driver has gone.
  HANDLE fetch_event() const { return fetches_[next_].event.get(); }
  // The oldest batch, if it has come. It lasts until fetch_more().
  std::optional<std::span<const std::byte>> fetched();
  void fetch_more();

 private:
  struct Request {
    os::OwnedHandle event = make_event(true);
    OVERLAPPED overlapped{};
    std::vector<std::byte> answer;
    bool pending = false;
    DWORD error = ERROR_SUCCESS;
  };

  void begin(Request& request, DWORD code, std::span<const std::byte> input);
  // Waits, and returns the answer.
  std::span<const std::byte> finish(Request& request);
  DWORD call(DWORD code, std::span<const std::byte> input);
  void greet();
  void check(DWORD error, const char* what);

  os::OwnedHandle device_;
  Request call_;
  // One is pending while the other's packets are sent.
  std::array<Request, 2> fetches_;
  std::size_t next_ = 0;
  bool gone_ = false;
};

}  // namespace anyverbs::cli
