// Objects that a program knows by opaque handles. A handle is never a pointer, and is not used
// again, so one that is stale, forged or of another kind is refused.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace anyverbs::frontend {

// All but find() is for use under Control. A Kind has `static constexpr kKind`, from 0 to 254.
class Resource : public std::enable_shared_from_this<Resource> {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;

  // Null unless `handle` is that of a live Kind. It takes no lock.
  template <class Kind>
  static Kind* find(const void* handle) {
    const bool is_kind = kind_in(handle) == static_cast<unsigned>(Kind::kKind);
    return is_kind ? static_cast<Kind*>(find_any(handle)) : nullptr;
  }
  static Resource* find_any(const void* handle);
  static unsigned kind_in(const void* handle) { return (bits_of(handle) >> kKindShift) - 1; }

  // Gives the object its handle, and keeps it until destroy().
  template <class Kind>
  static Kind& publish(std::shared_ptr<Kind> object) {
    Kind& published = *object;
    published.list(static_cast<unsigned>(Kind::kKind), std::move(object));
    return published;
  }
  // Null once it is destroyed.
  void* handle() const { return reinterpret_cast<void*>(handle_); }

  // For an object that has been published.
  void depend_on(Resource& other);
  void stop_depending_on(Resource& other);
  bool is_in_use() const { return !dependents_.empty(); }
  // Oldest first.
  std::vector<void*> dependent_handles() const;
  template <class Kind>
  std::vector<Kind*> dependents() const;
  // Destroys what depends on it, newest first, and then itself.
  void destroy();

 protected:
  // Gives up all that needs Control, since a waiting thread may keep the object itself.
  virtual void close() {}

 private:
  // From the top: the kind plus one, a serial number, and the index of a slot.
  static constexpr unsigned kKindShift = 56;
  static constexpr unsigned kSlotBits = 12;
  static constexpr unsigned kIndexBits = 22;

  struct Slot {
    std::atomic<std::uint64_t> handle;
    Resource* object;
  };
  using Block = std::array<Slot, 1 << kSlotBits>;

  static std::uint64_t bits_of(const void* handle) {
    return reinterpret_cast<std::uintptr_t>(handle);
  }
  static std::uint32_t index_in(std::uint64_t handle) { return handle & ((1 << kIndexBits) - 1); }
  static Slot* slot_at(std::uint32_t index);
  void list(unsigned kind, std::shared_ptr<Resource> self);

  // Never freed, so that a lookup needs no lock.
  static inline std::array<std::atomic<Block*>, 1 << (kIndexBits - kSlotBits)> blocks_;

  std::uint64_t handle_ = 0;
  std::uint64_t serial_ = 0;
  std::shared_ptr<Resource> self_;
  std::map<std::uint64_t, Resource*> dependents_;  // By serial number.
  std::vector<Resource*> supports_;
};

inline Resource::Slot* Resource::slot_at(std::uint32_t index) {
  Block* const block = blocks_[index >> kSlotBits].load(std::memory_order_acquire);
  return block != nullptr ? &(*block)[index % block->size()] : nullptr;
}

inline Resource* Resource::find_any(const void* handle) {
  const Slot* const slot = slot_at(index_in(bits_of(handle)));
  const bool is_live =
      slot != nullptr && slot->handle.load(std::memory_order_acquire) == bits_of(handle);
  return is_live ? slot->object : nullptr;
}

template <class Kind>
std::vector<Kind*> Resource::dependents() const {
  std::vector<Kind*> found;
  for (void* const each : dependent_handles()) {
    if (Kind* const wanted = find<Kind>(each)) found.push_back(wanted);
  }
  return found;
}

}  // namespace anyverbs::frontend
