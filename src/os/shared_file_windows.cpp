#include "os/shared_file.h"
#include "os/windows_security.h"

namespace anyverbs::os {
namespace {

// Locks are mandatory here, so ours is on a byte that no file reaches.
constexpr std::uint64_t kLockedByte = std::uint64_t{1} << 62;
constexpr std::uint64_t kAtTheEnd = ~std::uint64_t{0};

struct File : Resource {
  KernelObject object;
};

HANDLE native(const Handle& file) { return resource<File>(file).object.get(); }

OVERLAPPED at(std::uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

Error failure() {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return {Errc::kNotFound, "No such file or directory"};
    case ERROR_INVALID_NAME: return invalid("Windows allows no such name");
    case ERROR_ACCESS_DENIED: return {Errc::kDenied, "Permission denied, or it is a folder"};
    case ERROR_SHARING_VIOLATION: return {Errc::kBusy, "another program has it open"};
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return {Errc::kIo, "No space left on device"};
    default: return last_error("Windows refused it");
  }
}

}  // namespace

Result<SharedFile> SharedFile::open(const std::string& path) {
  std::wstring wide(path.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, path.data(), static_cast<int>(path.size()),
                                  wide.data(), static_cast<int>(wide.size())));
  Security security;
  if (!security) return failure();
  auto file = std::make_unique<File>();
  file->object = own_file(CreateFileW(wide.c_str(), GENERIC_READ | GENERIC_WRITE | WRITE_DAC,
                                      FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                      security.attributes(), OPEN_ALWAYS, 0, nullptr));
  if (!file->object) return failure();
  if (GetFileType(file->object.get()) != FILE_TYPE_DISK) return invalid("it is not a regular file");
  SharedFile opened;
  opened.file_ = to_handle(std::move(file));
  return opened;
}

Status SharedFile::make_private() const {
  Security security;
  const bool changed =
      security && SetKernelObjectSecurity(native(file_), DACL_SECURITY_INFORMATION,
                                          security.attributes()->lpSecurityDescriptor);
  return changed ? Status{} : failure();
}

bool SharedFile::try_lock() const {
  OVERLAPPED place = at(kLockedByte);
  return LockFileEx(native(file_), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0,
                    &place) ||
         GetLastError() != ERROR_LOCK_VIOLATION;
}

void SharedFile::unlock() const {
  OVERLAPPED place = at(kLockedByte);
  UnlockFileEx(native(file_), 0, 1, 0, &place);
}

std::uint64_t SharedFile::size() const {
  LARGE_INTEGER bytes{};
  GetFileSizeEx(native(file_), &bytes);
  return static_cast<std::uint64_t>(bytes.QuadPart);
}

bool SharedFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  OVERLAPPED place = at(offset);
  DWORD done = 0;
  return ReadFile(native(file_), bytes.data(), static_cast<DWORD>(bytes.size()), &done, &place) &&
         done == bytes.size();
}

Status SharedFile::append(std::span<const std::byte> bytes) const {
  OVERLAPPED place = at(kAtTheEnd);
  DWORD done = 0;
  if (!WriteFile(native(file_), bytes.data(), static_cast<DWORD>(bytes.size()), &done, &place)) {
    return failure();
  }
  return done == bytes.size() ? Status{} : Error{Errc::kIo, "No space left on device"};
}

void SharedFile::truncate(std::uint64_t bytes) const {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
  SetFileInformationByHandle(native(file_), FileEndOfFileInfo, &end, sizeof end);
}

}  // namespace anyverbs::os
