// Connections between a host's processes, by names that vanish with their owner. No call waits for
// the peer's engine; on Windows, some wait briefly for a process that is suspended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "os/handle.h"

namespace anyverbs::os {

struct PeerIdentity {
  static constexpr std::uint32_t kNoUser = ~0U;

  bool same_user = false;
  std::uint32_t process = 0;     // Zero if it cannot be named from here.
  std::uint32_t user = kNoUser;  // Only where users have numbers.

  bool is_root() const { return user == 0; }
  bool has_user_of(const PeerIdentity& other) const {
    return user != kNoUser && user == other.user;
  }
  bool has_process_of(const PeerIdentity& other) const {
    return process != 0 && process == other.process;
  }
};

class LocalSocket {
 public:
  enum class Received : std::uint8_t { kMessage, kNothing, kClosed };

  static constexpr std::size_t kMaxMessageBytes = 32;

  // kAddressInUse if the name is taken.
  static Result<LocalSocket> listen(std::string_view name);
  // kUnreachable if nobody has the name; kWouldBlock if its owner has too many callers waiting.
  static Result<LocalSocket> connect(std::string_view name);
  // What follows `prefix` in each name that has a listener. The time grows with the host's sockets.
  static Result<std::set<std::string>> names(std::string_view prefix);
  // How many handles of all kinds this process may have open.
  static std::size_t most_handles();

  LocalSocket() = default;
  explicit operator bool() const { return static_cast<bool>(handle_); }
  const Handle& handle() const { return handle_; }

  Result<LocalSocket> accept() const;
  PeerIdentity peer() const;
  bool peer_has_closed() const;

  // Messages keep their boundaries. One of the wrong size counts as the end of the connection.
  bool send(std::span<const std::byte> message, const Handle* attachment) const;
  Received receive(std::span<std::byte> message, Handle& attachment) const;

 private:
  explicit LocalSocket(Handle handle) : handle_{std::move(handle)} {}

  Handle handle_;
};

}  // namespace anyverbs::os
