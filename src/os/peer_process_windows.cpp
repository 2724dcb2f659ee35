#include <algorithm>

#include "os/guarded_memory.h"
#include "os/peer_process.h"
#include "os/random.h"
#include "os/win32.h"

namespace anyverbs::os {
namespace {

// Wine 8 sends the bytes down a pipe of 64 KiB, and kills a thread that is signalled while it is
// full.
constexpr std::size_t kLongestWrite = 60 << 10;

struct Process : Resource {
  KernelObject object;
};

void* remote(std::uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace

void Lifeline::hold() { std::atomic_ref{state_[0]}.store(1); }

void Lifeline::let_go() { std::atomic_ref{state_[0]}.store(0); }

bool Lifeline::is_held() const { return __atomic_load_n(state_.data(), __ATOMIC_ACQUIRE) != 0; }

// It holds its own address, which a stranger's page there would not.
Result<Mapping> create_canary() {
  constexpr std::uintptr_t kLowest = std::uintptr_t{1} << 45;
  const std::uintptr_t hint = kLowest + random_bits() % kLowest;
  Result<Mapping> page = Mapping::anonymous(page_bytes(), reinterpret_cast<void*>(hint));
  if (page) *reinterpret_cast<void**>(page->data()) = page->data();
  return page;
}

// A handle keeps to its process, so the canary is read only once.
PeerMemory::PeerMemory(std::uint32_t process, std::uint64_t canary, const Lifeline& lifeline)
    : process_{process}, canary_{canary}, lifeline_{lifeline} {
  auto peer = std::make_unique<Process>();
  peer->object.reset(
      OpenProcess(PROCESS_VM_READ | PROCESS_VM_WRITE | PROCESS_VM_OPERATION, FALSE, process_));
  std::uint64_t found = 0;
  if (peer->object &&
      ReadProcessMemory(peer->object.get(), remote(canary_), &found, sizeof found, nullptr) &&
      found == canary_) {
    opened_ = to_handle(std::move(peer));
  }
}

PeerMemory::Copied PeerMemory::write(std::span<const Piece> from, std::uint64_t to,
                                     std::size_t bytes) const {
  if (!opened_) return Copied::kForbidden;
  const HANDLE process = resource<Process>(opened_).object.get();
  const auto put = [&](const std::byte* data, std::size_t size) {
    for (std::size_t done = 0; done < size; done += kLongestWrite) {
      const std::size_t part = std::min(kLongestWrite, size - done);
      if (!WriteProcessMemory(process, remote(to + done), data + done, part, nullptr)) return false;
    }
    to += size;
    return true;
  };

  std::array<std::byte, 8> tail;
  std::size_t tail_size = 0;
  std::size_t body_left = bytes - tail_bytes(to, bytes);
  for (const Piece& piece : from) {
    const std::size_t body = std::min(piece.size, body_left);
    const std::size_t rest = piece.size - body;
    if (!put(piece.data, body) || !guarded_copy(tail.data() + tail_size, piece.data + body, rest)) {
      return Copied::kBadAddress;
    }
    body_left -= body;
    tail_size += rest;
  }
  return put(tail.data(), tail_size) ? Copied::kYes : Copied::kBadAddress;
}

PeerMemory::Copied PeerMemory::read(std::uint64_t from, std::size_t,
                                    std::span<const Piece> to) const {
  if (!opened_) return Copied::kForbidden;
  for (const Piece& piece : to) {
    if (!ReadProcessMemory(resource<Process>(opened_).object.get(), remote(from), piece.data,
                           piece.size, nullptr)) {
      return Copied::kBadAddress;
    }
    from += piece.size;
  }
  return unless_gone(Copied::kYes);
}

PeerMemory::Copied PeerMemory::read_each(std::span<const std::uint64_t> from,
                                         std::span<const Piece> to) const {
  for (std::size_t index = 0; index < from.size(); ++index) {
    const Copied copied = read(from[index], to[index].size, to.subspan(index, 1));
    if (copied != Copied::kYes) return copied;
  }
  return Copied::kYes;
}

}  // namespace anyverbs::os
