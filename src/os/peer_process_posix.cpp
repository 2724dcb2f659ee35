#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <utility>

#include "os/guarded_memory.h"
#include "os/peer_process.h"
#include "os/posix.h"
#include "os/random.h"

namespace anyverbs::os {
namespace {

// The kernel's struct iovec, for addresses that are not ours.
struct RemoteRange {
  std::uint64_t address;
  std::size_t size;
};
static_assert(sizeof(RemoteRange) == sizeof(iovec));

static_assert(sizeof(PeerMemory::Piece) == sizeof(iovec));

// The kernel takes the remote ranges in order and stops at the first that is not mapped. Each costs
// it a walk of the page tables; a local piece costs next to nothing.
PeerMemory::Copied copy(long call, std::uint32_t process, std::span<const PeerMemory::Piece> local,
                        std::span<const RemoteRange> remote, std::size_t bytes) {
  const long copied =
      syscall(call, process, local.data(), local.size(), remote.data(), remote.size(), 0);
  if (copied < 0)
    return errno == EFAULT ? PeerMemory::Copied::kBadAddress : PeerMemory::Copied::kForbidden;
  return static_cast<std::size_t>(copied) == bytes ? PeerMemory::Copied::kYes
                                                   : PeerMemory::Copied::kBadAddress;
}

// Whether two copies that follow each other are seen in that order, with no barrier between them.
#ifdef __x86_64__
constexpr bool kCopiesKeepTheirOrder = true;
#else
constexpr bool kCopiesKeepTheirOrder = false;
#endif

}  // namespace

// A robust mutex: its first word holds the owner's thread id, which the kernel clears when that
// thread ends in any way.
void Lifeline::hold() {
  static_assert(sizeof(pthread_mutex_t) <= sizeof state_);
  static_assert(offsetof(pthread_mutex_t, __data.__lock) == 0);
  auto* const mutex = reinterpret_cast<pthread_mutex_t*>(state_.data());
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  if (pthread_mutex_init(mutex, &attributes) == 0) pthread_mutex_lock(mutex);
  pthread_mutexattr_destroy(&attributes);
}

void Lifeline::let_go() {
  if (is_held()) pthread_mutex_unlock(reinterpret_cast<pthread_mutex_t*>(state_.data()));
}

bool Lifeline::is_held() const {
  return (__atomic_load_n(state_.data(), __ATOMIC_ACQUIRE) & FUTEX_TID_MASK) != 0;
}

Result<Mapping> create_canary() {
  // Far below where Linux puts programs, heaps and libraries, and above sanitizers' shadows.
  constexpr std::uintptr_t kLowest = std::uintptr_t{1} << 45;
  const std::uintptr_t hint = kLowest + random_bits() % kLowest / page_bytes() * page_bytes();
  Result<Mapping> page = Mapping::anonymous(page_bytes(), reinterpret_cast<void*>(hint));
  if (page && madvise(page->data(), page->size(), MADV_DONTFORK) != 0) {
    return last_error("madvise failed");
  }
  return page;
}

PeerMemory::PeerMemory(std::uint32_t process, std::uint64_t canary, const Lifeline& lifeline)
    : process_{process}, canary_{canary}, lifeline_{lifeline} {}

PeerMemory::Copied PeerMemory::write(std::span<const Piece> from, std::uint64_t to,
                                     std::size_t bytes) const {
  std::byte probe{};
  std::array<Piece, kMaxPieces + 2> local;
  local[0] = {&probe, sizeof probe};
  Piece* end = std::ranges::copy(from, &local[1]).out;

  std::size_t remote_tail = tail_bytes(to, bytes);
  if (Piece& last = end[-1]; kCopiesKeepTheirOrder && last.size >= remote_tail) {
    last.size -= remote_tail;
    *end++ = {last.data + last.size, std::exchange(remote_tail, 0)};
  }
  const std::array<RemoteRange, 3> remote{
      {{canary_, 1}, {to, bytes - remote_tail}, {to + bytes - remote_tail, remote_tail}}};
  return copy(SYS_process_vm_writev, process_, {local.data(), end}, remote, sizeof probe + bytes);
}

PeerMemory::Copied PeerMemory::read(std::uint64_t from, std::size_t bytes,
                                    std::span<const Piece> to) const {
  const RemoteRange remote{from, bytes};
  return unless_gone(copy(SYS_process_vm_readv, process_, to, {&remote, 1}, bytes));
}

PeerMemory::Copied PeerMemory::read_each(std::span<const std::uint64_t> from,
                                         std::span<const Piece> to) const {
  std::array<RemoteRange, kMaxPieces> remote;
  std::size_t bytes = 0;
  for (std::size_t index = 0; index < from.size(); ++index) {
    remote[index] = {from[index], to[index].size};
    bytes += to[index].size;
  }
  return unless_gone(copy(SYS_process_vm_readv, process_, to, {remote.data(), from.size()}, bytes));
}

}  // namespace anyverbs::os
