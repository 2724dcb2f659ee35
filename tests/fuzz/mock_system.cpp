// The linker's --wrap sends calls here, and clang's trace-loads reports each load.
#include "mock_system.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>

#include "target.h"

extern "C" {
decltype(mmap) __real_mmap;
decltype(munmap) __real_munmap;
decltype(getsockopt) __real_getsockopt;
decltype(syscall) __real_syscall;
}

namespace anyverbs::fuzz {

MockSystem mock_system;
Race race;

namespace {

constexpr std::size_t kGuardBytes = 1U << 20;
constexpr uid_t kStranger = 4242;

struct Shared {
  std::size_t bytes;
  int protection;
  bool peers;
};
std::map<std::uintptr_t, Shared> mappings;

const std::pair<const std::uintptr_t, Shared>* find_peers(std::uintptr_t at, std::uint64_t bytes) {
  const auto after = mappings.upper_bound(at);
  if (after == mappings.begin()) return nullptr;
  const auto& [start, mapping] = *std::prev(after);
  const bool inside = at - start <= mapping.bytes && bytes <= mapping.bytes - (at - start);
  return inside && mapping.peers ? &*std::prev(after) : nullptr;
}

void before_load(std::byte* word, std::size_t bytes) {
  if (race.times == 0) return;
  const auto* const found = find_peers(reinterpret_cast<std::uintptr_t>(word), bytes);
  if (found == nullptr) return;
  if (race.skipped != 0) {
    --race.skipped;
    return;
  }
  --race.times;
  auto* const start = reinterpret_cast<void*>(found->first);
  if (mprotect(start, found->second.bytes, PROT_READ | PROT_WRITE) != 0) return;
  for (std::size_t at = 0; at < std::min(bytes, sizeof race.flipped_bits); ++at) {
    word[at] ^= static_cast<std::byte>(race.flipped_bits >> 8 * at);
  }
  mprotect(start, found->second.bytes, found->second.protection);
}

long copy_in_kernel(bool from_peer, std::span<const iovec> local) {
  ++mock_system.kernel_copies;
  if (mock_system.kernel_copy_error != 0) {
    errno = mock_system.kernel_copy_error;
    return -1;
  }
  std::size_t bytes = 0;
  for (const iovec& piece : local) {
    Data peers(piece.iov_len + 1, std::byte{0x77});
    from_peer ? std::memcpy(piece.iov_base, peers.data(), piece.iov_len)
              : std::memcpy(peers.data(), piece.iov_base, piece.iov_len);
    bytes += piece.iov_len;
  }
  return static_cast<long>(bytes);
}

}  // namespace

std::size_t count_shared_mappings() { return mappings.size(); }

bool is_in_peers_memory(std::uintptr_t start, std::uint64_t bytes) {
  return find_peers(start, bytes) != nullptr;
}

extern "C" {

void* __wrap_mmap(void* hint, std::size_t bytes, int protection, int flags, int file, off_t at) {
  if ((flags & MAP_SHARED) == 0) return __real_mmap(hint, bytes, protection, flags, file, at);
  void* const guarded =
      __real_mmap(nullptr, bytes + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (guarded == MAP_FAILED) return guarded;
  void* const start = __real_mmap(static_cast<std::byte*>(guarded) + kGuardBytes, bytes, protection,
                                  flags | MAP_FIXED, file, at);
  if (start == MAP_FAILED) {
    __real_munmap(guarded, bytes + 2 * kGuardBytes);
  } else {
    mappings[reinterpret_cast<std::uintptr_t>(start)] = {bytes, protection,
                                                         mock_system.maps_for_peer};
  }
  return start;
}

int __wrap_munmap(void* start, std::size_t bytes) {
  const std::size_t guard = mappings.erase(reinterpret_cast<std::uintptr_t>(start)) * kGuardBytes;
  return __real_munmap(static_cast<std::byte*>(start) - guard, bytes + 2 * guard);
}

int __wrap_getsockopt(int socket, int level, int name, void* value, socklen_t* size) {
  const int result = __real_getsockopt(socket, level, name, value, size);
  if (result == 0 && level == SOL_SOCKET && name == SO_PEERCRED && mock_system.peer_is_stranger) {
    static_cast<ucred*>(value)->uid = kStranger + (geteuid() == kStranger ? 1 : 0);
  }
  return result;
}

// Like syscall itself, it takes six arguments however many were passed.
long __wrap_syscall(long call, long first, long second, long third, long fourth, long fifth,
                    long sixth) {
  if (call == SYS_process_vm_readv || call == SYS_process_vm_writev) {
    return copy_in_kernel(call == SYS_process_vm_readv, {reinterpret_cast<const iovec*>(second),
                                                         static_cast<std::size_t>(third)});
  }
  if (call == SYS_ppoll && mock_system.ends_waits) {
    ++mock_system.waits_ended;
    return 1;
  }
  return __real_syscall(call, first, second, third, fourth, fifth, sixth);
}

void __sanitizer_cov_load1(std::byte* word) { before_load(word, 1); }
void __sanitizer_cov_load2(std::byte* word) { before_load(word, 2); }
void __sanitizer_cov_load4(std::byte* word) { before_load(word, 4); }
void __sanitizer_cov_load8(std::byte* word) { before_load(word, 8); }
void __sanitizer_cov_load16(std::byte* word) { before_load(word, 16); }
}

}  // namespace anyverbs::fuzz
