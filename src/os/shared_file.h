// A file that several processes of one user add to. A failure's reason is the system's own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/result.h"
#include "os/handle.h"

namespace anyverbs::os {

class SharedFile {
 public:
  // Creates it, for this user alone, unless it exists. `path` is UTF-8 on Windows.
  static Result<SharedFile> open(const std::string& path);
  // Takes away all access but this user's.
  Status make_private() const;

  // The lock binds only those who ask for it, and ends with its holder.
  bool try_lock() const;
  void unlock() const;

  std::uint64_t size() const;
  // False unless it gets all of them.
  bool read(std::uint64_t offset, std::span<std::byte> bytes) const;
  // A failure may leave a part of them.
  Status append(std::span<const std::byte> bytes) const;
  void truncate(std::uint64_t bytes) const;

 private:
  Handle file_;
};

}  // namespace anyverbs::os
