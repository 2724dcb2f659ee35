// What two processes say on the socket beside a ring. The ring's writer made the connection.
#pragma once

#include <cstdint>
#include <span>

#include "os/local_socket.h"

namespace anyverbs::soft::local {

// Covers these messages, the ring, the directory and whose the blocks are.
inline constexpr std::uint32_t kLayoutVersion = 6;

struct Message {
  enum class Kind : std::uint32_t {
    kHello,          // To the reader, with the ring. `first` is kLayoutVersion.
    kWelcome,        // To a writer of the same user, with the directory. `first`: the block's row.
    kDoorbell,       // Either way: the ring has packets, or room.
    kWantSegment,    // To the reader. `first` is the segment.
    kSegment,        // The answer, with its memory.
    kForget,         // To the writer: that segment is gone.
    kPlace,          // To the reader: an answer to its roll call; see roce/steering.cpp.
    kGroupsChanged,  // To the reader: block `first` has joined or left a group, in change `second`.
    kGroupsKnown,    // To the reader: block `first` has taken in our change `second`.
    kGates,          // To the reader, with the writer's directory, for the gates in it.
  };

  Kind kind = Kind::kDoorbell;
  std::uint32_t first = 0;
  std::uint32_t second = 0;
  std::uint32_t third = 0;
  std::uint32_t fourth = 0;
};

static_assert(sizeof(Message) <= os::LocalSocket::kMaxMessageBytes);

inline bool send(const os::LocalSocket& socket, const Message& message,
                 const os::Handle* attachment = nullptr) {
  return socket.send(std::as_bytes(std::span{&message, 1}), attachment);
}

// Calls `handle(message, attachment)` for what is waiting, or a fair part of it. False if that
// returns false or the connection has ended.
template <class Handle>
bool receive_messages(const os::LocalSocket& socket, Handle handle) {
  for (int count = 0; count < 16; ++count) {
    Message message;
    os::Handle attachment;
    const os::LocalSocket::Received received =
        socket.receive(std::as_writable_bytes(std::span{&message, 1}), attachment);
    if (received == os::LocalSocket::Received::kNothing) break;
    if (received == os::LocalSocket::Received::kClosed || !handle(message, attachment))
      return false;
  }
  return true;
}

}  // namespace anyverbs::soft::local
