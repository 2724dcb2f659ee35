// Does one-sided operations in a peer process's memory, with no help from it: by a plain copy where
// that memory is mapped here, and otherwise by one copy in the kernel.
#pragma once

#include <anyverbs/direct/soft.h>

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "engine/link.h"
#include "os/local_socket.h"
#include "os/peer_process.h"
#include "soft/local/directory.h"
#include "soft/local/ring.h"

namespace anyverbs::soft::local {

// What one of a peer's keys allows one queue pair, for as long as neither watched word changes.
struct Passage {
  _anyverbs_soft_range range;
  _anyverbs_soft_watch revocations;
  _anyverbs_soft_watch lifeline;
  const os::PeerMemory* peer;  // Null if the range is mapped here.
  bool writable;
  bool readable;
};

class Shortcuts {
 public:
  // `directory` holds a Directory, in which `row` has the queue pairs that we can reach.
  Shortcuts(os::Mapping directory, std::uint32_t row, Ring& ring, const os::LocalSocket& socket);

  bool copies_in_kernel() const { return copies_in_kernel_; }
  bool offers(const engine::OneSided& operation);
  engine::Shortcut take(const engine::OneSided& operation, engine::ShortcutWork& work);
  bool borrow_together(engine::OneSided loan, std::span<const engine::Segment> parts,
                       std::span<const engine::Piece> into);
  std::optional<Passage> find_passage(const engine::OneSided& example);

  void add_segment(std::uint32_t id, const os::Handle& memory);
  void forget_segment(std::uint32_t id);

 private:
  void enter(Use use);
  void leave() { ring_.shortcuts.store(++count_, std::memory_order_release); }
  const RegionEntry* authorise(const engine::OneSided& operation) const;
  // Where the target is mapped here; null if it is not, or not yet.
  std::byte* locate(const RegionEntry& region, const engine::Segment& target);
  std::span<std::byte> map(const MappedPart& part);
  void select_segment(std::uint32_t id);
  bool can_copy_in_kernel(const engine::OneSided& operation) const {
    return copies_in_kernel_ && !wire::is_atomic(operation.operation);
  }
  bool copy_in_kernel(const engine::OneSided& operation, std::uint64_t address,
                      const engine::ShortcutWork& work);

  os::Mapping mapping_;
  const Directory& directory_;
  std::uint32_t row_;
  Ring& ring_;
  std::uint32_t count_ = 0;
  const os::LocalSocket& socket_;
  std::optional<os::PeerMemory> peer_memory_;  // A Passage may point to it.
  bool copies_in_kernel_ = false;

  std::unordered_map<std::uint32_t, os::Mapping> segments_;  // Empty while asked for.
  std::uint32_t selected_id_ = 0;
  std::span<std::byte> selected_;
};

}  // namespace anyverbs::soft::local
