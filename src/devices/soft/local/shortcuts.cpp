#include "soft/local/shortcuts.h"

#include <new>

#include "engine/limits.h"
#include "os/guarded_memory.h"
#include "soft/local/control.h"
#include "support/log.h"
#include "support/settings.h"

namespace anyverbs::soft::local {
namespace {

using engine::Shortcut;
using wire::Operation;

bool work_in_mapped_memory(Operation operation, std::byte* target, engine::ShortcutWork& work) {
  if (wire::is_atomic(operation)) {
    if (reinterpret_cast<std::uintptr_t>(target) % sizeof work.original != 0) return false;
    const engine::Atomic& atomic = work.atomic;
    return atomic.swaps
               ? os::guarded_compare_swap(target, atomic.compare, atomic.operand, work.original)
               : os::guarded_fetch_add(target, atomic.operand, work.original);
  }
  target += work.offset;
  for (const engine::Piece& piece : work.local) {
    const bool copied = operation != Operation::kWrite
                            ? os::guarded_copy(piece.data, target, piece.size)
                            : os::guarded_copy_tail_last(target, piece.data, piece.size);
    if (!copied) return false;
    target += piece.size;
  }
  return true;
}

}  // namespace

Shortcuts::Shortcuts(os::Mapping directory, std::uint32_t row, Ring& ring,
                     const os::LocalSocket& socket)
    : mapping_{std::move(directory)},
      directory_{*reinterpret_cast<const Directory*>(mapping_.data())},
      row_{row},
      ring_{ring},
      socket_{socket} {
  const std::uint32_t process = socket.peer().process;
  if (process != 0 && directory_.canary != 0 && settings().kernel_copy) {
    peer_memory_.emplace(process, directory_.canary, directory_.lifeline);
    copies_in_kernel_ = true;
  }
}

// Sequentially consistent, as are the owner's withdrawals and our reads of its entries: either it
// sees that we are inside, or we see that the entry is gone.
void Shortcuts::enter(Use use) {
  ring_.use.store(use, std::memory_order_release);
  ring_.shortcuts.store(++count_);
}

const RegionEntry* Shortcuts::authorise(const engine::OneSided& operation) const {
  if (!directory_.lifeline.is_held() || directory_.paused.load() != 0) return nullptr;
  const engine::Access needed = engine::access_for(operation.operation);
  const std::uint32_t column = operation.destination_qp % kBlockSize;
  const QpEntry qp = directory_.qps[row_][column].load();
  if (qp.remote_qp != operation.source_qp || (needed & engine::kRemoteAccess & ~qp.access) != 0 ||
      operation.path_mtu != (1U << qp.path_mtu) / 2) {
    return nullptr;
  }
  const RegionEntry* const region = directory_.find(operation.target.key);
  if (region == nullptr) return nullptr;
  const std::uint32_t serial = region->only_qp != 0 ? directory_.serials[row_][column].load() : 0;
  return region->allows(operation.target, qp.domain, needed, serial) ? region : nullptr;
}

std::byte* Shortcuts::locate(const RegionEntry& region, const engine::Segment& target) {
  const MappedPart part = region.mapped;
  const std::uint64_t offset = target.address - region.start - part.region_offset;
  if (offset >= part.length || target.length > part.length - offset) return nullptr;
  const std::span<std::byte> mapped = map(part);
  if (offset >= mapped.size() || target.length > mapped.size() - offset) return nullptr;
  return mapped.data() + offset;
}

std::span<std::byte> Shortcuts::map(const MappedPart& part) {
  if (part.segment != selected_id_) [[unlikely]]
    select_segment(part.segment);
  return part.within(selected_);
}

[[gnu::noinline]] void Shortcuts::select_segment(std::uint32_t id) {
  selected_id_ = 0;
  selected_ = {};
  try {
    const auto [segment, is_new] = segments_.try_emplace(id);
    if (is_new && !send(socket_, {Message::Kind::kWantSegment, id})) {
      segments_.erase(segment);
      return;
    }
    selected_id_ = id;
    selected_ = {segment->second.data(), segment->second.size()};
  } catch (const std::bad_alloc&) {
    // A slower route serves.
  }
}

void Shortcuts::add_segment(std::uint32_t id, const os::Handle& memory) {
  const auto segment = segments_.find(id);
  if (segment == segments_.end() || segment->second.data() != nullptr) return;
  Result<os::Mapping> mapping = os::Mapping::of(memory, os::Mapping::Mode::kReadWrite);
  if (!mapping) return;
  segment->second = std::move(*mapping);
  selected_id_ = 0;
  selected_ = {};
}

void Shortcuts::forget_segment(std::uint32_t id) {
  segments_.erase(id);
  selected_id_ = 0;
  selected_ = {};
}

bool Shortcuts::offers(const engine::OneSided& operation) {
  const RegionEntry* const region = authorise(operation);
  return region != nullptr &&
         (locate(*region, operation.target) != nullptr || can_copy_in_kernel(operation));
}

[[gnu::flatten]] Shortcut Shortcuts::take(const engine::OneSided& operation,
                                          engine::ShortcutWork& work) {
  enter({operation.destination_qp, operation.target.key});
  Shortcut taken = Shortcut::kNone;
  if (const RegionEntry* const region = authorise(operation)) {
    if (std::byte* const target = locate(*region, operation.target)) {
      if (work_in_mapped_memory(operation.operation, target, work)) taken = Shortcut::kMapped;
    } else if (can_copy_in_kernel(operation)) {
      const std::uint64_t address = region->address + (operation.target.address - region->start);
      if (copy_in_kernel(operation, address + work.offset, work)) taken = Shortcut::kKernelCopy;
    }
  }
  leave();
  return taken;
}

bool Shortcuts::borrow_together(engine::OneSided loan, std::span<const engine::Segment> parts,
                                std::span<const engine::Piece> into) {
  if (!copies_in_kernel_) return false;
  std::array<std::uint64_t, engine::kMostLoansTogether> from;
  std::array<os::PeerMemory::Piece, engine::kMostLoansTogether> to;
  enter({loan.destination_qp, Use::kAny});
  std::size_t count = 0;
  for (; count < parts.size(); ++count) {
    loan.target = parts[count];
    const RegionEntry* const region = authorise(loan);
    if (region == nullptr || locate(*region, loan.target) != nullptr) break;
    from[count] = region->address + (loan.target.address - region->start);
    to[count] = {into[count].data, into[count].size};
  }
  const bool copied =
      count == parts.size() && peer_memory_->read_each({from.data(), count}, {to.data(), count}) ==
                                   os::PeerMemory::Copied::kYes;
  leave();
  return copied;
}

std::optional<Passage> Shortcuts::find_passage(const engine::OneSided& example) {
  const auto watch = [](const std::uint32_t* word) {
    return _anyverbs_soft_watch{word, __atomic_load_n(word, __ATOMIC_SEQ_CST)};
  };
  const auto allowed = [&](Operation operation) {
    engine::OneSided other = example;
    other.operation = operation;
    return authorise(other);
  };
  enter({example.destination_qp, example.target.key});
  Passage passage{.revocations = watch(&directory_.revocations),
                  .lifeline = watch(directory_.lifeline.word())};
  const RegionEntry* const writable = allowed(Operation::kWrite);
  const RegionEntry* const readable = allowed(Operation::kRead);
  passage.writable = writable != nullptr;
  passage.readable = readable != nullptr;
  if (const RegionEntry* const region = passage.writable ? writable : readable) {
    const MappedPart part = region->mapped;
    if (locate(*region, example.target) != nullptr) {
      const std::span<std::byte> mapped = map(part);
      passage.range = {region->start + part.region_offset, mapped.size(),
                       reinterpret_cast<std::uintptr_t>(mapped.data()), example.target.key};
    } else if (part.length == 0 && copies_in_kernel_) {
      passage.range = {region->start, region->length, region->address, example.target.key};
      passage.peer = &*peer_memory_;
    }
  }
  leave();
  return passage.range.length != 0 ? std::optional{passage} : std::nullopt;
}

[[gnu::noinline]] bool Shortcuts::copy_in_kernel(const engine::OneSided& operation,
                                                 std::uint64_t address,
                                                 const engine::ShortcutWork& work) {
  using os::PeerMemory;
  static_assert(PeerMemory::kMaxPieces >= engine::kMaxSegments);
  std::array<PeerMemory::Piece, PeerMemory::kMaxPieces> pieces;
  std::size_t count = 0;
  for (const engine::Piece& piece : work.local) pieces[count++] = {piece.data, piece.size};

  const std::span local{pieces.data(), count};
  const PeerMemory::Copied copied = operation.operation != Operation::kWrite
                                        ? peer_memory_->read(address, work.length, local)
                                        : peer_memory_->write(local, address, work.length);
  if (copied == PeerMemory::Copied::kForbidden) {
    log(LogLevel::kInfo, "the system allows no kernel copy to queue pair 0x%x; using the ring",
        operation.destination_qp);
    copies_in_kernel_ = false;
  }
  return copied == PeerMemory::Copied::kYes;
}

}  // namespace anyverbs::soft::local
