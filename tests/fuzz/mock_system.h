// Stands between the local link and the system, so that one process can be both ends. Sockets and
// shared memory are real; each mapping also gets guard pages, which AddressSanitizer would not add.
#pragma once

#include <cstddef>
#include <cstdint>

namespace anyverbs::fuzz {

struct MockSystem {
  bool peer_is_stranger = false;  // Another user.
  // A kernel copy reaches no process, but does use the memory that it is given here.
  int kernel_copy_error = 0;
  std::uint32_t kernel_copies = 0;
  // While this is set, whoever asks after a peer finds it gone: it cannot run while we wait.
  bool ends_waits = false;
  std::uint32_t waits_ended = 0;
  // New mappings are of memory that the peer writes to.
  bool maps_for_peer = false;
};
extern MockSystem mock_system;

// The peer changes the very word that the code under test is about to load from its memory, after
// `skipped` such loads. So what a race might do once in years happens, and can be replayed.
struct Race {
  std::uint32_t skipped = 0;
  std::uint32_t times = 0;
  std::uint64_t flipped_bits = 0;
};
extern Race race;

std::size_t count_shared_mappings();
bool is_in_peers_memory(std::uintptr_t start, std::uint64_t bytes);

}  // namespace anyverbs::fuzz
