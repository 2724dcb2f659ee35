// An rsocket that does the work of one of the program's sockets. It never blocks.
#pragma once

#include <anyverbs/sockets.h>

#include <cerrno>
#include <cstddef>
#include <memory>
#include <utility>

#include "os/socket_address.h"

namespace anyverbs::preload {

// A count, or an errno value negated.
using Count = std::ptrdiff_t;
inline Count counted(long result) { return result >= 0 ? result : -errno; }

using Nanoseconds = std::uint64_t;
inline constexpr Nanoseconds kMillisecond = 1'000'000;
inline constexpr Nanoseconds kSecond = 1000 * kMillisecond;
inline constexpr Nanoseconds kNever = ~Nanoseconds{0};

class Lane {
 public:
  // Null for -1. A thread that waits on a lane holds it, so that its number is not used again.
  static std::shared_ptr<Lane> own(int number);
  // A stream, in the lanes' own port space.
  static std::shared_ptr<Lane> open_stream(int family);
  // A forked child has none of the rsockets that there are.
  static void forget_all() { ++generation; }

  explicit Lane(int number) : number_{number} {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    if (is_ours()) rclose(number_);
  }

  int number() const { return number_; }
  bool is_ours() const { return generation_ == generation; }
  bool set(int level, int name, int value) const {
    return rsetsockopt(number_, level, name, &value, sizeof value) == 0;
  }
  // It also takes in all that has arrived.
  anyverbs_stream_info info() const;

  Count send(const void* bytes, std::size_t size) const {
    return counted(rsend(number_, bytes, size, MSG_DONTWAIT));
  }
  // All of it, or EAGAIN; zero once the lane has ended.
  Count take(void* bytes, std::size_t size) const;

 private:
  static inline unsigned generation = 0;

  int number_;
  unsigned generation_ = generation;
};

// Empty if the socket has none.
os::SocketAddress own_address(int descriptor);
os::SocketAddress peer_address(int descriptor);

}  // namespace anyverbs::preload
