// Bytes that had come by a lane and were still unread when their socket went back to the kernel.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "lane.h"

namespace anyverbs::preload {

// Copies as many as fit into the parts of `message`, and says how many.
std::size_t scatter(std::span<const std::byte> bytes, const msghdr& message);

// Forked processes share its place, as they share the socket's.
class Leftover {
 public:
  explicit Leftover(std::vector<std::byte> bytes);
  Leftover(const Leftover&) = delete;
  Leftover& operator=(const Leftover&) = delete;
  ~Leftover();

  std::size_t size() const { return bytes_.size() - *taken_; }
  std::size_t read(const msghdr& message, bool peek);
  // It is always readable.
  int descriptor() const { return readable_; }

  // For a reader that does not call us. Starts a process that passes on these bytes, and then all
  // else in both directions, and returns the socket that stands for `socket` from now on; or -1.
  int start_relay(int socket);

 private:
  [[noreturn]] void relay(int socket, int program);

  std::vector<std::byte> bytes_;
  std::atomic<std::size_t>* taken_;
  int readable_;
};

}  // namespace anyverbs::preload
