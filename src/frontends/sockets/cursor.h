#pragma once

#include <algorithm>
#include <cstring>

#include "sockets/system.h"

namespace anyverbs::sockets {

// A place in a program's buffers.
class Cursor {
 public:
  explicit Cursor(std::span<const iovec> parts) : part_{parts.data()} {
    for (const iovec& part : parts) {
      require(part.iov_len <= PTRDIFF_MAX - left_, EINVAL);
      require(part.iov_base != nullptr || part.iov_len == 0, EFAULT);
      left_ += part.iov_len;
    }
  }

  std::size_t left() const { return left_; }

  // Neither may pass the end.
  void read(std::byte* to, std::size_t bytes) {
    advance(bytes, [&](std::byte* piece, std::size_t size) {
      std::memcpy(std::exchange(to, to + size), piece, size);
    });
  }
  void write(const std::byte* from, std::size_t bytes) {
    advance(bytes, [&](std::byte* piece, std::size_t size) {
      std::memcpy(piece, std::exchange(from, from + size), size);
    });
  }

  // Writes as much as fits, and says how much that was.
  std::size_t fill(std::span<const std::byte> from) {
    const std::size_t bytes = std::min(from.size(), left_);
    write(from.data(), bytes);
    return bytes;
  }

 private:
  void advance(std::size_t bytes, auto visit) {
    for (left_ -= bytes; bytes != 0;) {
      const std::size_t size = std::min(bytes, part_->iov_len - offset_);
      if (size != 0) visit(static_cast<std::byte*>(part_->iov_base) + offset_, size);
      bytes -= size;
      offset_ += size;
      if (offset_ != part_->iov_len) continue;
      ++part_;
      offset_ = 0;
    }
  }

  const iovec* part_;
  std::size_t offset_ = 0;
  std::size_t left_ = 0;
};

}  // namespace anyverbs::sockets
