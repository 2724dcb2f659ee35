#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstring>

#include "os/posix.h"
#include "os/shared_file.h"

namespace anyverbs::os {
namespace {

constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;

Error failure(int code = errno) {
  const Errc kind = code == EACCES || code == EPERM ? Errc::kDenied : Errc::kIo;
  return {code == ENOENT ? Errc::kNotFound : kind, std::strerror(code)};
}

}  // namespace

Result<SharedFile> SharedFile::open(const std::string& path) {
  // Its caller would choose a file for it to write with another user's rights.
  if (getauxval(AT_SECURE) != 0) return Error{Errc::kDenied, "the program is privileged"};
  SharedFile opened;
  opened.file_ = Handle{::open(
      path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, kPrivate)};
  struct stat file {};
  if (!opened.file_ || fstat(fd(opened.file_), &file) != 0) return failure();
  if (!S_ISREG(file.st_mode)) return invalid("it is not a regular file");
  if (file.st_uid != geteuid()) return Error{Errc::kDenied, "it belongs to another user"};
  return opened;
}

Status SharedFile::make_private() const {
  return fchmod(fd(file_), kPrivate) == 0 ? Status{} : failure();
}

// A file system that has no locks is no reason to wait.
bool SharedFile::try_lock() const {
  return flock(fd(file_), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void SharedFile::unlock() const { flock(fd(file_), LOCK_UN); }

std::uint64_t SharedFile::size() const {
  struct stat file {};
  fstat(fd(file_), &file);
  return static_cast<std::uint64_t>(file.st_size);
}

bool SharedFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  return pread(fd(file_), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
         static_cast<ssize_t>(bytes.size());
}

Status SharedFile::append(std::span<const std::byte> bytes) const {
  // A write past this limit would end the program with SIGXFSZ.
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur != RLIM_INFINITY && size() + bytes.size() > limit.rlim_cur) {
    return failure(EFBIG);
  }
  const ssize_t written = write(fd(file_), bytes.data(), bytes.size());
  if (written < 0) return failure();
  return static_cast<std::size_t>(written) == bytes.size() ? Status{} : failure(ENOSPC);
}

void SharedFile::truncate(std::uint64_t bytes) const {
  [[maybe_unused]] const int ignored = ftruncate(fd(file_), static_cast<off_t>(bytes));
}

}  // namespace anyverbs::os
